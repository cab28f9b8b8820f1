//! `keyed-sum` with commits at full speed for a long time, to see that nothing grows.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use millstream::Config;
use serde_json::json;

use super::keyed_sum::job;

/// keyed-sum with commits at full speed. Prints memory, the sizes of log and store, and the time to recover
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 10)]
    minutes: u32,
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..))]
    keys: u64,
    /// A folder on the disk to measure
    #[arg(long, default_value = ".")]
    on: PathBuf,
}

/// Files come and go meanwhile, and those that went count as nothing.
fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? << 10)
}

pub(crate) fn run(args: Args) -> Result<()> {
    let folder = tempfile::tempdir_in(&args.on)?;
    let config = || Config::durable(folder.path());
    let handle = job(u64::MAX, args.keys).0.start(config())?;
    for minute in 1..=args.minutes {
        let mut peaks = [0; 3];
        for _ in 0..120 {
            thread::sleep(Duration::from_millis(500));
            let [log, store] = ["log", "store"].map(|part| size(&folder.path().join(part)));
            let now = [resident_bytes().unwrap_or(0), log, store];
            peaks = std::array::from_fn(|index| peaks[index].max(now[index] >> 20));
        }
        // A dry run does all of the recovery that a start after a crash at this instant would.
        let began = Instant::now();
        job(u64::MAX, args.keys).0.dry_run(config())?;
        let report = json!({
            "minute": minute, "commits": handle.commits(), "peak_memory_mib": peaks[0], "peak_log_mib": peaks[1],
            "peak_store_mib": peaks[2], "recovery_ms": began.elapsed().as_millis(),
        });
        println!("{report}");
    }
    handle.stop();
    Ok(handle.wait().map(drop)?)
}

//! A commit of 100 changed keys, with few and with many keys stored.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use millstream::{Config, Job, source};
use serde_json::json;

use super::{median, splitmix64};

const CHANGED: u64 = 100;

/// The time of a commit of 100 changed keys, with few and with many keys stored
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 10_000)]
    few: u64,
    #[arg(long, default_value_t = 10_000_000)]
    many: u64,
    #[arg(long, default_value_t = 5_000)]
    commits: u64,
    /// A folder on the disk to measure
    #[arg(long, default_value = ".")]
    on: PathBuf,
}

/// A job in which each event is a list of keys to count.
fn job() -> (Job, source::Sender<Vec<u64>>) {
    let (job, (sender, lists)) = (Job::new("commit-size"), source::channel::<Vec<u64>>(16));
    let keys = job.read("keys", lists).stream().flat_map(|keys| keys);
    keys.key_by(|key| key).fold("counts", |count: &mut u64, _| *count += 1).discard();
    (job, sender)
}

/// The median time from sending 100 random keys to their commit, in microseconds. That includes processing them.
fn measure(folder: &Path, stored: u64, commits: u64) -> Result<f64> {
    let (filling, sender) = job();
    let handle = filling.start(Config::durable(folder))?;
    for first in (0..stored).step_by(10_000) {
        sender.send((first..stored.min(first + 10_000)).collect())?.wait()?;
    }
    drop(sender);
    handle.wait()?;

    let (job, sender) = job();
    let (_handle, mut micros) = (job.start(Config::durable(folder))?, Vec::new());
    for commit in 0..commits.max(1) {
        let keys = (0..CHANGED).map(|index| splitmix64(commit * CHANGED + index) % stored).collect();
        let began = Instant::now();
        sender.send(keys)?.wait()?;
        micros.push(began.elapsed().as_secs_f64() * 1e6);
    }
    Ok(median(micros))
}

pub(crate) fn run(args: Args) -> Result<()> {
    let measure = |stored: u64| measure(tempfile::tempdir_in(&args.on)?.path(), stored.max(1), args.commits);
    let (few, many) = (measure(args.few)?, measure(args.many)?);
    println!("{}", json!({ "few_us": few.round(), "many_us": many.round(), "ratio": many / few }));
    Ok(())
}

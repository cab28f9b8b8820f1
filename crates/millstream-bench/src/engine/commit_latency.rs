//! From an event's arrival to its committed line, beside a bare append and fsync.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;
use millstream::{Config, Job, file, source};
use serde_json::json;

/// The time from an event's arrival to its committed line in a file, beside a bare append and fsync
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 100_000)]
    events: u32,
    /// Events a second, evenly spaced
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// A folder on the disk to measure
    #[arg(long, default_value = ".")]
    on: PathBuf,
}

/// Calls `each` at the given rate. It catches up when it is late.
fn paced(args: &Args, mut each: impl FnMut(u32) -> Result<()>) -> Result<()> {
    let began = Instant::now();
    (0..args.events).try_for_each(|index| {
        thread::sleep((began + Duration::from_secs(1) * index / args.rate).saturating_duration_since(Instant::now()));
        each(index)
    })
}

fn bare(args: &Args, folder: &Path) -> Result<Histogram<u64>> {
    let (mut file, mut nanos) = (File::create(folder.join("bare"))?, Histogram::new(3)?);
    paced(args, |_| {
        let began = Instant::now();
        file.write_all(&[b'x'; 128])?;
        file.sync_data()?;
        Ok(nanos.record(began.elapsed().as_nanos() as u64)?)
    })?;
    Ok(nanos)
}

/// A receipt is good when the event's commit is safe and its line is in the file, so this is a little more than that.
fn ours(args: &Args, folder: &Path) -> Result<Histogram<u64>> {
    let (job, (sender, events)) = (Job::new("latency"), source::channel::<u32>(1 << 16));
    job.read("events", events)
        .stream()
        .key_by_value(|index| index % 1000)
        .fold("counts", |count: &mut u64, index| {
            *count += 1;
            (index, *count)
        })
        .write("lines", file::write_json_lines(folder.join("lines.jsonl")));
    let handle = job.start(Config::durable(folder.join("state")))?;
    let (sent, receipts) = mpsc::channel::<(Instant, source::Receipt)>();
    let timer = thread::spawn(move || -> Result<_> {
        let mut nanos = Histogram::new(3)?;
        for (arrived, receipt) in receipts {
            receipt.wait()?;
            nanos.record(arrived.elapsed().as_nanos() as u64)?;
        }
        Ok(nanos)
    });
    paced(args, move |index| Ok(sent.send((Instant::now(), sender.send(index)?))?))?;
    handle.wait()?;
    timer.join().expect("the timer does not panic")
}

pub(crate) fn run(args: Args) -> Result<()> {
    let folder = tempfile::tempdir_in(&args.on)?;
    let (bare, ours) = (bare(&args, folder.path())?, ours(&args, folder.path())?);
    let ms = |nanos: f64| (nanos / 1e3).round() / 1e3;
    let report = json!({
        "bare_mean_ms": ms(bare.mean()), "target_mean_ms": ms(2.0 * bare.mean() + 2e5), "mean_ms": ms(ours.mean()),
        "p50_ms": ms(ours.value_at_quantile(0.5) as f64), "p995_ms": ms(ours.value_at_quantile(0.995) as f64),
    });
    println!("{report}");
    Ok(())
}

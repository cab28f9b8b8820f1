//! A running sum for each key.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::ValueEnum;
use millstream::state::Value;
use millstream::{Config, Job, sink, source};
use serde_json::json;

use super::{event, peers};

/// A running sum for each key, on millstream or on a peer
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 100_000_000)]
    events: u64,
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..))]
    keys: u64,
    #[arg(long, default_value_t = 1)]
    parallelism: usize,
    /// Commit to this folder, which must be new or empty
    #[arg(long, conflicts_with = "peer")]
    state: Option<PathBuf>,
    /// Keep only so much of the state in memory, such as 256MiB
    #[arg(long, value_name = "SIZE", requires = "state")]
    cache: Option<ByteSize>,
    /// Delay each request to the store
    #[arg(long, default_value_t = 0, requires = "state")]
    store_latency_ms: u64,
    /// Count and sample as a job that is watched does
    #[arg(long, conflicts_with = "peer")]
    metrics: bool,
    /// Run this in place of millstream
    #[arg(long)]
    peer: Option<Peer>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Peer {
    /// A bare loop over a hash map
    Loop,
    /// Timely dataflow
    Timely,
}

/// Adds to a plain number, as the peers do, and reports when the job drops it.
struct Total {
    sum: u64,
    report: Arc<AtomicU64>,
}

impl Total {
    fn add(&mut self, sum: u64) {
        self.sum = self.sum.wrapping_add(sum);
    }
}

impl Drop for Total {
    fn drop(&mut self) {
        self.report.store(self.sum, Relaxed);
    }
}

/// The job, and once that has ended the wrapping sum of all that it emitted.
pub(super) fn job(events: u64, keys: u64) -> (Job, Arc<AtomicU64>) {
    let (job, checksum) = (Job::new("keyed-sum"), Arc::new(AtomicU64::new(0)));
    let mut total = Total { sum: 0, report: Arc::clone(&checksum) };
    job.read("events", source::iter(0..events))
        .stream()
        .map(move |index| event(index, keys))
        .key_by(|(key, _)| key)
        .process::<Value<u64>, u64>("sums")
        .on_event(|state, (_, value), cx| {
            let sum = state.or_default();
            *sum += value;
            cx.emit(*sum);
            Ok(())
        })
        .stream()
        .write("checksum", sink::for_each(move |sum| total.add(sum)));
    (job, checksum)
}

pub(crate) fn run(
    Args { events, keys, parallelism, state, cache, store_latency_ms, metrics, peer }: Args,
) -> Result<()> {
    let used = state.as_ref().and_then(|folder| folder.read_dir().ok()?.next());
    ensure!(used.is_none(), "--state must be a new or empty folder, or the run would go on from an earlier one");
    let began = Instant::now();
    let (checksum, commits) = match peer {
        Some(Peer::Loop) => (peers::bare_loop(events, keys), None),
        Some(Peer::Timely) => (peers::timely(events, keys, parallelism)?, None),
        None => {
            let (job, checksum) = job(events, keys);
            let config = state.as_ref().map_or_else(Config::in_memory, Config::durable).workers(parallelism);
            let config = cache.iter().fold(config, |config, cache| config.cache(cache.as_u64() as usize));
            let config = if metrics { config.metrics() } else { config };
            let outcome = job.run(config.__store_latency(Duration::from_millis(store_latency_ms)))?;
            (checksum.load(Relaxed), state.map(|_| outcome.commits()))
        }
    };
    let seconds = began.elapsed().as_secs_f64();
    let mut report = json!({ "events_per_s": (events as f64 / seconds).round(), "checksum": checksum });
    if let Some(commits) = commits {
        (report["commits"], report["commits_per_s"]) = (commits.into(), (commits as f64 / seconds).round().into());
    }
    println!("{report}");
    Ok(())
}

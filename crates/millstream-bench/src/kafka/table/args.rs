//! The options of the `kafka` command.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::ValueEnum;

use super::row::Row;
use super::side::Side;

/// Measures millstream on Kafka beside the bare loops, Flink and Kafka Streams, and prints each target as Markdown
///
/// Starts and warms a broker, then has the referee run each side in turn, on one partition. Each run's JSON line goes
/// to standard error. Needs Linux, Java 17 or later, Maven and an otherwise idle machine. Exits 1 if a run fails; a
/// missed target is only reported.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The rows to measure [default: all, or with --stock the first]
    #[arg(long, value_delimiter = ',')]
    pub(super) rows: Vec<Row>,
    /// Only these sides [default: all]
    #[arg(long, value_delimiter = ',')]
    pub(super) sides: Vec<Side>,
    /// Run a side also on the rows whose targets do not name it
    #[arg(long)]
    pub(super) every_side: bool,
    /// Runs of each side on each row; the table has their median
    #[arg(long, default_value_t = 5)]
    pub(super) runs: usize,
    /// Runs of Flink and Kafka Streams, if fewer than --runs
    #[arg(long)]
    pub(super) peer_runs: Option<usize>,
    /// Timed events a run, for all rows or for one: 300000,drain=2000000 [default: see --dry-run]
    #[arg(long, value_delimiter = ',', value_name = "[ROW=]N", value_parser = count)]
    pub(super) events: Vec<(Option<Row>, usize)>,
    /// Untimed events at the start of a run of millstream or a bare loop
    #[arg(long, default_value_t = 200_000)]
    pub(super) warmup: usize,
    /// The same for Flink and Kafka Streams, which are not at their best with fewer
    #[arg(long, default_value_t = 200_000)]
    pub(super) peer_warmup: usize,
    /// Events in the burst
    #[arg(long, default_value_t = 1_000_000)]
    pub(super) burst: usize,
    /// Seconds to watch a job that has no input
    #[arg(long, default_value_t = 30)]
    pub(super) idle_s: u64,
    /// Use this broker, and start none
    #[arg(long, value_name = "HOST:PORT")]
    pub(super) brokers: Option<String>,
    /// Start the broker with Kafka's own waits, which are otherwise turned down for every side alike
    #[arg(long, conflicts_with = "brokers")]
    pub(super) stock: bool,
    /// Seconds of traffic for the broker before the first run
    #[arg(long, default_value_t = 60)]
    pub(super) warm_s: usize,
    /// The millstream command [default: a release build, made with cargo]
    #[arg(long, value_name = "PATH")]
    pub(super) millstream: Option<PathBuf>,
    /// More words for `millstream limits run`
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true, default_value = "")]
    pub(super) millstream_args: String,
    /// More words for Flink: see peers/run
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true, default_value = "")]
    pub(super) flink_args: String,
    /// Kafka Streams' words for exactly once. The default was the best of a sweep on two cores
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true, default_value = "--commit-ms 8 --store-cache")]
    pub(super) streams_args: String,
    /// Count also the runs in this saved standard error. With --runs 0, only print their table
    #[arg(long, value_name = "FILE")]
    pub(super) earlier: Vec<PathBuf>,
    /// Draw the latencies of the row exactly-once
    #[arg(long, value_name = "FILE.svg")]
    pub(super) plot: Option<PathBuf>,
    /// Print what would run and for how long, and stop
    #[arg(long)]
    pub(super) dry_run: bool,
}

impl Args {
    pub(super) fn rows(&self) -> Vec<Row> {
        let usual = |row: &Row| !self.stock || *row == Row::ExactlyOnce;
        let chosen = |row: &Row| if self.rows.is_empty() { usual(row) } else { self.rows.contains(row) };
        Row::value_variants().iter().copied().filter(chosen).collect()
    }

    pub(super) fn sides(&self, row: Row) -> Vec<Side> {
        let fits = |side: &Side| if self.every_side { row.admits(*side) } else { row.sides().contains(side) };
        let chosen = |side: &Side| self.sides.is_empty() || self.sides.contains(side);
        Side::value_variants().iter().copied().filter(fits).filter(chosen).collect()
    }

    pub(super) fn runs(&self, side: Side) -> usize {
        self.peer_runs.filter(|_| side.peer().is_some()).map_or(self.runs, |runs| runs.min(self.runs))
    }

    pub(super) fn events(&self, row: Row) -> usize {
        let given = |key| self.events.iter().rfind(|(row, _)| *row == key).map(|(_, events)| *events);
        given(Some(row)).or(given(None)).unwrap_or(row.events())
    }
}

fn count(word: &str) -> Result<(Option<Row>, usize)> {
    let Some((row, events)) = word.split_once('=') else { return Ok((None, word.parse()?)) };
    Ok((Some(Row::from_str(row, false).map_err(|_| anyhow!("{row} is not one of --rows"))?), events.parse()?))
}

//! The referee's options.

use std::num::NonZeroUsize;

/// Feeds a limits monitor through Kafka, checks every answer and measures how long each took
///
/// Latency runs from when an event was due to be sent until a read_committed consumer has its answer. Prints one JSON
/// line; exits 1 if an answer is missing, doubled, wrong or out of its pair's order. CPU and memory need Linux.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value = "127.0.0.1:19092")]
    pub(super) brokers: String,
    /// Events measured.
    #[arg(long, default_value_t = 300_000)]
    pub(super) events: usize,
    /// Events sent first, checked but not timed.
    #[arg(long, default_value_t = 200_000)]
    pub(super) warmup: usize,
    /// Events a second, sent each millisecond. 0 fills the topic first and measures the drain.
    #[arg(long, default_value_t = 10_000)]
    pub(super) rate: usize,
    /// More events, all due at once, after the first quarter of those measured. Reports how soon after the last of
    /// them is answered latency is normal: a median at most twice that quarter's, in five tenths of a second running.
    #[arg(long, default_value_t = 0)]
    pub(super) burst: usize,
    /// After the last answer, watch the monitor's CPU and its log topic for this many seconds.
    #[arg(long)]
    pub(super) idle_s: Option<u64>,
    #[arg(long, default_value_t = 1)]
    pub(super) partitions: i32,
    #[arg(long, default_value_t = 1)]
    pub(super) replicas: i32,
    /// Copies of the command, each with its own {instance}.
    #[arg(long, default_value = "1")]
    pub(super) instances: NonZeroUsize,
    /// Hurt one instance after another, this many milliseconds apart. Reports the time from each restart to the first
    /// answer to an event sent after it.
    #[arg(long)]
    pub(super) fault_every_ms: Option<u64>,
    /// The fault is SIGSTOP for this long, then SIGCONT. Without it: SIGKILL and a restart.
    #[arg(long, requires = "fault_every_ms")]
    pub(super) freeze_ms: Option<u64>,
    /// Give up after this many seconds without an answer.
    #[arg(long, default_value_t = 45)]
    pub(super) patience_s: u64,
    #[arg(long, default_value_t = 1)]
    pub(super) seed: u64,
    /// The monitor. {brokers}, {in}, {out}, {limit}, {run} and {instance} are filled in.
    #[arg(last = true, required = true)]
    pub(super) command: Vec<String>,
}

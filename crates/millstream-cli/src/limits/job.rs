//! The job that `run` and `demo` share, and how it is run.

use std::sync::Arc;

use millstream::{Failure, Handle, Job, Reader, Stream};
use millstream_limits::{Answer, FixMessage, Limits, Monitor};

use crate::support::signals::StopSignal;

/// The names that the source's and the sinks' state is stored under.
pub(super) const ORDERS: &str = "orders";
pub(super) const ANSWERS: &str = "answers";
pub(super) const REJECTS: &str = "rejects";

/// What is left for the caller to write somewhere.
pub(super) struct Outputs {
    pub(super) answers: Stream<Answer>,
    pub(super) refused: Stream<Failure>,
}

pub(super) fn monitor(job: &Job, orders: Reader<FixMessage>, limits: Arc<Limits>) -> Outputs {
    let (tag, refused) = job.side_output::<Failure>("refused");
    let messages = orders.failed_to(tag).stream();
    Outputs { answers: Monitor::new(limits).attach(job, messages, tag), refused }
}

pub(super) fn stop_on(signal: StopSignal, handle: &Handle) -> std::io::Result<()> {
    let stopper = handle.stopper();
    signal.then(move || stopper.stop())
}

/// Parses `--workers`.
pub(super) fn workers() -> clap::builder::RangedU64ValueParser<usize> {
    (1..=256).into()
}

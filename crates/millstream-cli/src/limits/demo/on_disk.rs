//! The demo as one job that commits to a folder and answers into a file.

use std::sync::Arc;

use millstream::{Job, file};
use millstream_limits::AnswerJson;

use super::setup::Demo;
use super::timed::Timed;
use crate::limits::job::{self, ANSWERS, Orders};
use crate::support::signals::StopSignal;

pub(super) const TIMED_UNTIL: &str = "its commit was on disk and its line was in the output file";

/// Returns the number of commits.
pub(super) fn run(demo: &Demo, signal: StopSignal) -> anyhow::Result<u64> {
    let job = Job::new("demo");
    let out = file::write(demo.folder.join("answers.jsonl"), AnswerJson::new());
    demo.answers(&job, Orders::Log(demo.flow(&job)))
        .write(ANSWERS, Timed::new(out, demo.schedule.clone(), Arc::clone(&demo.latency)));
    let handle = job.start(demo.config())?;
    job::stop_on(signal, &handle)?;
    demo.schedule.start();
    Ok(handle.wait()?.commits())
}

//! What a sink implements if it is written at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use crate::model::BoxError;

/// Where a stream ends, if each event is to be written at once. Give one to [`Stream::write`](crate::Stream::write).
///
/// It is **at least once**: after a crash, events since the last commit are processed and written again. For exactly
/// once, implement [`TwoPhaseSink`](super::TwoPhaseSink).
///
/// A job has one instance of the sink for each shard, on one worker. An error from any method stops the job.
///
/// ```
/// use millstream::connect::Sink;
/// use millstream::{BoxError, Config, Job, source};
///
/// struct Shout;
///
/// impl Sink<&'static str> for Shout {
///     fn write(&mut self, word: &'static str) -> Result<(), BoxError> {
///         println!("{}!", word.to_uppercase());
///         Ok(())
///     }
/// }
///
/// let job = Job::new("shout");
/// job.read("words", source::iter(["hello", "world"])).stream().write("out", Shout);
/// job.run(Config::in_memory())?;
/// # Ok::<(), millstream::Error>(())
/// ```
pub trait Sink<T>: Send + 'static {
    /// Another sink like this one, which has not been opened. A job of several [shards](crate::Config::shards) makes one each
    /// time that a shard starts, and refuses a sink that gives none.
    fn another(&self) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }

    /// Called once, before the first event.
    fn open(&mut self, context: &SinkContext) -> Result<(), BoxError> {
        let _ = context;
        Ok(())
    }

    /// How many events it can take now. A sink that says 0 holds the job back without blocking its worker, and must
    /// wake [`SinkContext::waker`] when it has room again.
    fn room(&mut self) -> usize {
        usize::MAX
    }

    /// Writes one event, or buffers it until [`flush`](Self::flush).
    fn write(&mut self, event: T) -> Result<(), BoxError>;

    /// Called after the events that were ready have been written. Pass on whatever is buffered.
    fn flush(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called before each commit that follows a write, the last too. What was written must be safe when this returns, for
    /// it will not be written again.
    fn sync(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// What a sink learns of the job when it is opened.
#[derive(Clone, Debug)]
pub struct SinkContext {
    pub(crate) name: Arc<str>,
    pub(crate) waker: Waker,
    pub(crate) durable: bool,
    pub(crate) halted: Arc<AtomicBool>,
    pub(crate) input_files: super::InputFiles,
}

impl SinkContext {
    /// The name that the sink was given in [`Stream::write`](crate::Stream::write). All sinks of a job see the same
    /// [`CommitId`](crate::CommitId)s, so two that publish to one place tell their commits apart by this.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Wakes the worker that writes to this sink. Any thread may use it.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Whether commits outlive the process.
    pub fn is_durable(&self) -> bool {
        self.durable
    }

    /// Whether the job is ending with no further commit: it has failed, its handle was dropped, or its shard was taken
    /// away. A sink that waits for something outside should look now and then, and give up with an error.
    pub fn is_halted(&self) -> bool {
        self.halted.load(Ordering::Relaxed)
    }
}

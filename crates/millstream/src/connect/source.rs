//! What a source implements.

use std::sync::Arc;
use std::task::Waker;

use super::Intake;
use crate::model::{BoxError, Data, Shard};

/// Where a job's events come from. Give one to [`Job::read`](crate::Job::read).
///
/// A source runs on a worker, between the job's other steps, so none of its methods may wait for input. One that has
/// to block does so on a thread of its own, and wakes [`SourceContext::waker`] when it has something.
///
/// ```
/// use millstream::connect::{Intake, Source, SourceContext, SourceStatus};
/// use millstream::{BoxError, Config, Job, sink};
///
/// /// Counts to a hundred, and after a restart goes on where it was.
/// struct Count(u64);
///
/// impl Source for Count {
///     type Event = u64;
///     type Position = u64;
///
///     fn open(&mut self, position: Option<u64>, _: &SourceContext) -> Result<(), BoxError> {
///         self.0 = position.unwrap_or(0);
///         Ok(())
///     }
///
///     fn read(&mut self, intake: &mut Intake<u64>) -> Result<SourceStatus, BoxError> {
///         while self.0 < 100 && intake.room() > 0 {
///             intake.push(self.0, self.0 + 1);
///             self.0 += 1;
///         }
///         Ok(if self.0 < 100 { SourceStatus::More } else { SourceStatus::Ended })
///     }
///
///     fn position(&mut self) -> u64 {
///         self.0
///     }
/// }
///
/// let job = Job::new("count");
/// let (out, numbers) = sink::collect();
/// job.read("numbers", Count(0)).stream().write("out", out);
/// job.run(Config::in_memory())?;
/// assert_eq!(numbers.take().iter().sum::<u64>(), 5050);
/// # Ok::<(), millstream::Error>(())
/// ```
pub trait Source: Send + 'static {
    /// What it reads.
    type Event: Send + 'static;
    /// How far it has read. This is part of every commit.
    type Position: Data;

    /// Another source like this one, which has not been opened. A job of several [shards](crate::Config::shards) makes one
    /// each time that a shard starts, and refuses a source that gives none. Its position must mean the same on any machine.
    fn another(&self) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }

    /// Whether each shard runs one, which [adds](Intake::add_partition) and reads the partitions that it
    /// [owns](SourceContext::owns). Otherwise the first shard reads all.
    fn is_partitioned(&self) -> bool {
        false
    }

    /// Makes one position of those of two shards, at a start from their savepoint. A source that is
    /// [partitioned](Self::is_partitioned) needs this.
    fn merge(one: Self::Position, other: Self::Position) -> Result<Self::Position, BoxError> {
        let _ = (one, other);
        Err("it cannot merge the positions of several shards".into())
    }

    /// Checks what can be checked before the job recovers or stores anything, such as an address or a password.
    fn check(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Gets ready to read just after `position`, or from the beginning on a first start.
    ///
    /// If that cannot be done, return an error that says what changed. Never skip or repeat in silence.
    fn open(&mut self, position: Option<Self::Position>, context: &SourceContext) -> Result<(), BoxError>;

    /// Gives the job the events that are ready now, about as many as there is [room](Intake::room) for.
    ///
    /// It may be called when nothing is ready. An error stops the job; for one bad record, use [`Intake::reject`].
    fn read(&mut self, intake: &mut Intake<Self::Event>) -> Result<SourceStatus, BoxError>;

    /// The position just after the last record that `read` gave. Called once for each commit.
    fn position(&mut self) -> Self::Position;

    /// Says that everything before `position` is committed, and may be acknowledged to whoever sent it.
    fn committed(&mut self, position: Self::Position) -> Result<(), BoxError> {
        let _ = position;
        Ok(())
    }

    /// About how many records it has yet to give, if it can tell. While [metrics](crate::Config::metrics) are on this is asked
    /// each second, also when the job has no room to read.
    fn lag(&mut self) -> Option<u64> {
        None
    }
}

/// What a source says after a [read](Source::read).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SourceStatus {
    /// More may be ready: read again.
    More,
    /// Nothing more is ready. The source will wake [`SourceContext::waker`] when something is.
    Idle,
    /// There is no more input in this run.
    Ended,
}

/// What a source learns of the job when it is opened.
#[derive(Clone, Debug)]
pub struct SourceContext {
    pub(crate) job: Arc<str>,
    pub(crate) job_id: uuid::Uuid,
    pub(crate) shard: Shard,
    pub(crate) waker: Waker,
    pub(crate) durable: bool,
    pub(crate) finishes: bool,
    pub(crate) input_files: super::InputFiles,
}

impl SourceContext {
    /// The job's name.
    pub fn job(&self) -> &str {
        &self.job
    }

    /// See [`CommitId::job_id`](crate::CommitId::job_id).
    pub fn job_id(&self) -> String {
        self.job_id.to_string()
    }

    /// The number of the [shard](crate::Config::shards) that reads it, from 0.
    pub fn shard(&self) -> u32 {
        self.shard.index
    }

    /// Whether a [partitioned](Source::is_partitioned) source is to read the partition of this number. Partition `p` belongs to
    /// shard `p % shards`.
    pub fn owns(&self, partition: u32) -> bool {
        partition % self.shard.count == self.shard.index
    }

    /// Wakes the worker that reads this source. Any thread may use it.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Whether positions outlive the process.
    pub fn is_durable(&self) -> bool {
        self.durable
    }

    /// Whether the end of the input is final. If it is not, a later run goes on from there, so a half-written last
    /// record must be left unread.
    pub fn end_is_final(&self) -> bool {
        self.finishes
    }
}

//! How a source's watermark follows its events.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Reader;
use crate::job::{SideOutput, Stream};
use crate::model::{Batch, Failure, Stamp};
use crate::runtime::{SideId, new_mailbox};
use crate::schedule::lock;

type SetTimes<T> = Arc<dyn Fn(&mut Batch<T>, &mut Stamp) + Send + Sync>;

pub(super) struct Rules<T> {
    /// `None` if the records bring their times.
    pub(super) set_times: Option<SetTimes<T>>,
    pub(super) disorder: Duration,
    pub(super) idle_after: Option<Duration>,
    pub(super) advance_after: Option<Duration>,
    pub(super) max_ahead: Option<(Duration, SideId)>,
    pub(super) max_jump: Option<(Duration, SideId)>,
    pub(super) aligned: Option<Duration>,
}

impl<T> Clone for Rules<T> {
    fn clone(&self) -> Self {
        Self { set_times: self.set_times.clone(), ..*self }
    }
}

/// A source whose events have a time. See [`Reader::event_time`].
///
/// Its *watermark* says that no earlier event is expected. Each partition's is its latest event's time less the
/// [`disorder`](Self::disorder), and the source's is that of its slowest partition. Watermarks are part of every commit,
/// and never go back. What a step emits for an event has that event's time.
///
/// ```
/// # use std::time::Duration;
/// # use millstream::{Config, Job, Timestamp, sink, source, window::Window};
/// # let (job, (out, got)) = (Job::new("example"), sink::collect());
/// job.read("seconds", source::iter([1, 61, 58, 70]))
///     .event_time(|&second| Timestamp::from_unix_secs(second))
///     .disorder(Duration::from_secs(5))
///     .stream()
///     .key_by_value(|_| ())
///     .window("minutes", Window::tumbling(Duration::from_secs(60)))
///     .count()
///     .map(|pane| pane.into_value())
///     .write("out", out);
/// job.run(Config::in_memory())?;
/// assert_eq!(got.take(), [2, 2]);
/// # Ok::<(), millstream::Error>(())
/// ```
#[must_use = "call `stream`"]
pub struct EventTime<T> {
    reader: Reader<T>,
    rules: Rules<T>,
}

impl<T: Send + 'static> EventTime<T> {
    pub(super) fn new(reader: Reader<T>, set_times: Option<SetTimes<T>>) -> Self {
        let (disorder, idle_after, advance_after, max_ahead, max_jump, aligned) = Default::default();
        Self { reader, rules: Rules { set_times, disorder, idle_after, advance_after, max_ahead, max_jump, aligned } }
    }

    /// How much older an event may be than the latest of its partition, and not be late. The default is zero.
    ///
    /// With `Duration::MAX` events move no watermark, and only [the source](crate::connect::Intake::advance_watermark)
    /// or [a test](crate::testing::TestDriver::advance_watermark) does.
    pub fn disorder(mut self, span: Duration) -> Self {
        self.rules.disorder = span;
        self
    }

    /// Lets time go on without a partition that has had nothing to give for `span` of the wall clock, or whose source has
    /// ended. One that is only held back is never idle. What it gives later may be late.
    pub fn idle_after(mut self, span: Duration) -> Self {
        self.rules.idle_after = Some(span);
        self
    }

    /// Moves a partition's watermark on with the wall clock once it has had nothing to give for `span`, so that the last
    /// window of a quiet stream closes. It moves every `span`, but at least each second and at most each 10 ms.
    ///
    /// A partition that has never had a record has no time to move, and needs [`idle_after`](Self::idle_after).
    pub fn advance_when_quiet(mut self, span: Duration) -> Self {
        self.rules.advance_after = Some(span);
        self
    }

    /// Sends each event to `side` whose time is more than `span` ahead of the wall clock. It moves no watermark.
    pub fn max_ahead(mut self, span: Duration, side: SideOutput<T>) -> Self {
        self.rules.max_ahead = Some((span, side.id));
        self
    }

    /// The same for a replay, where the wall clock is no guide: the bound is `span` past the source's latest event, plus
    /// the wall-clock time since that was read. A partition's first event always passes.
    ///
    /// Make it longer than any real gap in the data, or all that follows the gap goes to `side`.
    pub fn max_jump(mut self, span: Duration, side: SideOutput<T>) -> Self {
        self.rules.max_jump = Some((span, side.id));
        self
    }

    /// Pauses a partition while its watermark is more than `span` ahead of the slowest partition of all aligned sources.
    /// A replay of a fast and a slow source then keeps only about `span` of state. Idle partitions hold none back.
    ///
    /// A source is not paused while a step [waits for it to be loaded](crate::Process::reads_when_loaded). A job is refused
    /// if the inputs of a zip or a concat come from different aligned sources, which could wait for each other for ever.
    pub fn aligned(mut self, span: Duration) -> Self {
        self.rules.aligned = Some(span);
        self
    }

    /// See [`Reader::failed_to`].
    pub fn failed_to(self, side: SideOutput<Failure>) -> Self {
        Self { reader: self.reader.failed_to(side), ..self }
    }

    /// The source's events.
    pub fn stream(self) -> Stream<T> {
        let Self { reader: Reader { stream, options }, rules } = self;
        if let Some(node) = stream.node_in(&mut lock(&stream.graph)) {
            (node.has_time, node.is_aligned) = (true, rules.aligned.is_some());
            let bounds = rules.max_ahead.into_iter().chain(rules.max_jump);
            bounds.for_each(|(_, side)| node.add_minor_side(side, new_mailbox::<T>));
        }
        lock(&options).time = Some(rules);
        stream
    }
}

impl<T> fmt::Debug for EventTime<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventTime").field("disorder", &self.rules.disorder).finish_non_exhaustive()
    }
}

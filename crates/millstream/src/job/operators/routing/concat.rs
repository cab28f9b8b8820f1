//! One stream after another.

use std::marker::PhantomData;

use super::CAPACITY;
use crate::job::Stream;
use crate::job::holding::{HolderSpec, Inlets, Logic};
use crate::model::{Data, Result};
use crate::runtime::{Flow, Io, Space};
use crate::state::Layout;

impl<T: Data> Stream<T> {
    /// All of this stream, and then all of `next`, such as a history and then the live events. Up to 4,096 events of
    /// `next` wait, and are stored under `name`.
    ///
    /// Each run of a durable job first gives what was added to this stream since the last.
    ///
    /// - **Emits** this stream's events at once, and those of `next` when this one has completed.
    /// - **Backpressures** `next` until then, and either when its output does. If both come from one source, which so
    ///   can never complete, the job fails.
    /// - **Completes** when both have.
    ///
    /// ```
    /// # use millstream::{Config, Job, sink, source};
    /// # let (job, (out, got)) = (Job::new("example"), sink::collect());
    /// let live = job.read("live", source::iter(1000..1002)).stream();
    /// let history = job.read("history", source::iter(0..1000)).stream();
    /// history.concat("all", live).write("out", out);
    /// job.run(Config::in_memory())?;
    /// assert_eq!(got.take(), Vec::from_iter(0..1002));
    /// # Ok::<(), millstream::Error>(())
    /// ```
    pub fn concat(self, name: impl Into<String>, next: Self) -> Self {
        let mut spec = HolderSpec::new(name, self, None).whole();
        spec.add_input(next, None);
        spec.holder.has_own_order = true;
        spec.holder.advice = Some("Give the second stream a source of its own, or a buffer that holds all of it");
        spec.stream(Layout::bare::<()>(), |_| Concat::<T>(PhantomData))
    }
}

struct Concat<T>(PhantomData<T>);

fn current(inlets: &Inlets) -> usize {
    inlets.0[0].flow().ended.into()
}

impl<T: Data> Logic for Concat<T> {
    fn work(&mut self, inlets: &mut Inlets, io: &mut Io<'_>) -> Result<bool> {
        let (input, count) = (current(inlets), io.allowance().min(io.room(0)));
        Ok(inlets.of::<T>(input).release(count, io.output()) > 0)
    }

    fn space(&self, inlets: &Inlets, input: usize) -> Space {
        inlets.room(input, CAPACITY)
    }

    /// A first stream that has ended holds time back no longer, though a later run may add to it.
    fn flow(&self, inlets: &Inlets) -> Flow {
        let (first, second) = (inlets.0[0].flow(), inlets.0[1].flow());
        if first.ended && !second.is_finished() { second } else { first.merge(second) }
    }

    fn awaited(&self, inlets: &Inlets) -> u64 {
        u64::from(current(inlets) == 0 && inlets.0[0].len() == 0)
    }
}

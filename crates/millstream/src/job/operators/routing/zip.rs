//! The first events of several streams together, then the second, and so on.

use std::fmt;
use std::marker::PhantomData;

use super::CAPACITY;
use crate::job::holding::{HolderSpec, Inlets, Logic};
use crate::job::tuple::for_each_tuple;
use crate::job::{Append, Stream};
use crate::model::{Batch, Data, Result, Stamp};
use crate::runtime::{Flow, Io, Space};
use crate::state::{Layout, Loaded, PieceKind, Recorder, Register};

impl<T: Data> Stream<T> {
    /// Begins a step that takes one event from each of up to eight streams, and emits them as a tuple. The events that
    /// wait for their partners are stored under `name`.
    ///
    /// It pairs by order alone, and a keyed step on several workers keeps none between keys. To pair by an id, use
    /// [`fan_in`](crate::KeyedStream::fan_in). A row has the origin of its first part, and the time of its latest.
    ///
    /// - **Emits** when every input has an event.
    /// - **Backpressures** an input that is [far ahead](Zip::capacity), and all when its output does. If that starves
    ///   the input that it waits for, as when one branch of a tee filters, the job fails.
    /// - **Completes** when any input has, and is used up. If that is for good, it drops the rest of the others and logs
    ///   how many it held. In a durable job the end of a source is only a stop, so it keeps them for the next run.
    ///
    /// ```
    /// # use millstream::{Config, Job, sink, source};
    /// # let (job, (out, got)) = (Job::new("example"), sink::collect());
    /// let letters = job.read("letters", source::iter(['a', 'b'])).stream();
    /// let numbers = job.read("numbers", source::iter(1..)).stream();
    /// letters.zip("pairs").and(numbers).with(|(letter, n)| format!("{letter}{n}")).write("out", out);
    /// job.run(Config::in_memory())?;
    /// assert_eq!(got.take(), ["a1", "b2"]);
    /// # Ok::<(), millstream::Error>(())
    /// ```
    pub fn zip(self, name: impl Into<String>) -> Zip<(T,)> {
        Zip { spec: HolderSpec::new(name, self, None).whole(), capacity: CAPACITY, row: PhantomData }
    }

    /// [`zip`](Self::zip) for up to 64 streams of one type, whose events it emits as a list.
    pub fn zip_list(self, name: impl Into<String>) -> Zip<Vec<T>> {
        Zip { spec: HolderSpec::new(name, self, None).whole(), capacity: CAPACITY, row: PhantomData }
    }
}

/// A zip that is being built, whose rows are `R`s. See [`Stream::zip`].
#[must_use = "call `stream` or `with`"]
pub struct Zip<R> {
    spec: HolderSpec,
    capacity: usize,
    row: PhantomData<fn() -> R>,
}

impl<R: Row> Zip<R> {
    /// Adds an input.
    pub fn and<X: Data>(self, stream: Stream<X>) -> Zip<R::Longer>
    where
        R: Append<X>,
    {
        let Self { mut spec, capacity, .. } = self;
        spec.add_input(stream, None);
        Zip { spec, capacity, row: PhantomData }
    }

    /// How far one input may be ahead before its sources pause. The default is 4,096.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// The rows.
    pub fn stream(self) -> Stream<R> {
        let Self { mut spec, capacity, .. } = self;
        spec.check_capacity("a capacity", capacity);
        spec.holder.has_own_order = true;
        spec.holder.advice = Some(
            "A zip needs as many events on each input. If a branch filters, emit an `Option` there or use `fan_in`. \
             If one only runs ahead, raise the zip's `capacity`",
        );
        let layout = Layout::bare::<()>().with_internal("finished", PieceKind::Value);
        spec.stream(layout, move |_| Zipping::<R> {
            capacity,
            finished: Register::new(false),
            told: false,
            row: PhantomData,
        })
    }

    /// What `combine` makes of each row.
    #[track_caller]
    pub fn with<U: Send + 'static>(self, combine: impl Fn(R) -> U + Send + Sync + 'static) -> Stream<U> {
        self.stream().map(combine)
    }
}

impl<R> fmt::Debug for Zip<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Zip").field("name", &self.spec.node.name).finish_non_exhaustive()
    }
}

/// What a [`Zip`] emits: a tuple of up to eight, or a list.
#[allow(private_bounds, reason = "it is sealed")]
pub trait Row: Gather {}

impl<R: Gather> Row for R {}

trait Gather: Sized + Send + 'static {
    /// Every inlet has `count` events.
    fn gather(inlets: &mut Inlets, count: usize, rows: &mut Batch<Self>);
}

fn take<T: 'static>(inlets: &mut Inlets, input: usize, count: usize) -> Batch<T> {
    let mut column = Batch::default();
    inlets.of(input).release(count, &mut column);
    column
}

fn next<T>(column: &mut impl Iterator<Item = (Stamp, T)>, row: &mut Option<Stamp>) -> T {
    let (stamp, part) = column.next().expect("every inlet had enough");
    let row = row.get_or_insert(stamp);
    row.time = row.time.max(stamp.time);
    part
}

macro_rules! row {
    (($($part:ident $index:tt),*) $last:ident) => {
        impl<$($part: Data),*> Gather for ($($part,)*) {
            fn gather(inlets: &mut Inlets, count: usize, rows: &mut Batch<Self>) {
                let mut columns = ($(take::<$part>(inlets, $index, count),)*);
                let mut columns = ($(columns.$index.drain(),)*);
                for _ in 0..count {
                    let mut stamp = None;
                    let row = ($(next(&mut columns.$index, &mut stamp),)*);
                    rows.push(stamp.unwrap_or(Stamp::NONE), row);
                }
            }
        }
    };
}

for_each_tuple!(row);

impl<T: Data> Gather for Vec<T> {
    fn gather(inlets: &mut Inlets, count: usize, rows: &mut Batch<Self>) {
        let mut columns: Vec<_> = (0..inlets.0.len()).map(|input| take::<T>(inlets, input, count)).collect();
        let mut columns: Vec<_> = columns.iter_mut().map(Batch::drain).collect();
        for _ in 0..count {
            let mut stamp = None;
            let row = columns.iter_mut().map(|column| next(column, &mut stamp)).collect();
            rows.push(stamp.unwrap_or(Stamp::NONE), row);
        }
    }
}

struct Zipping<R> {
    capacity: usize,
    /// An input has ended for good. A later run must know so at once, since the others have lost events.
    finished: Register<bool>,
    /// It has logged what is left over.
    told: bool,
    row: PhantomData<fn() -> R>,
}

impl<R> Zipping<R> {
    /// The flow of an input that has ended and is used up. One that is finished goes first.
    fn exhausted(&self, inlets: &Inlets) -> Option<Flow> {
        let flows = inlets.0.iter().map(|inlet| inlet.flow()).chain(self.finished.value.then_some(Flow::FINISHED));
        flows.filter(|flow| flow.ended).max_by_key(|flow| flow.is_finished())
    }
}

impl<R: Row> Logic for Zipping<R> {
    fn work(&mut self, inlets: &mut Inlets, io: &mut Io<'_>) -> Result<bool> {
        let allowed = if self.finished.value { 0 } else { io.allowance().min(io.room(0)) };
        let count = inlets.0.iter().map(|inlet| inlet.len()).fold(allowed, usize::min);
        if count > 0 {
            R::gather(inlets, count, io.output());
        }
        let exhausted = self.exhausted(inlets);
        self.finished.value = exhausted == Some(Flow::FINISHED);
        if let Some(flow) = exhausted.filter(|_| !self.told && !inlets.are_empty()) {
            let left: usize = inlets.0.iter().map(|inlet| inlet.len()).sum();
            let fate = if flow.is_finished() { "are dropped, with all that follow" } else { "wait for the next run" };
            tracing::warn!("an input of {:?} has ended: {left} events of the others {fate}", io.name);
            self.told = true;
        }
        Ok(count > 0)
    }

    fn space(&self, inlets: &Inlets, input: usize) -> Space {
        match (self.exhausted(inlets), inlets.room(input, self.capacity)) {
            (Some(Flow::FINISHED), _) => Space::Unwanted,
            (Some(_), Space::FULL) => Space::Shut,
            (_, room) => room,
        }
    }

    fn flow(&self, inlets: &Inlets) -> Flow {
        match self.exhausted(inlets) {
            Some(Flow::FINISHED) => Flow::FINISHED,
            ended => Flow { ended: ended.is_some(), ..inlets.flow() },
        }
    }

    fn awaited(&self, inlets: &Inlets) -> u64 {
        (0..).zip(&inlets.0).fold(0, |empty, (input, inlet)| empty | u64::from(inlet.len() == 0) << input)
    }

    fn save(&mut self, recorder: &mut Recorder<'_>) -> Result<(), String> {
        self.finished.save(0, recorder)
    }

    fn load(&mut self, record: Loaded<'_>) -> Result<(), String> {
        self.finished.load(record)
    }
}

//! The general keyed step: a callback with state, a main output and side outputs.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::context::Progress;
use super::key_by::Lookup;
use super::{Context, KeyedStream};
use crate::graph::Kind;
use crate::job::{SideOutput, Stream};
use crate::model::{Batch, BoxError, Data, Error, ErrorKind, Failure, Result};
use crate::runtime::{Exchange, Io, MAX_EXPANSION, NewMailbox, Operator, SideId, new_mailbox};
use crate::schedule::lock;
use crate::state::{AHEAD, AnyTable, Key, Layout, State, Table, Versions, prefetch};

impl<K: Key + ?Sized, T: Data> KeyedStream<K, T> {
    /// Begins a step that keeps a [`State`] `S` for each key and emits `U`s. The state is stored under `name`.
    ///
    /// - **Emits** what its callback emits, at once.
    /// - **Backpressures** when any of its outputs does.
    /// - **Completes** when its input does.
    ///
    /// ```
    /// # use millstream::{Config, Job, sink, source};
    /// use millstream::state::Value;
    ///
    /// # let (job, (out, got), (alerts_out, alerted)) = (Job::new("example"), sink::collect(), sink::collect());
    /// let (alert, alerts) = job.side_output::<String>("alerts");
    /// job.read("orders", source::iter([("ACME".to_owned(), 70), ("ACME".to_owned(), 50)]))
    ///     .stream()
    ///     .key_by(|(account, _)| account.as_str())
    ///     .process::<Value<u32>, u32>("spend")
    ///     .emits_to(alert)
    ///     .on_event(move |spent, (_, amount), cx| {
    ///         let total = spent.or_default();
    ///         *total += amount;
    ///         if *total > 100 {
    ///             cx.side(alert, format!("{} is over", cx.key()));
    ///         }
    ///         cx.emit(*total);
    ///         Ok(())
    ///     })
    ///     .stream()
    ///     .write("totals", out);
    /// alerts.write("alerts", alerts_out);
    /// job.run(Config::in_memory())?;
    /// assert_eq!((got.take(), alerted.take()), (vec![70, 120], vec!["ACME is over".to_owned()]));
    /// # Ok::<(), millstream::Error>(())
    /// ```
    pub fn process<S: State, U: Send + 'static>(self, name: impl Into<String>) -> Process<K, T, S, U> {
        let (name, layout) = (name.into(), Layout::of::<K, S>());
        Process { input: self, name, layout, sides: Vec::new(), failures: None, make: None, output: PhantomData }
    }
}

type Make<K, S> = Box<dyn Fn(Table<K, S>) -> Box<dyn Operator> + Send>;

/// A keyed step that is being built. See [`KeyedStream::process`].
#[must_use = "call `on_event`, and then `stream`"]
pub struct Process<K: Key + ?Sized, T, S, U> {
    input: KeyedStream<K, T>,
    name: String,
    layout: Layout,
    sides: Vec<(SideId, NewMailbox)>,
    failures: Option<SideOutput<Failure>>,
    make: Option<Make<K, S>>,
    output: PhantomData<fn() -> U>,
}

impl<K: Key + ?Sized, T: Data, S: State, U: Send + 'static> Process<K, T, S, U> {
    /// Sets what is done with each event, given the state of its key.
    ///
    /// An `Err` or a panic stops the job before the next commit, so the half-made change is never stored. To set one
    /// event aside and go on, [`divert`](Context::divert) it.
    pub fn on_event<F>(mut self, callback: F) -> Self
    where
        F: Fn(&mut S, T, &mut Context<'_, K, U>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        let (callback, lookup) = (Arc::new(callback), Arc::clone(&self.input.lookup));
        let make = Box::new(move |table| {
            let (callback, lookup, slots, emptied) =
                (Arc::clone(&callback), Arc::clone(&lookup), Vec::new(), Vec::new());
            Box::new(Keyed { table, lookup, callback, slots, emptied, output: PhantomData }) as _
        });
        if self.make.replace(make).is_some() {
            self.problem("is given `on_event` twice");
        }
        self
    }

    /// Declares a side output that the callback [sends to](Context::side). A step may have any number.
    pub fn emits_to<V: Send + 'static>(mut self, side: SideOutput<V>) -> Self {
        self.sides.push((side.id, new_mailbox::<V>));
        self
    }

    /// Says where the events go that the callback [diverts](Context::divert).
    pub fn failed_to(self, side: SideOutput<Failure>) -> Self {
        Self { failures: Some(side), ..self }
    }

    /// Gives the history of `V`, which is the type of the values in one piece of the state.
    pub fn versions<V: Data>(self, versions: Versions<V>) -> Self {
        self.set_versions(None, versions)
    }

    /// [`versions`](Self::versions) for the field `piece`, where several fields hold values of one type.
    pub fn versions_of<V: Data>(self, piece: &str, versions: Versions<V>) -> Self {
        self.set_versions(Some(piece), versions)
    }

    /// The main output.
    pub fn stream(self) -> Stream<U> {
        if self.make.is_none() {
            self.problem("has no `on_event`");
        }
        let Self { input: KeyedStream { mut stream, route, .. }, name, layout, sides, failures, make, .. } = self;
        let kind = Kind::Keyed(layout.clone());
        let mut node = stream.reader(
            name,
            kind,
            Box::new(move |_, setup| {
                make.as_ref().expect("the graph was checked")(Table::new(layout.clone(), setup.tracked))
            }),
        );
        node.exchange = Some(<dyn Exchange>::new(Some(route)));
        sides.into_iter().for_each(|(side, mailbox)| node.add_side(side, mailbox));
        let output = Stream::of(stream.graph, node);
        failures.into_iter().for_each(|side| output.set_failures(side));
        output
    }

    fn set_versions<V: Data>(mut self, piece: Option<&str>, versions: Versions<V>) -> Self {
        if let Err(why) = self.layout.set_versions(piece, versions) {
            self.problem(&why);
        }
        self
    }

    fn problem(&self, why: &str) {
        lock(&self.input.stream.graph).problems.push(format!("{:?} {why}", self.name));
    }
}

impl<K: Key + ?Sized, T, S, U> fmt::Debug for Process<K, T, S, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").field("name", &self.name).finish_non_exhaustive()
    }
}

struct Keyed<K: Key + ?Sized, T, S, U, F> {
    table: Table<K, S>,
    lookup: Lookup<K, T>,
    callback: Arc<F>,
    /// The slot of each event in the batch.
    slots: Vec<u32>,
    /// Slots whose state was empty after some event. They are freed after the batch, which may name them again.
    emptied: Vec<u32>,
    output: PhantomData<fn() -> U>,
}

impl<K: Key + ?Sized, T: 'static, S: State, U: 'static, F> Keyed<K, T, S, U, F>
where
    F: Fn(&mut S, T, &mut Context<'_, K, U>) -> Result<(), BoxError>,
{
    fn run(&mut self, input: &mut Batch<T>, output: &mut Batch<U>, io: &mut Io<'_>) -> Result<()> {
        let Self { table, lookup, callback, slots, emptied, .. } = self;
        lookup(input, &mut table.index, slots, &mut io.notes.at);
        table.grow();
        let (index, states, callback, queued) = (&table.index, &mut table.states[..], &**callback, &slots[..]);
        let mut progress = Progress { room: io.room(input.len()), error: None };
        let limit = progress.room + MAX_EXPANSION;
        input.expand_into(output, |event, place, stamp, output| {
            if let Some(&ahead) = queued.get(place + AHEAD) {
                prefetch(states.as_ptr().wrapping_add(ahead as usize));
            }
            let slot = queued[place];
            let state = &mut states[slot as usize];
            io.notes.at = *stamp;
            if let Err(cause) =
                callback(state, event, &mut Context { index, slot, stamp, output, limit, io, progress: &mut progress })
            {
                progress.stop(Error::caused(ErrorKind::Step, cause));
            }
            if state.__is_vacant() {
                emptied.push(slot);
            }
            output.len() < progress.room
        });
        let pending = slots[slots.len() - input.len()..].iter();
        table.track(slots);
        emptied.drain(..).chain(pending.copied()).for_each(|slot| table.release_if_vacant(slot));
        progress.error.map_or(Ok(()), Err)
    }
}

impl<K: Key + ?Sized, T: 'static, S: State, U: 'static, F> Operator for Keyed<K, T, S, U, F>
where
    F: Fn(&mut S, T, &mut Context<'_, K, U>) -> Result<(), BoxError> + Send + Sync,
{
    fn step(&mut self, io: &mut Io<'_>) -> Result<bool> {
        io.transform(|input, output, io| self.run(input, output, io))
    }

    fn table(&mut self) -> Option<&mut dyn AnyTable> {
        Some(&mut self.table)
    }

    fn into_table(self: Box<Self>) -> Option<Box<dyn AnyTable>> {
        Some(Box::new(self.table))
    }
}

//! The general keyed step: a callback with state, a main output and side outputs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::context::Shared;
use super::entries::Entries;
use super::keys::{Handler, Keys, Warm};
use super::plain::{Plain, Resident};
use super::side_input::AnyRecipe;
use super::timed::{Callbacks, Timed};
use super::timers::{Domain, Timers};
use super::waits::{Until, Waits};
use super::watches::Watches;
use super::{Context, KeyedStream, SideInput, Timer};
use crate::graph::{NodeSpec, Tierable};
use crate::job::holding::{HolderSpec, Inlet, Timeline};
use crate::job::{SideOutput, Stream};
use crate::model::{BoxError, Data, Failure};
use crate::runtime::{NewMailbox, Setup, SideId, new_mailbox};
use crate::schedule::lock;
use crate::state::{Key, LargeMap, Layout, PieceKind, Shape, State, Table, Versions};

type Attach = Box<dyn FnOnce(&mut HolderSpec) + Send>;

impl<K: Key + ?Sized, T: Data> KeyedStream<K, T> {
    /// Begins a step that keeps a [`State`] `S` for each key and emits `U`s. The state is stored under `name`.
    ///
    /// - **Emits** what its callback emits, at once.
    /// - **Backpressures** when any of its outputs does.
    /// - **Completes** when its keyed inputs have.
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
        let (sides, failures, handler, warm, inputs, side_inputs, expiry) = Default::default();
        let (callbacks, waits) = (Callbacks { feeds: Vec::new(), on_timer: None, on_wake: None }, Waits::new());
        Process {
            input: self,
            name,
            layout,
            sides,
            failures,
            handler,
            warm,
            callbacks,
            inputs,
            side_inputs,
            waits,
            expiry,
            timed_inputs: 0,
            entries: Entries::default(),
        }
    }
}

/// A keyed step that is being built. See [`KeyedStream::process`].
#[must_use = "call `on_event`, and then `stream`"]
pub struct Process<K: Key + ?Sized, T, S, U> {
    input: KeyedStream<K, T>,
    name: String,
    layout: Layout,
    sides: Vec<(SideId, NewMailbox)>,
    failures: Option<SideOutput<Failure>>,
    handler: Option<Handler<K, S, T, U>>,
    warm: Option<Warm<S, T>>,
    /// With a feed for each of `inputs`.
    callbacks: Callbacks<K, S, U>,
    /// The keyed inputs after the first.
    inputs: Vec<Attach>,
    side_inputs: Vec<(SideId, Option<Until>)>,
    waits: Waits,
    expiry: Option<(Domain, Duration)>,
    /// So many of the first inputs must have event time.
    timed_inputs: usize,
    entries: Entries,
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
        let handler = self.entries.handler((Arc::clone(&self.input.lookup), self.warm.take()), callback);
        if self.handler.replace(handler).is_some() {
            self.problem("is given `on_event` twice");
        }
        self
    }

    /// Has `warm` see all events of a batch before the next `on_event` gets any. In so short a loop their cache misses
    /// overlap. For `millstream-limits`, and it may change in any release.
    #[doc(hidden)]
    pub fn __warm(mut self, warm: impl Fn(&S, &T) + Send + Sync + 'static) -> Self {
        self.warm = Some(Box::new(move |states, slots, batch| {
            slots.iter().zip(batch.iter()).for_each(|(&slot, (_, event))| warm(&states[slot as usize], event));
        }));
        self
    }

    /// Says which entries of a [`LargeMap`] each event may use, up to 1,024. It is for the next `on_event` or `on_input` whose
    /// events are `X`s, so give it before that.
    ///
    /// ```
    /// # use millstream::{Config, Job, sink, source, state::LargeMap};
    /// # let (job, (out, got)) = (Job::new("example"), sink::collect());
    /// job.read("visits", source::iter([(1u8, 70u64), (1, 71), (1, 70)]))
    ///     .stream()
    ///     .key_by(|(site, _)| site)
    ///     .process::<LargeMap<u64, u32>, u32>("views")
    ///     .entries(|views| views, |&(_, page): &(u8, u64)| [page])
    ///     .on_event(|views, (_, page), cx| {
    ///         let count = views.or_default(&page);
    ///         *count += 1;
    ///         cx.emit(*count);
    ///         Ok(())
    ///     })
    ///     .stream()
    ///     .write("out", out);
    /// job.run(Config::in_memory())?;
    /// assert_eq!(got.take(), [1, 1, 2]);
    /// # Ok::<(), millstream::Error>(())
    /// ```
    pub fn entries<X: Data, E: Key + Clone, V: Data, I: IntoIterator<Item = E>>(
        mut self,
        map: fn(&mut S) -> &mut LargeMap<E, V>,
        entries: impl Fn(&X) -> I + Send + Sync + 'static,
    ) -> Self {
        self.entries.add(map, entries);
        self
    }

    /// Adds a keyed input of any type, and what is done with its events. It shares the keys, the state and the outputs. A
    /// step may have up to 64 inputs, which take turns. Its watermark is that of the slowest with event time, and the events
    /// of the others have that as their time.
    ///
    /// ```
    /// # use millstream::{Job, sink, state::Value, testing::{self, TestDriver}};
    /// # let (job, (out, got)) = (Job::new("example"), sink::collect());
    /// # let ((order_in, orders), (limit_in, limits)) = (testing::input::<(u8, u32)>(), testing::input::<(u8, u32)>());
    /// let limits = job.read("limits", limits).stream().key_by(|(account, _)| account);
    /// job.read("orders", orders)
    ///     .stream()
    ///     .key_by(|(account, _)| account)
    ///     .process::<Value<u32>, bool>("allowed")
    ///     .on_event(|limit, (_, size), cx| {
    ///         cx.emit(limit.get().is_some_and(|&limit| size <= limit));
    ///         Ok(())
    ///     })
    ///     .on_input(limits, |limit, (_, new), _| {
    ///         limit.set(new);
    ///         Ok(())
    ///     })
    ///     .stream()
    ///     .write("out", out);
    /// let mut driver = TestDriver::new(job)?;
    /// driver.push(&limit_in, (7, 100))?;
    /// driver.push_all(&order_in, [(7, 80), (7, 120)])?;
    /// assert_eq!(got.take(), [true, false]);
    /// # Ok::<(), millstream::Error>(())
    /// ```
    pub fn on_input<X: Data, F>(mut self, input: KeyedStream<K, X>, callback: F) -> Self
    where
        F: Fn(&mut S, X, &mut Context<'_, K, U>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        let KeyedStream { stream, lookup, route, .. } = input;
        self.callbacks.feeds.push(Timed::feed(self.entries.handler((lookup, None), callback)));
        self.inputs.push(Box::new(|spec| spec.add_input(stream, Some(route))));
        self
    }

    /// Declares a [side input](Stream::side_input) that the callbacks [read](Context::get). They see it as far as it has
    /// come, which at first may be empty. The step does not wait for it to end.
    pub fn reads<V: State>(mut self, side: SideInput<V>) -> Self {
        self.side_inputs.push((side.id, None));
        self
    }

    /// [`reads`](Self::reads), but at each start the keyed inputs wait until the side input's sources have given all that
    /// they have: a file up to its end, a topic up to its end offsets, and a channel what was first sent to it.
    ///
    /// The wait is backpressure, and commits go on.
    pub fn reads_when_loaded<V: State>(mut self, side: SideInput<V>) -> Self {
        self.side_inputs.push((side.id, Some(Until::Loaded)));
        self
    }

    /// [`reads`](Self::reads), but each event waits until the side input's watermark is past its time, or the side input is
    /// idle. The side input may by then hold later changes too.
    ///
    /// The wait is backpressure, and commits go on.
    pub fn reads_when_complete<V: State>(mut self, side: SideInput<V>) -> Self {
        self.side_inputs.push((side.id, Some(Until::Complete)));
        self
    }

    /// How many events of one input may wait for a side input on one worker before their sources pause. The default is
    /// 65,536. If the side input comes from those sources too, the job then fails.
    pub fn wait_capacity(mut self, events: usize) -> Self {
        self.waits.capacity = events;
        self
    }

    /// Sets what is done for a key when a side input [wakes](super::Change::wake) a name that it
    /// [watches](Context::watch). So a change reaches the keys that it concerns at once, and costs the others nothing.
    ///
    /// ```
    /// # use millstream::{Job, sink, state::{Map, Value}, testing::{self, TestDriver}};
    /// # let (job, (out, got)) = (Job::new("example"), sink::collect());
    /// # let ((buy_in, buys), (tick_in, ticks)) = (testing::input::<(u8, String)>(), testing::input::<(String, u32)>());
    /// let prices = job.read("ticks", ticks).stream().side_input("prices", |prices: &mut Map<_, _>, (symbol, price), change| {
    ///     change.wake(&symbol);
    ///     prices.insert(symbol, price);
    ///     Ok(())
    /// });
    /// job.read("buys", buys)
    ///     .stream()
    ///     .key_by(|(account, _)| account)
    ///     .process::<Map<String, u32>, (u8, u32)>("value")
    ///     .reads(prices)
    ///     .on_event(|held, (_, symbol), cx| {
    ///         *held.or_default(&symbol) += 1;
    ///         cx.watch(&symbol);
    ///         Ok(())
    ///     })
    ///     .on_wake(move |held, symbol, cx| {
    ///         cx.emit((*cx.key(), held.get(symbol).unwrap_or(&0) * cx.get(prices).get(symbol).unwrap_or(&0)));
    ///         Ok(())
    ///     })
    ///     .stream()
    ///     .write("out", out);
    /// let mut driver = TestDriver::new(job)?;
    /// driver.push_all(&buy_in, [(1, "IBM".into()), (1, "IBM".into()), (2, "SAP".into())])?;
    /// driver.push(&tick_in, ("IBM".into(), 150))?;
    /// assert_eq!(got.take(), [(1, 300)]);
    /// # Ok::<(), millstream::Error>(())
    /// ```
    pub fn on_wake<F>(mut self, callback: F) -> Self
    where
        F: Fn(&mut S, &str, &mut Context<'_, K, U>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        if self.callbacks.on_wake.replace(Arc::new(callback)).is_some() {
            self.problem("is given `on_wake` twice");
        }
        self
    }

    /// Empties a key's state when it has had no event for `span` of the wall clock. Its timers stay. The time is kept as a
    /// timer named `@expiry`, and state from before the step had this expires only after its next event.
    pub fn expire_after(self, span: Duration) -> Self {
        Self { expiry: Some((Domain::Wall, span)), ..self }
    }

    /// The same for when the watermark is `span` past the time of the key's latest event. An event of an input without event
    /// time counts as at the watermark, and before the first watermark starts no expiry.
    pub fn expire_after_event_time(self, span: Duration) -> Self {
        Self { expiry: Some((Domain::Event, span)), ..self }.needs_time(1)
    }

    /// Sets what is done when one of a key's timers is due. Timers are part of every commit, and each fires once: one
    /// that fell due while the job was down fires at its start. A job whose input has ended does not wait for the wall
    /// clock. Timers that are due fire in the order of their times, before any further event.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millstream::{Job, sink, state::Value, testing::{self, TestDriver}};
    /// # let (job, (out, got), (beats, source)) = (Job::new("example"), sink::collect(), testing::input::<String>());
    /// job.read("heartbeats", source)
    ///     .stream()
    ///     .key_by(|host| host.as_str())
    ///     .process::<Value<()>, String>("silence")
    ///     .on_event(|_, _, cx| {
    ///         cx.set_wall_timer("silent", cx.now() + Duration::from_secs(30));
    ///         Ok(())
    ///     })
    ///     .on_timer(|_, _, cx| {
    ///         cx.emit(format!("{} is silent", cx.key()));
    ///         Ok(())
    ///     })
    ///     .stream()
    ///     .write("out", out);
    /// let mut driver = TestDriver::new(job)?;
    /// driver.push_all(&beats, ["east", "west"].map(String::from))?;
    /// driver.advance(Duration::from_secs(20))?;
    /// driver.push(&beats, "west".into())?;
    /// driver.advance(Duration::from_secs(20))?;
    /// assert_eq!(got.take(), ["east is silent"]);
    /// # Ok::<(), millstream::Error>(())
    /// ```
    pub fn on_timer<F>(mut self, callback: F) -> Self
    where
        F: Fn(&mut S, &Timer, &mut Context<'_, K, U>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        if self.callbacks.on_timer.replace(Arc::new(callback)).is_some() {
            self.problem("is given `on_timer` twice");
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
    pub fn stream(mut self) -> Stream<U> {
        if self.handler.is_none() {
            self.problem("has no `on_event`");
        }
        if !self.entries.is_empty() {
            self.problem("is given `entries`, and after that no callback for such events");
        }
        if self.expiry.is_some() && self.layout.pieces.iter().any(|piece| piece.in_parts) {
            self.problem("has a `LargeMap`, which cannot expire because it is never loaded whole");
        }
        let (graph, sides, failures) =
            (Arc::clone(&self.input.stream.graph), std::mem::take(&mut self.sides), self.failures);
        let Callbacks { feeds, on_timer, on_wake } = &self.callbacks;
        let is_plain = feeds.is_empty() && on_timer.is_none() && on_wake.is_none() && self.side_inputs.is_empty();
        let mut node = if is_plain && self.expiry.is_none() { self.plain() } else { self.timed() };
        sides.into_iter().for_each(|(side, mailbox)| node.add_side(side, mailbox));
        let output = Stream::of(graph, node);
        failures.into_iter().for_each(|side| output.set_failures(side));
        output
    }

    /// Says that so many of the first inputs must have event time.
    pub(in crate::job) fn needs_time(self, inputs: usize) -> Self {
        Self { timed_inputs: self.timed_inputs.max(inputs), ..self }
    }

    /// Has the other keyed inputs wait until the last that was added is loaded.
    pub(in crate::job) fn awaiting_last_input(mut self) -> Self {
        self.waits.add(self.inputs.len(), Until::Loaded);
        self
    }

    /// For a step of the library's own, whose state is no user's.
    pub(in crate::job) fn with_own_state(self, name: &str) -> Self {
        Self { layout: self.layout.with_own_state(name), ..self }
    }

    pub(in crate::job) fn may_emit_to<V: Send + 'static>(self, side: Option<SideOutput<V>>) -> Self {
        side.into_iter().fold(self, Self::emits_to)
    }

    fn plain(self) -> NodeSpec {
        let Self { input: KeyedStream { stream, route, .. }, name, layout, handler, .. } = self;
        let (mut spec, table) = (HolderSpec::new(&name, stream, Some(Arc::clone(&route))), layout.clone());
        let make = move |setup: &Setup| {
            let keys = Keys::new(Table::new(table.clone(), setup.tracked), Shared::new(&name));
            Plain { keys, handler: handler.clone().expect("the graph was checked") }
        };
        spec.set_tierable(false);
        let (_, mut node) = spec.build(layout, make.clone());
        let resident = move |_: &str, setup: &Setup| {
            Box::new(Resident { step: make(setup), leftovers: Inlet::new(Some(Arc::clone(&route)), setup) }) as _
        };
        let as_holder = Some(node.set_factory(Box::new(resident)).into());
        (node.holder, node.tierable) = (None, Some(Tierable { is_timed: false, as_holder }));
        node
    }

    fn timed(self) -> NodeSpec {
        let Self { input, name, layout: table, handler, mut callbacks, inputs, side_inputs, mut waits, expiry, .. } =
            self;
        let mut spec = HolderSpec::new(&name, input.stream, Some(input.route));
        callbacks.feeds.splice(..0, handler.map(Timed::feed));
        inputs.into_iter().for_each(|attach| attach(&mut spec));
        spec.set_tierable(callbacks.on_timer.is_some() || expiry.is_some());
        spec.node.inputs.iter_mut().take(self.timed_inputs).for_each(|input| input.needs_time = true);

        let by_name = || PieceKind::Map(Shape::Text);
        let (place, layout) = (table.pieces.len(), table.clone().with_internal("timers", by_name()));
        let (mut layout, timeline) = Timeline::add_to(layout.with_apart("watches", by_name()));
        let mut recipes = Vec::new();
        for (id, until) in side_inputs {
            let found =
                lock(&spec.graph).side_inputs.iter().find(|(own, ..)| *own == id).map(|(.., any)| Arc::clone(any));
            let Some(recipe) = found.and_then(|any| any.downcast_ref::<Arc<dyn AnyRecipe>>().cloned()) else {
                spec.problem("reads a side input of another job");
                continue;
            };
            if recipe.layout().pieces.iter().any(|new| layout.pieces.iter().any(|piece| piece.name == new.name)) {
                spec.problem("reads one side input twice, or two of one name");
            }
            recipe.attach(&mut spec);
            let input = spec.node.inputs.len() - 1;
            until.into_iter().for_each(|until| waits.add(input, until));
            if until == Some(Until::Complete) {
                [0, input].into_iter().for_each(|input| spec.node.inputs[input].needs_time = true);
            }
            let first_place = layout.pieces.len();
            layout = layout.with_shared(recipe.layout());
            recipes.push((recipe, first_place));
        }
        spec.check_capacity("a `wait_capacity`", waits.capacity);
        spec.holder.loads = waits.loads();
        spec.holder.advice =
            (!waits.is_empty()).then_some("Give that input a source of its own, or raise `wait_capacity`");

        let callbacks = Arc::new(callbacks);
        let make = move |setup: &Setup| {
            let mut keys = Keys::new(Table::new(table.clone(), setup.tracked), Shared::new(&name));
            keys.replicas = recipes.iter().map(|(recipe, first_place)| recipe.replica(*first_place, setup)).collect();
            (keys.expiry, keys.shared.has_on_timer) = (expiry, callbacks.on_timer.is_some());
            keys.shared.timers = (keys.shared.has_on_timer || expiry.is_some()).then(|| Timers::new(setup));
            keys.shared.watches = callbacks.on_wake.as_ref().map(|_| Watches::new(setup.tracked));
            let timeline = Timeline::new(callbacks.feeds.len(), timeline, setup);
            Timed::new(keys, Arc::clone(&callbacks), (timeline, waits.clone()), place)
        };
        spec.build(layout, make).1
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

//! Giving each event a key. It has no node: the keyed step that follows looks the keys up.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::job::Stream;
use crate::model::{Batch, Data, Stamp};
use crate::runtime::Route;
use crate::state::{Key, KeyIndex};

/// Finds the slot of each event's key. It takes a batch, so that the user's closure is inlined in its loop.
pub(in crate::job) type Lookup<K, T> =
    Arc<dyn Fn(&Batch<T>, &mut KeyIndex<K>, &mut Vec<u32>, &mut Stamp) + Send + Sync>;

/// The same for one event.
type Slot<K, T> = Arc<dyn Fn(&T, &mut KeyIndex<K>) -> u32 + Send + Sync>;

/// A stream whose events have keys of type `K`. Go on with [`process`](Self::process) or [`fold`](Self::fold).
///
/// One worker owns each key, and sees that key's events from one source in their order, one at a time.
#[must_use = "go on with a keyed step, such as `process` or `fold`"]
pub struct KeyedStream<K: Key + ?Sized, T> {
    pub(in crate::job) stream: Stream<T>,
    pub(in crate::job) lookup: Lookup<K, T>,
    slot: Slot<K, T>,
    pub(in crate::job) route: Route<T>,
}

/// An event of one of two streams.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::job) enum Either<L, R> {
    Left(L),
    Right(R),
}

impl<K: Key + ?Sized, T: Data> KeyedStream<K, T> {
    /// The events, without their keys.
    pub fn stream(self) -> Stream<T> {
        self.stream
    }

    /// Lets `step` hold events back or drop them. Those that it emits keep their keys.
    pub(in crate::job) fn through(self, step: impl FnOnce(Self) -> Stream<T>) -> Self {
        let (lookup, slot, route) = (Arc::clone(&self.lookup), Arc::clone(&self.slot), Arc::clone(&self.route));
        Self { stream: step(self), lookup, slot, route }
    }

    /// The events of both streams, each with its own key.
    pub(in crate::job) fn either<R: Data>(self, right: KeyedStream<K, R>) -> KeyedStream<K, Either<T, R>> {
        let stream = self.stream.map(Either::Left).union(right.stream.map(Either::Right));
        let slot: Slot<K, Either<T, R>> = Arc::new(move |event, index| match event {
            Either::Left(event) => (self.slot)(event, index),
            Either::Right(event) => (right.slot)(event, index),
        });
        let route: Route<Either<T, R>> = Arc::new(move |event, out| match event {
            Either::Left(event) => (self.route)(event, out),
            Either::Right(event) => (right.route)(event, out),
        });
        KeyedStream::one_by_one(stream, slot, route)
    }

    fn one_by_one(stream: Stream<T>, slot: Slot<K, T>, route: Route<T>) -> Self {
        let each = Arc::clone(&slot);
        let lookup: Lookup<K, T> =
            Arc::new(move |batch, index, slots, culprit| batch.survey(slots, culprit, |_, event| each(event, index)));
        Self { stream, lookup, slot, route }
    }

    /// Lets `step` add something to each event, which keeps its key.
    pub(in crate::job) fn extended<X: Data>(
        self,
        step: impl FnOnce(Stream<T>, Route<T>) -> Stream<(T, X)>,
    ) -> KeyedStream<K, (T, X)> {
        let Self { stream, slot, route, .. } = self;
        let slot: Slot<K, (T, X)> = Arc::new(move |(event, _), index| slot(event, index));
        let stream = step(stream, Arc::clone(&route));
        KeyedStream::one_by_one(stream, slot, Arc::new(move |(event, _), out| route(event, out)))
    }
}

impl<T: Data> Stream<T> {
    /// Keys each event by a part of itself. Nothing is allocated for a key that has state already.
    ///
    /// The closure must give the same key whenever it is asked. Events are [`Data`] because a keyed event may have to
    /// be stored or shipped. Between the workers of one process it is only moved.
    ///
    /// ```
    /// # use millstream::{Config, Job, sink, source};
    /// # let (job, (out, got)) = (Job::new("example"), sink::collect());
    /// job.read("words", source::iter(["a", "b", "a"].map(String::from)))
    ///     .stream()
    ///     .key_by(|word| word.as_str())
    ///     .fold("count", |count: &mut u32, word| {
    ///         *count += 1;
    ///         format!("{word}{count}")
    ///     })
    ///     .write("out", out);
    /// job.run(Config::in_memory())?;
    /// assert_eq!(got.take(), ["a1", "b1", "a2"]);
    /// # Ok::<(), millstream::Error>(())
    /// ```
    pub fn key_by<K: Key + ?Sized>(self, key: impl Fn(&T) -> &K + Send + Sync + 'static) -> KeyedStream<K, T> {
        self.keyed(
            key,
            |key, event, index| index.find(key(event)),
            |key, event, index| index.slot(key(event)),
            |key, event, out| key(event).put_plain(out),
        )
    }

    /// Keys each event by a value that is computed from it, such as a number. With `|_| ()` all have one key.
    pub fn key_by_value<K: Key>(self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> KeyedStream<K, T> {
        self.keyed(
            key,
            |key, event, index| index.find(&key(event)),
            |key, event, index| index.slot(&key(event)),
            |key, event, out| key(event).put_plain(out),
        )
    }

    /// Keys each event by two of its parts, such as an account and a symbol, without allocating for either.
    pub fn key_by_pair<A, B>(
        self,
        key: impl Fn(&T) -> (&A, &B) + Send + Sync + 'static,
    ) -> KeyedStream<(A::Owned, B::Owned), T>
    where
        A: Key + ToOwned + ?Sized,
        B: Key + ToOwned + ?Sized,
        (A::Owned, B::Owned): Key<Kept = (A::Owned, B::Owned)>,
    {
        let holds = |index: &KeyIndex<(A::Owned, B::Owned)>, slot: u32, (a, b): (&A, &B)| {
            index.key(slot).0.borrow() == a && index.key(slot).1.borrow() == b
        };
        self.keyed(
            key,
            move |key, event, index| {
                let pair = key(event);
                index.find_hashed(index.hash_form(&pair), |index, slot| holds(index, slot, pair))
            },
            move |key, event, index| {
                let pair = key(event);
                let own = || (pair.0.to_owned(), pair.1.to_owned());
                index.slot_by(index.hash_form(&pair), |index, slot| holds(index, slot, pair), own)
            },
            |key, event, out| {
                let (a, b) = key(event);
                a.put_ordered(out);
                b.put_ordered(out);
            },
        )
    }

    fn keyed<K: Key + ?Sized, F: Send + Sync + 'static>(
        self,
        key: F,
        find: impl Fn(&F, &T, &KeyIndex<K>) -> Option<u32> + Copy + Send + Sync + 'static,
        slot: impl Fn(&F, &T, &mut KeyIndex<K>) -> u32 + Copy + Send + Sync + 'static,
        bytes: impl Fn(&F, &T, &mut Vec<u8>) + Send + Sync + 'static,
    ) -> KeyedStream<K, T> {
        let key = Arc::new(key);
        let (single_key, routing_key) = (Arc::clone(&key), Arc::clone(&key));
        KeyedStream {
            stream: self,
            lookup: Arc::new(move |batch, index, slots, culprit| {
                let key = &*key;
                let find = |index: &KeyIndex<K>, event: &T| find(key, event, index);
                index.look_up((batch, slots, culprit), find, |index, event| slot(key, event, index));
            }),
            slot: Arc::new(move |event, index| slot(&single_key, event, index)),
            route: Arc::new(move |event, out| bytes(&routing_key, event, out)),
        }
    }
}

impl<K: Key + ?Sized, T> fmt::Debug for KeyedStream<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeyedStream<{}, {}>", std::any::type_name::<K>(), std::any::type_name::<T>())
    }
}

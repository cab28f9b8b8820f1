//! Which entries of a step's large maps an event uses.

use std::any::Any;
use std::sync::Arc;

use super::Context;
use super::key_by::Lookup;
use super::keys::{Handler, Keys, Warm};
use crate::job::holding::Need;
use crate::model::{BoxError, Data};
use crate::state::{self, Key, LargeMap, Piece, State};

/// The most entries of one map that an event may name.
const MAX_ENTRIES: usize = 1024;

trait Naming<S, T>: Send + Sync {
    fn needs(&self, event: &T, wanted: &mut Vec<Need>);

    /// Lets the entries of `event` be used, or with `None` none.
    fn allow(&self, state: &mut S, event: Option<&T>) -> Result<(), BoxError>;
}

struct Named<S, E, V, F> {
    map: fn(&mut S) -> &mut LargeMap<E, V>,
    place: usize,
    entries: F,
}

impl<S, T, E: Key, V, I: IntoIterator<Item = E>, F: Fn(&T) -> I + Send + Sync> Naming<S, T> for Named<S, E, V, F> {
    fn needs(&self, event: &T, wanted: &mut Vec<Need>) {
        wanted.extend(
            (self.entries)(event).into_iter().take(MAX_ENTRIES).map(|entry| Need::new(self.place, &entry, &entry)),
        );
    }

    fn allow(&self, state: &mut S, event: Option<&T>) -> Result<(), BoxError> {
        let named = &mut (self.map)(state).named;
        *named = event.into_iter().flat_map(&self.entries).take(MAX_ENTRIES + 1).collect();
        if named.len() > MAX_ENTRIES {
            return Err(
                format!("it names more than {MAX_ENTRIES} entries of a map for one event, which is the limit").into()
            );
        }
        Ok(())
    }
}

/// What has been said for the next input, whose events' type is not known yet.
#[derive(Default)]
pub(super) struct Entries(Vec<Box<dyn Any + Send>>);

impl Entries {
    pub(super) fn add<S: State, T: 'static, E: Key + Clone, V: Data, I: IntoIterator<Item = E>>(
        &mut self,
        map: fn(&mut S) -> &mut LargeMap<E, V>,
        entries: impl Fn(&T) -> I + Send + Sync + 'static,
    ) {
        let place = map(&mut state::untracked()).mark().place();
        self.0.push(Box::new(Arc::new(Named { map, place, entries }) as Arc<dyn Naming<S, T>>));
    }

    /// Whether any are left that fitted no input.
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The handler of an input, which takes those that are for its events.
    pub(super) fn handler<K: Key + ?Sized, S: State, T: 'static, U: 'static, F>(
        &mut self,
        lookup: (Lookup<K, T>, Option<Warm<S, T>>),
        callback: F,
    ) -> Handler<K, S, T, U>
    where
        F: Fn(&mut S, T, &mut Context<'_, K, U>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        let own = self.0.extract_if(.., |any| any.is::<Arc<dyn Naming<S, T>>>());
        let maps: Vec<Arc<dyn Naming<S, T>>> =
            own.filter_map(|any| any.downcast().ok().map(|naming| *naming)).collect();
        if maps.is_empty() {
            return Keys::handler(lookup, |_, _| {}, callback);
        }
        let needed = maps.clone();
        let needs = move |event: &T, wanted: &mut Vec<Need>| needed.iter().for_each(|map| map.needs(event, wanted));
        Keys::handler(lookup, needs, move |state, event, cx| {
            maps.iter().try_for_each(|map| map.allow(state, Some(&event)))?;
            callback(state, event, cx)?;
            maps.iter().try_for_each(|map| map.allow(state, None))
        })
    }
}

//! One worker's part of a `process` step: its keys, and the loop that gives each event its key's state.

use std::sync::Arc;
use std::time::Duration;

use super::Context;
use super::context::Shared;
use super::key_by::Lookup;
use super::replica::AnyReplica;
use super::timers::Domain;
use crate::job::holding::{Gate, Need};
use crate::model::{Batch, BoxError, Error, ErrorKind, Result, Stamp, Timestamp};
use crate::runtime::{Io, MAX_EXPANSION, Sides};
use crate::state::{AHEAD, Key, State, Table, prefetch};

/// Works through a batch until the output is full. The user's callback is inlined in it.
pub(super) type Handler<K, S, T, U> = Arc<
    dyn Fn(&mut Keys<K, S>, (&mut Batch<T>, Option<Gate<'_, T>>), &mut Batch<U>, &mut Io<'_>) -> Result<()>
        + Send
        + Sync,
>;

/// Reads what the events of a batch will need of the states in their slots.
pub(super) type Warm<S, T> = Box<dyn Fn(&[S], &[u32], &Batch<T>) + Send + Sync>;

/// The name of the timer at which a key's state expires.
pub(super) const EXPIRY: &str = "@expiry";

pub(super) struct Keys<K: Key + ?Sized, S> {
    pub(super) table: Table<K, S>,
    pub(super) shared: Shared,
    pub(super) replicas: Vec<Box<dyn AnyReplica>>,
    pub(super) expiry: Option<(Domain, Duration)>,
    /// The time of each event in the batch, if state expires.
    times: Vec<Timestamp>,
    /// The slot of each event in the batch.
    slots: Vec<u32>,
    /// Slots whose state was empty after some event. They are freed after the batch, which may name them again.
    emptied: Vec<u32>,
}

impl<K: Key + ?Sized, S: State> Keys<K, S> {
    pub(super) fn new(table: Table<K, S>, shared: Shared) -> Self {
        let (replicas, expiry, times, slots, emptied) = Default::default();
        Self { table, shared, replicas, expiry, times, slots, emptied }
    }

    /// `needs` says which entries of large maps an event uses.
    pub(super) fn handler<T: 'static, U: 'static, F>(
        (lookup, warm): (Lookup<K, T>, Option<Warm<S, T>>),
        needs: impl Fn(&T, &mut Vec<Need>) + Send + Sync + 'static,
        callback: F,
    ) -> Handler<K, S, T, U>
    where
        F: Fn(&mut S, T, &mut Context<'_, K, U>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        Arc::new(move |keys, (input, gate), output, io| {
            lookup(input, &mut keys.table.index, &mut keys.slots, &mut io.notes.at);
            if let Some(gate) = gate {
                gate.screen(input, &mut keys.slots, |_, event, _, wanted| needs(event, wanted));
            }
            keys.table.grow();
            if let Some(warm) = &warm {
                warm(&keys.table.states, &keys.slots, input);
            }
            keys.run(&callback, input, output, io)
        })
    }

    #[inline]
    fn run<T, U, F>(&mut self, callback: &F, input: &mut Batch<T>, output: &mut Batch<U>, io: &mut Io<'_>) -> Result<()>
    where
        F: Fn(&mut S, T, &mut Context<'_, K, U>) -> Result<(), BoxError>,
    {
        let Self { table, shared, replicas, expiry, times, slots, emptied } = self;
        if expiry.is_some() {
            times.extend(input.stamps().iter().map(|stamp| stamp.time));
        }
        let (index, states, queued) = (&table.index, &mut table.states[..], &slots[..]);
        shared.room = io.room(input.len());
        let limit = shared.room + MAX_EXPANSION;
        input.expand_into(output, |event, place, stamp, output| {
            if let Some(&ahead) = queued.get(place + AHEAD) {
                prefetch(states.as_ptr().wrapping_add(ahead as usize));
            }
            let slot = queued[place];
            let state = &mut states[slot as usize];
            (io.notes.at.place, io.notes.at.offset) = (stamp.place, stamp.offset);
            if let Err(cause) =
                callback(state, event, &mut Context { index, slot, stamp, output, limit, io, shared, replicas })
            {
                shared.stop(Error::caused(ErrorKind::Step, cause));
            }
            if state.__is_vacant() {
                emptied.push(slot);
            }
            output.len() < shared.room
        });
        let (handled, pending) = slots.split_at(slots.len() - input.len());
        if let Some((domain, span)) = *expiry {
            let now = (domain == Domain::Wall).then(|| io.now());
            for (time, &slot) in times.drain(..).zip(handled) {
                Self::renew(table, shared, slot, (domain, now.unwrap_or(time), span));
            }
        }
        table.track(slots);
        emptied.drain(..).chain(pending.iter().copied()).for_each(|slot| table.release_if_vacant(slot));
        shared.error.take().map_or(Ok(()), Err)
    }

    /// Has the state in `slot` expire no earlier than `span` after `time`, if time has begun.
    fn renew(table: &Table<K, S>, shared: &mut Shared, slot: u32, (domain, time, span): (Domain, Timestamp, Duration)) {
        let Shared { timers: Some(timers), key, .. } = shared else { return };
        key.clear();
        table.index.key(slot).put_plain(key);
        if table.states[slot as usize].__is_vacant() {
            timers.cancel(key, EXPIRY);
        } else if time > Timestamp::MIN {
            timers.put_off(key, EXPIRY, domain, time + span);
        }
    }

    /// Calls `callback` with the state of one key, for something that is no event. Says whether the step may go on.
    pub(super) fn visit<U>(
        &mut self,
        (key, stamp): (&K, Stamp),
        output: &mut Batch<U>,
        io: &mut Io<'_>,
        callback: impl FnOnce(&mut S, &mut Context<'_, K, U>) -> Result<(), BoxError>,
    ) -> Result<bool> {
        let Self { table, shared, replicas, expiry, .. } = self;
        let slot = table.slot(key);
        let was_vacant = table.states[slot as usize].__is_vacant();
        (shared.room, io.notes.at) = (io.room(0), stamp);
        let (index, state, limit) = (&table.index, &mut table.states[slot as usize], shared.room + MAX_EXPANSION);
        let outcome = output.extend_with(stamp, |output| {
            callback(state, &mut Context { index, slot, stamp: &stamp, output, limit, io, shared, replicas })
        });
        if let Some((domain, span)) = expiry.filter(|_| was_vacant) {
            Self::renew(
                table,
                shared,
                slot,
                (domain, if domain == Domain::Wall { io.now() } else { stamp.time }, span),
            );
        }
        table.track(&[slot]);
        table.release_if_vacant(slot);
        shared.error.take().map_or(outcome.map_err(|cause| Error::caused(ErrorKind::Step, cause)), Err)?;
        Ok(output.len() < shared.room)
    }
}

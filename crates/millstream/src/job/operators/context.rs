//! What a keyed step's callback can do besides changing its state.

use std::fmt;

use serde::Serialize;

use super::flat_map::too_many;
use crate::job::SideOutput;
use crate::model::{BoxError, Error, ErrorKind, Origin, Rejected, Stamp};
use crate::runtime::{MAX_EXPANSION, Sides};
use crate::state::{Key, KeyIndex};

/// The key of the event in hand, and the outputs of its step. One event may give up to 2²⁴ events to each.
pub struct Context<'a, K: Key + ?Sized, U> {
    pub(super) index: &'a KeyIndex<K>,
    pub(super) slot: u32,
    pub(super) stamp: &'a Stamp,
    pub(super) output: &'a mut Vec<U>,
    /// The length that no output may pass.
    pub(super) limit: usize,
    pub(super) io: &'a mut dyn Sides,
    pub(super) progress: &'a mut Progress,
}

/// Whether the step may go on with its batch.
pub(super) struct Progress {
    /// The length of the main output at which the step lets later steps run. 0 once a side output is full.
    pub(super) room: usize,
    pub(super) error: Option<Error>,
}

impl Progress {
    #[cold]
    pub(super) fn stop(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.room = 0;
    }
}

impl<K: Key + ?Sized, U> Context<'_, K, U> {
    /// The event's key.
    #[inline]
    pub fn key(&self) -> &K {
        self.index.key(self.slot)
    }

    /// Sends an event to the main output.
    #[inline]
    pub fn emit(&mut self, event: U) {
        if self.output.len() < self.limit {
            self.output.push(event);
        } else {
            self.progress.stop(too_many());
        }
    }

    /// Sends an event to a side output, which the step must have declared with [`emits_to`](super::Process::emits_to).
    #[inline]
    pub fn side<V: Send + 'static>(&mut self, side: SideOutput<V>, event: V) {
        const UNDECLARED: &str = "it sent an event to a side output that it did not declare with `emits_to`";
        match self.io.side(side.id) {
            Some(output) if output.len() < self.limit => {
                output.push(*self.stamp, event);
                if output.len() >= self.limit - MAX_EXPANSION {
                    self.progress.room = 0;
                }
            }
            Some(_) => self.progress.stop(too_many()),
            None => self.progress.stop(Error::new(ErrorKind::Graph, UNDECLARED)),
        }
    }

    /// Sends `event` with `cause` to the step's [failure output](super::Process::failed_to). With none, the job stops.
    ///
    /// **Nothing is undone.** What the callback has already changed or emitted stays, and commits with the failure.
    /// So check first, and write after.
    #[inline]
    pub fn divert(&mut self, event: &impl Serialize, cause: impl Into<BoxError>) {
        self.fail(Rejected::of_event(*self.stamp, event, cause.into()));
    }

    /// [`divert`](Self::divert), with the bytes that the failure should carry as its input.
    #[inline]
    pub fn divert_raw(&mut self, raw: impl Into<Vec<u8>>, cause: impl Into<BoxError>) {
        self.fail(Rejected::new(*self.stamp, raw.into(), cause.into()));
    }

    /// Where the event came from. It allocates, so it is for the rare event.
    #[inline]
    pub fn origin(&self) -> Origin {
        self.io.origin(*self.stamp)
    }

    #[inline]
    fn fail(&mut self, rejected: Rejected) {
        if let Err(error) = self.io.fail(rejected) {
            self.progress.stop(error);
        }
    }
}

impl<K: Key + ?Sized, U> fmt::Debug for Context<'_, K, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("origin", &self.origin()).finish_non_exhaustive()
    }
}

//! A channel that carries only what is committed.

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use super::queue::{Queue, Receiver};
use crate::connect::{Publisher, Settle, SinkContext, TwoPhaseSink};
use crate::model::{BoxError, CommitId, Data};

/// Hands each event to another thread after its commit, so no crash can take it back or change it.
///
/// The job waits while `capacity` events do. A commit is added whole, so the channel may hold more than that.
///
/// No event is lost in a crash: the log keeps each until it was received, or the job has ended cleanly. Some come
/// again, under the same [number](Receiver::last_number). For exactly once, store the last number together with what
/// you did, and give it to [`resume_after`](CommittedSink::resume_after).
pub fn committed<T>(capacity: usize) -> (CommittedSink<T>, Receiver<T>) {
    let (queue, receiver) = Queue::new(capacity);
    (CommittedSink { queue, held: Vec::new(), prepared: 0, skipped: 0, worker: None }, receiver)
}

/// The job's side of [`committed`].
pub struct CommittedSink<T> {
    queue: Arc<Queue<T>>,
    held: Vec<T>,
    /// How many events were prepared in all runs.
    prepared: u64,
    skipped: u64,
    worker: Option<Waker>,
}

impl<T> CommittedSink<T> {
    /// Leaves out the events up to and including `number`, which the receiver has dealt with in an earlier run.
    #[must_use]
    pub fn resume_after(mut self, number: u64) -> Self {
        self.skipped = number;
        self
    }
}

impl<T: Data> TwoPhaseSink<T> for CommittedSink<T> {
    /// How many events came before, and the events.
    type Prepared = (u64, Vec<T>);
    type Position = u64;
    type Publisher = Handover<T>;

    fn open(&mut self, position: Option<u64>, context: &SinkContext) -> Result<Handover<T>, BoxError> {
        (self.prepared, self.worker) = (position.unwrap_or(0), Some(context.waker().clone()));
        if self.skipped > self.prepared {
            let Self { skipped, prepared, .. } = self;
            return Err(
                format!("it is to resume after event {skipped}, but the job has committed only {prepared}").into()
            );
        }
        Ok(Handover { queue: Arc::clone(&self.queue), skipped: self.skipped, last: 0 })
    }

    fn has_room(&mut self) -> bool {
        self.queue.room(self.worker.as_ref()) > 0
    }

    fn write(&mut self, event: T) -> Result<(), BoxError> {
        self.held.push(event);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Self::Prepared, BoxError> {
        let before = self.prepared;
        self.prepared += self.held.len() as u64;
        Ok((before, mem::take(&mut self.held)))
    }

    fn position(&mut self) -> u64 {
        self.prepared
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.queue.update(|state| state.ended = Some(true));
        Ok(())
    }
}

impl<T> Drop for CommittedSink<T> {
    fn drop(&mut self) {
        self.queue.update(|state| state.ended = state.ended.or(Some(false)));
    }
}

/// The publishing half of a [`CommittedSink`].
#[allow(unreachable_pub, reason = "an associated type of a public trait")]
pub struct Handover<T> {
    queue: Arc<Queue<T>>,
    skipped: u64,
    /// The number of the last event that was put into the queue.
    last: u64,
}

impl<T: Data> Publisher<(u64, Vec<T>)> for Handover<T> {
    fn publish(&mut self, _: CommitId, (before, events): (u64, Vec<T>)) -> Result<(), BoxError> {
        let (skip, last) = (self.skipped.saturating_sub(before), before + events.len() as u64);
        if last > self.skipped {
            self.queue.update(|state| {
                if self.last == 0 {
                    state.received = before + skip;
                }
                state.check_receiver().map(|()| state.events.extend(events.into_iter().skip(skip as usize)))
            })?;
            self.last = last;
        }
        Ok(())
    }

    fn settle(&mut self) -> Option<Settle> {
        let (queue, last) = (Arc::clone(&self.queue), self.last);
        Some(Box::new(move || {
            let state =
                queue.wait_until(None, |state| state.received >= last || state.receiver_gone || state.ended.is_some());
            if state.received < last {
                state.check_receiver()?;
                state.ended.filter(|&cleanly| cleanly).ok_or("the job ended before its events were received")?;
            }
            Ok(())
        }))
    }
}

crate::connectors::opaque_debug!(CommittedSink<T>);

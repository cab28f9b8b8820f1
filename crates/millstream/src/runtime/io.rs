//! An operator's inputs and outputs during one step.

use std::any::Any;
use std::mem;

use super::Setup;
use crate::commit::Urgency;
use crate::model::{Batch, Error, ErrorKind, Failure, Origin, Rejected, Result, Stamp};

/// The most records that a source reads at a time. Nothing waits for a batch to fill.
pub(crate) const BATCH: usize = 256;

/// The most events that one step may make of one event.
pub(crate) const MAX_EXPANSION: usize = 1 << 24;

/// Tells side outputs apart, within the whole process.
pub(crate) type SideId = u64;

/// The one batch that an edge of the graph holds.
pub(crate) trait Mailbox: Any + Send {
    fn has_mail(&self) -> bool;
}

impl<T: Send + 'static> Mailbox for Batch<T> {
    fn has_mail(&self) -> bool {
        !self.is_empty()
    }
}

pub(crate) type NewMailbox = fn() -> Box<dyn Mailbox>;

pub(crate) fn new_mailbox<T: Send + 'static>() -> Box<dyn Mailbox> {
    Box::new(Batch::<T>::default())
}

/// An operator's edges, as indexes of its worker's mailboxes.
#[derive(Clone)]
pub(crate) struct Ports {
    pub(crate) inputs: Vec<usize>,
    /// The main output first, if there is one.
    pub(crate) outputs: Vec<usize>,
    pub(crate) sides: Vec<(SideId, usize)>,
    pub(crate) failures: Option<usize>,
    /// The input that was read last.
    turn: usize,
}

impl Ports {
    pub(crate) fn new(inputs: Vec<usize>, outputs: Vec<usize>) -> Self {
        Self { inputs, outputs, sides: Vec::new(), failures: None, turn: 0 }
    }
}

/// What an operator leaves for its worker to see.
pub(crate) struct Notes {
    /// The record in hand, to blame for an error or a panic.
    pub(crate) at: Stamp,
    pub(crate) urgency: Urgency,
    /// A source has more ready.
    pub(crate) backlog: bool,
    /// It is not a source that may give more.
    pub(crate) ended: bool,
}

pub(crate) struct Io<'a> {
    pub(crate) notes: &'a mut Notes,
    pub(crate) may_read: bool,
    pub(super) name: &'a str,
    pub(super) setup: &'a Setup,
    pub(super) ports: &'a mut Ports,
    pub(super) mailboxes: &'a mut [Box<dyn Mailbox>],
}

impl Io<'_> {
    /// Runs `work` on the next input that has events, and says whether there was one. What `work` leaves in the batch
    /// stays there. Inputs take turns, so that a busy one starves no other.
    #[inline]
    pub(crate) fn read<T: 'static>(
        &mut self,
        work: impl FnOnce(&mut Batch<T>, &mut Self) -> Result<()>,
    ) -> Result<bool> {
        let Some(mailbox) = self.next_input() else { return Ok(false) };
        let mut input = mem::take(self.batch(mailbox));
        work(&mut input, self)?;
        *self.batch(mailbox) = input;
        Ok(true)
    }

    /// Like [`read`](Self::read), with the main output at hand too.
    #[inline]
    pub(crate) fn transform<T: 'static, U: 'static>(
        &mut self,
        work: impl FnOnce(&mut Batch<T>, &mut Batch<U>, &mut Self) -> Result<()>,
    ) -> Result<bool> {
        self.read(|input, io| {
            let mut output = mem::take(io.output());
            work(input, &mut output, io)?;
            *io.output() = output;
            Ok(())
        })
    }

    pub(crate) fn output<U: 'static>(&mut self) -> &mut Batch<U> {
        self.nth_output(0)
    }

    #[inline]
    pub(crate) fn nth_output<U: 'static>(&mut self, index: usize) -> &mut Batch<U> {
        self.batch(self.ports.outputs[index])
    }

    /// How many outputs a step should make of `inputs` events before it lets later steps run. It grows with the
    /// input because stopping midway costs a move of what is left.
    pub(crate) fn room(&self, inputs: usize) -> usize {
        self.setup.batch.max(inputs * self.setup.batch / BATCH)
    }

    fn next_input(&mut self) -> Option<usize> {
        let Ports { inputs, turn, .. } = &mut *self.ports;
        (0..inputs.len()).find_map(|_| {
            *turn = if *turn + 1 < inputs.len() { *turn + 1 } else { 0 };
            Some(inputs[*turn]).filter(|&mailbox| self.mailboxes[mailbox].has_mail())
        })
    }

    fn batch<T: 'static>(&mut self, mailbox: usize) -> &mut Batch<T> {
        (&mut *self.mailboxes[mailbox] as &mut dyn Any).downcast_mut().expect("streams are typed")
    }
}

/// The outputs other than the main one. A trait hides the lifetime of [`Io`] from users' signatures.
pub(crate) trait Sides {
    fn mailbox(&mut self, side: SideId) -> Option<&mut dyn Mailbox>;

    /// Sends a record to the failure output. If there is none, the error that must stop the job.
    fn fail(&mut self, rejected: Rejected) -> Result<()>;

    fn origin(&self, stamp: Stamp) -> Origin;
}

impl dyn Sides + '_ {
    /// The side output's batch, if the operator declared it.
    #[inline]
    pub(crate) fn side<V: 'static>(&mut self, side: SideId) -> Option<&mut Batch<V>> {
        (self.mailbox(side)? as &mut dyn Any).downcast_mut()
    }
}

impl Sides for Io<'_> {
    fn mailbox(&mut self, side: SideId) -> Option<&mut dyn Mailbox> {
        let &(_, mailbox) = self.ports.sides.iter().find(|(id, _)| *id == side)?;
        Some(&mut *self.mailboxes[mailbox])
    }

    #[cold]
    fn fail(&mut self, rejected: Rejected) -> Result<()> {
        let stamp = rejected.stamp;
        let Some(mailbox) = self.ports.failures else {
            self.notes.at = stamp;
            return Err(Error::caused(ErrorKind::Step, rejected.cause));
        };
        let failure = Failure::new(self.name, self.origin(stamp), rejected);
        self.batch(mailbox).push(stamp, failure);
        Ok(())
    }

    fn origin(&self, stamp: Stamp) -> Origin {
        self.setup.places.origin(stamp).unwrap_or_default()
    }
}

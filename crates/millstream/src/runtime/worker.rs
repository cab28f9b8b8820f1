//! One thread's copy of the graph.
//!
//! A sweep gives each operator a step, from the sources to the sinks. An operator steps only when its outputs are
//! empty, which is all the backpressure there is: a full edge stops those before it, back to the source, while those
//! after it go on.
//!
//! Within a worker a barrier is a number on each node, and no item in a queue. A node passes a barrier when all its
//! producers have and its inputs are empty. It steps again only when its consumers have passed too, so no mailbox ever
//! holds events from both sides of a barrier.

use std::mem;
use std::sync::Arc;

use super::io::Notes;
use super::{Barrier, Io, Mailbox, Operator, Ports, Setup};
use crate::commit::{Hub, Report, Share, Urgency, View};
use crate::model::{Error, ErrorKind, Result, Stamp};
use crate::schedule::{Actor, Signal, Turn, guarded};
use crate::state::CatalogEntry;

pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) operator: Box<dyn Operator>,
    /// Present if it has stored state or a position.
    pub(crate) entry: Option<CatalogEntry>,
    pub(crate) position: Vec<u8>,
    ports: Ports,
    producers: Vec<usize>,
    consumers: Vec<usize>,
    notes: Notes,
    passed: u64,
}

pub(crate) struct Worker {
    pub(crate) nodes: Vec<Node>,
    pub(crate) setup: Setup,
    index: usize,
    hub: Arc<Hub>,
    mailboxes: Vec<Box<dyn Mailbox>>,
    view: View,
    view_version: u64,
    reported: Report,
    share: Share,
    /// How many nodes have yet to pass the latest barrier.
    behind: usize,
    /// The node in hand, to blame for an error or a panic.
    current: usize,
}

impl Worker {
    pub(crate) fn new(index: usize, hub: Arc<Hub>, setup: Setup) -> Self {
        let (nodes, mailboxes, view, reported, share) = Default::default();
        Self { nodes, setup, index, hub, mailboxes, view, view_version: 0, reported, share, behind: 0, current: 0 }
    }

    pub(crate) fn add_mailbox(&mut self, mailbox: Box<dyn Mailbox>) -> usize {
        self.mailboxes.push(mailbox);
        self.mailboxes.len() - 1
    }

    /// Adds a node after all its producers.
    pub(crate) fn add(&mut self, name: &str, operator: Box<dyn Operator>, ports: Ports) {
        let (index, mut producers) = (self.nodes.len(), Vec::new());
        for (producer, node) in self.nodes.iter_mut().enumerate() {
            if node.ports.outputs.iter().any(|mailbox| ports.inputs.contains(mailbox)) {
                node.consumers.push(index);
                producers.push(producer);
            }
        }
        let notes = Notes { at: Stamp::NONE, urgency: Urgency::None, backlog: false, ended: !operator.is_source() };
        let (name, position, consumers) = (name.to_owned(), Vec::new(), Vec::new());
        self.nodes.push(Node { name, operator, entry: None, position, ports, producers, consumers, notes, passed: 0 });
    }

    fn sweep(&mut self) -> Result<Turn> {
        if let Some(view) = self.hub.news(&mut self.view_version)
            && self.hear(view)?
        {
            return Ok(Turn::Done);
        }
        let mut report = Report { backlog: false, ended: true, ..self.reported };
        let mut moved = false;
        for index in 0..self.nodes.len() {
            self.current = index;
            if self.pass_barrier(index)? {
                moved = true;
            } else if self.step(index)? {
                moved = true;
                // What comes before a barrier that is under way needs no other.
                if self.nodes[index].passed == self.view.barrier {
                    report.urgency = report.urgency.max(self.nodes[index].notes.urgency);
                }
                self.pass_barrier(index)?;
            }
            report.backlog |= self.nodes[index].notes.backlog;
            report.ended &= self.nodes[index].notes.ended;
        }
        if mem::replace(&mut self.reported, report) != report {
            self.hub.report(self.index, report);
        }
        Ok(if moved { Turn::Worked } else { Turn::Idle(None) })
    }

    /// Acts on a new view, and says whether the worker is done.
    fn hear(&mut self, view: View) -> Result<bool> {
        let before = mem::replace(&mut self.view, view);
        if view.halted {
            return Ok(true);
        }
        if view.committed > before.committed {
            self.each_operator(|operator| operator.committed(view.committed))?;
        }
        if view.barrier > before.barrier {
            self.behind = self.nodes.len();
            self.reported = Report { barrier: view.barrier, urgency: Urgency::None, ..self.reported };
        }
        let done = view.last && view.committed == view.barrier;
        if done {
            self.each_operator(|operator| operator.close())?;
            self.hub.worker_ended();
        }
        Ok(done)
    }

    fn step(&mut self, index: usize) -> Result<bool> {
        let node = &self.nodes[index];
        if node.ports.outputs.iter().any(|&mailbox| self.mailboxes[mailbox].has_mail())
            || node.consumers.iter().any(|&consumer| self.nodes[consumer].passed < node.passed)
        {
            return Ok(false);
        }
        let Node { name, operator, ports, notes, .. } = &mut self.nodes[index];
        notes.urgency = Urgency::None;
        let (setup, mailboxes) = (&self.setup, &mut self.mailboxes[..]);
        let moved = operator.step(&mut Io { notes, may_read: self.view.may_read, name, setup, ports, mailboxes })?;
        notes.at = Stamp::NONE;
        Ok(moved)
    }

    fn pass_barrier(&mut self, index: usize) -> Result<bool> {
        let (node, number) = (&self.nodes[index], self.view.barrier);
        if node.passed == number
            || node.producers.iter().any(|&producer| self.nodes[producer].passed < number)
            || node.ports.inputs.iter().any(|&mailbox| self.mailboxes[mailbox].has_mail())
        {
            return Ok(false);
        }
        let Node { operator, entry, position, passed, .. } = &mut self.nodes[index];
        let (last, tracked, step) = (self.view.last, self.setup.tracked, entry.as_ref().map_or(0, |entry| entry.id));
        if !operator.barrier(&mut Barrier { number, last, tracked, step, position, share: &mut self.share })? {
            return Ok(false);
        }
        if let (Some(table), Some(entry)) = (operator.table(), entry) {
            table.save(entry, &mut self.share.changes).map_err(|why| Error::new(ErrorKind::State, why))?;
        }
        *passed = number;
        self.behind -= 1;
        if self.behind == 0 {
            self.hub.hand_over(mem::take(&mut self.share));
        }
        Ok(true)
    }

    fn each_operator(&mut self, mut call: impl FnMut(&mut dyn Operator) -> Result<()>) -> Result<()> {
        self.nodes.iter_mut().enumerate().try_for_each(|(index, node)| {
            self.current = index;
            call(&mut *node.operator)
        })
    }
}

impl Actor for Worker {
    fn turn(&mut self) -> Result<Turn> {
        guarded(|| self.sweep()).map_err(|error| {
            let node = &self.nodes[self.current];
            error.in_step(&node.name).at(self.setup.places.origin(node.notes.at))
        })
    }

    fn signal(&self) -> &Arc<Signal> {
        &self.setup.signal
    }
}

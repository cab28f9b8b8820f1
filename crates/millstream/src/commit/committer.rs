//! The actor that joins the workers' shares into a commit, makes it safe, and then publishes its outputs.

use std::sync::Arc;

use super::hub::Task;
use super::{Commit, Hub, Journal, Outlet, Output, Settlement, Share};
use crate::model::Result;
use crate::schedule::{Actor, Signal, Turn};
use crate::state::{Changes, StepId};

pub(crate) struct Committer {
    hub: Arc<Hub>,
    journal: Box<dyn Journal>,
    outlets: Vec<Outlet>,
    /// What the start changed: the catalog, and state that was dropped. It leads the first commit.
    opening: Option<Changes>,
}

impl Committer {
    /// Publishes again what the last run may not have, so that it is ready for new commits.
    pub(crate) fn resume(
        hub: Arc<Hub>,
        mut journal: Box<dyn Journal>,
        mut outlets: Vec<Outlet>,
        opening: Changes,
        unsettled: Vec<Output>,
    ) -> Result<Self> {
        journal.resume(Arc::clone(&hub.committer).into())?;
        for Output { sink, id, prepared } in unsettled {
            // A sink that is not there was dropped on purpose.
            if let Some(outlet) = outlets.iter_mut().find(|outlet| outlet.sink == sink) {
                outlet.call(|publisher| publisher.publish_again(id, &prepared))?;
            }
        }
        outlets.iter_mut().try_for_each(|outlet| outlet.call(|publisher| publisher.recovered()))?;
        let opening = Some(opening).filter(|_| journal.stores());
        Ok(Self { hub, journal, outlets, opening })
    }

    /// Says whether there was anything to commit.
    fn commit(&mut self, shares: Vec<Share>) -> Result<bool> {
        let (mut commit, mut prepared) = (Commit::default(), Vec::new());
        commit.changes.extend(self.opening.take());
        for share in shares {
            commit.changes.push(share.changes);
            prepared.extend(share.prepared);
        }
        if prepared.is_empty() && commit.changes.iter().all(|changes| changes.as_bytes().is_empty()) {
            return Ok(false);
        }
        let id = self.journal.next_id();
        if self.journal.stores() {
            for (sink, prepared) in &prepared {
                let prepared = self.outlet(*sink).call(|publisher| publisher.encode(&**prepared))?;
                commit.outputs.push(Output { sink: *sink, id, prepared });
            }
        }
        self.journal.append(&commit)?;
        for (sink, prepared) in prepared {
            self.outlet(sink).call(|publisher| publisher.publish(id, prepared))?;
        }
        Ok(true)
    }

    fn outlet(&mut self, sink: StepId) -> &mut Outlet {
        self.outlets.iter_mut().find(|outlet| outlet.sink == sink).expect("a sink that prepares has a publisher")
    }

    fn settlements(&mut self) -> Result<Vec<Settlement>> {
        self.outlets.iter_mut().filter_map(|outlet| outlet.settlement().transpose()).collect()
    }
}

impl Actor for Committer {
    fn turn(&mut self) -> Result<Turn> {
        if self.journal.wants_settling() {
            let work = self.settlements()?;
            self.journal.settle(work)?;
        }
        match self.hub.next_task(self.journal.is_full()) {
            Task::Write(shares) => {
                let wrote = self.commit(shares)?;
                self.hub.commit_done(wrote, self.journal.is_full());
                Ok(Turn::Worked)
            }
            Task::Wait(until) => Ok(Turn::Idle(until)),
            Task::Close => {
                let work = self.settlements()?;
                self.journal.close(work).map(|()| Turn::Done)
            }
            Task::Halt => Ok(Turn::Done),
        }
    }

    fn signal(&self) -> &Arc<Signal> {
        &self.hub.committer
    }
}

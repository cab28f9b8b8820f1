//! Running a job's real actors in turn, on the caller's thread.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Input;
use super::memory::MemoryJournal;
use crate::commit::{Journal, Pacing};
use crate::engine::{self, Config, Engine, Mode, Outcome, Restorer, table_of};
use crate::graph::{Kind, Plan};
use crate::job::Job;
use crate::model::{Error, ErrorKind, Result};
use crate::runtime::{BATCH, owner};
use crate::schedule::{Actor, Turn, guarded};
use crate::state::{Key, State, key_bytes};

/// Runs a job one step at a time. See [the module](super).
///
/// It runs the real workers, exchanges and commits, so state that cannot be stored fails a test as it would a job.
pub struct TestDriver {
    plan: Plan,
    engine: Engine,
    journal: MemoryJournal,
    harsh: bool,
    /// Which workers have ended, and then whether the committer has.
    done: Vec<bool>,
    failed: bool,
}

/// Options for a [`TestDriver`].
#[derive(Debug)]
#[must_use]
pub struct TestDriverBuilder {
    config: Config,
    harsh: bool,
}

impl TestDriverBuilder {
    /// Spreads the keys over this many workers, which take turns in a fixed order.
    pub fn workers(self, workers: usize) -> Self {
        Self { config: self.config.workers(workers), ..self }
    }

    /// See [`Config::initial_state`].
    pub fn initial_state(self, step: impl Into<String>, file: impl Into<std::path::PathBuf>) -> Self {
        Self { config: self.config.initial_state(step, file), ..self }
    }

    /// Gives each output room for one event, commits after each record, and then throws every keyed step away and
    /// restores it from the commits. What a crash would lose is lost at once. Each record costs a pass over all state.
    pub fn harsh(self) -> Self {
        Self { harsh: true, ..self }
    }

    /// Checks the job and opens its sources and sinks. Nothing is read yet.
    pub fn build(self, job: Job) -> Result<TestDriver, Error> {
        let (mut plan, journal, harsh) = (job.into_plan()?, MemoryJournal::new(), self.harsh);
        if engine::broker(&plan, &self.config)?.is_some() {
            let why = "the test driver has no Kafka. Give the job another sink in its tests, such as `sink::collect`";
            return Err(Error::new(ErrorKind::Config, why));
        }
        let pacing = Pacing { unhurried: Some(Duration::ZERO), backlog: Duration::ZERO, lockstep: harsh };
        let mode =
            Mode { batch: if harsh { 1 } else { BATCH }, pacing, clock: Arc::new(|| Duration::ZERO), durable: false };
        let engine = Engine::assemble(&mut plan, &self.config, Box::new(journal.clone()), mode)?;
        Ok(TestDriver { done: vec![false; engine.workers.len() + 1], plan, engine, journal, harsh, failed: false })
    }
}

impl TestDriver {
    /// A driver with one worker.
    pub fn new(job: Job) -> Result<Self, Error> {
        Self::builder().build(job)
    }

    /// A driver with options.
    pub fn builder() -> TestDriverBuilder {
        TestDriverBuilder { config: Config::in_memory(), harsh: false }
    }

    /// Gives the job one event, and [runs](Self::run) it.
    pub fn push<T>(&mut self, input: &Input<T>, event: T) -> Result<(), Error> {
        self.push_all(input, [event])
    }

    /// Gives the job events that arrive together, and [runs](Self::run) it.
    pub fn push_all<T>(&mut self, input: &Input<T>, events: impl IntoIterator<Item = T>) -> Result<(), Error> {
        let sent = events.into_iter().try_for_each(|event| input.0.send(event).map(drop));
        sent.map_err(|_| Error::new(ErrorKind::Config, "this input's job has ended"))?;
        self.run()
    }

    /// Runs until nothing can move. By then all that was read is committed and published.
    pub fn run(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.failed, true) {
            return Err(Error::new(ErrorKind::Config, "the job under test has failed already"));
        }
        while self.round()? {}
        self.failed = false;
        Ok(())
    }

    /// Shows `look` the state of `key` in the keyed step `step`, or `None` if it is empty.
    pub fn state<K: Key + ?Sized, S: State, R>(
        &mut self,
        step: &str,
        key: &K,
        look: impl FnOnce(Option<&S>) -> R,
    ) -> Result<R, Error> {
        let workers = &mut self.engine.workers;
        let owner = owner(&key_bytes(key), workers.len());
        let table =
            self.plan.find(step).and_then(|node| workers[owner].nodes[self.plan.nodes[node].place].operator.table());
        Ok(look(table_of::<K, S>(step, table.as_deref())?.get(key)))
    }

    /// Runs what is left, and ends the job.
    pub fn finish(mut self) -> Result<Outcome, Error> {
        self.run()?;
        self.engine.hub.stop();
        self.run()?;
        if self.done.contains(&false) {
            return Err(Error::new(
                ErrorKind::Sink,
                "the job cannot end, because a sink has no room. Receive from it first",
            ));
        }
        Ok(Outcome::new(&self.engine.hub, self.engine.workers))
    }

    /// Gives each actor a turn, and says whether any had or has work.
    fn round(&mut self) -> Result<bool> {
        let Engine { hub, workers, committer } = &mut self.engine;
        let (commits, mut busy) = (hub.commits(), false);
        let actors = workers.iter_mut().map(|worker| worker as &mut dyn Actor).chain([committer as &mut dyn Actor]);
        for (actor, done) in actors.zip(&mut self.done).filter(|(_, done)| !**done) {
            busy |= actor.signal().take();
            let turn = guarded(|| actor.turn())?;
            (*done, busy) = (turn == Turn::Done, busy || !matches!(turn, Turn::Idle(_)) || actor.signal().take());
        }
        if self.harsh && hub.commits() > commits {
            self.crash_and_restore()?;
        }
        Ok(busy)
    }

    fn crash_and_restore(&mut self) -> Result<()> {
        for spec in self.plan.nodes.iter_mut().filter(|spec| matches!(spec.kind, Kind::Keyed(_))) {
            for worker in &mut self.engine.workers {
                worker.nodes[spec.place].operator = (spec.factory)(&spec.name, &worker.setup);
            }
        }
        let config = Config::in_memory();
        Restorer::new(&self.plan, &config, &mut self.engine.workers)
            .restore(|load| self.journal.recover(load))
            .map(drop)
    }
}

impl fmt::Debug for TestDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestDriver").field("job", &self.plan.name).finish_non_exhaustive()
    }
}

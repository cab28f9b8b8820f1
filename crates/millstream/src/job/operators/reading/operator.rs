//! What a source does on its worker.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Wake;

use super::reader::Options;
use super::watermarks::{Stored, Watermarks};
use crate::commit::{AnyPublisher, Urgency};
use crate::connect::{Intake, Source, SourceContext, SourceStatus};
use crate::model::{self, BoxError, Error, ErrorKind, Result, Shard};
use crate::runtime::{Barrier, Flow, Io, Measures, Operator, Setup, Sides, Wish};
use crate::schedule::Signal;
use crate::state::{Address, CatalogEntry, Changes};

/// Wakes the worker and says which source did. Only that one is read, or every barrier would cause the next.
struct Bell {
    rung: Signal,
    worker: Arc<Signal>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.rung.raise();
        self.worker.raise();
    }
}

pub(super) struct Reading<S: Source> {
    source: S,
    intake: Intake<S::Event>,
    status: SourceStatus,
    /// Present if its events have a time.
    time: Option<Watermarks<S::Event>>,
    /// It has given a record in this run.
    has_given: bool,
    /// It has had nothing more at some time since it was last measured.
    caught_up: bool,
    /// It has ended by itself, and not because it was told to.
    ran_out: bool,
    is_secondary: bool,
    loaded: bool,
    /// Its end is for good.
    finished: bool,
    bell: Arc<Bell>,
    setup: Setup,
    /// Whose partitions it reads.
    shard: Shard,
    restored: (Option<S::Position>, Option<Stored>),
    /// Those are from a savepoint of other shards, and not stored yet.
    is_inherited: bool,
    /// The position at each barrier, until that commit is safe.
    uncommitted: VecDeque<(u64, S::Position)>,
}

impl<S: Source> Reading<S> {
    pub(super) fn new(source: S, options: &Options<S::Event>, name: &str, setup: &Setup) -> Self {
        let bell = Arc::new(Bell { rung: Signal::default(), worker: Arc::clone(&setup.signal) });
        let mut intake = Intake::new(name, setup.places.clone(), setup.batch);
        let (rules, is_secondary) = (options.time.clone(), options.is_secondary);
        if is_secondary {
            setup.roll.add_secondary(&setup.signal)
        } else {
            setup.roll.add_primary()
        }
        let shard = if source.is_partitioned() && !is_secondary { setup.shard } else { Shard::ONLY };
        intake.may_be_vacant = shard.index > 0;
        intake.wants_time = rules.as_ref().is_some_and(|rules| rules.set_times.is_none());
        Self {
            source,
            intake,
            status: SourceStatus::More,
            time: rules.map(|rules| Watermarks::new(rules, setup)),
            has_given: false,
            caught_up: false,
            ran_out: false,
            is_secondary,
            loaded: false,
            finished: false,
            bell,
            setup: setup.clone(),
            shard,
            restored: (None, None),
            is_inherited: false,
            uncommitted: VecDeque::new(),
        }
    }

    fn has_pending(&self) -> bool {
        self.time.as_ref().is_some_and(Watermarks::has_pending)
    }

    /// Whether it may be read, so that having nothing means something.
    fn is_free(&mut self, io: &Io<'_>) -> bool {
        let ended = self.status == SourceStatus::Ended;
        // The sources that it would wait for may be waiting for it.
        let may_pause = self.loaded || !io.must_load();
        let (paused, freed) =
            self.time.as_mut().map_or((false, false), |time| time.align(&mut self.intake, ended, may_pause));
        if freed && !ended {
            self.status = SourceStatus::More;
        }
        !paused && !ended && io.allowance() > 0
    }

    fn read(&mut self, io: &mut Io<'_>) -> Result<()> {
        let intake = &mut self.intake;
        self.status = self.source.read(intake).map_err(failed)?;
        self.has_given |= !intake.batch.is_empty() || !intake.rejected.is_empty();
        self.loaded = self.loaded
            || match self.status {
                SourceStatus::Ended => true,
                _ if intake.told_of().iter().all(|it| it.loaded) => true,
                _ if intake.tells_backlog => intake.partitions.iter().all(|it| it.loaded || !it.behind),
                status => status == SourceStatus::Idle && self.has_given,
            };
        self.caught_up |= self.status != SourceStatus::More;
        self.ran_out = self.status == SourceStatus::Ended;
        self.finished = self.ran_out && self.setup.finishes;
        io.notes.urgency = if mem::take(&mut intake.commit_wanted) { Urgency::Prompt } else { Urgency::Paced };
        if let Some(time) = &mut self.time {
            time.take(intake, io)?;
        } else {
            intake.turns.clear();
            io.output().append(&mut intake.batch);
        }
        intake.rejected.drain(..).try_for_each(|rejected| io.fail(rejected))
    }

    fn flow(&mut self) -> Flow {
        let (pending, loaded) = (self.has_pending(), self.loaded);
        match &mut self.time {
            Some(time) if pending => time.flow(),
            time if self.finished => {
                time.iter_mut().for_each(Watermarks::finish);
                Flow::FINISHED
            }
            time => {
                let flow = time.as_ref().map_or(Flow { idle: true, ..Flow::OPEN }, Watermarks::flow);
                Flow { ended: self.status == SourceStatus::Ended, loaded, ..flow }
            }
        }
    }
}

fn failed(cause: BoxError) -> Error {
    Error::caused(ErrorKind::Source, cause)
}

impl<S: Source> Operator for Reading<S> {
    fn step(&mut self, io: &mut Io<'_>) -> Result<bool> {
        let was_open = self.status != SourceStatus::Ended;
        if io.wish != Wish::Go || io.ending.is_some() {
            (self.status, self.finished) = (SourceStatus::Ended, self.finished || io.cut_short().is_finished());
        } else if self.is_secondary && self.loaded && self.setup.roll.all_ended() {
            (self.status, self.finished) = (SourceStatus::Ended, self.setup.finishes);
        }
        // A restored watermark goes ahead of the first event.
        let (has_spoken, mut moved) = (io.notes.flow.is_some(), self.has_pending());
        let is_free = has_spoken && !moved && self.is_free(io);
        if is_free && (self.status == SourceStatus::More || self.bell.rung.take()) {
            self.read(io)?;
            moved = true;
        }
        if let Some(time) = &mut self.time {
            if time.has_pending() {
                time.release(io);
            }
            // What it said at an earlier step may be long out of date, so that shows no partition to be quiet.
            if !time.has_pending() && (is_free || moved && self.ran_out) {
                time.settle(&self.intake, self.status, io);
                self.loaded |= time.flow().idle;
                // The others may wait for this news, and it may have no further step.
                self.is_free(io);
            }
        }
        if was_open && self.status == SourceStatus::Ended && !self.is_secondary {
            self.setup.roll.primary_ended();
        }
        // Those who wait for a commit gain nothing from a pause while it is held back.
        let has_more = self.status == SourceStatus::More;
        io.notes.backlog = has_more && (moved || io.notes.backlog && !io.may_read);
        let flow = Some(self.flow());
        if mem::replace(&mut io.notes.flow, flow) != flow && has_spoken {
            io.notes.urgency = io.notes.urgency.max(Urgency::Paced);
        }
        Ok(moved || !has_spoken)
    }

    fn barrier(&mut self, barrier: &mut Barrier<'_>) -> Result<bool> {
        // The position is past these events.
        if self.has_pending() {
            return Ok(false);
        }
        let position = self.source.position();
        barrier.position(&position)?;
        self.uncommitted.push_back((barrier.number, position));
        Ok(true)
    }

    fn save(&mut self, step: &CatalogEntry, changes: &mut Changes) -> Result<(), String> {
        let record = self.time.as_mut().map_or(Ok(None), |time| time.save(&self.intake))?;
        record.iter().for_each(|record| changes.put(&Address::of_time(step.id).to_vec(), record));
        Ok(())
    }

    fn committed(&mut self, barrier: u64) -> Result<()> {
        let count = self.uncommitted.partition_point(|(number, _)| *number <= barrier);
        let safe = self.uncommitted.drain(..count).next_back();
        safe.map_or(Ok(()), |(_, position)| self.source.committed(position).map_err(failed))
    }

    fn is_source(&self) -> bool {
        true
    }

    fn measure(&mut self, measures: &mut Measures) {
        measures.lag = self.source.lag();
        let has_more = match self.status {
            SourceStatus::More => true,
            // What it said at its last read is old if it has been held back since.
            SourceStatus::Idle => measures.lag.is_some_and(|lag| lag > 0),
            SourceStatus::Ended => false,
        };
        measures.is_behind = Some(!mem::take(&mut self.caught_up) && has_more);
        if let Some(time) = &self.time {
            time.measure(&self.intake, measures);
        }
    }

    fn restore(&mut self, position: &[u8]) -> Result<(), String> {
        model::decode(position).map(|position| self.restored.0 = Some(position))
    }

    fn restore_time(&mut self, time: &[u8]) -> Result<(), String> {
        model::decode(time).map(|time| self.restored.1 = Some(time))
    }

    fn inherit(&mut self, record: &[u8], is_time: bool) -> Result<(), String> {
        let (position, time) = &mut self.restored;
        self.is_inherited = true;
        if is_time {
            *time = Some(time.take().into_iter().fold(model::decode(record)?, Stored::merge));
        } else {
            let merged = position.take().into_iter().try_fold(model::decode(record)?, S::merge);
            *position = Some(merged.map_err(|why| why.to_string())?);
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        self.source.check().map_err(failed)
    }

    fn open(&mut self) -> Result<Option<Box<dyn AnyPublisher>>> {
        let (job, durable) = (Arc::clone(&self.setup.job), self.setup.durable);
        let context = SourceContext {
            job,
            job_id: self.setup.job_id,
            shard: self.shard,
            waker: Arc::clone(&self.bell).into(),
            durable,
            finishes: self.setup.finishes,
            input_files: Arc::clone(&self.setup.input_files),
        };
        let (position, stored) = mem::take(&mut self.restored);
        self.time.iter_mut().zip(stored).for_each(|(time, stored)| time.restore(stored, self.is_inherited));
        self.source.open(position, &context).map(|()| None).map_err(failed)
    }
}

//! What every source, step and sink is to a worker.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Alignment, Io, Measures, Pool, Roll};
use crate::commit::broker::Parcel;
use crate::commit::{AnyPublisher, Share, Tiering};
use crate::model::{self, Data, Error, ErrorKind, Places, Result, Shard};
use crate::schedule::{Clock, Signal};
use crate::state::{Address, AnyTable, CatalogEntry, Changes, Loaded, StepId};

pub(crate) trait Operator: Send {
    /// Uses what it can of its input without waiting, and says whether anything moved. Unless it is a holder, it is
    /// called only when all its outputs are empty.
    fn step(&mut self, io: &mut Io<'_>) -> Result<bool>;

    /// Called when everything before a barrier has reached it. `false` asks to be called again after other steps.
    fn barrier(&mut self, _barrier: &mut Barrier<'_>) -> Result<bool> {
        Ok(true)
    }

    /// The commit of that barrier is safe and published.
    fn committed(&mut self, _barrier: u64) -> Result<()> {
        Ok(())
    }

    fn is_source(&self) -> bool {
        false
    }

    fn table(&mut self) -> Option<&mut dyn AnyTable> {
        None
    }

    /// Whether its table has all that there is of a key. If not, the store has.
    fn has_loaded(&mut self, _key: &[u8]) -> bool {
        true
    }

    fn measure(&mut self, measures: &mut Measures) {
        measures.keys = self.table().map(|table| table.key_count() as u64);
    }

    /// Writes the records of all that changed since the last call.
    fn save(&mut self, step: &CatalogEntry, changes: &mut Changes) -> Result<(), String> {
        self.table().map_or(Ok(()), |table| table.save(step, changes))
    }

    /// Learns its entry in the catalog, after its records are loaded. `is_new` says that the store has none.
    fn enter(&mut self, _step: &CatalogEntry, _is_new: bool) {}

    /// Whether it has events from an earlier run, though it is no holder. Its input's flow must wait for them.
    fn has_leftovers(&self) -> bool {
        false
    }

    /// Takes back one record of its state, before `open`.
    fn load(&mut self, record: Loaded<'_>) -> Result<(), String> {
        self.table().map_or(Ok(()), |table| table.load(record))
    }

    /// What the test driver may see of its time and of one key's timers.
    fn peek(&self, _key: &[u8]) -> Option<Box<dyn Any>> {
        None
    }

    fn into_table(self: Box<Self>) -> Option<Box<dyn AnyTable>> {
        None
    }

    /// Takes the position of the last commit, before `open`.
    fn restore(&mut self, _position: &[u8]) -> Result<(), String> {
        Ok(())
    }

    /// The same for a source's watermarks.
    fn restore_time(&mut self, _time: &[u8]) -> Result<(), String> {
        Ok(())
    }

    /// Takes a source's position, or its watermarks, as one of the shards of a savepoint had them.
    fn inherit(&mut self, _record: &[u8], _is_time: bool) -> Result<(), String> {
        Ok(())
    }

    /// Whether it could publish what it once prepared.
    fn check_prepared(&self, _prepared: &[u8]) -> Result<(), String> {
        Ok(())
    }

    /// Looks at the world and changes nothing, before the job has recovered.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Gets ready for its first step.
    fn open(&mut self) -> Result<Option<Box<dyn AnyPublisher>>> {
        Ok(None)
    }

    /// Called after the last commit.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// It will have no more steps. Called on the thread that gave it those, however the job ends.
    fn abandon(&mut self) {}
}

/// What an operator knows of its worker.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) job: Arc<str>,
    pub(crate) job_id: uuid::Uuid,
    pub(crate) shard: Shard,
    /// Sources and sinks may be needed again, so it gets copies.
    pub(crate) copies: bool,
    pub(crate) worker: usize,
    pub(crate) signal: Arc<Signal>,
    pub(crate) halted: Arc<AtomicBool>,
    pub(crate) clock: Clock,
    pub(crate) pool: Pool,
    pub(crate) places: Places,
    pub(crate) input_files: crate::connect::InputFiles,
    pub(crate) alignment: Arc<Alignment>,
    pub(crate) roll: Arc<Roll>,
    /// Present if state is tiered.
    pub(crate) tiering: Option<Arc<Tiering>>,
    /// How many records a source reads at a time.
    pub(crate) batch: usize,
    /// Changes are recorded for commits.
    pub(crate) tracked: bool,
    /// Commits outlive the process.
    pub(crate) durable: bool,
    /// The end of a source's input is final.
    pub(crate) finishes: bool,
}

/// A barrier as it passes one operator.
pub(crate) struct Barrier<'a> {
    pub(crate) number: u64,
    pub(crate) last: bool,
    pub(super) tracked: bool,
    pub(super) step: StepId,
    /// The operator's position as last encoded.
    pub(super) position: &'a mut Vec<u8>,
    pub(super) share: &'a mut Share,
}

impl Barrier<'_> {
    /// Puts a position into the commit, unless it is there already.
    pub(crate) fn position(&mut self, position: &impl Data) -> Result<()> {
        if self.tracked || self.last {
            let mut bytes = Vec::with_capacity(self.position.len());
            model::encode(position, &mut bytes)
                .map_err(|why| Error::new(ErrorKind::State, format!("cannot store its position: {why}")))?;
            if self.tracked && bytes != *self.position {
                self.share.changes.put(&Address::of(self.step).to_vec(), &bytes);
            }
            *self.position = bytes;
        }
        Ok(())
    }

    pub(crate) fn prepared(&mut self, prepared: Box<dyn Any + Send>) {
        self.share.prepared.push((self.step, prepared));
    }

    pub(crate) fn parcel(&mut self, parcel: Parcel) {
        self.share.parcels.push(parcel);
    }
}

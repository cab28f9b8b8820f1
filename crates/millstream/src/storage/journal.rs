//! The journal of a job whose log is in files.

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use uuid::Uuid;

use super::Snapshot;
use super::disk::Disk;
use super::log::{Segment, Writer};
use super::store::{Label, Store};
use super::trimmer::{Backlog, Trimmer};
use crate::commit::{Commit, Journal, Load, Output, Settlement};
use crate::model::{CommitId, Result};
use crate::schedule::Actor;
use crate::state::Record;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    /// A segment is sealed, and so goes to the store, when it has this many bytes.
    pub(crate) segment_bytes: u64,
    /// Commits wait while this many sealed segments do.
    pub(crate) max_sealed: usize,
    /// A clean stop folds the last segment too if it has this many bytes. Less is quicker to replay than to store.
    pub(crate) closing_bytes: u64,
}

impl Tuning {
    pub(crate) const DEFAULT: Self = Self { segment_bytes: 64 << 20, max_sealed: 4, closing_bytes: 1 << 20 };
}

/// One job's log and store.
#[derive(Clone)]
pub(crate) struct Storage {
    pub(crate) job: Uuid,
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) store: Arc<dyn Store>,
}

impl Storage {
    /// Writes records into the store of a job that has no commit yet.
    pub(crate) fn seed(&self, records: Vec<Record<'_>>) -> Result<()> {
        Label::write(&*self.store, self.job, 0, records)
    }

    /// Begins the log of a [seeded](Self::seed) store, with the outputs that a savepoint left unsettled.
    pub(crate) fn begin(&self, outputs: Vec<Output>) -> Result<()> {
        self.store.close()?;
        let mut log = Writer::create(Arc::clone(&self.disk), self.job, 1)?;
        if outputs.is_empty() { Ok(()) } else { log.append(&Commit { changes: Vec::new(), outputs }, false) }
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::open(&*self.disk, &*self.store, self.job)
    }

    /// The journal, and the actor that moves its sealed segments to the store.
    pub(crate) fn open(self, tuning: Tuning) -> (Box<dyn Journal>, Box<dyn Actor>) {
        let backlog = Arc::new(Backlog::default());
        let trimmer = Trimmer::new(self.clone(), Arc::clone(&backlog));
        let journal =
            FileJournal { storage: self, tuning, backlog, recovered: Vec::new(), sealed: Vec::new(), log: None };
        (Box::new(journal), Box::new(trimmer))
    }
}

struct FileJournal {
    storage: Storage,
    tuning: Tuning,
    backlog: Arc<Backlog>,
    /// Between `recover` and `resume`.
    recovered: Vec<Segment>,
    /// Segments that wait for the work that settles their outputs.
    sealed: Vec<u64>,
    log: Option<Writer>,
}

const RESUMED: &str = "the journal was resumed";

impl FileJournal {
    fn roll_at(&mut self, bytes: u64) -> Result<()> {
        let log = self.log.as_mut().expect(RESUMED);
        if log.size() >= bytes {
            self.sealed.push(log.first());
            log.roll()?;
        }
        Ok(())
    }
}

impl Journal for FileJournal {
    fn stores(&self) -> bool {
        true
    }

    fn recover(&mut self, load: Load<'_>) -> Result<Vec<Output>> {
        let mut snapshot = self.storage.snapshot()?;
        let unsettled = snapshot.replay(load)?;
        self.recovered = snapshot.segments;
        Ok(unsettled)
    }

    fn resume(&mut self, waker: Waker) -> Result<()> {
        let mut segments = mem::take(&mut self.recovered);
        let last = segments.pop().expect("a snapshot has a segment");
        let resume = |segment| Writer::resume(Arc::clone(&self.storage.disk), segment);
        self.log = Some(resume(&last)?);
        // A crash in the middle of a roll leaves the seal unwritten or unsynced.
        if let Some(before) = segments.last().filter(|_| last.next() == last.first()) {
            resume(before)?.seal()?;
        }
        self.sealed = segments.iter().map(Segment::first).collect();
        self.backlog.wake_on_room(waker);
        Ok(())
    }

    fn next_id(&self) -> CommitId {
        self.log.as_ref().expect(RESUMED).next_id()
    }

    fn append(&mut self, commit: &Commit) -> Result<()> {
        self.log.as_mut().expect(RESUMED).append(commit, false)
    }

    fn wants_settling(&self) -> bool {
        !self.sealed.is_empty() || self.log.as_ref().is_some_and(|log| log.size() >= self.tuning.segment_bytes)
    }

    fn settle(&mut self, work: Vec<Settlement>) -> Result<()> {
        self.roll_at(self.tuning.segment_bytes)?;
        self.backlog.add(mem::take(&mut self.sealed), work);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.backlog.segments() >= self.tuning.max_sealed
    }

    /// The mark that it appends also lets damage to the last real commit be told from a torn write.
    fn close(&mut self, work: Vec<Settlement>) -> Result<()> {
        self.backlog.settle_now(work)?;
        self.log.as_mut().expect(RESUMED).append(&Commit::default(), true)?;
        self.roll_at(self.tuning.closing_bytes)?;
        self.backlog.add(mem::take(&mut self.sealed), Vec::new());
        Ok(())
    }
}

impl Drop for FileJournal {
    fn drop(&mut self) {
        self.backlog.close();
    }
}

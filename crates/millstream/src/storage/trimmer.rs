//! The actor that folds sealed segments into the store, and then removes them.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use super::Storage;
use super::log::{self, Segment};
use super::snapshot::segment_numbers;
use super::store::Label;
use crate::commit::Settlement;
use crate::model::{Error, ErrorKind, Result};
use crate::schedule::{Actor, Signal, Turn, lock};

/// How many segments go into one write. More would write a busy key less often, and take more memory.
const SEGMENTS_PER_WRITE: usize = 2;

/// What the journal has left for the trimmer.
#[derive(Default)]
pub(super) struct Backlog {
    queue: Mutex<Queue>,
    /// Held while settlements run, so that they run in order. It says whether one has failed.
    failed: Mutex<bool>,
    signal: Arc<Signal>,
}

#[derive(Default)]
struct Queue {
    segments: VecDeque<u64>,
    /// All of it must succeed before any of the segments may go.
    work: Vec<Settlement>,
    closed: bool,
    journal: Option<Waker>,
}

impl Backlog {
    pub(super) fn add(&self, segments: Vec<u64>, work: Vec<Settlement>) {
        let mut queue = lock(&self.queue);
        queue.segments.extend(segments);
        queue.work.extend(work);
        self.signal.raise();
    }

    pub(super) fn segments(&self) -> usize {
        lock(&self.queue).segments.len()
    }

    pub(super) fn wake_on_room(&self, waker: Waker) {
        lock(&self.queue).journal = Some(waker);
    }

    pub(super) fn close(&self) {
        lock(&self.queue).closed = true;
        self.signal.raise();
    }

    /// Runs the work that waits, and then `more`. Once any has failed, none is believed again.
    pub(super) fn settle_now(&self, more: Vec<Settlement>) -> Result<()> {
        let mut failed = lock(&self.failed);
        if mem::replace(&mut *failed, true) {
            return Err(Error::new(ErrorKind::Sink, "a sink could not make its output safe"));
        }
        let waiting = mem::take(&mut lock(&self.queue).work);
        waiting.into_iter().chain(more).try_for_each(|settle| settle())?;
        *failed = false;
        Ok(())
    }
}

pub(super) struct Trimmer {
    storage: Storage,
    backlog: Arc<Backlog>,
}

impl Trimmer {
    pub(super) fn new(storage: Storage, backlog: Arc<Backlog>) -> Self {
        Self { storage, backlog }
    }

    fn fold(&self, firsts: &[u64]) -> Result<()> {
        let Storage { job, disk, store } = &self.storage;
        let segments = firsts.iter().map(|&first| Segment::read(&**disk, *job, first)).collect::<Result<Vec<_>>>()?;
        if let Some(unsealed) = segments.iter().find(|segment| !segment.sealed) {
            return Err(super::damaged(&unsealed.path, format!("it is damaged at byte {}", unsealed.end())));
        }
        let next = segments.last().map_or(0, Segment::next);
        Label::write(&**store, *job, next - 1, log::latest_records(&segments, None)?)?;
        // This also takes segments that a crash left behind after their fold.
        for first in segment_numbers(&**disk)?.into_iter().filter(|&first| first < next) {
            let name = log::file_name(first);
            disk.remove(&name).map_err(|cause| Error::io("remove", &disk.folder().join(&name), cause))?;
        }
        Ok(())
    }
}

impl Actor for Trimmer {
    fn turn(&mut self) -> Result<Turn> {
        let queue = lock(&self.backlog.queue);
        let (firsts, closed): (Vec<u64>, _) =
            (queue.segments.iter().copied().take(SEGMENTS_PER_WRITE).collect(), queue.closed);
        drop(queue);
        if firsts.is_empty() {
            return if closed { self.storage.store.close().map(|()| Turn::Done) } else { Ok(Turn::Idle(None)) };
        }
        self.backlog.settle_now(Vec::new())?;
        self.fold(&firsts)?;
        let mut queue = lock(&self.backlog.queue);
        queue.segments.drain(..firsts.len());
        queue.journal.iter().for_each(Waker::wake_by_ref);
        Ok(Turn::Worked)
    }

    fn signal(&self) -> &Arc<Signal> {
        &self.backlog.signal
    }
}

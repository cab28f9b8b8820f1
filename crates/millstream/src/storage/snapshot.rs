//! The last commit, read from the store and the log's tail. Nothing here writes.

use uuid::Uuid;

use super::damaged;
use super::disk::Disk;
use super::log::{self, Segment};
use super::store::{Label, Scan, Store};
use crate::commit::{Load, Output};
use crate::model::{Error, Result};

/// How often a reader starts over because a running job has moved on.
const ATTEMPTS: usize = 10;

pub(crate) struct Snapshot {
    scan: Scan,
    /// The segments that the store does not hold, oldest first. There is always one.
    pub(super) segments: Vec<Segment>,
}

impl Snapshot {
    /// Checks that the store and the log are `job`'s, and that together they lack no commit.
    pub(super) fn open(disk: &dyn Disk, store: &dyn Store, job: Uuid) -> Result<Self> {
        for _ in 1..ATTEMPTS {
            let listed = segment_numbers(disk)?;
            match Self::read(disk, store, job, &listed) {
                Err(_) if segment_numbers(disk)? != listed => {}
                outcome => return outcome,
            }
        }
        Self::read(disk, store, job, &segment_numbers(disk)?)
    }

    fn read(disk: &dyn Disk, store: &dyn Store, job: Uuid, listed: &[u64]) -> Result<Self> {
        let mut scan = store.scan();
        let mut next = Label::read(store, &mut scan, job)?.commit + 1;
        let missing =
            |first, why: &str| damaged(&disk.folder().join(log::file_name(first)), format!("it is missing, {why}"));
        if !listed.contains(&next) {
            let why =
                format!("and the store ends at commit {}. The log is lost, or the two are of different ages", next - 1);
            return Err(missing(next, &why));
        }
        let mut segments: Vec<Segment> = Vec::new();
        for &first in &listed[listed.partition_point(|&first| first < next)..] {
            let segment = Segment::read(disk, job, first)?;
            if let Some(before) = segments.last() {
                // A crash may come between making a segment and sealing the one before, but no commit does.
                if !before.sealed && (first != next || segment.next() != first) {
                    return Err(damaged(&before.path, format!("it is cut short or damaged at byte {}", before.end())));
                }
                if first != next {
                    return Err(missing(next, "between two other segments"));
                }
            }
            next = segment.next();
            segments.push(segment);
        }
        if segments.last().is_some_and(|last| last.sealed) {
            return Err(missing(next, "and the segment before it says that the log goes on there"));
        }
        Ok(Self { scan, segments })
    }

    /// The number of the last commit.
    pub(crate) fn commit(&self) -> u64 {
        self.segments.last().map_or(0, |last| last.next() - 1)
    }

    /// The number of the last commit that the store holds.
    pub(crate) fn stored_commit(&self) -> u64 {
        self.segments[0].first() - 1
    }

    /// Gives each record to `load` in the order of their keys, once, and returns the outputs that are not settled.
    pub(crate) fn replay(&mut self, load: Load<'_>) -> Result<Vec<Output>> {
        let mut unsettled = Vec::new();
        let mut tail = log::latest_records(&self.segments, Some(&mut unsettled))?.into_iter().peekable();
        for record in &mut self.scan {
            let (key, value) = record?;
            let mut replaced = false;
            while let Some((newer, value)) = tail.next_if(|&(newer, _)| newer <= &key[..]) {
                replaced = newer == key;
                value.map_or(Ok(()), |value| load(newer, value))?;
            }
            if !replaced {
                load(&key, &value)?;
            }
        }
        tail.try_for_each(|(key, value)| value.map_or(Ok(()), |value| load(key, value)))?;
        Ok(unsettled)
    }
}

/// The first commit of each segment, in order.
pub(super) fn segment_numbers(disk: &dyn Disk) -> Result<Vec<u64>> {
    let names = disk.list().map_err(|cause| Error::io("list", disk.folder(), cause))?;
    let mut numbers: Vec<u64> = names.iter().filter_map(|name| log::first_commit(name)).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

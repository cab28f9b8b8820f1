//! Reading a segment, and telling a torn end from damage.

use std::ops::Range;
use std::path::PathBuf;

use uuid::Uuid;

use super::frame::{FRAME_HEAD_BYTES, HEADER_BYTES, Header};
use crate::model::{Error, Result};
use crate::storage::damaged;
use crate::storage::disk::Disk;

pub(crate) fn file_name(first_commit: u64) -> String {
    format!("{first_commit:020}.log")
}

fn first_commit(file_name: &str) -> Option<u64> {
    file_name.strip_suffix(".log").filter(|digits| digits.len() == 20)?.parse().ok()
}

/// A segment's bytes, with its whole commits found and checked.
pub(crate) struct Segment {
    pub(crate) path: PathBuf,
    pub(super) header: Header,
    pub(super) bytes: Vec<u8>,
    /// Each commit's frame. What follows the last is a seal, or was torn, or is nothing.
    pub(super) frames: Vec<Range<usize>>,
    pub(crate) sealed: bool,
}

impl Segment {
    pub(crate) fn read(disk: &dyn Disk, job: Uuid, first: u64) -> Result<Self> {
        let path = disk.folder().join(file_name(first));
        let bytes = disk.read(&file_name(first)).map_err(|cause| Error::io("read", &path, cause))?;
        let header = Header::parse(&path, &bytes)?;
        if header.job != job {
            return Err(damaged(&path, format!("this log is that of another job, {}, not of {job}", header.job)));
        }
        if header.first != first {
            return Err(damaged(&path, format!("it begins with commit {}, which is not its name", header.first)));
        }
        let mut segment = Self { path, header, bytes, frames: Vec::new(), sealed: false };
        segment.find_frames()?;
        Ok(segment)
    }

    pub(crate) fn first(&self) -> u64 {
        self.header.first
    }

    /// The number of the commit after its last.
    pub(crate) fn next(&self) -> u64 {
        self.header.first + self.frames.len() as u64
    }

    /// The offset after its last whole commit.
    pub(crate) fn end(&self) -> usize {
        self.frames.last().map_or(HEADER_BYTES, |frame| frame.end)
    }

    pub(crate) fn payloads(&self) -> impl Iterator<Item = &[u8]> {
        self.frames.iter().map(|frame| &self.bytes[frame.start + FRAME_HEAD_BYTES..frame.end])
    }

    fn find_frames(&mut self) -> Result<()> {
        while let Some(frame) = self.whole_frame(self.end()) {
            if frame.len() == FRAME_HEAD_BYTES {
                self.sealed = true;
                return Ok(());
            }
            self.frames.push(frame);
        }
        // A frame is written only when the one before it is safe. So a bad frame that has a successor was not torn by
        // a crash: it went bad later.
        let (end, next) = (self.end(), self.next());
        if (end + 1..self.bytes.len()).any(|offset| self.header.frame_head(&self.bytes, offset).is_some()) {
            return Err(damaged(&self.path, format!("commit {next}, at byte {end}, fails its checksum")));
        }
        Ok(())
    }

    fn whole_frame(&self, offset: usize) -> Option<Range<usize>> {
        let head = self.header.frame_head(&self.bytes, offset).filter(|head| head.number == self.next())?;
        let payload = self.bytes[offset + FRAME_HEAD_BYTES..].get(..usize::try_from(head.length).ok()?)?;
        (crc32fast::hash(payload) == head.checksum).then(|| offset..offset + FRAME_HEAD_BYTES + payload.len())
    }
}

/// The first commit of each segment, in order.
pub(crate) fn segment_numbers(disk: &dyn Disk) -> Result<Vec<u64>> {
    let names = disk.list().map_err(|cause| Error::io("list", disk.folder(), cause))?;
    let mut numbers: Vec<u64> = names.iter().filter_map(|name| first_commit(name)).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

/// The segments after commit `stored`, oldest first, checked to lack no commit. There is always one.
pub(crate) fn read_tail(disk: &dyn Disk, job: Uuid, stored: u64) -> Result<Vec<Segment>> {
    let (listed, mut next) = (segment_numbers(disk)?, stored + 1);
    let missing = |first, why: &str| damaged(&disk.folder().join(file_name(first)), format!("it is missing, {why}"));
    if !listed.contains(&next) {
        let why = format!("and the store ends at commit {stored}. The log is lost, or the two are of different ages");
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
    Ok(segments)
}

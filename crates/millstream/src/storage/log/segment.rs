//! Reading a segment, and telling a torn end from damage.

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashMap;
use uuid::Uuid;

use super::frame::{FRAME_HEAD_BYTES, HEADER_BYTES, Header};
use super::payload;
use crate::commit::Output;
use crate::model::{Error, Result};
use crate::state::{Changes, Record};
use crate::storage::damaged;
use crate::storage::disk::Disk;

pub(crate) fn file_name(first_commit: u64) -> String {
    format!("{first_commit:020}.log")
}

pub(crate) fn first_commit(file_name: &str) -> Option<u64> {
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

/// The last record of each key in `segments`, in the order of the keys. It gathers the outputs too, if asked.
pub(crate) fn latest_records<'a>(
    segments: &'a [Segment],
    mut unsettled: Option<&mut Vec<Output>>,
) -> Result<Vec<Record<'a>>> {
    let mut latest = HashMap::default();
    for segment in segments {
        for (number, frame) in (segment.first()..).zip(&segment.frames) {
            payload::decode(&segment.bytes[frame.start + FRAME_HEAD_BYTES..frame.end], unsettled.as_deref_mut())
                .and_then(|records| Changes::read(records, |(key, value)| _ = latest.insert(key, value)))
                .ok_or_else(|| damaged(&segment.path, format!("commit {number} is malformed")))?;
        }
    }
    let mut records: Vec<_> = latest.into_iter().collect();
    records.sort_unstable_by_key(|&(key, _)| key);
    Ok(records)
}

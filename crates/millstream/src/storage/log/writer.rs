//! Appending to the log.

use std::io;
use std::sync::Arc;

use uuid::Uuid;

use super::frame::{FRAME_HEAD_BYTES, HEADER_BYTES, Header};
use super::{Segment, file_name};
use crate::commit::Commit;
use crate::model::{CommitId, Error, Result};
use crate::storage::disk::{Disk, DiskFile};
use crate::storage::payload;

/// A segment is made under this name, so that one under its own name always has a whole header.
const UNFINISHED: &str = "next.tmp";
/// The buffer gives its memory back after a commit larger than this.
const KEPT_BUFFER_BYTES: usize = 16 << 20;
/// A small commit that makes the file longer is followed by up to this many zeros. The next ones overwrite those, so their
/// fsyncs need not record a new length.
const MAX_ZEROS: u64 = 256 << 10;
const SMALL_FRAME_BYTES: usize = 16 << 10;

/// The open end of one segment.
pub(crate) struct Writer {
    disk: Arc<dyn Disk>,
    file: Box<dyn DiskFile>,
    header: Header,
    end: u64,
    /// That of the file, which has zeros after `end`.
    length: u64,
    next: u64,
    frame: Vec<u8>,
}

impl Writer {
    pub(crate) fn create(disk: Arc<dyn Disk>, job: Uuid, first: u64) -> Result<Self> {
        let header = Header { job, first };
        let create = || -> io::Result<_> {
            let mut file = disk.open(UNFINISHED)?;
            file.truncate(0)?;
            file.write_at(0, &header.to_bytes())?;
            file.sync()?;
            disk.rename(UNFINISHED, &file_name(first))?;
            disk.sync()?;
            Ok(file)
        };
        let file = create().map_err(|cause| Error::io("create", &disk.folder().join(file_name(first)), cause))?;
        let end = HEADER_BYTES as u64;
        Ok(Self { disk, file, header, end, length: end, next: first, frame: Vec::new() })
    }

    /// Goes on after the last whole commit of `segment`, and cuts off what follows that.
    pub(crate) fn resume(disk: Arc<dyn Disk>, segment: &Segment) -> Result<Self> {
        let end = segment.end() as u64;
        let resume = || -> io::Result<_> {
            let mut file = disk.open(&file_name(segment.first()))?;
            file.truncate(end)?;
            // The last commit may be only in the page cache. After a failed fsync those pages count as clean, so
            // another fsync alone would prove nothing.
            if let Some(frame) = segment.frames.last() {
                file.write_at(frame.start as u64, &segment.bytes[frame.clone()])?;
            }
            file.sync()?;
            disk.sync()?;
            Ok(file)
        };
        let file = resume().map_err(|cause| Error::io("write", &segment.path, cause))?;
        Ok(Self { disk, file, header: segment.header, end, length: end, next: segment.next(), frame: Vec::new() })
    }

    pub(crate) fn first(&self) -> u64 {
        self.header.first
    }

    pub(crate) fn next_id(&self) -> CommitId {
        CommitId { job: self.header.job, number: self.next }
    }

    /// The bytes of its commits.
    pub(crate) fn size(&self) -> u64 {
        self.end - HEADER_BYTES as u64
    }

    pub(crate) fn append(&mut self, commit: &Commit, settled: bool) -> Result<()> {
        self.write_frame(settled, |frame| payload::encode(commit, settled, frame))?;
        self.next += 1;
        Ok(())
    }

    /// Goes on in a new segment.
    pub(crate) fn roll(&mut self) -> Result<()> {
        let next = Self::create(Arc::clone(&self.disk), self.header.job, self.next)?;
        std::mem::replace(self, next).seal()
    }

    /// Marks that the next segment exists, so that its loss would be noticed.
    pub(crate) fn seal(mut self) -> Result<()> {
        self.write_frame(true, |_| {})
    }

    fn write_frame(&mut self, is_last: bool, payload: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.frame.clear();
        self.frame.shrink_to(KEPT_BUFFER_BYTES);
        self.frame.resize(FRAME_HEAD_BYTES, 0);
        payload(&mut self.frame);
        self.header.finish_frame(&mut self.frame, self.end, self.next);
        let end = self.end + self.frame.len() as u64;
        if end > self.length && !is_last && self.frame.len() <= SMALL_FRAME_BYTES {
            self.frame.resize(self.frame.len() + end.min(MAX_ZEROS) as usize, 0);
        }
        self.length = self.length.max(self.end + self.frame.len() as u64);
        let mut written = self.file.write_at(self.end, &self.frame);
        if is_last && self.length > end {
            self.length = end;
            written = written.and_then(|()| self.file.truncate(end));
        }
        let written = written.map_err(|cause| ("write", cause));
        if let Err((action, cause)) = written.and_then(|()| self.file.sync().map_err(|cause| ("sync", cause))) {
            // This frees the space of a full disk. If it fails too, the next start deals with the frame.
            let _ = self.file.truncate(self.end);
            return Err(Error::io(action, &self.disk.folder().join(file_name(self.header.first)), cause));
        }
        self.end = end;
        Ok(())
    }
}

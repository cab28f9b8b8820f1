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
        let mut segment = Self::read_once(disk, job, first)?;
        while segment.has_stray_frame() {
            // A running job may have filled its zeros in behind the read. Then that frame is whole by now.
            let (end, next) = (segment.end(), segment.next());
            segment = Self::read_once(disk, job, first)?;
            if segment.end() <= end && !segment.sealed {
                return Err(damaged(&segment.path, format!("commit {next}, at byte {end}, fails its checksum")));
            }
        }
        Ok(segment)
    }

    fn read_once(disk: &dyn Disk, job: Uuid, first: u64) -> Result<Self> {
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
        segment.find_frames();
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

    fn find_frames(&mut self) {
        while let Some(frame) = self.whole_frame(self.end()) {
            if frame.len() == FRAME_HEAD_BYTES {
                self.sealed = true;
                return;
            }
            self.frames.push(frame);
        }
    }

    /// A frame is written only when the one before it is safe. So a bad frame that has a successor was not torn by a
    /// crash: it went bad later.
    fn has_stray_frame(&self) -> bool {
        let mut offsets = self.end() + 1..self.bytes.len();
        !self.sealed && offsets.any(|offset| self.header.frame_head(&self.bytes, offset).is_some())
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

#[cfg(test)]
mod tests {
    use std::io;
    use std::path::Path;
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::commit::Commit;
    use crate::storage::disk::{DiskFile, RealDisk};
    use crate::storage::log::Writer;

    /// Each read gives the next of these.
    struct Views(Mutex<Vec<Vec<u8>>>);

    impl Disk for Views {
        fn folder(&self) -> &Path {
            Path::new("log")
        }

        fn read(&self, _: &str) -> io::Result<Vec<u8>> {
            Ok(self.0.lock().unwrap().remove(0))
        }

        fn list(&self) -> io::Result<Vec<String>> {
            unreachable!()
        }

        fn open(&self, _: &str) -> io::Result<Box<dyn DiskFile>> {
            unreachable!()
        }

        fn rename(&self, _: &str, _: &str) -> io::Result<()> {
            unreachable!()
        }

        fn remove(&self, _: &str) -> io::Result<()> {
            unreachable!()
        }

        fn sync(&self) -> io::Result<()> {
            unreachable!()
        }
    }

    #[test]
    fn a_gap_is_damage_unless_a_running_job_has_filled_it_since() {
        let (folder, job) = (tempfile::tempdir().unwrap(), Uuid::nil());
        let disk = Arc::new(RealDisk { folder: folder.path().to_owned(), _lock: None });
        let mut writer = Writer::create(disk.clone(), job, 1).unwrap();
        (0..4).for_each(|_| writer.append(&Commit::default(), false).unwrap());
        let whole = Segment::read(&*disk, job, 1).unwrap();
        assert!(whole.bytes.len() > whole.end(), "zeros follow the commits");

        let mut gapped = whole.bytes.clone();
        gapped[whole.frames[1].clone()].fill(0);
        let read = |views: [&Vec<u8>; 2]| Segment::read(&Views(Mutex::new(views.map(Vec::clone).into())), job, 1);
        assert_eq!(read([&gapped, &whole.bytes]).unwrap().next(), 5);
        let error = read([&gapped, &gapped]).err().unwrap().to_string();
        assert!(error.contains("commit 2") && error.contains("fails its checksum"), "{error}");

        writer.append(&Commit::default(), true).unwrap();
        let closed = Segment::read(&*disk, job, 1).unwrap();
        assert_eq!((closed.next(), closed.bytes.len()), (6, closed.end()));
    }
}

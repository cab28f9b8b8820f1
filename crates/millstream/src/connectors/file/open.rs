//! One open input file: finding it at a start, and reading it without missing that it has changed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::cannot;
use super::fingerprint::{Fingerprint, read_at};
use super::position::{FileId, Trail};
use super::rotation::{Folder, is_backup};
use crate::BoxError;

/// How many bytes are compared to tell that a file is still what it was.
pub(super) const SAMPLE: usize = 1024;
pub(super) const WAY_ON: &str = "drop this source's state to read it from its start";

/// A file, with enough of its content to notice when it is emptied and written again.
pub(super) struct Open {
    pub(super) file: File,
    pub(super) name: PathBuf,
    pub(super) id: FileId,
    head: Vec<u8>,
    /// The bytes just before the next read.
    seam: Vec<u8>,
    /// Whether the last read left something unread.
    pub(super) behind: bool,
    /// It no longer holds what was read from it.
    pub(super) lost: bool,
}

impl Open {
    /// Finds the file that an earlier run was reading, or says what became of it.
    pub(super) fn find(path: &Path, folder: &Folder, read: &Fingerprint, trail: &Trail) -> Result<Self, BoxError> {
        let offset = read.len();
        let open = |(file, name)| Self::new(file, name, offset);
        let live = Self::regular(path)?;
        // An editor leaves the old version behind, and that is no rotation: the new one must not be read in full.
        let rewritten = live.as_ref().is_some_and(|live| !live.is_empty());
        let goes_on =
            offset >= SAMPLE as u64 && live.as_ref().is_some_and(|live| read.starts(&live.file).unwrap_or(false));
        let is_leftover = |name: &Path| (rewritten && is_backup(name)) || (goes_on && !folder.is_rotated(name));
        if let Some(moved) = folder.moved(read, trail).filter(|(_, name)| !is_leftover(name)) {
            return open(moved);
        }
        let change = match live {
            Some(Self { file, name, .. }) if read.starts(&file).map_err(cannot("read", path))? => {
                return open((file, name));
            }
            Some(live) => match live.file.metadata().map_err(cannot("read", path))?.len() {
                len if len < offset => format!("was cut or replaced: it has {len} bytes, and {offset} had been read"),
                _ => format!("was edited or replaced: its first {offset} bytes are not the ones that were read"),
            },
            None => format!("is gone, after {offset} bytes of it had been read"),
        };
        folder.copy(read).map(open).unwrap_or_else(|| {
            let shown = path.display();
            Err(format!("{shown} {change}; put the old file back (if it was rotated, as {shown}.1), or {WAY_ON}")
                .into())
        })
    }

    /// Opens `path` if it is a regular file. Anything else could block.
    pub(super) fn regular(path: &Path) -> Result<Option<Self>, BoxError> {
        match fs::metadata(path).and_then(|metadata| metadata.is_file().then(|| File::open(path)).transpose()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map_err(cannot("open", path))?.map(|file| Self::new(file, path.to_owned(), 0)).transpose(),
        }
    }

    pub(super) fn new(file: File, name: PathBuf, offset: u64) -> Result<Self, BoxError> {
        let sample = |at: u64, len: usize| {
            let mut bytes = vec![0; len];
            let count = read_at(&file, &mut bytes, at).map_err(cannot("read", &name))?;
            bytes.truncate(count);
            Ok::<_, BoxError>(bytes)
        };
        let seam_len = offset.min(SAMPLE as u64);
        let (head, seam) = (sample(0, SAMPLE)?, sample(offset - seam_len, seam_len as usize)?);
        let id = FileId::of(&file.metadata().map_err(cannot("read", &name))?);
        Ok(Self { file, name, id, head, seam, behind: false, lost: false })
    }

    /// Reads at `offset`, or gives `None` if the bytes before it have changed.
    pub(super) fn read(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<Option<usize>> {
        let count = self.file.read_at(buffer, offset)?;
        // Checked after the read: a file that was emptied before it may have grown past `offset` again.
        let known = if offset == 0 { &self.head } else { &self.seam };
        if !self.holds(known, offset.saturating_sub(known.len() as u64))? {
            return Ok(None);
        }
        if offset == self.head.len() as u64 {
            self.head.extend(&buffer[..count.min(SAMPLE - self.head.len())]);
        }
        self.seam.extend(&buffer[count.saturating_sub(SAMPLE)..count]);
        self.seam.drain(..self.seam.len().saturating_sub(SAMPLE));
        self.behind = count == buffer.len();
        Ok(Some(count))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.head.is_empty()
    }

    /// Whether `other` starts with so much of what this file held that it must be a changed version of it.
    pub(super) fn resembles(&self, other: &Self) -> Result<bool, BoxError> {
        Ok(self.head.len() == SAMPLE && other.holds(&self.head, 0).map_err(cannot("read", &other.name))?)
    }

    fn holds(&self, known: &[u8], offset: u64) -> io::Result<bool> {
        let found = &mut [0; SAMPLE][..known.len()];
        Ok(read_at(&self.file, found, offset)? == known.len() && found == known)
    }
}

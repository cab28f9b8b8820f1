//! The worker's half of a file sink: it encodes events, and hands the bytes to the commit.

use std::fmt;
use std::path::PathBuf;

use super::fingerprint::Fingerprint;
use super::position::Version;
use super::publisher::{Append, FilePublisher, Written};
use crate::BoxError;
use crate::connect::{Encoder, SinkContext, TwoPhaseSink};

/// A sink that appends each event to a file **exactly once**. Made by [`file::write`](super::write).
///
/// A record reaches the file after its commit, so a crash never takes it back. A first start, which every start of a
/// job in memory is, replaces a file that is already there, unless the job reads it. A later start goes on at its end, and is refused if the
/// file was edited, cut or removed. The file is locked against other sinks while the job runs.
#[must_use = "give it to `write`"]
pub struct FileSink<E> {
    path: PathBuf,
    encoder: E,
    held: Vec<u8>,
    prepared: Fingerprint,
}

impl<E> FileSink<E> {
    pub(super) fn new(path: PathBuf, encoder: E) -> Self {
        Self { path, encoder, held: Vec::new(), prepared: Fingerprint::default() }
    }
}

impl<T, E: Encoder<T>> TwoPhaseSink<T> for FileSink<E> {
    type Prepared = Append;
    type Position = Written;
    type Publisher = FilePublisher;

    fn open(&mut self, position: Option<Written>, context: &SinkContext) -> Result<FilePublisher, BoxError> {
        let committed = position.map(|position| position.written);
        self.prepared = committed.unwrap_or_default();
        FilePublisher::open(&self.path, committed, context)
    }

    #[inline]
    fn write(&mut self, event: T) -> Result<(), BoxError> {
        if self.held.is_empty() && self.prepared.len() == 0 {
            self.encoder.header(&event, &mut self.held)?;
        }
        self.encoder.encode(&event, &mut self.held)
    }

    fn prepare(&mut self) -> Result<Append, BoxError> {
        // The next commit is likely to be about as large, and growing a buffer copies it.
        let next = Vec::with_capacity(self.held.len() + self.held.len() / 4);
        let append = Append { version: Version, after: self.prepared, bytes: std::mem::replace(&mut self.held, next) };
        self.prepared.extend(&append.bytes);
        Ok(append)
    }

    fn position(&mut self) -> Written {
        Written { version: Version, written: self.prepared }
    }

    fn held_bytes(&self) -> Option<usize> {
        Some(self.held.len())
    }
}

impl<E> fmt::Debug for FileSink<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSink").field("path", &self.path).finish_non_exhaustive()
    }
}

//! Standard input, output and error, and any other [`Read`] as a source.
//!
//! Input **cannot be replayed**: what a job had read and not committed when it ended is gone, and the next run takes
//! whatever comes then. Output is **at least once**: it is written without waiting for the commit. For exactly once, use
//! a [file](crate::file).
//!
//! ```
//! use millstream::format::Lines;
//! use millstream::{Config, Job, stdio};
//!
//! let job = Job::new("upper");
//! # /*
//! job.read("in", stdio::stdin(Lines::new()))
//! # */ job.read("in", stdio::reader("text", &b"hello\n"[..], Lines::new()))
//!     .stream()
//!     .map(|line| line.to_uppercase())
//!     .write("out", stdio::stdout(Lines::new()));
//! job.run(Config::in_memory())?;
//! # Ok::<(), millstream::Error>(())
//! ```

use std::io::{self, Read, Write};

use super::file::FileSource;
use crate::BoxError;
use crate::connect::{Decoder, Encoder, Sink};

/// A sink that holds this much writes it without waiting for the end of the batch.
const MAX_HELD: usize = 128 << 10;

/// Reads standard input through `decoder`, until it is closed.
pub fn stdin<D: Decoder>(decoder: D) -> FileSource<D> {
    let mut source = reader("standard input", io::stdin(), decoder);
    source.file = Some("/dev/stdin".into());
    source
}

/// Reads `reader` to its end through `decoder`. `name` appears in each event's origin.
///
/// The reader may block: it runs on a thread of its own, which a stopping job does not wait for.
pub fn reader<D: Decoder>(name: &str, reader: impl Read + Send + 'static, decoder: D) -> FileSource<D> {
    FileSource::of_reader(name, reader, decoder)
}

/// Writes to standard output through `encoder`.
pub fn stdout<E>(encoder: E) -> StdioSink<E> {
    StdioSink::new(encoder, |bytes| write_through(io::stdout().lock(), bytes))
}

/// Writes to standard error through `encoder`.
pub fn stderr<E>(encoder: E) -> StdioSink<E> {
    StdioSink::new(encoder, |bytes| write_through(io::stderr().lock(), bytes))
}

/// A sink that writes whole records to standard output or error after each batch, at least once.
///
/// It **backpressures** by blocking its worker. When a write fails, the job's error has the plain [`io::Error`] as its
/// [cause](crate::Error::find_cause), so that a program can end quietly on [`BrokenPipe`](io::ErrorKind::BrokenPipe).
#[derive(Debug)]
pub struct StdioSink<E> {
    encoder: E,
    emit: fn(&[u8]) -> io::Result<()>,
    held: Vec<u8>,
    begun: bool,
}

impl<E> StdioSink<E> {
    fn new(encoder: E, emit: fn(&[u8]) -> io::Result<()>) -> Self {
        Self { encoder, emit, held: Vec::new(), begun: false }
    }
}

impl<T, E: Encoder<T>> Sink<T> for StdioSink<E> {
    fn another(&self) -> Option<Self> {
        Some(Self::new(self.encoder.another()?, self.emit))
    }

    #[inline]
    fn write(&mut self, event: T) -> Result<(), BoxError> {
        if !std::mem::replace(&mut self.begun, true) {
            self.encoder.header(&event, &mut self.held)?;
        }
        self.encoder.encode(&event, &mut self.held)?;
        if self.held.len() >= MAX_HELD { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        if !self.held.is_empty() {
            (self.emit)(&self.held)?;
            self.held.clear();
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<(), BoxError> {
        self.flush()
    }
}

fn write_through(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)?;
    stream.flush()
}

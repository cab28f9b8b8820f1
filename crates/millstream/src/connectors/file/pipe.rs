//! Reads input that blocks and cannot be read twice, on a thread of its own.

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::task::Waker;

use super::cannot;
use super::feed::{Feed, READ_SIZE};
use crate::BoxError;
use crate::connect::{Decoder, Intake, SourceStatus};

/// How many reads may wait for the worker.
const READS_AHEAD: usize = 8;

/// Opens the input. Even that can block, as for a named pipe with no writer.
pub(super) type Opener = Box<dyn FnOnce() -> io::Result<Box<dyn Read>> + Send>;

pub(super) struct Pipe {
    name: PathBuf,
    /// An empty read is the end.
    reads: Receiver<io::Result<Vec<u8>>>,
    named: bool,
    closed: bool,
}

impl Pipe {
    pub(super) fn start(name: &Path, open: Opener, waker: Waker) -> Result<Self, BoxError> {
        let (sender, reads) = sync_channel(READS_AHEAD);
        // Never joined: a blocked read cannot be interrupted, and must not hold up the job's stop. The thread ends
        // when that read returns.
        std::thread::Builder::new()
            .name("millstream-read".into())
            .spawn(move || {
                let result = catch_unwind(AssertUnwindSafe(|| pump(open, &sender, &waker)))
                    .unwrap_or_else(|_| Err(io::Error::other("the reader panicked")));
                if sender.send(result.map(|()| Vec::new())).is_ok() {
                    waker.wake();
                }
            })
            .map_err(cannot("start a thread for", name))?;
        Ok(Self { name: name.to_owned(), reads, named: false, closed: false })
    }

    pub(super) fn read<D: Decoder>(
        &mut self,
        feed: &mut Feed<D>,
        intake: &mut Intake<D::Event>,
    ) -> Result<SourceStatus, BoxError> {
        if !std::mem::replace(&mut self.named, true) {
            intake.set_place(&self.name.to_string_lossy(), feed.unit());
        }
        if feed.is_hungry() && !self.closed {
            let bytes = match self.reads.try_recv() {
                Ok(read) => read.map_err(cannot("read", &self.name))?,
                Err(TryRecvError::Empty) => return Ok(SourceStatus::Idle),
                Err(TryRecvError::Disconnected) => return Err("the thread that reads the input has gone".into()),
            };
            self.closed = bytes.is_empty();
            feed.space()?[..bytes.len()].copy_from_slice(&bytes);
            feed.filled(bytes.len());
        }
        feed.decode(intake)?;
        // No later run can complete a half-written record, so a pipe's end is always final.
        if self.closed && feed.finish(intake)? {
            feed.end()?;
            return Ok(SourceStatus::Ended);
        }
        Ok(SourceStatus::More)
    }
}

fn pump(open: Opener, sender: &SyncSender<io::Result<Vec<u8>>>, waker: &Waker) -> io::Result<()> {
    let mut reader = open()?;
    let mut buffer = vec![0; READ_SIZE];
    loop {
        match reader.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) if sender.send(Ok(buffer[..count].to_vec())).is_err() => return Ok(()),
            Ok(_) => waker.wake_by_ref(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

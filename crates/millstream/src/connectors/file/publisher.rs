//! The committer's half of a file sink: it checks the file and writes committed bytes to it.
//!
//! The three `pub` types are named by `FileSink`'s trait implementation, and are not exported.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use serde::{Deserialize, Serialize};

use super::fingerprint::{Fingerprint, read_at};
use super::position::Version;
use super::rotation::resolve;
use super::{cannot, folder_of};
use crate::connect::{Publisher, Settle, SinkContext};
use crate::{BoxError, CommitId};

const WAY_ON: &str = "drop this sink's state, which starts the file afresh";

/// One commit's bytes, and what the file holds before them.
#[derive(Serialize, Deserialize)]
pub struct Append {
    pub(super) version: Version,
    pub(super) after: Fingerprint,
    #[serde(with = "serde_bytes")]
    pub(super) bytes: Vec<u8>,
}

/// What the file holds once a commit is published.
#[derive(Serialize, Deserialize)]
pub struct Written {
    pub(super) version: Version,
    pub(super) written: Fingerprint,
}

/// Publishes to a regular file, or to a pipe or device.
pub struct FilePublisher(Target);

enum Target {
    File(Output),
    Stream(File, PathBuf),
}

impl FilePublisher {
    pub(super) fn open(path: &Path, committed: Option<Fingerprint>, context: &SinkContext) -> Result<Self, BoxError> {
        // These are open already, and may be a file that the shell was told to append to.
        let inherited =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|it| path.starts_with(it));
        let target = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(format!("{} is a folder; name a file", path.display()).into()),
            Ok(found) if inherited || !found.is_file() => {
                Target::Stream(open_stream(path, found.file_type().is_fifo(), context.durable)?, path.to_owned())
            }
            found => {
                found.iter().try_for_each(|found| check_is_no_input(found, context))?;
                Target::File(Output::open(path, committed, context.durable)?)
            }
        };
        Ok(Self(target))
    }
}

impl Publisher<Append> for FilePublisher {
    fn publish(&mut self, _: CommitId, append: Append) -> Result<(), BoxError> {
        match &mut self.0 {
            Target::File(output) => output.publish(&append),
            Target::Stream(stream, path) => stream.write_all(&append.bytes).map_err(cannot("write to", path)),
        }
    }

    fn recovered(&mut self, _: CommitId) -> Result<(), BoxError> {
        match &mut self.0 {
            Target::File(output) => output.recovered(),
            Target::Stream(..) => Ok(()),
        }
    }

    fn settle(&mut self) -> Option<Settle> {
        let Target::File(output) = &mut self.0 else { return None };
        if !output.durable || !std::mem::take(&mut output.unsettled) {
            return None;
        }
        let (file, path) = (output.file.clone(), output.path.clone());
        Some(Box::new(move || sync(&file, &path)))
    }
}

/// All sources are open before any sink is.
fn check_is_no_input(output: &fs::Metadata, context: &SinkContext) -> Result<(), BoxError> {
    let is_output = |input: fs::Metadata| (input.dev(), input.ino()) == (output.dev(), output.ino());
    let inputs = context.input_files.lock().unwrap_or_else(PoisonError::into_inner);
    match inputs.iter().find(|input| fs::metadata(input).is_ok_and(is_output)) {
        Some(input) => Err(format!("it would overwrite the job's input {}; name another file", input.display()).into()),
        None => Ok(()),
    }
}

fn open_stream(path: &Path, is_fifo: bool, durable: bool) -> Result<File, BoxError> {
    let shown = path.display();
    if durable && resolve(path) != Path::new("/dev/null") {
        return Err(format!(
            "{shown} is a pipe or a device, where a line cannot be written exactly once; name a regular file, or use \
             the sink for standard output, which is at least once"
        )
        .into());
    }
    // Opening a pipe would wait for a reader, where nothing could stop the job.
    let _probe = match is_fifo.then(|| OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(path)) {
        Some(Err(error)) if error.raw_os_error() == Some(libc::ENXIO) => {
            return Err(format!("nothing reads the pipe {shown}; start its reader first").into());
        }
        probe => probe,
    };
    OpenOptions::new().append(true).open(path).map_err(cannot("open", path))
}

struct Output {
    file: Arc<File>,
    path: PathBuf,
    durable: bool,
    stage: Stage,
    unsettled: bool,
    /// The file was made only to be locked, and goes again if the start is refused.
    provisional: bool,
}

enum Stage {
    FirstStart,
    /// Nothing has been checked yet. The last commit leaves the file like this.
    Opened(Fingerprint),
    Repeating,
    Running,
}

impl Output {
    fn open(path: &Path, committed: Option<Fingerprint>, durable: bool) -> Result<Self, BoxError> {
        let shown = path.display();
        let expected = committed.map_or(0, |committed| committed.len());
        let existed = path.try_exists().map_err(cannot("open", path))?;
        if !existed && expected > 0 {
            return Err(format!(
                "{shown} is gone, after the job had written {expected} bytes to it; put it back, or {WAY_ON}"
            )
            .into());
        }
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path);
        let file = file.map_err(cannot("open", path))?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                format!("another job or sink is writing {shown}; give each its own file").into()
            }
            TryLockError::Error(error) => cannot("lock", path)(error),
        })?;
        let stage = committed.map_or(Stage::FirstStart, Stage::Opened);
        let output = Self {
            file: Arc::new(file),
            path: path.to_owned(),
            durable,
            stage,
            unsettled: false,
            provisional: !existed,
        };
        let len = output.len()?;
        if committed.is_some() && len > expected {
            return Err(format!(
                "{shown} was edited or added to: it has {len} bytes, and the job has written {expected}; put it back as \
                 it was (`truncate -s {expected}` removes an addition), or {WAY_ON}"
            )
            .into());
        }
        Ok(output)
    }

    fn publish(&mut self, append: &Append) -> Result<(), BoxError> {
        let at = append.after.len();
        match self.stage {
            Stage::Running => self.check_undisturbed(at)?,
            Stage::Repeating => self.check_repeat(append)?,
            Stage::FirstStart | Stage::Opened(_) => {
                // What lies before the oldest commit in the log has been settled, so it must be there.
                self.check_starts_with(&append.after)?;
                self.check_repeat(append)?;
                self.stage = Stage::Repeating;
            }
        }
        // Written even if it is there already: after a failed fsync, the cache shows bytes that the disk never got.
        self.unsettled = true;
        let before = if matches!(self.stage, Stage::Running) { at } else { self.len()? };
        let written = self.file.write_all_at(&append.bytes, at);
        if written.is_err() {
            // A full disk may have taken half a line. If this fails too, the next start completes it.
            let _ = self.file.set_len(before);
        }
        written.map_err(cannot("write to", &self.path))
    }

    fn recovered(&mut self) -> Result<(), BoxError> {
        match self.stage {
            Stage::Opened(committed) => self.check_starts_with(&committed)?,
            Stage::FirstStart => self.file.set_len(0).map_err(cannot("empty", &self.path))?,
            Stage::Repeating | Stage::Running => {}
        }
        // Or a power cut could bring back the old content, or take the new file, and that would look like tampering.
        if self.durable && (self.provisional || matches!(self.stage, Stage::FirstStart)) {
            sync(&self.file, &self.path)?;
        }
        (self.stage, self.provisional) = (Stage::Running, false);
        Ok(())
    }

    fn check_starts_with(&self, known: &Fingerprint) -> Result<(), BoxError> {
        let (len, expected) = (self.len()?, known.len());
        let change = if len < expected {
            format!("was cut: it has {len} bytes, and the job had written {expected}")
        } else if !known.starts(&self.file).map_err(cannot("read", &self.path))? {
            format!("was edited: its first {expected} bytes are not the ones that the job wrote")
        } else {
            return Ok(());
        };
        Err(format!("{} {change}; put it back as it was, or {WAY_ON}", self.path.display()).into())
    }

    /// A crash leaves a commit's bytes whole, short or zeroed. Anything else is an edit, not ours to write over.
    fn check_repeat(&self, append: &Append) -> Result<(), BoxError> {
        let mut found = vec![0; append.bytes.len()];
        read_at(&self.file, &mut found, append.after.len()).map_err(cannot("read", &self.path))?;
        let Some(index) = found.iter().zip(&append.bytes).position(|(&found, &ours)| found != ours && found != 0)
        else {
            return Ok(());
        };
        let (shown, at) = (self.path.display(), append.after.len() + index as u64);
        Err(format!(
            "{shown} was edited at byte {at}; cut it there (`truncate -s {at}`) and the job writes the rest again, or \
             {WAY_ON}"
        )
        .into())
    }

    fn check_undisturbed(&self, expected: u64) -> Result<(), BoxError> {
        let found = self.file.metadata().map_err(cannot("read", &self.path))?;
        let change = match found.len() {
            _ if found.nlink() == 0 => "was removed".to_owned(),
            len if len != expected => format!("went from {expected} bytes to {len}"),
            _ => return Ok(()),
        };
        Err(format!("{} {change} while the job was writing it; put it back, or {WAY_ON}", self.path.display()).into())
    }

    fn len(&self) -> Result<u64, BoxError> {
        Ok(self.file.metadata().map_err(cannot("read", &self.path))?.len())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.provisional {
            let _ = fs::remove_file(resolve(&self.path));
        }
        // Closing is not enough while a child process, between its fork and its exec, shares the descriptor.
        let _ = self.file.unlock();
    }
}

/// Makes the file's content and its name survive a power cut.
fn sync(file: &File, path: &Path) -> Result<(), BoxError> {
    let sync_folder = || -> io::Result<()> { File::open(folder_of(&resolve(path)))?.sync_all() };
    file.sync_data().and_then(|()| sync_folder()).map_err(cannot("sync", path))
}

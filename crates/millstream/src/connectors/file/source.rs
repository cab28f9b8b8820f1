//! The source that users hold.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError};

use super::feed::Feed;
use super::open::WAY_ON;
use super::pipe::{Opener, Pipe};
use super::position::Position;
use super::tail::Tail;
use crate::BoxError;
use crate::connect::{Decoder, Intake, Source, SourceContext, SourceStatus};

/// A source of the records in a file or a pipe. Made by [`file::read`](super::read) and [`stdio`](crate::stdio).
///
/// - **Emits** each record as soon as its last byte is there.
/// - **Backpressures** by not reading.
/// - **Completes** at the end of the file, unless it is [followed](Self::follow).
///
/// A durable job goes on after its last commit, even if the file has been rotated since. If the bytes that it had read
/// are no longer there, it refuses to start. A pipe cannot be read twice: each run takes what comes.
#[must_use = "give it to `read`"]
pub struct FileSource<D> {
    path: PathBuf,
    feed: Feed<D>,
    follow: bool,
    /// Where the file system has what it reads, if that is known.
    pub(crate) file: Option<PathBuf>,
    input: Input,
}

enum Input {
    Path,
    Reader(Opener),
    File(Box<Tail>),
    Pipe(Pipe),
}

impl<D: Decoder> FileSource<D> {
    pub(super) fn of_path(path: PathBuf, decoder: D) -> Self {
        Self { file: Some(path.clone()), path, feed: Feed::new(decoder), follow: false, input: Input::Path }
    }

    pub(crate) fn of_reader(name: &str, reader: impl Read + Send + 'static, decoder: D) -> Self {
        Self {
            input: Input::Reader(Box::new(|| Ok(Box::new(reader)))),
            file: None,
            ..Self::of_path(name.into(), decoder)
        }
    }

    /// Waits for more at the end of the file, and goes on through rotations, until the job is stopped. A pipe
    /// ends when its writer closes it, either way.
    ///
    /// ```
    /// use millstream::{Config, Job, file, sink};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let log = folder.path().join("app.log");
    /// std::fs::write(&log, "old\n")?;
    /// let job = Job::new("tail");
    /// let (out, lines) = sink::channel(16);
    /// job.read("log", file::read_lines(&log).follow()).stream().write("out", out);
    /// let handle = job.start(Config::in_memory())?;
    ///
    /// std::fs::rename(&log, log.with_extension("log.1"))?;
    /// std::fs::write(&log, "new\n")?;
    /// assert_eq!(lines.recv().as_deref(), Some("old"));
    /// assert_eq!(lines.recv().as_deref(), Some("new"));
    ///
    /// handle.stop();
    /// handle.wait()?;
    /// # Ok::<(), millstream::BoxError>(())
    /// ```
    pub fn follow(mut self) -> Self {
        self.follow = true;
        self
    }

    /// A handle through which any thread can see how far this source has read.
    pub fn progress(&self) -> Progress {
        self.feed.progress.clone()
    }

    /// What opens the input, unless that is a regular file or nothing is there.
    fn opener(&mut self) -> Result<Option<Opener>, BoxError> {
        if let Input::Reader(open) = std::mem::replace(&mut self.input, Input::Path) {
            return Ok(Some(open));
        }
        let path = self.path.clone();
        match fs::metadata(&path) {
            Ok(found) if found.is_dir() => Err(format!("{} is a folder; name a file in it", path.display()).into()),
            Ok(found) if !found.is_file() => Ok(Some(Box::new(|| Ok(Box::new(File::open(path)?))))),
            _ => Ok(None),
        }
    }
}

impl<D: Decoder> Source for FileSource<D> {
    type Event = D::Event;
    type Position = Position<D::State>;

    fn another(&self) -> Option<Self> {
        let feed = self.feed.another().filter(|_| matches!(self.input, Input::Path))?;
        Some(Self { path: self.path.clone(), feed, follow: self.follow, file: self.file.clone(), input: Input::Path })
    }

    fn open(&mut self, position: Option<Self::Position>, context: &SourceContext) -> Result<(), BoxError> {
        let opener = self.opener()?;
        let stored = position.as_ref().and_then(|position| Some((position.read, position.trail?)));
        if let Some(position) = position {
            if position.offset() > 0 && stored.is_some() == opener.is_some() {
                let (was, is) = if stored.is_some() { ("file", "pipe") } else { ("pipe", "file") };
                return Err(format!(
                    "the last run read a {was} and {} is a {is}, so there is no telling what is new in it; give the \
                     same input, or {WAY_ON}",
                    self.path.display()
                )
                .into());
            }
            self.feed.restore(position);
            if opener.is_some() {
                self.feed.next_file();
            }
        }
        self.input = match opener {
            Some(open) => Input::Pipe(Pipe::start(&self.path, open, context.waker().clone())?),
            None => Input::File(Box::new(Tail::open(&self.path, stored, self.follow, context)?)),
        };
        context.input_files.lock().unwrap_or_else(PoisonError::into_inner).extend(self.file.clone());
        Ok(())
    }

    fn read(&mut self, intake: &mut Intake<D::Event>) -> Result<SourceStatus, BoxError> {
        match &mut self.input {
            Input::File(tail) => {
                tail.read(&mut self.feed, intake).inspect(|&status| intake.set_behind(status == SourceStatus::More))
            }
            Input::Pipe(pipe) => pipe.read(&mut self.feed, intake),
            Input::Path | Input::Reader(_) => Err("the source was read before it was opened".into()),
        }
    }

    fn position(&mut self) -> Self::Position {
        self.feed.position(match &self.input {
            Input::File(tail) => Some(tail.trail()),
            _ => None,
        })
    }

    fn lag(&mut self) -> Option<u64> {
        let Input::File(tail) = &self.input else { return None };
        self.feed.records_left(tail.length()?)
    }
}

impl<D> fmt::Debug for FileSource<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSource").field("path", &self.path).field("follow", &self.follow).finish_non_exhaustive()
    }
}

/// How far a [`FileSource`] has read, for a progress bar.
///
/// ```
/// use millstream::{Config, Job, format::Lines, stdio};
///
/// let source = stdio::reader("text", &b"one\ntwo\n"[..], Lines::new());
/// let progress = source.progress();
/// let job = Job::new("progress");
/// job.read("text", source).stream().discard();
/// job.run(Config::in_memory())?;
/// assert_eq!(progress.bytes(), 8);
/// # Ok::<(), millstream::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Progress(pub(super) Arc<AtomicU64>);

impl Progress {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// How many bytes of the current file have been decoded, by this run and earlier ones.
    pub fn bytes(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

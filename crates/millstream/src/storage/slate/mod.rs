//! The store as a SlateDB database in a local folder.
//!
//! Its async calls run on a runtime of its own, and callers wait on plain channels, so they may be inside any other.

mod objects;
mod watched;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{fs, io, iter, mem, thread};

use slatedb::config::{
    CompactionWorkerOptions, CompactorOptions, DbReaderOptions, GarbageCollectorDirectoryOptions,
    GarbageCollectorOptions, ScanOptions, Settings,
};
use slatedb::{Db, DbReader, DbReaderMode, WriteBatch};
use tokio::runtime::{Builder, Runtime};

use self::objects::Objects;
use self::watched::{FirstFailure, Watched};
use super::damaged;
use super::store::{Scan, Store};
use crate::model::{BoxError, Error, ErrorKind, Result};
use crate::schedule::lock;
use crate::state::Record;

/// Without a bound, SlateDB tries a failed request for ever.
const RETRIES: Option<u32> = Some(0);
/// A compactor that makes no progress would stall a flush for ever.
const WRITE_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a replaced file stays for the writer's own tasks. SlateDB's own default would let garbage pile up.
const GARBAGE_AGE: Duration = Duration::from_secs(30);
const SCAN_CHUNK_BYTES: usize = 1 << 18;

pub(super) struct Slate {
    folder: PathBuf,
    /// Opened by the first write. Opening changes the folder and starts background work, and a start that is refused
    /// or a job that is idle must do neither.
    writer: Mutex<Option<(Runtime, Db)>>,
    failure: FirstFailure,
}

impl Slate {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, writer: Mutex::new(None), failure: FirstFailure::default() }
    }

    fn open_writer(&self) -> Result<(Runtime, Db), BoxError> {
        remove_staging_files(&self.folder)?;
        let runtime =
            Builder::new_multi_thread().worker_threads(1).thread_name("millstream-store").enable_time().build()?;
        let objects = Arc::new(Watched(Objects::new(&self.folder)?, self.failure.clone()));
        let open = Db::builder("", objects).with_settings(settings()).with_db_cache_disabled().build();
        let db = runtime.block_on(self.failure.unless_failed(open))?;
        Ok((runtime, db))
    }

    fn failed(&self, cause: impl Into<BoxError>) -> Error {
        Error::new(ErrorKind::Io, format!("cannot write the store {}", self.folder.display())).because(cause)
    }
}

impl Store for Slate {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn scan(&self) -> Scan {
        let (sender, chunks) = mpsc::sync_channel(4);
        let folder = self.folder.clone();
        let reader = thread::spawn(move || read_all(&folder, &sender));
        let (mut reader, folder) = (Some(reader), self.folder.clone());
        let outcome = iter::from_fn(move || {
            let why = match reader.take()?.join() {
                Ok(outcome) => Error::caused(ErrorKind::Corrupt, outcome.err()?),
                Err(panic) => Error::panicked(&*panic),
            };
            Some(Err(damaged(&folder, format!("the store cannot be read ({why})"))))
        });
        Box::new(chunks.into_iter().flatten().map(Ok).chain(outcome))
    }

    fn write(&self, records: &[Record<'_>]) -> Result<()> {
        let mut batch = WriteBatch::new();
        for &(key, value) in records {
            match value {
                Some(value) => batch.put(key, value),
                None => batch.delete(key),
            }
        }
        let mut writer = lock(&self.writer);
        let (runtime, db) = match &mut *writer {
            Some(open) => open,
            closed => closed.insert(self.open_writer().map_err(|cause| self.failed(cause))?),
        };
        // It has no log of its own, so a write is safe only after a flush.
        let write = self.failure.unless_failed(async {
            db.write(batch).await?;
            db.flush().await
        });
        let outcome = runtime.block_on(async { tokio::time::timeout(WRITE_TIMEOUT, write).await });
        outcome.map_err(|cause| self.failed(cause))?.map_err(|cause| self.failed(cause))
    }

    fn close(&self) -> Result<()> {
        let Some((runtime, db)) = lock(&self.writer).take() else { return Ok(()) };
        runtime.block_on(self.failure.unless_failed(db.close())).map_err(|cause| self.failed(cause))
    }
}

fn settings() -> Settings {
    let poll = Duration::from_secs(1);
    let garbage = Some(GarbageCollectorDirectoryOptions {
        interval: Some(GARBAGE_AGE / 3),
        min_age: GARBAGE_AGE,
        dry_run: false,
    });
    Settings {
        wal_enabled: false,
        manifest_poll_interval: poll,
        l0_max_ssts: 16,
        object_store_max_retries: RETRIES,
        compactor_options: Some(CompactorOptions {
            poll_interval: poll,
            checkpoint_lifetime: GARBAGE_AGE,
            worker: Some(CompactionWorkerOptions { compactions_poll_interval: poll, ..Default::default() }),
            object_store_max_retries: RETRIES,
            ..Default::default()
        }),
        garbage_collector_options: Some(GarbageCollectorOptions {
            manifest_options: garbage,
            compacted_options: garbage,
            compactions_options: garbage,
            // They need a conditional update, which a local folder lacks. The folder's lock keeps other writers out.
            boundary_files_enabled: false,
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Sends everything in chunks, until nobody listens.
fn read_all(folder: &Path, chunks: &mpsc::SyncSender<Vec<(Vec<u8>, Vec<u8>)>>) -> Result<(), BoxError> {
    let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("millstream-scan").enable_time().build()?;
    let objects = Objects::new(folder)?;
    let _pin = objects.pin()?;
    objects.check_compactions()?;
    runtime.block_on(async {
        let options =
            DbReaderOptions { skip_wal_replay: true, object_store_max_retries: RETRIES, ..Default::default() };
        // In this mode a reader writes nothing, not even a checkpoint of its own.
        let builder = DbReader::builder("", Arc::new(objects)).with_reader_mode(DbReaderMode::FollowLatest);
        let reader = builder.with_options(options).with_db_cache_disabled().build().await?;
        // Without read-ahead a scan makes a request for each block.
        let options = ScanOptions { read_ahead_bytes: 4 << 20, ..Default::default() };
        let mut records = reader.scan_with_options(.., &options).await?;
        let (mut chunk, mut bytes) = (Vec::new(), 0);
        while let Some(record) = records.next().await? {
            bytes += record.key.len() + record.value.len();
            chunk.push((record.key.to_vec(), record.value.to_vec()));
            if bytes >= SCAN_CHUNK_BYTES {
                chunks.send(mem::take(&mut chunk))?;
                bytes = 0;
            }
        }
        Ok(chunks.send(chunk)?)
    })
}

/// A crash in the middle of an upload leaves a file named `NAME#1`, which the collector never sees.
fn remove_staging_files(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_staging_files(&entry.path())?;
        } else if entry.file_name().to_string_lossy().contains('#') {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

//! Files as sources and sinks.
//!
//! [`read`] takes a [`Decoder`] and [`write()`] an [`Encoder`]. The other functions are shorthands for the ones in
//! [`format`](crate::format).
//!
//! ```
//! use millstream::{Config, Job, file};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Order {
//!     account: String,
//!     quantity: i64,
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! # let (orders, sells) = (folder.path().join("orders.csv"), folder.path().join("sells.jsonl"));
//! std::fs::write(&orders, "Account;Quantity\nada;5\nbob;-2\n")?;
//!
//! let job = Job::new("sells");
//! job.read("orders", file::read_csv::<Order>(&orders))
//!     .stream()
//!     .filter(|order| order.quantity < 0)
//!     .write("sells", file::write_json_lines(&sells));
//! job.run(Config::in_memory())?;
//!
//! assert_eq!(std::fs::read_to_string(&sells)?, "{\"account\":\"bob\",\"quantity\":-2}\n");
//! # Ok::<(), millstream::BoxError>(())
//! ```

// `source` reads through `tail` (a regular file) or `pipe` (anything else) into a `feed`, which holds the decoder.
// `tail` has one `open` file at a time, asks `rotation` for the next, and is woken by `watch`.
// `sink` prepares bytes and `publisher` writes them. Both sides know a file by its `fingerprint`.
mod feed;
mod fingerprint;
mod open;
mod pipe;
mod position;
mod publisher;
mod rotation;
mod sink;
mod source;
mod tail;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

pub use self::position::Position;
pub use self::sink::FileSink;
pub use self::source::{FileSource, Progress};
use super::format::{Csv, JsonLines, Lines};
use crate::BoxError;
use crate::connect::Decoder;
#[cfg(doc)]
use crate::connect::Encoder;

/// Reads the file at `path` through `decoder`.
pub fn read<D: Decoder>(path: impl Into<PathBuf>, decoder: D) -> FileSource<D> {
    FileSource::of_path(path.into(), decoder)
}

/// Reads each line of a text file as a `String`. See [`Lines`].
pub fn read_lines(path: impl Into<PathBuf>) -> FileSource<Lines> {
    read(path, Lines::new())
}

/// Reads one JSON value from each line. See [`JsonLines`].
pub fn read_json_lines<T: DeserializeOwned + Send + 'static>(path: impl Into<PathBuf>) -> FileSource<JsonLines<T>> {
    read(path, JsonLines::new())
}

/// Reads the rows under a header. See [`Csv`].
pub fn read_csv<T: DeserializeOwned + Send + 'static>(path: impl Into<PathBuf>) -> FileSource<Csv<T>> {
    read(path, Csv::new())
}

/// Writes the file at `path` through `encoder`. A first start **replaces** a file that is already there.
pub fn write<E>(path: impl Into<PathBuf>, encoder: E) -> FileSink<E> {
    FileSink::new(path.into(), encoder)
}

/// Writes each event's `Display` form as a line. See [`Lines`].
pub fn write_lines(path: impl Into<PathBuf>) -> FileSink<Lines> {
    write(path, Lines::new())
}

/// Writes each event as a line of JSON. See [`JsonLines`].
pub fn write_json_lines<T>(path: impl Into<PathBuf>) -> FileSink<JsonLines<T>> {
    write(path, JsonLines::new())
}

/// Writes a header, and each event as a row. See [`Csv`].
pub fn write_csv<T>(path: impl Into<PathBuf>) -> FileSink<Csv<T>> {
    write(path, Csv::new())
}

/// Adds the action and the path to an error from the system, and keeps its kind.
fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> BoxError {
    move |error| io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display())).into()
}

/// The folder that holds `path`.
fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

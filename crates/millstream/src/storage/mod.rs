//! What outlives the process: the log, the store, the folder that holds them, and savepoints.
//!
//! A commit is one append to the log. In the background, full segments of the log are folded into the store and then
//! removed. `docs/formats.md` gives the bytes. Depends on `commit` and the layers below it.

mod disk;
mod folder;
mod journal;
pub(crate) mod log;
pub(crate) mod savepoint;
mod slate;
mod snapshot;
mod store;
mod trimmer;

use std::path::Path;

#[cfg(test)]
pub(crate) use disk::{Disk, DiskFile};
pub(crate) use folder::Folder;
pub(crate) use journal::{Storage, Tuning};
pub(crate) use snapshot::Snapshot;
#[cfg(test)]
pub(crate) use store::{Scan, Store};

use crate::model::{Error, ErrorKind};

/// A refusal that names the file and the cause.
fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    let way_on = "Nothing was changed. Restore the state folder from a backup, or start a new one from a savepoint";
    Error::new(ErrorKind::Corrupt, format!("{}: {why}. {way_on}", path.display()))
}

/// Refuses a format that this release does not know.
fn check_format(path: &Path, found: u32, known: u32) -> Result<(), Error> {
    if (1..=known).contains(&found) {
        return Ok(());
    }
    let why = format!("it has format {found}, and this release reads up to format {known}. Run a newer release");
    Err(Error::new(ErrorKind::State, format!("{}: {why}", path.display())))
}

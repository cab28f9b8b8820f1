//! What a file source stores in a commit.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;

/// How far a [`FileSource`](super::FileSource) has read. `S` is its decoder's state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position<S> {
    pub(super) version: Version,
    pub(super) read: Fingerprint,
    /// A pipe has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) trail: Option<Trail>,
    pub(super) state: S,
}

impl<S> Position<S> {
    /// How many bytes of the current file have been decoded.
    pub fn offset(&self) -> u64 {
        self.read.len()
    }

    /// The decoder's state after those bytes.
    pub fn state(&self) -> &S {
        &self.state
    }
}

/// Hints for finding a file after a rotation. They choose among files with the right content, and prove nothing alone.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Trail {
    /// The file that is being read.
    pub(super) file: FileId,
    /// The file that was last read under the source's own path.
    pub(super) live: FileId,
    /// When the newest rotated file had been written, as seen when this one was opened.
    pub(super) since: u64,
}

/// An inode's number, and its time of birth where the file system keeps one, for numbers are soon used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileId(u64, u64);

impl FileId {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Self(metadata.ino(), nanos(metadata.created()))
    }

    pub(super) fn born(self) -> u64 {
        self.1
    }
}

/// A file's time in nanoseconds since 1970, or 0 if it has none.
pub(super) fn nanos(time: std::io::Result<SystemTime>) -> u64 {
    time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |age| age.as_nanos() as u64)
}

/// Is stored as the version of this folder's formats, and does not decode from any other.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(super) struct Version;

impl From<Version> for u32 {
    fn from(_: Version) -> u32 {
        1
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(stored: u32) -> Result<Self, String> {
        let known = u32::from(Self);
        if stored == known {
            return Ok(Self);
        }
        Err(format!("a file's position has version {stored}, and this program reads version {known}; use a newer one"))
    }
}

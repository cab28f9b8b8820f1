//! Finds a rotated file, and the ones that came after it, among the files beside the source's path.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::fingerprint::Fingerprint;
use super::position::{FileId, Trail, nanos};
use super::{cannot, folder_of};
use crate::BoxError;

const COMPRESSED: [&str; 6] = [".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip"];
const BACKUP: [&str; 3] = ["~", ".bak", ".orig"];

/// The regular files in the folder of a source's path, at one moment, from the oldest to the newest.
pub(super) struct Folder {
    live: PathBuf,
    entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub(super) path: PathBuf,
    id: FileId,
    len: u64,
    modified: u64,
    rotation: Option<Rotation>,
}

/// Files may grow between two looks at a folder that nobody is rotating.
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, self.id) == (&other.path, other.id)
    }
}

/// What a name such as `app.log.2`, `app.log-20250131.gz` or `app-2025-01-31.log` says of its place in the order.
#[derive(Debug, PartialEq)]
struct Rotation {
    /// Names of one scheme differ only in their numbers.
    scheme: String,
    numbers: Vec<u64>,
    dated: bool,
    compressed: bool,
}

impl Rotation {
    fn of(name: &str, live: &str) -> Option<Self> {
        let plain = COMPRESSED.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
        let (stem, extension) = live.split_at(live.rfind('.').unwrap_or(live.len()));
        let (tag, side) = match plain.strip_prefix(live) {
            Some(tag) => (tag, '>'),
            None => (plain.strip_prefix(stem)?.strip_suffix(extension)?, '<'),
        };
        let is_mark = |c| matches!(c, '.' | '-' | '_' | ':' | 'T' | 'Z');
        let runs = || tag.split(is_mark).filter(|run| !run.is_empty());
        let numbers: Vec<u64> = runs().map(|run| run.parse().ok()).collect::<Option<_>>()?;
        let separator = tag.chars().next().filter(|&c| is_mark(c) && !numbers.is_empty())?;
        let dated = runs().map(str::len).sum::<usize>() >= 6;
        Some(Self { scheme: format!("{side}{separator}{dated}"), numbers, dated, compressed: plain != name })
    }

    /// `orders-2.csv` may well be other data than `orders.csv`. It counts only if our own file got such a name.
    fn is_plain_to_see(&self) -> bool {
        self.dated || self.scheme.starts_with('>')
    }
}

impl Folder {
    pub(super) fn list(path: &Path) -> Result<Self, BoxError> {
        let live = resolve(path);
        let folder = folder_of(&live);
        let listing = match fs::read_dir(folder) {
            Ok(listing) => Some(listing),
            // A file can be readable in a folder that is not. It is then the only one that can be found.
            Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => None,
            Err(error) => return Err(cannot("list", folder)(error)),
        };
        let live_name = name_of(&live);
        let mut entries = Vec::new();
        for entry in listing.into_iter().flatten() {
            let entry = entry.map_err(cannot("list", folder))?;
            let path = entry.path();
            let name = name_of(&path);
            if let Some(metadata) = entry.metadata().ok().filter(|metadata| metadata.is_file() && name != live_name) {
                let (id, len, modified) = (FileId::of(&metadata), metadata.len(), nanos(metadata.modified()));
                entries.push(Entry { rotation: Rotation::of(&name, &live_name), path, id, len, modified });
            }
        }
        // Of two files with one time, `.2` is older than `.1`.
        entries.sort_by(|a, b| a.modified.cmp(&b.modified).then_with(|| b.path.cmp(&a.path)));
        Ok(Self { live, entries })
    }

    /// Whether the rotated files have the names that they had in `earlier`.
    pub(super) fn is_as(&self, earlier: &Self) -> bool {
        let rotated = |folder: &Self| folder.entries.iter().filter(|entry| entry.rotation.is_some()).count();
        rotated(self) == rotated(earlier)
            && self.entries.iter().all(|entry| entry.rotation.is_none() || earlier.entries.contains(entry))
    }

    /// When the newest rotated file was last written.
    pub(super) fn newest(&self) -> u64 {
        self.rotated().map(|entry| entry.modified).max().unwrap_or(0)
    }

    pub(super) fn by_id(&self, id: FileId) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == id)
    }

    /// The file of `trail` under a new name, or a copy of it that a rotation has made since it was opened.
    pub(super) fn moved(&self, read: &Fingerprint, trail: &Trail) -> Option<(File, PathBuf)> {
        // With no bytes and no time of birth to go by, the number may be that of any new file.
        let is_sure = |entry: &&Entry| read.len() > 0 || entry.id.born() > 0 || entry.rotation.is_some();
        let copies = self.rotated().filter(|entry| entry.modified > trail.since && entry.is_readable());
        first_with(read, self.by_id(trail.file).filter(is_sure).into_iter().chain(copies))
    }

    /// Any file with a related name that starts with the bytes read.
    pub(super) fn copy(&self, read: &Fingerprint) -> Option<(File, PathBuf)> {
        let live = name_of(&self.live);
        let is_related = |entry: &&Entry| entry.rotation.is_some() || name_of(&entry.path).starts_with(&live);
        let related = self.entries.iter().rev().filter(is_related).filter(|entry| !is_backup(&entry.path));
        first_with(read, related.filter(|_| read.len() > 0))
    }

    /// The oldest file with content that was rotated after `ours`.
    pub(super) fn after(&self, ours: &fs::Metadata) -> Result<Option<&Entry>, BoxError> {
        let (id, modified) = (FileId::of(ours), nanos(ours.modified()));
        let later = match self.by_id(id).and_then(|ours| ours.rotation.as_ref()) {
            Some(ours) => self.later_by_name(ours),
            None => {
                let mut later = self.rotated().filter(|entry| entry.modified > modified && entry.id != id).peekable();
                // Some programs give the packed copy of our own file a new time.
                later.next_if(|entry| entry.unpacked_len() == Some(ours.len() as u32));
                later.collect()
            }
        };
        match later.into_iter().find(|entry| entry.len > 0) {
            Some(entry) if !entry.is_readable() => Err(format!(
                "{} was rotated and compressed before it was read; unpack it there and start again",
                entry.path.display()
            )
            .into()),
            next => Ok(next),
        }
    }

    /// Refuses a hole in the numbers between our file and the live one.
    pub(super) fn check_none_missing(&self, id: FileId) -> Result<(), BoxError> {
        let Some((path, ours, mut last)) = self.numbered(id) else { return Ok(()) };
        let family = self.family(ours);
        let numbers = self.later_by_name(ours).into_iter().filter_map(|entry| entry.rotation.as_ref()?.numbers.first());
        // Numbers that count down end at 1 or 0. One file alone may not show which way they count.
        let live = (!self.counts_up(&family) && (family.len() > 1 || ours.is_plain_to_see())).then_some(&0);
        for &next in numbers.chain(live) {
            if last.abs_diff(next) > 1 {
                let missing = if next > last { last + 1 } else { last - 1 };
                return Err(format!(
                    "the input was rotated to {}, and the later file with number {missing} is missing; put it back, or \
                     put an empty file in its place to go on without it",
                    path.display()
                )
                .into());
            }
            last = next;
        }
        Ok(())
    }

    /// Only their times say that numbers count up, and the times of copies may say so falsely.
    pub(super) fn check_order_of_copies(&self, id: FileId) -> Result<(), BoxError> {
        match self.numbered(id) {
            Some((path, ours, _)) if self.counts_up(&self.family(ours)) => Err(format!(
                "{} is a copy, so the order of the rotated files is not known; give the newest the lowest number, and \
                 `touch` it",
                path.display()
            )
            .into()),
            _ => Ok(()),
        }
    }

    pub(super) fn is_rotated(&self, path: &Path) -> bool {
        self.entries.iter().any(|entry| entry.path == path && entry.rotation.is_some())
    }

    fn numbered(&self, id: FileId) -> Option<(&Path, &Rotation, u64)> {
        let Entry { path, rotation: Some(ours), .. } = self.by_id(id)? else { return None };
        let (&[number], false) = (&ours.numbers[..], ours.dated) else { return None };
        Some((path, ours, number))
    }

    fn rotated(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.rotation.as_ref().is_some_and(Rotation::is_plain_to_see))
    }

    /// The files that are named as ours is, by number. Of a packed one and its plain twin, only the latter.
    fn family(&self, ours: &Rotation) -> Vec<(&Rotation, &Entry)> {
        let mut family: Vec<(&Rotation, &Entry)> = (self.entries.iter())
            .filter_map(|entry| Some((entry.rotation.as_ref().filter(|it| it.scheme == ours.scheme)?, entry)))
            .collect();
        family.sort_by_key(|(rotation, _)| (&rotation.numbers, rotation.compressed));
        family.dedup_by(|(a, _), (b, _)| a.numbers == b.numbers);
        family
    }

    /// Most programs give the newest file the lowest number. Believe the opposite only if both times say so.
    fn counts_up(&self, family: &[(&Rotation, &Entry)]) -> bool {
        // A file that was unpacked by hand is as old as its twin.
        let written = |of: &Rotation| {
            let is_twin = |it: &Rotation| (&it.scheme, &it.numbers) == (&of.scheme, &of.numbers);
            self.entries.iter().filter(|entry| entry.rotation.as_ref().is_some_and(is_twin)).map(|it| it.modified).min()
        };
        family.first().zip(family.last()).is_some_and(|((low_name, low), (high_name, high))| {
            written(low_name) < written(high_name) && (low.id.born() < high.id.born() || low.id.born() == 0)
        })
    }

    /// Names give the order, because times are coarse and a late write moves them.
    fn later_by_name(&self, ours: &Rotation) -> Vec<&Entry> {
        let mut family = self.family(ours);
        if !ours.dated && !self.counts_up(&family) {
            family.reverse();
        }
        family.into_iter().skip_while(|(it, _)| it.numbers != ours.numbers).skip(1).map(|(_, entry)| entry).collect()
    }
}

impl Entry {
    fn is_readable(&self) -> bool {
        !self.rotation.as_ref().is_some_and(|rotation| rotation.compressed)
    }

    /// A gzip file ends in the low 32 bits of that.
    fn unpacked_len(&self) -> Option<u32> {
        let (file, mut end) = (File::open(&self.path).ok().filter(|_| name_of(&self.path).ends_with(".gz"))?, [0; 4]);
        file.read_exact_at(&mut end, self.len.checked_sub(4)?).ok().map(|()| u32::from_le_bytes(end))
    }
}

/// A file that cannot be opened or read is not found, which the caller reports.
fn first_with<'a>(read: &Fingerprint, entries: impl Iterator<Item = &'a Entry>) -> Option<(File, PathBuf)> {
    entries.filter(|entry| entry.len >= read.len()).find_map(|entry| {
        let file = File::open(&entry.path).ok()?;
        read.starts(&file).ok()?.then(|| (file, entry.path.clone()))
    })
}

/// Whether an editor would give this name to the old version of a file.
pub(super) fn is_backup(path: &Path) -> bool {
    BACKUP.iter().any(|ending| name_of(path).ends_with(ending))
}

/// Where `path` leads if it is a link, even while nothing is there.
pub(super) fn resolve(path: &Path) -> PathBuf {
    match fs::read_link(path) {
        Ok(target) => path.canonicalize().unwrap_or_else(|_| folder_of(path).join(target)),
        Err(_) => path.to_owned(),
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_and_dates_make_a_rotated_name() {
        for name in ["app.log.1", "app.log.12.gz", "app.log-20250131", "app-2025-01-31T10.log", "app.3.log"] {
            assert!(Rotation::of(name, "app.log").is_some(), "{name}");
        }
        for name in
            ["app.log", "app.log.gz", "app.log.out", "app2.log", "app.log1", "app-eu.log", "app.log.", "b.log.1"]
        {
            assert_eq!(Rotation::of(name, "app.log"), None, "{name}");
        }
    }
}

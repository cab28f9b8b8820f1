//! Wakes a worker when something changes in a followed file's folder.

use std::path::Path;
use std::task::Waker;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::folder_of;
use super::position::FileId;
use super::rotation::resolve;
use crate::BoxError;

pub(super) struct Watch {
    watcher: RecommendedWatcher,
    folders: Vec<FileId>,
}

impl Watch {
    pub(super) fn start(path: &Path, waker: Waker) -> Result<Self, BoxError> {
        // Opening and reading are left out, or the source would wake itself. An error wakes it too: it stands for
        // changes that were missed.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| waker.wake_by_ref(), config).map_err(refusal(path))?;
        let mut watch = Self { watcher, folders: Vec::new() };
        watch.cover(path)?;
        Ok(watch)
    }

    /// Watches the folder of `path` and, if that is a link, the folder that it now leads to. For one that is gone, it
    /// watches the nearest above. Says whether one is new.
    pub(super) fn cover(&mut self, path: &Path) -> Result<bool, BoxError> {
        let known = self.folders.len();
        for folder in [folder_of(path), folder_of(&resolve(path))] {
            let folder = std::path::absolute(folder).map_err(super::cannot("follow", path))?;
            let found = |above: &Path| Some((above.canonicalize().ok()?, FileId::of(&above.metadata().ok()?)));
            for (folder, id) in folder.ancestors().filter_map(found) {
                if self.folders.contains(&id) {
                    break;
                }
                match self.watcher.watch(&folder, RecursiveMode::NonRecursive) {
                    Err(_) if !folder.exists() => continue,
                    outcome => outcome.map_err(refusal(path))?,
                }
                self.folders.push(id);
                break;
            }
        }
        Ok(self.folders.len() > known)
    }
}

fn refusal(path: &Path) -> impl Fn(notify::Error) -> String {
    move |error| format!("cannot watch {} for changes: {error}", path.display())
}

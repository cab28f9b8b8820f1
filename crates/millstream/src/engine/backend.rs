//! The journal that a [`Config`] asks for.

use super::Config;
use crate::commit::{History, Journal, Volatile};
use crate::model::Result;
use crate::schedule::Actor;
#[cfg(feature = "store")]
use crate::storage::{Folder, Tuning, savepoint::Savepoint};

pub(super) struct Backend {
    pub(super) journal: Box<dyn Journal>,
    /// It ends when the journal is dropped.
    pub(super) background: Option<Box<dyn Actor>>,
}

pub(super) fn open(job: &str, config: &Config) -> Result<Backend> {
    #[cfg(feature = "store")]
    if let Some(path) = &config.folder {
        let (journal, trimmer) = Folder::claim(path, job, config.savepoint.as_deref())?.storage.open(Tuning::DEFAULT);
        return Ok(Backend { journal, background: Some(trimmer) });
    }
    Ok(Backend { journal: Box::new(Volatile::new(history(job, config)?)), background: None })
}

/// What a start would go on from. Reading it takes no lock and changes nothing.
#[cfg(feature = "store")]
pub(super) fn history(job: &str, config: &Config) -> Result<Option<History>> {
    let savepoint = config.savepoint.as_deref().map(Savepoint::open).transpose()?;
    if let Some(path) = &config.folder
        && let Some(folder) = Folder::inspect(path)?
    {
        folder.check(path, job, savepoint.as_ref())?;
        return Ok(Some(Box::new(move |load| folder.storage.snapshot()?.replay(load))));
    }
    Ok(savepoint.map(|savepoint| -> History {
        Box::new(|load| {
            savepoint.read(|lot| lot.into_iter().try_for_each(|(key, value)| load(key, value.unwrap_or_default())))
        })
    }))
}

#[cfg(not(feature = "store"))]
pub(super) fn history(_: &str, _: &Config) -> Result<Option<History>> {
    Ok(None)
}

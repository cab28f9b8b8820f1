//! A store whose writes are atomic, and may fail before or after they take effect.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::dice::Life;
use crate::model::{Error, ErrorKind, Result};
use crate::schedule::lock;
use crate::state::Record;
use crate::storage::{Scan, Store};

pub(super) type Records = BTreeMap<Vec<u8>, Vec<u8>>;

pub(super) struct SimStore {
    pub(super) records: Arc<Mutex<Records>>,
    pub(super) life: Life,
}

impl SimStore {
    fn risk(&self) -> Result<()> {
        self.life.risk().map_err(|cause| Error::caused(ErrorKind::Io, cause))
    }
}

impl Store for SimStore {
    fn path(&self) -> &Path {
        Path::new("store")
    }

    fn scan(&self) -> Scan {
        Box::new(lock(&self.records).clone().into_iter().map(Ok).chain(self.risk().err().map(Err)))
    }

    fn write(&self, records: &[Record<'_>]) -> Result<()> {
        self.risk()?;
        for &(key, value) in records {
            match value {
                Some(value) => lock(&self.records).insert(key.to_vec(), value.to_vec()),
                None => lock(&self.records).remove(key),
            };
        }
        self.risk()
    }

    fn close(&self) -> Result<()> {
        self.risk()
    }
}

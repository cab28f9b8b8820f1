//! A journal that keeps the latest record of each key in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use uuid::Uuid;

use crate::commit::{Commit, Journal, Load, Output};
use crate::model::{CommitId, Result};
use crate::schedule::lock;
use crate::state::Changes;

#[derive(Clone)]
pub(super) struct MemoryJournal {
    records: Arc<Mutex<BTreeMap<Vec<u8>, Vec<u8>>>>,
    next: CommitId,
}

impl MemoryJournal {
    pub(super) fn new() -> Self {
        Self { records: Arc::default(), next: CommitId { job: Uuid::new_v4(), number: 1 } }
    }
}

impl Journal for MemoryJournal {
    fn stores(&self) -> bool {
        true
    }

    fn recover(&mut self, load: Load<'_>) -> Result<Vec<Output>> {
        lock(&self.records).iter().try_for_each(|(key, value)| load(key, value)).map(|()| Vec::new())
    }

    fn next_id(&self) -> CommitId {
        self.next
    }

    fn append(&mut self, commit: Commit) -> Result<()> {
        let mut records = lock(&self.records);
        for changes in &commit.changes {
            let read = Changes::read(changes.as_bytes(), |(key, value)| match value {
                Some(value) => drop(records.insert(key.to_vec(), value.to_vec())),
                None => drop(records.remove(key)),
            });
            read.expect("the workers wrote whole records");
        }
        self.next.number += 1;
        Ok(())
    }
}

//! The store: each key's latest value as of some commit, behind a trait of our own.

use std::path::Path;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{check_format, damaged};
use crate::model::{self, Result};
use crate::state::Record;

/// Keys and values in the order of the keys, all as of one moment.
pub(crate) type Scan = Box<dyn Iterator<Item = Result<(Vec<u8>, Vec<u8>)>>>;

pub(crate) trait Store: Send + Sync {
    fn path(&self) -> &Path;

    /// Reads everything and changes nothing, also while another process writes.
    fn scan(&self) -> Scan;

    /// Writes all of `records` or none. When it returns they survive any crash.
    fn write(&self, records: &[Record<'_>]) -> Result<()>;

    /// Ends the background work that a write may have started.
    fn close(&self) -> Result<()>;
}

/// The store's own record: whose it is, and how much of the log it holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Label {
    format: u32,
    job: Uuid,
    pub(super) commit: u64,
}

impl Label {
    const FORMAT: u32 = 1;
    /// Too short for the key of any other record, and sorts before them all.
    const KEY: &[u8] = &[0];

    /// Writes `records` and says, in the same write, that the store holds everything up to `commit`.
    pub(super) fn write(store: &dyn Store, job: Uuid, commit: u64, records: Vec<Record<'_>>) -> Result<()> {
        let (mut label, mut records) = (Vec::new(), records);
        model::encode(&Self { format: Self::FORMAT, job, commit }, &mut label).expect("a label is plain data");
        records.push((Self::KEY, Some(&label)));
        store.write(&records)
    }

    /// Takes the label off the front of a scan, and checks that the store is `job`'s.
    pub(super) fn read(store: &dyn Store, scan: &mut Scan, job: Uuid) -> Result<Self> {
        let first = scan.next().transpose()?.filter(|(key, _)| key == Self::KEY);
        let (_, bytes) = first.ok_or_else(|| damaged(store.path(), "the store is empty, or its label is lost"))?;
        let label: Self = model::decode(&bytes).map_err(|why| damaged(store.path(), format!("its label: {why}")))?;
        check_format(store.path(), label.format, Self::FORMAT)?;
        if label.job != job {
            return Err(damaged(
                store.path(),
                format!("this store is that of another job, {}, not of {job}", label.job),
            ));
        }
        Ok(label)
    }
}

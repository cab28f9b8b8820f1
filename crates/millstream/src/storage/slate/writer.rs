//! The database while it is open to write, with threads for its flushes, compactions and garbage.

use std::sync::Arc;
use std::time::Duration;

use slatedb::bytes::BytesMut;
use slatedb::config::Settings;
use slatedb::{Db, DbStatus, WriteBatch};
use tokio::sync::watch;

use super::floors;
use super::lanes::Lanes;
use super::objects::Objects;
use super::reads::Views;
use super::settings;
use super::view::View;
use super::watched::{FirstFailure, Watched};
use crate::model::BoxError;
use crate::schedule::Signal;
use crate::state::Record;
use crate::storage::threads::Threads;

/// A compactor that makes no progress would stall a flush for ever.
const TIMEOUT: Duration = Duration::from_secs(600);
/// A write takes some 400 bytes for each record, however small, and one commit may have changed all of a cache.
const TIERED_LOT: usize = if cfg!(test) { 1 << 13 } else { 1 << 16 };
/// Records share allocations of this size. It is small because a key that the manifest keeps holds on to all of one.
const CHUNK_BYTES: usize = 32 << 10;

pub(super) struct Writer {
    /// Taken by the drop.
    threads: Option<Threads>,
    db: Db,
    failure: FirstFailure,
    outlook: Outlook,
    /// From the first write on, if state is tiered.
    lanes: Option<Lanes>,
}

/// What keeps the view of tiered state up with the database.
#[derive(Clone)]
struct Outlook {
    status: watch::Receiver<DbStatus>,
    objects: Arc<Objects>,
    views: Option<Views>,
}

impl Outlook {
    /// The manifest is taken under the view's lock, so the view never goes back.
    fn refresh(&self) {
        let renew = |view: &mut Option<Arc<View>>| {
            *view = Some(Arc::new(View::new(&self.status.borrow().current_manifest, &self.objects, view.as_deref())));
        };
        self.views.iter().for_each(|views| views.send_modify(renew));
    }

    async fn follow(mut self, on_loss: Arc<Signal>) {
        while self.status.borrow_and_update().close_reason.is_none() {
            self.refresh();
            if self.status.changed().await.is_err() {
                break;
            }
        }
        on_loss.raise();
    }
}

impl Writer {
    /// `on_loss` is raised when it [is lost](Self::is_lost).
    pub(super) fn open(
        objects: Objects,
        settings: Settings,
        views: Option<Views>,
        on_loss: Arc<Signal>,
    ) -> Result<Self, BoxError> {
        objects.remove_staging_files()?;
        // Tiered state writes all the time, and with one thread a flush and a compaction would wait for each other.
        let count = if views.is_some() { 2 } else { 1 };
        let (threads, failure) = (Threads::start("millstream-store", count)?, FirstFailure::default());
        let builder = Db::builder("", Arc::new(Watched(objects.clone(), failure.clone())))
            .with_settings(settings)
            .with_filter_policies(vec![settings::filter()])
            .with_db_cache_disabled();
        let db = threads.wait(failure.unless_failed(builder.build()))?;
        let outlook = Outlook { status: db.subscribe(), objects: Arc::new(objects), views };
        outlook.refresh();
        threads.spawn(outlook.clone().follow(on_loss));
        Ok(Self { threads: Some(threads), db, failure, outlook, lanes: None })
    }

    /// Whether another process has opened the store since, or the background work has failed.
    pub(super) fn is_lost(&self) -> bool {
        self.outlook.status.borrow().close_reason.is_some()
    }

    /// Fails with the cause if it is lost.
    pub(super) fn check(&self) -> Result<(), BoxError> {
        self.wait(self.db.flush())
    }

    pub(super) fn write(&mut self, records: &[Record<'_>]) -> Result<(), BoxError> {
        let Some(views) = self.outlook.views.clone() else {
            // Nothing here keeps them true.
            return self.write_at_once([(floors::KEY, None)].iter().chain(records));
        };
        let view = || views.borrow().clone().expect("a writer that is open has a view");
        let mut lanes = match self.lanes.take() {
            Some(lanes) => lanes,
            None => Lanes::new(self.threads().wait(view().floors())?.clone()),
        };
        for lot in records.chunks(TIERED_LOT) {
            let (mut needed, changed) =
                (Vec::from_iter(lot.iter().copied().filter(|&record| lanes.admit(record))), lanes.take_changed());
            needed.extend(changed.as_ref().map(|changed| (floors::KEY, Some(changed.as_bytes()))));
            if !needed.is_empty() {
                self.write_at_once(needed.iter())?;
            }
            // The floors are true without it, and the next write tries again.
            if lanes.is_due()
                && let Err(cause) = self.threads().wait(lanes.survey(&view()))
            {
                tracing::debug!("cannot look for the store's floors: {cause}");
            }
        }
        self.lanes = Some(lanes);
        Ok(())
    }

    fn write_at_once<'a>(&self, records: impl Iterator<Item = &'a Record<'a>>) -> Result<(), BoxError> {
        let (mut batch, mut chunk) = (WriteBatch::new(), BytesMut::with_capacity(CHUNK_BYTES));
        let mut copy = |bytes: &[u8]| {
            chunk.extend_from_slice(bytes);
            chunk.split().freeze()
        };
        for &(key, value) in records {
            match value {
                Some(value) => batch.put_bytes(copy(key), copy(value)),
                None => batch.delete(key),
            }
        }
        // It has no log of its own, so a write is safe only after a flush.
        self.wait(async {
            let sequence = self.db.write(batch).await?.seqnum();
            self.db.flush().await?;
            let is_listed = self.outlook.status.borrow().current_manifest.last_l0_seq() >= sequence;
            if is_listed { Ok(()) } else { Err(slatedb::Error::internal("a flush is not in the manifest".into())) }
        })?;
        self.outlook.refresh();
        Ok(())
    }

    /// The view then outlives this writer. Its tables stay until a later writer collects them, which renews it first.
    pub(super) fn leave_view(&mut self) {
        self.outlook.views = None;
    }

    pub(super) fn close(self) -> Result<(), BoxError> {
        self.wait(self.db.close())
    }

    fn wait(&self, work: impl Future<Output = Result<(), slatedb::Error>> + Send) -> Result<(), BoxError> {
        self.threads().wait(async { tokio::time::timeout(TIMEOUT, self.failure.unless_failed(work)).await })?
    }

    fn threads(&self) -> &Threads {
        self.threads.as_ref().expect("it is taken only by the drop")
    }
}

impl Drop for Writer {
    /// The folder's lock is given up next.
    fn drop(&mut self) {
        self.threads.take().into_iter().for_each(Threads::end);
        self.outlook.views.iter().for_each(|views| _ = views.send_replace(None));
    }
}

//! The store's folder, watched for a write that fails.
//!
//! SlateDB tries a failed flush again for ever, whatever its settings say, and keeps a compactor's errors to itself. On
//! a full disk the job would hang and name no cause.

use std::fmt;
use std::ops::Range;
use std::pin::pin;

use async_trait::async_trait;
use futures::future::{self, Either};
use futures::stream::BoxStream;
use slatedb::bytes::Bytes;
use slatedb::object_store::path::Path;
use slatedb::object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};
use tokio::sync::watch;

use super::objects::Objects;
use crate::model::BoxError;

/// The cause of the first write that failed.
#[derive(Clone, Debug, Default)]
pub(super) struct FirstFailure(watch::Sender<Option<String>>);

impl FirstFailure {
    /// Does `work`, unless a write has failed or fails meanwhile.
    pub(super) async fn unless_failed<T>(
        &self,
        work: impl Future<Output = Result<T, slatedb::Error>>,
    ) -> Result<T, BoxError> {
        let mut failures = self.0.subscribe();
        let failure = async { failures.wait_for(Option::is_some).await.map(|cause| cause.clone().unwrap_or_default()) };
        match future::select(pin!(failure), pin!(work)).await {
            Either::Left((cause, _)) => Err(cause?.into()),
            Either::Right((done, _)) => self.0.borrow().clone().map_or_else(|| Ok(done?), |cause| Err(cause.into())),
        }
    }

    /// The other kinds of error, such as a name that is taken, are part of SlateDB's protocol.
    fn note<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(error @ Error::Generic { .. }) = &result {
            let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| (*error).source()).last();
            self.0.send_modify(|first| *first = first.take().or(root.map(ToString::to_string)));
        }
        result
    }
}

#[derive(Debug)]
pub(super) struct Watched<T>(pub(super) T, pub(super) FirstFailure);

impl fmt::Display for Watched<Objects> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Watched<Objects> {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.1.note(self.0.put_opts(location, payload, options).await)
    }

    async fn put_multipart_opts(&self, at: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        let upload = self.1.note(self.0.put_multipart_opts(at, options).await)?;
        Ok(Box::new(Watched(upload, self.1.clone())))
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.1.note(self.0.copy_opts(from, to, options).await)
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.0.get_opts(location, options).await
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.get_ranges(location, ranges).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }
}

#[async_trait]
impl MultipartUpload for Watched<Box<dyn MultipartUpload>> {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (part, failure) = (self.0.put_part(data), self.1.clone());
        Box::pin(async move { failure.note(part.await) })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.1.note(self.0.complete().await)
    }

    async fn abort(&mut self) -> Result<()> {
        self.0.abort().await
    }
}

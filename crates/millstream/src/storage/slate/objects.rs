//! The store's folder as SlateDB sees it, with what SlateDB lacks.
//!
//! Its tables have checksums, but the files that list them do not: one flipped bit there would silently bring back old
//! state. And a reader that writes nothing cannot keep the collector from the tables that it has yet to read.

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::{fmt, io};

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use slatedb::bytes::Bytes;
use slatedb::object_store::local::LocalFileSystem;
use slatedb::object_store::path::Path;
use slatedb::object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::model::BoxError;

const COMPACTIONS: &str = "compactions";

#[derive(Debug)]
pub(super) struct Objects {
    files: LocalFileSystem,
    folder: PathBuf,
}

impl Objects {
    pub(super) fn new(folder: &std::path::Path) -> Result<Self> {
        Ok(Self { files: LocalFileSystem::new_with_prefix(folder)?.with_fsync(true), folder: folder.to_owned() })
    }

    /// No process deletes anything until the result is dropped.
    pub(super) fn pin(&self) -> io::Result<File> {
        let folder = File::open(&self.folder)?;
        folder.lock_shared().map(|()| folder)
    }

    /// Checks the one file that only a writer reads.
    pub(super) fn check_compactions(&self) -> Result<(), BoxError> {
        let paths = fs::read_dir(self.folder.join(COMPACTIONS)).into_iter().flatten().flatten().map(|file| file.path());
        let newest = paths.filter(|path| path.extension().is_some_and(|ending| ending == COMPACTIONS)).max();
        newest.map_or(Ok(()), |path| checked(fs::read(&path)?.into(), path.display()).map(drop))
    }
}

fn is_list(location: &Path) -> bool {
    matches!(location.extension(), Some("manifest" | COMPACTIONS))
}

/// The bytes before the checksum.
fn checked(bytes: Bytes, name: impl fmt::Display) -> Result<Bytes, BoxError> {
    match bytes.split_last_chunk() {
        Some((content, &sum)) if crc32fast::hash(content) == u32::from_le_bytes(sum) => Ok(bytes.slice_ref(content)),
        _ => Err(format!("{name} fails its checksum").into()),
    }
}

impl fmt::Display for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Objects {
    async fn put_opts(&self, location: &Path, mut payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        if is_list(location) {
            let content = Bytes::from(payload);
            payload = [&content[..], &crc32fast::hash(&content).to_le_bytes()].concat().into();
        }
        self.files.put_opts(location, payload, options).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let is_checked = is_list(location) && !options.head;
        let found = self.files.get_opts(location, options).await?;
        if !is_checked {
            return Ok(found);
        }
        let (meta, attributes, extensions) = (found.meta.clone(), found.attributes.clone(), found.extensions.clone());
        let content =
            checked(found.bytes().await?, location).map_err(|source| Error::Generic { store: "local", source })?;
        let (range, payload) = (0..content.len() as u64, GetResultPayload::Stream(stream::iter([Ok(content)]).boxed()));
        Ok(GetResult { payload, meta, range, attributes, extensions })
    }

    /// The collector finds again what is not deleted now. A reader that comes later needs none of it.
    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let is_pinned =
            File::open(&self.folder).is_ok_and(|folder| folder.try_lock().map(|()| folder.unlock()).is_err());
        if is_pinned { locations } else { self.files.delete_stream(locations) }
    }

    async fn put_multipart_opts(&self, at: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.files.put_multipart_opts(at, options).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.files.copy_opts(from, to, options).await
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.files.get_ranges(location, ranges).await
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.files.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.files.list_with_delimiter(prefix).await
    }
}

#[cfg(test)]
mod tests {
    use slatedb::object_store::ObjectStoreExt;

    use super::*;

    #[test]
    fn nothing_is_deleted_under_a_reader() {
        let folder = tempfile::tempdir().unwrap();
        let (objects, table) = (Objects::new(folder.path()).unwrap(), folder.path().join("a.sst"));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let delete = || runtime.block_on(objects.delete(&Path::from("a.sst"))).map(|()| table.exists()).unwrap();
        fs::write(&table, "records").unwrap();
        let pin = objects.pin().unwrap();
        assert!(delete());
        pin.unlock().unwrap();
        assert!(!delete());
    }
}

//! Files that are written once, at the end: the old content stays until the new is complete.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use tempfile::NamedTempFile;

use super::paths::{is_dash, is_stream, resolve};

/// Fails now if [`write`] could not create the file, so that no long run is wasted.
pub(crate) fn check(path: &Path) -> anyhow::Result<()> {
    if is_dash(path) || is_stream(path) {
        return Ok(());
    }
    draft(&resolve(path)).map(drop).with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn write(path: &Path, content: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let fill = |file: &mut dyn Write| {
        let mut out = BufWriter::new(file);
        content(&mut out)?;
        anyhow::Ok(out.flush()?)
    };
    let replace = || {
        if is_dash(path) {
            return fill(&mut io::stdout().lock());
        }
        if is_stream(path) {
            return fill(&mut File::options().write(true).open(path)?);
        }
        let target = resolve(path);
        let mut draft = draft(&target)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        draft.persist(target).map_err(|failed| failed.error)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// A new file beside `target`, with the permissions that it has or would get.
fn draft(target: &Path) -> io::Result<NamedTempFile> {
    let permissions = match fs::metadata(target) {
        Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(old) => old.permissions(),
        Err(_) => Permissions::from_mode(0o666),
    };
    let folder = target.parent().unwrap_or(target);
    // Asked first, because the library's error would name the draft and not the folder.
    fs::metadata(folder)?;
    tempfile::Builder::new().permissions(permissions).tempfile_in(folder)
}

//! One repository's place in the cache, in the layout that Hugging Face's own clients use.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{is_plain_name, write_atomically};
use crate::LocalError;

pub(super) struct RepositoryCache {
    folder: PathBuf,
    locks: PathBuf,
}

/// The files that take part in downloading one blob.
pub(super) struct BlobPaths {
    pub(super) complete: PathBuf,
    pub(super) partial: PathBuf,
    pub(super) lock: PathBuf,
}

impl RepositoryCache {
    pub(super) fn new(cache: &Path, repository: &str) -> Self {
        let name = format!("models--{}", repository.replace('/', "--"));
        Self { folder: cache.join(&name), locks: cache.join(".locks").join(name) }
    }

    /// The commit that the cached files come from.
    pub(super) fn commit(&self) -> Option<String> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_plain_name(commit))
    }

    pub(super) fn record_commit(&self, commit: &str) -> Result<(), LocalError> {
        let main = self.folder.join("refs/main");
        write_atomically(&main, |output| output.write_all(commit.as_bytes()).map_err(LocalError::io(&main)))
    }

    pub(super) fn file(&self, commit: &str, file: &str) -> Option<PathBuf> {
        Some(self.path("snapshots", commit, file)).filter(|path| path.is_file())
    }

    /// An empty file under `.no_exist` records an earlier 404.
    pub(super) fn is_known_absent(&self, commit: &str, file: &str) -> bool {
        self.path(".no_exist", commit, file).is_file()
    }

    pub(super) fn record_absent(&self, commit: &str, file: &str) -> Result<(), LocalError> {
        write_atomically(&self.path(".no_exist", commit, file), |_| Ok(()))
    }

    pub(super) fn blob_paths(&self, etag: &str) -> BlobPaths {
        BlobPaths {
            complete: self.folder.join("blobs").join(etag),
            // Other tools know `.incomplete` for a leftover, but do not write to this name.
            partial: self.folder.join("blobs").join(format!("{etag}.resumable.incomplete")),
            // The Python client takes the same lock.
            lock: self.locks.join(format!("{etag}.lock")),
        }
    }

    /// Gives the blob its name in a snapshot folder. Another process may be making the same link.
    pub(super) fn link_into_snapshot(&self, etag: &str, commit: &str, file: &str) -> Result<PathBuf, LocalError> {
        let path = self.path("snapshots", commit, file);
        create_parent_folder(&path)?;
        #[cfg(unix)]
        let linked = std::os::unix::fs::symlink(Path::new("../../blobs").join(etag), &path);
        #[cfg(not(unix))]
        let linked = fs::hard_link(self.blob_paths(etag).complete, &path);
        if !path.is_file() {
            linked.map_err(LocalError::io(&path))?;
        }
        Ok(path)
    }

    fn path(&self, subfolder: &str, commit: &str, file: &str) -> PathBuf {
        self.folder.join(subfolder).join(commit).join(file)
    }
}

pub(super) fn create_parent_folder(path: &Path) -> Result<(), LocalError> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(LocalError::io(folder))
}

//! Finds a repository's file in the cache, or else on Hugging Face.

use std::path::PathBuf;

use super::Hub;
use super::cache::RepositoryCache;
use super::client::{Client, FileMetadata};
use super::policy::NetworkPolicy;
use super::retry::{Failure, Retries};
use super::transfer::Transfer;
use crate::LocalError;
use crate::blocking::Cancellation;

/// One model repository on the hub, and its folder in the cache.
pub(super) struct Repository {
    name: String,
    cache: RepositoryCache,
    client: Client,
    policy: NetworkPolicy,
}

impl Repository {
    pub(super) fn new(hub: &Hub, name: &str) -> Self {
        let cache = RepositoryCache::new(&hub.cache, name);
        Self { name: name.to_owned(), cache, client: Client::new(hub, name), policy: hub.policy }
    }

    /// The cached file, downloaded first if need be, or `None` if the repository has no such file.
    pub(super) fn file(&self, file: &str, cancellation: &Cancellation) -> Result<Option<PathBuf>, LocalError> {
        let commit = self.cache.commit();
        if let Some(commit) = &commit {
            if let Some(path) = self.cache.file(commit, file) {
                return Ok(Some(path));
            }
            if self.cache.is_known_absent(commit, file) {
                return Ok(None);
            }
        }
        self.download(commit.as_deref(), file, cancellation).map_err(|failure| match failure {
            Failure::Local(error) => error,
            Failure::Permanent(reason) | Failure::Transient { reason, .. } => {
                LocalError::Download { repository: self.name.clone(), file: file.to_owned(), reason }
            }
        })
    }

    /// Whether `file` is neither cached nor may be asked for.
    pub(super) fn is_unavailable_offline(&self, file: &str) -> bool {
        let cached = || self.cache.file(&self.cache.commit()?, file);
        self.policy.offline_variable.is_some() && cached().is_none()
    }

    fn download(
        &self,
        cached_commit: Option<&str>,
        file: &str,
        cancellation: &Cancellation,
    ) -> Result<Option<PathBuf>, Failure> {
        if let Some(variable) = self.policy.offline_variable {
            return Err(Failure::Permanent(format!("it is not cached and {variable} is set; unset that for one run")));
        }
        // Once one file is cached, the rest come from its commit, so that two versions never mix.
        let Some(metadata) = self.fetch_metadata(cached_commit.unwrap_or("main"), file, cancellation)? else {
            let commit = cached_commit.ok_or_else(|| Failure::Permanent("it was not found; check the name".into()))?;
            self.cache.record_absent(commit, file)?;
            return Ok(None);
        };
        let transfer = Transfer {
            client: &self.client,
            file,
            label: format!("{} {file}", self.name),
            metadata: &metadata,
            paths: self.cache.blob_paths(&metadata.etag),
            cancellation,
        };
        transfer.run(Retries::new(&self.policy, cancellation))?;
        let path = self.cache.link_into_snapshot(&metadata.etag, cached_commit.unwrap_or(&metadata.commit), file)?;
        if cached_commit.is_none() {
            self.cache.record_commit(&metadata.commit)?;
        }
        Ok(Some(path))
    }

    fn fetch_metadata(
        &self,
        revision: &str,
        file: &str,
        cancellation: &Cancellation,
    ) -> Result<Option<FileMetadata>, Failure> {
        let mut retries = Retries::new(&self.policy, cancellation);
        loop {
            match self.client.metadata(revision, file) {
                Ok(metadata) => return Ok(metadata),
                Err(failure) => retries.pause_after(failure)?,
            }
        }
    }
}

//! Downloads from Hugging Face into the cache layout that its own clients use.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};

use super::{Hub, is_plain_name, write_atomically};
use crate::blocking::Cancellation;
use crate::{LocalError, progress};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
/// A file is fetched in ranges, since only a whole body can be given a timeout and a stall must not hang for ever.
const RANGE_BYTES: u64 = 64 << 20;
const RANGE_TIMEOUT: Duration = Duration::from_secs(600);

/// One model repository on the hub, and its folder in the cache.
pub(super) struct Repository {
    hub: Hub,
    name: String,
    folder: PathBuf,
    agent: Agent,
}

/// A file's version and size, from the headers of a `HEAD` request.
struct FileMetadata {
    commit: String,
    etag: String,
    size: u64,
}

impl Repository {
    pub(super) fn new(hub: &Hub, name: &str) -> Self {
        // ureq's own choice, aws-lc, would add a large C library to the build.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, which the hub does not demand")]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(ring).root_certs(RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_recv_response(Some(RANGE_TIMEOUT))
            .timeout_recv_body(Some(RANGE_TIMEOUT));
        let folder = hub.cache.join(format!("models--{}", name.replace('/', "--")));
        Self { hub: hub.clone(), name: name.to_owned(), folder, agent: config.build().into() }
    }

    /// The cached file, downloaded first if need be, or `None` if the repository has no such file.
    pub(super) fn file(&self, file: &str, cancellation: &Cancellation) -> Result<Option<PathBuf>, LocalError> {
        let cached_commit = self.cached_commit();
        if let Some(commit) = &cached_commit {
            let snapshot = self.cache_path("snapshots", commit, file);
            if snapshot.is_file() {
                return Ok(Some(snapshot));
            }
            // An empty file under `.no_exist` records an earlier 404.
            if self.cache_path(".no_exist", commit, file).is_file() {
                return Ok(None);
            }
        }
        // Once one file is cached, the rest come from its commit, so that two versions never mix.
        let Some(metadata) = self.fetch_metadata(cached_commit.as_deref().unwrap_or("main"), file)? else {
            let Some(commit) = cached_commit else {
                return Err(self.error(file, "it was not found; check the name"));
            };
            write_atomically(&self.cache_path(".no_exist", &commit, file), |_| Ok(()))?;
            return Ok(None);
        };
        let blob = self.folder.join("blobs").join(&metadata.etag);
        if !fs::metadata(&blob).is_ok_and(|blob| blob.len() == metadata.size) {
            write_atomically(&blob, |output| self.download(file, &metadata, output, cancellation))?;
        }
        let path = self.cache_path("snapshots", cached_commit.as_ref().unwrap_or(&metadata.commit), file);
        link_into_snapshot(&blob, &metadata.etag, &path)?;
        if cached_commit.is_none() {
            let main = self.folder.join("refs/main");
            write_atomically(&main, |output| {
                output.write_all(metadata.commit.as_bytes()).map_err(LocalError::io(&main))
            })?;
        }
        Ok(Some(path))
    }

    /// The commit that the cached files come from.
    fn cached_commit(&self) -> Option<String> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_plain_name(commit))
    }

    fn cache_path(&self, subfolder: &str, commit: &str, file: &str) -> PathBuf {
        self.folder.join(subfolder).join(commit).join(file)
    }

    /// Asks the hub for the metadata of `file`. `None` if the hub answers 404.
    fn fetch_metadata(&self, revision: &str, file: &str) -> Result<Option<FileMetadata>, LocalError> {
        // A large file redirects to a CDN, and only the redirect itself carries its metadata.
        let url = self.url(revision, file);
        let mut response = self.send(self.agent.head(&url).config().max_redirects(0).build(), file)?;
        if response.status().is_redirection() && !response.headers().contains_key("x-linked-size") {
            let redirect = response;
            response = self.send(self.agent.head(&url), file)?;
            if let Some(commit) = redirect.headers().get("x-repo-commit") {
                response.headers_mut().insert("x-repo-commit", commit.clone());
            }
        }
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let header =
            |name| Some(response.headers().get(name)?.to_str().ok()?.trim_start_matches("W/").trim_matches('"'));
        let parse_headers = || {
            Some(FileMetadata {
                commit: header("x-repo-commit").filter(|commit| is_plain_name(commit))?.to_owned(),
                etag: header("x-linked-etag").or(header("etag")).filter(|etag| is_plain_name(etag))?.to_owned(),
                size: header("x-linked-size").or(header("content-length"))?.parse().ok()?,
            })
        };
        parse_headers().map(Some).ok_or_else(|| self.error(file, "the server is not a model hub; check HF_ENDPOINT"))
    }

    fn download(
        &self,
        file: &str,
        metadata: &FileMetadata,
        output: &mut File,
        cancellation: &Cancellation,
    ) -> Result<(), LocalError> {
        let bar = progress::bytes(format!("downloading {} {file}", self.name), metadata.size);
        let truncated = |received| {
            self.error(file, format!("the transfer ended after {received} of {} bytes; try again", metadata.size))
        };
        let mut buffer = vec![0; 1 << 16];
        let mut received = 0;
        while received < metadata.size {
            let end = metadata.size.min(received + RANGE_BYTES);
            let request = self.agent.get(self.url(&metadata.commit, file));
            let response = self.send(request.header("range", format!("bytes={received}-{}", end - 1)), file)?;
            let end = match response.status() {
                StatusCode::PARTIAL_CONTENT => end,
                // The server ignored the range and sends the whole file.
                StatusCode::OK if received == 0 => metadata.size,
                status => return Err(self.error(file, format!("the server answered {status}"))),
            };
            let mut body = response.into_body().into_reader().take(end - received);
            while received < end {
                cancellation.check()?;
                let Ok(count @ 1..) = body.read(&mut buffer) else { return Err(truncated(received)) };
                output.write_all(&buffer[..count]).map_err(LocalError::io(&self.folder))?;
                received += count as u64;
                bar.set_position(received);
            }
        }
        Ok(())
    }

    fn url(&self, revision: &str, file: &str) -> String {
        format!("{}/{}/resolve/{revision}/{file}", self.hub.endpoint.trim_end_matches('/'), self.name)
    }

    /// Sends `request` with the access token. Every error status but 404 becomes an error.
    fn send(
        &self,
        mut request: RequestBuilder<ureq::typestate::WithoutBody>,
        file: &str,
    ) -> Result<Response<Body>, LocalError> {
        if let Some(token) = &self.hub.token {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        let response = request.call().map_err(|error| {
            self.error(file, format!("it is not cached and the hub is out of reach ({error}); check the network"))
        })?;
        match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(self.error(file, "access was refused; check the name, and set HF_TOKEN if the model is gated"))
            }
            status if status.as_u16() >= 400 && status != StatusCode::NOT_FOUND => {
                Err(self.error(file, format!("the server answered {status}")))
            }
            _ => Ok(response),
        }
    }

    fn error(&self, file: &str, reason: impl Into<String>) -> LocalError {
        LocalError::Download { repository: self.name.clone(), file: file.to_owned(), reason: reason.into() }
    }
}

/// Links `path` in a snapshot folder to the blob. Another process may be making the same link.
#[cfg_attr(not(unix), expect(unused_variables))]
fn link_into_snapshot(blob: &Path, etag: &str, path: &Path) -> Result<(), LocalError> {
    if let Some(snapshot) = path.parent() {
        fs::create_dir_all(snapshot).map_err(LocalError::io(snapshot))?;
    }
    #[cfg(unix)]
    let linked = std::os::unix::fs::symlink(Path::new("../../blobs").join(etag), path);
    #[cfg(not(unix))]
    let linked = fs::hard_link(blob, path);
    if path.is_file() { Ok(()) } else { linked.map_err(LocalError::io(blob)) }
}

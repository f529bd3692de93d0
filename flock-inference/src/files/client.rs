//! Single requests to the hub: the token, redirects, timeouts, and what an answer means.

use std::sync::Arc;
use std::time::Duration;

use ureq::http::{HeaderMap, Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{Agent, Body, RequestBuilder};

use super::policy::NetworkPolicy;
use super::redirect::{is_same_origin, parse_http_url, resolve_location};
use super::retry::Failure;
use super::{Hub, is_plain_name};

const MAX_REDIRECTS: usize = 20;

/// A file's version and size, from the headers of a `HEAD` request.
pub(super) struct FileMetadata {
    pub(super) commit: String,
    pub(super) etag: String,
    pub(super) size: u64,
}

/// Asks for the files of one repository. Not `Debug`, because it holds the access token.
pub(super) struct Client {
    repository_url: String,
    token: Option<String>,
    policy: NetworkPolicy,
    agent: Agent,
}

impl Client {
    pub(super) fn new(hub: &Hub, repository: &str) -> Self {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
        let tls = tls.root_certs(RootCerts::PlatformVerifier);
        // Redirects are followed in `send`, which decides where the token goes.
        let config = Agent::config_builder().tls_config(tls.build()).http_status_as_error(false).max_redirects(0);
        let repository_url = format!("{}/{repository}", hub.endpoint.trim_end_matches('/'));
        Self { repository_url, token: hub.token.clone(), policy: hub.policy, agent: config.build().into() }
    }

    /// `None` if the repository has no such file.
    pub(super) fn metadata(&self, revision: &str, file: &str) -> Result<Option<FileMetadata>, Failure> {
        // The hub's redirect describes the file better than the server that it leads to.
        let mut from_redirects = HeaderMap::new();
        let follow = |headers: &HeaderMap| {
            for name in ["x-repo-commit", "x-linked-etag"] {
                if let Some(value) = headers.get(name) {
                    from_redirects.insert(name, value.clone());
                }
            }
            !headers.contains_key("x-linked-size")
        };
        let timeout = (self.policy.metadata_timeout, "HF_HUB_ETAG_TIMEOUT");
        let response = self.send(revision, file, timeout, |url| self.agent.head(url), follow)?;
        if response.status() == StatusCode::NOT_FOUND {
            // A file that the hub has just described must not be recorded as absent.
            let exists = from_redirects.contains_key("x-linked-etag");
            return if exists { Err(status_failure(&response)) } else { Ok(None) };
        }
        let field = |name| {
            let value = header(&from_redirects, name).or(header(response.headers(), name))?;
            Some(value.trim_start_matches("W/").trim_matches('"'))
        };
        let parse_headers = || {
            Some(FileMetadata {
                commit: field("x-repo-commit").filter(|commit| is_plain_name(commit))?.to_owned(),
                etag: field("x-linked-etag").or(field("etag")).filter(|etag| is_plain_name(etag))?.to_owned(),
                size: field("x-linked-size").or(field("content-length"))?.parse().ok()?,
            })
        };
        parse_headers().map(Some).ok_or_else(|| permanent("the server is not a model hub; check HF_ENDPOINT"))
    }

    /// Asks for `file` from byte `offset` on. Returns the body and its place in the file, which may be earlier.
    pub(super) fn content(&self, file: &str, metadata: &FileMetadata, offset: u64) -> Result<(Body, u64), Failure> {
        let request = |url: &Uri| match offset {
            0 => self.agent.get(url),
            _ => self.agent.get(url).header("range", format!("bytes={offset}-")),
        };
        let timeout = (self.policy.download_timeout, "HF_HUB_DOWNLOAD_TIMEOUT");
        let response = self.send(&metadata.commit, file, timeout, request, |_| true)?;
        let start_and_size = match response.status() {
            // The whole file, also from a server that ignores ranges.
            StatusCode::OK => Some((0, response.body().content_length().unwrap_or(metadata.size))),
            StatusCode::PARTIAL_CONTENT => content_range(response.headers()),
            _ => return Err(status_failure(&response)),
        };
        match start_and_size {
            Some((start, size)) if start <= offset && size == metadata.size => Ok((response.into_body(), start)),
            _ => Err(permanent("the server sent other bytes than those asked for; check HF_ENDPOINT and any proxy")),
        }
    }

    /// Sends a request, and again for each redirect that `follow` accepts. Every error status but 404 is a failure.
    fn send(
        &self,
        revision: &str,
        file: &str,
        (timeout, timeout_variable): (Duration, &str),
        request_for: impl Fn(&Uri) -> RequestBuilder<WithoutBody>,
        mut follow: impl FnMut(&HeaderMap) -> bool,
    ) -> Result<Response<Body>, Failure> {
        let mut url = parse_http_url(&format!("{}/resolve/{revision}/{file}", self.repository_url))
            .ok_or_else(|| permanent("HF_ENDPOINT is not an http or https address"))?;
        let mut token = self.token.as_deref();
        if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(permanent("the token has characters that no token has; check HF_TOKEN or the token file"));
        }
        for _ in 0..=MAX_REDIRECTS {
            // Sizes and offsets must be those of the file, not of a compressed form.
            let mut request = request_for(&url).header("accept-encoding", "identity");
            if let Some(token) = token {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            let timeout = Some(timeout);
            let config = request.config().timeout_resolve(timeout).timeout_connect(timeout);
            let request = config.timeout_recv_response(timeout).timeout_per_read(timeout).build();
            let response = request.call().map_err(|error| connection_failure(error, timeout_variable))?;
            let status = response.status();
            if status.as_u16() >= 400 && status != StatusCode::NOT_FOUND {
                return Err(status_failure(&response));
            }
            if !status.is_redirection() || !follow(response.headers()) {
                return Ok(response);
            }
            let target = header(response.headers(), "location").and_then(|location| resolve_location(&url, location));
            let target = target.ok_or_else(|| permanent("the server redirected to no valid address"))?;
            // Dropped for good, so that another server cannot choose what is asked of the hub with the token.
            token = token.filter(|_| is_same_origin(&url, &target));
            url = target;
        }
        Err(permanent("the server redirected too many times; check HF_ENDPOINT"))
    }
}

fn connection_failure(error: ureq::Error, timeout_variable: &str) -> Failure {
    use ureq::Error;
    let out_of_reach = |cause: &dyn std::fmt::Display| {
        format!("it is not cached and the hub is out of reach ({cause}); check the network")
    };
    match error {
        Error::Timeout(_) => Failure::transient(format!("{}, or raise {timeout_variable}", out_of_reach(&error))),
        // Its text holds the address, which may hold a password or a signature.
        Error::BadUri(_) => Failure::Permanent(out_of_reach(&"an invalid address")),
        Error::Http(_) | Error::Tls(_) | Error::Rustls(_) | Error::InvalidProxyUrl => {
            Failure::Permanent(out_of_reach(&error))
        }
        _ => Failure::transient(out_of_reach(&error)),
    }
}

fn status_failure(response: &Response<Body>) -> Failure {
    let reason = format!("the server answered {}", response.status());
    match response.status().as_u16() {
        401 | 403 => permanent(
            "access was refused; check the name and any token in use, and set HF_TOKEN or run `hf auth login` if the \
             model is gated",
        ),
        408 | 429 | 500..=599 => Failure::Transient { reason, requested_pause: requested_pause(response.headers()) },
        _ => Failure::Permanent(reason),
    }
}

/// From the hub's `RateLimit: "resolvers";r=<requests left>;t=<seconds>` if none are left, or from `Retry-After`.
fn requested_pause(headers: &HeaderMap) -> Option<Duration> {
    let limit = |key| header(headers, "ratelimit")?.split([';', ',']).find_map(|part| part.trim().strip_prefix(key));
    let seconds = limit("t=").filter(|_| limit("r=") == Some("0")).or(header(headers, "retry-after"))?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// The first byte and the file's size, from `Content-Range: bytes <first>-<last>/<size>`.
fn content_range(headers: &HeaderMap) -> Option<(u64, u64)> {
    let (range, size) = header(headers, "content-range")?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()?))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn permanent(reason: &str) -> Failure {
    Failure::Permanent(reason.to_owned())
}

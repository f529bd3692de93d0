//! Finds out where a request comes from, and who sends it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use flock_core::Error;
use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};
use tower_http::cors::{AllowHeaders, CorsLayer};

use crate::Identity;
use crate::refusal::Refusal;
use crate::server::Shared;

const PREFER: HeaderName = HeaderName::from_static("prefer");
/// From RFC 7240.
const STRICT: &str = "handling=strict";

type Identify = Box<dyn Fn(Parts) -> BoxFuture<'static, Option<Identity>> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Guard {
    /// By digest, so that the time of a lookup tells nothing about a token.
    tokens: HashMap<[u8; 32], Identity>,
    has_unusable_token: bool,
    pub(crate) identify: Option<Identify>,
    pub(crate) has_authentication: bool,
    pub(crate) allows_anonymous: bool,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
}

impl Guard {
    pub(crate) fn add_token(&mut self, token: &str, identity: Identity) {
        let token = token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            self.has_unusable_token = true;
        } else {
            self.tokens.insert(Sha256::digest(token).into(), identity);
        }
    }

    /// `None` if there is one already.
    pub(crate) fn new_operator_token(&mut self) -> flock_core::Result<Option<String>> {
        if self.tokens.values().any(Identity::is_operator) {
            return Ok(None);
        }
        let mut bytes = [0; 24];
        getrandom::fill(&mut bytes).map_err(|error| Error::Other(format!("cannot make a token: {error}").into()))?;
        let token = hex::encode(bytes);
        self.add_token(&token, Identity::operator());
        Ok(Some(token))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        if self.has_unusable_token {
            return Err("a `token` is empty, or has a space or a character beyond ASCII".to_owned());
        }
        if let Some(host) = self.hosts.iter().find(|host| host.contains([':', '/', '*'])) {
            return Err(format!("`allow_host` takes a bare name such as `flock.example.com`, and not `{host}`"));
        }
        let is_origin =
            |text: &str| reqwest::Url::parse(text).is_ok_and(|it| it.origin().ascii_serialization() == text);
        match self.origins.iter().find(|origin| !is_origin(origin)) {
            Some(origin) => {
                Err(format!("`allow_origin` takes one such as `https://app.example.com`, and not `{origin}`"))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn cors(&self) -> Option<CorsLayer> {
        let origins = self.origins.iter().filter(|origin| *origin != "*").filter_map(|origin| origin.parse().ok());
        let origins: Vec<HeaderValue> = origins.collect();
        let cors = CorsLayer::new().allow_methods([Method::GET, Method::POST]).expose_headers([header::RETRY_AFTER]);
        (!origins.is_empty()).then(|| cors.allow_origin(origins).allow_headers(AllowHeaders::mirror_request()))
    }

    /// Another site can point a name of its own at this machine, but not `localhost` or an address.
    fn answers_to(&self, authority: &str) -> bool {
        authority.parse::<Authority>().is_ok_and(|authority| {
            let host = authority.host();
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.hosts.iter().map(String::as_str).chain(["localhost"]).any(|it| it.eq_ignore_ascii_case(host))
        })
    }

    async fn identity(&self, parts: &Parts) -> Option<Identity> {
        let token = text(&parts.headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let token = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        if let Some(known) = token.and_then(|token| self.tokens.get(&<[u8; 32]>::from(Sha256::digest(token)))) {
            return Some(known.clone());
        }
        if let Some(identify) = &self.identify
            && let Some(identity) = identify(parts.clone()).await
        {
            return Some(identity);
        }
        let sent_nothing = !parts.headers.contains_key(header::AUTHORIZATION);
        // Without authentication a token may be meant for a proxy, so only its sender can say that it must be known.
        let is_strict = text(&parts.headers, PREFER).is_some_and(|it| it.split(',').any(|it| it.trim() == STRICT));
        let is_let_in = match self.has_authentication {
            true => self.allows_anonymous && sent_nothing,
            false => sent_nothing || !is_strict,
        };
        is_let_in.then(Identity::default)
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

/// Keeps the pages of other sites from using a browser's way to this server.
pub(crate) async fn check_source(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let host = text(request.headers(), header::HOST).or(request.uri().authority().map(Authority::as_str));
    if host.is_some_and(|host| !shared.guard.answers_to(host)) {
        let detail = "the server does not answer to this host name; its operator can add it with `allow_host`";
        return Err(Refusal::new(StatusCode::FORBIDDEN, detail));
    }
    if let Some(origin) = text(request.headers(), header::ORIGIN) {
        let is_own =
            origin.split_once("://").zip(host).is_some_and(|((_, from), host)| from.eq_ignore_ascii_case(host));
        if !is_own && !shared.guard.origins.iter().any(|allowed| allowed == origin) {
            let detail = "pages of this origin may not call the server; its operator can add it with `allow_origin`";
            return Err(Refusal::new(StatusCode::FORBIDDEN, detail));
        }
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

pub(crate) async fn identify(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    if let Some(authorization) = socket_authorization(&parts.headers) {
        parts.headers.insert(header::AUTHORIZATION, authorization);
    }
    let unknown = || Refusal::new(StatusCode::UNAUTHORIZED, "send a valid token as `Authorization: Bearer <token>`");
    let identity = shared.guard.identity(&parts).await.ok_or_else(unknown)?;
    parts.extensions.insert(identity);
    let mut response = next.run(Request::from_parts(parts, body)).await;
    // What one caller may see must not be kept for another.
    response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    Ok(response)
}

/// A browser can set no header on a WebSocket but its protocols, and a URL would end up in logs.
fn socket_authorization(headers: &HeaderMap) -> Option<HeaderValue> {
    let mut protocols = text(headers, header::SEC_WEBSOCKET_PROTOCOL)?.split(',');
    let token = BASE64_URL_SAFE_NO_PAD.decode(protocols.find_map(|it| it.trim().strip_prefix("bearer."))?).ok()?;
    let mut value = HeaderValue::from_bytes(&[b"Bearer ", &token[..]].concat()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

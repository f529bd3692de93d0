//! Posts artifacts to a URL. The flock's outbox decides what is sent when.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use flock_core::unstable::outbox::{Message, Receiver, SendError, Subscription};
use flock_core::{Error, FlockComponent, FlockType, Result};
use futures_util::future::BoxFuture;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, StatusCode, Url};
use sha2::{Digest, Sha256};

use crate::{Identity, python};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The answers that refuse one body. Any other failure may be mended at the receiver, such as a 404 during a deploy.
const FINAL_REFUSALS: [StatusCode; 5] = [
    StatusCode::BAD_REQUEST,
    StatusCode::CONFLICT,
    StatusCode::GONE,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNPROCESSABLE_ENTITY,
];

/// A [`FlockComponent`] that posts each public artifact to a URL: at least once, and those of a cascade in order.
///
/// A delivery is committed with its artifact, so with a durable store it survives a crash.
///
/// ```
/// # use flock_core::Flock;
/// # use flock_server::Webhook;
/// let builder = Flock::builder().component(Webhook::new("https://example.com/hook")?.secret("a shared secret"));
/// # flock_core::Result::<()>::Ok(())
/// ```
#[must_use]
pub struct Webhook {
    endpoint: Endpoint,
    name: Option<String>,
    receiver: Identity,
    types: Vec<&'static str>,
}

#[derive(Clone)]
struct Endpoint {
    client: Client,
    url: Url,
    signer: Option<Hmac<Sha256>>,
}

impl Webhook {
    /// A webhook that posts to `url`.
    ///
    /// # Errors
    ///
    /// [`Error::Misconfigured`] unless `url` is an `http` or `https` URL, and [`Error::Other`] if TLS cannot be set up.
    pub fn new(url: &str) -> Result<Self> {
        // The error leaves the URL out, since it may hold a secret.
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::Misconfigured("a webhook needs an `http://` or `https://` URL".to_owned()))?;
        let client =
            flock_net::http_client(&url, &[])?.timeout(TIMEOUT).build().map_err(|it| Error::Other(it.into()))?;
        let endpoint = Endpoint { client, url, signer: None };
        Ok(Self { endpoint, name: None, receiver: Identity::default(), types: Vec::new() })
    }

    /// Sets the name under which the store keeps its deliveries and sequence numbers, so that they outlast a change of
    /// the URL or the identity. The default is made from those two.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Signs each body, as `X-Flock-Signature: sha256=<its HMAC-SHA256 in hex>`.
    #[allow(clippy::missing_panics_doc, reason = "HMAC takes a key of any length")]
    pub fn secret(mut self, secret: impl AsRef<[u8]>) -> Self {
        self.endpoint.signer = Some(Hmac::new_from_slice(secret.as_ref()).expect("HMAC takes a key of any length"));
        self
    }

    /// Sends all that this caller may see. An embargoed artifact is sent when it is released.
    pub fn identity(self, receiver: Identity) -> Self {
        Self { receiver, ..self }
    }

    /// Sends only artifacts of type `T`. Repeat it for several.
    pub fn only<T: FlockType>(mut self) -> Self {
        self.types.push(T::NAME);
        self
    }

    /// It is stored and logged, so it has only a digest of the URL, which may hold a secret.
    fn default_name(&self) -> String {
        let receiver = &self.receiver;
        let parts = (self.endpoint.url.as_str(), receiver.is_operator(), receiver.name(), receiver.tenant());
        let digest = Sha256::digest(serde_json::json!([parts, receiver.labels()]).to_string());
        format!("webhook-{}", hex::encode(&digest[..8]))
    }
}

impl FlockComponent for Webhook {
    fn subscription(&self) -> Option<Subscription> {
        let name = self.name.clone().unwrap_or_else(|| self.default_name());
        let everything = Subscription::new(name, self.types.clone(), Arc::new(self.endpoint.clone()));
        let receiver = &self.receiver;
        if receiver.is_operator() {
            return Some(everything);
        }
        Some(everything.restricted(receiver.name().unwrap_or_default(), receiver.labels(), receiver.tenant()))
    }
}

impl Receiver for Endpoint {
    fn send<'a>(&'a self, message: Message<'a>) -> BoxFuture<'a, Result<(), SendError>> {
        Box::pin(async move {
            let host = self.url.host_str().unwrap_or_default();
            let body = python::webhook::body(&message).map_err(|error| SendError::Rejected(error.to_string()))?;
            let mut request = self.client.post(self.url.clone()).header("content-type", "application/json");
            if let Some(signer) = self.signer.clone() {
                let signature = hex::encode(signer.chain_update(&body).finalize().into_bytes());
                request = request.header(python::webhook::SIGNATURE_HEADER, format!("sha256={signature}"));
            }
            let status = match request.body(body).send().await {
                Ok(response) => response.status(),
                Err(error) => return Err(SendError::Temporary(format!("{host}: {}", error.without_url()))),
            };
            match status {
                _ if status.is_success() => Ok(()),
                _ if FINAL_REFUSALS.contains(&status) => Err(SendError::Rejected(format!("{host}: {status}"))),
                _ => Err(SendError::Temporary(format!("{host}: {status}"))),
            }
        })
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("host", &self.endpoint.url.host_str()).finish_non_exhaustive()
    }
}

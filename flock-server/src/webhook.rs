//! Sends artifacts to a URL as they land.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::time::Duration;

use flock_core::{AnyArtifact, CorrelationId, Error, Flock, FlockComponent, FlockType, Result};
use hmac::{Hmac, KeyInit, Mac};
use lru::LruCache;
use reqwest::{Client, StatusCode, Url};
use sha2::Sha256;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use crate::{Identity, python};

/// Each sends one request at a time, and a cascade keeps to one, so its artifacts arrive in order.
const LANES: usize = 8;
const QUEUED_IN_A_LANE: usize = 1024;
const COUNTED_CASCADES: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
const TIMEOUT: Duration = Duration::from_secs(10);
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

/// A [`FlockComponent`] that posts each public artifact to a URL.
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
    receiver: Identity,
    types: Vec<&'static str>,
    lanes: Mutex<Option<Lanes>>,
}

#[derive(Clone)]
struct Endpoint {
    client: Client,
    url: Url,
    signer: Option<Hmac<Sha256>>,
}

struct Lanes {
    queues: Vec<mpsc::Sender<Delivery>>,
    tasks: JoinSet<()>,
    hasher: RandomState,
    sequences: LruCache<CorrelationId, u64>,
}

struct Delivery {
    artifact: AnyArtifact,
    /// As the receiver writes it.
    correlation_id: String,
    sequence: u64,
}

impl Webhook {
    /// It fails unless `url` is an `http` or `https` URL.
    pub fn new(url: &str) -> Result<Self> {
        // The error leaves the URL out, since it may hold a secret.
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::Misconfigured("a webhook needs an `http://` or `https://` URL".to_owned()))?;
        let client =
            flock_net::http_client(&url, &[])?.timeout(TIMEOUT).build().map_err(|it| Error::Other(it.into()))?;
        let endpoint = Endpoint { client, url, signer: None };
        Ok(Self { endpoint, receiver: Identity::default(), types: Vec::new(), lanes: Mutex::default() })
    }

    /// Signs each body, as `X-Flock-Signature: sha256=<its HMAC-SHA256 in hex>`.
    pub fn secret(mut self, secret: impl AsRef<[u8]>) -> Self {
        self.endpoint.signer = Some(Hmac::new_from_slice(secret.as_ref()).expect("HMAC takes a key of any length"));
        self
    }

    /// Sends all that this caller may see when it lands.
    pub fn identity(self, receiver: Identity) -> Self {
        Self { receiver, ..self }
    }

    /// Sends only artifacts of type `T`. Repeat it for several.
    pub fn only<T: FlockType>(mut self) -> Self {
        self.types.push(T::NAME);
        self
    }
}

impl FlockComponent for Webhook {
    async fn artifact_published(&self, flock: &Flock, artifact: &AnyArtifact) {
        let is_wanted = self.types.is_empty() || self.types.contains(&artifact.type_name());
        let receiver = self.receiver.access(flock);
        if !is_wanted || !receiver.sees(artifact.visibility()) {
            return;
        }
        let (mut lanes, cascade) = (self.lanes.lock().await, artifact.correlation_id());
        let lanes = lanes.get_or_insert_with(|| Lanes::open(&self.endpoint));
        let sequence = lanes.sequences.get_or_insert_mut(cascade.clone(), || 0);
        *sequence += 1;
        let delivery = Delivery {
            artifact: artifact.clone(),
            correlation_id: receiver.cascade_name(cascade),
            sequence: *sequence,
        };
        _ = lanes.queues[lanes.hasher.hash_one(cascade) as usize % LANES].send(delivery).await;
    }

    async fn shutdown(&self, _: &Flock) {
        if let Some(Lanes { queues, tasks, .. }) = self.lanes.lock().await.take() {
            drop(queues);
            tasks.join_all().await;
        }
    }
}

impl Lanes {
    fn open(endpoint: &Endpoint) -> Self {
        let mut tasks = JoinSet::new();
        let open_one = |_| {
            let ((queue, mut queued), endpoint) = (mpsc::channel(QUEUED_IN_A_LANE), endpoint.clone());
            tasks.spawn(async move {
                while let Some(delivery) = queued.recv().await {
                    endpoint.deliver(delivery).await;
                }
            });
            queue
        };
        let queues = (0..LANES).map(open_one).collect();
        Self { queues, tasks, hasher: RandomState::new(), sequences: LruCache::new(COUNTED_CASCADES) }
    }
}

impl Endpoint {
    async fn deliver(&self, Delivery { artifact, correlation_id, sequence }: Delivery) {
        let body = python::webhook::body(&artifact, &correlation_id, sequence);
        let mut pauses = PAUSES.into_iter();
        let signature =
            self.signer.clone().map(|signer| hex::encode(signer.chain_update(&body).finalize().into_bytes()));
        while let Err((error, may_pass)) = self.post(&body, signature.as_deref()).await {
            let Some(pause) = pauses.next().filter(|_| may_pass) else {
                return tracing::error!(artifact = %artifact.id(), host = self.url.host_str(), error, "a webhook was not delivered");
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// An error says whether it is worth another try.
    async fn post(&self, body: &str, signature: Option<&str>) -> Result<(), (String, bool)> {
        let mut request = self.client.post(self.url.clone()).header("content-type", "application/json");
        if let Some(signature) = signature {
            request = request.header(python::webhook::SIGNATURE_HEADER, format!("sha256={signature}"));
        }
        let status =
            request.body(body.to_owned()).send().await.map_err(|it| (it.without_url().to_string(), true))?.status();
        let may_pass =
            status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        if status.is_success() { Ok(()) } else { Err((status.to_string(), may_pass)) }
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("host", &self.endpoint.url.host_str()).finish_non_exhaustive()
    }
}

//! What a receiver outside the process wants, and how it is reached.

use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;
use futures_util::future::BoxFuture;

use crate::AnyArtifact;
use crate::base::clock::Time;
use crate::data::visibility::{ReaderIdentity, Viewer};

/// Asks a flock to deliver artifacts to a receiver: at least once, and those of a cascade in order.
#[derive(Clone)]
pub struct Subscription {
    /// Finds the subscription's deliveries and sequence numbers again after a restart. It is stored.
    pub(crate) name: String,
    /// With none, every type is taken.
    types: Vec<&'static str>,
    /// With `None`, the receiver sees everything. Its time is not used.
    reader: Option<ReaderIdentity>,
    pub(super) receiver: Arc<dyn Receiver>,
}

/// Makes one attempt at a delivery.
pub trait Receiver: Send + Sync {
    /// The future must end in bounded time.
    fn send<'a>(&'a self, message: Message<'a>) -> BoxFuture<'a, Result<(), SendError>>;
}

/// One delivery. Each attempt at it has the same values.
pub struct Message<'a> {
    /// What to deliver.
    pub artifact: &'a AnyArtifact,
    /// The id of the artifact's cascade, as the receiver's tenant writes it.
    pub correlation_id: String,
    /// Likewise that of the cascade which a publish has begun, if the artifact is of an inner workflow.
    pub outermost_correlation_id: Option<String>,
    /// Counts the deliveries of that cascade to this receiver, from 1.
    pub sequence: u64,
    /// When the receiver could first see the artifact.
    pub visible_at: SystemTime,
}

/// Why an attempt has failed. The text is logged, so it must hold no secret.
pub enum SendError {
    /// The same message is sent again later.
    Temporary(String),
    /// The receiver will never take this message, so the next one follows.
    Rejected(String),
}

impl Subscription {
    /// For every artifact of these types, whatever its visibility. No types mean all.
    pub fn new(name: String, types: Vec<&'static str>, receiver: Arc<dyn Receiver>) -> Self {
        Self { name, types, reader: None, receiver }
    }

    /// Narrows it to what an agent of this name, these labels and this tenant may see, once it may.
    #[must_use]
    pub fn restricted(self, name: &str, labels: &[String], tenant: Option<&str>) -> Self {
        let labels: Vec<_> = labels.iter().map(String::as_str).collect();
        Self {
            reader: Some(ReaderIdentity::new(
                &Viewer { name, labels: &labels, tenant, delegators: &[] },
                Time::default(),
            )),
            ..self
        }
    }

    /// Whether the artifact is to be delivered, now or after its embargo.
    pub(super) fn takes(&self, artifact: &AnyArtifact) -> bool {
        (self.types.is_empty() || self.types.contains(&artifact.type_name()))
            && self.reader.as_ref().is_none_or(|reader| reader.sees_after_embargo(artifact.visibility()))
    }

    pub(super) fn embargo_of(&self, artifact: &AnyArtifact) -> Option<Time> {
        self.reader.as_ref().and(artifact.visibility().embargo())
    }

    pub(super) fn message<'a>(&self, artifact: &'a AnyArtifact, sequence: u64) -> Message<'a> {
        let tenant = self.reader.as_ref().and_then(|reader| reader.tenant.as_deref());
        let visible_at = artifact.header().created_at.max(self.embargo_of(artifact).unwrap_or_default());
        Message {
            artifact,
            correlation_id: artifact.correlation_id().name_for(tenant),
            outermost_correlation_id: artifact.is_inner().then(|| artifact.outermost_correlation_id().name_for(tenant)),
            sequence,
            visible_at: visible_at.into(),
        }
    }
}

/// Tells subscriptions of one name apart by a number.
pub(crate) fn with_distinct_names(subscriptions: impl Iterator<Item = Subscription>) -> Vec<Subscription> {
    let mut taken = HashSet::default();
    let rename = |mut subscription: Subscription| {
        let given = subscription.name.clone();
        let mut number = 1;
        while !taken.insert(subscription.name.clone()) {
            number += 1;
            subscription.name = format!("{given} #{number}");
        }
        subscription
    };
    subscriptions.map(rename).collect()
}

//! Puts artifacts on the blackboard.

use std::time::Duration;

use axum::http::StatusCode;
use axum::{Extension, Json};
use flock_core::unstable::spec::TypeInfo;
use flock_core::unstable::{Access, Submission};
use flock_core::{AnyArtifact, ArtifactId, CorrelationId, Following};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::Reply;
use super::outcome::{Outcome, OutcomeFilters};
use crate::extract::{Body, Caller};
use crate::idempotency::{self, KeyedId};
use crate::python::constants::PUBLISH_STATUS;
use crate::python::visibility::Visibility;
use crate::python::{partition, type_names};
use crate::refusal::Refusal;

/// Declares a body that begins with the fields of a publish. `#[serde(flatten)]` would let unknown fields through.
macro_rules! publication {
    ($(#[$doc:meta])* struct $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            r#type: String,
            #[serde(default = "empty_object")]
            #[schemars(with = "Value")]
            payload: Box<RawValue>,
            /// By default the caller's tenant, or everyone if it has none. A reply also inherits from what it answers.
            #[schemars(with = "Option<Visibility>")]
            visibility: Option<Value>,
            tags: Option<Vec<String>>,
            partition_key: Option<String>,
            /// The cascade to publish into. By default a new one.
            correlation_id: Option<String>,
            /// The id of the artifact that this answers, whose cascade it joins.
            reply_to: Option<String>,
            topic: Option<String>,
            $($fields)*
        }
    };
}

publication! {
    /// An artifact to publish.
    struct Publication {}
}

publication! {
    /// An artifact to publish, and what to wait for.
    struct AwaitedPublication {
        /// In seconds. The default is 30.
        #[schemars(range(min = 1, max = 300))]
        timeout: Option<f64>,
        filters: Option<OutcomeFilters>,
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Accepted {
    /// Always `accepted`.
    status: &'static str,
    id: String,
    correlation_id: String,
}

pub(super) fn empty_object() -> Box<RawValue> {
    RawValue::from_string("{}".to_owned()).unwrap_or_default()
}

pub(super) fn known_type(name: &str, caller: &Access) -> Result<&'static TypeInfo, Refusal> {
    let unknown = || Refusal::bad_request(format!("this flock has no type named {name:?}; /api/v1/types lists them"));
    type_names::find(name, caller).ok_or_else(unknown)
}

pub(super) fn check_room(caller: &Access) -> Result<(), Refusal> {
    if caller.is_full()? {
        Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the flock's queue is full"))
    } else {
        Ok(())
    }
}

pub(super) async fn publish(
    caller: Caller,
    key: Option<Extension<KeyedId>>,
    Body(publication, _room): Body<Publication>,
) -> Reply<Accepted> {
    let artifact = publication.submit(&caller, key).await?;
    let (id, correlation_id) = (artifact.id().to_string(), caller.cascade_name(artifact.correlation_id()));
    Ok(Json(Accepted { status: PUBLISH_STATUS, id, correlation_id }))
}

pub(super) async fn publish_and_wait(
    caller: Caller,
    key: Option<Extension<KeyedId>>,
    Body(body, room): Body<AwaitedPublication>,
) -> Reply<Outcome> {
    let AwaitedPublication {
        r#type,
        payload,
        visibility,
        tags,
        partition_key,
        correlation_id,
        reply_to,
        topic,
        timeout,
        filters,
    } = body;
    let timeout = Some(timeout.unwrap_or(30.0)).filter(|seconds| (1.0..=300.0).contains(seconds));
    let timeout = timeout.ok_or_else(|| Refusal::malformed(["body", "timeout"], "it must be from 1 to 300 seconds"))?;
    let query = filters.unwrap_or_default().into_query(&caller)?;

    let started = Instant::now();
    let publication = Publication { r#type, payload, visibility, tags, partition_key, correlation_id, reply_to, topic };
    let artifact = publication.submit(&caller, key).await?;
    drop(room);
    Ok(Json(Outcome::of(&artifact, query, &caller, started, Duration::from_secs_f64(timeout)).await?))
}

impl Publication {
    async fn submit(self, caller: &Caller, key: Option<Extension<KeyedId>>) -> Result<AnyArtifact, Refusal> {
        let (submission, checked) = self.check(caller, key).await?;
        let artifact = caller.publish(checked.info, checked.payload.get(), submission).await?;
        checked.confirm(&artifact, caller).map(|()| artifact)
    }

    pub(super) async fn follow(self, caller: &Caller, key: Option<Extension<KeyedId>>) -> Result<Following, Refusal> {
        let (submission, checked) = self.check(caller, key).await?;
        let following = caller.publish_and_follow(checked.info, checked.payload.get(), submission).await?;
        checked.confirm(following.artifact(), caller).map(|()| following)
    }

    async fn check(self, caller: &Caller, key: Option<Extension<KeyedId>>) -> Result<(Submission, Checked), Refusal> {
        let info = known_type(&self.r#type, caller)?;
        let read = |json| serde_json::from_value(json).map_err(|error| error.to_string()).and_then(Visibility::read);
        let visibility = match self.visibility.map(read) {
            Some(given) => given.map_err(|why| Refusal::bad_request(format!("invalid visibility: {why}")))?,
            None if self.reply_to.is_some() => {
                flock_core::Visibility::All(vec![flock_core::Visibility::Inherit, caller.default_visibility(info)?])
            }
            None => caller.default_visibility(info)?,
        };
        let partition_tag = self.partition_key.as_deref().map(partition::to_tag);
        let submission = Submission {
            id: key.map(|Extension(KeyedId(id))| id),
            correlation_id: self.correlation_id.map(Into::into),
            reply_to: self.reply_to.map(Into::into),
            visibility: Some(visibility),
            tags: self.tags.into_iter().flatten().chain(partition_tag).collect(),
            topic: self.topic,
            is_authenticated: caller.server_has_authentication,
        };
        check_room(caller)?;
        let (has_key, cascade) = (submission.id.is_some(), submission.correlation_id.clone());
        let reply_to = match submission.reply_to.clone().filter(|_| has_key) {
            Some(parent) => Some(caller.artifact(parent).await?.id().clone()),
            None => None,
        };
        Ok((submission, Checked { info, payload: self.payload, has_key, cascade, reply_to }))
    }
}

/// What a publication asks for.
struct Checked {
    info: &'static TypeInfo,
    payload: Box<RawValue>,
    has_key: bool,
    cascade: Option<CorrelationId>,
    reply_to: Option<ArtifactId>,
}

impl Checked {
    /// The key of a request whose reply is forgotten gives the artifact of that request, which must have been the same.
    fn confirm(&self, artifact: &AnyArtifact, caller: &Caller) -> Result<(), Refusal> {
        let is_its_cascade = |it: &CorrelationId| {
            it == artifact.correlation_id() || *it == *caller.cascade_name(artifact.correlation_id())
        };
        let is_same = || {
            self.cascade.as_ref().is_none_or(is_its_cascade)
                && artifact.parents().first() == self.reply_to.as_ref()
                && caller.has_payload(artifact, self.payload.get())
        };
        if self.has_key && !is_same() { Err(idempotency::reused()) } else { Ok(()) }
    }
}

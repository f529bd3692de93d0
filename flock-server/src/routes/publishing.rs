//! Puts artifacts on the blackboard.

use std::time::Duration;

use axum::http::StatusCode;
use axum::{Extension, Json};
use flock_core::__private::{Access, Submission, TypeInfo};
use flock_core::store::Query;
use flock_core::{AnyArtifact, CascadeState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Reply;
use super::cascades::state_name;
use crate::extract::{Body, Caller};
use crate::idempotency::{self, KeyedId};
use crate::refusal::Refusal;
use crate::wire::artifact::{Envelope, PARTITION};
use crate::wire::filter::{MAX_PAGE, with_type};
use crate::wire::visibility::Visibility;

/// Declares a body that begins with the fields of a publish. `#[serde(flatten)]` would let unknown fields through.
macro_rules! publication {
    ($(#[$doc:meta])* struct $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            r#type: String,
            #[serde(default = "empty_object")]
            payload: Value,
            /// By default the caller's tenant, or everyone if it has none.
            #[schemars(with = "Option<Visibility>")]
            visibility: Option<Value>,
            tags: Option<Vec<String>>,
            partition_key: Option<String>,
            /// The cascade to publish into. By default a new one.
            correlation_id: Option<String>,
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

/// Which artifacts of the cascade to return.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OutcomeFilters {
    type_names: Option<Vec<String>>,
    produced_by: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Accepted {
    /// Always `accepted`.
    status: &'static str,
    id: String,
    correlation_id: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Outcome {
    id: String,
    correlation_id: String,
    /// The oldest 500 that the caller may see, the published one among them.
    artifacts: Vec<Envelope>,
    /// Whether there are more, which the list of artifacts has.
    truncated: bool,
    /// Whether the cascade has completed or failed. It goes on after a timeout.
    completed: bool,
    /// `active`, `waiting`, `completed`, `failed` or `cancelled`.
    state: &'static str,
    duration_ms: u64,
}

pub(super) fn empty_object() -> Value {
    json!({})
}

pub(super) fn known_type(name: &str, caller: &Access) -> Result<&'static TypeInfo, Refusal> {
    let unknown = || Refusal::bad_request(format!("this flock has no type named {name:?}; /api/v1/types lists them"));
    caller.type_named(name).ok_or_else(unknown)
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
    Body(publication): Body<Publication>,
) -> Reply<Accepted> {
    let artifact = publication.submit(&caller, key).await?;
    let (id, correlation_id) = (artifact.id().to_string(), artifact.correlation_id().to_string());
    Ok(Json(Accepted { status: "accepted", id, correlation_id }))
}

pub(super) async fn publish_and_wait(
    caller: Caller,
    key: Option<Extension<KeyedId>>,
    Body(body): Body<AwaitedPublication>,
) -> Reply<Outcome> {
    let AwaitedPublication {
        r#type,
        payload,
        visibility,
        tags,
        partition_key,
        correlation_id,
        topic,
        timeout,
        filters,
    } = body;
    let timeout = Some(timeout.unwrap_or(30.0)).filter(|seconds| (1.0..=300.0).contains(seconds));
    let timeout = timeout.ok_or_else(|| Refusal::malformed(["body", "timeout"], "it must be from 1 to 300 seconds"))?;
    let OutcomeFilters { type_names, produced_by } = filters.unwrap_or_default();
    if type_names.iter().chain(&produced_by).any(|names| names.len() > MAX_PAGE) {
        return Err(Refusal::malformed(["body", "filters"], format!("a filter may have {MAX_PAGE} values")));
    }

    let started = Instant::now();
    let publication = Publication { r#type, payload, visibility, tags, partition_key, correlation_id, topic };
    let artifact = publication.submit(&caller, key).await?;
    let cascade = artifact.correlation_id();
    _ = tokio::time::timeout_at(started + Duration::from_secs_f64(timeout), caller.flock().wait(cascade)).await;
    // Retention may have dropped a cascade that has finished.
    let state = match caller.flock().status(cascade).await {
        Err(flock_core::Error::UnknownCascade(_)) => CascadeState::Completed,
        status => status?.state(),
    };

    let mut query = Query::new().correlation_id(cascade).limit(MAX_PAGE + 1);
    query = type_names.iter().flatten().fold(query, |query, name| with_type(query, name, &caller));
    let mut artifacts = caller.query(produced_by.iter().flatten().fold(query, Query::produced_by)).await?;
    let truncated = artifacts.len() > MAX_PAGE;
    artifacts.truncate(MAX_PAGE);
    Ok(Json(Outcome {
        id: artifact.id().to_string(),
        correlation_id: cascade.to_string(),
        artifacts: Envelope::all(&artifacts, &caller).await?,
        truncated,
        completed: matches!(state, CascadeState::Completed | CascadeState::Failed),
        state: state_name(state),
        duration_ms: started.elapsed().as_millis() as u64,
    }))
}

impl Publication {
    async fn submit(self, caller: &Caller, key: Option<Extension<KeyedId>>) -> Result<AnyArtifact, Refusal> {
        let info = known_type(&self.r#type, caller)?;
        let read = |json| serde_json::from_value(json).map_err(|error| error.to_string()).and_then(Visibility::read);
        let visibility = match self.visibility.map(read) {
            Some(given) => given.map_err(|why| Refusal::bad_request(format!("invalid visibility: {why}")))?,
            None => caller.default_visibility(info)?,
        };
        let partition = self.partition_key.map(|key| format!("{PARTITION}{key}"));
        let submission = Submission {
            id: key.map(|Extension(KeyedId(id))| id),
            correlation_id: self.correlation_id.map(Into::into),
            visibility,
            tags: self.tags.into_iter().flatten().chain(partition).collect(),
            topic: self.topic,
        };
        // Where nobody can prove who they are, everybody may speak for a tenant.
        if caller.server_has_authentication && caller.intrudes(&submission).await? {
            let detail =
                "a caller cannot publish to another tenant, or into a cascade whose first artifact it cannot see";
            return Err(Refusal::new(StatusCode::FORBIDDEN, detail));
        }
        check_room(caller)?;
        let (has_key, cascade) = (submission.id.is_some(), submission.correlation_id.clone());
        let artifact = caller.publish(info, &self.payload, submission).await?;
        // The key of a request whose reply is forgotten gives the artifact of that request.
        let is_same = || {
            cascade.is_none_or(|cascade| cascade == *artifact.correlation_id())
                && caller.has_payload(&artifact, &self.payload)
        };
        if has_key && !is_same() { Err(idempotency::reused()) } else { Ok(artifact) }
    }
}

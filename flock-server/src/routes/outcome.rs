//! What has come of a publish, for the caller that waits for it.

use std::time::Duration;

use flock_core::store::Query;
use flock_core::unstable::Access;
use flock_core::{AnyArtifact, CascadeState, CorrelationId, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::extract::Caller;
use crate::refusal::Refusal;
use crate::wire::artifact::Envelope;
use crate::wire::filter::{MAX_PAGE, with_type};
use crate::wire::inbox::Question;
use crate::wire::preview::Detail;

/// Which artifacts to return.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OutcomeFilters {
    type_names: Option<Vec<String>>,
    produced_by: Option<Vec<String>>,
}

impl OutcomeFilters {
    pub(super) fn into_query(self, caller: &Caller) -> Result<Query, Refusal> {
        let Self { type_names, produced_by } = self;
        if type_names.iter().chain(&produced_by).any(|names| names.len() > MAX_PAGE) {
            return Err(Refusal::malformed(["body", "filters"], format!("a filter may have {MAX_PAGE} values")));
        }
        let query = type_names.iter().flatten().fold(Query::new(), |query, name| with_type(query, name, caller));
        Ok(produced_by.iter().flatten().fold(query, Query::produced_by))
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Outcome {
    id: String,
    correlation_id: String,
    /// The published artifact and what descends from it, in any cascade: the oldest 500 that the caller may see.
    /// Questions and their answers are left out, and so are the artifacts of inner workflows.
    artifacts: Vec<Envelope>,
    /// Whether there are more.
    truncated: bool,
    /// The cascade's questions that wait for a person: the oldest 500 that the caller may see.
    questions: Vec<Question>,
    /// Whether the cascade has completed or failed. It goes on after a timeout.
    completed: bool,
    /// `active`, `waiting`, `completed`, `failed` or `cancelled`.
    state: &'static str,
    duration_ms: u64,
}

impl Outcome {
    /// Waits for the cascade of `published`, until `timeout` after `started`.
    pub(super) async fn of(
        published: &AnyArtifact,
        query: Query,
        caller: &Caller,
        started: Instant,
        timeout: Duration,
    ) -> Result<Self, Refusal> {
        let cascade = published.correlation_id();
        _ = tokio::time::timeout_at(started + timeout, caller.wait_until_settled(cascade)).await;
        let state = state_of(cascade, caller).await?;
        let mut artifacts = caller.descendants(published, query.limit(MAX_PAGE + 1)).await?;
        let truncated = artifacts.len() > MAX_PAGE;
        artifacts.truncate(MAX_PAGE);
        let questions = match state {
            CascadeState::Completed => Vec::new(),
            _ => caller.inbox().correlation_id(cascade).limit(MAX_PAGE).await?,
        };
        Ok(Self {
            id: published.id().to_string(),
            correlation_id: caller.cascade_name(cascade),
            artifacts: Envelope::all(&artifacts, Detail::Whole, caller).await?,
            truncated,
            questions: Question::all(&questions, Detail::Whole, caller).await?,
            completed: matches!(state, CascadeState::Completed | CascadeState::Failed),
            state: state_name(state),
            duration_ms: started.elapsed().as_millis() as u64,
        })
    }
}

pub(super) async fn state_of(cascade: &CorrelationId, caller: &Access) -> flock_core::Result<CascadeState> {
    match caller.state(cascade.clone()).await {
        // Retention may have dropped a cascade that has finished.
        Err(Error::UnknownCascade(_)) => Ok(CascadeState::Completed),
        state => state,
    }
}

pub(super) fn state_name(state: CascadeState) -> &'static str {
    match state {
        CascadeState::Cancelled => "cancelled",
        CascadeState::Failed => "failed",
        CascadeState::Waiting => "waiting",
        CascadeState::Completed => "completed",
        _ => "active",
    }
}

//! The stored form of what goes into a board: artifacts with their gate matches.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::board::{Arrival, GateId, GateMatch, MatchOutcome, PublishRoutes};
use crate::data::key::JoinKey;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredArrival<T> {
    #[serde(rename = "token")]
    pub(crate) artifact: T,
    #[serde(rename = "plain")]
    is_uncorrelated: bool,
    embargo: Option<Time>,
    #[serde(rename = "verdicts")]
    matches: Vec<StoredGateMatch>,
}

impl<T> From<Arrival<T>> for StoredArrival<T> {
    fn from(Arrival { artifact, is_uncorrelated, embargo, matches }: Arrival<T>) -> Self {
        Self { artifact, is_uncorrelated, embargo, matches: matches.iter().map(Into::into).collect() }
    }
}

impl<T> From<StoredArrival<T>> for Arrival<T> {
    fn from(StoredArrival { artifact, is_uncorrelated, embargo, matches }: StoredArrival<T>) -> Self {
        Self { artifact, is_uncorrelated, embargo, matches: matches.into_iter().map(Into::into).collect() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredGateMatch {
    gate: GateId,
    slot: usize,
    #[serde(rename = "company", default, skip_serializing_if = "PublishRoutes::is_default")]
    publish_routes: PublishRoutes,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    follows_required: bool,
    /// The tenant and the outcome. `None` stands for no tenant and `Accepted`.
    details: Option<(Option<Arc<str>>, StoredMatchOutcome)>,
}

impl From<&GateMatch> for StoredGateMatch {
    fn from(GateMatch { gate, slot, publish_routes, follows_required, details }: &GateMatch) -> Self {
        let details = details.as_deref().map(|(tenant, outcome)| (tenant.clone(), outcome.into()));
        Self { gate: *gate, slot: *slot, publish_routes: *publish_routes, follows_required: *follows_required, details }
    }
}

impl From<StoredGateMatch> for GateMatch {
    fn from(StoredGateMatch { gate, slot, publish_routes, follows_required, details }: StoredGateMatch) -> Self {
        Self {
            gate,
            slot,
            publish_routes,
            follows_required,
            details: details.map(|(tenant, outcome)| Arc::new((tenant, outcome.into()))),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum StoredMatchOutcome {
    Accepted,
    Keyed(Box<[u8]>),
    Faulted(Box<str>),
}

impl From<&MatchOutcome> for StoredMatchOutcome {
    fn from(outcome: &MatchOutcome) -> Self {
        match outcome {
            MatchOutcome::Accepted => Self::Accepted,
            MatchOutcome::Keyed(JoinKey(key)) => Self::Keyed(key.clone()),
            MatchOutcome::Faulted(message) => Self::Faulted(message.clone()),
        }
    }
}

impl From<StoredMatchOutcome> for MatchOutcome {
    fn from(outcome: StoredMatchOutcome) -> Self {
        match outcome {
            StoredMatchOutcome::Accepted => Self::Accepted,
            StoredMatchOutcome::Keyed(key) => Self::Keyed(JoinKey(key)),
            StoredMatchOutcome::Faulted(message) => Self::Faulted(message),
        }
    }
}

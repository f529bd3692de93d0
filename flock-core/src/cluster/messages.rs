//! What passes through a workflow's history and the store's entries: ids, gate matches and times.
//!
//! These types are the wire format, so **their field and variant names are stored data**: a renamed one needs
//! `#[serde(rename)]`. What they hold of the board is in its [stored forms](crate::board::stored). A message's size
//! decides whether it is stashed, so one that an old history holds must keep every byte. The tests pin their JSON.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::board::stored::{StoredArrival, StoredCancelEffects, StoredForcedFailure, StoredGateMatch, StoredStall};
use crate::board::{AgentId, ArtifactRef, GateId};
use crate::data::lineage::Lineage;
use crate::data::span_context::SpanContext;
use crate::runtime::ActiveRun;
use crate::{AnyArtifact, ArtifactId, CorrelationId, ExpiryReason};

/// Stands for an artifact.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ArtifactStub {
    pub(super) id: ArtifactId,
    #[serde(rename = "trail")]
    lineage: Arc<Lineage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) span: Option<StoredSpan>,
}

impl ArtifactStub {
    pub(super) fn of(artifact: &AnyArtifact) -> Self {
        Self {
            id: artifact.id().clone(),
            lineage: anonymous(artifact.lineage()),
            span: artifact.made_in().map(Into::into),
        }
    }
}

pub(super) fn anonymous(lineage: &Arc<Lineage>) -> Arc<Lineage> {
    let mut lineage = lineage.clone();
    if lineage.principal.is_some() {
        Arc::make_mut(&mut lineage).principal = None;
    }
    lineage
}

impl ArtifactRef for ArtifactStub {
    fn lineage(&self) -> &Arc<Lineage> {
        &self.lineage
    }

    fn fingerprint(&self) -> u64 {
        self.id.fingerprint()
    }
}

/// The span that made an artifact.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct StoredSpan {
    #[serde(with = "crate::base::u128_halves")]
    trace_id: u128,
    span_id: u64,
    parent_id: Option<u64>,
    depth: u32,
    is_sampled: bool,
}

impl From<SpanContext> for StoredSpan {
    fn from(SpanContext { trace_id, span_id, parent_id, depth, is_sampled }: SpanContext) -> Self {
        Self { trace_id, span_id, parent_id, depth, is_sampled }
    }
}

impl From<StoredSpan> for SpanContext {
    fn from(StoredSpan { trace_id, span_id, parent_id, depth, is_sampled }: StoredSpan) -> Self {
        Self { trace_id, span_id, parent_id, depth, is_sampled }
    }
}

/// What a shard is told, through an outbox message.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Command {
    /// `then` is passed on after the runs that this starts, so that an `all(..)` knows of them in time.
    Arrive {
        at: Time,
        arrivals: Vec<StoredArrival<ArtifactStub>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        then: Vec<(String, Command)>,
    },
    /// A gate's shard has paired the inputs of a run.
    Adopt(RunJob),
    /// A gate's shard has a plain publish that an `all(..)` must wait for.
    Held(ArtifactStub, StoredGateMatch),
    /// It no longer has this input. Any run on it has been adopted.
    Released(ArtifactStub, GateId),
    Retry(RunJob),
    Cancel(CorrelationId),
    Flush,
}

impl Command {
    pub(super) fn cascades(&self) -> Vec<&CorrelationId> {
        let mut cascades: Vec<_> = match self {
            Self::Arrive { arrivals, .. } => arrivals.iter().flat_map(|it| it.artifact.lineage.cascades()).collect(),
            Self::Adopt(job) | Self::Retry(job) => job.lineage.cascades().collect(),
            Self::Held(stub, _) | Self::Released(stub, _) => vec![&stub.lineage.cascade],
            Self::Cancel(cascade) => vec![cascade],
            Self::Flush => Vec::new(),
        };
        cascades.sort_unstable();
        cascades.dedup();
        cascades
    }
}

/// Some of a shard's outbox messages, oldest first.
#[derive(Serialize, Deserialize)]
pub struct CommandPage {
    #[serde(rename = "orders")]
    pub(super) commands: Vec<Command>,
    /// The position of the last.
    pub(super) cursor: i64,
    /// Among the cascades of the commands.
    pub(super) cancelled: Vec<CorrelationId>,
    pub(super) has_more: bool,
    /// False in the histories of format 1, which must replay to the same jobs.
    #[serde(default)]
    pub(super) has_members: bool,
}

/// A run to execute.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunJob {
    pub(super) gate: GateId,
    pub(super) inputs: Vec<(ArtifactId, Option<StoredSpan>)>,
    #[serde(rename = "trail")]
    pub(super) lineage: Arc<Lineage>,
    #[serde(rename = "doom")]
    pub(super) forced_failure: Option<StoredForcedFailure>,
    pub(super) is_reentry: bool,
    /// How often the run has failed before a `retry`.
    pub(super) round: usize,
}

impl RunJob {
    pub(super) fn ids(&self) -> impl Iterator<Item = &ArtifactId> {
        self.inputs.iter().map(|(id, _)| id)
    }
}

/// How a run has ended, and what reaches the gates of its own shard.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunResult {
    pub(super) at: Time,
    pub(super) failed: bool,
    pub(super) arrivals: Vec<StoredArrival<ArtifactStub>>,
    /// Nothing has landed, since it was cancelled.
    pub(super) is_cancelled: bool,
    /// Which of its cascades are cancelled then. Format 1 names none, and means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) cancelled: Vec<CorrelationId>,
}

/// What one shard has of one cascade.
#[derive(Serialize, Deserialize)]
pub struct CascadeView {
    pub(super) cascade: CorrelationId,
    pub(super) active_runs: usize,
    /// The store does not keep them.
    pub(super) runs: Vec<StoredUnderway>,
    pub(super) stalls: Vec<StoredStall>,
}

/// A run that has not ended.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredUnderway {
    pub(super) agent: AgentId,
    pub(super) inputs: Vec<ArtifactId>,
    pub(super) is_started: bool,
}

impl From<StoredUnderway> for ActiveRun {
    fn from(StoredUnderway { agent, inputs, is_started }: StoredUnderway) -> Self {
        Self { agent, inputs, is_started }
    }
}

/// An input that a gate has let go of, and what it could have paired with.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Expiry(
    pub(super) GateId,
    pub(super) ArtifactId,
    pub(super) ExpiryReason,
    pub(super) Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")] pub(super) Vec<ArtifactId>,
);

/// What has changed at a shard, for the store.
#[derive(Serialize, Deserialize)]
pub struct ShardUpdate {
    /// The position of the last outbox message that it accounts for, and a count. Each commit has a higher one.
    pub(super) number: (i64, u64),
    /// Each with its kind of entry, or none if nothing of the cascade is left.
    pub(super) views: Vec<(Option<String>, CascadeView)>,
    pub(super) outgoing: Vec<(String, Command)>,
    pub(super) expired: Vec<Expiry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "fallouts")]
    pub(super) cancel_effects: Vec<StoredCancelEffects>,
    pub(super) deadline: Option<Time>,
    pub(super) batch_rank: Option<usize>,
    pub(super) has_runs: bool,
    pub(super) is_empty: bool,
}

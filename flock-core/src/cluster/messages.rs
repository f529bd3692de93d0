//! What passes through a workflow's history and the store's entries: ids, gate matches and times.
//!
//! These types are the wire format, so **their field and variant names are stored data**: a renamed one needs
//! `#[serde(rename)]`. What they hold of the board is in its [stored forms](crate::board::stored). A message's size
//! decides whether it goes inline, so one that an old history holds must keep every byte. The tests pin their JSON.

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::board::stored::{
    StoredArrival, StoredCancelEffects, StoredForcedFailure, StoredGateMatch, StoredLoss, StoredStall,
};
use crate::board::{AgentId, ArtifactRef, GateId};
use crate::data::lineage::Lineage;
use crate::data::span_context::SpanContext;
use crate::runtime::ActiveRun;
use crate::{AnyArtifact, ArtifactId, CorrelationId, ExpiryReason, RunId};

/// What a shard knows of an artifact. It has no payload.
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
            lineage: without_principal(artifact.lineage()),
            span: artifact.span_context().map(Into::into),
        }
    }
}

/// The lineage as history may hold it.
pub(super) fn without_principal(lineage: &Arc<Lineage>) -> Arc<Lineage> {
    let mut lineage = lineage.clone();
    if lineage.extras.principal.is_some() {
        Arc::make_mut(&mut lineage).extras.principal = None;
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
    /// Artifacts have matched gates of this shard.
    Arrive {
        at: Time,
        arrivals: Vec<StoredArrival<ArtifactStub>>,
        /// Commands to forward to other shards after the runs that this starts, so that an `all(..)` knows of those
        /// runs in time.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        then: Vec<(String, Command)>,
    },
    /// A gate shard has paired the inputs of a run, which the shard of its cascade is to execute.
    Adopt(RunJob),
    /// A gate shard holds an uncorrelated publish that an `all(..)` must wait for.
    Held(ArtifactStub, StoredGateMatch),
    /// A gate shard no longer holds this input. Any run on the input was sent ahead of this command.
    Released(ArtifactStub, GateId),
    Retry(RunJob),
    /// A question of the run that has this journal is closed.
    Wake(CorrelationId, RunId),
    /// The run that has this journal begins these calls, with these inputs.
    Call {
        at: Time,
        journal: RunId,
        calls: Vec<CorrelationId>,
        inputs: Vec<StoredArrival<ArtifactStub>>,
        /// Those of the run.
        cascades: Vec<CorrelationId>,
    },
    /// The journal of its caller says that a call has returned.
    Return {
        journal: RunId,
        call: CorrelationId,
        /// Those of the caller.
        cascades: Vec<CorrelationId>,
    },
    /// An unsure decision that has this lineage, and is part of a call, has left the inbox.
    Decided(Arc<Lineage>),
    Cancel(CorrelationId),
    /// Start the partial batches that are furthest upstream.
    Flush,
}

impl Command {
    /// The cascades that the command concerns, sorted and without duplicates.
    pub(super) fn cascades(&self) -> Vec<&CorrelationId> {
        let mut cascades: Vec<_> = match self {
            Self::Arrive { arrivals, .. } => {
                arrivals.iter().flat_map(|arrival| arrival.artifact.lineage.cascades()).collect()
            }
            Self::Adopt(job) | Self::Retry(job) => job.lineage.cascades().collect(),
            Self::Held(stub, _) | Self::Released(stub, _) => vec![&stub.lineage.cascade],
            Self::Cancel(cascade) | Self::Wake(cascade, _) => vec![cascade],
            Self::Call { calls, cascades, .. } => calls.iter().chain(cascades).collect(),
            Self::Return { cascades, .. } => cascades.iter().collect(),
            Self::Decided(lineage) => lineage.cascades().collect(),
            Self::Flush => Vec::new(),
        };
        cascades.sort_unstable();
        cascades.dedup();
        cascades
    }
}

/// The commands of some of a shard's outbox messages, oldest first.
#[derive(Serialize, Deserialize)]
pub struct CommandPage {
    #[serde(rename = "orders")]
    pub(super) commands: Vec<Command>,
    /// The position of the last message.
    pub(super) cursor: i64,
    /// The cancelled cascades among those that the commands concern.
    pub(super) cancelled: Vec<CorrelationId>,
    /// The page is full, so further messages may be waiting.
    pub has_more: bool,
    /// False in the histories of format 1, which must replay to the same jobs.
    #[serde(default, rename = "has_members")]
    pub(super) is_after_format_1: bool,
    /// The losses of the cascades that the commands concern. `None` in the histories of formats 1 to 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) losses: Option<Vec<StoredLoss>>,
    /// False in the histories of formats 1 to 4, whose runs had no journals to remove.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_journals: bool,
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
    /// The run has come round a cycle, and counts towards `max_agent_iterations`.
    pub(super) is_reentry: bool,
    /// How often the run has failed before a `retry`.
    pub(super) round: usize,
}

impl RunJob {
    pub(super) fn input_ids(&self) -> impl Iterator<Item = &ArtifactId> {
        self.inputs.iter().map(|(id, _)| id)
    }

    /// Names the run's journal. A shard knows no agent's name, so this is not the id of the run.
    pub(super) fn journal(&self) -> RunId {
        RunId::derive(&format!("{}/{}", self.gate, self.round), &Vec::from_iter(self.input_ids().cloned()))
    }
}

/// How a run has ended, and what reaches the gates of its own shard.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunResult {
    pub(super) at: Time,
    pub(super) failed: bool,
    pub(super) arrivals: Vec<StoredArrival<ArtifactStub>>,
    /// The run was cancelled, and has committed nothing.
    pub(super) is_cancelled: bool,
    /// Which cascades of a cancelled run are cancelled. Format 1 names none, and means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) cancelled: Vec<CorrelationId>,
    /// The run has not ended, but waits for a [`Command::Wake`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_suspended: bool,
    /// In an inner workflow, how many unsure decisions the run has put into the inbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) undecided: Option<NonZeroU32>,
}

/// What one shard has of one cascade.
#[derive(Serialize, Deserialize)]
pub struct CascadeView {
    pub(super) cascade: CorrelationId,
    pub(super) active_runs: usize,
    /// Only a query to the shard lists the runs. In the store this is empty.
    pub(super) runs: Vec<StoredActiveRun>,
    pub(super) stalls: Vec<StoredStall>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_suspended_runs: bool,
}

/// A run that has not ended.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredActiveRun {
    pub(super) agent: AgentId,
    pub(super) inputs: Vec<ArtifactId>,
    pub(super) is_started: bool,
}

impl From<StoredActiveRun> for ActiveRun {
    fn from(StoredActiveRun { agent, inputs, is_started }: StoredActiveRun) -> Self {
        Self { agent, inputs, is_started }
    }
}

/// An input that has expired at a gate: the gate, the input, why, when, and the inputs it could have paired with.
///
/// It is a tuple because histories hold it as an array.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Expiry(
    pub(super) GateId,
    pub(super) ArtifactId,
    pub(super) ExpiryReason,
    pub(super) Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")] pub(super) Vec<ArtifactId>,
);

/// Orders the updates of a shard: the position of the last outbox message that one accounts for, then a count.
pub(super) type UpdateNumber = (i64, u64);

/// What has changed at a shard since it last committed.
#[derive(Serialize, Deserialize)]
pub struct ShardUpdate {
    pub(super) number: UpdateNumber,
    /// The changed views, each with its kind of entry. There is no kind if nothing of the cascade is left.
    pub(super) views: Vec<(Option<String>, CascadeView)>,
    /// Recipients and commands for other shards.
    pub(super) outgoing: Vec<(String, Command)>,
    pub(super) expired: Vec<Expiry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) losses: Vec<StoredLoss>,
    #[serde(default, rename = "fallouts", skip_serializing_if = "Vec::is_empty")]
    pub(super) cancel_effects: Vec<StoredCancelEffects>,
    /// The runs that the board has aborted, whose journals must go.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) stopped: Vec<RunJob>,
    /// The calls that have returned, each after its caller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) returned: Vec<(RunJob, CorrelationId)>,
    /// The calls whose callers have ended first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) abandoned: Vec<CorrelationId>,
    pub(super) deadline: Option<Time>,
    /// The lowest rank among the agents that have a partial batch here.
    pub(super) batch_rank: Option<usize>,
    pub(super) has_runs: bool,
    pub(super) is_empty: bool,
}

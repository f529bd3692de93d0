//! The record of a run that has ended.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use smallvec::SmallVec;

use crate::base::clock::Time;
use crate::data::artifact::Origin;
use crate::data::lineage::Lineage;
use crate::data::reads::Reads;
use crate::data::types::versions::StoredJson;
use crate::{ArtifactId, CorrelationId, Failure, Fallback, RunId, ToolCallRecord, Usage, Visibility};

/// A run that has ended.
#[derive(Clone, Debug)]
pub struct RunRecord {
    pub(crate) origin: Arc<Origin>,
    pub(crate) lineage: Arc<Lineage>,
    pub(crate) outputs: SmallVec<[ArtifactId; 1]>,
    pub(crate) started_at: Time,
    pub(crate) finished_at: Time,
    pub(crate) attempts: u32,
    /// The index, among the agent's gates, of the gate that fired.
    pub(crate) gate: u16,
    /// Whether the run's inputs had come round a cycle to its agent again. The breaker counts such runs.
    pub(crate) is_reentry: bool,
    pub(crate) failure: Option<Failure>,
    pub(crate) metadata: Option<Arc<RunMetadata>>,
}

/// The fields of a [`RunRecord`] that most runs leave at their defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RunMetadata {
    pub(crate) usage: Usage,
    pub(crate) reasoning: String,
    pub(crate) fallback: Option<Box<Fallback>>,
    pub(crate) tool_calls: Vec<ToolCallRecord>,
    /// Who may see everything that the run read.
    pub(crate) visibility: Visibility,
    /// The cascade state that the run set, by key.
    pub(crate) state: BTreeMap<String, StoredJson>,
    /// Who may read the values in `state`.
    pub(crate) state_visibility: Visibility,
    pub(crate) reads: Reads,
    pub(crate) reused_from: Option<RunId>,
}

/// One value of a cascade's state.
#[derive(Clone)]
pub(crate) struct StateEntry {
    pub(crate) json: StoredJson,
    pub(crate) visibility: Visibility,
}

impl RunRecord {
    /// The record of a run that succeeded in its first attempt, took no time and has no outputs.
    pub(crate) fn new(origin: Arc<Origin>, lineage: Arc<Lineage>, at: Time) -> Self {
        Self {
            origin,
            lineage,
            outputs: SmallVec::new(),
            started_at: at,
            finished_at: at,
            attempts: 1,
            gate: 0,
            is_reentry: false,
            failure: None,
            metadata: None,
        }
    }

    /// What is known of a run that has not come to its own end: no attempt, and perhaps no start.
    pub(crate) fn unfinished(origin: Arc<Origin>, lineage: Arc<Lineage>, started_at: Option<Time>, now: Time) -> Self {
        Self { started_at: started_at.unwrap_or_default(), attempts: 0, ..Self::new(origin, lineage, now) }
    }

    /// `None` if it is [`unfinished`](Self::unfinished), and had no start.
    pub(crate) fn known_start(&self) -> Option<Time> {
        Some(self.started_at).filter(|time| *time != Time::default())
    }

    /// Its id.
    pub fn id(&self) -> RunId {
        self.origin.run_id()
    }

    /// The agent that ran.
    pub fn agent(&self) -> &str {
        &self.origin.agent
    }

    /// The cascade of its first input, which its outputs joined.
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.lineage.cascade
    }

    /// Every cascade that it counts towards.
    pub fn correlation_ids(&self) -> impl Iterator<Item = &CorrelationId> {
        Lineage::real_cascades([&*self.lineage]).into_iter()
    }

    /// The run that has called its workflow, if it is a run of an inner workflow.
    pub fn called_by(&self) -> Option<&RunId> {
        Some(&self.lineage.extras.call.as_ref()?.caller)
    }

    /// Its inputs, in declared order.
    pub fn inputs(&self) -> &[ArtifactId] {
        &self.origin.inputs
    }

    /// What it published: its outputs, or its `WorkflowError`.
    pub fn outputs(&self) -> &[ArtifactId] {
        &self.outputs
    }

    /// When its first attempt began.
    pub fn started_at(&self) -> SystemTime {
        self.started_at.into()
    }

    /// When its last attempt ended.
    pub fn finished_at(&self) -> SystemTime {
        self.finished_at.into()
    }

    /// How often it was tried, by its agent and by any fallback.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// How it failed, if it did.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// Why its agent's `fallback` took over, if it did. The run has still succeeded unless it has a
    /// [`failure`](Self::failure).
    pub fn fallback(&self) -> Option<&Fallback> {
        self.metadata.as_ref()?.fallback.as_deref()
    }

    /// The model calls of all its attempts.
    pub fn usage(&self) -> Usage {
        self.metadata.as_ref().map(|metadata| metadata.usage).unwrap_or_default()
    }

    /// The tool calls of all its attempts, in the order in which they began.
    pub fn tool_calls(&self) -> &[ToolCallRecord] {
        self.metadata.as_ref().map_or(&[], |metadata| &metadata.tool_calls)
    }

    /// The model's reasoning before the answer that was kept.
    pub fn reasoning(&self) -> Option<&str> {
        self.metadata.as_ref().map(|metadata| &*metadata.reasoning).filter(|text| !text.is_empty())
    }

    /// Who may see everything that the run read, and therefore this record.
    pub fn visibility(&self) -> &Visibility {
        self.metadata.as_ref().map_or(&Visibility::Public, |metadata| &metadata.visibility)
    }

    /// The run whose outputs it has taken over, if a [rerun](crate::Flock::rerun) has reused one. Its agent has then
    /// not executed.
    pub fn reused_from(&self) -> Option<&RunId> {
        self.metadata.as_ref()?.reused_from.as_ref()
    }

    pub(crate) fn without_reasoning(mut self) -> Self {
        if let Some(metadata) = &mut self.metadata {
            Arc::make_mut(metadata).reasoning.clear();
        }
        self
    }
}

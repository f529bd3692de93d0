//! What a store commits, and what it gives back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use smallvec::SmallVec;

use crate::artifact::Origin;
use crate::board::{Arrival, RunKey, Trail};
use crate::clock::Time;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Expired, Failure, RunId, Usage, Visibility};

/// One step of a blackboard, which a store keeps whole or not at all.
pub struct Change {
    pub(crate) arrivals: SmallVec<[Arrival<AnyArtifact>; 1]>,
    pub(crate) kind: ChangeKind,
}

pub(crate) enum ChangeKind {
    /// The flags say which ids the caller chose. Generated ones cannot be known already.
    Publish {
        chose_id: bool,
        chose_cascade: bool,
    },
    Finish(RunKey, RunRecord),
    Expire(Expired),
    Cancel(CorrelationId),
}

impl Change {
    pub(crate) fn bare(kind: ChangeKind) -> Self {
        Self { arrivals: SmallVec::new(), kind }
    }

    /// The artifacts to add: a publish, or the outputs of a run.
    pub fn artifacts(&self) -> impl Iterator<Item = &AnyArtifact> {
        self.arrivals.iter().map(|arrival| &arrival.token)
    }

    /// The id that a publish chose. If the store has it, the receipt is [`Receipt::Duplicate`].
    pub fn chosen_id(&self) -> Option<&ArtifactId> {
        let chose = matches!(self.kind, ChangeKind::Publish { chose_id: true, .. });
        self.artifacts().next().filter(|_| chose).map(AnyArtifact::id)
    }

    /// The cascade that a publish chose. If it was cancelled, the receipt is [`Receipt::Cancelled`].
    pub fn chosen_cascade(&self) -> Option<&CorrelationId> {
        let chose = matches!(self.kind, ChangeKind::Publish { chose_cascade: true, .. });
        self.artifacts().next().filter(|_| chose).map(AnyArtifact::correlation_id)
    }

    /// The run that ended.
    pub fn run(&self) -> Option<&RunRecord> {
        if let ChangeKind::Finish(_, run) = &self.kind { Some(run) } else { None }
    }

    /// The input that expired.
    pub fn expired(&self) -> Option<&Expired> {
        if let ChangeKind::Expire(expired) = &self.kind { Some(expired) } else { None }
    }

    /// The cascade that was cancelled.
    pub fn cancelled(&self) -> Option<&CorrelationId> {
        if let ChangeKind::Cancel(id) = &self.kind { Some(id) } else { None }
    }
}

impl std::fmt::Debug for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Change")
            .field("artifacts", &self.arrivals.len())
            .field("run", &self.run())
            .finish_non_exhaustive()
    }
}

/// What a store did with a change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Receipt {
    /// It is committed.
    Committed,
    /// It was skipped, because this artifact has the id that it chose.
    Duplicate(AnyArtifact),
    /// It was skipped, because the cascade that it chose was cancelled.
    Cancelled,
}

/// A run that has ended.
#[derive(Clone, Debug)]
pub struct RunRecord {
    pub(crate) origin: Arc<Origin>,
    pub(crate) trail: Arc<Trail>,
    pub(crate) started_at: Time,
    pub(crate) finished_at: Time,
    pub(crate) attempts: u32,
    pub(crate) failure: Option<Failure>,
    pub(crate) notes: Option<Arc<Notes>>,
}

/// What most runs leave at its default.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Notes {
    pub(crate) usage: Usage,
    pub(crate) reasoning: String,
    pub(crate) visibility: Visibility,
    /// What it set, as JSON by key.
    pub(crate) state: BTreeMap<String, String>,
    pub(crate) state_visibility: Visibility,
}

/// One value of a cascade's state.
pub(crate) struct StateEntry {
    pub(crate) json: String,
    pub(crate) visibility: Visibility,
}

impl RunRecord {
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
        &self.trail.cascade
    }

    /// Every cascade that it counts towards.
    pub fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.trail.cascades()
    }

    /// Its inputs, in declared order.
    pub fn inputs(&self) -> &[ArtifactId] {
        &self.origin.inputs
    }

    /// When its first attempt began.
    pub fn started_at(&self) -> SystemTime {
        self.started_at.into()
    }

    /// When its last attempt ended.
    pub fn finished_at(&self) -> SystemTime {
        self.finished_at.into()
    }

    /// How often it was tried.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// How it failed, if it did.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// The model calls of all its attempts.
    pub fn usage(&self) -> Usage {
        self.notes.as_ref().map(|notes| notes.usage).unwrap_or_default()
    }

    /// What its model thought before the answer that was kept.
    pub fn reasoning(&self) -> Option<&str> {
        self.notes.as_ref().map(|notes| &*notes.reasoning).filter(|text| !text.is_empty())
    }

    /// Who may see all that it read, and so this record.
    pub fn visibility(&self) -> &Visibility {
        self.notes.as_ref().map_or(&Visibility::Public, |notes| &notes.visibility)
    }

    pub(crate) fn without_reasoning(mut self) -> Self {
        self.notes.iter_mut().for_each(|notes| Arc::make_mut(notes).reasoning.clear());
        self
    }

    pub(crate) fn entry(&self, key: &str) -> Option<StateEntry> {
        let notes = self.notes.as_ref()?;
        Some(StateEntry { json: notes.state.get(key)?.clone(), visibility: notes.state_visibility.clone() })
    }
}

/// What has ended in one cascade.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// Its runs, in the order in which they ended.
    pub runs: Vec<RunRecord>,
    /// Its inputs that expired at a gate.
    pub expired: Vec<Expired>,
    /// Whether it was cancelled.
    pub cancelled: bool,
}

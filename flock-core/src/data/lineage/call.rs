//! What the work of an inner workflow knows of the run that has called it.
//!
//! A *call* is a cascade of its own, and also counts towards all that its caller counts towards. Its lineages have the
//! caller's `members` unchanged, which therefore always describe the *outermost* cascade.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{EXTERNAL_PRODUCER, Extras, Lineage};
use crate::base::const_text::hash_name;
use crate::{ArtifactId, CorrelationId, RunId};

/// Tells a flock's workflows apart: its own, and each use of an inner one. Its JSON is part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct WorkflowId(u64);

impl WorkflowId {
    pub(crate) const OUTERMOST: Self = Self(0);

    /// That of the inner workflow whose agents' names begin with `prefix`.
    pub(crate) fn of_prefix(prefix: &str) -> Self {
        Self(hash_name(prefix))
    }
}

/// Its JSON is part of the stored format.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    /// The workflow whose agents the artifacts may trigger.
    pub(crate) workflow: WorkflowId,
    pub(crate) caller: RunId,
    /// Whether a caller, at any level, has consumed a `WorkflowError`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) handles_error: bool,
    /// The caller's cascade, then that of its own caller, and so on to the outermost.
    enclosing: Vec<CorrelationId>,
}

impl Lineage {
    /// The lineage of the new `cascade`, in which the run `caller` calls `workflow`. `self` is that of its outputs.
    pub(crate) fn of_call(
        &self,
        cascade: CorrelationId,
        workflow: WorkflowId,
        caller: RunId,
        handles_error: bool,
    ) -> Self {
        let enclosing = self.own_and_enclosing().cloned().collect();
        let call = Some(Arc::new(Call { workflow, caller, handles_error, enclosing }));
        let extras = Extras { call, cycle_entry: None, after_error: false, ..Extras::clone(&self.extras) };
        Self { extras: extras.into(), ..Self::new(cascade) }
    }

    #[inline]
    pub(crate) fn is_inner(&self) -> bool {
        self.extras.call.is_some()
    }

    #[inline]
    pub(crate) fn workflow(&self) -> WorkflowId {
        self.extras.call.as_ref().map_or(WorkflowId::OUTERMOST, |call| call.workflow)
    }

    /// The cascades of the callers, nearest first.
    #[inline]
    pub(crate) fn enclosing(&self) -> &[CorrelationId] {
        self.extras.call.as_ref().map_or(&[], |call| &call.enclosing)
    }

    /// The cascades whose usage includes this work.
    #[inline]
    pub(crate) fn own_and_enclosing(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(&self.cascade).chain(self.enclosing())
    }

    pub(crate) fn is_within(&self, cascade: &CorrelationId) -> bool {
        self.own_and_enclosing().any(|id| id == cascade)
    }

    /// The cascade that a publish has begun. Its budget and its shard serve all its calls.
    #[inline]
    pub(crate) fn outermost(&self) -> &CorrelationId {
        self.enclosing().last().unwrap_or(&self.cascade)
    }

    /// Whether this is the lineage of `artifact`, and a call began with that.
    pub(crate) fn is_of_input(&self, artifact: &ArtifactId) -> bool {
        self.is_inner() && self.branches.own(artifact.fingerprint()).is_some_and(|it| it.producer == EXTERNAL_PRODUCER)
    }

    /// Whether a failure with this lineage is one of `cascade`. That of an inner run is its caller's to pass on.
    pub(crate) fn is_reported_in(&self, cascade: &CorrelationId) -> bool {
        !self.is_inner() || self.cascade == *cascade
    }
}

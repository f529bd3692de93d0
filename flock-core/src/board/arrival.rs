//! What goes into the board: artifacts, with the gates that matched them.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{GateId, PublishRoutes};
use crate::AnyArtifact;
use crate::base::clock::Time;
use crate::data::key::JoinKey;
use crate::data::lineage::Lineage;

/// All that the board knows of an artifact.
pub(crate) trait ArtifactRef: Clone {
    fn lineage(&self) -> &Arc<Lineage>;

    /// A hash that identifies the artifact, and is the same in every process.
    fn fingerprint(&self) -> u64;

    /// When it reached its gates, if the handle knows.
    fn available_at(&self) -> Option<Time> {
        None
    }
}

impl ArtifactRef for AnyArtifact {
    fn lineage(&self) -> &Arc<Lineage> {
        &self.header().lineage
    }

    fn fingerprint(&self) -> u64 {
        self.id().fingerprint()
    }

    fn available_at(&self) -> Option<Time> {
        self.visibility().embargo().max(Some(self.header().created_at))
    }
}

/// An artifact as it reaches the board, with the gates that matched it.
#[derive(Clone)]
pub(crate) struct Arrival<T> {
    pub(crate) artifact: T,
    /// Whether the artifact is an outside publish that named no cascade.
    pub(crate) is_uncorrelated: bool,
    /// No gate gets the artifact before this time.
    pub(crate) embargo: Option<Time>,
    pub(crate) matches: SmallVec<[GateMatch; 2]>,
}

/// The result of matching an artifact against one gate that did not refuse it.
#[derive(Clone, Debug)]
pub(crate) struct GateMatch {
    pub(crate) gate: GateId,
    pub(crate) slot: usize,
    pub(crate) publish_routes: PublishRoutes,
    /// Whether the cascade already had the gate's [`type_before_late_offer`](super::Plan::type_before_late_offer).
    pub(crate) follows_required: bool,
    /// The tenant and the outcome, or `None` for no tenant and `Accepted`. Shared, because matches are copied often.
    pub(super) details: Option<Arc<(Option<Arc<str>>, MatchOutcome)>>,
}

impl GateMatch {
    pub(crate) fn new(gate: GateId, slot: usize, tenant: Option<Arc<str>>, outcome: MatchOutcome) -> Self {
        let has_details = tenant.is_some() || !matches!(outcome, MatchOutcome::Accepted);
        let details = has_details.then(|| Arc::new((tenant, outcome)));
        Self { gate, slot, publish_routes: PublishRoutes::default(), follows_required: false, details }
    }

    /// The artifact's tenant, if the gate's agent is `per_tenant`.
    pub(crate) fn tenant(&self) -> Option<&Arc<str>> {
        self.details.as_ref()?.0.as_ref()
    }

    pub(crate) fn outcome(&self) -> &MatchOutcome {
        self.details.as_ref().map_or(&MatchOutcome::Accepted, |details| &details.1)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum MatchOutcome {
    Accepted,
    /// Accepted by a `join` gate, under this key.
    Keyed(JoinKey),
    /// A predicate or a join key failed, with this message.
    Faulted(Box<str>),
}

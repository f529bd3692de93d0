//! What a store commits, and what it gives back.

use smallvec::SmallVec;

use super::{Pending, RunRecord};
use crate::board::{Arrival, RunKey, Start};
use crate::decision::routing::Offer;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Expired};

/// One step of a blackboard, which a store keeps whole or not at all.
pub(crate) struct Change {
    pub(crate) arrivals: SmallVec<[Arrival<AnyArtifact>; 1]>,
    /// An artifact that is stored already, and reaches further gates.
    pub(crate) offer: Option<Box<Offer>>,
    pub(crate) kind: ChangeKind,
    /// For a durable store: what becomes pending by each key, or is no longer. The arrivals need no mention.
    pub(crate) work: Vec<(String, Option<Pending>)>,
}

pub(crate) enum ChangeKind {
    /// The flags say which ids the caller chose. Generated ones cannot be known already.
    Publish {
        chose_id: bool,
        chose_cascade: bool,
    },
    /// An artifact from elsewhere and the runs that consumed it, of which nobody hears.
    Import(Vec<RunRecord>),
    /// The inputs of a run are on record, so it may begin.
    Claim(RunKey),
    Finish(RunKey, RunRecord),
    /// A failed run starts anew. Its key means nothing yet.
    Retry(Box<Start<AnyArtifact>>),
    Expire(Expired),
    Cancel(CorrelationId),
    /// Only the work changes.
    Bookkeeping,
}

impl Change {
    pub(crate) fn new(arrivals: SmallVec<[Arrival<AnyArtifact>; 1]>, kind: ChangeKind) -> Self {
        Self { arrivals, offer: None, kind, work: Vec::new() }
    }

    pub(crate) fn bare(kind: ChangeKind, work: Vec<(String, Option<Pending>)>) -> Self {
        Self { arrivals: SmallVec::new(), offer: None, kind, work }
    }

    pub(crate) fn artifacts(&self) -> impl Iterator<Item = &AnyArtifact> {
        self.arrivals.iter().map(|arrival| &arrival.token)
    }

    /// If the store has this id, the receipt is [`Receipt::Duplicate`].
    pub(super) fn chosen_id(&self) -> Option<&ArtifactId> {
        let chose = matches!(self.kind, ChangeKind::Publish { chose_id: true, .. } | ChangeKind::Import(_));
        self.artifacts().next().filter(|_| chose).map(AnyArtifact::id)
    }

    /// If this cascade was cancelled, the receipt is [`Receipt::Cancelled`].
    pub(super) fn chosen_cascade(&self) -> Option<&CorrelationId> {
        match &self.kind {
            ChangeKind::Publish { chose_cascade: true, .. } => self.artifacts().next().map(AnyArtifact::correlation_id),
            ChangeKind::Retry(start) => Some(&start.trail.cascade),
            _ => None,
        }
    }

    /// Whether somebody waits for it, and so can be told that the store failed.
    pub(crate) fn has_caller(&self) -> bool {
        use ChangeKind::{Cancel, Import, Publish, Retry};
        matches!(self.kind, Publish { .. } | Import(_) | Retry(_) | Cancel(_))
    }
}

/// What a store did with a change.
#[derive(Clone, Debug)]
pub(crate) enum Receipt {
    Committed,
    /// It was skipped, because this artifact has the id that it chose.
    Duplicate(AnyArtifact),
    /// It was skipped, because the cascade that it chose was cancelled.
    Cancelled,
}

//! The changes that a store commits, and the receipts that it answers with.

use std::sync::Arc;

use foldhash::HashSet;
use smallvec::SmallVec;
use tokio::sync::OwnedMutexGuard;

use super::durable::Delivered;
use super::durable::journal::OpenQuestion;
use super::{CallReturn, CascadeAccess, Closing, JournalOwner, PendingWork, Publisher, RunRecord, Suspension};
use crate::board::{Arrival, ArtifactRef, CancelEffects, Loss, RunKey, Start};
use crate::data::lineage::Lineage;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Expired, Withheld};

/// One step of a blackboard, which a store commits atomically.
pub(crate) struct Change {
    /// The new artifacts, each with the gates that it matched.
    pub(crate) arrivals: SmallVec<[Arrival<AnyArtifact>; 1]>,
    /// A record for each arrival that none of its consumers may see.
    pub(crate) withheld: Vec<Withheld>,
    /// An artifact that is stored already, and that the decisions among the arrivals send to further gates.
    pub(crate) decided_subject: Option<Box<DecidedSubject>>,
    pub(crate) kind: ChangeKind,
    /// For a durable store: pending work to set (`Some`) or remove (`None`), by key. The store itself adds the inputs
    /// that the arrivals' matches give. With either store, the deliveries among them go to the outbox.
    pub(crate) pending_edits: Vec<(String, Option<PendingWork>)>,
}

/// The event that a [`Change`] records.
pub(crate) enum ChangeKind {
    Publish(PublishDetails),
    /// An artifact from another system, with the runs that consumed it there. It triggers nothing.
    Import(Vec<RunRecord>),
    /// Records the inputs of a run, which may begin once they are committed.
    Claim(RunKey),
    /// A run has ended. The arrivals are what it produced.
    Finish(RunKey, RunRecord),
    /// The board has stopped a run, for a cancellation or a lost race.
    Abort(RunKey, Box<RunRecord>),
    Retry(Box<RetryDetails>),
    /// A run adds to its journal. Only a durable store is told.
    Journal(Box<JournalOwner>),
    /// A run waits. The arrivals are its new questions, and the inputs of its new calls.
    Suspend(Box<Suspension>),
    /// A question is answered by the arrival, or else has ended without an answer.
    Close(Box<Closing>),
    /// A call has returned. On Temporal, the update of a shard says so.
    Return(Box<CallReturn>),
    /// A call is cancelled, because its caller has ended. Nobody waits for this, and it ends no group of commits.
    Abandon(CorrelationId),
    /// A waiting input has expired.
    Expire(Box<Expired>),
    /// Retention has dropped something that an `all(..)` needs.
    Lose(Loss),
    Cancel(CorrelationId),
    /// What a cancellation does to other cascades.
    CancelEffects(Box<CancelEffects>),
    /// The outbox has made a delivery. Only a durable store is told.
    Delivered(Box<Delivered>),
    /// Only [`Change::pending_edits`] changes.
    Bookkeeping,
}

/// The details of an outside publish that its commit needs.
#[derive(Default)]
pub(crate) struct PublishDetails {
    /// Whether the caller chose the artifact's id. A generated id cannot be a duplicate, so it is not looked up.
    pub(crate) chose_id: bool,
    /// Whether the caller chose the cascade. A generated one cannot have been cancelled.
    pub(crate) chose_cascade: bool,
    /// Whether the publish begins a turn. The driver clears this before the commit if the cascade has a run.
    pub(crate) begins_turn: bool,
    /// The publisher, if it found the cascade's id unused. The commit checks that no other tenant has taken it since.
    pub(crate) new_owner: Option<Box<Publisher>>,
}

/// A failed run that starts again.
pub(crate) struct RetryDetails {
    /// Its key is a placeholder, which the board replaces.
    pub(crate) start: Start<AnyArtifact>,
    /// Those of the run's cascades that are cancelled, which the board has forgotten.
    pub(crate) cancelled_cascades: Vec<CorrelationId>,
    /// Holds back other retries until this change is applied or dropped, even if its caller has stopped waiting.
    pub(crate) _guard: OwnedMutexGuard<()>,
}

impl Change {
    pub(crate) fn new(arrivals: SmallVec<[Arrival<AnyArtifact>; 1]>, kind: ChangeKind) -> Self {
        Self { arrivals, withheld: Vec::new(), decided_subject: None, kind, pending_edits: Vec::new() }
    }

    /// A change that adds no artifact.
    pub(crate) fn without_artifacts(kind: ChangeKind, pending_edits: Vec<(String, Option<PendingWork>)>) -> Self {
        Self { pending_edits, ..Self::new(SmallVec::new(), kind) }
    }

    /// Moves the change out, and leaves one that does nothing.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(SmallVec::new(), ChangeKind::Bookkeeping))
    }

    pub(crate) fn artifacts(&self) -> impl Iterator<Item = &AnyArtifact> {
        self.arrivals.iter().map(|arrival| &arrival.artifact)
    }

    /// Drops the outputs that `keep` rejects from the arrivals, the run's record and the withheld records.
    pub(crate) fn retain_outputs(&mut self, keep: impl Fn(&AnyArtifact) -> bool) {
        self.arrivals.retain(|arrival| keep(&arrival.artifact));
        if let ChangeKind::Finish(_, run) = &mut self.kind
            && run.outputs.len() != self.arrivals.len()
        {
            run.outputs = self.arrivals.iter().map(|arrival| arrival.artifact.id().clone()).collect();
            let kept: HashSet<_> = run.outputs.iter().collect();
            self.withheld.retain(|withheld| kept.contains(withheld.artifact()));
        }
    }

    /// The published artifact, if this change begins a turn of its cascade.
    pub(crate) fn turn_start(&self) -> Option<&AnyArtifact> {
        match self.kind {
            ChangeKind::Publish(PublishDetails { begins_turn: true, .. }) => self.artifacts().next(),
            _ => None,
        }
    }

    /// Clears [`PublishDetails::begins_turn`] if the publish's cascade has a run.
    pub(crate) fn confirm_turn(&mut self, has_no_run: impl FnOnce(&CorrelationId) -> bool) {
        if let (ChangeKind::Publish(publishing), [arrival]) = (&mut self.kind, &self.arrivals[..]) {
            publishing.begins_turn = publishing.begins_turn && has_no_run(arrival.artifact.correlation_id());
        }
    }

    /// The artifact id that the caller chose. If the store has it already, the receipt is [`Receipt::Duplicate`].
    pub(super) fn chosen_id(&self) -> Option<&ArtifactId> {
        match self.kind {
            ChangeKind::Publish(PublishDetails { chose_id: true, .. }) | ChangeKind::Import(_) => {
                self.artifacts().next().map(AnyArtifact::id)
            }
            _ => None,
        }
    }

    /// The cascade that this publish expects to begin. The commit must check that no other tenant has begun it.
    pub(super) fn cascade_to_begin(&self) -> Option<&CorrelationId> {
        match self.kind {
            ChangeKind::Publish(PublishDetails { new_owner: Some(_), .. }) => {
                self.artifacts().next().map(AnyArtifact::correlation_id)
            }
            _ => None,
        }
    }

    /// Whether the receipt is [`Receipt::CascadeTaken`], given that the chosen cascade has begun with `first`.
    pub(super) fn has_lost_cascade_to(&self, first: &AnyArtifact) -> bool {
        let ChangeKind::Publish(PublishDetails { new_owner: Some(new_owner), .. }) = &self.kind else { return false };
        new_owner.access_to(first) != CascadeAccess::MayJoin
    }

    /// The lineage that a publish, a retry or a person's decision continues.
    /// The commit must check that it has not been cancelled.
    pub(super) fn continued_lineage(&self) -> Option<&Lineage> {
        match &self.kind {
            ChangeKind::Publish(PublishDetails { chose_cascade: true, .. }) => {
                self.artifacts().next().map(|artifact| &**artifact.lineage())
            }
            ChangeKind::Retry(retry) => Some(&retry.start.lineage),
            ChangeKind::Close(closing) if self.decided_subject.is_some() => Some(&closing.question.lineage),
            _ => None,
        }
    }

    /// Whether the receipt is [`Receipt::Cancelled`].
    pub(super) fn is_cancelled(&self, is_cancelled: impl Fn(&CorrelationId) -> bool) -> bool {
        let Some(lineage) = self.continued_lineage() else { return false };
        match self.kind {
            ChangeKind::Retry(..) => lineage.refuses_retry(is_cancelled),
            // A reply to the output of a batch is accepted for as long as the batch has any member.
            _ => lineage.is_cancelled(is_cancelled),
        }
    }

    /// Whether a caller awaits this change, and so can be told that the store failed.
    pub(crate) fn has_caller(&self) -> bool {
        use ChangeKind::{Cancel, Close, Import, Publish, Retry};
        let is_answer = matches!(self.kind, Close(_)) && !self.arrivals.is_empty();
        is_answer || matches!(self.kind, Publish(_) | Import(_) | Retry(..) | Cancel(_))
    }
}

/// What a store did with a change.
#[derive(Clone, Debug)]
pub(crate) enum Receipt {
    Committed,
    /// Skipped, because the enclosed artifact already has the chosen id.
    Duplicate(AnyArtifact),
    /// Skipped, because somebody else has begun the chosen cascade.
    CascadeTaken,
    /// Skipped, because the chosen cascade is cancelled.
    Cancelled,
    /// Skipped, because its run has ended or its question is closed.
    Stale,
}

/// The subject of a decision, with the gates that it matches now that the decision is answered.
pub(crate) struct DecidedSubject {
    pub(crate) arrival: Arrival<AnyArtifact>,
    /// How many answers about the subject there were before this change.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub(crate) earlier_answers: usize,
    /// The new answers that are unsure, for the inbox.
    pub(crate) unsure: Vec<Arc<OpenQuestion>>,
    /// Holds back other answers about the subject until this change is applied or dropped.
    pub(crate) _guard: OwnedMutexGuard<()>,
}

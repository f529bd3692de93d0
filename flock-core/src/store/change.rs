//! What a store commits, and what it gives back.

use foldhash::HashSet;
use smallvec::SmallVec;
use tokio::sync::OwnedMutexGuard;

use super::{Pending, Publisher, RunRecord, Standing};
use crate::board::{Arrival, ArtifactRef, CancelEffects, RunKey, Start};
use crate::data::lineage::Lineage;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Expired, Withheld};

/// One step of a blackboard, which a store keeps whole or not at all.
pub(crate) struct Change {
    pub(crate) arrivals: SmallVec<[Arrival<AnyArtifact>; 1]>,
    /// Those of the arrivals that no consumer may see.
    pub(crate) withheld: Vec<Withheld>,
    /// An artifact that is stored already, and reaches further gates.
    pub(crate) decided_subject: Option<Box<DecidedSubject>>,
    pub(crate) kind: ChangeKind,
    /// For a durable store: what becomes pending by each key, or is no longer. The arrivals need no mention.
    pub(crate) work: Vec<(String, Option<Pending>)>,
}

pub(crate) enum ChangeKind {
    Publish(Publishing),
    /// An artifact from elsewhere and the runs that consumed it, of which nobody hears.
    Import(Vec<RunRecord>),
    /// The inputs of a run are on record, so it may begin.
    Claim(RunKey),
    Finish(RunKey, RunRecord),
    /// A failed run starts anew. Its key means nothing yet. The cascades are those of its members that are cancelled.
    Retry(Box<Start<AnyArtifact>>, Vec<CorrelationId>),
    Expire(Expired),
    Cancel(CorrelationId),
    CancelEffects(Box<CancelEffects>),
    /// Only the work changes.
    Bookkeeping,
}

/// How an artifact has come from outside.
#[derive(Default)]
pub(crate) struct Publishing {
    /// These say which ids the caller chose. Generated ones cannot be known already.
    pub(crate) chose_id: bool,
    pub(crate) chose_cascade: bool,
    /// It finds its cascade at rest. Whoever commits it clears this if the cascade has a run.
    pub(crate) begins_turn: bool,
    /// Set if this publisher found the cascade's id unused. The commit checks that no other tenant has taken it since.
    pub(crate) claimant: Option<Box<Publisher>>,
}

impl Change {
    pub(crate) fn new(arrivals: SmallVec<[Arrival<AnyArtifact>; 1]>, kind: ChangeKind) -> Self {
        Self { arrivals, withheld: Vec::new(), decided_subject: None, kind, work: Vec::new() }
    }

    pub(crate) fn bare(kind: ChangeKind, work: Vec<(String, Option<Pending>)>) -> Self {
        Self { work, ..Self::new(SmallVec::new(), kind) }
    }

    pub(crate) fn artifacts(&self) -> impl Iterator<Item = &AnyArtifact> {
        self.arrivals.iter().map(|arrival| &arrival.artifact)
    }

    /// Takes outputs out of the end of a run, and out of its record.
    pub(crate) fn retain_outputs(&mut self, keeps: impl Fn(&AnyArtifact) -> bool) {
        self.arrivals.retain(|arrival| keeps(&arrival.artifact));
        if let ChangeKind::Finish(_, run) = &mut self.kind
            && run.outputs.len() != self.arrivals.len()
        {
            run.outputs = self.arrivals.iter().map(|arrival| arrival.artifact.id().clone()).collect();
            let kept: HashSet<_> = run.outputs.iter().collect();
            self.withheld.retain(|withheld| kept.contains(withheld.artifact()));
        }
    }

    /// The publish with which a turn of its cascade begins.
    pub(crate) fn turn(&self) -> Option<&AnyArtifact> {
        self.artifacts()
            .next()
            .filter(|_| matches!(self.kind, ChangeKind::Publish(Publishing { begins_turn: true, .. })))
    }

    /// A publish begins a turn only if its cascade `is_at_rest`.
    pub(crate) fn confirm_turn(&mut self, is_at_rest: impl FnOnce(&CorrelationId) -> bool) {
        if let (ChangeKind::Publish(publishing), [arrival]) = (&mut self.kind, &self.arrivals[..]) {
            publishing.begins_turn = publishing.begins_turn && is_at_rest(arrival.artifact.correlation_id());
        }
    }

    /// If the store has this id, the receipt is [`Receipt::Duplicate`].
    pub(super) fn chosen_id(&self) -> Option<&ArtifactId> {
        let chose = matches!(self.kind, ChangeKind::Publish(Publishing { chose_id: true, .. }) | ChangeKind::Import(_));
        self.artifacts().next().filter(|_| chose).map(AnyArtifact::id)
    }

    /// The cascade that it means to begin, if somebody else must not have done so.
    pub(super) fn claimed_cascade(&self) -> Option<&CorrelationId> {
        let claims = matches!(self.kind, ChangeKind::Publish(Publishing { claimant: Some(_), .. }));
        self.artifacts().next().filter(|_| claims).map(AnyArtifact::correlation_id)
    }

    /// Whether the receipt is [`Receipt::Taken`], if its cascade has begun with `first`.
    pub(super) fn has_lost_cascade_to(&self, first: &AnyArtifact) -> bool {
        let ChangeKind::Publish(Publishing { claimant: Some(claimant), .. }) = &self.kind else { return false };
        claimant.standing(first) != Standing::MayJoin
    }

    /// The work that it goes on with, which may have been cancelled.
    pub(super) fn chosen_lineage(&self) -> Option<&Lineage> {
        match &self.kind {
            ChangeKind::Publish(Publishing { chose_cascade: true, .. }) => {
                self.artifacts().next().map(|it| &**it.lineage())
            }
            ChangeKind::Retry(start, _) => Some(&start.lineage),
            _ => None,
        }
    }

    /// Whether the receipt is [`Receipt::Cancelled`]. Nobody may add to a cancelled cascade, even for a batch's sake.
    pub(super) fn is_cancelled(&self, is_cancelled: impl Fn(&CorrelationId) -> bool) -> bool {
        // The output of a batch can be answered for as long as the batch has a member.
        let is_retry = matches!(self.kind, ChangeKind::Retry(..));
        self.chosen_lineage()
            .is_some_and(|lineage| (is_retry && is_cancelled(&lineage.cascade)) || lineage.is_cancelled(is_cancelled))
    }

    /// Whether somebody waits for it, and so can be told that the store failed.
    pub(crate) fn has_caller(&self) -> bool {
        use ChangeKind::{Cancel, Import, Publish, Retry};
        matches!(self.kind, Publish(_) | Import(_) | Retry(..) | Cancel(_))
    }
}

/// What a store did with a change.
#[derive(Clone, Debug)]
pub(crate) enum Receipt {
    Committed,
    /// It was skipped, because this artifact has the id that it chose.
    Duplicate(AnyArtifact),
    /// It was skipped, because somebody else has begun the cascade that it chose.
    Taken,
    /// It was skipped, because the cascade that it chose was cancelled.
    Cancelled,
}

/// A subject on its way to the gates that its answers have opened. The turn ends when this is applied or dropped.
pub(crate) struct DecidedSubject {
    pub(crate) arrival: Arrival<AnyArtifact>,
    /// How many answers there were before.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub(crate) known: usize,
    pub(crate) _guard: OwnedMutexGuard<()>,
}

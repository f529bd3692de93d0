//! Keeps an `all(..)` from firing with less than it would have had without retention.
//!
//! When retention drops something that an `all(..)` needs, the board keeps a *loss*: a small note that lasts for as
//! long as the store knows the cascade. A group that may have collected what was lost expires instead of firing.

use std::ops::{Bound, RangeInclusive};

use super::collect::Collector;
use super::collect_sources::UpstreamWork;
use super::indexed_queue::Fit;
use super::plan::Dependency;
use super::waiting_inputs::GroupKey;
use super::{ArtifactRef, Board, Effect, GateId, Input};
use crate::data::lineage::{Branch, Branches, EXTERNAL_PRODUCER, Lineage};
use crate::spec::Take;
use crate::{CorrelationId, ExpiryReason};

/// Says that the `all(..)` of a gate lacks something in a cascade.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Loss {
    pub(crate) cascade: CorrelationId,
    pub(crate) gate: GateId,
    /// The kind and the fingerprint of the publish that the lost work came from. Work that came from a rival of that
    /// publish, such as another turn of a chat, has lost nothing. With `None`, any group may have.
    pub(crate) publish: Option<(u64, u64)>,
}

impl Loss {
    fn any_in(cascade: &CorrelationId) -> RangeInclusive<Self> {
        let loss = |gate, publish| Self { cascade: cascade.clone(), gate, publish };
        loss(0, None)..=loss(GateId::MAX, Some((u64::MAX, u64::MAX)))
    }
}

impl Branches {
    /// The publish of this kind that the work descends from, if that is its only ancestor of the kind.
    fn sole_publish(&self, kind: u64) -> Option<u64> {
        let mut of_kind = self.of_kind(kind);
        match (of_kind.next(), of_kind.next()) {
            (Some(only @ Branch { producer: EXTERNAL_PRODUCER, generation: 0, .. }), None) => {
                Some(only.items()[0]).filter(|_| only.items().len() == 1)
            }
            _ => None,
        }
    }

    fn first_publish(&self) -> Option<(u64, u64)> {
        let kind = self.0.first()?.kind;
        Some((kind, self.sole_publish(kind)?))
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Notes the loss of an input for each `all(..)` that it could have led to, unless that is `partial`.
    pub(super) fn lose_input(&mut self, input: &Input<T>) {
        let lineage = input.artifact.lineage();
        // A publish that an `all(..)` collects may also fit the work of other publishes of its type.
        let is_collected_publish = self.plan.collects(input.gate_match.gate, input.gate_match.slot)
            && lineage.branches.belong_to_publish(input.artifact.fingerprint());
        let branches = (!is_collected_publish).then_some(&lineage.branches);
        self.lose_work(input.upstream(), &lineage.cascade, branches);
    }

    fn lose_work(&mut self, work: UpstreamWork, cascade: &CorrelationId, branches: Option<&Branches>) {
        for feed in self.feeds_of(work).into_iter().filter(|feed| feed.dependency == Dependency::Required) {
            self.note_loss(cascade, feed.gate, branches);
        }
    }

    /// Notes the loss of what a collector keeps for further groups: inputs that it has collected before, and failures.
    pub(super) fn lose_collector(&mut self, cascade: &CorrelationId, gate: GateId, collector: &Collector<T>) {
        let any = Fit::default();
        for (queue, slot) in collector.collectable.iter().zip(self.plan.gates[gate].spec.slots) {
            for entry in queue.fitting(&any, 0).filter(|_| matches!(slot.take, Take::All { partial: false })) {
                let (artifact, _) = &entry.value;
                let branches = Some(&artifact.lineage().branches);
                self.note_loss(cascade, gate, branches.filter(|it| !it.belong_to_publish(artifact.fingerprint())));
            }
        }
        for failure in collector.failures.fitting(&any, 0) {
            self.note_loss(cascade, gate, failure.lineage.as_ref().map(|lineage| &lineage.branches));
        }
    }

    fn note_loss(&mut self, cascade: &CorrelationId, gate: GateId, branches: Option<&Branches>) {
        let branches = branches.filter(|_| !self.plan.gates[gate].awaits_every_branch);
        let loss = Loss { cascade: cascade.clone(), gate, publish: branches.and_then(Branches::first_publish) };
        if self.losses.insert(loss.clone()) {
            self.effects.push_back(Effect::Lost(loss));
        }
    }

    /// Whether a group of this lineage might have collected something that is lost.
    pub(super) fn has_loss_for(&self, gate: GateId, lineage: &Lineage) -> bool {
        let loss = |publish| Loss { cascade: lineage.cascade.clone(), gate, publish };
        let end = Bound::Included(loss(Some((u64::MAX, u64::MAX))));
        let mut start = Bound::Included(loss(None));
        // One round for each kind of publish.
        while let Some(first) = self.losses.range((start, end.clone())).next() {
            let Some((kind, _)) = first.publish else { return true };
            let own = lineage.branches.sole_publish(kind);
            if own.is_none_or(|own| self.losses.contains(&loss(Some((kind, own))))) {
                return true;
            }
            start = Bound::Excluded(loss(Some((kind, u64::MAX))));
        }
        false
    }

    /// Expires an armed group that can never be complete, which is a loss for the gates downstream.
    pub(super) fn expire_incomplete(&mut self, group: GroupKey, lineage: &Lineage) {
        let gate = self.groups[group].gate;
        self.lose_work(UpstreamWork::Armed(gate), &lineage.cascade, Some(&lineage.branches));
        for Input { artifact, .. } in self.release_group(group) {
            let reason = ExpiryReason::Incomplete;
            self.effects.push_back(Effect::Expired { gate, artifact, reason, candidates: Vec::new() });
        }
    }

    /// Takes up the losses that a store has kept.
    pub(crate) fn restore_losses(&mut self, losses: impl IntoIterator<Item = Loss>) {
        self.losses.extend(losses);
    }

    /// The first cascade that has a loss, or the one that follows `earlier`.
    pub(crate) fn cascade_with_loss(&self, earlier: Option<&CorrelationId>) -> Option<CorrelationId> {
        let start = earlier.map_or(Bound::Unbounded, |cascade| Bound::Excluded(Loss::any_in(cascade).into_inner().1));
        self.losses.range((start, Bound::Unbounded)).next().map(|loss| loss.cascade.clone())
    }

    pub(crate) fn forget_losses(&mut self, cascade: &CorrelationId) {
        self.losses.extract_if(Loss::any_in(cascade), |_| true).for_each(drop);
    }
}

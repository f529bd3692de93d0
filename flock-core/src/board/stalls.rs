//! Describes which inputs wait at which gate, and for what, for reports.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use smallvec::{SmallVec, smallvec};

use super::lineage::Side;
use super::pairing::PoolScope;
use super::waiting_inputs::{GroupKey, GroupState, HeldInput, Location};
use super::{AgentId, ArtifactRef, Board, GateId, Input};
use crate::base::clock::Time;
use crate::data::report::{TypeCounts, WaitReason};
use crate::data::visibility::ReaderIdentity;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Waiting};

/// Inputs of one cascade that wait at one gate for the same thing.
pub(crate) struct Stall<T> {
    pub(crate) agent: AgentId,
    pub(crate) gate: GateId,
    pub(crate) cascade: CorrelationId,
    pub(crate) artifacts: SmallVec<[T; 1]>,
    /// How many inputs of each type wait. Where a pool spans cascades, this counts the whole pool.
    pub(crate) holds: TypeCounts,
    pub(crate) reason: WaitReason,
}

impl<T> Stall<T> {
    /// Converts the artifacts, and leaves out those for which `convert` gives `None`.
    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> Option<U>) -> Stall<U> {
        let Self { agent, gate, cascade, artifacts, holds, reason } = self;
        Stall { agent, gate, cascade, artifacts: artifacts.into_iter().filter_map(convert).collect(), holds, reason }
    }
}

impl Stall<AnyArtifact> {
    pub(crate) fn by_id(self) -> Stall<ArtifactId> {
        self.map(|artifact| Some(artifact.id().clone()))
    }

    /// Removes the inputs that `reader` may not see, and every count of other cascades' inputs. `None` if none is left.
    pub(crate) fn seen_by(mut self, reader: &ReaderIdentity) -> Option<Self> {
        self.artifacts.retain(|artifact| reader.sees(artifact.visibility()));
        for (name, count) in &mut self.holds {
            *count = self.artifacts.iter().filter(|artifact| artifact.type_name() == *name).count();
        }
        self.holds.retain(|(_, count)| *count > 0);
        match &mut self.reason {
            WaitReason::Lacks { in_another_cascade, .. } => *in_another_cascade = false,
            WaitReason::Batch { groups, .. } => *groups = None,
            _ => {}
        }
        (!self.artifacts.is_empty()).then_some(self)
    }
}

impl Stall<ArtifactId> {
    /// The stall as a report shows it.
    pub(crate) fn into_waiting(self, name_of: impl Fn(AgentId) -> Arc<str>, now: Time) -> Waiting {
        Waiting {
            upstream: match self.reason {
                WaitReason::UpstreamFailure(agent) | WaitReason::UpstreamQuestion(agent) => Some(name_of(agent)),
                WaitReason::Optional { asking, .. } => asking.map(&name_of),
                _ => None,
            },
            artifacts: self.artifacts,
            correlation_id: self.cascade,
            agent: name_of(self.agent),
            holds: self.holds,
            reason: self.reason,
            now,
        }
    }
}

/// What the inputs of one stall have in common, beside gate and cascade.
#[derive(PartialEq, Eq, Hash)]
enum StallCause<'a> {
    Pool(&'a PoolScope),
    Batch(Option<&'a str>),
    Group(GroupKey),
    Collectable,
    Embargo(u64),
}

impl<T: ArtifactRef> Board<T> {
    /// The stalls of one cascade or of all, oldest first.
    pub(crate) fn stalls(&self, of: Option<&CorrelationId>) -> impl Iterator<Item = Stall<T>> + use<'_, T> {
        let mut waiting: Vec<&HeldInput<T>> = match of {
            Some(id) => self.held_keys_of(id).into_iter().filter_map(|key| self.held.get(key)).collect(),
            None => self.held.values().collect(),
        };
        waiting.retain(|held| !matches!(held.location, Location::Elsewhere));
        waiting.sort_by_key(|held| (held.input.seq, held.input.gate_match.gate));

        // What an `all(..)` has collected for a group waits for the same thing as that group.
        let gate_and_cascade =
            |held: &HeldInput<T>| (held.input.gate_match.gate, held.input.artifact.lineage().cascade.clone());
        let is_armed = |held: &&&HeldInput<T>| {
            matches!(held.location, Location::Group(_)) && self.plan.gates[held.input.gate_match.gate].has_collector
        };
        let armed: HashMap<_, _> =
            waiting.iter().filter(is_armed).map(|held| (gate_and_cascade(held), *held)).collect();

        let mut indices = HashMap::with_capacity(waiting.len());
        let mut stalls = Vec::<SmallVec<[_; 2]>>::new();
        for held in waiting {
            let cause = if matches!(held.location, Location::Collectable)
                && let Some(armed_input) = armed.get(&gate_and_cascade(held))
                && side(&armed_input.input).may_pair(side(&held.input))
            {
                self.cause(armed_input)
            } else {
                self.cause(held)
            };
            let key = (held.input.gate_match.gate, &held.input.artifact.lineage().cascade, cause);
            let index = *indices.entry(key).or_insert(stalls.len());
            if index == stalls.len() {
                stalls.push(SmallVec::new());
            }
            stalls[index].push(held);
        }
        stalls.into_iter().map(|inputs| self.describe(&inputs))
    }

    fn cause<'a>(&'a self, held: &'a HeldInput<T>) -> StallCause<'a> {
        match &held.location {
            Location::Embargo { .. } => StallCause::Embargo(held.input.seq),
            Location::Pool(scope) => StallCause::Pool(scope),
            Location::Choosing(key) => StallCause::Group(*key),
            Location::Offered(_) | Location::Collectable | Location::Elsewhere => StallCause::Collectable,
            Location::Group(key) => match self.groups[*key].state {
                GroupState::Batched(..) => StallCause::Batch(self.groups[*key].tenant.as_deref()),
                _ => StallCause::Group(*key),
            },
        }
    }

    fn describe(&self, inputs: &[&HeldInput<T>]) -> Stall<T> {
        let first = inputs.iter().find(|held| !matches!(held.location, Location::Collectable)).unwrap_or(&inputs[0]);
        let gate = first.input.gate_match.gate;
        let spec = self.plan.gates[gate].spec;
        let mut counts: SmallVec<[usize; 4]> = smallvec![0; spec.slots.len()];
        for held in inputs {
            counts[held.input.gate_match.slot] += 1;
        }
        let reason = match &first.location {
            Location::Embargo { end, .. } => WaitReason::Embargo(*end),
            Location::Pool(scope) => {
                counts = self.pools[&(gate, scope.clone())].iter().map(|queue| queue.len()).collect();
                let lacks = |slot: usize| spec.slots[slot].take.paired_count().saturating_sub(counts[slot]);
                let elsewhere = |slot| lacks(slot) > 0 && self.pooled[gate][slot] > counts[slot];
                let in_another_cascade = !matches!(scope, PoolScope::Key(_))
                    && self.isolating_cascade(&first.input).is_none()
                    && (0..counts.len()).any(elsewhere);
                let types = self.counts_by_type(gate, lacks);
                if types.is_empty() { WaitReason::Unrelated } else { WaitReason::Lacks { types, in_another_cascade } }
            }
            Location::Choosing(key) => self.wait_for_offers(*key),
            Location::Offered(_) | Location::Collectable | Location::Elsewhere => {
                WaitReason::Uncollected(self.counts_by_type(gate, |slot| spec.slots[slot].take.paired_count()))
            }
            Location::Group(key) => match self.groups[*key].state {
                GroupState::Batched(ref batch, _) => WaitReason::Batch {
                    groups: Some(self.batches[batch].groups.len()),
                    size: spec.batch.and_then(|batch| batch.size),
                },
                GroupState::Choosing(_) => self.wait_for_offers(*key),
                GroupState::Armed { .. } => match self.groups[*key].watched_gate {
                    Some(gate) => WaitReason::UpstreamQuestion(self.plan.gates[gate].agent),
                    None => WaitReason::UpstreamWork,
                },
                GroupState::Blocked { agent, .. } => WaitReason::UpstreamFailure(agent),
            },
        };
        Stall {
            agent: self.plan.gates[gate].agent,
            gate,
            cascade: first.input.artifact.lineage().cascade.clone(),
            artifacts: inputs.iter().map(|held| held.input.artifact.clone()).collect(),
            holds: self.counts_by_type(gate, |slot| counts[slot]),
            reason,
        }
    }

    /// The name of each slot's type with that slot's `count`, unless that is 0.
    fn counts_by_type(&self, gate: GateId, count: impl Fn(usize) -> usize) -> TypeCounts {
        let slots = self.plan.gates[gate].spec.slots.iter().enumerate();
        slots.map(|(slot, spec)| (spec.info.name, count(slot))).filter(|(_, count)| *count > 0).collect()
    }
}

fn side<T: ArtifactRef>(input: &Input<T>) -> Side<'_> {
    input.side(input.artifact.lineage())
}

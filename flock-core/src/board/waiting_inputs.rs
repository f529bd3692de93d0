//! The books on inputs that wait. Each is held in exactly one place, and leaves by `release`, `expire` or `evict`.

use std::sync::Arc;

use smallvec::SmallVec;

use super::batch::BatchKey;
use super::gather::Source;
use super::pairing::Scope;
use super::{AgentId, ArtifactRef, Board, Effect, GateId, Input, Inputs, Seq, Timer, TimerKey, tenant_of};
use crate::ExpiryReason;
use crate::base::clock::Time;
use crate::data::lineage::Lineage;

slotmap::new_key_type! {
    pub(super) struct HeldKey;
    pub(super) struct GroupKey;
}

#[derive(Clone)]
pub(super) struct Held<T> {
    pub(super) input: Input<T>,
    pub(super) place: Location,
    pub(super) timer: Option<TimerKey>,
    /// The armed groups downstream that wait for it to be answered.
    pub(super) watchers: Vec<GroupKey>,
}

#[derive(Clone)]
pub(super) enum Location {
    Embargo {
        source: Source,
        end: Time,
    },
    /// It lacks partners.
    Pool(Scope),
    /// It has its partners, and they wait together.
    Group(GroupKey),
    /// An `all(..)` has accepted it, and no firing has had it yet.
    Collectable,
    /// A plain publish that waits on another board. An `all(..)` on this one must know.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    Elsewhere,
}

/// Paired inputs that wait in a batch, or at an armed `all` gate.
#[derive(Clone)]
pub(super) struct Group {
    pub(super) members: SmallVec<[HeldKey; 2]>,
    pub(super) gate: GateId,
    pub(super) tenant: Option<Arc<str>>,
    pub(super) state: GroupState,
    /// The gate upstream that waits for somebody outside, while it is armed.
    pub(super) asking: Option<GateId>,
}

#[derive(Clone)]
pub(super) enum GroupState {
    Batched(BatchKey, Seq),
    Armed {
        lineage: Arc<Lineage>,
        source: Source,
    },
    /// It will not fire unless the run of this agent that failed upstream is retried.
    Blocked {
        agent: AgentId,
        lineage: Arc<Lineage>,
        source: Source,
    },
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn hold(&mut self, input: Input<T>, place: Location) -> HeldKey {
        let timed = self.leaves_by_itself(&input, &place);
        let lineage = input.artifact.lineage().clone();
        let key = self.held.insert(Held { input, place, timer: None, watchers: Vec::new() });
        self.note_held(&lineage, key, timed);
        key
    }

    pub(super) fn set_held_timer(&mut self, held: HeldKey, at: Time, timer: Timer) {
        self.held[held].timer = Some(self.set_timer(at, timer));
    }

    pub(super) fn hold_group(&mut self, inputs: Inputs<T>, state: GroupState) -> GroupKey {
        let (gate, tenant) = (inputs[0].gate_match.gate, tenant_of(&inputs));
        let group = Group { members: SmallVec::new(), gate, tenant, state, asking: None };
        let group = self.groups.insert(group);
        self.groups[group].members = inputs.into_iter().map(|input| self.hold(input, Location::Group(group))).collect();
        group
    }

    /// Takes an input out to use it. `None` if it has already left.
    pub(super) fn release(&mut self, key: HeldKey) -> Option<Input<T>> {
        let Held { input, place, timer, watchers } = self.held.remove(key)?;
        watchers.into_iter().for_each(|group| self.end_question(group));
        self.clear_timer(timer);
        self.note_released(input.artifact.lineage(), self.leaves_by_itself(&input, &place));
        match place {
            Location::Embargo { source, .. } => self.remove_source(source, input.artifact.lineage(), false),
            Location::Pool(scope) => self.leave_pool(input.gate_match.gate, input.gate_match.slot, input.seq, scope),
            Location::Group(_) | Location::Collectable | Location::Elsewhere => {}
        }
        Some(input)
    }

    pub(super) fn release_group(&mut self, key: GroupKey) -> Inputs<T> {
        let Some(group) = self.groups.remove(key) else { return Inputs::new() };
        match group.state {
            GroupState::Batched(batch, seq) => self.leave_batch(&batch, seq),
            GroupState::Armed { lineage, source } => self.remove_source(source, &lineage, false),
            GroupState::Blocked { .. } => {}
        }
        group.members.into_iter().filter_map(|member| self.release(member)).collect()
    }

    /// Takes an input out for good. Its partners, if it had any, are added to `partners` for `deliver_again`.
    pub(super) fn evict(&mut self, key: HeldKey, partners: &mut Inputs<T>) -> Option<Input<T>> {
        let place = &self.held.get(key)?.place;
        let (group, collectable) = (
            if let Location::Group(group) = place { Some(*group) } else { None },
            matches!(place, Location::Collectable),
        );
        let input = self.release(key)?;
        self.wake_undecided(input.artifact.lineage(), None);
        if collectable {
            self.remove_collectable(&input);
        }
        partners.extend(group.map(|group| self.release_group(group)).unwrap_or_default());
        Some(input)
    }

    /// Lets inputs that lost a partner look for new ones, oldest first, unless they are cancelled too.
    pub(super) fn deliver_again(&mut self, mut partners: Inputs<T>) {
        partners.sort_unstable_by_key(|partner| (partner.seq, partner.gate_match.gate));
        for partner in partners {
            if self.is_cancelled(partner.artifact.lineage()) {
                self.drop_input(&partner)
            } else {
                self.deliver(partner)
            }
        }
    }

    pub(super) fn expire(&mut self, key: HeldKey, reason: ExpiryReason) {
        let mut partners = Inputs::new();
        let is_here = self.held.get(key).is_some_and(|held| !matches!(held.place, Location::Elsewhere));
        if let Some(Input { artifact, gate_match, .. }) = self.evict(key, &mut partners).filter(|_| is_here) {
            self.deliver_again(partners);
            self.effects.push_back(Effect::Expired { gate: gate_match.gate, artifact, reason, candidates: Vec::new() });
        }
    }

    /// Whether time alone will move this input on, so that `wait` waits for it.
    fn leaves_by_itself(&self, input: &Input<T>, place: &Location) -> bool {
        match place {
            Location::Embargo { .. } => true,
            Location::Group(_) => {
                self.plan.gates[input.gate_match.gate].spec.batch.is_some_and(|batch| batch.timeout.is_some())
            }
            Location::Pool(_) | Location::Collectable | Location::Elsewhere => false,
        }
    }
}

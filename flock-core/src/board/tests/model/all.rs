//! Rule 4: when `all(T)` fires, and with what.

use super::{Group, Model, State};
use crate::board::tests::events::{Artifact, Descent};
use crate::spec::Take;

/// A run, an armed `all` gate or an embargoed input: something that may yet yield a `T`, or has failed to.
#[derive(Clone)]
pub(super) struct Work {
    pub(super) gate: usize,
    /// Set for an input that has yet to pass its gate.
    pub(super) kind: Option<&'static str>,
    pub(super) descent: Descent,
}

impl Work {
    pub(super) fn of_agent(gate: usize, descent: Descent) -> Self {
        Self { gate, kind: None, descent }
    }

    pub(super) fn of_input(gate: usize, artifact: &Artifact) -> Self {
        Self { gate, kind: Some(artifact.kind), descent: artifact.descent.clone() }
    }

    fn of_group(group: &Group) -> Self {
        Self::of_agent(group.gate, Descent::of_run(&group.members, &[]))
    }
}

impl Model<'_> {
    pub(super) fn in_flight(&self) -> Vec<Work> {
        let mut in_flight: Vec<_> = self.runs.iter().map(|run| run.work.clone()).collect();
        let embargoed = self.singles.iter().filter(|it| it.state == State::Embargoed);
        in_flight.extend(embargoed.map(|it| Work::of_input(it.gate, &it.artifact)));
        in_flight.extend(self.undecided.iter().map(|(gate, input)| Work::of_input(*gate, input)));
        for group in &self.groups {
            let gate = &self.workflow.gates[group.gate];
            if group.is_choosing && self.holds_others_up(group) {
                let required: Vec<_> = group.members.iter().filter(|it| !gate.chooses(it.kind)).cloned().collect();
                in_flight.push(Work::of_agent(group.gate, Descent::of_run(&required, &[])));
            } else if !group.is_choosing && gate.has_collector() && !group.blocked {
                in_flight.push(Work::of_group(group));
            }
        }
        in_flight
    }

    /// False if every armed gate must go on waiting.
    pub(super) fn resolve_one_all_gate(&mut self) -> bool {
        let is_armed =
            |group: &Group| self.workflow.gates[group.gate].has_collector() && !group.blocked && !group.is_choosing;
        let armed: Vec<_> = (self.groups.iter().enumerate().filter(|(_, group)| is_armed(group)))
            .map(|(nth, group)| (nth, Work::of_group(group)))
            .collect();
        let in_flight = self.in_flight();
        let awaits = |group: &Work| {
            in_flight.iter().any(|work| self.leads_to(work, group.gate, true) && self.concerns(work, group))
        };
        let has_failed = |group: &Work| {
            self.failures.iter().any(|work| self.leads_to(work, group.gate, false) && self.concerns(work, group))
        };
        let asks =
            |nth: usize, group: &Work| self.awaits_a_publish(group, self.tenant(group.gate, &self.groups[nth].members));
        let is_ready = |(nth, group): &&(usize, Work)| !awaits(group) && (has_failed(group) || !asks(*nth, group));
        let Some(&(nth, _)) = armed.iter().find(is_ready) else { return false };

        let group = Work::of_group(&self.groups[nth]);
        if has_failed(&group) {
            self.groups[nth].blocked = true;
            self.failures.push(group);
        } else {
            let members = self.groups.remove(nth).members;
            self.collect(&group, &members);
        }
        true
    }

    pub(super) fn blocks_a_gate(&self, failure: &Work) -> bool {
        (0..self.workflow.gates.len()).any(|gate| self.leads_to(failure, gate, false))
    }

    pub(super) fn leads_to(&self, work: &Work, nth: usize, partial_too: bool) -> bool {
        let (gate, agent) = (&self.workflow.gates[nth], self.workflow.gates[work.gate].agent);
        let own_slot = work.kind.filter(|_| work.gate == nth).and_then(|kind| gate.slot_of(kind));
        own_slot
            .is_some_and(|slot| matches!(gate.spec.slots[slot].take, Take::All { partial } if partial_too || !partial))
            || gate.upstream.iter().any(|&(upstream, partial)| upstream == agent && (partial_too || !partial))
    }

    /// A count gate on the way can carry another branch's work over into this one.
    pub(super) fn concerns(&self, work: &Work, group: &Work) -> bool {
        let gate = &self.workflow.gates[group.gate];
        let awaited =
            gate.spec.slots.iter().zip(&gate.leading).filter(|it| matches!(it.0.take, Take::All { .. } | Take::Maybe));
        let upstream = awaited.flat_map(|(_, agents)| agents);
        let mut slots = upstream.flat_map(|agent| self.workflow.agents[*agent].gates).flat_map(|gate| gate.slots);
        work.descent.cascade() == group.descent.cascade()
            && (work.descent.may_meet(&group.descent) || slots.any(|slot| matches!(slot.take, Take::Count(2..))))
    }

    /// A group with no tenant runs once for each tenant that it finds.
    fn collect(&mut self, group: &Work, members: &[Artifact]) {
        let (gate, per_tenant) = (group.gate, self.workflow.gates[group.gate].per_tenant);
        let own = self.tenant(gate, members);
        let is_for = |it: &Artifact, tenant: Option<&str>| tenant.zip(it.tenant).is_none_or(|(a, b)| a == b);
        let mut found = Vec::new();
        for single in self.singles.iter_mut().filter(|it| matches!(it.state, State::Uncollected | State::Collected)) {
            if single.gate == gate
                && self.workflow.gates[gate].collects(single.artifact.kind)
                && single.artifact.descent.may_meet(&group.descent)
                && is_for(&single.artifact, own)
            {
                single.state = State::Collected;
                found.push(single.artifact.clone());
            }
        }
        found.sort_by_key(|it| it.id);
        let mut tenants = vec![Some("x"), Some("y")];
        tenants.retain(|tenant| per_tenant && found.iter().any(|it| it.tenant == *tenant));
        tenants.extend(tenants.is_empty().then_some(None));
        for tenant in tenants {
            self.start(gate, members, &found.iter().filter(|it| is_for(it, tenant)).cloned().collect::<Vec<_>>());
        }
    }
}

//! `maybe(T)`, `first(T)` and `deadline`: which group gets which `T`, when it stops waiting, and what is stopped.

use super::all::Work;
use super::answers::is_guess;
use super::{Group, Model, Single, State};
use crate::board::tests::events::{Artifact, Descent, Outcome};
use crate::spec::{Pairing, Take, Window};

/// A group that has made its choice.
pub(super) struct Chosen {
    gate: usize,
    required: Vec<Artifact>,
    winner: Option<Artifact>,
    has_stopped_losers: bool,
}

impl Model<'_> {
    pub(super) fn begin_choice(&mut self, gate: usize, members: Vec<Artifact>) {
        let declared = &self.workflow.gates[gate];
        let deadline = declared.spec.deadline.map(|wait| self.deadline(self.now.after(wait)));
        let first = members[0].id;
        self.groups.push(Group { gate, members, deadline, blocked: false, is_choosing: true });
        for kind in declared.chosen_kinds() {
            let Some(group) = self.choosing(gate, first) else { return };
            let offers = self.offers_for(group, kind);
            if declared.takes_answers(kind) {
                self.undecided.extend(offers.first().map(|oldest| (gate, oldest.clone())));
            } else if let Some(oldest) = offers.first() {
                self.give(gate, first, oldest);
            }
        }
    }

    pub(super) fn offer(&mut self, gate: usize, offer: &Artifact) {
        let declared = &self.workflow.gates[gate];
        let mut takers = self.takers(gate, offer);
        let wait = match declared.spec.pairing {
            Pairing::Join(Window::Time(within)) => Some(within),
            Pairing::Join(_) => declared.spec.deadline,
            _ => None,
        };
        if self.singles.iter().all(|it| it.gate != gate || it.artifact.id != offer.id) {
            self.hold(gate, offer, State::Offered { is_late: false }, wait.map(|wait| self.now.after(wait)));
        }
        if declared.takes_answers(offer.kind) {
            return self.undecided.push((gate, offer.clone()));
        }
        takers.truncate(if wait.is_some() { 1 } else { usize::MAX });
        takers.into_iter().for_each(|first| self.give(gate, first, offer));
        self.judge(gate, offer);
    }

    /// A group goes by its gate and the id of its first member.
    fn choosing(&self, gate: usize, first: usize) -> Option<&Group> {
        self.groups.iter().find(|it| it.is_choosing && it.gate == gate && it.members[0].id == first)
    }

    fn required(&self, group: &Group) -> Vec<Artifact> {
        group.members.iter().filter(|it| !self.workflow.gates[group.gate].chooses(it.kind)).cloned().collect()
    }

    fn lacks(&self, group: &Group) -> Vec<&'static str> {
        let kinds = self.workflow.gates[group.gate].chosen_kinds();
        kinds.into_iter().filter(|kind| group.members.iter().all(|it| it.kind != *kind)).collect()
    }

    fn could_take(&self, group: &Group, offer: &Artifact) -> bool {
        let declared = &self.workflow.gates[group.gate];
        let belongs = match declared.spec.pairing {
            Pairing::Cascade => {
                let meets =
                    |kind| group.members.iter().any(|it| it.kind == kind && it.descent.may_meet(&offer.descent));
                Descent::of_run(&self.required(group), &[]).may_meet(&offer.descent)
                    && group.members.iter().all(|it| meets(it.kind))
            }
            _ => group.members[0].key == offer.key,
        };
        let is_its_tenant = self.tenant(group.gate, &group.members).zip(offer.tenant).is_none_or(|(a, b)| a == b);
        belongs
            && is_its_tenant
            && self.lacks(group).contains(&offer.kind)
            && !offer.descent.is_cancelled(&self.cancelled)
    }

    fn takers(&self, gate: usize, offer: &Artifact) -> Vec<usize> {
        let groups = self.groups.iter().filter(|it| it.is_choosing && it.gate == gate && self.could_take(it, offer));
        groups.map(|group| group.members[0].id).collect()
    }

    fn offers_for(&self, group: &Group, kind: &str) -> Vec<Artifact> {
        let is_offer =
            |it: &&Single| it.gate == group.gate && matches!(it.state, State::Offered { .. } | State::Collected);
        let mut offers: Vec<_> = self.singles.iter().filter(is_offer).map(|it| it.artifact.clone()).collect();
        offers.retain(|offer| offer.kind == kind && self.could_take(group, offer));
        offers.sort_by_key(|offer| offer.id);
        offers
    }

    fn give(&mut self, gate: usize, first: usize, offer: &Artifact) {
        let is_it = |it: &Single| it.gate == gate && it.artifact.id == offer.id;
        let was_made_for_it =
            self.required(self.choosing(gate, first).unwrap()).iter().any(|it| offer.descent.has_only(it));
        if self.workflow.gates[gate].shares(offer.kind) && !was_made_for_it {
            self.singles.iter_mut().filter(|it| is_it(it)).for_each(|it| it.state = State::Collected);
        } else {
            self.singles.retain(|it| !is_it(it));
        }
        let nth =
            self.groups.iter().position(|it| it.is_choosing && it.gate == gate && it.members[0].id == first).unwrap();
        self.groups[nth].members.push(offer.clone());
        if self.lacks(&self.groups[nth]).is_empty() {
            self.end_choice(nth);
        }
    }

    fn end_choice(&mut self, nth: usize) {
        let required = self.required(&self.groups[nth]);
        let Group { gate, mut members, .. } = self.groups.remove(nth);
        let declared = &self.workflow.gates[gate];
        members.sort_by_key(|member| (declared.slot_of(member.kind), member.id));
        if declared.spec.pairing == Pairing::Cascade {
            let winner = members.iter().find(|it| declared.take_of(it.kind) == Take::First).cloned();
            self.chosen.push(Chosen { gate, required, winner, has_stopped_losers: false });
            let chosen = self.chosen.last().unwrap();
            let others = self.singles.iter().filter(|it| it.gate == gate && self.suits(chosen, &it.artifact));
            Vec::from_iter(others.map(|it| it.artifact.clone())).iter().for_each(|other| self.judge(gate, other));
        }
        if declared.has_collector() {
            self.groups.push(Group { gate, members, deadline: None, blocked: false, is_choosing: false });
        } else {
            self.start(gate, &members, &[]);
        }
    }

    /// The rules for publishes that name nothing. Returns whether the offer is decided.
    pub(super) fn decide_offer(&mut self, gate: usize, offer: &Artifact, may_wait: bool) -> bool {
        let is_it = |it: &Single| it.gate == gate && it.artifact.id == offer.id;
        if !self.singles.iter().any(is_it) {
            return true;
        }
        let takers = self.takers(gate, offer);
        let is_guess = |first: &&usize| {
            self.required(self.choosing(gate, **first).unwrap()).iter().any(|input| is_guess(offer, input))
        };
        match takers.first() {
            None => self.judge(gate, offer),
            Some(oldest) if !is_guess(&oldest) => self.give(gate, *oldest, offer),
            Some(_) if takers.iter().filter(is_guess).count() > 1 => self.expire_offer(gate, offer, true),
            Some(_) if may_wait && self.may_get_another(gate, offer) => return false,
            Some(only) => self.give(gate, *only, offer),
        }
        // The rules leave open in which order early publishes are tried. Here the oldest group names the next.
        if let Some(group) = self.takers(gate, offer).first().and_then(|first| self.choosing(gate, *first)) {
            self.undecided.extend(self.offers_for(group, offer.kind).first().map(|next| (gate, next.clone())));
        }
        true
    }

    pub(super) fn pass_deadline(&mut self, nth: usize) {
        let (gate, first) = (self.groups[nth].gate, self.groups[nth].members[0].id);
        for kind in self.lacks(&self.groups[nth]) {
            while let Some(group) = self.choosing(gate, first)
                && let Some(offer) = self.offers_for(group, kind).first()
            {
                self.decide_offer(gate, offer, false);
            }
        }
        if let Some(nth) =
            self.groups.iter().position(|it| it.is_choosing && it.gate == gate && it.members[0].id == first)
        {
            self.end_choice(nth);
        }
    }

    /// Whether gates downstream wait for this group. They do not wait for one that lacks what an agent makes.
    pub(super) fn holds_others_up(&self, group: &Group) -> bool {
        let gate = &self.workflow.gates[group.gate];
        !gate.chosen_kinds().iter().any(|kind| gate.take_of(kind) == Take::First && gate.shares(kind))
    }

    /// Fires one group to which nothing that it lacks can come. False if there is none.
    pub(super) fn resolve_one_choice(&mut self) -> bool {
        let in_flight = self.in_flight();
        let may_come = |group: &Group, kind: &str| {
            let gate = &self.workflow.gates[group.gate];
            let leading = &gate.leading[gate.slot_of(kind).unwrap()];
            let own = Work::of_agent(group.gate, Descent::of_run(&self.required(group), &[]));
            let brings_one = |work: &Work| {
                let is_one = work.gate == group.gate && work.kind == Some(kind);
                (is_one || leading.contains(&self.workflow.gates[work.gate].agent)) && self.concerns(work, &own)
            };
            gate.take_of(kind) == Take::First
                || (gate.spec.deadline.is_some() && self.workflow.may_come_unannounced(group.gate, kind))
                || in_flight.iter().any(brings_one)
                || self.awaits_a_publish_to(leading, &own, self.tenant(group.gate, &group.members))
        };
        let is_ready = |group: &Group| group.is_choosing && !self.lacks(group).iter().any(|kind| may_come(group, kind));
        let ready = self.groups.iter().position(is_ready);
        ready.map(|nth| self.end_choice(nth)).is_some()
    }

    fn suits(&self, chosen: &Chosen, offer: &Artifact) -> bool {
        let is_its_tenant = self.tenant(chosen.gate, &chosen.required).zip(offer.tenant).is_none_or(|(a, b)| a == b);
        is_its_tenant && Descent::of_run(&chosen.required, &[]).may_meet(&offer.descent)
    }

    /// Whether no group could use this work, other than one that has fired or that can have the same winner.
    fn is_outrun(&self, chosen: &Chosen, work: &Descent) -> bool {
        let gate = &self.workflow.gates[chosen.gate];
        let group = Descent::of_run(&chosen.required, &[]);
        let shared_winner = chosen.winner.as_ref().filter(|winner| gate.shares(winner.kind) && !gate.per_tenant);
        let is_as_specific = |winner: &Artifact| {
            let mut common = winner.descent.items.iter().filter(|item| group.items.contains(item)).peekable();
            match common.peek() {
                Some(_) => common.all(|item| work.items.contains(item)),
                None => work.items.contains(&winner.descent.items[0]),
            }
        };
        group.may_meet(work)
            && (chosen.required.iter().any(|it| work.has_only(it)) || shared_winner.is_some_and(is_as_specific))
    }

    /// Drops an offer that is of no use any more, and marks one that has come after the required inputs.
    fn judge(&mut self, gate: usize, offer: &Artifact) {
        let declared = &self.workflow.gates[gate];
        let is_it =
            |it: &Single| it.gate == gate && it.artifact.id == offer.id && matches!(it.state, State::Offered { .. });
        let is_open = declared.spec.pairing == Pairing::Cascade && self.takers(gate, offer).is_empty();
        let Some(nth) = self.singles.iter().position(is_it).filter(|_| is_open) else { return };
        let firings = || self.chosen.iter().filter(|it| it.gate == gate && self.suits(it, offer));
        let mut required = declared.spec.slots.iter().filter(|slot| matches!(slot.take, Take::Count(_)));
        if firings().any(|chosen| self.is_outrun(chosen, &offer.descent)) {
            self.drop_late(gate, offer);
        } else if firings().next().is_some()
            || required.any(|slot| offer.descent.items.iter().any(|item| item.0 == slot.info.name))
            || (self.workflow.may_come_unannounced(gate, offer.kind)
                && offer.kinds_before.contains(&declared.spec.slots[0].info.name))
        {
            self.singles[nth].state = State::Offered { is_late: true };
        }
    }

    fn drop_late(&mut self, gate: usize, offer: &Artifact) {
        let declared = &self.workflow.gates[gate];
        self.expire_offer(gate, offer, declared.take_of(offer.kind) == Take::Maybe || !declared.shares(offer.kind));
    }

    fn expire_offer(&mut self, gate: usize, offer: &Artifact, is_reported: bool) {
        let gone: Vec<_> = self.singles.extract_if(.., |it| it.gate == gate && it.artifact.id == offer.id).collect();
        gone.iter().filter(|_| is_reported).for_each(|it| self.report_expired(it));
    }

    /// A marked offer goes when its cascade has no run, and holds nothing that could become a group of its gate.
    pub(super) fn drop_late_offers(&mut self) {
        let is_due = |late: &&Single| {
            let (cascade, gate) = (late.artifact.descent.cascade(), &self.workflow.gates[late.gate]);
            let feeds = |other: usize| gate.leads_to_required(self.workflow.gates[other].agent);
            let singles = self.singles.iter().filter(|it| matches!(it.state, State::Embargoed | State::Unpaired(_)));
            let singles = singles.filter(|it| it.gate == late.gate || feeds(it.gate)).map(|it| &it.artifact);
            let grouped = self.groups.iter().filter(|group| feeds(group.gate)).flat_map(|group| &group.members);
            let mut work =
                singles.chain(grouped).map(|it| &it.descent).chain(self.runs.iter().map(|it| &it.work.descent));
            late.state == State::Offered { is_late: true } && !work.any(|it| self.may_yield_in(it, cascade))
        };
        let due: Vec<_> = self.singles.iter().filter(is_due).map(|it| (it.gate, it.artifact.clone())).collect();
        due.iter().for_each(|(gate, offer)| self.drop_late(*gate, offer));
    }

    pub(super) fn has_lost_race(&self, gate: usize, work: &Descent) -> bool {
        self.chosen.iter().any(|chosen| self.loses_to(chosen, gate, work))
    }

    fn loses_to(&self, chosen: &Chosen, gate: usize, work: &Descent) -> bool {
        self.workflow.only_races_for(self.workflow.gates[gate].agent, chosen.gate) && self.is_outrun(chosen, work)
    }

    /// Returns whether a race has just been won.
    pub(super) fn stop_losers(&mut self) -> bool {
        let Some(nth) = self.chosen.iter().position(|it| it.winner.is_some() && !it.has_stopped_losers) else {
            return false;
        };
        self.chosen[nth].has_stopped_losers = true;
        let (mut runs, mut singles, mut groups) =
            (std::mem::take(&mut self.runs), std::mem::take(&mut self.singles), std::mem::take(&mut self.groups));
        let loses = |gate: usize, work: &Descent| self.loses_to(&self.chosen[nth], gate, work);
        let stopped: Vec<_> = runs.extract_if(.., |run| loses(run.work.gate, &run.work.descent)).collect();
        singles.retain(|it| it.state == State::Collected || !loses(it.gate, &it.artifact.descent));
        groups.retain(|group| !group.members.iter().any(|member| loses(group.gate, &member.descent)));
        self.outcomes.extend(stopped.into_iter().map(|run| Outcome::Aborted(run.firing)));
        (self.runs, self.singles, self.groups) = (runs, singles, groups);
        true
    }

    pub(super) fn forget_finished_choices(&mut self, unfinished: &[usize]) {
        self.chosen.retain(|it| unfinished.contains(&it.required[0].descent.cascade()));
    }
}

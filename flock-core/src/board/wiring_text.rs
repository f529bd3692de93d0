//! Describes a plan as text, whose digests tell whether a flock can take over the work of another.
//!
//! Histories and stores hold those digests, so **not a byte of the text may change**.

use std::fmt::Display;
use std::time::Duration;

use super::plan::{Dependency, GatePlan};
use super::{Limits, Plan};
use crate::spec::{Pairing, Take, Tenancy, Window};

impl Plan {
    /// The limits and the gates. A board behaves alike under two plans if this text and [`Self::routes_text`] are
    /// equal.
    pub(crate) fn wiring_text(&self) -> String {
        let Limits { max_agent_iterations, max_waiting, max_wait, is_isolated } = self.limits;
        let mut text =
            format!("({max_agent_iterations}, {}, {}){is_isolated}", optional(max_waiting), micros(max_wait));
        text.extend(self.gates.iter().map(|gate| self.gate_text(gate)));
        text
    }

    fn gate_text(&self, gate: &GatePlan) -> String {
        let agent = &self.agents[gate.agent];
        let cycle = optional(agent.cycle);
        // `{:?}` gives a `str` its quotes and escapes.
        let slots =
            list(gate.spec.slots.iter().map(|slot| format!("({:?}, {})", slot.info.name, slot.take.paired_count())));
        let feeds =
            list(agent.feeds.iter().map(|feed| format!("({}, {})", feed.gate, dependency_code(feed.dependency))));
        let pairing = match gate.spec.pairing {
            Pairing::Cascade => format!("(0, {})", u8::from(gate.pairs_uncorrelated)),
            Pairing::Global => "(1, 0)".to_owned(),
            Pairing::Join(Window::Unbounded) => "(2, 0)".to_owned(),
            Pairing::Join(Window::Time(within)) => format!("(3, {})", within.as_micros()),
            Pairing::Join(Window::Count(within)) => format!("(4, {within})"),
        };
        let batch =
            optional(gate.spec.batch.map(|batch| format!("({}, {})", optional(batch.size), micros(batch.timeout))));
        let choices = self.choices_text(gate);
        format!("({}, {cycle}, {}, {slots}, {feeds}, {pairing}, {batch}{choices})", agent.name_hash, agent.rank)
    }

    /// Empty for a flock without `maybe(..)` and `first(..)`, which has the text that it had before those.
    fn choices_text(&self, gate: &GatePlan) -> String {
        if !self.has_choice {
            return String::new();
        }
        let agent = &self.agents[gate.agent];
        let slots = list(gate.choice_slots().map(|slot| {
            let is_first = gate.spec.slots[slot].take == Take::First;
            let is_unannounced = gate.slots[slot].is_unannounced;
            format!("({slot}, {is_first}, {}, {is_unannounced})", gate.shares_offers(slot))
        }));
        let feeds = agent.feeds_choices.iter();
        let feeds = list(feeds.map(|feed| format!("({}, {}, {})", feed.gate, feed.slot, feed.is_through_failure)));
        let is_per_tenant = gate.has_choice && matches!(agent.tenancy, Tenancy::Each);
        format!(", {slots}, {}, {feeds}, {}, {is_per_tenant}", micros(gate.spec.deadline), list(&agent.races_for))
    }

    /// The routes to each slot, which the rules of lineage depend on beyond [`Self::wiring_text`].
    pub(crate) fn routes_text(&self) -> String {
        let mut text = String::new();
        for (id, gate) in self.gates.iter().enumerate() {
            let branch_plan = self.branch_plan(self.agents[gate.agent].workflow);
            for (slot, spec) in gate.slots.iter().zip(gate.spec.slots) {
                let barred = slot.barred.as_deref().filter(|_| branch_plan.is_paired(spec.info.name_hash));
                let barred = optional(barred.map(list));
                let upstream = list(slot.upstream.iter());
                let publishes = self
                    .is_watched_for_publishes(id)
                    .then(|| format!("({}, {})", slot.is_from_outside, slot.may_come_alone));
                text += &format!("({barred}, {upstream}, {})", optional(publishes));
            }
        }
        text
    }
}

fn dependency_code(dependency: Dependency) -> u8 {
    match dependency {
        Dependency::ThroughFailure => 0,
        Dependency::Partial => 1,
        Dependency::Required => 2,
    }
}

fn optional(value: Option<impl Display>) -> String {
    match value {
        Some(value) => format!("Some({value})"),
        None => "None".to_owned(),
    }
}

fn micros(duration: Option<Duration>) -> String {
    optional(duration.map(|duration| duration.as_micros()))
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    format!("[{}]", items.join(", "))
}

//! What it takes to spread one blackboard over many boards: one for each cascade, and some for each gate that reaches
//! across cascades.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use super::gather::Upstream;
use super::{AgentId, Board, Counts, GateId, Plan, Start, Token};
use crate::CorrelationId;
use crate::agent::spec::{Pairing, Window};
use crate::clock::Time;
use crate::types::TypeInfo;

/// Which inputs of a gate must be on one board.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Cascade,
    /// Those of a cascade, and the plain publishes.
    Open,
    Key,
    All,
}

impl Plan {
    pub(crate) fn reach(&self, gate: GateId) -> Reach {
        let gate = &self.gates[gate];
        match gate.spec.pairing {
            _ if self.limits.is_isolated => Reach::Cascade,
            _ if gate.spec.batch.is_some() => Reach::All,
            _ if gate.group_size == 1 => Reach::Cascade,
            Pairing::Global | Pairing::Join(Window::Count(_)) => Reach::All,
            Pairing::Join(_) => Reach::Key,
            Pairing::Cascade if gate.open => Reach::Open,
            Pairing::Cascade => Reach::Cascade,
        }
    }

    pub(crate) fn feeds_a_gather(&self, gate: GateId) -> bool {
        !self.agents[self.gates[gate].agent].feeds.is_empty()
    }

    /// Equal for two plans exactly if a board does the same with either.
    pub(crate) fn wiring(&self) -> String {
        let (limits, micros) = (self.limits, |time: Option<std::time::Duration>| time.map(|it| it.as_micros()));
        let mut text = format!("{:?}", (limits.max_agent_iterations, limits.max_waiting, micros(limits.max_wait)));
        _ = write!(text, "{}", limits.is_isolated);
        for gate in &self.gates {
            let (agent, spec) = (&self.agents[gate.agent], gate.spec);
            let slots = Vec::from_iter(spec.slots.iter().map(|slot| (slot.info.name, slot.take.paired())));
            let feeds = Vec::from_iter(agent.feeds.iter().map(|feed| (feed.gate, feed.bond as u8)));
            let pairing = match spec.pairing {
                Pairing::Cascade => (0, u128::from(gate.open)),
                Pairing::Global => (1, 0),
                Pairing::Join(Window::Unbounded) => (2, 0),
                Pairing::Join(Window::Time(within)) => (3, within.as_micros()),
                Pairing::Join(Window::Count(within)) => (4, within.into()),
            };
            let batch = spec.batch.map(|batch| (batch.size, micros(batch.timeout)));
            _ = write!(text, "{:?}", (agent.name_hash, agent.cycle, agent.rank, slots, feeds, pairing, batch));
        }
        text
    }
}

impl<T: Token> Board<T> {
    /// Gives a new or deserialized board its plan, and has it note what changes.
    pub(crate) fn attach(&mut self, plan: Arc<Plan>) {
        self.plan = plan;
        self.changed.get_or_insert_default();
    }

    pub(crate) fn agent_of(&self, gate: GateId) -> AgentId {
        self.plan.gates[gate].agent
    }

    pub(crate) fn changed(&mut self) -> &mut BTreeSet<CorrelationId> {
        self.changed.get_or_insert_default()
    }

    /// In no order.
    pub(crate) fn unfinished(&self) -> impl ExactSizeIterator<Item = &CorrelationId> {
        self.cascades.keys()
    }

    /// Starts a run on inputs that another board has paired.
    pub(crate) fn adopt(&mut self, now: Time, start: Start<T>) {
        self.step(now, |board| board.launch(Upstream::Run(start.gate), start));
    }

    /// The lowest among the agents that have a partial batch.
    pub(crate) fn batch_rank(&self) -> Option<usize> {
        self.batches.keys().map(|(gate, ..)| self.plan.agents[self.plan.gates[*gate].agent].rank).min()
    }
}

pub(super) fn read_counts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Counts, D::Error> {
    let counts = Vec::<(String, usize)>::deserialize(deserializer)?;
    Ok(counts.into_iter().map(|(name, count)| (TypeInfo::unparsed(&name).name, count)).collect())
}

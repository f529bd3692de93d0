//! What one call of a workflow can give back. Where it cannot tell, each answer errs towards accepting a program.

use super::feed::{always_fires, always_publishes, is_restricted};
use super::names::WORKFLOW_ERROR;
use crate::data::types::TypeInfo;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, Take, Tenancy, WorkflowSpec};

/// How many agents upstream of an output are looked at.
const STEPS_FOLLOWED: usize = 32;

/// A set of types, as a hash table with open addressing. It has every type once it is half full.
struct TypeSet {
    hashes: [u64; 2048],
    len: usize,
}

impl TypeSet {
    const fn is_saturated(&self) -> bool {
        2 * self.len >= self.hashes.len()
    }

    /// The index that the type has, or would take.
    const fn index(&self, info: &TypeInfo) -> usize {
        let mut index = info.name_hash as usize % self.hashes.len();
        while self.hashes[index] != 0 && self.hashes[index] != info.name_hash {
            index = (index + 1) % self.hashes.len();
        }
        index
    }

    const fn insert(&mut self, info: &TypeInfo) {
        if !self.has(info) {
            self.hashes[self.index(info)] = info.name_hash;
            self.len += 1;
        }
    }

    const fn has(&self, info: &TypeInfo) -> bool {
        self.is_saturated() || self.hashes[self.index(info)] != 0
    }

    const fn may_fire(&self, agent: &AgentSpec<'_>) -> bool {
        each!(gate in agent.gates => {
            let mut is_filled = true;
            each!(slot in gate.slots => {
                is_filled = is_filled && (matches!(slot.take, Take::All { .. } | Take::Maybe) || self.has(slot.info));
            });
            if is_filled {
                return true;
            }
        });
        false
    }
}

/// Whether an agent of `workflow` may publish `wanted`, if the workflow is given the types of `gate`, and `extra`.
pub(super) const fn is_reachable(
    wanted: &TypeInfo,
    workflow: &WorkflowSpec,
    gate: &GateSpec,
    extra: Option<&TypeInfo>,
) -> bool {
    let mut has_every_input = true;
    each!(input in workflow.inputs => { has_every_input &= gate.takes(input) });
    if has_every_input {
        // The workflow's own checks have shown that every agent can fire then.
        return true;
    }
    let mut available = TypeSet { hashes: [0; _], len: 0 };
    available.insert(WORKFLOW_ERROR);
    each!(slot in gate.slots => { available.insert(slot.info) });
    if let Some(extra) = extra {
        available.insert(extra);
    }
    loop {
        let known = available.len;
        each!(agent in workflow.members.agents => {
            if available.may_fire(agent) {
                each!(output in agent.outputs => {
                    if output.info.name_hash == wanted.name_hash {
                        return true;
                    }
                    available.insert(output.info);
                });
            }
        });
        if available.len == known {
            return available.is_saturated();
        }
    }
}

/// Whether every call that succeeds makes one of `wanted`.
pub(super) const fn is_always_made(wanted: &'static TypeInfo, workflow: &WorkflowSpec) -> bool {
    let [input] = workflow.inputs else { return false };
    let mut info = wanted;
    each_index!(step in 0..STEPS_FOLLOWED => {
        let Some(Makers { trigger: Some(trigger), hands_off, .. }) = Makers::of(info, workflow) else { break };
        if step > 0 && hands_off {
            break;
        }
        if trigger.name_hash == input.name_hash {
            return true;
        }
        info = trigger;
    });
    false
}

/// A number of artifacts above one, and its nearest cause.
pub(super) struct Fewest {
    pub(super) count: usize,
    /// An agent that fans out `made`, or publishes it together with `second_maker`.
    pub(super) maker: &'static str,
    pub(super) second_maker: Option<&'static str>,
    pub(super) made: &'static TypeInfo,
}

/// The fewest of `wanted` that a call makes if it makes any. `None` if that may be one.
pub(super) const fn fewest(wanted: &'static TypeInfo, workflow: &WorkflowSpec) -> Option<Fewest> {
    let mut found: Option<Fewest> = None;
    let mut info = wanted;
    each_index!(step in 0..STEPS_FOLLOWED => {
        let mut is_given = false;
        each!(input in workflow.inputs => { is_given |= input.name_hash == info.name_hash });
        let Some(makers) = Makers::of(info, workflow) else { break };
        if is_given || (step > 0 && makers.hands_off) {
            break;
        }
        let is_together = makers.trigger.is_some() && makers.second.is_some();
        let count = if is_together { makers.sum } else { makers.least };
        match &mut found {
            Some(found) => found.count = found.count.saturating_mul(count),
            None if count > 1 => {
                let second_maker = if is_together { makers.second } else { None };
                found = Some(Fewest { count, maker: makers.first, second_maker, made: info });
            }
            None => {}
        }
        let Some(trigger) = makers.trigger else { break };
        info = trigger;
    });
    found
}

/// The agents that publish one type.
struct Makers {
    first: &'static str,
    second: Option<&'static str>,
    /// The fewest that any one of them publishes in a run that publishes some.
    least: usize,
    /// The fewest that they publish if each of them runs once.
    sum: usize,
    /// A type of which every artifact makes each of them run and publish.
    trigger: Option<&'static TypeInfo>,
    hands_off: bool,
}

impl Makers {
    const fn of(info: &TypeInfo, workflow: &WorkflowSpec) -> Option<Self> {
        let mut found: Option<Self> = None;
        let mut are_alike = true;
        each!(agent in workflow.members.agents => {
            each!(output in agent.outputs => {
                if output.info.name_hash != info.name_hash {
                    continue;
                }
                let (min, _) = output.amount.bounds();
                let least = if output.filtered || min == 0 { 1 } else { min };
                let trigger = certain_trigger(agent, output);
                let hands_off = !output.hand_off.is_empty();
                // A visibility may choose among agents with different rights.
                are_alike &= agent.labels.is_empty() && matches!(agent.tenancy, Tenancy::None);
                let Some(makers) = &mut found else {
                    found = Some(Self { first: agent.name, second: None, least, sum: least, trigger, hands_off });
                    continue;
                };
                let is_shared = matches!((makers.trigger, trigger), (Some(a), Some(b)) if a.name_hash == b.name_hash);
                if !is_shared || !are_alike || may_choose_consumers(workflow) {
                    makers.trigger = None;
                }
                if makers.second.is_none() {
                    makers.second = Some(agent.name);
                }
                if least < makers.least {
                    makers.least = least;
                }
                makers.sum = makers.sum.saturating_add(least);
                makers.hands_off |= hands_off;
            });
        });
        found
    }
}

/// The type of which each artifact makes `agent` publish `output`, if nothing else does.
const fn certain_trigger(agent: &AgentSpec<'_>, output: &OutputSpec) -> Option<&'static TypeInfo> {
    match agent.gates {
        [gate @ GateSpec { slots: [slot], from: [], tags: [], .. }]
            if always_fires(gate) && always_publishes(output) =>
        {
            Some(slot.info)
        }
        _ => None,
    }
}

/// Whether the workflow declares a restriction or a hand-off, by which an artifact may reach only some consumers.
const fn may_choose_consumers(workflow: &WorkflowSpec) -> bool {
    let mut found = false;
    each!(visibility in workflow.input_visibilities => { found |= is_restricted(visibility) });
    each!(agent in workflow.members.agents => {
        each!(output in agent.outputs => { found |= is_restricted(&output.visibility) || !output.hand_off.is_empty() });
    });
    found
}

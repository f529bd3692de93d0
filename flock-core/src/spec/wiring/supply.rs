//! Checks that whatever is consumed has a source, and that the workflow's inputs and outputs are connected.

use super::feed::{Obstacle, audience, missing_label, obstacle, takes_external};
use super::links::{EdgeKind, Links};
use super::names::{Names, WORKFLOW_ERROR};
use super::report::{ProblemReport, ProblemSite};
use super::scratch::Arena;
use crate::base::const_text::str_eq;
use crate::data::artifact::EXTERNAL;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, SlotSpec, Take, VisibilitySpec};

/// Reports each slot that nothing can fill.
///
/// Returns a row by slot id that is 1 where the slot needs no agent to run first: it is filled from outside, it may
/// stay empty, or its problem is already reported and should cause no others.
pub(super) const fn check_gates<'a>(
    names: &mut Names<'_>,
    links: &mut Links<'_>,
    arena: &mut Arena<'a>,
    report: &mut ProblemReport<'_>,
) -> &'a mut [usize] {
    let has_producer = arena.row(links.slot_count);
    let prefilled = arena.row(links.slot_count);
    let mut slot_id = 0;
    links.reset(EdgeKind::Possible);
    each!((position, agent) in links.agents => {
        each_index!(inlet in links.inlets(position) => {
            if links.next_neighbor(inlet, None).is_some() {
                has_producer[links.endpoints[inlet].slot_id] = 1;
            }
        });
        each!(gate in agent.gates => {
            let accepts_external = takes_external(gate);
            let has_unknown_producer = !names.knows_all(gate.from);
            each!(slot in gate.slots => {
                let entry = names.type_index(slot.info);
                let publishable = names.types[entry].input.is_some() || names.workflow.is_none();
                // An unknown name in `from(..)` is already reported.
                let provided = has_unknown_producer
                    || (accepts_external && publishable)
                    || slot.info.name_hash == WORKFLOW_ERROR.name_hash;
                let starved = !provided && has_producer[slot_id] == 0;
                if starved && !report.is_full() {
                    StarvedSlot { site: ProblemSite::Agent(position), agent, gate, slot, publishable }
                        .explain(names, report);
                }
                let is_published = match names.workflow {
                    Some(_) => publishable,
                    None => has_producer[slot_id] == 0 && slot.info.name_hash != WORKFLOW_ERROR.name_hash,
                };
                if matches!((slot.take, gate.deadline), (Take::Maybe, None)) && accepts_external && is_published {
                    let problem = "agent `{0}` waits for `maybe({1})`, but `{1}` comes from outside, so it could come \
                                   at any time; say how long to wait, as in `maybe({1}), deadline = \"2d\"`";
                    report.add(ProblemSite::Agent(position), problem, &[agent.name, slot.info.name]);
                }
                names.types[entry].consumed_from_outside |= accepts_external || has_unknown_producer || starved;
                let may_stay_empty = matches!(slot.take, Take::All { .. } | Take::Maybe);
                prefilled[slot_id] = (provided || starved || may_stay_empty) as usize;
                slot_id += 1;
            });
        });
    });
    prefilled
}

/// Reports each input of the workflow that no agent consumes, and each output that no agent publishes.
pub(super) const fn check_inputs_and_outputs(names: &Names<'_>, report: &mut ProblemReport<'_>) {
    let Some(workflow) = names.workflow else { return };
    each!((position, info) in workflow.inputs => {
        let usage = &names.types[names.type_index(info)];
        if !usage.consumed {
            let problem = "no agent consumes the input `{0}`; add one that does to `agents(..)`, or remove `{0}` from \
                           `inputs(..)`";
            report.add(ProblemSite::Input(position), problem, &[info.name]);
        } else if !usage.consumed_from_outside {
            let problem = "no agent consumes the input `{0}` when it is published from outside; add `external` to a \
                           consumer's `from(..)`, or remove `{0}` from `inputs(..)`";
            report.add(ProblemSite::Input(position), problem, &[info.name]);
        }
    });
    each!((position, info) in workflow.outputs => {
        if !names.types[names.type_index(info)].published && info.name_hash != WORKFLOW_ERROR.name_hash {
            let problem = "no agent publishes the output `{0}`; add one that does to `agents(..)`, or remove `{0}` \
                           from `outputs(..)`";
            report.add(ProblemSite::Output(position), problem, &[info.name]);
        }
    });
}

/// A slot that nothing can fill.
struct StarvedSlot<'a> {
    site: ProblemSite,
    agent: &'a AgentSpec<'a>,
    gate: &'a GateSpec,
    slot: &'a SlotSpec,
    /// Whether the slot's type may be published from outside.
    publishable: bool,
}

/// An output of the right type that does not reach a slot.
struct NearMiss<'a> {
    obstacle: Obstacle,
    producer: &'a str,
    output: &'static OutputSpec,
}

impl<'a> StarvedSlot<'a> {
    /// The output that comes nearest to filling the slot, which is most likely the one that the author intended.
    const fn nearest_miss(&self, agents: &'a [AgentSpec<'a>]) -> Option<NearMiss<'a>> {
        let mut nearest = None;
        let mut rank = Obstacle::OtherType as u8;
        each!(producer in agents => {
            each!(output in producer.outputs => {
                if let Some(obstacle) = obstacle(producer, output, self.agent, self.gate, self.slot)
                    && obstacle as u8 > rank
                {
                    nearest = Some(NearMiss { obstacle, producer: producer.name, output });
                    rank = obstacle as u8;
                }
            });
        });
        nearest
    }

    /// Reports the slot, with the fix that its nearest miss suggests.
    const fn explain(&self, names: &Names<'a>, report: &mut ProblemReport<'_>) {
        let agent = self.agent.name;
        let consumed = self.slot.info.name;
        match self.nearest_miss(names.agents) {
            Some(NearMiss { obstacle: Obstacle::Hidden, producer, output }) => {
                self.explain_hidden(producer, output, names, report)
            }
            Some(NearMiss { obstacle: Obstacle::Untagged, producer, .. }) => {
                report.add(self.site, "agent `{0}` consumes `{1}` only with the tag ", &[agent, consumed]);
                report.append_choices(self.gate.tags);
                let rest = ", which `{0}` does not set; add `tags(\"{1}\")` to the `publishes({2})` of `{0}`";
                report.append(rest, &[producer, self.gate.tags[0], consumed]);
            }
            Some(NearMiss { obstacle: Obstacle::Unwatched, producer, .. }) => {
                report.add(self.site, "agent `{0}` consumes `{1}` only on the topic ", &[agent, consumed]);
                report.append_choices(self.gate.watch);
                let rest = ", and `{0}` publishes it on no such topic; correct the `watch(..)`, or the `topic = ..` in \
                            the `publishes({1})` of `{0}`";
                report.append(rest, &[producer, consumed]);
            }
            // An unknown name in the list is already reported, and is probably a misspelling of this agent's.
            Some(NearMiss { obstacle: Obstacle::HandedElsewhere, output, .. }) if !names.knows_all(output.hand_off) => {
            }
            Some(NearMiss { obstacle: Obstacle::HandedElsewhere, producer, .. }) => {
                let problem = "agent `{0}` consumes `{1}`, but `{2}` hands that only to others; add `{0}` to its \
                               `hand_off(to(..))`";
                report.add(self.site, problem, &[agent, consumed, producer]);
            }
            Some(NearMiss { obstacle: Obstacle::OwnOutput, .. }) => {
                let problem = "agent `{0}` can get `{1}` only from itself, and its own output does not trigger it; let \
                               it come from an input or another agent, or set `prevent_self_trigger = false`";
                report.add(self.site, problem, &[agent, consumed]);
            }
            _ if self.gate.from.is_empty() => {
                let problem = "agent `{0}` consumes `{1}`, but nothing provides it; add an agent that publishes `{1}` \
                               to `agents(..)`, or add `{1}` to `inputs(..)`";
                report.add(self.site, problem, &[agent, consumed]);
            }
            _ if matches!(self.gate.from, [only] if str_eq(only, EXTERNAL)) => {
                let problem = "agent `{0}` consumes `{1}` only `from(external)`, but `{1}` is not an input; add it to \
                               `inputs(..)`, or change the `from(..)`";
                report.add(self.site, problem, &[agent, consumed]);
            }
            miss => {
                report.add(self.site, "agent `{0}` consumes `{1}` only from ", &[agent, consumed]);
                report.append_choices(self.gate.from);
                let rest = if self.gate.from.len() == 1 {
                    ", which does not publish it; "
                } else {
                    ", none of which provides it; "
                };
                report.append(rest, &[]);
                match miss {
                    Some(NearMiss { producer, .. }) => {
                        report.append("`{0}` does, so add that to `from(..)`", &[producer])
                    }
                    None if self.publishable => {
                        report.append("add `external` to `from(..)`, or an agent that does", &[])
                    }
                    None => report.append("name an agent in `from(..)` that has `publishes({0})`", &[consumed]),
                }
            }
        }
    }

    const fn explain_hidden(
        &self,
        producer: &str,
        output: &OutputSpec,
        names: &Names<'_>,
        report: &mut ProblemReport<'_>,
    ) {
        let (reason, detail) = match *audience(&output.visibility) {
            // An unknown name in the list is already reported, and is probably a misspelling of this agent's.
            VisibilitySpec::Private(viewers) if !names.knows_all(viewers) => return,
            VisibilitySpec::Tenant(tenant) => {
                ("for the tenant `{1}`; give `{0}` the option `tenant = \"{1}\"` or `per_tenant`", tenant)
            }
            VisibilitySpec::Labelled(labels) if let Some(label) = missing_label(self.agent, labels) => {
                ("with the label `{1}`; add \"{1}\" to the `labels(..)` of `{0}`", label)
            }
            _ => ("as private to others; add \"{0}\" to that `Private(..)`", ""),
        };
        let problem = "agent `{0}` consumes `{1}`, but may never see one: `{2}` publishes it ";
        report.add(self.site, problem, &[self.agent.name, output.info.name, producer]);
        report.append(reason, &[self.agent.name, detail]);
    }
}

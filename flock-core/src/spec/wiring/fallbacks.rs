//! Checks that the agent of a `fallback = ..`, the *backup*, can take the place of the agent that names it.

use super::feed::{can_feed, may_see, takes_external};
use super::names::{Names, WORKFLOW_ERROR};
use super::report::{ProblemReport, ProblemSite};
use crate::base::const_text::{contains, str_eq};
use crate::data::types::TypeInfo;
use crate::spec::{AgentSpec, Amount, GateSpec, OutputSpec, SlotSpec, Take, VisibilitySpec};

pub(super) const fn check(names: &Names<'_>, report: &mut ProblemReport<'_>) {
    each!((position, agent) in names.agents => {
        let Some(backup) = agent.fallback else { continue };
        let site = ProblemSite::Agent(position);
        if check_pair(agent, backup, site, report) {
            check_inputs_are_visible(names, agent, backup, site, report);
        }
    });
}

/// Reports the first difference that matters between the two agents. Returns whether there is none.
pub(super) const fn check_pair(
    agent: &AgentSpec<'_>,
    backup: &AgentSpec<'_>,
    site: ProblemSite,
    report: &mut ProblemReport<'_>,
) -> bool {
    if backup.broken {
        return false;
    }
    let Some((problem, type_name)) = mismatch(agent, backup) else { return true };
    let words = [agent.name, backup.name, type_name];
    report.add(site, "`{1}` cannot be the fallback of `{0}`: ", &words);
    report.append(problem, &words);
    false
}

/// The rest of the message, and the type that it names.
const fn mismatch(agent: &AgentSpec<'_>, backup: &AgentSpec<'_>) -> Option<(&'static str, &'static str)> {
    if backup.fallback.is_some() {
        return Some(("it has a fallback of its own, and a run falls back only once; remove one of them", ""));
    }
    if agent.gates.is_empty() && !backup.gates.is_empty() {
        return Some(("a schedule has no inputs to give it; replace its `consumes(..)` with a `schedule(..)`", ""));
    }
    each!(gate in agent.gates => {
        if !takes_inputs_of(backup, gate) {
            let problem = "it does not take the inputs of the gate that starts with `{2}`; give it a `consumes(..)` \
                           with the same types in the same order, and with `batch(..)` if that has one";
            return Some((problem, gate.slots[0].info.name));
        }
    });
    each!((position, output) in agent.outputs => {
        let name = output.info.name;
        if position >= backup.outputs.len() || !is_same_type(output.info, backup.outputs[position].info) {
            let problem = "it does not publish `{2}` where `{0}` does; give both the same types in the same order";
            return Some((problem, name));
        }
        let own = &backup.outputs[position];
        if !amount_fits(own.amount, output.amount) {
            let problem = "it may publish a number of `{2}` that `{0}` may not; give both the same `fan_out`, and \
                           return an `Option` only if `{0}` does";
            return Some((problem, name));
        }
        if would_lose_restriction(own, output) {
            let problem = "it restricts who sees its `{2}`, but the `visibility` of `{0}` would apply; give both the \
                           same one";
            return Some((problem, name));
        }
    });
    if backup.outputs.len() > agent.outputs.len() {
        let extra = backup.outputs[agent.outputs.len()].info.name;
        return Some(("it publishes `{2}`, and `{0}` does not; give both the same types in the same order", extra));
    }
    if agent.threshold.is_some() != backup.threshold.is_some() {
        return Some(("only one of them has `decides(..)`; give it to both", ""));
    }
    None
}

const fn is_same_type(one: &TypeInfo, other: &TypeInfo) -> bool {
    one.name_hash == other.name_hash && str_eq(one.path, other.path)
}

/// Whether a gate of `backup` gives its fn the same parameters as `gate` would.
const fn takes_inputs_of(backup: &AgentSpec<'_>, gate: &GateSpec) -> bool {
    each!(own in backup.gates => {
        let mut is_same = own.slots.len() == gate.slots.len() && own.batch.is_some() == gate.batch.is_some();
        each!((port, slot) in gate.slots => { is_same = is_same && takes_same(&own.slots[port], slot) });
        if is_same {
            return true;
        }
    });
    false
}

const fn takes_same(one: &SlotSpec, other: &SlotSpec) -> bool {
    // No `..` or `_`, so that a new kind of slot has to say here whether it changes the parameter.
    let SlotSpec { info, take, filtered: _ } = *one;
    is_same_type(info, other.info)
        && match take {
            Take::Count(1) | Take::First => matches!(other.take, Take::Count(1) | Take::First),
            Take::Count(count) => matches!(other.take, Take::Count(other) if other == count),
            Take::All { .. } => matches!(other.take, Take::All { .. }),
            Take::Maybe => matches!(other.take, Take::Maybe),
        }
}

const fn amount_fits(own: Amount, allowed: Amount) -> bool {
    let ((min, max), (allowed_min, allowed_max)) = (own.bounds(), allowed.bounds());
    matches!(own, Amount::Each) == matches!(allowed, Amount::Each) && min >= allowed_min && max <= allowed_max
}

/// Whether the backup's `own` output declares a restriction that `applied`, which takes its place, does not.
const fn would_lose_restriction(own: &OutputSpec, applied: &OutputSpec) -> bool {
    !matches!(own.visibility, VisibilitySpec::Public | VisibilitySpec::Inherit)
        && !is_same_visibility(&own.visibility, &applied.visibility)
}

const fn is_same_visibility(one: &VisibilitySpec, other: &VisibilitySpec) -> bool {
    use VisibilitySpec::{After, Inherit, Labelled, Private, Public, Tenant};
    match (one, other) {
        (Public, Public) | (Inherit, Inherit) => true,
        (Tenant(one), Tenant(other)) => str_eq(one, other),
        (Private(one), Private(other)) | (Labelled(one), Labelled(other)) => {
            contains_all(one, other) && contains_all(other, one)
        }
        (After(delay, one), After(other_delay, other)) => {
            delay.as_nanos() == other_delay.as_nanos() && is_same_visibility(one, other)
        }
        _ => false,
    }
}

const fn contains_all(names: &[&str], wanted: &[&str]) -> bool {
    each!(name in wanted => {
        if !contains(names, name) {
            return false;
        }
    });
    true
}

/// Reports an input whose declared visibility always excludes the backup. One that is inherited shows at run time.
const fn check_inputs_are_visible(
    names: &Names<'_>,
    agent: &AgentSpec<'_>,
    backup: &AgentSpec<'_>,
    site: ProblemSite,
    report: &mut ProblemReport<'_>,
) {
    each!(gate in agent.gates => {
        each!(slot in gate.slots => {
            if is_always_hidden(names, agent, backup, gate, slot) {
                let problem = "`{1}` cannot be the fallback of `{0}`: it may never see the `{2}`; give it the same \
                               `labels(..)` or tenant, or add it to the `Private(..)` that names `{0}`";
                return report.add(site, problem, &[agent.name, backup.name, slot.info.name]);
            }
        });
    });
}

/// Whether the slot has sources that `agent` may see, and `backup` may see none of them. It scans the agents, once for
/// each slot of an agent that has a fallback.
const fn is_always_hidden(
    names: &Names<'_>,
    agent: &AgentSpec<'_>,
    backup: &AgentSpec<'_>,
    gate: &GateSpec,
    slot: &SlotSpec,
) -> bool {
    let mut has_source = false;
    if let Some(visibility) = names.input_visibility(slot.info)
        && takes_external(gate)
        && may_see(agent, visibility)
    {
        if may_see(backup, visibility) {
            return false;
        }
        has_source = true;
    }
    each!(producer in names.agents => {
        each!(output in producer.outputs => {
            if output.info.name_hash == slot.info.name_hash && can_feed(producer, output, agent, gate, slot) {
                if may_see(backup, &output.visibility) {
                    return false;
                }
                has_source = true;
            }
        });
    });
    has_source && slot.info.name_hash != WORKFLOW_ERROR.name_hash
}

//! Checks that an agent and a workflow that it uses fit together.

use super::names::WORKFLOW_ERROR;
use super::report::{ProblemReport, ProblemSite};
use super::yields::{fewest, is_reachable};
use crate::base::const_text::str_eq;
use crate::data::types::TypeInfo;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, WorkflowSpec};

/// Checks each agent and fallback that uses a workflow.
pub(super) const fn check(agents: &[AgentSpec<'_>], report: &mut ProblemReport<'_>) {
    each!((position, agent) in agents => {
        each!(workflow in agent.callees => { check_use(agent, workflow, ProblemSite::Agent(position), report) });
        let Some(backup) = agent.fallback else { continue };
        each!(workflow in backup.callees => { check_use(backup, workflow, ProblemSite::Agent(position), report) });
    });
}

/// Reports the first reason why `agent` cannot use `workflow`.
pub(super) const fn check_use(
    agent: &AgentSpec<'_>,
    workflow: &WorkflowSpec,
    site: ProblemSite,
    report: &mut ProblemReport<'_>,
) {
    each!(inner in workflow.members.agents => {
        if inner.schedule.is_some() {
            let problem = "agent `{0}` cannot use the workflow `{1}`: its agent `{2}` has a `schedule(..)`, and an \
                           inner workflow runs only when it is called; move `{2}` to the outermost workflow";
            return report.add(site, problem, &[agent.name, workflow.name, inner.name]);
        }
    });
    if !agent.has_workflow_body {
        return;
    }
    let body = Body { agent, workflow, site };
    if body.check_types(report) {
        each!(output in agent.outputs => {
            if !body.check_reach(output, report) || !body.check_count(output, report) {
                return;
            }
        });
    }
}

/// An agent with its `workflow = ..`. Each check returns whether it has passed.
struct Body<'a> {
    agent: &'a AgentSpec<'a>,
    workflow: &'a WorkflowSpec,
    site: ProblemSite,
}

impl Body<'_> {
    const fn check_types(&self, report: &mut ProblemReport<'_>) -> bool {
        each!(gate in self.agent.gates => {
            each!(slot in gate.slots => {
                if !self.check_listed(slot.info, "consumes", "input", self.workflow.inputs, report) {
                    return false;
                }
            });
        });
        each!(output in self.agent.outputs => {
            if !self.check_listed(output.info, "publishes", "output", self.workflow.outputs, report) {
                return false;
            }
        });
        true
    }

    /// Checks that `info` is in `listed`, which are the workflow's inputs or outputs, as `role` says.
    const fn check_listed(
        &self,
        info: &TypeInfo,
        verb: &str,
        role: &str,
        listed: &[&TypeInfo],
        report: &mut ProblemReport<'_>,
    ) -> bool {
        let mut namesake = None;
        each!(candidate in listed => {
            if candidate.name_hash == info.name_hash {
                if str_eq(candidate.path, info.path) {
                    return true;
                }
                namesake = Some(candidate.path);
            }
        });
        let words = [self.agent.name, verb, info.name, role, self.workflow.name, info.path];
        if let Some(namesake) = namesake {
            report.add(self.site, "agent `{0}` {1} `{5}`, but the {3} of its workflow `{4}` is another type ", &words);
            report.append("of that name, `{0}`; use that one", &[namesake]);
        } else if listed.is_empty() {
            let problem = "agent `{0}` {1} `{2}`, but its workflow `{4}` has no {3}s; add `{3}s({2})` to `{4}`";
            report.add(self.site, problem, &words);
        } else {
            report.add(self.site, "agent `{0}` {1} `{2}`, which is not an {3} of its workflow `{4}`; name ", &words);
            each!((position, info) in listed => {
                report.append(if position == 0 { "`{0}`" } else { " or `{0}`" }, &[info.name]);
            });
            report.append(" in its `{1}(..)`, or add `{2}` to the `{3}s(..)` of `{4}`", &words);
        }
        false
    }

    /// Every gate must lead to an output that every run publishes. For any other output, one gate is enough.
    const fn check_reach(&self, output: &OutputSpec, report: &mut ProblemReport<'_>) -> bool {
        if output.info.name_hash == WORKFLOW_ERROR.name_hash {
            return true;
        }
        let mut short_gate = None;
        each!(gate in self.agent.gates => {
            if !is_reachable(output.info, self.workflow, gate, None) {
                short_gate = Some(gate);
            } else if output.amount.bounds().0 == 0 {
                return true;
            }
        });
        let Some(gate) = short_gate else { return true };
        let words = [self.agent.name, output.info.name, self.workflow.name];
        report.add(self.site, "agent `{0}` publishes `{1}`, but its workflow `{2}` cannot make one from ", &words);
        each!((port, slot) in gate.slots => {
            report.append(if port == 0 { "`{0}`" } else { " and `{0}`" }, &[slot.info.name]);
        });
        report.append(" alone; add ", &[]);
        self.append_missing_inputs(output, gate, report);
        report.append(" to that `consumes(..)`", &[]);
        false
    }

    /// Names an input that would be enough, or else all that the gate lacks.
    const fn append_missing_inputs(&self, output: &OutputSpec, gate: &GateSpec, report: &mut ProblemReport<'_>) {
        each!(input in self.workflow.inputs => {
            if is_reachable(output.info, self.workflow, gate, Some(input)) {
                return report.append("`{0}`", &[input.name]);
            }
        });
        let mut template = "`{0}`";
        each!(input in self.workflow.inputs => {
            if !gate.takes(input) {
                report.append(template, &[input.name]);
                template = " and `{0}`";
            }
        });
    }

    const fn check_count(&self, output: &OutputSpec, report: &mut ProblemReport<'_>) -> bool {
        let (_, most) = output.amount.bounds();
        let Some(fewest) = fewest(output.info, self.workflow) else { return true };
        if fewest.count <= most {
            return true;
        }
        let words = [self.agent.name, output.info.name, self.workflow.name, fewest.maker, fewest.made.name];
        report.add(self.site, "agent `{0}` publishes ", &words);
        report.append(if most == 1 { "" } else { "at most " }, &[]);
        report.append_number(most);
        report.append(" `{1}`, but its workflow `{2}` makes at least ", &words);
        report.append_number(fewest.count);
        match fewest.second_maker {
            Some(second) => report.append(", since `{0}` and `{1}` both publish `{2}`", &[words[3], second, words[4]]),
            None => report.append(", since `{3}` fans out `{4}`", &words),
        }
        report.append("; write `publishes({1}, fan_out = 1..)`, or collect them inside `{2}` with `all({1})`", &words);
        false
    }
}

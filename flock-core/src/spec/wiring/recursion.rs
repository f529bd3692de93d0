//! Finds a workflow that contains itself. Only `#[workflow]` can declare one, since a definition's inner workflows are
//! complete before it is.

use super::report::{ProblemReport, ProblemSite};
use crate::base::const_text::{str_eq, str_lt};
use crate::spec::{AgentSpec, MAX_NESTING, WorkflowSpec};

/// One step from a workflow into another.
struct Step<'a> {
    workflow: &'a WorkflowSpec,
    /// The position in `workflow` of the agent that leads on.
    position: usize,
    /// That agent, or its fallback.
    user: &'a AgentSpec<'a>,
    previous: Option<&'a Step<'a>>,
    /// How many steps there are, with this one.
    depth: usize,
}

/// Whether the nesting below `workflow` ends. If it does not, only one workflow of the circle reports that: each of
/// them finds the same circle first, and the one whose name sorts first speaks for all.
pub(super) const fn check(workflow: &WorkflowSpec, report: &mut ProblemReport<'_>) -> bool {
    ends(workflow, None, report)
}

const fn ends(workflow: &WorkflowSpec, previous: Option<&Step<'_>>, report: &mut ProblemReport<'_>) -> bool {
    let depth = match previous {
        Some(last) if !may_enter(workflow, last, report) => return false,
        Some(last) => last.depth + 1,
        None => 1,
    };
    each!((position, agent) in workflow.members.agents => {
        let mut next_user = Some(agent);
        while let Some(user) = next_user {
            each!(callee in user.callees => {
                if !ends(callee, Some(&Step { workflow, position, user, previous, depth }), report) {
                    return false;
                }
            });
            next_user = user.fallback;
        }
    });
    true
}

/// Whether `workflow` is new to the path that ends with `last`, and within the limit.
const fn may_enter(workflow: &WorkflowSpec, last: &Step<'_>, report: &mut ProblemReport<'_>) -> bool {
    let id = workflow.members.id;
    let mut step = last;
    let mut sorts_first = true;
    while let Some(previous) = step.previous {
        if step.workflow.members.id == id {
            return false;
        }
        sorts_first &= sorts_before(workflow, step.workflow);
        step = previous;
    }
    let site = ProblemSite::Agent(step.position);
    if step.workflow.members.id == id {
        if sorts_first {
            report.add(site, "the workflow `{0}` contains itself: ", &[workflow.name]);
            append_path(last, report);
            let rest = "`{0}`; each use of a workflow is a copy of its agents, so this would never end; remove one of \
                        these uses, and repeat work with a loop of agents inside one workflow";
            report.append(rest, &[workflow.name]);
        }
        return false;
    }
    if last.depth > MAX_NESTING {
        report.add(site, "the workflow `{0}` is nested more than ", &[workflow.name]);
        report.append_number(MAX_NESTING);
        report.append(
            " deep in `{0}`; move the agents of an inner workflow into the one around it",
            &[step.workflow.name],
        );
        return false;
    }
    true
}

/// The id only breaks a tie. It follows from a file's path, and an error should not move with the user's folder.
const fn sorts_before(one: &WorkflowSpec, other: &WorkflowSpec) -> bool {
    if str_eq(one.name, other.name) { one.members.id < other.members.id } else { str_lt(one.name, other.name) }
}

/// Writes "`A` -> agent `a` -> `B` -> agent `b` -> ".
const fn append_path(step: &Step<'_>, report: &mut ProblemReport<'_>) {
    if let Some(previous) = step.previous {
        append_path(previous, report);
    }
    report.append("`{0}` -> agent `{1}` -> ", &[step.workflow.name, step.user.name]);
}

//! Lays out a workflow and all that is nested in it as one list of agents, for the check of visibility.
//!
//! Each use of an inner workflow is a *copy*, with agents of its own. The outermost workflow is copy 0, and its agents
//! keep their positions. The workflows of a fallback are left out, as the fallback itself is.

use super::report::ProblemReport;
use super::scratch::Arena;
use crate::base::const_text::{bytes_eq, strip_prefix};
use crate::spec::{AgentSpec, Tenancy, WorkflowSpec};

/// One use of a workflow.
#[derive(Clone, Copy)]
pub(super) struct WorkflowCopy<'a> {
    /// `None` for a flock that was composed at run time.
    pub(super) workflow: Option<&'a WorkflowSpec>,
    /// The position of the agent that uses it. `None` for the outermost.
    pub(super) caller: Option<usize>,
    /// Whether that agent has `delegates`.
    pub(super) is_delegated_to: bool,
    /// The positions of its agents.
    pub(super) start: usize,
    pub(super) end: usize,
    /// The number of its first output among those of all inner copies.
    pub(super) first_return: usize,
}

impl WorkflowCopy<'_> {
    pub(super) const VACANT: Self =
        Self { workflow: None, caller: None, is_delegated_to: false, start: 0, end: 0, first_return: 0 };
}

pub(super) struct Copies<'a> {
    /// The agents of every copy, under their own short names, each with the tenancy that it declares or is delegated.
    pub(super) agents: &'a [AgentSpec<'a>],
    pub(super) list: &'a [WorkflowCopy<'a>],
    /// By agent: its copy.
    pub(super) copy_of: &'a [usize],
    /// By agent: the copy of the first of its `callees`. Those of the others follow. Zero if the layout is
    /// [`flat`](Self::flat).
    pub(super) first_callee: &'a [usize],
    /// How many outputs the inner copies declare.
    pub(super) return_count: usize,
}

impl<'a> Copies<'a> {
    /// The outermost workflow alone. `only` is where their copy is kept.
    pub(super) const fn flat<'arena: 'a>(
        agents: &'a [AgentSpec<'a>],
        workflow: Option<&'a WorkflowSpec>,
        only: &'a mut WorkflowCopy<'a>,
        arena: &mut Arena<'arena>,
    ) -> Self {
        *only = WorkflowCopy { workflow, end: agents.len(), ..WorkflowCopy::VACANT };
        let zeros = &*arena.row(agents.len());
        Self { agents, list: std::slice::from_ref(only), copy_of: zeros, first_callee: zeros, return_count: 0 }
    }

    /// `agents` and `list` must have room for every agent and copy, at any depth.
    pub(super) const fn nested<'spec: 'a, 'arena: 'a>(
        outermost: &[AgentSpec<'spec>],
        workflow: Option<&'spec WorkflowSpec>,
        agents: &'a mut [AgentSpec<'spec>],
        list: &'a mut [WorkflowCopy<'spec>],
        arena: &mut Arena<'arena>,
    ) -> Self {
        let copy_of = arena.row(agents.len());
        let first_callee = arena.row(agents.len());
        each!((position, agent) in outermost => { agents[position] = *agent });
        list[0] = WorkflowCopy { workflow, end: outermost.len(), ..WorkflowCopy::VACANT };
        let mut copy_count = 1;
        let mut return_count = 0;
        let mut caller = 0;
        while caller < list[copy_count - 1].end {
            let AgentSpec { callees, delegates, tenancy, .. } = agents[caller];
            first_callee[caller] = copy_count;
            each!(callee in callees => {
                let start = list[copy_count - 1].end;
                each!((nth, agent) in callee.members.agents => {
                    agents[start + nth] = *agent;
                    copy_of[start + nth] = copy_count;
                    if delegates && matches!(agent.tenancy, Tenancy::None) {
                        agents[start + nth].tenancy = tenancy;
                    }
                });
                list[copy_count] = WorkflowCopy {
                    workflow: Some(callee),
                    caller: Some(caller),
                    is_delegated_to: delegates,
                    start,
                    end: start + callee.members.agents.len(),
                    first_return: return_count,
                };
                copy_count += 1;
                return_count += callee.outputs.len();
            });
            caller += 1;
        }
        Self {
            agents: agents.split_at(caller).0,
            list: list.split_at(copy_count).0,
            copy_of,
            first_callee,
            return_count,
        }
    }

    /// The agent that uses the workflow of this one.
    pub(super) const fn caller(&self, agent: usize) -> Option<usize> {
        self.list[self.copy_of[agent]].caller
    }

    /// That agent, if it has `delegates`.
    pub(super) const fn delegator(&self, agent: usize) -> Option<usize> {
        let copy = &self.list[self.copy_of[agent]];
        if copy.is_delegated_to { copy.caller } else { None }
    }

    /// The agent of the outermost workflow that this one is, or works for.
    pub(super) const fn outermost(&self, mut agent: usize) -> usize {
        while let Some(caller) = self.caller(agent) {
            agent = caller;
        }
        agent
    }

    /// Whether `agent` belongs to `copy`, or is nested in it.
    pub(super) const fn is_within(&self, mut agent: usize, copy: usize) -> bool {
        while self.copy_of[agent] != copy {
            let Some(caller) = self.caller(agent) else { return false };
            agent = caller;
        }
        true
    }

    /// The agent that `name` means to the agents of `copy`.
    pub(super) const fn position(&self, copy: usize, name: &[u8]) -> Option<usize> {
        each_index!(position in self.list[copy].start..self.list[copy].end => {
            let agent = &self.agents[position];
            if bytes_eq(agent.name.as_bytes(), name) {
                return Some(position);
            }
            each!((nth, callee) in agent.callees => {
                if self.first_callee[position] != 0
                    && let Some(rest) = name_within(agent, callee, name)
                    && let Some(found) = self.position(self.first_callee[position] + nth, rest)
                {
                    return Some(found);
                }
            });
        });
        None
    }

    /// Writes the name that `agent` has for the agents of `copy`, within which it must be.
    pub(super) const fn append_name(&self, agent: usize, copy: usize, report: &mut ProblemReport<'_>) {
        let own = &self.list[self.copy_of[agent]];
        if let (Some(caller), Some(workflow)) = (own.caller, own.workflow)
            && self.copy_of[agent] != copy
        {
            self.append_name(caller, copy, report);
            report.append(if self.agents[caller].has_workflow_body { "/" } else { "/{0}/" }, &[workflow.name]);
        }
        report.append("{0}", &[self.agents[agent].name]);
    }
}

/// Whether `name` is that of an agent which is nested in one of `agents`, at any depth.
pub(super) const fn is_inner_agent(agents: &[AgentSpec<'_>], name: &[u8]) -> bool {
    each!(agent in agents => {
        each!(callee in agent.callees => {
            let Some(rest) = name_within(agent, callee, name) else { continue };
            each!(inner in callee.members.agents => {
                if bytes_eq(inner.name.as_bytes(), rest) {
                    return true;
                }
            });
            if is_inner_agent(callee.members.agents, rest) {
                return true;
            }
        });
    });
    false
}

/// What follows `Parent/` or `parent/Inner/` in `name`.
const fn name_within<'n>(agent: &AgentSpec<'_>, callee: &WorkflowSpec, name: &'n [u8]) -> Option<&'n [u8]> {
    let Some([b'/', rest @ ..]) = strip_prefix(name, agent.name) else { return None };
    if agent.has_workflow_body {
        return Some(rest);
    }
    let Some([b'/', rest @ ..]) = strip_prefix(rest, callee.name) else { return None };
    Some(rest)
}

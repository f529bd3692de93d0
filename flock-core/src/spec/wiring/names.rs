//! Looks up agents and types by name, and checks that each name refers to exactly one of them.

use super::copies::is_inner_agent;
use super::feed::audience;
use super::report::{ProblemReport, ProblemSite};
use super::scratch::Arena;
use crate::base::const_text::{contains, hash_name, str_eq};
use crate::data::artifact::EXTERNAL;
use crate::data::types::TypeInfo;
use crate::spec::{AgentSpec, VisibilitySpec, WorkflowSpec};
use crate::{FlockType, WorkflowError};

/// The one type that the runtime publishes by itself.
pub(super) const WORKFLOW_ERROR: &TypeInfo = WorkflowError::INFO;

/// How the workflow uses one type: an entry of the table of types.
#[derive(Clone, Copy)]
pub(super) struct TypeUse {
    info: Option<&'static TypeInfo>,
    /// The serial number of the last gate or list of outputs that named the type, to detect a repeat within one list.
    last_list: usize,
    /// Whether a name clash has been reported for the type's name.
    ambiguous: bool,
    /// The type's index in `inputs(..)`.
    pub(super) input: Option<usize>,
    pub(super) published: bool,
    pub(super) consumed: bool,
    /// Whether some gate accepts the type from an outside publish, or has a reported problem that may explain why not.
    pub(super) consumed_from_outside: bool,
}

impl TypeUse {
    pub(super) const VACANT: Self = Self {
        info: None,
        last_list: 0,
        ambiguous: false,
        input: None,
        published: false,
        consumed: false,
        consumed_from_outside: false,
    };
}

/// The agents and the types by name, in two hash tables with open addressing.
pub(super) struct Names<'a> {
    pub(super) agents: &'a [AgentSpec<'a>],
    pub(super) workflow: Option<&'a WorkflowSpec>,
    pub(super) types: &'a mut [TypeUse],
    /// An agent's position plus one, or zero where vacant.
    agent_table: &'a mut [usize],
    types_are_distinct: bool,
}

impl<'a> Names<'a> {
    pub(super) const fn new<'arena: 'a>(
        agents: &'a [AgentSpec<'a>],
        workflow: Option<&'a WorkflowSpec>,
        types: &'a mut [TypeUse],
        arena: &mut Arena<'arena>,
    ) -> Self {
        Self { agents, workflow, types, agent_table: arena.row(2 * agents.len() + 1), types_are_distinct: true }
    }

    /// The index in `types` that this type's name has, or would take.
    pub(super) const fn type_index(&self, info: &TypeInfo) -> usize {
        let len = self.types.len();
        let mut entry = info.name_hash as usize % len;
        while matches!(self.types[entry].info, Some(known) if known.name_hash != info.name_hash) {
            entry = (entry + 1) % len;
        }
        entry
    }

    /// The index in `agent_table` that this name has, or would take.
    const fn agent_index(&self, name: &str) -> usize {
        let len = self.agent_table.len();
        let mut entry = hash_name(name) as usize % len;
        while self.agent_table[entry] != 0 && !str_eq(self.agents[self.agent_table[entry] - 1].name, name) {
            entry = (entry + 1) % len;
        }
        entry
    }

    /// Whether each of `names` is an agent or `external`.
    pub(super) const fn knows_all(&self, names: &[&str]) -> bool {
        each!(name in names => {
            if !self.is_agent(name) && !str_eq(name, EXTERNAL) {
                return false;
            }
        });
        true
    }

    pub(super) const fn position(&self, name: &str) -> Option<usize> {
        self.agent_table[self.agent_index(name)].checked_sub(1)
    }

    pub(super) const fn agent(&self, name: &str) -> Option<&'a AgentSpec<'a>> {
        match self.position(name) {
            Some(position) => Some(&self.agents[position]),
            None => None,
        }
    }

    /// The widest visibility with which this type may be published from outside, if it may be.
    pub(super) const fn input_visibility(&self, info: &TypeInfo) -> Option<&'static VisibilitySpec> {
        match (self.workflow, self.types[self.type_index(info)].input) {
            (None, _) => Some(&VisibilitySpec::Public),
            (Some(workflow), Some(position)) => Some(&workflow.input_visibilities[position]),
            (Some(_), None) => None,
        }
    }

    const fn is_agent(&self, name: &str) -> bool {
        self.agent_table[self.agent_index(name)] != 0
    }

    /// Whether a `Private(..)` may have this name: that of an agent, of an agent's fallback, or of an inner agent.
    const fn is_viewer(&self, name: &str) -> bool {
        if self.is_agent(name) {
            return true;
        }
        each!(agent in self.agents => {
            if matches!(agent.fallback, Some(backup) if str_eq(backup.name, name)) {
                return true;
            }
        });
        is_inner_agent(self.agents, name.as_bytes())
    }

    /// Fills the table of agents, and reports empty, reserved and duplicate names.
    pub(super) const fn check_agents(&mut self, report: &mut ProblemReport<'_>) {
        let mut position = 0;
        each!(agent in self.agents => {
            let site = ProblemSite::Agent(position);
            let entry = self.agent_index(agent.name);
            // From here on, `position` is the index plus one, which is what the table stores.
            position += 1;
            if agent.name.is_empty() {
                report.add(site, "an agent has an empty name; give `named(..)` a name to know it by", &[]);
            } else if str_eq(agent.name, EXTERNAL) {
                let problem = "an agent is named `external`, which stands for publishes from outside; give it \
                               another name";
                report.add(site, problem, &[]);
            } else if self.agent_table[entry] == 0 {
                self.agent_table[entry] = position;
            } else if !report.is_full() && self.count_named(agent.name, position) == 2 {
                let how_to_rename =
                    if self.workflow.is_some() { "`#[agent(name = \"..\")]`" } else { "`.named(\"..\")`" };
                let problem = "two agents are named `{0}`; remove one, or give it another name with {1}";
                report.add(site, problem, &[agent.name, how_to_rename]);
            }
        });
    }

    const fn count_named(&self, name: &str, among_first: usize) -> usize {
        let mut count = 0;
        each!(agent in self.agents.split_at(among_first).0 => { count += str_eq(agent.name, name) as usize });
        count
    }

    /// Fills the table of types, and reports name clashes and repeats within one list. Returns whether there was no
    /// name clash.
    pub(super) const fn check_types(&mut self, report: &mut ProblemReport<'_>) -> bool {
        let (inputs, outputs): (&[_], &[_]) = match self.workflow {
            Some(workflow) => (workflow.inputs, workflow.outputs),
            None => (&[], &[]),
        };
        self.types[self.type_index(WORKFLOW_ERROR)].info = Some(WORKFLOW_ERROR);
        each!((position, info) in inputs => {
            self.insert_type(info, ProblemSite::Input(position), report).input = Some(position);
        });
        let mut list = 0;
        each!((position, agent) in self.agents => {
            let site = ProblemSite::Agent(position);
            each!(gate in agent.gates => {
                list += 1;
                each!(slot in gate.slots => {
                    let usage = self.insert_type(slot.info, site, report);
                    if usage.last_list == list && !usage.ambiguous {
                        let problem = "agent `{0}` names `{1}` in two ways in one `consumes(..)`; spell it the \
                                       same each time";
                        report.add(ProblemSite::Elsewhere, problem, &[agent.name, slot.info.name]);
                    }
                    usage.last_list = list;
                    usage.consumed = true;
                });
            });
            list += 1;
            each!(output in agent.outputs => {
                let usage = self.insert_type(output.info, site, report);
                if usage.last_list == list && !usage.ambiguous {
                    let problem = "agent `{0}` publishes `{1}` twice, under two spellings; name it once, and use \
                                   `fan_out` to make several";
                    report.add(ProblemSite::Elsewhere, problem, &[agent.name, output.info.name]);
                }
                usage.last_list = list;
                usage.published = true;
            });
            each!(asks in &[agent.asks, agent.asks_of_fallback()] => {
                each!(ask in *asks => {
                    self.insert_type(ask.question, site, report);
                    self.insert_type(ask.answer, site, report);
                });
            });
        });
        each!((position, info) in outputs => { self.insert_type(info, ProblemSite::Output(position), report); });
        self.types_are_distinct
    }

    /// Returns the type's entry, which is added on first use. Reports a name clash once for each name.
    const fn insert_type(
        &mut self,
        info: &'static TypeInfo,
        site: ProblemSite,
        report: &mut ProblemReport<'_>,
    ) -> &mut TypeUse {
        let usage = &mut self.types[self.type_index(info)];
        match usage.info {
            None => usage.info = Some(info),
            Some(known) if usage.ambiguous || str_eq(known.path, info.path) => {}
            Some(known) => {
                usage.ambiguous = true;
                self.types_are_distinct = false;
                let problem = "two different types are named `{0}`: `{1}` and `{2}`; use the same one throughout, or \
                               give one another name with `#[flock_type(name = \"..\")]`";
                report.add(site, problem, &[info.name, known.path, info.path]);
            }
        }
        usage
    }

    /// Reports each name in a `from(..)` or `Private(..)` that belongs to no agent.
    pub(super) const fn check_references(&self, report: &mut ProblemReport<'_>) {
        if let Some(workflow) = self.workflow {
            each!((position, visibility) in workflow.input_visibilities => {
                let VisibilitySpec::Private(names) = audience(visibility) else { continue };
                each!(name in names => {
                    if !self.is_viewer(name) {
                        let words = [workflow.inputs[position].name, name];
                        report.add(ProblemSite::Input(position), "the input `{0}` is `Private(\"{1}\")`", &words);
                        self.append_unknown_agent(name, report);
                    }
                });
            });
        }
        each!((position, agent) in self.agents => {
            each!((nth, gate) in agent.gates => {
                each!(name in gate.from => {
                    if !self.knows_all(&[name]) && !in_earlier_gate(agent, nth, name) {
                        let site = ProblemSite::Agent(position);
                        report.add(site, "agent `{0}` consumes `from({1})`", &[agent.name, name]);
                        self.append_unknown_agent(name, report);
                    }
                });
            });
            each!((nth, output) in agent.outputs => {
                let VisibilitySpec::Private(names) = audience(&output.visibility) else { continue };
                each!(name in names => {
                    if !self.is_viewer(name) && !in_earlier_output(agent, nth, name) {
                        let problem = "agent `{0}` publishes `{1}` as `Private(\"{2}\")`";
                        report.add(ProblemSite::Agent(position), problem, &[agent.name, output.info.name, name]);
                        self.append_unknown_agent(name, report);
                    }
                });
            });
        });
    }

    /// Ends the current message by saying that no agent is called `name`.
    pub(super) const fn append_unknown_agent(&self, name: &str, report: &mut ProblemReport<'_>) {
        let (container, how_to_add) = match self.workflow {
            Some(_) => ("workflow", "to `agents(..)`"),
            None => ("flock", "with `.agent(..)`"),
        };
        let rest = ", but no agent of this {0} is named `{1}`; correct the name, or add that agent {2}";
        report.append(rest, &[container, name, how_to_add]);
    }
}

/// Whether a gate before the `nth` has `name` in its `from(..)`, so that the name is already reported.
const fn in_earlier_gate(agent: &AgentSpec<'_>, nth: usize, name: &str) -> bool {
    each!(gate in agent.gates.split_at(nth).0 => {
        if contains(gate.from, name) {
            return true;
        }
    });
    false
}

/// Whether an output before the `nth` is private to `name`. An agent's default visibility is copied to each of its
/// outputs, but a wrong name in it is one mistake.
const fn in_earlier_output(agent: &AgentSpec<'_>, nth: usize, name: &str) -> bool {
    each!(output in agent.outputs.split_at(nth).0 => {
        if matches!(audience(&output.visibility), VisibilitySpec::Private(names) if contains(names, name)) {
            return true;
        }
    });
    false
}

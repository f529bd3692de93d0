//! Finds a flock's types by name, for those who publish JSON. Those of its inner workflows are not among them.

use foldhash::HashSet;

use super::Flock;
use crate::data::types::TypeInfo;
use crate::{Approval, Error, FlockType, Result, ToolCall, WorkflowError};

impl<W> Flock<W> {
    /// Every type that the flock knows, once.
    pub(crate) fn types(&self) -> Vec<&'static TypeInfo> {
        let mut seen = HashSet::default();
        self.mentioned_types().filter(|info| seen.insert(info.name)).collect()
    }

    /// The type of exactly this name.
    pub(crate) fn type_named(&self, name: &str) -> Option<&'static TypeInfo> {
        self.mentioned_types().find(|info| info.name == name)
    }

    /// Like [`type_named`](Self::type_named), for a type that may be published.
    pub(crate) fn input_named(&self, name: &str) -> Result<&'static TypeInfo> {
        self.type_named(name).filter(|info| self.is_input(info)).ok_or_else(|| {
            let inputs: Vec<_> =
                self.types().into_iter().filter(|info| self.is_input(info)).map(|info| info.name).collect();
            Error::Refused(format!("`{name}` is not an input of this flock, which takes {}", inputs.join(", ")))
        })
    }

    /// Whether this type may be published from outside. Only the flock itself publishes failures, decisions and
    /// questions, and answers go through the inbox.
    pub(crate) fn is_input(&self, info: &TypeInfo) -> bool {
        match self.runtime().settings.workflow {
            Some(workflow) => workflow.inputs.iter().any(|input| input.name == info.name),
            None => info.question.is_none() && info.name != WorkflowError::NAME && !self.is_only_for_inbox(info),
        }
    }

    /// Whether the type is a question or an answer at any depth, and no outer agent consumes or publishes it.
    pub(crate) fn is_only_for_inbox(&self, info: &TypeInfo) -> bool {
        let runtime = self.runtime();
        let asks = runtime.agents.iter().flat_map(|agent| agent.declared.questions());
        let asked = asks.flat_map(|ask| [ask.question, ask.answer]);
        let mut used = runtime.outer_agents().iter().flat_map(|agent| agent.declared.consumed_and_published());
        asked.chain([ToolCall::INFO, Approval::INFO]).any(|it| it.name == info.name)
            && used.all(|it| it.name != info.name)
    }

    /// The workflow's inputs, then what the agents consume and produce, then the flock's own types. Types may repeat.
    fn mentioned_types(&self) -> impl Iterator<Item = &'static TypeInfo> {
        let agent_types = self.runtime().outer_agents().iter().map(|agent| agent.declared).flat_map(|agent| {
            let consumed = agent.gates.iter().flat_map(|gate| gate.slots).map(|slot| slot.info);
            consumed.chain(agent.made_types())
        });
        let inputs = self.runtime().settings.workflow.map_or(&[][..], |workflow| workflow.inputs);
        let agents = self.runtime().agents.iter().flat_map(|agent| agent.with_backup());
        let approval_types =
            agents.filter(|agent| agent.behavior.has_approvals()).flat_map(|_| [ToolCall::INFO, Approval::INFO]);
        inputs.iter().copied().chain(agent_types).chain(approval_types).chain([WorkflowError::INFO])
    }
}

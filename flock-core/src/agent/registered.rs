//! An agent in a built flock, with its engine, components and output metadata resolved.

use std::any::TypeId;
use std::sync::Arc;

use super::behavior::Behavior;
use super::inner_workflow::{InnerWorkflow, Rights};
use super::services::Resources;
use super::{skills, teaching};
use crate::agent::Agent;
use crate::agent::component::DynAgentComponent;
use crate::agent::engine::DynEngine;
use crate::agent::semantic::missing_embedder_message;
use crate::base::clock::Time;
use crate::base::id::RunNamespace;
use crate::data::artifact::{Metadata, check_not_reserved};
use crate::data::lineage::WorkflowId;
use crate::data::visibility::Viewer;
use crate::spec::calendar::Calendar;
use crate::spec::{AgentSpec, ApprovalSpec, OutputSpec, Topic, VisibilitySpec};
use crate::{Contract, Example, Tool, Visibility};

/// An agent combined with the flock's resources.
///
/// The alignment gives the reference count of its `Arc`, which every run changes, a cache line to itself.
#[derive(Clone)]
#[repr(align(128))]
pub(crate) struct RegisteredAgent {
    pub(crate) name: Arc<str>,
    pub(crate) run_namespace: RunNamespace,
    /// Identifies the agent's `Declared` type, which renamed copies share.
    pub(crate) type_id: TypeId,
    pub(crate) declared: &'static AgentSpec<'static>,
    pub(crate) behavior: Arc<Behavior>,
    pub(crate) rights: Rights,
    pub(crate) contract: Contract,
    /// The engine that makes the outputs and serves `Ctx::generate`. A test may have replaced it.
    pub(crate) engine: Option<Arc<dyn DynEngine>>,
    /// The engine that `hand_off(.., by = model)` asks: the configured one, even if a test has replaced `engine`.
    pub(crate) hand_off_engine: Option<Arc<dyn DynEngine>>,
    /// `None` also if the agent escalates and the flock has no engine for that.
    pub(crate) escalation: Option<Box<Escalation>>,
    /// The agent of `fallback = ..`.
    pub(crate) backup: Option<Arc<Self>>,
    /// The flock's agent components, followed by the agent's own. A backup has those of its first agent between them.
    pub(crate) components: Vec<Arc<dyn DynAgentComponent>>,
    /// Whether a run only has to call the fn: there is no engine, component, budget, retry, timeout or other wrapper.
    pub(crate) uses_fast_path: bool,
    /// For each output, its metadata in a run that has read only public artifacts.
    pub(crate) public_metadata: Vec<PublicMetadata>,
    /// What is wrong with its examples or instructions. It is worked out once, since every `invoke` asks.
    pub(crate) teaching_problems: Vec<String>,
    /// For an agent that is evaluated without being in the flock, the agents of its inner workflows at any depth.
    pub(crate) own_inner_agents: Vec<Arc<Self>>,
}

/// Who gets the questions that an agent is unsure of.
#[derive(Clone)]
pub(crate) struct Escalation {
    pub(crate) engine: Arc<dyn DynEngine>,
    /// Has every question of the agent.
    pub(crate) contract: Contract,
}

impl Escalation {
    pub(crate) fn of(agent: &Agent, resources: &Resources) -> Option<Self> {
        // An agent that a test has replaced asks no model.
        let declared = agent.declared.escalation.filter(|_| agent.behavior.test_engine.is_none())?;
        let engine = resources.escalation_model.as_ref().or(agent.behavior.escalation_engine.as_ref())?;
        Some(Self { engine: engine.clone(), contract: Contract::of_escalation(agent, declared.model) })
    }
}

#[derive(Clone)]
pub(crate) enum PublicMetadata {
    /// Computed once, and shared by all runs. `None` stands for the default metadata.
    Fixed(Option<Arc<Metadata>>),
    /// The output has an embargo, whose end depends on the time of the run.
    TimeDependent,
}

impl PublicMetadata {
    fn of(output: &OutputSpec, behavior: &Behavior) -> Self {
        match output.visibility {
            VisibilitySpec::After(..) => Self::TimeDependent,
            _ => Self::Fixed(output_metadata(output, behavior, None, Time::default(), &Visibility::Public)),
        }
    }
}

impl RegisteredAgent {
    pub(crate) fn new(agent: Agent, resources: &Resources) -> Self {
        Self::within(&resources.agent_components, agent, resources)
    }

    /// `outer_components` come before the agent's own.
    fn within(outer_components: &[Arc<dyn DynAgentComponent>], mut agent: Agent, resources: &Resources) -> Self {
        let components: Vec<_> = outer_components.iter().chain(&agent.behavior.components).cloned().collect();
        // A guard on the first agent's outputs must also see those that take their place.
        let backup = agent.behavior.backup.take().map(|backup| Arc::new(Self::within(&components, *backup, resources)));
        let behavior = &agent.behavior;
        let flock_engine = match agent.declared.threshold {
            Some(_) => resources.decision_model.as_ref(),
            None => behavior.callers_engine.as_ref().map(|(_, engine)| engine).or(resources.engine.as_ref()),
        };
        let hand_off_engine = behavior.engine.as_ref().or(flock_engine).or(behavior.fallback_engine.as_ref()).cloned();
        let engine = behavior.test_engine.clone().or_else(|| hand_off_engine.clone());
        let public_metadata =
            agent.declared.outputs.iter().map(|output| PublicMetadata::of(output, behavior)).collect();
        let uses_fast_path = !behavior.uses_engine()
            && behavior.callees.is_empty()
            && components.is_empty()
            && !resources.budgets.limits_anything()
            && agent.declared.retries == 0
            && agent.declared.timeout.is_none()
            && backup.is_none()
            && behavior.best_of.is_none()
            && behavior.picker.is_none()
            && behavior.topics.is_empty()
            && agent.declared.threshold.is_none()
            && !agent.declared.has_when_conditions();
        let contract = Contract::of(&agent);
        let escalation = Escalation::of(&agent, resources).map(Box::new);
        let rights = Rights::of(&agent);
        let Agent { name, type_id, declared, behavior } = agent;
        Self {
            teaching_problems: teaching::problems(&contract, declared, &behavior),
            run_namespace: RunNamespace::of(&name),
            name,
            type_id,
            declared,
            behavior: Arc::new(behavior),
            rights,
            contract,
            engine,
            hand_off_engine,
            escalation,
            backup,
            components,
            uses_fast_path,
            public_metadata,
            own_inner_agents: Vec::new(),
        }
    }

    /// The same agent with other examples. Its [`unmet_needs`](Self::unmet_needs) name those that it cannot use.
    pub(crate) fn with_examples(&self, examples: Arc<[Example]>) -> Self {
        let mut agent = Self { contract: self.contract.with_examples(examples.clone()), ..self.clone() };
        agent.teaching_problems = teaching::problems(&agent.contract, agent.declared, &agent.behavior);
        if let Some(escalation) = &mut agent.escalation {
            escalation.contract = escalation.contract.with_examples(examples);
        }
        agent
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Whether a model or a tool may be called between its engine's reply and the end of the run.
    pub(crate) fn may_call_after_its_engine(&self) -> bool {
        let behavior = &self.behavior;
        self.escalation.is_some()
            || behavior.best_of.is_some()
            || behavior.picker.is_some()
            || !self.components.is_empty()
    }

    /// The agent, and then its fallback if it has one.
    pub(crate) fn with_backup(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.backup.as_deref())
    }

    /// The tools of the agent and of its fallback whose calls may wait for a person.
    pub(crate) fn approvals(&self) -> Vec<ApprovalSpec> {
        self.with_backup().flat_map(|agent| agent.behavior.approvals()).collect()
    }

    /// The components of the agent and of its fallback, each once, with the name of the agent that it first serves.
    pub(crate) fn all_components(&self) -> impl Iterator<Item = (&str, &Arc<dyn DynAgentComponent>)> {
        let own = self.components.iter().map(|component| (&*self.name, component));
        let of_backup = self.backup.iter().flat_map(|it| it.behavior.components.iter().map(|own| (&*it.name, own)));
        own.chain(of_backup)
    }

    /// The declared spec, with the name that this copy is registered under and the rights that it has.
    pub(crate) fn spec(&self) -> AgentSpec<'_> {
        AgentSpec { name: &self.name, labels: &self.rights.labels, tenancy: self.rights.tenancy, ..*self.declared }
    }

    /// `serving` is the tenant that a `per_tenant` agent currently works for.
    pub(crate) fn viewer<'a>(&'a self, serving: Option<&'a str>) -> Viewer<'a> {
        Viewer { delegators: &self.rights.delegators, ..self.spec().viewer(serving) }
    }

    /// `None` for an agent of the flock's own workflow.
    #[inline]
    pub(crate) fn enclosing_workflow(&self) -> Option<&InnerWorkflow> {
        self.behavior.within.as_deref()
    }

    pub(crate) fn is_inner(&self) -> bool {
        self.behavior.within.is_some()
    }

    pub(crate) fn workflow(&self) -> WorkflowId {
        self.enclosing_workflow().map_or(WorkflowId::OUTERMOST, |workflow| workflow.id)
    }

    /// The name by which this agent's code and wiring know an agent of the flock.
    #[inline]
    pub(crate) fn local_name_of<'a>(&self, name: &'a str) -> &'a str {
        self.enclosing_workflow().map_or(name, |workflow| workflow.local_name(name))
    }

    /// The reverse of [`local_name_of`](Self::local_name_of).
    pub(crate) fn full_name_of(&self, name: &str) -> String {
        self.enclosing_workflow().map_or_else(|| name.to_owned(), |workflow| workflow.full_name(name))
    }

    /// The metadata of the agent's `output`-th type, in a run whose reads have the visibility `inherited`.
    pub(crate) fn metadata(
        &self,
        output: usize,
        tenant: Option<&str>,
        now: Time,
        inherited: &Visibility,
    ) -> Option<Arc<Metadata>> {
        match &self.public_metadata[output] {
            PublicMetadata::Fixed(fixed) if *inherited == Visibility::Public => fixed.clone(),
            _ => output_metadata(&self.declared.outputs[output], &self.behavior, tenant, now, inherited),
        }
    }

    /// One error message for each reason why the agent or its fallback cannot run with `resources`.
    pub(crate) fn unmet_needs(&self, resources: &Resources) -> Vec<String> {
        let name = self.name();
        let behavior = &self.behavior;
        let mut needs = self.teaching_problems.clone();
        for state in behavior.states.iter().filter(|state| !resources.states.contains_key(&state.type_id)) {
            let state = state.name;
            needs.push(format!("the agent `{name}` takes `State<{state}>`: give the builder one with `.state(..)`"));
        }
        for (server, _) in behavior.servers.iter().filter(|(server, _)| !resources.servers.contains_key(*server)) {
            needs.push(format!("the agent `{name}` uses `mcp({server:?})`: give the builder `.mcp({server:?}, ..)`"));
        }
        needs.extend(resources.skills.missing(name, behavior.skills));
        for (position, tool) in behavior.tools.iter().map(Tool::name).enumerate() {
            let loads_skills = !behavior.skills.is_empty() && skills::TOOL_NAMES.contains(&tool);
            if loads_skills || behavior.tools[..position].iter().any(|earlier| earlier.name() == tool) {
                needs.push(format!("the agent `{name}` has two tools named `{tool}`: rename one with `name = \"..\"`"));
            }
        }
        needs.extend(behavior.callee_name_clash(name));
        if behavior.best_of.is_some() && behavior.has_approvals() {
            needs.push(format!("the agent `{name}` has `best_of`, so each candidate would ask for approval: drop one"));
        }
        let tags = self.declared.outputs.iter().flat_map(|output| output.tags);
        let reserved = tags.filter_map(|tag| check_not_reserved(tag).err());
        needs.extend(reserved.map(|why| format!("the agent `{name}` cannot publish: {why}")));
        if let Some(schedule) = self.declared.schedule
            && let Err(error) = Calendar::new(schedule.when)
        {
            needs.push(format!("the schedule of `{name}` is invalid: {error}"));
        }
        let needs_engine = behavior.body.is_none() || self.contract.model().is_some() || self.contract.has_tools();
        if (needs_engine && self.engine.is_none()) || (behavior.hands_off_by_model() && self.hand_off_engine.is_none())
        {
            needs.push(self.missing_engine_message());
        }
        if self.declared.escalation.is_some() && self.escalation.is_none() && behavior.test_engine.is_none() {
            let fix = "give the builder one with `.escalation_model(..)`";
            needs.push(format!("the agent `{name}` has `escalate`, and needs a stronger model: {fix}"));
        }
        if resources.embeddings.is_none() && behavior.context.as_ref().is_some_and(|context| context.needs_embedder()) {
            needs.push(missing_embedder_message(&format!("the context of `{name}`")));
        }
        needs.extend(self.backup.iter().flat_map(|backup| backup.unmet_needs(resources)));
        needs
    }

    /// The error message for an agent that needs an engine and has none.
    pub(crate) fn missing_engine_message(&self) -> String {
        let (what, example) = match self.declared.threshold {
            Some(_) => ("a decision model", "decision_model(Llm::new(\"jev/jev-latest\"))"),
            None => ("an engine", "engine(Llm::from_env())"),
        };
        format!("the agent `{}` needs {what}: give the builder one, such as `.{example}`", self.name())
    }
}

impl Behavior {
    /// The declared visibility of one of the agent's outputs, with the names that agents have in the flock.
    pub(crate) fn visibility_of(&self, output: &OutputSpec) -> Visibility {
        self.within.as_ref().map_or_else(|| output.visibility.into(), |workflow| workflow.visibility(output.visibility))
    }
}

/// The output of a `per_tenant` run stays within `tenant`, even if the output declares a wider visibility.
fn output_metadata(
    output: &OutputSpec,
    behavior: &Behavior,
    tenant: Option<&str>,
    now: Time,
    inherited: &Visibility,
) -> Option<Arc<Metadata>> {
    let parts = tenant.map(Visibility::tenant).into_iter().chain([behavior.visibility_of(output)]);
    let metadata = Metadata {
        visibility: Visibility::All(parts.collect()).resolve(now, inherited),
        tags: output.tags.iter().map(|&tag| tag.to_owned()).collect(),
        topic: if let Topic::Fixed(topic) = output.topic { topic.map(str::to_owned) } else { None },
        ..Metadata::default()
    };
    metadata.into_shared()
}

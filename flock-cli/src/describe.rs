//! The commands that need only the flock's definition.

use flock_core::store::MemoryStore;
use flock_core::unstable::spec::{AgentSpec, SlotSpec, Take, TypeInfo};
use flock_core::unstable::{Access, AgentTree, OperatorBuilder};
use flock_core::{BoxError, FlockType, WorkflowError};
use serde_json::Value;

use crate::Exit;
use crate::arguments::GraphFormat;
use crate::terminal::{print, table};

async fn dormant(OperatorBuilder(builder): OperatorBuilder) -> Result<Access, BoxError> {
    Ok(Access::unrestricted(OperatorBuilder(builder.store(MemoryStore::new())).inspect().await?))
}

pub(crate) fn inputs(flock: &Access) -> Vec<&'static TypeInfo> {
    let is_made =
        |info: &TypeInfo| flock.outer_agents().flat_map(|it| it.outputs).any(|it| it.info.name() == info.name());
    let mut types = flock.types();
    types.retain(|info| flock.is_input(info) && (flock.workflow().is_some() || !is_made(info)));
    types
}

/// Those that it declares, or else those that are published and never consumed.
pub(crate) fn outputs(flock: &Access) -> Vec<&'static str> {
    let is_consumed = |name: &&str| {
        flock.outer_agents().flat_map(|it| it.gates).flat_map(|it| it.slots).any(|it| it.info.name() == *name)
    };
    let is_input = |name: &&str| inputs(flock).iter().any(|input| input.name() == *name);
    match flock.workflow().map(|workflow| workflow.outputs).filter(|outputs| !outputs.is_empty()) {
        Some(outputs) => outputs.iter().map(|info| info.name()).collect(),
        None => flock
            .types()
            .iter()
            .filter(|it| !flock.is_only_for_inbox(it))
            .map(|it| it.name())
            .filter(|it| !is_consumed(it) && !is_input(it) && *it != WorkflowError::NAME)
            .collect(),
    }
}

pub(crate) async fn graph(format: GraphFormat, flock: OperatorBuilder) -> Exit {
    let graph = dormant(flock).await?.flock().graph();
    print(match format {
        GraphFormat::Mermaid => graph.to_mermaid(),
        GraphFormat::Dot => graph.to_dot(),
    })
}

pub(crate) fn check(flock: OperatorBuilder) -> Exit {
    let graph = flock.check()?;
    let notes: String = graph.releases().iter().chain(graph.approvals()).map(|note| format!("\n{note}")).collect();
    print(format_args!("The wiring is sound.{notes}"))
}

/// Each agent, followed by those of its inner workflows.
fn depth_first(trees: Vec<AgentTree<'_>>) -> Vec<AgentSpec<'_>> {
    let mut agents = Vec::new();
    for AgentTree { agent, workflows } in trees {
        agents.push(agent);
        agents.extend(workflows.into_iter().flat_map(|workflow| depth_first(workflow.agents)));
    }
    agents
}

pub(crate) async fn list(flock: OperatorBuilder) -> Exit {
    let flock = dormant(flock).await?;
    let slot = |slot: &SlotSpec| match slot.take {
        Take::Count(1) => slot.info.name().to_owned(),
        Take::Count(count) => format!("{count} {}", slot.info.name()),
        Take::All { .. } => format!("all({})", slot.info.name()),
        Take::Maybe => format!("maybe({})", slot.info.name()),
        Take::First => format!("first({})", slot.info.name()),
    };
    let agents = depth_first(flock.agent_trees()).into_iter().map(|agent| {
        let gates = agent.gates.iter().map(|gate| Vec::from_iter(gate.slots.iter().map(slot)).join(", "));
        let starts = Vec::from_iter(gates.chain(agent.schedule.map(|it| it.source.to_owned()))).join(" or ");
        let outputs = Vec::from_iter(agent.outputs.iter().map(|output| output.info.name())).join(", ");
        vec![agent.name.to_owned(), starts, outputs, agent.doc.lines().next().unwrap_or_default().to_owned()]
    });
    let rows: Vec<_> =
        [["AGENT", "CONSUMES", "PUBLISHES"].map(String::from).into()].into_iter().chain(agents).collect();
    let inputs = Vec::from_iter(inputs(&flock).iter().map(|info| info.name())).join(", ");
    print(format_args!("Inputs:  {inputs}\nOutputs: {}\n\n{}", outputs(&flock).join(", "), table(&rows)))
}

pub(crate) async fn schema(name: Option<String>, flock: OperatorBuilder) -> Exit {
    let flock = dormant(flock).await?;
    let known = || Vec::from_iter(flock.types().iter().map(|info| info.name())).join(", ");
    let schema = match name {
        Some(name) => {
            flock.type_named(&name).ok_or_else(|| format!("there is no type `{name}`, only {}", known()))?.schema()
        }
        None => flock.types().iter().map(|info| (info.name(), info.schema())).collect(),
    };
    print(format_args!("{schema:#}"))
}

pub(crate) async fn prompt(agent: &str, inputs: &[String], flock: OperatorBuilder) -> Exit {
    let read =
        |(at, text): (usize, &String)| text.parse().map_err(|error| format!("input {} is not JSON: {error}", at + 1));
    print(flock.prompt(agent, &inputs.iter().enumerate().map(read).collect::<Result<Vec<Value>, _>>()?).await?)
}

//! The commands that need only the flock's definition.

use flock_core::BoxError;
use flock_core::store::MemoryStore;
use flock_core::unstable::spec::{AgentSpec, SlotSpec, Take, TypeInfo};
use flock_core::unstable::{Access, AgentTree, OperatorBuilder};
use serde_json::Value;

use crate::Exit;
use crate::arguments::GraphFormat;
use crate::terminal::{print, table};

async fn dormant(OperatorBuilder(builder): OperatorBuilder) -> Result<Access, BoxError> {
    Ok(Access::unrestricted(OperatorBuilder(builder.store(MemoryStore::new())).inspect().await?))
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
    let names = |types: Vec<&TypeInfo>| Vec::from_iter(types.iter().map(|info| info.name())).join(", ");
    print(format_args!("Inputs:  {}\nOutputs: {}\n\n{}", names(flock.inputs()), names(flock.outputs()), table(&rows)))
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

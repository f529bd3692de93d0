//! Makes a builder of a definition, or lists what is wrong with it.

use std::sync::Arc;

use super::entry::{Entry, Problems};
use super::types::Types;
use super::{Definition, Registry, agents, types, visibility};
use crate::agent::Agent;
use crate::data::types::TypeInfo;
use crate::spec::wiring::{self, Site};
use crate::spec::{VisibilitySpec, WorkflowSpec};
use crate::{Error, FlockBuilder, Result};

pub(super) fn load(definition: &Definition, registry: &Registry) -> Result<FlockBuilder> {
    let problems = Problems::default();
    let root = Entry { json: &definition.tree, path: String::new(), problems: &problems };
    let [name, inputs, outputs, types, agents, components] =
        root.keys(["name", "inputs", "outputs", "types", "agents", "components"]);
    let types = types::read(&types, registry);
    let name = name.name().unwrap_or("Flock");
    let components =
        components.items().into_iter().filter_map(|it| it.find("registered component", &registry.components));
    let components = components.collect();
    let entries = agents.entries();
    root.refuse_if(entries.is_empty(), "there are no agents: add a table such as `[agents.writer]`");
    let mut agents: Vec<_> =
        entries.iter().filter_map(|(name, entry)| agents::read(name, entry, &types, registry)).collect();
    outputs.refuse_if(outputs.is_set() && !inputs.is_set(), "a flock that has `outputs` needs `inputs` too");
    let (input_names, input_visibilities): (_, Vec<_>) = inputs.items().into_iter().map(input).unzip();
    let workflow = WorkflowSpec {
        name,
        inputs: listed(input_names, &types),
        input_visibilities: input_visibilities.leak(),
        outputs: listed(outputs.items(), &types),
    };
    let workflow = inputs.is_set().then(|| &*Box::leak(Box::new(workflow)));

    // A part that could not be read would show as a gap in the wiring too.
    let is_wired_by = |path: &String| {
        let mut keys = path.split('/').skip(1);
        match (keys.next(), keys.nth(1)) {
            (Some("types" | "components" | "name"), _) => false,
            (Some("agents"), Some(key)) => !UNWIRED.contains(&key),
            _ => true,
        }
    };
    if !problems.borrow().iter().any(|(path, _)| is_wired_by(path)) {
        for (site, problem) in wiring::placed_problems(&Vec::from_iter(agents.iter().map(Agent::spec)), workflow) {
            let entry = match site {
                Site::Input(at) => inputs.items().get(at).cloned(),
                Site::Output(at) => outputs.items().get(at).cloned(),
                Site::Agent(at) => entries.get(at).map(|(_, entry)| entry.clone()),
                Site::Elsewhere => None,
            };
            entry.as_ref().unwrap_or(&root).fail::<()>(problem);
        }
    }
    let mut placed: Vec<_> =
        problems.take().into_iter().map(|(path, problem)| definition.place(&path, &problem)).collect();
    placed.sort_by_key(|(line, _)| *line);
    placed.dedup();
    if !placed.is_empty() || !registry.clashes.is_empty() {
        return Err(Error::Build(registry.clashes.iter().cloned().chain(placed.into_iter().map(|it| it.1)).collect()));
    }
    types::give_signatures(&mut agents, types, registry);
    let mut builder = FlockBuilder::new(agents, workflow);
    builder.components = components;
    builder.settings.definition = Some(Arc::new(definition.tree.clone()));
    Ok(builder)
}

/// The keys of an agent that have no say in who feeds whom.
#[rustfmt::skip]
const UNWIRED: [&str; 12] = [
    "description", "model", "temperature", "max_tokens", "engine", "tools", "mcp", "context", "components", "retries",
    "timeout", "max_concurrency",
];

/// The name of a type, or a table. It gives where the name stands.
fn input(entry: Entry<'_>) -> (Entry<'_>, VisibilitySpec) {
    if !entry.json.is_object() {
        return (entry, VisibilitySpec::Public);
    }
    let [name, declared] = entry.keys(["type", "visibility"]);
    entry.refuse_if(!name.is_set(), "it needs a `type`");
    (name, visibility::of_input(&declared).unwrap_or(VisibilitySpec::Public))
}

fn listed(names: Vec<Entry<'_>>, types: &Types) -> &'static [&'static TypeInfo] {
    let mut found = Vec::<&TypeInfo>::new();
    for (info, entry) in names.into_iter().filter_map(|entry| Some((entry.find("type", types)?, entry))) {
        entry.refuse_if(found.iter().any(|earlier| earlier.is(info)), "this type is listed twice");
        found.push(info);
    }
    found.leak()
}

impl Definition {
    /// A key that is missing has the line of its table.
    fn place(&self, path: &str, problem: &str) -> (Option<usize>, String) {
        let mut paths = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
        let line = paths.find_map(|path| self.lines.get(path).copied());
        let keys = path.split('/').skip(1).filter(|key| key.parse::<usize>().is_err()).collect::<Vec<_>>().join(".");
        let parts = [line.map(|line| format!("{}{line}", self.origin)), Some(keys).filter(|keys| !keys.is_empty())];
        (line, parts.into_iter().flatten().chain([problem.to_owned()]).collect::<Vec<_>>().join(": "))
    }
}

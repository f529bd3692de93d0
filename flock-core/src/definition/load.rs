//! Turns a definition into a `FlockBuilder`, or lists all its problems.

use std::sync::Arc;

use super::cursor::{Cursor, DefinitionProblem, Problems};
use super::types::Types;
use super::{Definition, Registry, agents, skills, types, visibility};
use crate::agent::Agent;
use crate::data::types::TypeInfo;
use crate::spec::wiring::{self, ProblemSite};
use crate::spec::{VisibilitySpec, WorkflowSpec};
use crate::{Error, FlockBuilder, Result};

pub(super) fn load(definition: &Definition, registry: &Registry) -> Result<FlockBuilder> {
    let problems = Problems::default();
    let root = Cursor { json: &definition.tree, path: String::new(), problems: &problems };
    let [name, description, inputs, outputs, types, agents, components, skills] =
        root.fields(["name", "description", "inputs", "outputs", "types", "agents", "components", "skills"]);
    let skills = skills::read(&skills, &definition.folder).unwrap_or_default();
    let types = types::read(&types, registry);
    let name = name.name().unwrap_or("Flock");
    let look_up_component = |item: &Cursor<'_>| item.look_up("registered component", &registry.components);
    let components = components.items().iter().filter_map(look_up_component).collect();
    let entries = agents.entries();
    root.report_if(entries.is_empty(), "there are no agents: add a table such as `[agents.writer]`");
    let mut agents: Vec<_> =
        entries.iter().filter_map(|(name, cursor)| agents::read(name, cursor, &types, registry)).collect();
    outputs.report_if(outputs.is_set() && !inputs.is_set(), "a flock that has `outputs` needs `inputs` too");
    let (input_names, input_visibilities): (_, Vec<_>) = inputs.items().into_iter().map(read_input).unzip();
    let workflow = WorkflowSpec {
        name,
        doc: description.text().unwrap_or_default().trim(),
        inputs: read_type_list(input_names, &types),
        input_visibilities: input_visibilities.leak(),
        outputs: read_type_list(outputs.items(), &types),
    };
    let workflow = inputs.is_set().then(|| &*Box::leak(Box::new(workflow)));

    // A value that could not be read would be reported a second time, as a gap in the wiring.
    let can_check_wiring = !problems.borrow().iter().any(|problem| affects_wiring(&problem.path));
    if can_check_wiring {
        let specs: Vec<_> = agents.iter().map(Agent::spec).collect();
        for (site, problem) in wiring::problems_with_sites(&specs, workflow) {
            let cursor = match site {
                ProblemSite::Input(position) => inputs.items().get(position).cloned(),
                ProblemSite::Output(position) => outputs.items().get(position).cloned(),
                ProblemSite::Agent(position) => entries.get(position).map(|(_, cursor)| cursor.clone()),
                ProblemSite::Elsewhere => None,
            };
            cursor.as_ref().unwrap_or(&root).report(problem);
        }
    }

    let mut located: Vec<_> = problems.take().iter().map(|problem| definition.locate(problem)).collect();
    located.sort_by_key(|(line, _)| *line);
    located.dedup();
    let mut messages = registry.clashes.clone();
    messages.extend(located.into_iter().map(|(_, message)| message));
    if !messages.is_empty() {
        return Err(Error::Build(messages));
    }

    types::attach_signatures(&mut agents, types, registry);
    let mut builder = FlockBuilder::new(agents, workflow).skills(skills);
    builder.components = components;
    builder.settings.definition = Some(Arc::new(definition.tree.clone()));
    Ok(builder)
}

/// The keys of an agent that do not affect the wiring.
#[rustfmt::skip]
const NON_WIRING_KEYS: [&str; 15] = [
    "description", "model", "temperature", "max_tokens", "engine", "tools", "mcp", "context", "components", "retries",
    "timeout", "best_of", "max_concurrency", "examples", "skills",
];

/// Whether the value at the JSON pointer `path` affects which agent feeds which.
fn affects_wiring(path: &str) -> bool {
    let mut keys = path.split('/').skip(1);
    match keys.next() {
        Some("types" | "components" | "skills" | "name" | "description") => false,
        // The agent's name comes next, and then its key.
        Some("agents") => keys.nth(1).is_none_or(|key| !NON_WIRING_KEYS.contains(&key)),
        _ => true,
    }
}

/// Reads one of `inputs`, which is a type name or a table. Returns the cursor of the name, and the visibility.
fn read_input(cursor: Cursor<'_>) -> (Cursor<'_>, VisibilitySpec) {
    if !cursor.json.is_object() {
        return (cursor, VisibilitySpec::Public);
    }
    let [name, declared] = cursor.fields(["type", "visibility"]);
    cursor.report_if(!name.is_set(), "it needs a `type`");
    (name, visibility::of_input(&declared).unwrap_or(VisibilitySpec::Public))
}

fn read_type_list(names: Vec<Cursor<'_>>, types: &Types) -> &'static [&'static TypeInfo] {
    let mut listed = Vec::<&TypeInfo>::new();
    for name in names {
        let Some(info) = name.look_up("type", types) else { continue };
        name.report_if(listed.iter().any(|earlier| earlier.is(info)), "this type is listed twice");
        listed.push(info);
    }
    listed.leak()
}

impl Definition {
    /// The line of a problem, and its message in the form `line 3: agents.writer.model: ..`.
    ///
    /// A missing key gets the line of its table.
    fn locate(&self, problem: &DefinitionProblem) -> (Option<usize>, String) {
        let mut path_and_parents = std::iter::successors(Some(&*problem.path), |path| Some(path.rsplit_once('/')?.0));
        let line = path_and_parents.find_map(|path| self.lines.get(path).copied());
        let is_list_index = |key: &str| key.parse::<usize>().is_ok();
        let keys: Vec<_> = problem.path.split('/').skip(1).filter(|key| !is_list_index(key)).collect();
        let dotted_keys = keys.join(".");

        let mut parts = Vec::new();
        if let Some(line) = line {
            parts.push(format!("{}{line}", self.line_prefix));
        }
        if !dotted_keys.is_empty() {
            parts.push(dotted_keys);
        }
        parts.push(problem.message.clone());
        (line, parts.join(": "))
    }
}

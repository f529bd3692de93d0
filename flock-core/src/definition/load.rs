//! Turns a definition into a `FlockBuilder`, or lists all its problems.

use std::sync::Arc;

use serde_json::Value;

use super::cursor::{Cursor, DefinitionProblem, Problems};
use super::files::{Files, Imports, add_skills};
use super::types::Types;
use super::{Definition, Registry, agents, skills, types, visibility};
use crate::agent::Agent;
use crate::agent::callee::MakeAgents;
use crate::data::types::TypeInfo;
use crate::flock::DynFlockComponent;
use crate::spec::wiring::{self, ProblemSite};
use crate::spec::{VisibilitySpec, WorkflowMembers, WorkflowSpec};
use crate::{Error, FlockBuilder, Result, Skills};

/// A definition that has no problems.
pub(super) struct Loaded {
    pub(super) agents: Vec<Agent>,
    pub(super) workflow: Option<&'static WorkflowSpec>,
    pub(super) types: Arc<Types>,
    /// Its own, and those of its inner definitions.
    pub(super) skills: Skills,
    components: Vec<Arc<dyn DynFlockComponent>>,
    pub(super) imports: Imports,
    pub(super) maker: MakeAgents,
}

pub(super) fn load(definition: &Definition, registry: &Registry) -> Result<FlockBuilder> {
    let mut files = Files::new(definition);
    let loaded = read(definition, registry, &mut files);
    let mut messages = [registry.clashes.clone(), files.messages].concat();
    match loaded {
        Ok(Loaded { agents, workflow, skills, components, .. }) if messages.is_empty() => {
            let mut builder = FlockBuilder::new(agents, workflow).skills(skills);
            builder.components = components;
            builder.settings.definition = Some(Arc::new(definition.tree.clone()));
            return Ok(builder);
        }
        Ok(_) => {}
        Err(Error::Build(own)) => messages.extend(own),
        Err(error) => return Err(error),
    }
    Err(Error::Build(messages))
}

/// The error has the problems of this definition alone. Those of its inner definitions go to `files`.
pub(super) fn read(definition: &Definition, registry: &Registry, files: &mut Files) -> Result<Loaded> {
    let problems = Problems::default();
    let root = Cursor { json: &definition.tree, path: String::new(), problems: &problems };
    let [name, description, inputs, outputs, types, agents, components, skills] =
        root.fields(["name", "description", "inputs", "outputs", "types", "agents", "components", "skills"]);
    if files.is_in_inner_file() {
        root.report_if(inputs.items().is_empty(), "a definition that another one uses needs `inputs`");
        components.report_if(components.is_set(), "these serve the whole flock: move them to the outermost definition");
    }
    // Without an inner file, each use of its types would be reported too.
    let Some(mut imports) = files.import(&agents, &definition.folder, registry) else {
        return Err(definition.error_of(&problems));
    };
    let mut registry = registry.clone();
    registry.workflows.append(&mut imports.workflows);
    let own_skills = skills::read(&skills, &definition.folder).unwrap_or_default();
    add_skills(&mut imports.skills, &own_skills, &skills);
    let skills = std::mem::take(&mut imports.skills);
    let types = types::read(&types, &registry, &imports.types);
    let name = name.name().unwrap_or("Flock");
    let look_up_component = |item: &Cursor<'_>| item.look_up("registered component", &registry.components);
    let components = components.items().iter().filter_map(look_up_component).collect();
    let entries = agents.entries();
    root.report_if(entries.is_empty(), "there are no agents: add a table such as `[agents.writer]`");
    let mut agents = read_agents(&entries, &types, &registry);
    outputs.report_if(outputs.is_set() && !inputs.is_set(), "a flock that has `outputs` needs `inputs` too");
    let (input_names, input_visibilities): (_, Vec<_>) = inputs.items().into_iter().map(read_input).unzip();
    let workflow = WorkflowSpec {
        name,
        doc: description.text().unwrap_or_default().trim(),
        inputs: read_type_list(input_names, &types),
        input_visibilities: input_visibilities.leak(),
        outputs: read_type_list(outputs.items(), &types),
        members: WorkflowMembers::leak(agents.iter().map(Agent::spec)),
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

    if !problems.borrow().is_empty() {
        return Err(definition.error_of(&problems));
    }

    let types = Arc::new(types);
    types::attach_signatures(&mut agents, &types, &registry);
    let maker = agent_maker(definition.tree["agents"].clone(), types.clone(), registry);
    Ok(Loaded { agents, workflow, types, skills, components, imports, maker })
}

/// Code cannot be cloned, so each copy of an inner workflow reads the table `agents` again. It has no problems.
fn agent_maker(table: Value, types: Arc<Types>, registry: Registry) -> MakeAgents {
    Arc::new(move || {
        let problems = Problems::default();
        let entries = Cursor { json: &table, path: String::new(), problems: &problems }.entries();
        let mut agents = read_agents(&entries, &types, &registry);
        types::attach_signatures(&mut agents, &types, &registry);
        agents
    })
}

fn read_agents(entries: &[(&str, Cursor<'_>)], types: &Types, registry: &Registry) -> Vec<Agent> {
    entries.iter().filter_map(|(name, cursor)| agents::read(name, cursor, types, registry)).collect()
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
    /// The problems, in the order of their lines.
    fn error_of(&self, problems: &Problems) -> Error {
        let mut located: Vec<_> = problems.take().iter().map(|problem| self.locate(problem)).collect();
        located.sort_by_key(|(line, _)| *line);
        located.dedup();
        Error::Build(located.into_iter().map(|(_, message)| message).collect())
    }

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

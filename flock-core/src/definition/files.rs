//! Loads the other definitions that the agents of one use as workflows.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::cursor::Cursor;
use super::load::{self, Loaded};
use super::types::ImportedTypes;
use super::{Definition, Registry};
use crate::agent::callee::Callee;
use crate::{Error, Result, Skills};

/// docs/definitions.md states both limits.
const MAX_DEPTH: usize = 16;
/// Each use has its own copies, so a few files that each use the next one twice would make a great many.
const MAX_AGENTS: usize = 10_000;

/// Whether an entry of `workflow` or `tools` names a file, and not something in the registry.
fn is_file_name(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// Follows one definition through all the files that it leads to, and loads each of those once.
pub(super) struct Files {
    /// The files that are being loaded, each of which uses the next: the canonical path, and the path as written.
    chain: Vec<(PathBuf, PathBuf)>,
    /// How many of them are inner workflows.
    depth: usize,
    /// By canonical path. `None` for a file with problems.
    loaded: HashMap<PathBuf, Option<Rc<InnerFile>>>,
    /// The problems of the inner files, each with its file and line.
    pub(super) messages: Vec<String>,
}

struct InnerFile {
    callee: Callee,
    types: ImportedTypes,
    skills: Skills,
    /// How many levels of files it adds, itself included.
    levels: usize,
    /// Its agents, with the copies in its own inner workflows.
    agent_count: usize,
}

/// What a definition gets from the files that it names.
#[derive(Default)]
pub(super) struct Imports {
    /// By the name of the file, as it is written.
    pub(super) workflows: BTreeMap<String, Callee>,
    pub(super) types: ImportedTypes,
    pub(super) skills: Skills,
    levels: usize,
    agent_count: usize,
}

impl Files {
    pub(super) fn new(outermost: &Definition) -> Self {
        let link = outermost.file.as_ref().and_then(|file| Some((file.canonicalize().ok()?, file.clone())));
        Self { chain: Vec::from_iter(link), depth: 0, loaded: HashMap::new(), messages: Vec::new() }
    }

    /// Loads the files that the table `agents` names. `None` if one of them has a problem.
    pub(super) fn import(&mut self, agents: &Cursor<'_>, folder: &Path, registry: &Registry) -> Option<Imports> {
        let mut imports = Imports::default();
        let mut is_complete = true;
        for (name, cursor) in file_names(agents) {
            match self.find(&cursor, &folder.join(name), registry) {
                Some(file) => imports.add(name, &file, &cursor),
                None => is_complete = false,
            }
        }
        if imports.agent_count > MAX_AGENTS {
            return agents.fail(format_args!("the inner workflows have more than {MAX_AGENTS} agents in all"));
        }
        is_complete.then_some(imports)
    }

    fn find(&mut self, cursor: &Cursor<'_>, path: &Path, registry: &Registry) -> Option<Rc<InnerFile>> {
        let unreadable = |error| format!("cannot read {}: {error}", path.display());
        let canonical = cursor.ok_or_report(path.canonicalize().map_err(unreadable))?;
        if let Some(start) = self.chain.iter().position(|(earlier, _)| *earlier == canonical) {
            let circle = self.chain[start..].iter().map(|(_, written)| &**written).chain([path]);
            let circle = Vec::from_iter(circle.map(|path| path.display().to_string())).join(" -> ");
            return cursor.fail(format_args!("a workflow cannot contain itself: {circle}"));
        }
        let known = self.loaded.get(&canonical).cloned();
        let levels = known.iter().flatten().next().map_or(1, |file| file.levels);
        if self.depth + levels > MAX_DEPTH {
            return cursor.fail(format_args!("workflows may be nested {MAX_DEPTH} deep"));
        }
        if let Some(known) = known {
            return known;
        }

        self.chain.push((canonical.clone(), path.to_owned()));
        self.depth += 1;
        let file = self.load(path, registry);
        self.depth -= 1;
        self.chain.pop();
        let file = match file {
            Ok(file) => Some(Rc::new(file)),
            Err(Error::Build(messages)) => {
                self.messages.extend(messages);
                None
            }
            Err(error) => cursor.fail(error),
        };
        self.loaded.insert(canonical, file.clone());
        file
    }

    fn load(&mut self, path: &Path, registry: &Registry) -> Result<InnerFile> {
        let mut definition = open(path)?;
        if definition.tree["name"].is_null() {
            definition.tree["name"] = path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        let Loaded { agents, workflow, types, skills, imports, maker, .. } = load::read(&definition, registry, self)?;
        let workflow = workflow.expect("`read` refuses an inner definition without inputs");
        let mut all_types = imports.types;
        for (name, info) in types.iter().filter(|(name, _)| !definition.tree["types"][name].is_null()) {
            all_types.insert(name.clone(), (*info, path.to_owned()));
        }
        Ok(InnerFile {
            callee: Callee { workflow, is_body: false, agents: maker, type_id: None },
            types: all_types,
            skills,
            levels: imports.levels + 1,
            agent_count: imports.agent_count + agents.len(),
        })
    }

    /// Whether the definition that is being read is used by another.
    pub(super) fn is_in_inner_file(&self) -> bool {
        self.depth > 0
    }
}

impl Imports {
    fn add(&mut self, name: &str, file: &InnerFile, cursor: &Cursor<'_>) {
        self.levels = self.levels.max(file.levels);
        self.agent_count += file.agent_count;
        if self.workflows.insert(name.to_owned(), file.callee.clone()).is_some() {
            return;
        }
        for (type_name, (info, path)) in &file.types {
            let (known, known_path) = self.types.entry(type_name.clone()).or_insert_with(|| (info, path.clone()));
            let (one, other) = (known_path.display(), path.display());
            cursor.report_if(
                known.schema() != info.schema(),
                format_args!(
                    "{one} and {other} declare the type `{type_name}` differently: make them alike, or rename one"
                ),
            );
        }
        add_skills(&mut self.skills, &file.skills, cursor);
    }
}

/// The flock has one set of skills, so two of one name must be the same.
pub(super) fn add_skills(skills: &mut Skills, others: &Skills, cursor: &Cursor<'_>) {
    for name in others.names() {
        let digest = skills.digest_of(&[name]);
        cursor.report_if(
            digest.is_some() && digest != others.digest_of(&[name]),
            format_args!("an inner workflow has another skill named `{name}`: rename one"),
        );
    }
    skills.extend(others.clone());
}

/// Each file that an agent or its fallback names, as often as it is named.
fn file_names<'a>(agents: &Cursor<'a>) -> Vec<(&'a str, Cursor<'a>)> {
    let names = agents.json.as_object().into_iter().flat_map(|table| table.keys());
    let tables = names.map(|name| agents.get(name)).flat_map(|agent| [agent.clone(), agent.get("fallback")]);
    let items = tables.flat_map(|table| [table.get("workflow")].into_iter().chain(table.get("tools").items()));
    items.filter_map(|item| Some((item.json.as_str().filter(|name| is_file_name(name))?, item))).collect()
}

#[cfg(feature = "toml")]
fn open(path: &Path) -> Result<Definition> {
    Definition::open(path)
}

#[cfg(not(feature = "toml"))]
fn open(_: &Path) -> Result<Definition> {
    Err(Error::Unsupported("this needs the feature `toml` of flock-agents".to_owned()))
}

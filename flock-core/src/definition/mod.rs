//! A flock as data: types from signatures, and agents that are declared or registered.
//!
//! A definition is a tree of JSON, whether it came from `toml` or from Rust. `load` walks the tree with a `cursor`, and
//! makes the same specs that the macros do. `types`, `agents`, `work`, `gates`, `outputs`, `decisions` and `visibility`
//! each read one part, `conditions` turns `where` and `by` into closures, and `registry` supplies the code that the
//! tree names. `callees` reads the workflows that an agent uses, and `files` loads those that are definitions too.
//!
//! A *table* is a JSON object, as in TOML. Specs must be `'static`, so what is read is leaked.

mod agents;
mod callees;
mod conditions;
mod cursor;
mod decisions;
mod examples;
mod files;
mod gates;
mod load;
mod outputs;
mod registry;
mod servers;
mod skills;
#[cfg(feature = "toml")]
mod toml;
mod types;
mod visibility;
mod work;

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

pub use self::registry::Registry;
use crate::data::types::TypeInfo;
use crate::spec::{VisibilitySpec, WorkflowSpec};
use crate::{Flock, FlockBuilder, Result};

/// The types and agents of a flock that is known only at run time, from TOML or from Rust.
///
/// What a [`builder`](Self::builder) makes of it stays in memory until the process ends, so do not make one for each
/// request.
#[derive(Clone, Debug)]
#[must_use]
pub struct Definition {
    tree: Value,
    /// The source line of each value, by its JSON pointer. Empty unless the definition came from TOML.
    lines: HashMap<String, usize>,
    /// What precedes a line number in an error: the file's path and a colon, or `line `.
    line_prefix: String,
    /// Where relative paths begin: beside the file, or else in the current directory.
    folder: PathBuf,
    /// The file that it was read from.
    file: Option<PathBuf>,
}

impl Definition {
    /// A flock of this name, with nothing in it.
    pub fn new(name: &str) -> Self {
        Self::of(json!({ "name": name }))
    }

    fn of(tree: Value) -> Self {
        Self { tree, lines: HashMap::new(), line_prefix: "line ".to_owned(), folder: PathBuf::new(), file: None }
    }

    /// Declares a type by its fields, such as `"query: str | What to look for, top_k: int"`.
    pub fn signature(self, type_name: &str, signature: &str) -> Self {
        self.with("types", type_name, signature.into())
    }

    /// Declares an agent, with the keys that it has in TOML: `json!({ "consumes": "Query", "publishes": "Hits" })`.
    pub fn agent(self, name: &str, options: Value) -> Self {
        self.with("agents", name, options)
    }

    /// Adds an entry of `inputs`. With none, any type may be published.
    ///
    /// It is `json!("Query")`, or `json!({ "type": "Query", "visibility": { "labelled": "staff" } })`.
    pub fn input(mut self, input: Value) -> Self {
        let mut inputs = match self.tree["inputs"].take() {
            Value::Array(inputs) => inputs,
            Value::Null => Vec::new(),
            only => vec![only],
        };
        inputs.push(input);
        self.tree["inputs"] = inputs.into();
        self
    }

    fn with(mut self, table: &str, name: &str, value: Value) -> Self {
        // If `table` is not a table, `builder` reports that along with the other problems.
        if self.tree[table].is_null() || self.tree[table].is_object() {
            self.tree[table][name] = value;
        }
        self
    }

    /// Looks names up and runs the checks of a `#[workflow]`.
    ///
    /// # Errors
    ///
    /// [`Error::Build`](crate::Error::Build) lists every problem, each with its line: a key or a name that is not
    /// known, a value that does not fit, or a mistake in the wiring.
    pub fn builder(&self, registry: &Registry) -> Result<FlockBuilder> {
        load::load(self, registry)
    }
}

impl<W> Flock<W> {
    /// The flock's declarative part. An agent that is written in Rust appears by name, for a [`Registry`] to supply.
    pub fn definition(&self) -> Definition {
        let runtime = self.runtime();
        let mut definition = Definition::of(match (&runtime.settings.definition, runtime.settings.workflow) {
            (Some(tree), _) => Value::clone(tree),
            (None, Some(workflow)) => tree_of(workflow),
            (None, None) => json!({}),
        });
        for agent in runtime.outer_agents() {
            if definition.tree["agents"][&**agent.name()].is_null() {
                definition = definition.agent(agent.name(), json!({ "registered": agent.declared.name }));
            }
        }
        definition
    }
}

/// The part of a definition that a `#[workflow]` declares: its name, description, inputs and outputs.
fn tree_of(workflow: &WorkflowSpec) -> Value {
    let input = |(info, declared): (&&TypeInfo, &VisibilitySpec)| match declared {
        VisibilitySpec::Public => json!(info.name),
        _ => json!({ "type": info.name, "visibility": visibility::write(*declared) }),
    };
    let inputs = Value::from_iter(workflow.inputs.iter().zip(workflow.input_visibilities).map(input));
    let outputs = Value::from_iter(workflow.outputs.iter().map(|info| info.name));
    let mut tree = json!({ "name": workflow.name, "inputs": inputs, "outputs": outputs });
    if !workflow.doc.is_empty() {
        tree["description"] = workflow.doc.into();
    }
    tree
}

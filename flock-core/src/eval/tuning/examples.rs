//! The examples that tuning has chosen, and their file.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::type_digest::digest;
use crate::agent::registered::RegisteredAgent;
use crate::data::types::{TypeInfo, Value};
use crate::eval::file;
use crate::eval::text::printable;
use crate::flock::builder::{AgentSelector, Lesson};
use crate::spec::AgentSpec;
use crate::{AnyArtifact, BoxError, Declared, Error, Example, FlockBuilder, IntoAgent, QuestionKind, Result};

const VERSION: u64 = 1;

/// One agent's examples, as [`tune`](crate::Flock::tune) chose them. Give them to [`FlockBuilder::tuned_examples`].
#[derive(Clone, Debug)]
pub struct TunedExamples {
    agent: Arc<str>,
    /// That of the agent, by which the builder finds its copies in inner workflows.
    type_id: TypeId,
    /// What the agent consumes and publishes, by name.
    types: Types,
    examples: Arc<[Example]>,
}

type Types = BTreeMap<&'static str, &'static TypeInfo>;

/// The names of its fields are a stored format.
#[derive(Serialize, Deserialize)]
struct ExamplesFile {
    version: u64,
    /// For whoever reads the file. Any agent with the same types may use it.
    agent: String,
    /// The digest of each type, by its name.
    types: BTreeMap<String, String>,
    examples: Vec<SavedExample>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedExample {
    inputs: Vec<SavedValue>,
    outputs: Vec<SavedValue>,
}

/// A value under the name of its type.
type SavedValue = BTreeMap<String, Json>;

impl<W> FlockBuilder<W> {
    /// Gives an agent the examples that were tuned for it, in place of its own `examples = ..`.
    pub fn tuned_examples(mut self, tuned: &TunedExamples) -> Self {
        let selector = AgentSelector { name: tuned.agent.clone(), type_id: Some(tuned.type_id) };
        self.lessons.push((selector, Lesson::Examples(tuned.examples.clone())));
        self
    }
}

impl TunedExamples {
    /// Reads a file that [`Tuned::save`](super::Tuned::save) has written, for `agent`.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be read or holds no tuned examples, or if the agent's types are not those
    /// that it was made for. Their doc comments may differ.
    pub fn open<A: IntoAgent<Kind>, Kind>(agent: A, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(BoxError::from);
        let read = text.and_then(|text| Self::parse::<A::Declared>(agent.into_name(), &text));
        read.map_err(|source| Error::File { action: "read the examples in", path: path.into(), source })
    }

    /// Like [`open`](Self::open), for the text of such a file, as from `include_str!`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the text holds no tuned examples, or if the agent's types are not those that it
    /// was made for.
    pub fn from_json<A: IntoAgent<Kind>, Kind>(agent: A, text: &str) -> Result<Self> {
        let read = Self::parse::<A::Declared>(agent.into_name(), text);
        read.map_err(|error| Error::InvalidArgument(format!("cannot read the examples: {error}")))
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.examples.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.examples.is_empty()
    }

    pub(super) fn of(agent: &RegisteredAgent) -> Self {
        let examples = agent.contract.examples().into();
        Self { agent: agent.name().clone(), type_id: agent.type_id, types: types_of(agent.declared), examples }
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        let written = self.to_text().and_then(|text| Ok(file::replace(path, &text)?));
        written.map_err(|source| Error::File { action: "write the examples to", path: path.into(), source })
    }

    fn to_text(&self) -> Result<String, BoxError> {
        let write_all = |artifacts: &[AnyArtifact]| artifacts.iter().map(write_value).collect::<Result<_>>();
        let mut examples = Vec::new();
        for example in self.examples.iter() {
            let inputs = write_all(example.inputs())?;
            examples.push(SavedExample { inputs, outputs: write_all(example.outputs())? });
        }
        let types = self.types.iter().map(|(name, info)| ((*name).to_owned(), digest(info))).collect();
        let file = ExamplesFile { version: VERSION, agent: self.agent.to_string(), types, examples };
        Ok(serde_json::to_string_pretty(&file)? + "\n")
    }

    fn parse<D: Declared>(agent: Arc<str>, text: &str) -> Result<Self, BoxError> {
        let file: ExamplesFile = file::parse_versioned(text, VERSION, "a file of tuned examples")?;
        let types = types_of(D::SPEC);
        if let Some(change) = find_change(&types, &file.types) {
            return Err(format!("{change} since they were tuned: tune `{agent}` again").into());
        }
        let read = |(example, number): (&SavedExample, usize)| {
            let read_all = |saved: &[SavedValue]| {
                let values = saved.iter().flatten().map(|(name, json)| read_value(&types, name, json));
                values.collect::<Result<_, _>>().map_err(|error| format!("example {number}: {}", printable(&error)))
            };
            Ok::<_, String>(Example::of_values(read_all(&example.inputs)?, read_all(&example.outputs)?))
        };
        let examples = file.examples.iter().zip(1..).map(read).collect::<Result<_, _>>()?;
        Ok(Self { agent, type_id: TypeId::of::<D>(), types, examples })
    }
}

fn types_of(agent: &AgentSpec<'_>) -> Types {
    agent.consumed_and_published().map(|info| (info.name, info)).collect()
}

fn find_change(types: &Types, saved: &BTreeMap<String, String>) -> Option<String> {
    if let Some(name) = saved.keys().find(|name| !types.contains_key(name.as_str())) {
        return Some(format!("the agent has lost the type `{}`", printable(name)));
    }
    types.iter().find_map(|(name, info)| match saved.get(*name) {
        None => Some(format!("the agent has gained the type `{name}`")),
        Some(saved) => (*saved != digest(info)).then(|| format!("`{name}` has changed")),
    })
}

/// A decision is written as a person would give it.
fn write_value(artifact: &AnyArtifact) -> Result<SavedValue> {
    let mut json = artifact.to_json()?;
    if let Some(question) = artifact.header().info.question {
        let key = if question.kind() == QuestionKind::Checklist { "probabilities" } else { "choice" };
        json = json!({ key: json[key] });
    }
    Ok([(artifact.type_name().to_owned(), json)].into())
}

fn read_value(types: &Types, name: &str, json: &Json) -> Result<Value, String> {
    let info = *types.get(name).ok_or_else(|| format!("the agent has no type `{name}`"))?;
    let mut value = Value { info, payload: info.read_json(json).map_err(|error| error.to_string())? };
    match info.question.zip(value.answer_mut()) {
        Some((question, answer)) => answer.conclude_as_persons(question)?,
        None => info.check_nothing_dropped(json, &*value.payload).map_err(|error| error.to_string())?,
    }
    Ok(value)
}

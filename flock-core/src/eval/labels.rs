//! The labels of a decision, an enum or a `bool`: what a confusion matrix has in its rows and columns.

use serde_json::Value as Json;

use crate::QuestionInfo;
use crate::data::decision::choices_of;

/// The label of a value that is not there.
pub(super) const NONE: &str = "(none)";
/// A schema may refer to itself.
const MAX_DEPTH: usize = 8;

#[derive(Clone)]
pub(super) struct Labels {
    pub(super) names: Vec<String>,
    pub(super) is_decision: bool,
}

impl Labels {
    pub(super) fn of_question(question: &QuestionInfo) -> Self {
        Self { names: choices_of(question).into_iter().map(str::to_owned).collect(), is_decision: true }
    }

    /// `None` unless `schema`, a part of `root`, is that of an enum or a `bool`, or of an `Option` of one.
    pub(super) fn of_schema(schema: &Json, root: &Json) -> Option<Self> {
        let mut names = Vec::new();
        collect_names(schema, root, 0, &mut names)?;
        Some(Self { names, is_decision: false })
    }

    /// The label of a value, if it has one of these.
    pub(super) fn find(&self, value: &Json) -> Option<&str> {
        let spellings = match value {
            Json::String(name) => vec![name.as_str()],
            Json::Bool(true) => vec!["true", "yes", "passed"],
            Json::Bool(false) => vec!["false", "no", "failed"],
            Json::Null => vec![NONE],
            Json::Object(decision) if self.is_decision => vec![decision.get("choice")?.as_str()?],
            Json::Object(variant) if variant.len() == 1 => variant.keys().map(String::as_str).collect(),
            _ => return None,
        };
        self.names.iter().map(String::as_str).find(|name| spellings.contains(name))
    }
}

fn collect_names(schema: &Json, root: &Json, depth: usize, names: &mut Vec<String>) -> Option<()> {
    if depth > MAX_DEPTH {
        return None;
    }
    if let Some(reference) = schema["$ref"].as_str() {
        return collect_names(root.pointer(reference.strip_prefix('#')?)?, root, depth + 1, names);
    }
    if let Some(alternatives) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        for alternative in alternatives {
            match variant_with_data(alternative).filter(|_| schema["oneOf"].is_array()) {
                Some(name) => names.push(name.to_owned()),
                None => collect_names(alternative, root, depth + 1, names)?,
            }
        }
        return Some(());
    }
    let constants = schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice));
    if let Some(constants) = constants {
        for constant in constants {
            names.push(if constant.is_null() { NONE } else { constant.as_str()? }.to_owned());
        }
        return Some(());
    }
    for kind in schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice) {
        match kind.as_str()? {
            "boolean" => names.extend(["true".to_owned(), "false".to_owned()]),
            "null" => names.push(NONE.to_owned()),
            _ => return None,
        }
    }
    Some(())
}

/// Serde writes such a variant as an object whose one field has the variant's name.
fn variant_with_data(schema: &Json) -> Option<&str> {
    let fields = schema["properties"].as_object().filter(|fields| fields.len() == 1)?;
    fields.keys().next().map(String::as_str).filter(|_| schema["additionalProperties"] == false)
}

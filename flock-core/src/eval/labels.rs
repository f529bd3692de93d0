//! The labels of a decision, an enum or a `bool`: what a confusion matrix has in its rows and columns.

use serde::Deserialize;
use serde_json::Value as Json;

use crate::data::decision::{Answer, choices_of};
use crate::data::types::TypeInfo;
use crate::{QuestionInfo, QuestionKind};

/// The label of a value that is not there.
pub(super) const NONE: &str = "(none)";
/// A schema may refer to itself.
const MAX_DEPTH: usize = 8;

#[derive(Clone)]
pub(super) struct Labels {
    pub(super) names: Vec<String>,
    pub(super) is_decision: bool,
    checklist: Option<&'static QuestionInfo>,
}

impl Labels {
    pub(super) fn of_question(question: &'static QuestionInfo) -> Self {
        let names = choices_of(question).into_iter().map(str::to_owned).collect();
        Self { names, is_decision: true, checklist: Some(question).filter(|it| it.kind() == QuestionKind::Checklist) }
    }

    /// Those of a type itself, and of each of its fields with the field's name.
    pub(super) fn all_in(info: &TypeInfo) -> Vec<(Option<String>, Self)> {
        if let Some(question) = info.question {
            return vec![(None, Self::of_question(question))];
        }
        let root = info.schema();
        let fields = root["properties"].as_object().into_iter().flatten();
        let parts = fields.map(|(name, schema)| (Some(name.clone()), schema)).chain([(None, &root)]);
        parts.filter_map(|(field, schema)| Some((field, Self::of_schema(schema, &root)?))).collect()
    }

    /// `None` unless `schema`, a part of `root`, is that of an enum or a `bool`, or of an `Option` of one.
    pub(super) fn of_schema(schema: &Json, root: &Json) -> Option<Self> {
        let mut names = Vec::new();
        collect_names(schema, root, 0, &mut names)?;
        Some(Self { names, is_decision: false, checklist: None })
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
            Json::Array(_) if self.items_with_yes(value)?.len() == self.checklist?.options().len() => vec!["passed"],
            Json::Array(_) => vec!["failed"],
            _ => return None,
        };
        self.names.iter().map(String::as_str).find(|name| spellings.contains(name))
    }

    /// The items of a checklist that have a yes, if `value` lists them or is a decision that is sure of each.
    pub(super) fn items_with_yes(&self, value: &Json) -> Option<Vec<&'static str>> {
        let question = self.checklist?;
        let Json::Array(listed) = value else { return Answer::deserialize(value).ok()?.items_with_yes(question) };
        let items = question.options.iter().map(|(item, _)| *item);
        let items: Vec<_> = items.filter(|item| listed.iter().any(|it| it == item)).collect();
        listed.iter().all(|it| items.iter().any(|item| it == item)).then_some(items)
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

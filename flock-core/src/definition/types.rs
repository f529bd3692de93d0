//! Reads the table `types`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Registry;
use super::cursor::{Cursor, unknown_name_message};
use crate::agent::Agent;
use crate::agent::behavior::MakeShape;
use crate::data::types::TypeInfo;
use crate::data::types::shape::{Rules, Shape, Type, compare_numbers};
use crate::data::types::signature::{self, FieldKind};
use crate::spec::tick::Tick;
use crate::{FlockType, WorkflowError};

const MAX_DEPTH: usize = 32;
const BUILT_IN: [&str; 8] = ["str", "int", "float", "bool", "list", "dict", "Optional", "Literal"];

/// Types by name.
pub(super) type Types = BTreeMap<String, &'static TypeInfo>;

/// The types that inner definitions declare, by name, each with its file.
pub(super) type ImportedTypes = BTreeMap<String, (&'static TypeInfo, PathBuf)>;

/// Every type that the definition may name. An invalid type is included, so that its uses cause no further problems.
pub(super) fn read(table: &Cursor<'_>, registry: &Registry, imported: &ImportedTypes) -> Types {
    let mut known = registry.types.clone();
    let mut unread = BTreeMap::new();
    known.insert(WorkflowError::NAME.to_owned(), WorkflowError::INFO);
    for name in registry.signatures.keys() {
        let clashes = known.insert(name.clone(), TypeInfo::declared(name, Shape::AnyObject)).is_some();
        table.report_if(clashes, format_args!("the registry has a type and a signature named `{name}`"));
    }
    for (name, cursor) in table.entries() {
        let is_name =
            name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
        cursor.report_if(!is_name || name.len() > 200, "the name of a type is up to 200 letters, digits, `_` and `.`");
        if known.contains_key(name) || BUILT_IN.contains(&name) || name == Tick::NAME {
            cursor.report("there is a type of this name already");
        } else {
            unread.insert(name, cursor);
        }
    }
    let only_imported = imported.iter().filter(|(name, _)| !unread.contains_key(name.as_str()));
    known.extend(only_imported.map(|(name, (info, _))| (name.clone(), *info)));
    let known_problems = table.problems.borrow().len();
    let mut reader = TypeReader { known, unread, in_progress: Vec::new() };
    while let Some(name) = reader.unread.keys().next().copied() {
        _ = reader.find(name);
    }
    // A type that could not be read would seem to differ too.
    if table.problems.borrow().len() == known_problems {
        check_agreement(table, &reader.known, imported);
    }
    reader.known
}

/// A flock knows its types by name, so a definition that repeats an inner one's must give it the same schema.
fn check_agreement(table: &Cursor<'_>, known: &Types, imported: &ImportedTypes) {
    for (name, (info, file)) in imported {
        table.get(name).report_if(
            known.get(name).is_some_and(|own| own.schema() != info.schema()),
            format_args!(
                "{} declares this type differently: remove it here to use that one, or rename it",
                file.display()
            ),
        );
    }
}

fn find(types: &Types, name: &str) -> Result<&'static TypeInfo, String> {
    types
        .get(name)
        .copied()
        .ok_or_else(|| unknown_name_message("type", name, types.keys().map(String::as_str).chain(BUILT_IN)))
}

/// Reads each type when it is first named, so that the order of the declarations does not matter.
struct TypeReader<'a> {
    known: Types,
    unread: BTreeMap<&'a str, Cursor<'a>>,
    /// The stack of types that are being read, each of which holds the next.
    in_progress: Vec<&'a str>,
}

impl TypeReader<'_> {
    fn find(&mut self, name: &str) -> Result<&'static TypeInfo, String> {
        if self.in_progress.contains(&name) {
            return Err(format!("`{name}` would hold itself, which only a Rust type can"));
        }
        if self.in_progress.len() == MAX_DEPTH {
            return Err(format!("types may hold each other {MAX_DEPTH} deep"));
        }
        if let Some((name, cursor)) = self.unread.remove_entry(name) {
            self.in_progress.push(name);
            let shape = self.read_shape(&cursor).unwrap_or(Shape::of(Vec::new()));
            self.in_progress.pop();
            self.known.insert(name.to_owned(), TypeInfo::declared(name, shape));
        }
        self.known.get(name).copied().ok_or_else(|| {
            let names = self.known.keys().map(String::as_str).chain(self.unread.keys().copied()).chain(BUILT_IN);
            unknown_name_message("type", name, names)
        })
    }

    fn read_shape(&mut self, cursor: &Cursor<'_>) -> Option<Shape> {
        let [fields, description, rules] = if cursor.json.is_object() {
            cursor.fields(["fields", "description", "rules"])
        } else {
            // A bare signature stands for a table that has only `fields`.
            [cursor.clone(), cursor.get("description"), cursor.get("rules")]
        };
        cursor.report_if(!fields.is_set(), "it needs `fields`, such as \"title: str, pages: int\"");
        let text = fields.read::<String>("a signature such as \"title: str, pages: int\"")?;
        let parsed = fields.ok_or_report(signature::parse(&text, &mut |name| self.find(name)))?;
        for (name, rule) in rules.entries() {
            if !parsed.iter().any(|field| field.name == name) {
                rule.report(unknown_name_message("field", name, parsed.iter().map(|field| &*field.name)));
            }
        }
        let rules: Vec<_> = parsed.iter().map(|field| read_rules(&rules.get(&field.name), &field.kind)).collect();
        let description = description.text().unwrap_or_default().trim().to_owned();
        Some(Shape::Fixed { description, fields: parsed.into_iter().zip(rules).collect() })
    }
}

fn read_rules(cursor: &Cursor<'_>, kind: &Type) -> Rules {
    let [min, max, min_length, max_length, pattern] =
        cursor.fields(["min", "max", "min_length", "max_length", "pattern"]);
    let is_number = matches!(kind.leaf(), FieldKind::Int | FieldKind::Float);
    let is_text = matches!(kind.leaf(), FieldKind::Str);
    cursor.report_if((min.is_set() || max.is_set()) && !is_number, "`min` and `max` are for numbers");
    cursor.report_if(
        (min_length.is_set() || max_length.is_set()) && kind.length_keyword_suffix().is_none(),
        "this field has no length",
    );
    pattern.report_if(pattern.is_set() && !is_text, "a pattern is for strings");
    let compile = |source| pattern.ok_or_report(regex::Regex::new(source));
    let rules = Rules {
        range: (min.read("a number"), max.read("a number")),
        length: (min_length.read("a whole number from 0"), max_length.read("a whole number from 0")),
        pattern: pattern.text().and_then(compile),
    };
    let has_empty_range = matches!(&rules.range, (Some(min), Some(max)) if compare_numbers(min, max).is_gt())
        || matches!(rules.length, (Some(min), Some(max)) if min > max);
    cursor.report_if(has_empty_range, "the least is more than the most");
    rules
}

/// Gives each agent the closures that make the signatures of its outputs for each run.
pub(super) fn attach_signatures(agents: &mut [Agent], types: &Arc<Types>, registry: &Registry) {
    for agent in agents {
        agent.edit_with_backup(|agent| {
            for output in agent.declared.outputs {
                let Some(make_signature) = registry.signatures.get(output.info.name).cloned() else { continue };
                let types = types.clone();
                let make_shape: MakeShape = Arc::new(move |ctx| {
                    signature::parse(&make_signature(ctx), &mut |name| find(&types, name)).map(Shape::of)
                });
                agent.behavior.signatures.push((output.info, make_shape));
            }
        });
    }
}

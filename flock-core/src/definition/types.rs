//! The table `types`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Registry;
use super::entry::{Entry, unknown};
use crate::agent::Agent;
use crate::agent::behavior::MakeShape;
use crate::data::types::TypeInfo;
use crate::data::types::shape::{Rules, Shape, Type, compare};
use crate::data::types::signature::{self, Kind};
use crate::{FlockType, WorkflowError};

const MAX_DEPTH: usize = 32;
const BUILT_IN: [&str; 8] = ["str", "int", "float", "bool", "list", "dict", "Optional", "Literal"];

pub(super) type Types = BTreeMap<String, &'static TypeInfo>;

/// Every type that the definition may name. One with a fault is there too, so that its uses are not reported.
pub(super) fn read(table: &Entry<'_>, registry: &Registry) -> Types {
    let (mut known, mut unread) = (registry.types.clone(), BTreeMap::new());
    known.insert(WorkflowError::NAME.to_owned(), WorkflowError::INFO);
    for name in registry.signatures.keys() {
        let clashes = known.insert(name.clone(), TypeInfo::declared(name, Shape::AnyObject)).is_some();
        table.refuse_if(clashes, format_args!("the registry has a type and a signature named `{name}`"));
    }
    for (name, entry) in table.entries() {
        let is_name =
            name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
        entry.refuse_if(!is_name || name.len() > 200, "the name of a type is up to 200 letters, digits, `_` and `.`");
        if known.contains_key(name) || BUILT_IN.contains(&name) || name == crate::spec::tick::Tick::NAME {
            entry.fail::<()>("there is a type of this name already");
        } else {
            unread.insert(name, entry);
        }
    }
    let mut reader = Reader { known, unread, open: Vec::new() };
    while let Some(name) = reader.unread.keys().next().copied() {
        _ = reader.find(name);
    }
    reader.known
}

fn find(types: &Types, name: &str) -> Result<&'static TypeInfo, String> {
    types.get(name).copied().ok_or_else(|| unknown("type", name, types.keys().map(String::as_str).chain(BUILT_IN)))
}

/// Reads a type when it is first named, so that their order does not matter.
struct Reader<'a> {
    known: Types,
    unread: BTreeMap<&'a str, Entry<'a>>,
    open: Vec<&'a str>,
}

impl Reader<'_> {
    fn find(&mut self, name: &str) -> Result<&'static TypeInfo, String> {
        if self.open.contains(&name) {
            return Err(format!("`{name}` would hold itself, which only a Rust type can"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(format!("types may hold each other {MAX_DEPTH} deep"));
        }
        if let Some((name, entry)) = self.unread.remove_entry(name) {
            self.open.push(name);
            let shape = self.shape(&entry).unwrap_or(Shape::of(Vec::new()));
            self.open.pop();
            self.known.insert(name.to_owned(), TypeInfo::declared(name, shape));
        }
        find(&self.known, name).map_err(|_| {
            unknown(
                "type",
                name,
                self.known.keys().map(String::as_str).chain(self.unread.keys().copied()).chain(BUILT_IN),
            )
        })
    }

    fn shape(&mut self, entry: &Entry<'_>) -> Option<Shape> {
        let [fields, description, rules] = match entry.json.is_object() {
            true => entry.keys(["fields", "description", "rules"]),
            false => [entry.clone(), entry.get("description"), entry.get("rules")],
        };
        entry.refuse_if(!fields.is_set(), "it needs `fields`, such as \"title: str, pages: int\"");
        let text = fields.read::<String>("a signature such as \"title: str, pages: int\"")?;
        let parsed =
            signature::parse(&text, &mut |name| self.find(name)).map_or_else(|error| fields.fail(error), Some)?;
        for (name, entry) in rules.entries().iter().filter(|(name, _)| parsed.iter().all(|it| it.name != *name)) {
            entry.fail::<()>(unknown("field", name, parsed.iter().map(|it| &*it.name)));
        }
        let rules: Vec<_> = parsed.iter().map(|field| read_rules(&rules.get(&field.name), &field.kind)).collect();
        let description = description.text().unwrap_or_default().trim().to_owned();
        Some(Shape::Fixed { description, fields: parsed.into_iter().zip(rules).collect() })
    }
}

fn read_rules(entry: &Entry<'_>, kind: &Type) -> Rules {
    let [min, max, min_length, max_length, pattern] = entry.keys(["min", "max", "min_length", "max_length", "pattern"]);
    let (is_number, is_text) = (matches!(kind.leaf(), Kind::Int | Kind::Float), matches!(kind.leaf(), Kind::Str));
    entry.refuse_if((min.is_set() || max.is_set()) && !is_number, "`min` and `max` are for numbers");
    entry.refuse_if((min_length.is_set() || max_length.is_set()) && kind.unit().is_none(), "this field has no length");
    pattern.refuse_if(pattern.is_set() && !is_text, "a pattern is for strings");
    let compile = |source| regex::Regex::new(source).map_or_else(|error| pattern.fail(error), Some);
    let rules = Rules {
        range: (min.read("a number"), max.read("a number")),
        length: (min_length.read("a whole number from 0"), max_length.read("a whole number from 0")),
        pattern: pattern.text().and_then(compile),
    };
    let is_empty = matches!(&rules.range, (Some(min), Some(max)) if compare(min, max).is_gt())
        || matches!(rules.length, (Some(min), Some(max)) if min > max);
    entry.refuse_if(is_empty, "the least is more than the most");
    rules
}

/// Gives each agent the closures that make the signatures of its outputs for each run.
pub(super) fn give_signatures(agents: &mut [Agent], types: Types, registry: &Registry) {
    let types = Arc::new(types);
    for agent in agents {
        for output in agent.declared.outputs {
            let Some(make_signature) = registry.signatures.get(output.info.name).cloned() else { continue };
            let types = types.clone();
            let make_shape: MakeShape = Arc::new(move |ctx| {
                signature::parse(&make_signature(ctx), &mut |name| find(&types, name)).map(Shape::of)
            });
            agent.behavior.signatures.push((output.info, make_shape));
        }
    }
}

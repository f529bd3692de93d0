//! The wanted output as a nested list, which a small model follows better than JSON Schema, in fewer tokens.

use serde_json::Value;

use crate::schema::{Definition, Field, Kind, Presence, Shape, join, restate};

pub(crate) fn of(root: &Shape, definitions: &[Definition]) -> String {
    let mut outline = Outline { definitions, lines: Vec::new() };
    outline.lines.push(join(&root.description, "Write a JSON object with these fields:"));
    outline.members(root, 0);
    for definition in definitions {
        outline.lines.push(format!("{} is {}:", definition.name, outline.type_of(&definition.shape)));
        outline.members(&definition.shape, 0);
    }
    outline.lines.join("\n")
}

struct Outline<'a> {
    definitions: &'a [Definition],
    lines: Vec<String>,
}

impl Outline<'_> {
    fn members(&mut self, shape: &Shape, depth: usize) {
        match &shape.kind {
            Kind::Object(fields) | Kind::Tuple(fields) => fields.iter().for_each(|field| self.field(field, depth)),
            Kind::Map(entry) => entry.iter().for_each(|field| self.field(field, depth)),
            Kind::List(item) => self.members(item, depth),
            Kind::Union(_) => match &alternatives(shape)[..] {
                [only] => self.members(only, depth),
                several => several.iter().for_each(|branch| self.entry("either", branch, "", depth)),
            },
            _ => {}
        }
    }

    fn field(&mut self, field: &Field, depth: usize) {
        let or_null = if field.presence == Presence::Defaulted { " or null" } else { "" };
        self.entry(&Value::from(field.name.as_str()).to_string(), &field.shape, or_null, depth);
    }

    fn entry(&mut self, label: &str, shape: &Shape, or_null: &str, depth: usize) {
        let line = format!("{}- {label} ({}{or_null})", "  ".repeat(depth), self.type_of(shape));
        let meaning = meaning(shape);
        self.lines.push(if meaning.is_empty() { line } else { format!("{line}: {meaning}") });
        self.members(shape, depth + 1);
    }

    fn type_of(&self, shape: &Shape) -> String {
        match &shape.kind {
            Kind::Scalar(name) => (*name).to_owned(),
            Kind::Choice(values) => values.iter().map(Value::to_string).collect::<Vec<_>>().join(" or "),
            Kind::List(item) => format!("list of {}", self.type_of(item)),
            Kind::Map(_) => "list of object".to_owned(),
            Kind::Object(_) | Kind::Tuple(_) => "object".to_owned(),
            Kind::Recursive(position) => self.definitions[*position].name.clone(),
            Kind::Any => "any value; an object or a list as JSON text in a string".to_owned(),
            Kind::Union(branches) => {
                let mut types: Vec<_> = branches.iter().map(|branch| self.type_of(branch)).collect();
                types.dedup();
                types.join(" or ")
            }
        }
    }
}

/// The description and rules of a shape, and of the parts of it that get no line of their own.
fn meaning(shape: &Shape) -> String {
    let own = restate(shape, |_| true);
    match (&shape.kind, &alternatives(shape)[..]) {
        (Kind::Union(_), [only]) => join(&own, &meaning(only)),
        (Kind::List(item), _) => match meaning(item) {
            each if each.is_empty() => own,
            each => join(&own, &format!("Each item: {each}")),
        },
        _ => own,
    }
}

fn alternatives(shape: &Shape) -> Vec<&Shape> {
    shape.branches().iter().filter(|branch| !branch.is_null()).collect()
}

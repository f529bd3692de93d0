//! The arguments of a tool. Every provider wants them as one plain object, with no combinator at its root.

use serde_json::{Value, json};

use super::write::describe;
use super::{Definition, Dialect, Field, Kind, Presence, Reading, Shape, join, read, restore, union};

pub(crate) enum Parameters {
    Read {
        shape: Shape,
        definitions: Vec<Definition>,
    },
    /// A server's schema that has no [`Shape`]. One such tool must not take all the others from an agent.
    Foreign(Value),
}

impl Parameters {
    pub(crate) fn of(tool: &str, schema: &Value) -> Self {
        let mut definitions = Vec::new();
        match read(tool, schema, &mut definitions) {
            Ok(shape) => Self::Read { shape, definitions },
            Err(_) => Self::Foreign(schema.clone()),
        }
    }

    /// The schema for a provider, and what the tool's description must add to it.
    pub(crate) fn write(&self, dialect: Dialect) -> (Value, String) {
        let (shape, definitions) = match self {
            Self::Read { shape, definitions } => (shape, definitions),
            Self::Foreign(schema) => {
                let open = json!({ "type": "object", "properties": {}, "additionalProperties": true });
                return (open, format!("Its arguments must satisfy this JSON Schema: {schema}"));
            }
        };
        let (root, remark) = match &shape.kind {
            Kind::Object(_) | Kind::Map(_) => (shape.clone(), String::new()),
            _ => merge(shape),
        };
        let mut schema = describe(&root, definitions, dialect);
        if schema.get("properties").is_none() {
            schema["properties"] = json!({});
        }
        (schema, remark)
    }

    /// From what the model wrote to what the tool's own schema describes.
    pub(crate) fn restore(&self, arguments: Value) -> Result<Value, String> {
        match self {
            Self::Read { shape, definitions } => restore(arguments, shape, definitions, Reading::Arguments),
            Self::Foreign(_) => Ok(arguments),
        }
    }
}

/// One object with the fields of all the alternatives, and a sentence that says which belong together.
fn merge(shape: &Shape) -> (Shape, String) {
    let alternatives = shape.branches().iter().filter_map(|branch| match &branch.kind {
        Kind::Object(fields) => Some((fields, &branch.description)),
        _ => None,
    });
    let alternatives: Vec<_> = alternatives.collect();
    let mut forms = Vec::<(&Field, Vec<Shape>, usize)>::new();
    for field in alternatives.iter().flat_map(|(fields, _)| *fields) {
        let position = forms.iter().position(|(first, ..)| first.name == field.name).unwrap_or_else(|| {
            forms.push((field, Vec::new(), 0));
            forms.len() - 1
        });
        let (_, shapes, required_by) = &mut forms[position];
        if !shapes.contains(&field.shape) {
            shapes.push(field.shape.clone());
        }
        *required_by += usize::from(field.presence == Presence::Required);
    }
    let fields = forms.into_iter().map(|(first, shapes, required_by)| {
        let presence = match first.presence {
            Presence::Required if required_by < alternatives.len() => Presence::Defaulted,
            presence => presence,
        };
        Field { name: first.name.clone(), shape: union(shapes), presence }
    });
    let merged = Shape { description: shape.description.clone(), ..Shape::of(Kind::Object(fields.collect())) };
    let sets: Vec<_> = alternatives.iter().map(|(fields, description)| join(&needs(fields), description)).collect();
    let remark = format!("Give the arguments of one of these cases:\n- {}", sets.join("\n- "));
    (merged, if sets.len() > 1 { remark } else { String::new() })
}

fn needs(fields: &[Field]) -> String {
    let listed = fields.iter().filter(|field| field.presence != Presence::Spread);
    let names = listed.map(|Field { name, shape, presence }| match (&shape.kind, presence) {
        (Kind::Choice(values), Presence::Required) if values.len() == 1 => format!("{name} = {}", values[0]),
        (_, Presence::Required) => name.clone(),
        _ => format!("optionally {name}"),
    });
    names.collect::<Vec<_>>().join(", ")
}

//! From [`Shape`] to the JSON Schema that a provider is sent.

use serde_json::{Map, Value, json};

use super::dialect::Size;
use super::{Definition, Dialect, Field, Kind, Presence, Shape, join, restate, type_of};

/// The schema in a provider's dialect, or `None` if that cannot express it.
pub(crate) fn write(shape: &Shape, definitions: &[Definition], dialect: Dialect) -> Option<Value> {
    let size = Size { recursive: !definitions.is_empty(), ..Size::default() };
    let mut writer = Writer { definitions, dialect, size };
    let mut schema = writer.schema(shape, 0);
    if !definitions.is_empty() {
        let written = definitions.iter().map(|known| (known.name.clone(), writer.schema(&known.shape, 0)));
        schema["$defs"] = Value::Object(written.collect());
    }
    dialect.accepts(&writer.size).then_some(schema)
}

struct Writer<'a> {
    definitions: &'a [Definition],
    dialect: Dialect,
    size: Size,
}

impl Writer<'_> {
    fn schema(&mut self, shape: &Shape, depth: usize) -> Value {
        let mut schema = match &shape.kind {
            Kind::Scalar(name) => json!({ "type": name }),
            Kind::Any => json!({ "type": "string" }),
            Kind::Choice(values) => {
                self.size.choices += values.len();
                json!({ "type": values.first().map(type_of), "enum": values })
            }
            Kind::List(item) => json!({ "type": "array", "items": self.schema(item, depth + 1) }),
            Kind::Map(entry) => json!({ "type": "array", "items": self.object(&entry[..], depth + 1) }),
            Kind::Object(fields) | Kind::Tuple(fields) => self.object(fields, depth),
            Kind::Union(branches) => {
                self.size.unions += 1;
                json!({ "anyOf": branches.iter().map(|branch| self.schema(branch, depth)).collect::<Value>() })
            }
            Kind::Recursive(position) => json!({ "$ref": format!("#/$defs/{}", self.definitions[*position].name) }),
        };
        if let Some(type_name) = schema["type"].as_str().map(str::to_owned) {
            for (keyword, value) in &shape.rules {
                if let Some(value) = self.dialect.spell(&type_name, keyword, value) {
                    schema[keyword] = value;
                }
            }
        }
        let mut description = restate(shape, |keyword| schema.get(keyword).is_none());
        if matches!(shape.kind, Kind::Any) {
            description = join(&description, "Any JSON value, written as JSON text inside this string.");
        }
        if !description.is_empty() {
            if schema.get("$ref").is_some() {
                // Providers refuse a sibling of `$ref`, and genai inlines it until the stack overflows.
                schema = json!({ "anyOf": [schema] });
            }
            schema["description"] = description.into();
        }
        schema
    }

    fn object(&mut self, fields: &[Field], depth: usize) -> Value {
        self.size.depth = self.size.depth.max(depth + 1);
        self.size.properties += fields.len();
        let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        let properties: Map<_, _> = fields.iter().map(|field| (field.name.clone(), self.field(field, depth))).collect();
        let mut schema =
            json!({ "type": "object", "properties": properties, "required": names, "additionalProperties": false });
        if self.dialect == Dialect::Gemini {
            schema["propertyOrdering"] = names.into();
        }
        schema
    }

    fn field(&mut self, field: &Field, depth: usize) -> Value {
        if field.presence != Presence::Defaulted {
            return self.schema(&field.shape, depth + 1);
        }
        let mut branches = field.shape.branches().to_vec();
        if let [only] = &mut branches[..] {
            only.description.clear();
        }
        branches.push(Shape::of(Kind::Scalar("null")));
        let description = field.shape.description.clone();
        self.schema(&Shape { description, ..Shape::of(Kind::Union(branches)) }, depth + 1)
    }
}

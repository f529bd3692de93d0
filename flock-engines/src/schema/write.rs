//! From [`Shape`] to the JSON Schema that a provider is sent.

use serde_json::{Map, Value, json};

use super::dialect::Size;
use super::{Definition, Dialect, Field, Kind, Presence, Shape, join, restate, type_of};

const ANY_VALUE: &str = "Any value. Write an object or a list as JSON text inside a string.";

/// The strict schema in a provider's dialect, or `None` if that cannot express it.
pub(crate) fn write(shape: &Shape, definitions: &[Definition], dialect: Dialect) -> Option<Value> {
    let size = Size { recursive: !definitions.is_empty(), ..Size::default() };
    let mut writer = Writer { definitions, dialect, is_strict: true, size };
    let schema = writer.root(shape);
    dialect.accepts(&writer.size).then_some(schema)
}

/// A schema that only describes, as that of a tool does. It can have optional fields, free keys and any value.
pub(super) fn describe(shape: &Shape, definitions: &[Definition], dialect: Dialect) -> Value {
    Writer { definitions, dialect, is_strict: false, size: Size::default() }.root(shape)
}

struct Writer<'a> {
    definitions: &'a [Definition],
    dialect: Dialect,
    is_strict: bool,
    size: Size,
}

impl Writer<'_> {
    fn root(&mut self, shape: &Shape) -> Value {
        let (mut schema, definitions) = (self.schema(shape, 0), self.definitions);
        if !definitions.is_empty() && self.has_references() {
            let written = definitions.iter().map(|known| (known.name.clone(), self.schema(&known.shape, 0)));
            schema["$defs"] = Value::Object(written.collect());
        }
        schema
    }

    fn has_references(&self) -> bool {
        self.is_strict || self.dialect.takes_references_in_tools()
    }

    fn schema(&mut self, shape: &Shape, depth: usize) -> Value {
        let mut remark = "";
        let mut schema = match &shape.kind {
            Kind::Scalar(name) => json!({ "type": name }),
            Kind::Any if self.is_strict => {
                self.size.unions += 1;
                remark = ANY_VALUE;
                json!({ "anyOf": (["string", "number", "boolean", "null"].map(|name| json!({ "type": name }))) })
            }
            Kind::Any => json!({}),
            Kind::Choice(values) => {
                self.size.choices += values.len();
                json!({ "type": values.first().map(type_of), "enum": values })
            }
            Kind::List(item) => json!({ "type": "array", "items": self.schema(item, depth + 1) }),
            Kind::Map(entry) if self.is_strict => {
                json!({ "type": "array", "items": self.object(&entry[..], depth + 1) })
            }
            Kind::Map(entry) => {
                json!({ "type": "object", "additionalProperties": self.schema(&entry[1].shape, depth) })
            }
            Kind::Object(fields) | Kind::Tuple(fields) if self.is_strict => self.object(fields, depth),
            Kind::Object(fields) | Kind::Tuple(fields) => self.open_object(fields, depth),
            Kind::Union(branches) => {
                self.size.unions += 1;
                json!({ "anyOf": branches.iter().map(|branch| self.schema(branch, depth)).collect::<Value>() })
            }
            Kind::Recursive(position) if self.has_references() => {
                json!({ "$ref": format!("#/$defs/{}", self.definitions[*position].name) })
            }
            Kind::Recursive(_) => {
                remark = "It has the form of the value that holds it.";
                json!({})
            }
        };
        // The bounds of a map are kept as those of its list of entries, which only a strict schema has.
        let takes_rules = self.is_strict || !matches!(shape.kind, Kind::Map(_));
        if let Some(type_name) = schema["type"].as_str().filter(|_| takes_rules).map(str::to_owned) {
            for (keyword, value) in &shape.rules {
                if let Some(value) = self.dialect.spell(&type_name, keyword, value) {
                    schema[keyword] = value;
                }
            }
        }
        let description = join(&restate(shape, |keyword| schema.get(keyword).is_none()), remark);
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

    fn open_object(&mut self, fields: &[Field], depth: usize) -> Value {
        let mut schema = json!({ "type": "object", "properties": {} });
        for Field { name, shape, presence } in fields {
            match (presence, &shape.kind) {
                (Presence::Spread, Kind::Map(entry)) => {
                    schema["additionalProperties"] = self.schema(&entry[1].shape, depth);
                }
                _ => schema["properties"][name] = self.schema(shape, depth),
            }
        }
        let required = fields.iter().filter(|field| field.presence == Presence::Required);
        let required: Vec<_> = required.map(|field| field.name.as_str()).collect();
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    }

    fn field(&mut self, field: &Field, depth: usize) -> Value {
        if field.presence != Presence::Defaulted || field.shape.kind == Kind::Any {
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

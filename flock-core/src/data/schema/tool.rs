//! A workflow as a tool, for a model or for an MCP client: its inputs as arguments, and its outputs as a result.
//!
//! Both must be JSON objects, which a Flock type need not be.

use heck::ToSnakeCase;
use serde_json::{Map, Value, json};

use crate::data::types::TypeInfo;
use crate::data::types::shape::add_definition;
use crate::{AnyArtifact, Result};

/// The one argument of a tool whose input type is not an object with named fields.
const WRAPPER: &str = "value";

/// An input type of a workflow, as the arguments of a tool.
#[derive(Clone, Debug)]
pub struct ToolInput {
    info: &'static TypeInfo,
    form: Form,
    description: String,
    schema: Value,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    /// The arguments are the fields of the type.
    Fields,
    /// A unit struct takes no arguments.
    Unit,
    /// The value is the argument [`WRAPPER`].
    Wrapped,
}

impl ToolInput {
    /// Describes the tool that takes this type.
    pub fn new(info: &'static TypeInfo) -> Self {
        let mut own = info.schema();
        let description = own["description"].as_str().unwrap_or_default().to_owned();
        // Providers take neither alternatives nor free keys at the top of a tool's schema.
        let has_alternatives = ["oneOf", "anyOf", "allOf", "$ref"].iter().any(|keyword| own.get(keyword).is_some());
        let is_map = own.get("properties").is_none() && own.get("additionalProperties").is_some_and(|it| it != false);
        let (form, schema) = match own["type"].as_str() {
            Some("object") if !has_alternatives && !is_map => {
                strip_header(&mut own);
                if own.get("properties").is_none() {
                    own["properties"] = json!({});
                }
                (Form::Fields, own)
            }
            Some("null") => (Form::Unit, object_schema(Map::new(), Map::new())),
            _ => {
                let mut definitions = Map::new();
                let properties = Map::from_iter([(WRAPPER.to_owned(), embed(info, &mut definitions))]);
                (Form::Wrapped, object_schema(properties, definitions))
            }
        };
        Self { info, form, description, schema }
    }

    /// The input type.
    pub fn info(&self) -> &'static TypeInfo {
        self.info
    }

    /// The name of the type in snake case.
    pub fn name(&self) -> String {
        self.info.name.to_snake_case()
    }

    /// The doc comment of the type.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// The JSON of the input that `arguments` stand for. It has yet to be checked against its type.
    pub fn value_in(&self, arguments: Value) -> Result<Value, String> {
        let Value::Object(mut arguments) = arguments else { return Err("the arguments are not an object".to_owned()) };
        let value = match self.form {
            Form::Fields => return Ok(arguments.into()),
            Form::Unit => Value::Null,
            Form::Wrapped => arguments.remove(WRAPPER).ok_or_else(|| format!("the argument `{WRAPPER}` is missing"))?,
        };
        arguments.keys().next().map_or(Ok(value), |unknown| Err(format!("there is no argument `{unknown}`")))
    }
}

/// The JSON Schema of what [`tool_result`] gives.
pub fn tool_result_schema(types: &[&TypeInfo]) -> Value {
    let mut definitions = Map::new();
    let list =
        |info: &&TypeInfo| (info.name.to_owned(), json!({ "type": "array", "items": embed(info, &mut definitions) }));
    let properties = types.iter().map(list).collect();
    object_schema(properties, definitions)
}

/// The outputs of one call: under the name of each of `types`, the list of its values.
pub fn tool_result(types: &[&TypeInfo], outputs: &[AnyArtifact]) -> Result<Value> {
    let list = |info: &&TypeInfo| {
        let of_type = outputs.iter().filter(|output| output.type_name() == info.name);
        Ok((info.name, of_type.map(AnyArtifact::to_json).collect::<Result<Value>>()?))
    };
    types.iter().map(list).collect()
}

/// All of `properties` are required.
fn object_schema(properties: Map<String, Value>, definitions: Map<String, Value>) -> Value {
    let required = Value::from_iter(properties.keys().cloned());
    let mut schema = json!({ "type": "object", "properties": properties, "required": required });
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    schema
}

/// The schema of a type within another, which has `definitions` as its `$defs`. It is written in place unless something
/// refers to it, as a recursive type does.
fn embed(info: &TypeInfo, definitions: &mut Map<String, Value>) -> Value {
    let reference = add_definition(info, definitions);
    if definitions.values().any(|schema| refers_to(schema, &reference)) {
        return json!({ "$ref": reference });
    }
    let mut schema = definitions.shift_remove(info.name).unwrap_or_default();
    strip_header(&mut schema);
    schema
}

fn refers_to(schema: &Value, reference: &str) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(|item| refers_to(item, reference)),
        Value::Object(keywords) => {
            schema["$ref"] == reference || keywords.values().any(|part| refers_to(part, reference))
        }
        _ => false,
    }
}

fn strip_header(schema: &mut Value) {
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "title"));
    }
}

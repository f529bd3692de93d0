//! The tools of a flock: one for each input type.

use std::sync::Arc;

use flock_core::unstable::Access;
use flock_core::unstable::schema::{ToolInput, legal_name, tool_result_schema};
use flock_core::unstable::spec::TypeInfo;
use rmcp::model::{JsonObject, Tool};
use serde_json::Value;

pub(super) struct Tools {
    tools: Vec<(Tool, ToolInput)>,
    pub(super) outputs: Vec<&'static TypeInfo>,
}

impl Tools {
    pub(super) fn of(flock: &Access) -> Self {
        let outputs = flock.outputs();
        let mut output_schema = tool_result_schema(&outputs);
        remove_number_formats(&mut output_schema);
        let output_schema = to_object(&output_schema);
        let mut tools = Vec::<(Tool, ToolInput)>::new();
        for input in flock.inputs().into_iter().map(ToolInput::new) {
            // Clients pass the name on to a model's provider, and those allow less than the protocol does.
            let name = legal_name(&input.name(), |name| tools.iter().any(|(tool, _)| tool.name == name));
            let tool = Tool::new(name, describe(&input, &outputs), to_object(input.schema()))
                .with_title(input.info().name())
                .with_raw_output_schema(output_schema.clone());
            tools.push((tool, input));
        }
        Self { tools, outputs }
    }

    pub(super) fn list(&self) -> Vec<Tool> {
        self.tools.iter().map(|(tool, _)| tool.clone()).collect()
    }

    pub(super) fn input_of(&self, name: &str) -> Option<&ToolInput> {
        self.tools.iter().find(|(tool, _)| tool.name == name).map(|(_, input)| input)
    }
}

fn describe(input: &ToolInput, outputs: &[&TypeInfo]) -> String {
    if !input.description().is_empty() {
        return input.description().to_owned();
    }
    let names: Vec<_> = outputs.iter().map(|info| info.name()).collect();
    let given = if names.is_empty() { "nothing".to_owned() } else { names.join(", ") };
    format!("Takes one {}, and gives {given}.", input.info().name())
}

/// JSON Schema has no format such as `uint32`, and a client that checks results against the schema warns of each.
fn remove_number_formats(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(remove_number_formats),
        Value::Object(keywords) => {
            let is_numeric = |name: &str| ["int", "uint", "float", "double"].iter().any(|it| name.starts_with(it));
            if keywords.get("format").and_then(Value::as_str).is_some_and(is_numeric) {
                keywords.shift_remove("format");
            }
            keywords.values_mut().for_each(remove_number_formats);
        }
        _ => {}
    }
}

fn to_object(schema: &Value) -> Arc<JsonObject> {
    Arc::new(schema.as_object().cloned().unwrap_or_default())
}

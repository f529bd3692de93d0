//! Bodies that the server takes from this caller as they stand.

use std::collections::{BTreeMap, HashMap};

use flock_core::unstable::Access;
use flock_core::unstable::spec::{GateSpec, Take, TypeInfo};
use serde_json::{Map, Value, json};

use super::SCHEMAS;

const SQL: &str = "SELECT name, count(*) AS spans, avg(duration_ms) AS mean_ms FROM spans GROUP BY name";

/// One body.
struct Example {
    name: String,
    /// `None` if it needs a value of a type that has no sample.
    body: Option<Value>,
    /// What the route's path must name for it.
    segment: Option<String>,
}

impl Example {
    fn new(name: impl Into<String>, body: Option<Value>) -> Self {
        Self { name: name.into(), body, segment: None }
    }
}

pub(super) struct Examples<'a> {
    caller: &'a Access,
    schemas: &'a BTreeMap<String, Value>,
    /// By the name of their type.
    samples: HashMap<&'static str, Option<Value>>,
}

impl<'a> Examples<'a> {
    pub(super) fn new(caller: &'a Access, schemas: &'a BTreeMap<String, Value>) -> Self {
        Self { caller, schemas, samples: HashMap::new() }
    }

    /// An example of the path's parameter has the name of the body that it goes with.
    pub(super) fn add_to(&mut self, path: &str, operation: &mut Value) {
        let target = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
        let Some(schema) = target.and_then(|target| target.strip_prefix(SCHEMAS)) else { return };
        let mut lacking = Vec::new();
        for Example { name, body, segment } in self.of(path, schema) {
            let Some(body) = body else {
                lacking.push(name);
                continue;
            };
            if let Some(segment) = segment {
                operation["parameters"][0]["examples"][&name]["value"] = segment.into();
            }
            operation["requestBody"]["content"]["application/json"]["examples"][name]["value"] = body;
        }
        if !lacking.is_empty() {
            let note = format!("No valid example could be made up for: {}.", lacking.join(", "));
            operation["requestBody"]["description"] = note.into();
        }
    }

    fn of(&mut self, path: &str, schema: &str) -> Vec<Example> {
        match schema {
            "Publication" | "AwaitedPublication" => self.publications(),
            "Invocation" => self.invocations(),
            "Answer" if path.contains("/missing-inputs/") => {
                self.caller.types().into_iter().filter(|info| self.caller.is_input(info)).map(answer).collect()
            }
            "Answer" => self.caller.answer_types().into_iter().map(answer).collect(),
            "TraceQuery" => vec![Example::new("Spans by name", Some(json!({ "sql": SQL })))],
            _ => vec![Example::new("Defaults", self.schemas.get(schema).and_then(defaults))],
        }
    }

    fn typed_value(&mut self, info: &'static TypeInfo) -> Option<Value> {
        let payload = self.samples.entry(info.name()).or_insert_with(|| Access::sample(info)).as_ref()?;
        Some(json!({ "type": info.name(), "payload": payload }))
    }

    fn publications(&mut self) -> Vec<Example> {
        let caller = self.caller;
        // What no agent takes from the caller's tenant needs a visibility, and an example must not widen that.
        let may_publish = |info: &&TypeInfo| caller.is_input(info) && caller.default_visibility(info).is_ok();
        let inputs = caller.types().into_iter().filter(may_publish);
        inputs.map(|info| Example::new(info.name(), self.typed_value(info))).collect()
    }

    fn invocations(&mut self) -> Vec<Example> {
        let (caller, mut examples) = (self.caller, Vec::new());
        let may_fill =
            |gate: &&GateSpec| caller.is_unrestricted() || gate.slots.iter().all(|it| caller.is_input(it.info));
        for agent in caller.outer_agents() {
            let mut add = |name, inputs: Option<Vec<Value>>| {
                let body = inputs.map(|inputs| json!({ "inputs": inputs, "publish_outputs": false }));
                examples.push(Example { name, body, segment: Some(agent.name.to_owned()) });
            };
            if agent.gates.is_empty() {
                add(agent.name.to_owned(), Some(Vec::new()));
            }
            for (nth, gate) in agent.gates.iter().enumerate().filter(|(_, gate)| may_fill(gate)) {
                let name = if nth == 0 { agent.name.to_owned() } else { format!("{}, gate {}", agent.name, nth + 1) };
                add(name, self.inputs_of(gate));
            }
        }
        examples
    }

    fn inputs_of(&mut self, gate: &GateSpec) -> Option<Vec<Value>> {
        let mut inputs = Vec::new();
        for slot in gate.slots {
            let count = if let Take::Count(count) = slot.take { count } else { 1 };
            inputs.extend(std::iter::repeat_n(self.typed_value(slot.info)?, count));
        }
        Some(inputs)
    }
}

fn answer(info: &TypeInfo) -> Example {
    Example::new(info.name(), Access::sample_answer(info).map(|payload| json!({ "payload": payload })))
}

/// Every field as if it were left out, unless one is required.
fn defaults(schema: &Value) -> Option<Value> {
    let fields = schema["properties"].as_object().filter(|_| schema["required"].get(0).is_none())?;
    Some(Map::from_iter(fields.iter().map(|(name, field)| (name.clone(), field["default"].clone()))).into())
}

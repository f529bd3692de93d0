//! The OpenAPI document, made from the same table as the routes.

mod examples;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::routing::{self, MethodRouter};
use flock_core::unstable::Access;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use self::examples::Examples;
use crate::overridable::overridable;
use crate::python::constants::IDEMPOTENCY_HEADER;
use crate::refusal::Refusal;
use crate::server::Shared;
use crate::traceparent;

const SCHEMAS: &str = "#/components/schemas/";

type Describe = fn(&mut SchemaGenerator) -> Schema;

pub(crate) struct Operation {
    method: &'static str,
    path: &'static str,
    summary: &'static str,
    route: MethodRouter<Arc<Shared>>,
    query: Option<Describe>,
    body: Option<Describe>,
    /// `None` for text of `media_type`.
    reply: Option<Describe>,
    media_type: &'static str,
}

impl Operation {
    pub(crate) fn get<T: 'static>(
        path: &'static str,
        summary: &'static str,
        handler: impl Handler<T, Arc<Shared>>,
    ) -> Self {
        Self::new("get", path, summary, routing::get(handler))
    }

    pub(crate) fn post<T: 'static>(
        path: &'static str,
        summary: &'static str,
        handler: impl Handler<T, Arc<Shared>>,
    ) -> Self {
        Self::new("post", path, summary, routing::post(handler))
    }

    fn new(method: &'static str, path: &'static str, summary: &'static str, route: MethodRouter<Arc<Shared>>) -> Self {
        Self { method, path, summary, route, query: None, body: None, reply: None, media_type: "text/plain" }
    }

    pub(crate) fn media_type(self, media_type: &'static str) -> Self {
        Self { media_type, ..self }
    }

    pub(crate) fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    pub(crate) fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub(crate) fn reply<T: JsonSchema>(self) -> Self {
        Self { reply: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub(crate) fn router(operations: Vec<Self>) -> Router<Arc<Shared>> {
        let mut by_path = BTreeMap::<_, MethodRouter<_>>::new();
        for Self { path, route, .. } in operations {
            let other_methods = by_path.remove(path).unwrap_or_default();
            by_path.insert(path, other_methods.merge(route));
        }
        by_path.into_iter().fold(Router::new(), |router, (path, route)| router.route(path, overridable(route)))
    }

    fn describe(&self, requests: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Value {
        let in_path = self.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<_> = in_path
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
            .collect();
        let mut query = self.query.map(|describe| describe(requests).to_value()).unwrap_or_default();
        for (name, schema) in query["properties"].as_object_mut().into_iter().flatten() {
            // A query string has no null, only absence.
            if let Some(first) = schema["type"].get(0).cloned() {
                schema["type"] = first;
            }
            let Some(schema) = schema.as_object_mut() else { continue };
            schema.retain(|_, value| !value.is_null());
            let description = schema.remove("description").unwrap_or("".into());
            parameters.push(json!({ "name": name, "in": "query", "description": description, "schema": schema }));
        }
        if self.method == "post" {
            let description = "A request that is sent again with the same key gets the first reply.";
            let schema = json!({ "type": "string", "minLength": 1, "maxLength": 512 });
            parameters.push(
                json!({ "name": IDEMPOTENCY_HEADER, "in": "header", "description": description, "schema": schema }),
            );
            let description = "The W3C trace context to continue. An invalid one is ignored.";
            let schema = json!({ "type": "string" });
            parameters.push(
                json!({ "name": traceparent::HEADER, "in": "header", "description": description, "schema": schema }),
            );
        }
        let as_json = |schema: Schema| json!({ "application/json": { "schema": schema } });
        let success = self.reply.map_or(json!({ self.media_type: {} }), |describe| as_json(describe(replies)));
        let refusal = json!({ "description": "Refused", "content": as_json(replies.subschema_for::<Refusal>()) });
        let words = self.path.trim_start_matches("/api/v1").split(['/', '-', '{', '}']).filter(|word| !word.is_empty());
        let mut operation = json!({
            "operationId": words.clone().fold(self.method.to_owned(), |id, word| format!("{id}_{word}")),
            "tags": Vec::from_iter(words.take(1)),
            "summary": self.summary,
            "parameters": parameters,
            "responses": { "200": { "description": "Done", "content": success }, "4XX": refusal, "503": refusal },
        });
        if let Some(describe) = self.body {
            operation["requestBody"] = json!({ "content": as_json(describe(requests)) });
        }
        operation
    }
}

pub(crate) fn document(operations: impl Iterator<Item = Operation>, caller: &Access) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = SCHEMAS.into());
    let (mut requests, mut replies) = (settings.clone().into_generator(), settings.for_serialize().into_generator());
    let mut paths = json!({});
    for operation in operations {
        paths[operation.path][operation.method] = operation.describe(&mut requests, &mut replies);
    }
    let agents: Vec<_> = caller.outer_agents().map(|agent| agent.name).collect();
    paths["/api/v1/agents/{name}/run"]["post"]["parameters"][0]["schema"]["enum"] = json!(agents);
    // Of a type that goes both ways, the form in requests allows the one in replies.
    let mut schemas: BTreeMap<_, _> = replies.take_definitions(true).into_iter().collect();
    schemas.extend(requests.take_definitions(true));

    let (mut inputs, mut all) = (Vec::new(), Vec::new());
    for info in caller.types() {
        let legal = |c: char| {
            if c.is_ascii_alphanumeric() || "._".contains(c) { c.into() } else { format!("-{:x}-", c as u32) }
        };
        let name = format!("payload.{}", info.name().chars().map(legal).collect::<String>());
        let (place, mut schema) = (format!("{SCHEMAS}{name}"), info.schema());
        schema.as_object_mut().map(|schema| schema.remove("$schema"));
        move_references(&mut schema, &place);
        schemas.insert(name, schema);
        let properties = json!({ "type": { "const": info.name() }, "payload": { "$ref": place } });
        let branch = json!({ "title": info.name(), "properties": properties, "required": ["type", "payload"] });
        inputs.extend(caller.is_input(info).then(|| branch.clone()));
        all.push(branch);
    }
    for (name, branches) in [("Publication", &inputs), ("AwaitedPublication", &inputs), ("TypedValue", &all)] {
        if let Some(schema) = schemas.get_mut(name).filter(|_| !branches.is_empty()) {
            schema["oneOf"] = json!(branches);
        }
    }
    let mut examples = Examples::new(caller, &schemas);
    for (path, methods) in paths.as_object_mut().into_iter().flatten() {
        methods.get_mut("post").into_iter().for_each(|operation| examples.add_to(path, operation));
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": caller.workflow().map_or("Flock", |workflow| workflow.name), "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": "." }],
        "security": [{ "token": [] }, {}],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": Map::from_iter(schemas),
        },
    })
}

/// A type's references start at its own root, which is now at `place`.
fn move_references(schema: &mut Value, place: &str) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| move_references(item, place)),
        Value::Object(fields) => {
            if let Some(Value::String(target)) = fields.get_mut("$ref")
                && let Some(within) = target.strip_prefix('#')
            {
                *target = format!("{place}{within}");
            }
            fields.values_mut().for_each(|field| move_references(field, place));
        }
        _ => {}
    }
}

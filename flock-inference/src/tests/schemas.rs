//! Schemas as schemars writes them, each with a check that does not rely on the grammar.
#![allow(dead_code, reason = "the types are only parsed into")]

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv6Addr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) struct Case {
    pub(crate) schema: Value,
    pub(crate) check: fn(&str) -> bool,
}

#[derive(Deserialize)]
enum Expression {
    Add(Box<Expression>, Box<Expression>),
    Number(u8),
}

#[derive(Deserialize)]
#[serde(tag = "kind", deny_unknown_fields)]
enum Shape {
    Circle { radius: f64 },
    Point,
}

#[derive(Deserialize)]
struct Drawing {
    id: u32,
    #[serde(flatten)]
    shape: Shape,
}

#[derive(Deserialize)]
struct Report {
    summary: String,
    file: String,
    score: f64,
    tags: BTreeSet<String>,
    lines: BTreeMap<u128, Option<i32>>,
    host: Ipv6Addr,
}

fn parse<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_str(text).ok()
}

fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    json!({ "type": "object", "properties": properties, "required": required })
}

pub(crate) fn cases() -> Vec<Case> {
    let expression = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "oneOf": [
            object(json!({ "Add": {
                "type": "array", "minItems": 2, "maxItems": 2,
                "prefixItems": [{ "$ref": "#", "description": "left" }, { "$ref": "#" }],
            }})),
            object(json!({ "Number": { "type": "integer", "format": "uint8", "minimum": 0 } })),
        ],
    });

    let mut circle = object(json!({ "kind": { "type": "string", "const": "Circle" } }));
    circle["$ref"] = json!("#/$defs/Circle");
    let mut drawing = object(json!({ "id": { "type": "integer", "format": "uint32", "minimum": 0 } }));
    drawing["oneOf"] = json!([circle, object(json!({ "kind": { "type": "string", "const": "Point" } }))]);
    drawing["$defs"] = json!({ "Circle": object(json!({ "radius": { "type": "number", "format": "double" } })) });

    let report = object(json!({
        "summary": { "type": "string", "minLength": 5, "maxLength": 30 },
        "file": { "type": "string", "pattern": "\\d\\.rs$" },
        "score": { "type": "number", "format": "double", "exclusiveMinimum": 0.0, "maximum": 1.0 },
        "tags": { "type": "array", "items": { "type": "string" }, "uniqueItems": true, "minItems": 1 },
        "lines": {
            "type": "object", "additionalProperties": false,
            "patternProperties": { "^[1-9]\\d{0,8}$": { "type": ["integer", "null"], "format": "int32" } },
        },
        "host": { "type": "string", "format": "ipv6" },
    }));
    let report_is_valid = |text: &str| {
        parse(text).is_some_and(|Report { summary, file, score, tags, .. }| {
            (5..=30).contains(&summary.chars().count())
                && file.ends_with(".rs")
                && (score > 0.0 && score <= 1.0)
                && !tags.is_empty()
        })
    };

    vec![
        Case { schema: expression, check: |text| parse::<Expression>(text).is_some() },
        Case { schema: drawing, check: |text| parse::<Drawing>(text).is_some() },
        Case { schema: report, check: report_is_valid },
        Case { schema: json!({ "type": "integer", "format": "int64" }), check: |text| parse::<i64>(text).is_some() },
        Case { schema: json!({ "type": "string" }), check: |text| parse::<String>(text).is_some() },
    ]
}

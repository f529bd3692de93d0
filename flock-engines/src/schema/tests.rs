use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Dialect::{Anthropic, Bare, Full, Gemini, Ollama, OpenAi};
use super::*;

const ANSWER: Reading = Reading::Answer(Decode::ObjectsAndLists);

fn shape_of<T: JsonSchema>() -> (Shape, Vec<Definition>) {
    let mut definitions = Vec::new();
    (read("shop.Root", schemars::schema_for!(T).as_value(), &mut definitions).unwrap(), definitions)
}

fn wire<T: JsonSchema>(dialect: Dialect) -> Option<Value> {
    let (shape, definitions) = shape_of::<T>();
    write(&shape, &definitions, dialect).inspect(assert_strict)
}

fn back<T: JsonSchema + DeserializeOwned>(written: Value) -> Result<T, String> {
    let (shape, definitions) = shape_of::<T>();
    serde_json::from_value(restore(written, &shape, &definitions, ANSWER)?).map_err(|error| error.to_string())
}

/// The rules on structure that all providers' strict modes share.
fn assert_strict(schema: &Value) {
    let keywords = schema.as_object().unwrap();
    for refused in ["oneOf", "allOf", "const", "prefixItems", "default", "$schema", "patternProperties"] {
        assert!(!keywords.contains_key(refused), "{refused} in {schema}");
    }
    assert_eq!(["type", "anyOf", "$ref"].iter().filter(|k| keywords.contains_key(**k)).count(), 1, "{schema}");
    assert!(!keywords.contains_key("$ref") || keywords.len() == 1, "{schema}");
    if schema["type"] == "object" {
        assert_eq!(schema["additionalProperties"], false);
        assert_eq!(schema["required"], json!(names(schema)));
    }
    let named = ["properties", "$defs"].into_iter().filter_map(|k| schema[k].as_object()).flat_map(|all| all.values());
    named.chain(schema["anyOf"].as_array().into_iter().flatten()).chain(keywords.get("items")).for_each(assert_strict);
}

fn names(object: &Value) -> Vec<&str> {
    object["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[derive(JsonSchema)]
#[allow(dead_code)]
struct Ruled {
    /// How many
    count: u16,
    #[schemars(url)]
    link: String,
    #[schemars(length(max = 80))]
    name: Option<String>,
    #[schemars(length(min = 2, max = 5000))]
    tags: BTreeSet<String>,
    #[schemars(range(min = 0.0, max = 1.0))]
    share: f64,
}

#[test]
fn a_rule_is_either_sent_or_restated() {
    let field = |dialect, name: &str| wire::<Ruled>(dialect).unwrap()["properties"][name].clone();
    let bounded = json!({ "type": "integer", "minimum": 0, "maximum": 65535, "description": "How many" });
    for dialect in [OpenAi, Gemini, Ollama] {
        assert_eq!(field(dialect, "count"), bounded);
        assert_eq!(field(dialect, "link"), json!({ "type": "string", "description": "In the format `uri`." }));
    }
    for dialect in [Anthropic, Bare] {
        let restated = json!({ "type": "integer", "description": "How many. At least 0. At most 65535." });
        assert_eq!(field(dialect, "count"), restated);
        assert_eq!(field(dialect, "tags")["description"], "At least 2 items. At most 5000 items. No item twice.");
    }
    assert_eq!(field(Anthropic, "link")["format"], "uri");
    assert_eq!(field(OpenAi, "name")["anyOf"][0], json!({ "type": "string", "description": "At most 80 characters." }));
    assert_eq!(field(Ollama, "name")["anyOf"][0], json!({ "type": "string", "maxLength": 80 }));
    assert_eq!(field(Ollama, "tags")["description"], "At most 5000 items. No item twice.");
    assert_eq!(field(Ollama, "share")["description"], "At least 0.0. At most 1.0.");
    assert_eq!(field(Full, "count")["format"], "uint16");
}

#[test]
fn only_a_pattern_that_every_server_reads_is_sent() {
    let sent = |pattern: &str| Ollama.spell("string", "pattern", &json!(pattern));
    assert_eq!(sent(r"^[A-Z\d]{2}-\d+(a|b)\.x$"), Some(json!(r"^[A-Z0-9]{2}-[0-9]+(a|b)\.x$")));
    for pattern in ["^[A-Z]", r"^\w+$", "^(?i)a$", "^.*$", "^[^a]$", "^a|b$", "^[[:alpha:]]$", r"^a\$", "^a+?$"] {
        assert_eq!(sent(pattern), None, "{pattern}");
    }
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
enum Level {
    /// Can wait.
    Low,
    /// Cannot.
    High,
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
enum Action {
    Stop,
    /// Go on.
    Move {
        #[serde(default)]
        speed: u8,
    },
    Pair(u8, Level),
}

#[test]
fn enums_become_enum_or_any_of() {
    let expected =
        json!({ "type": "string", "enum": ["Low", "High"], "description": "\"Low\": Can wait. \"High\": Cannot." });
    assert_eq!(wire::<Level>(OpenAi), Some(expected));
    assert_eq!(wire::<Action>(OpenAi).unwrap()["anyOf"][1]["description"], "Go on.");
    assert_eq!(back(json!({ "Move": { "speed": null } })), Ok(Action::Move { speed: 0 }));
    assert_eq!(back(json!({ "Pair": { "0": 1, "1": "high" } })), Ok(Action::Pair(1, Level::High)));
    assert_eq!(back(json!("Stop")), Ok(Action::Stop));
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Node {
    /// What is below.
    next: Option<Box<Node>>,
    /// The sum.
    sum: Box<Term>,
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(tag = "type")]
enum Term {
    Leaf {
        counts: BTreeMap<u8, u32>,
    },
    Not {
        /// What is negated.
        term: Box<Term>,
    },
    Nested(Node),
}

#[test]
fn recursion_keeps_descriptions_and_has_no_sibling_of_ref() {
    let schema = wire::<Node>(OpenAi).unwrap();
    assert_eq!(schema["properties"]["next"]["description"], "What is below.");
    assert_eq!(schema["properties"]["next"]["anyOf"][0], json!({ "$ref": "#/$defs/shop_Root" }));
    let not = &schema["$defs"]["Term"]["anyOf"][1];
    assert_eq!(names(not), ["type", "term"]);
    let term = json!({ "anyOf": [{ "$ref": "#/$defs/Term" }], "description": "What is negated." });
    assert_eq!(not["properties"]["term"], term);
    assert_eq!(names(&schema["$defs"]["Term"]["anyOf"][2]), ["type", "next", "sum"]);
    assert_eq!([Anthropic, Gemini, Bare].map(wire::<Node>), [None, None, None]);

    let leaf = json!({ "type": "Leaf", "counts": [{ "key": "1", "value": 2 }] });
    let written = json!({ "next": null, "sum": { "type": "Not", "term": { "type": "Not", "term": leaf } } });
    let (shape, definitions) = shape_of::<Node>();
    assert_eq!(
        restore(written, &shape, &definitions, ANSWER).unwrap()["sum"]["term"]["term"]["counts"],
        json!({ "1": 2 })
    );
}

#[derive(Debug, Default, Deserialize, JsonSchema, PartialEq)]
struct Awkward {
    title: String,
    r#type: Option<u8>,
    #[serde(default = "seven")]
    pattern: u8,
    items: BTreeMap<String, Vec<u32>>,
    anything: Value,
}

fn seven() -> u8 {
    7
}

#[test]
fn fields_named_like_keywords_keep_their_order() {
    for dialect in [OpenAi, Anthropic, Gemini, Ollama, Bare, Full] {
        assert_eq!(names(&wire::<Awkward>(dialect).unwrap()), ["title", "type", "pattern", "items", "anything"]);
    }
    let schema = wire::<Awkward>(Gemini).unwrap();
    assert_eq!(schema["propertyOrdering"], schema["required"]);
    assert_eq!(schema["properties"]["pattern"]["anyOf"][1], json!({ "type": "null" }));
    assert_eq!(names(&schema["properties"]["items"]["items"]), ["key", "value"]);
}

#[test]
fn nulls_entries_and_json_text_find_their_way_back() {
    let with =
        |items: Value| json!({ "title": "[1]", "type": null, "pattern": null, "items": items, "anything": "[2]" });
    let items = BTreeMap::from([("a".to_owned(), vec![1])]);
    let expected = Ok(Awkward { title: "[1]".into(), r#type: None, pattern: 7, items, anything: json!([2]) });
    assert_eq!(back(with(json!([{ "key": "a", "value": [1] }]))), expected);
    assert_eq!(back(with(json!({ "a": "[1]" }))), expected);
    assert_eq!(back(with(json!(r#"{"a": [1]}"#))), expected);
    assert!(back::<Awkward>(with(json!(json!(r#"{"a": [1]}"#).to_string()))).is_err(), "decoded twice");
    let twice = with(json!([{ "key": "a", "value": [1] }, { "key": "a", "value": [2] }]));
    assert_eq!(back::<Awkward>(twice), Err("`items`: the key \"a\" must appear only once".to_owned()));
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Flat<T> {
    id: u8,
    #[serde(flatten)]
    rest: T,
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(tag = "kind")]
enum Payment {
    Cash,
    Card { last: u16 },
}

#[test]
fn flattened_enums_and_maps_keep_all_their_fields() {
    assert_eq!(names(&wire::<Flat<Payment>>(OpenAi).unwrap()["anyOf"][1]), ["kind", "id", "last"]);
    assert_eq!(
        back(json!({ "kind": "Card", "id": 1, "last": 2 })),
        Ok(Flat { id: 1, rest: Payment::Card { last: 2 } })
    );
    assert_eq!(names(&wire::<Flat<BTreeMap<String, u8>>>(OpenAi).unwrap()), ["id", "other_fields"]);
    let rest = BTreeMap::from([("a".to_owned(), 2_u8)]);
    assert_eq!(back(json!({ "id": 1, "other_fields": [{ "key": "a", "value": 2 }] })), Ok(Flat { id: 1, rest }));
}

#[test]
fn a_schema_beyond_a_providers_limits_is_not_sent() {
    type Four<T> = (T, T, T, T);
    assert!(wire::<Four<Four<Option<u8>>>>(Anthropic).is_some());
    assert!(wire::<Option<Four<Four<Option<u8>>>>>(Anthropic).is_none());
    type Five<T> = (((((T,),),),),);
    assert!(wire::<Five<Five<u8>>>(OpenAi).is_some());
    assert!(wire::<Five<Five<(u8,)>>>(OpenAi).is_none());
}

#[test]
fn a_schema_that_cannot_be_read_is_refused() {
    for (schema, reason) in [
        (json!({ "properties": { "a": false } }), "no value"),
        (json!({ "enum": [] }), "without variants"),
        (json!({ "$ref": "other.json" }), "not part of it"),
        (json!({ "properties": { "a": { "type": "null" } }, "$ref": "#" }), "deeper"),
    ] {
        assert!(read("T", &schema, &mut Vec::new()).is_err_and(|error| error.contains(reason)), "{schema}");
    }
    let mut definitions = Vec::new();
    let own_alternative = read("T", &json!({ "$ref": "#" }), &mut definitions).unwrap();
    assert!(restore(json!(1), &own_alternative, &definitions, ANSWER).is_err());
}

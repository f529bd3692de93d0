//! Constrained decoding, with a scripted or random choice of tokens in place of a model.

use llguidance::toktrie::TokenizerEnv;

use super::*;
use crate::tests::schemas::{Case, cases};

/// A compiler whose vocabulary has one token for each byte, so that limits are in bytes.
fn compiler() -> GrammarCompiler {
    GrammarCompiler::new(ApproximateTokEnv::single_byte().tok_trie().clone()).unwrap()
}

/// The answer of a model that writes `wanted` for as long as it may.
fn scripted_answer(schema: &Value, limit: usize, wanted: &str) -> String {
    let mut answer = Answer::new(compiler().compile(schema).unwrap(), limit).unwrap();
    while !answer.is_finished() {
        let allowed = answer.allowed_tokens().unwrap();
        let wanted_byte = wanted.as_bytes().get(answer.tokens().len()).copied();
        let preferred = wanted_byte.into_iter().chain(*b"\"]}").map(u32::from);
        let choice = preferred.chain(allowed.iter()).find(|&token| allowed.is_allowed(token)).unwrap();
        answer.write(choice).unwrap();
    }
    answer.text().to_owned()
}

#[test]
fn a_model_that_chooses_at_random_still_ends_in_time() {
    let compiler = compiler();
    let mut random = fastrand::Rng::with_seed(7);
    for Case { schema, check } in cases() {
        for spare in [0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 200] {
            let grammar = compiler.compile(&schema).unwrap();
            let limit = grammar.min_tokens() + spare;
            let mut answer = Answer::new(grammar, limit).unwrap();
            while !answer.is_finished() {
                let allowed = answer.allowed_tokens().unwrap().to_list();
                answer.write(random.choice(allowed).unwrap()).unwrap();
            }
            assert!(answer.tokens().len() <= limit);
            assert!(check(answer.text()), "{} does not fit {schema}", answer.text());
        }
    }
}

#[test]
fn a_limit_below_the_shortest_document_is_refused() {
    let schema = json!({ "type": "object", "properties": { "a": { "type": "string" } }, "required": ["a"] });
    assert_eq!(scripted_answer(&schema, 9, r#"{"a": "long"}"#), r#"{"a": ""}"#);
    let refused = Answer::new(compiler().compile(&schema).unwrap(), 8);
    assert!(matches!(refused, Err(LocalError::LimitTooSmall { needed: 9, limit: 8 })));
}

#[test]
fn an_answer_that_fits_is_left_alone() {
    let wanted = r#"{"z": [1, 1, 1, -0.25], "a": {"é": "One, \"two\". Three."}}"#;
    let schema = json!({ "type": "object", "properties": {
        "z": { "type": "array", "items": { "type": "number", "format": "double" } },
        "a": { "type": "object", "additionalProperties": { "type": "string" } },
    }});
    assert_eq!(scripted_answer(&schema, 200, wanted), wanted);
}

#[test]
fn a_string_that_runs_out_of_room_ends_with_a_sentence() {
    let wanted = r#""The first sentence is here, and it is a rather long one. The second one would not fit at all.""#;
    let first = r#""The first sentence is here, and it is a rather long one.""#;
    assert_eq!(scripted_answer(&json!({ "type": "string" }), 80, wanted), first);
    assert_eq!(scripted_answer(&json!({ "type": "string", "maxLength": 70 }), 500, wanted), first);
}

#[test]
fn loops_are_ended() {
    assert!(scripted_answer(&json!({ "type": "string" }), 1000, &format!("\"{}", "and so on ".repeat(99))).len() < 150);
    let item = r#""the very same finding again""#;
    let list = scripted_answer(&json!({ "type": "array" }), 1000, &format!("[{}", format!("{item}, ").repeat(30)));
    assert_eq!(list, format!("[{item}, {item}]"));
}

#[test]
fn impossible_schemas_are_refused_with_a_reason() {
    let endless = json!({ "type": "object", "properties": { "next": { "$ref": "#" } }, "required": ["next"] });
    for schema in [
        json!(false),
        json!({ "type": "string", "pattern": "(?=a)b" }),
        json!({ "type": "integer", "minimum": 2, "maximum": 1 }),
        json!({ "$ref": "#/$defs/Missing" }),
        json!({ "allOf": [{ "$ref": "#" }] }),
        endless,
    ] {
        assert!(matches!(compiler().compile(&schema), Err(LocalError::Schema(_))), "{schema}");
    }
}

#[test]
fn adapting_drops_keywords_but_not_fields_named_like_them() {
    let schema = json!({ "title": "T", "properties": {
        "title": { "type": "array", "uniqueItems": true },
        "format": { "type": "integer", "format": "uint32", "minimum": 3 },
    }});
    let adapted = json!({ "additionalProperties": false, "properties": {
        "title": { "type": "array" },
        "format": { "type": "integer", "minimum": 3, "maximum": u32::MAX },
    }});
    assert_eq!(adapt::adapt(&schema).unwrap(), adapted);
}

//! Rules and doc comments reach the schema.

use std::collections::BTreeMap;

use flock::__private::serde;
use flock::prelude::*;
use flock::serde_json::{Value, json};

use super::{json_of, schema_of};

/// The schema of a field with this rule, without its `format`.
macro_rules! field {
    ($rule:meta, $type:ty, $value:expr) => {{
        #[flock_type]
        struct T {
            #[flock($rule)]
            f: $type,
        }
        let mut schema = schema_of(T { f: $value }).await["properties"]["f"].take();
        schema.as_object_mut().map(|object| object.remove("format"));
        schema
    }};
}

fn bounds(schema: &Value) -> Value {
    json!([schema["minimum"], schema["maximum"]])
}

#[tokio::test]
async fn range_gives_the_tighter_of_its_bounds_and_those_of_the_type() {
    const TENTH: f32 = 0.1;
    assert_eq!(field!(range(min = 1, max = 5), u8, 1), json!({"type": "integer", "minimum": 1, "maximum": 5}));
    assert_eq!(bounds(&field!(range(min = -5, max = 1000), u8, 1)), json!([0, 255]));
    assert_eq!(bounds(&field!(range(min = TENTH, max = 0.7), f32, 0.1)), json!([0.1, 0.7]));
    assert_eq!(bounds(&field!(range(max = f64::INFINITY), f64, 0.0)), json!([null, null]));
    assert_eq!(field!(range(min = -1), Option<i32>, None), json!({"type": ["integer", "null"], "minimum": -1}));
    assert_eq!(bounds(&field!(range(max = 9), Option<Vec<Vec<i64>>>, None)["items"]["items"]), json!([null, 9]));
}

#[tokio::test]
async fn length_and_pattern_use_the_keyword_that_fits_the_type() {
    assert_eq!(
        field!(length(min = 1, max = 3), String, "a".into()),
        json!({"type": "string", "minLength": 1, "maxLength": 3})
    );
    assert_eq!(field!(length(max = 3), Option<String>, None), json!({"type": ["string", "null"], "maxLength": 3}));
    let strings = field!(length(max = 3), Vec<String>, vec![]);
    assert_eq!(strings, json!({"type": "array", "items": {"type": "string"}, "maxItems": 3}));
    assert_eq!(field!(length(max = 3), BTreeMap<String, bool>, [].into())["maxProperties"], 3);
    let array = field!(length(min = 1, max = 3), [bool; 2], [true; 2]);
    assert_eq!((&array["minItems"], &array["maxItems"]), (&json!(2), &json!(2)));
    assert_eq!(field!(pattern = "^a", String, "a".into()), json!({"type": "string", "pattern": "^a"}));
    assert_eq!(field!(pattern = "^a", Vec<String>, vec![])["items"], json!({"type": "string", "pattern": "^a"}));
}

#[tokio::test]
async fn nested_types_newtypes_and_variants_keep_their_rules_and_descriptions() {
    /// From 0 to 1.
    #[flock_type]
    struct Score(#[flock(range(min = 0.0, max = 1.0))] f64);
    #[flock_type]
    enum Verdict {
        Reject {
            #[flock(length(min = 1))]
            reason: String,
        },
    }
    /// A review.
    #[flock_type]
    #[serde(rename_all = "camelCase")]
    struct Review {
        /// One line.
        #[flock(length(max = 80))]
        short_title: String,
        scores: Vec<Score>,
        verdict: Option<Verdict>,
    }
    let schema = schema_of(Review { short_title: String::new(), scores: vec![], verdict: None }).await;
    assert_eq!(schema["description"], "A review.");
    assert_eq!(
        schema["properties"]["shortTitle"],
        json!({"description": "One line.", "type": "string", "maxLength": 80})
    );
    assert_eq!(schema["$defs"]["Score"]["description"], "From 0 to 1.");
    assert_eq!(bounds(&schema["$defs"]["Score"]), json!([0.0, 1.0]));
    assert_eq!(schema.pointer("/$defs/Verdict/oneOf/0/properties/Reject/properties/reason/minLength"), Some(&json!(1)));
}

#[tokio::test]
async fn an_opaque_field_or_one_with_a_serde_module_allows_any_value() {
    #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
    #[serde(crate = "flock::__private::serde")]
    struct Foreign(u8);
    mod as_text {
        use super::serde::{Deserialize, Deserializer, Serializer, de::Error};

        pub(super) fn serialize<S: Serializer>(number: &u8, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_str(number)
        }

        pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
            String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
        }
    }
    #[flock_type]
    struct T {
        #[flock(opaque)]
        needed: Foreign,
        #[flock(opaque)]
        optional: Option<Foreign>,
        #[serde(with = "as_text")]
        text: u8,
    }
    let value = T { needed: Foreign(1), optional: None, text: 2 };
    assert_eq!(json_of(value.clone()).await, json!({"needed": 1, "optional": null, "text": "2"}));
    let schema = schema_of(value).await;
    assert_eq!(schema["properties"], json!({"needed": true, "optional": true, "text": true}));
    assert_eq!(schema["required"], json!(["needed", "text"]));
}

#[tokio::test]
async fn variants_keep_their_declared_order_whichever_have_doc_comments() {
    #[flock_type]
    enum Severity {
        Low,
        /// Customers notice.
        Medium,
        High,
        Other(String),
        Unknown,
    }
    let text = schema_of(Severity::Low).await.to_string();
    let places = ["Low", "Medium", "High", "Other", "Unknown"].map(|name| text.find(&format!("{name:?}")).unwrap());
    assert!(places.is_sorted() && text.matches("description").count() == 1, "{text}");
}

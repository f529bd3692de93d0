//! Nested types that need no `#[flock_type]`, which the check of the fields must accept without a warning.
#![deny(warnings, unused_qualifications)]

use std::marker::PhantomData;

use flock::__private::serde_json::json;
use flock::__private::{schemars, serde};
use flock::prelude::*;

use super::json_of;

/// Has neither serde's traits nor a schema.
#[derive(Clone, Debug, Default)]
struct Plain;

/// Has serde's traits, but no schema.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(crate = "serde")]
struct Schemaless(u8);

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(crate = "serde")]
#[schemars(crate = "schemars")]
struct ByHand(u8);

fn any_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    true.into()
}

#[tokio::test]
async fn a_field_needs_only_what_the_derives_ask_of_it() {
    #[flock_type]
    #[derive(Default)]
    struct Fields {
        by_hand: ByHand,
        #[serde(skip)]
        _skipped: Plain,
        #[serde(skip_serializing, skip_deserializing)]
        _skipped_twice: Plain,
        #[cfg_attr(test, serde(skip))]
        _skipped_in_tests: Plain,
        #[cfg(any())]
        absent: Missing,
        #[cfg_attr(test, cfg(any()))]
        absent_in_tests: Missing,
        #[flock(opaque)]
        opaque: Schemaless,
        #[schemars(with = "u8")]
        with: Schemaless,
        #[schemars(schema_with = "any_schema")]
        schema_with: Schemaless,
        marker: PhantomData<Plain>,
        empty: [Schemaless; 0],
    }
    let expected = json!({"by_hand": 0, "opaque": 0, "with": 0, "schema_with": 0, "marker": null, "empty": []});
    assert_eq!(json_of(Fields::default()).await, expected);
}

#[tokio::test]
async fn options_of_a_variant_or_of_the_type_apply_to_its_fields() {
    #[flock_type]
    enum Variants {
        #[serde(skip)]
        _Skipped(Plain),
        #[cfg(any())]
        Absent(Missing),
        #[schemars(with = "u8")]
        With(Schemaless),
    }
    assert_eq!(json_of(Variants::With(Schemaless(1))).await, json!({"With": 1}));

    #[flock_type]
    #[serde(from = "u8", into = "u8")]
    struct Converted(Plain);
    impl From<u8> for Converted {
        fn from(_: u8) -> Self {
            Self(Plain)
        }
    }
    impl From<Converted> for u8 {
        fn from(_: Converted) -> Self {
            7
        }
    }
    assert_eq!(json_of(Converted(Plain)).await, json!(7));
}

#[tokio::test]
async fn generic_and_recursive_types_need_no_more_bounds() {
    #[flock_type]
    struct Page<T> {
        items: Vec<T>,
        next: Option<Box<Self>>,
        cursor: ByHand,
    }
    type Children = Page<Tree>;

    #[flock_type]
    struct Tree(Children, Option<Box<Self>>);

    let tree = Tree(Page { items: Vec::new(), next: None, cursor: ByHand(1) }, None);
    assert_eq!(json_of(tree).await, json!([{"items": [], "next": null, "cursor": 1}, null]));
}

#[tokio::test]
async fn a_lint_that_is_allowed_on_a_field_stays_silent() {
    #[flock_type]
    struct Qualified(#[allow(unused_qualifications)] std::vec::Vec<ByHand>);

    assert_eq!(json_of(Qualified(vec![ByHand(1)])).await, json!([1]));
}

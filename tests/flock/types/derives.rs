//! The derives, and the options of the attribute.

use std::borrow::Cow;
use std::fmt;

use flock::__private::{schemars, serde};
use flock::prelude::*;
use flock::serde_json::{self, json};

use super::{json_of, publish, refusal, schema_of};

#[tokio::test]
async fn derives_below_the_attribute_are_merged_with_its_own() {
    #[flock_type]
    #[derive(
        Debug,
        Clone,
        Copy,
        Default,
        PartialEq,
        serde::Serialize,
        Clone,
        PartialEq,
        std::fmt::Debug,
        serde::Deserialize,
        schemars::JsonSchema,
    )]
    #[cfg_attr(test, derive(Debug, Eq))]
    enum Level {
        #[default]
        Low,
        High(#[flock(range(min = 1))] u8),
    }
    assert_eq!(format!("{:?}", Level::default()), "Low");
    assert_eq!(serde_json::from_value::<Level>(json_of(Level::High(1)).await).unwrap(), Level::High(1));
    assert_eq!(refusal(Level::High(0)).await, "invalid Level: `High`: must be at least 1");
}

#[test]
fn serde_does_what_it_would_without_the_attribute() {
    #[flock_type]
    #[derive(Default)]
    #[serde(default, deny_unknown_fields, tag = "is")]
    struct Grid {
        cells: [u8; Self::SIZE],
        inner: Option<Box<Self>>,
    }
    impl Grid {
        const SIZE: usize = 2;
    }
    #[flock_type]
    #[derive(Copy)]
    #[repr(C, packed)]
    struct Packed(u8, u32);
    #[flock_type]
    #[serde(try_from = "u32", into = "u32")]
    struct Byte(u8);
    impl TryFrom<u32> for Byte {
        type Error = std::num::TryFromIntError;

        fn try_from(number: u32) -> Result<Self, Self::Error> {
            number.try_into().map(Self)
        }
    }
    impl From<Byte> for u32 {
        fn from(byte: Byte) -> Self {
            byte.0.into()
        }
    }
    #[flock_type]
    #[repr(u8)]
    #[non_exhaustive]
    enum Code {
        Ok = 3,
        #[serde(other)]
        Other,
    }
    #[flock_type]
    #[serde(transparent)]
    struct All {
        parts: (Grid, Packed, Byte, Code, Option<Never>),
    }
    #[flock_type]
    enum Never {}

    let all: All = serde_json::from_value(json!([{}, [1, 2], 255, "new", null])).unwrap();
    let grid = json!({ "is": "Grid", "cells": [0, 0], "inner": null });
    assert_eq!(serde_json::to_value(all).unwrap(), json!([grid, [1, 2], 255, "Other", null]));
    assert!(serde_json::from_str::<Byte>("256").is_err());
    assert!(serde_json::from_str::<Grid>("1").unwrap_err().to_string().contains("expected struct Grid"));
}

#[tokio::test]
async fn no_derive_leaves_a_trait_to_the_user() {
    #[flock_type(no_derive(Debug, JsonSchema))]
    struct Password(#[flock(length(min = 8))] String);
    impl fmt::Debug for Password {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("***")
        }
    }
    impl schemars::JsonSchema for Password {
        fn schema_name() -> Cow<'static, str> {
            "Password".into()
        }

        fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
            schemars::json_schema!({"format": "password"})
        }
    }
    assert_eq!(format!("{:?}", Password("secret".into())), "***");
    assert_eq!(schema_of(Password("long enough".into())).await["format"], "password");
    assert_eq!(refusal(Password("secret".into())).await, "invalid Password: must have at least 8 characters");

    #[flock_type(no_derive(Serialize))]
    struct Broken;
    impl serde::Serialize for Broken {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("not written yet")
        }
    }
    assert_eq!(refusal(Broken).await, "invalid Broken: its `Serialize` panicked");
}

#[tokio::test]
async fn the_stored_name_is_the_bare_identifier_or_the_one_given() {
    mod shop {
        #[flock::flock_type]
        #[serde(rename = "Other")]
        pub(super) struct r#Order;

        #[flock::flock_type(name = "shop.Refund")]
        pub(super) struct Refund;
    }
    assert_eq!((shop::Order::NAME, shop::Refund::NAME), ("Order", "shop.Refund"));
    assert_eq!(publish(shop::Refund).await.unwrap().type_name(), "shop.Refund");
}

#[tokio::test]
async fn a_type_with_rules_serializes_as_one_without() {
    #[flock_type]
    #[derive(PartialEq)]
    #[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE", deny_unknown_fields)]
    struct Node {
        #[flock(length(min = 1))]
        node_name: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        children: Vec<Self>,
        #[serde(skip)]
        cache: u8,
        #[cfg(any())]
        #[flock(range(min = 1))]
        absent: Missing,
    }
    let node = |name: &str, children| Node { node_name: name.into(), children, cache: 1 };
    let expected = json!({"kind": "Node", "NODE_NAME": "a", "CHILDREN": [{"kind": "Node", "NODE_NAME": "b"}]});
    assert_eq!(json_of(node("a", vec![node("b", vec![])])).await, expected);
    let error = refusal(node("a", vec![node("", vec![])])).await;
    assert_eq!(error, "invalid Node: `CHILDREN[0].NODE_NAME`: must have at least 1 character");
}

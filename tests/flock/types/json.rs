//! What JSON cannot hold is refused, even by the memory store.

use std::collections::BTreeMap;

use flock::prelude::*;
use flock::serde_json::{self, Value, json};

use super::{json_of, publish, refusal};

macro_rules! wrap {
    ($type:ty, $value:expr) => {{
        #[flock_type]
        struct T {
            f: $type,
        }
        T { f: $value }
    }};
}

#[tokio::test]
async fn numbers_must_be_finite_and_fit_in_64_bits() {
    assert_eq!(refusal(wrap!(f64, f64::NAN)).await, "invalid T: `f`: must be a finite number");
    assert_eq!(refusal(wrap!(Option<f32>, Some(f32::INFINITY))).await, "invalid T: `f`: must be a finite number");
    assert_eq!(refusal(wrap!(Vec<f64>, vec![0.0, -f64::INFINITY])).await, "invalid T: `f[1]`: must be a finite number");
    assert_eq!(refusal(wrap!(u128, 1 << 64)).await, "invalid T: `f`: must fit in 64 bits");
    assert_eq!(refusal(wrap!(i128, i128::from(i64::MIN) - 1)).await, "invalid T: `f`: must fit in 64 bits");
    assert_eq!(json_of(wrap!(i128, u64::MAX.into())).await, json!({"f": u64::MAX}));
}

#[tokio::test]
async fn floats_are_written_with_the_digits_that_they_have() {
    let json = json_of(wrap!((f32, f64, f64), (0.9, 0.1 + 0.2, f64::MIN_POSITIVE))).await;
    assert_eq!(json.to_string(), r#"{"f":[0.9,0.30000000000000004,2.2250738585072014e-308]}"#);
}

#[tokio::test]
async fn keys_must_be_strings_numbers_or_plain_variants() {
    #[flock_type]
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Key {
        Plain,
        Holding(u8),
    }
    #[flock_type]
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Point {
        x: u8,
    }
    const BROKEN: &str = "invalid T: `f`: must have keys that are strings, numbers or plain enum variants";
    assert_eq!(refusal(wrap!(BTreeMap<Point, u8>, [(Point { x: 0 }, 0)].into())).await, BROKEN);
    assert_eq!(refusal(wrap!(BTreeMap<(u8, u8), u8>, [((0, 0), 0)].into())).await, BROKEN);
    assert_eq!(refusal(wrap!(BTreeMap<Option<u8>, u8>, [(None, 0)].into())).await, BROKEN);
    assert_eq!(refusal(wrap!(BTreeMap<Key, u8>, [(Key::Holding(0), 0)].into())).await, BROKEN);
    assert_eq!(json_of(wrap!(BTreeMap<Key, u8>, [(Key::Plain, 0)].into())).await, json!({"f": {"Plain": 0}}));
    assert_eq!(
        json_of(wrap!(BTreeMap<u128, u8>, [(1 << 64, 0)].into())).await,
        json!({"f": {"18446744073709551616": 0}})
    );
}

#[tokio::test]
async fn what_serde_itself_cannot_write_is_refused() {
    #[flock_type]
    #[serde(tag = "t")]
    enum Tagged {
        Number(u8),
    }
    let error = refusal(Tagged::Number(0)).await;
    assert_eq!(error, "invalid Tagged: cannot serialize tagged newtype variant Tagged::Number containing an integer");
}

#[tokio::test]
async fn a_hundred_levels_can_be_read_back_and_more_are_refused() {
    #[flock_type]
    struct Any(Value);
    let nested = |levels| Any((0..levels).fold(json!(0), |inner, _| Value::Array(vec![inner])));
    let json = json_of(nested(100)).await;
    assert_eq!(serde_json::from_str::<Value>(&json.to_string()).unwrap(), json);
    let path = "[0]".repeat(100);
    assert_eq!(
        refusal(nested(101)).await,
        format!("invalid Any: `{path}`: must not be nested more than 100 levels deep")
    );
}

/// A list whose `Drop` does not recurse, so that only Flock could overflow the stack.
macro_rules! chain {
    ($name:ident, $next:tt) => {{
        impl Drop for $name {
            fn drop(&mut self) {
                let mut next = self.$next.take();
                while let Some(mut link) = next {
                    next = link.$next.take();
                }
            }
        }
        |length| (1..length).fold($name { $next: None }, |next, _: u32| $name { $next: Some(Box::new(next)) })
    }};
}

#[tokio::test]
#[allow(clippy::init_numbered_fields)]
async fn very_deep_values_do_not_overflow_the_stack() {
    #[flock_type]
    struct Named {
        #[flock(validate = |_| Ok::<_, String>(()))]
        next: Option<Box<Named>>,
    }
    /// It adds no level to the JSON.
    #[flock_type]
    struct Bare(Option<Box<Bare>>);
    let (named, bare) = (chain!(Named, next), chain!(Bare, 0));
    publish(named(100)).await.unwrap();
    assert!(refusal(named(200_000)).await.ends_with("must not be nested more than 100 levels deep"));
    assert_eq!(refusal(bare(200_000)).await, "invalid Bare: must not be nested more than 100 levels deep");
}

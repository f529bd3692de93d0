//! Each field rule, at its ends, and where it is enforced.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;

use flock::prelude::*;
use flock::serde_json::{self, json};
use flock::{BoxError, Error, FailureKind};

use super::{json_of, publish, refusal};

/// Declares a type with one field, and checks values that pass and values that do not.
macro_rules! field {
    ($rule:meta, $type:ty, passes [$($good:expr),*], refuses [$($bad:expr => $error:literal),*]) => {{
        #[flock_type]
        struct T {
            #[flock($rule)]
            f: $type,
        }
        $(publish(T { f: $good }).await.unwrap();)*
        $(assert_eq!(refusal(T { f: $bad }).await, concat!("invalid T: ", $error));)*
    }};
}

#[tokio::test]
async fn range_includes_both_ends_at_the_precision_of_the_field() {
    const LIMIT: u16 = 300;
    field!(range(min = 1, max = 5), u8, passes [1, 5], refuses [
        0 => "`f`: must be between 1 and 5", 6 => "`f`: must be between 1 and 5"]);
    field!(range(min = -2), i64, passes [-2, i64::MAX], refuses [-3 => "`f`: must be at least -2"]);
    field!(range(max = 0.1), f32, passes [0.1], refuses [
        0.100_001 => "`f`: must be at most 0.1", f32::NAN => "`f`: must be at most 0.1"]);
    field!(range(min = 0, max = 1), f64, passes [-0.0, 1.0], refuses [1.0 + f64::EPSILON => "`f`: must be between 0 and 1"]);
    field!(range(min = 0.5), u8, passes [1], refuses [0 => "`f`: must be at least 0.5"]);
    field!(range(min = LIMIT, max = LIMIT), u64, passes [300], refuses [301 => "`f`: must be exactly 300"]);
    field!(range(max = 18_446_744_073_709_551_614), u64, passes [u64::MAX - 1], refuses [
        u64::MAX => "`f`: must be at most 18446744073709551614"]);
    field!(range(max = 9), NonZero<u8>, passes [NonZero::<u8>::MIN], refuses [NonZero::<u8>::MAX => "`f`: must be at most 9"]);
    field!(range(max = 9), Option<Box<u8>>, passes [None], refuses [Some(Box::new(10)) => "`f`: must be at most 9"]);
    field!(range(max = 9), Vec<[u8; 2]>, passes [vec![]], refuses [vec![[0, 9], [10, 0]] => "`f[1][0]`: must be at most 9"]);
}

#[tokio::test]
async fn length_counts_characters_or_items() {
    field!(length(min = 1, max = 3), String, passes ["a".into(), "日本語".into()], refuses [
        String::new() => "`f`: must have between 1 and 3 characters",
        "abcd".into() => "`f`: must have between 1 and 3 characters"]);
    field!(length(min = 1), Option<String>, passes [None], refuses [Some(String::new()) => "`f`: must have at least 1 character"]);
    field!(length(max = 1), Vec<String>, passes [vec!["long".into()]], refuses [vec![String::new(); 2] => "`f`: must have at most 1 item"]);
    field!(length(min = 2, max = 2), BTreeSet<u8>, passes [[1, 2].into()], refuses [[1].into() => "`f`: must have exactly 2 items"]);
    field!(length(min = 1), BTreeMap<u8, u8>, passes [[(1, 1)].into()], refuses [[].into() => "`f`: must have at least 1 item"]);
}

#[tokio::test]
async fn a_pattern_matches_anywhere_unless_it_is_anchored() {
    field!(pattern = "b+", String, passes ["abc".into()], refuses ["ac".into() => "`f`: must match the pattern `b+`"]);
    field!(pattern = r"^\p{Lu}$", String, passes ["É".into()], refuses ["É\n".into() => r"`f`: must match the pattern `^\p{Lu}$`"]);
    field!(pattern = "^a", Option<Vec<String>>, passes [None], refuses [
        Some(vec!["a".into(), "b".into()]) => "`f[1]`: must match the pattern `^a`"]);
}

#[tokio::test]
async fn a_validate_fn_gives_the_rule_and_may_panic_or_serialize() {
    fn even(number: &u8) -> Result<(), &'static str> {
        assert_ne!(*number, 13);
        if number.is_multiple_of(2) { Ok(()) } else { Err("`x`: must be even") }
    }
    field!(validate = even, u8, passes [2], refuses [3 => "`f`: `x`: must be even", 13 => "`f`: its `validate` fn panicked"]);

    #[flock_type]
    struct Inner(#[flock(range(max = 9))] u8);
    fn short(inner: &Inner) -> Result<(), String> {
        let text = serde_json::to_string(inner).unwrap();
        if text.len() < 3 { Ok(()) } else { Err(format!("{text} is too long")) }
    }
    field!(validate = short, Inner, passes [Inner(1)], refuses [
        Inner(100) => "`f`: 100 is too long", Inner(10) => "`f`: must be at most 9"]);
}

#[flock_type(name = "shop.Order")]
struct Order {
    #[flock(length(max = 4), pattern = "^[a-z]+$")]
    #[flock(validate = |code| if code == "none" { Err("is reserved") } else { Ok(()) })]
    code: String,
}

fn order(code: &str) -> Order {
    Order { code: code.into() }
}

#[tokio::test]
async fn every_rule_of_a_field_holds_and_the_error_has_its_parts() {
    assert_eq!(json_of(order("abcd")).await, json!({"code": "abcd"}));
    assert_eq!(refusal(order("abcde")).await, "invalid shop.Order: `code`: must have at most 4 characters");
    assert_eq!(refusal(order("A")).await, "invalid shop.Order: `code`: must match the pattern `^[a-z]+$`");
    let Err(Error::Invalid(error)) = publish(order("none")).await else { panic!("it was accepted") };
    assert_eq!((error.type_name(), error.path(), error.rule()), ("shop.Order", "code", "is reserved"));
    // Rules guard the blackboard, and leave the user's own use of serde alone.
    assert_eq!(serde_json::to_value(order("none")).unwrap(), json!({"code": "none"}));
}

#[tokio::test]
async fn self_means_the_type_in_a_rule_and_in_a_serde_attribute() {
    #[flock_type]
    struct Page {
        #[flock(range(min = 1, max = Self::MAX), validate = Self::lucky)]
        #[serde(skip_serializing_if = "Self::is_first")]
        number: u8,
    }
    impl Page {
        const MAX: u8 = 20;
        fn lucky(number: &u8) -> Result<(), &'static str> {
            if *number == 13 { Err("must not be 13") } else { Ok(()) }
        }
        fn is_first(number: &u8) -> bool {
            *number == 1
        }
    }
    assert_eq!(json_of(Page { number: 1 }).await, json!({}));
    assert_eq!(refusal(Page { number: 13 }).await, "invalid Page: `number`: must not be 13");
    assert_eq!(refusal(Page { number: 21 }).await, "invalid Page: `number`: must be between 1 and 20");
}

#[tokio::test]
async fn rules_hold_for_the_outputs_of_fns_and_engines_and_for_invoke() {
    #[flock_type]
    struct Wish(String);
    #[agent(consumes(Wish), publishes(Order))]
    async fn clerk(wish: &Wish) -> Order {
        order(&wish.0)
    }
    #[agent(consumes(Wish), publishes(Order))]
    struct Robot;
    #[agent(consumes(Order))]
    async fn packer(_order: &Order) {}
    async fn engine(request: EngineRequest) -> Result<EngineReply, BoxError> {
        let json = json!({"code": request.input::<Wish>()?.0});
        Ok(EngineReply::new().with_json(&request.contract().outputs()[0], &json)?)
    }
    const BROKEN: &str = "invalid shop.Order: `code`: is reserved";

    let flock = Flock::builder().agent(clerk).agent(Robot).agent(packer).engine(engine).build().await.unwrap();
    flock.publish(Wish("none".into())).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    let failures = failed.report().failures();
    assert_eq!((failures.len(), failures[0].kind()), (2, FailureKind::InvalidOutput));
    assert!(failures.iter().all(|failure| failure.to_string().contains(BROKEN)), "{failed}");

    assert!(flock.invoke(clerk, Wish("none".into())).await.unwrap_err().to_string().contains(BROKEN));
    assert!(flock.invoke(packer, order("none")).await.unwrap_err().to_string().contains(BROKEN));
    assert!(flock.publish_many([order("ok"), order("none")]).await.unwrap_err().to_string().contains(BROKEN));
    assert!(flock.get_by_type::<Order>().await.unwrap().is_empty());
}

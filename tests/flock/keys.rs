//! Join keys pair exactly if they are equal, however they serialise.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, FixedOffset};
use flock::prelude::*;
use flock::{Definition, FailureKind, Registry};
use rust_decimal::Decimal;
use serde_json::{Value, json};

#[flock_type]
struct Pair;

/// Offers every two of the values to a join, and holds what pairs against `==`.
macro_rules! pairs_like_eq {
    ($ty:ty, $values:expr) => {
        pairs_like_eq!($ty, $values, |it| &it.key)
    };
    ($ty:ty, $values:expr, |$it:ident| $key:expr) => {{
        #[flock_type]
        struct Left {
            #[flock(opaque)]
            key: $ty,
        }

        #[flock_type]
        struct Right {
            #[flock(opaque)]
            key: $ty,
        }

        #[agent(consumes(Left, Right, join(by = |$it| $key)), publishes(Pair))]
        async fn broker(_left: &Left, _right: &Right) -> Pair {
            Pair
        }

        let values: Vec<$ty> = $values.into_iter().collect();
        for (one, other) in values.iter().flat_map(|one| values.iter().map(move |other| (one, other))) {
            let flock = Flock::builder().agent(broker).build().await.unwrap();
            flock.publish(Left { key: Clone::clone(one) }).await.unwrap();
            flock.publish(Right { key: Clone::clone(other) }).await.unwrap();
            flock.run_until_idle().await.unwrap();
            let paired = !flock.get_by_type::<Pair>().await.unwrap().is_empty();
            assert_eq!(paired, one == other, "{one:?} and {other:?}");
        }
    }};
}

/// Each call gives another order of iteration.
fn set(size: u32) -> HashSet<u32> {
    (0..size).collect()
}

fn map(size: u32) -> HashMap<String, HashSet<u32>> {
    (0..size).map(|n| (n.to_string(), set(n))).collect()
}

const TIMES: [&str; 4] =
    ["2024-06-01T00:30:00.5+02:00", "2024-05-31T22:30:00.5Z", "2024-05-31T19:00:00.5-03:30", "2024-06-01T00:30:00.5Z"];

fn parsed<T: std::str::FromStr<Err: std::fmt::Debug>>(texts: &[&str]) -> Vec<T> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn sets_and_maps_pair_in_any_order_and_lists_do_not() {
    #[flock_type]
    #[derive(PartialEq)]
    #[serde(tag = "kind")]
    enum Basket {
        Loose { parts: HashSet<u32>, lines: Vec<u32> },
    }

    #[flock_type]
    #[derive(PartialEq)]
    struct Labels {
        id: u32,
        #[serde(flatten)]
        rest: HashMap<String, HashSet<u32>>,
    }

    pairs_like_eq!(HashSet<u32>, [set(30), set(30), set(31), set(0)]);
    pairs_like_eq!(HashMap<String, HashSet<u32>>, [map(20), map(20), map(21)]);
    pairs_like_eq!(Vec<u32>, [vec![1, 2], vec![2, 1], vec![1, 2, 2]]);
    pairs_like_eq!(
        (u8, Option<Arc<HashSet<u32>>>),
        [Some(30), Some(30), None].map(|it| (1, it.map(|n| set(n).into())))
    );
    pairs_like_eq!(Basket, [[1, 2], [1, 2], [2, 1]].map(|it| Basket::Loose { parts: set(30), lines: it.to_vec() }));
    pairs_like_eq!(Labels, [1, 1, 2].map(|id| Labels { id, rest: map(20) }));
    pairs_like_eq!(
        Value,
        [json!({ "a": 1, "b": [1, 2] }), json!({ "b": [1, 2], "a": 1 }), json!({ "a": 1, "b": [2, 1] })]
    );
}

#[tokio::test(start_paused = true)]
async fn an_instant_pairs_in_any_offset_and_a_string_only_with_itself() {
    #[flock_type]
    #[derive(PartialEq)]
    #[serde(transparent)]
    struct Departure(DateTime<FixedOffset>);

    let zones = [
        "2024-06-01T12:00+02:00[Europe/Paris]",
        "2024-06-01T11:00+01:00[Europe/London]",
        "2024-06-01T12:00+00:00[UTC]",
    ];
    pairs_like_eq!(DateTime<FixedOffset>, parsed(&TIMES));
    pairs_like_eq!(Departure, parsed(&TIMES).into_iter().map(Departure), |it| (&it.key, "by reference"));
    pairs_like_eq!(Box<jiff::Zoned>, parsed(&zones).into_iter().map(Box::new));
    pairs_like_eq!(String, parsed(&TIMES));
    pairs_like_eq!(String, parsed(&["1.5", "1.50", "a", "A", "a/b", "a//b"]), |it| it.key.as_str());
}

#[tokio::test(start_paused = true)]
async fn numbers_paths_and_options_pair_by_value() {
    pairs_like_eq!(f64, [0.0, -0.0, 0.1, -0.1]);
    pairs_like_eq!(i8, [1, -1], |it| f32::from(it.key) / 0.0);
    pairs_like_eq!(Decimal, parsed(&["1.5", "1.50", "15", "150", "0", "-0.00"]), |it| (&it.key, 1));
    pairs_like_eq!(PathBuf, parsed(&["a/b", "a//b/", "a/./b", "/a/b", "a/../a/b"]));
    pairs_like_eq!(u8, [0, 1, 2], |it| (it.key > 0).then_some((it.key > 1).then_some(7)));
}

#[flock_type]
struct Email(String);

impl PartialEq for Email {
    fn eq(&self, other: &Self) -> bool {
        self.0.trim().eq_ignore_ascii_case(other.0.trim())
    }
}

#[tokio::test(start_paused = true)]
async fn a_type_with_its_own_equality_pairs_by_that() {
    #[flock_type]
    struct Customer {
        id: u32,
        name: String,
        visits: Option<u32>,
    }

    impl PartialEq for Customer {
        fn eq(&self, other: &Self) -> bool {
            self.id == other.id
        }
    }

    let emails = || ["Ann@x.org", " ann@X.org", "bo@x.org", "É@x.org", "É@X.org", "é@x.org"].map(|it| Email(it.into()));
    pairs_like_eq!(Email, emails());
    pairs_like_eq!(Email, emails(), |it| it.key);
    pairs_like_eq!((Email, String), emails().into_iter().zip(parsed(&["A", "A", "A", "A", "a", "A"])));
    let customers = [(1, "Ann", None), (1, "Anne", Some(3)), (0, "Ann", None), (2, "Ann", None)];
    pairs_like_eq!(Customer, customers.map(|(id, name, visits)| Customer { id, name: name.into(), visits }));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_equals_nothing_is_a_failure() {
    #[agent(consumes(Email, Pair, join(by = |_| f64::NAN)))]
    async fn broker(_email: &Email, _pair: &Pair) {}

    let flock = Flock::builder().agent(broker).build().await.unwrap();
    flock.publish(Pair).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    let failure = &failed.report().failures()[0];
    assert_eq!(failure.kind(), FailureKind::Predicate);
    assert_eq!(failure.message(), "the join key of a Pair cannot be used: it has a NaN, which equals nothing");
}

/// Work that waits in a store or on Temporal has these bytes.
#[test]
fn an_ordinary_key_is_its_json() {
    #[flock_type]
    #[derive(PartialEq)]
    enum Shape {
        Unit,
        New(String),
        Tuple(u8, bool),
        Fields { z: char, a: Option<i64> },
    }

    #[flock_type]
    #[derive(PartialEq)]
    struct Order {
        shop: String,
        id: uuid::Uuid,
        #[serde(flatten)]
        at: Stamp,
    }

    #[flock_type]
    #[derive(PartialEq)]
    struct Stamp {
        chrono: DateTime<chrono::Utc>,
        jiff: jiff::Timestamp,
    }

    macro_rules! check {
        ($($key:expr),* $(,)?) => {$(
            let key = &$key;
            let written = flock::__private::join_key(key, flock::__private::equality_of(key).reread()).unwrap();
            assert_eq!(written, serde_json::to_vec(key).unwrap().into(), "{key:?}");
        )*};
    }
    let at = Stamp { chrono: TIMES[1].parse().unwrap(), jiff: TIMES[1].parse().unwrap() };
    check!(
        u128::MAX,
        (-7_i8, "A \"b\"\n\u{1}é", 0.1_f32, 1e21, 2.0, None::<u8>, Some(true), ()),
        [Shape::Unit, Shape::New(" 1.50".into()), Shape::Tuple(1, true), Shape::Fields { z: 'Z', a: Some(1) }],
        Order { shop: "North".into(), id: uuid::Uuid::from_u128(0xABC), at },
        BTreeSet::from([2, 10]),
        BTreeMap::from([(2, "b"), (10, "a")]),
    );
}

/// Whether a definition pairs two keys of the type that `signature` names.
async fn pairs_in_a_definition(signatures: [&str; 2], keys: [Value; 2]) -> bool {
    #[flock_type]
    struct Slot {
        seats: HashSet<u32>,
        at: Option<DateTime<FixedOffset>>,
        note: String,
    }

    #[agent(consumes(Slot), publishes(Pair))]
    struct Unused;

    let definition = Definition::new("Market")
        .signature("Left", &format!("key: {}", signatures[0]))
        .signature("Right", &format!("key: {}", signatures[1]))
        .signature("Point", "x: int, y: int")
        .signature("Turned", "y: int, x: int")
        .agent("broker", json!({ "consumes": { "types": ["Left", "Right"], "join": { "by": "key" } } }));
    let builder = definition.builder(&Registry::new().agent(Unused)).unwrap();
    let flock = builder.engine(async |_| Ok::<_, flock::Error>(EngineReply::new())).build().await.unwrap();
    for (name, key) in ["Left", "Right"].into_iter().zip(keys) {
        flock.publish_json(name, json!({ "key": key })).await.unwrap();
    }
    flock.run_until_idle().await.unwrap().waiting().is_empty()
}

#[tokio::test(start_paused = true)]
async fn a_definition_knows_sets_and_instants_from_the_schema() {
    let slot = |at: &str, note: &str| json!({ "seats": Vec::from_iter(0..30), "at": at, "note": note });
    for (signatures, keys, are_equal) in [
        (["Slot"; 2], [slot(TIMES[0], ""), slot(TIMES[2], "")], true),
        (["Slot"; 2], [slot(TIMES[0], ""), slot(TIMES[3], "")], false),
        (["list[Slot]"; 2], [json!([slot(TIMES[0], "")]), json!([slot(TIMES[1], "")])], true),
        (["Slot"; 2], [slot(TIMES[0], TIMES[0]), slot(TIMES[0], TIMES[1])], false),
        (["dict[str, float]"; 2], [json!({ "a": 1, "b": -0.0 }), json!({ "b": 0, "a": 1.0 })], true),
        (["int", "float"], [json!(2), json!(2.0)], true),
        (["int", "float"], [json!(2), json!(2.5)], false),
        (["float"; 2], [json!(1e40), json!(2e40)], false),
        (["list[int]"; 2], [json!([1, 2]), json!([2, 1])], false),
        (["Point", "Turned"], [json!({ "x": 1, "y": 2 }), json!({ "x": 1, "y": 2 })], true),
        (["Point", "Turned"], [json!({ "x": 1, "y": 2 }), json!({ "x": 2, "y": 1 })], false),
    ] {
        assert_eq!(pairs_in_a_definition(signatures, keys.clone()).await, are_equal, "{keys:?}");
    }
}

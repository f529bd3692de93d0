//! A rule holds however deep its type lies, and the error gives the path as it is in the JSON.

use std::collections::{BTreeMap, HashMap, LinkedList, VecDeque};

use flock::__private::{schemars, serde};
use flock::prelude::*;
use flock::serde_json::json;

use super::{json_of, publish, refusal};

#[flock_type]
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Leaf {
    #[flock(range(max = 9))]
    n: u8,
}

/// Checks that `$value` passes around a good leaf, and is refused at `$path` around a bad one.
macro_rules! holds {
    ($(#[$attribute:meta])* $type:ty, |$leaf:ident| $value:expr, $path:literal) => {{
        #[flock_type]
        struct T {
            $(#[$attribute])*
            f: $type,
        }
        let around = |$leaf: Leaf| T { f: $value };
        publish(around(Leaf { n: 9 })).await.unwrap();
        assert_eq!(refusal(around(Leaf { n: 10 })).await, concat!("invalid T: `", $path, "`: must be at most 9"));
    }};
}

#[tokio::test]
async fn through_the_standard_containers() {
    holds!(Leaf, |leaf| leaf, "f.n");
    holds!(Option<Box<Leaf>>, |leaf| Some(Box::new(leaf)), "f.n");
    holds!(Vec<Vec<Leaf>>, |leaf| vec![vec![], vec![leaf]], "f[1][0].n");
    holds!(VecDeque<Option<Leaf>>, |leaf| [None, Some(leaf)].into(), "f[1].n");
    holds!(LinkedList<[Leaf; 1]>, |leaf| [[leaf]].into(), "f[0][0].n");
    holds!((u8, Leaf), |leaf| (0, leaf), "f[1].n");
    holds!(Result<u8, Leaf>, |leaf| Err(leaf), "f.Err.n");
    holds!(HashMap<String, Leaf>, |leaf| [("key".into(), leaf)].into(), "f.key.n");
    holds!(BTreeMap<i8, Vec<Leaf>>, |leaf| [(-1, vec![leaf])].into(), "f.-1[0].n");
    holds!(BTreeMap<String, Leaf>, |leaf| [("a\nb".into(), leaf)].into(), r"f.a\nb.n");
}

#[tokio::test]
async fn through_containers_that_know_nothing_of_flock() {
    #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    #[serde(crate = "flock::__private::serde")]
    #[schemars(crate = "flock::__private::schemars")]
    struct Foreign<T> {
        inside: Vec<T>,
    }
    #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
    #[serde(crate = "flock::__private::serde")]
    struct NoSchema(Leaf);
    #[flock_type]
    struct Page<T> {
        #[flock(length(min = 1))]
        items: Vec<T>,
    }
    holds!(Foreign<Leaf>, |leaf| Foreign { inside: vec![leaf] }, "f.inside[0].n");
    holds!(
        #[flock(opaque)]
        NoSchema,
        |leaf| NoSchema(leaf),
        "f.n"
    );
    holds!(Page<Leaf>, |leaf| Page { items: vec![leaf] }, "f.items[0].n");
}

#[tokio::test]
async fn through_rename_flatten_and_transparent() {
    #[flock_type]
    #[serde(rename_all = "camelCase")]
    struct Renamed {
        #[flock(range(max = 9))]
        unit_price: u8,
    }
    #[flock_type]
    #[serde(transparent)]
    struct Transparent {
        #[flock(range(max = 9))]
        value: u8,
    }
    #[flock_type]
    struct Raw {
        #[flock(range(max = 9))]
        r#type: u8,
    }
    holds!(
        #[serde(rename = "g")]
        Leaf,
        |leaf| leaf,
        "g.n"
    );
    holds!(
        #[serde(flatten)]
        Leaf,
        |leaf| leaf,
        "n"
    );
    holds!(#[serde(flatten)] Option<Leaf>, |leaf| Some(leaf), "n");
    holds!(#[serde(flatten)] BTreeMap<String, Leaf>, |leaf| [("key".into(), leaf)].into(), "key.n");
    holds!(Renamed, |leaf| Renamed { unit_price: leaf.n }, "f.unitPrice");
    holds!(Transparent, |leaf| Transparent { value: leaf.n }, "f");
    holds!(Raw, |leaf| Raw { r#type: leaf.n }, "f.type");
}

#[tokio::test]
async fn through_enums_however_they_are_tagged() {
    macro_rules! shapes {
        ($($name:ident($($serde:tt)*))*) => {$(
            #[flock_type]
            #[serde($($serde)*)]
            enum $name {
                Unit,
                Wraps(Leaf),
                Fields { #[flock(range(max = 9))] own: u8, leaves: Vec<Leaf> },
            }
        )*};
    }
    shapes!(External(rename_all = "lowercase") Internal(tag = "t") Adjacent(tag = "t", content = "c") Untagged(untagged));
    #[flock_type]
    enum Outer {
        Pair(#[flock(range(max = 9))] u8, Option<External>),
    }
    holds!(External, |leaf| External::Wraps(leaf), "f.wraps.n");
    holds!(External, |leaf| External::Fields { own: leaf.n, leaves: vec![] }, "f.fields.own");
    holds!(External, |leaf| External::Fields { own: 0, leaves: vec![leaf] }, "f.fields.leaves[0].n");
    holds!(Internal, |leaf| Internal::Wraps(leaf), "f.n");
    holds!(Internal, |leaf| Internal::Fields { own: leaf.n, leaves: vec![] }, "f.own");
    holds!(Adjacent, |leaf| Adjacent::Wraps(leaf), "f.c.n");
    holds!(Adjacent, |leaf| Adjacent::Fields { own: leaf.n, leaves: vec![] }, "f.c.own");
    holds!(Untagged, |leaf| Untagged::Wraps(leaf), "f.n");
    holds!(Untagged, |leaf| Untagged::Fields { own: leaf.n, leaves: vec![] }, "f.own");
    holds!(Outer, |leaf| Outer::Pair(leaf.n, None), "f.Pair[0]");
    holds!(Outer, |leaf| Outer::Pair(0, Some(External::Wraps(leaf))), "f.Pair[1].wraps.n");
    holds!(
        #[serde(flatten)]
        Internal,
        |leaf| Internal::Wraps(leaf),
        "n"
    );
    holds!(
        #[serde(flatten)]
        External,
        |leaf| External::Wraps(leaf),
        "wraps.n"
    );
    // Serde copies a flattened struct variant before Flock sees it, so the path has only the inner part.
    holds!(
        #[serde(flatten)]
        External,
        |leaf| External::Fields { own: 0, leaves: vec![leaf] },
        "n"
    );
    assert_eq!(json_of(Internal::Unit).await, json!({"t": "Unit"}));
}

#[tokio::test]
async fn in_the_keys_of_a_map_and_in_a_type_that_serializes_as_another() {
    #[flock_type]
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Key(#[flock(range(max = 9))] u8);
    #[flock_type]
    #[serde(into = "u8", from = "u8")]
    struct Digit {
        #[flock(range(max = 9))]
        value: u8,
    }
    impl From<Digit> for u8 {
        fn from(digit: Digit) -> Self {
            digit.value
        }
    }
    impl From<u8> for Digit {
        fn from(value: u8) -> Self {
            Self { value }
        }
    }
    holds!(BTreeMap<Key, u8>, |leaf| [(Key(leaf.n), 0)].into(), "f");
    holds!(Digit, |leaf| Digit { value: leaf.n }, "f.value");
    assert_eq!(json_of(Digit { value: 7 }).await, json!(7));
}

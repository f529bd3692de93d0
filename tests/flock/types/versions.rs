//! `version` and `migrate` hold wherever a type lies in a stored value, and in state.

use std::collections::BTreeMap;

use flock::__private::serde::{Deserialize, Deserializer};
use flock::prelude::*;
use flock::serde_json::{self, Value, json};
use flock::store::{Backend, Batch, Filter, MemoryBackend, Query, Table};
use flock::{Definition, Registry};

use super::json_of;

/// The types of one release of a program, around its own `Line`.
macro_rules! around_line {
    () => {
        #[flock_type]
        pub(super) struct Cart {
            pub(super) list: Vec<Option<Box<Line>>>,
            pub(super) map: BTreeMap<String, (u8, Line)>,
            pub(super) tagged: Tagged,
            pub(super) untagged: Untagged,
            pub(super) generic: Page<Line>,
            #[serde(flatten)]
            pub(super) flat: Line,
        }

        #[flock_type]
        #[serde(tag = "kind")]
        pub(super) enum Tagged {
            One(Line),
        }

        #[flock_type]
        #[serde(untagged)]
        pub(super) enum Untagged {
            One(Line),
            Number(u8),
        }

        #[flock_type]
        pub(super) struct Maybe {
            #[serde(flatten)]
            pub(super) line: Option<Line>,
        }

        pub(super) fn cart(line: Line) -> Cart {
            Cart {
                list: vec![None, Some(Box::new(line.clone()))],
                map: [("a".to_owned(), (1, line.clone()))].into(),
                tagged: Tagged::One(line.clone()),
                untagged: Untagged::One(line.clone()),
                generic: Page(line.clone()),
                flat: line,
            }
        }
    };
}

#[flock_type]
struct Page<T>(T);

mod first {
    use super::*;

    #[flock_type]
    pub(super) struct Line {
        pub(super) euros: u32,
    }

    around_line!();
}

/// It adds a field, so its JSON fits the first too.
mod second {
    use super::*;

    #[flock_type(version = 2, migrate = |old: first::Line| Line { euros: old.euros, count: 1 })]
    pub(super) struct Line {
        pub(super) euros: u32,
        pub(super) count: u32,
    }

    around_line!();
}

/// The JSON of any earlier one fits it too, and would lose the price.
mod third {
    use super::*;

    #[flock_type(version = 5, migrate = |old: second::Line| Line { cents: old.euros * old.count * 100 })]
    pub(super) struct Line {
        #[serde(default)]
        pub(super) cents: u32,
    }

    around_line!();
}

async fn stored<T: FlockType>(value: T) -> MemoryBackend {
    let backend = MemoryBackend::new();
    Flock::builder().store(backend.clone()).build().await.unwrap().publish(value).await.unwrap();
    backend
}

async fn read<T: FlockType>(backend: &MemoryBackend) -> Result<Value, String> {
    let found = Flock::reader(backend.clone()).unwrap().get_by_type::<T>().await.map_err(|error| error.to_string())?;
    Ok(flock::AnyArtifact::from(found[0].clone()).to_json().unwrap())
}

/// The same rows as formats 1 to 3 have them.
async fn without_versions(backend: &MemoryBackend) -> MemoryBackend {
    let mut batch = Batch::default();
    batch.artifacts = backend.select(Table::Artifacts, Filter::default()).await.unwrap();
    batch.records = backend.select(Table::Records, Filter::default()).await.unwrap();
    for row in batch.artifacts.iter_mut().chain(&mut batch.records) {
        let mut header: Value = row.header.parse().unwrap();
        if header.as_object_mut().and_then(|fields| fields.remove("versions")).is_some() {
            row.header = if row.kind == "state" { &header["visibility"] } else { &header }.to_string();
        }
    }
    let older = MemoryBackend::new();
    older.write(batch).await.unwrap();
    older
}

#[tokio::test]
async fn a_nested_type_is_migrated_in_any_container_and_through_several_versions() {
    let expected = Ok(json_of(third::cart(third::Line { cents: 600 })).await);
    for backend in [
        stored(first::cart(first::Line { euros: 6 })).await,
        stored(second::cart(second::Line { euros: 2, count: 3 })).await,
        stored(third::cart(third::Line { cents: 600 })).await,
    ] {
        assert_eq!(read::<third::Cart>(&backend).await, expected);
        assert_eq!(read::<third::Cart>(&without_versions(&backend).await).await, expected);
    }
}

#[tokio::test]
async fn the_versions_are_stored_beside_the_payload() {
    let backend = stored(second::Maybe { line: Some(second::Line { euros: 2, count: 3 }) }).await;
    let row = backend.select(Table::Artifacts, Filter::default()).await.unwrap().remove(0);
    assert_eq!(row.payload, r#"{"euros":2,"count":3}"#);
    assert_eq!(row.header.parse::<Value>().unwrap()["versions"], json!({ "Line": 2 }));
    // What the program itself deserializes is of today's version.
    assert!(serde_json::from_str::<second::Line>(r#"{"euros":2}"#).is_err());
}

#[tokio::test]
async fn a_version_that_the_program_cannot_read_is_an_error_even_where_serde_would_swallow_it() {
    let backend = stored(second::Maybe { line: Some(second::Line { euros: 2, count: 3 }) }).await;
    let error = read::<first::Maybe>(&backend).await.unwrap_err();
    assert!(error.ends_with("it has version 2 of `Line`, and the type has 1: it needs a newer program"), "{error}");

    #[flock_type(version = 3)]
    struct Line {}
    #[flock_type(name = "Line", version = 3, migrate = |_: first::Line| Skipping {})]
    struct Skipping {}
    #[flock_type]
    struct Maybe(Line);
    #[flock_type(name = "Maybe")]
    struct MaybeSkipping(Skipping);
    assert!(read::<Maybe>(&backend).await.unwrap_err().ends_with("give the type a `migrate`"));
    assert!(read::<MaybeSkipping>(&backend).await.unwrap_err().ends_with("its `migrate` skips that version"));
}

#[tokio::test]
async fn the_old_version_of_an_outer_type_may_hold_the_old_or_the_new_inner_one() {
    #[flock_type(name = "Maybe", version = 2, migrate = |old: third::Maybe| FromNew(old.line.unwrap().cents))]
    struct FromNew(u32);
    #[flock_type(name = "Maybe", version = 2, migrate = |old: first::Maybe| FromOld(old.line.unwrap().euros))]
    struct FromOld(u32);

    let backend = stored(first::Maybe { line: Some(first::Line { euros: 6 }) }).await;
    assert_eq!((read::<FromNew>(&backend).await, read::<FromOld>(&backend).await), (Ok(json!(600)), Ok(json!(6))));
}

#[tokio::test]
async fn each_node_of_a_recursive_type_is_migrated_once() {
    #[flock_type(name = "Node")]
    struct Plain(u32, Vec<Self>);
    #[flock_type(name = "Node")]
    struct Old(u32, Vec<Node>);
    #[flock_type(version = 2, migrate = |old: Old| Node(old.0 * 10, old.1))]
    struct Node(u32, Vec<Node>);
    #[flock_type(name = "Tree")]
    struct OldTree(Plain);
    #[flock_type]
    struct Tree(Node);

    let plain = Plain(1, vec![Plain(2, vec![Plain(3, vec![])])]);
    let expected = Ok(json!([10, [[20, [[30, []]]]]]));
    assert_eq!(read::<Node>(&stored(plain.clone()).await).await, expected);
    assert_eq!(read::<Tree>(&stored(OldTree(plain)).await).await, expected);
}

#[tokio::test]
async fn an_artifact_with_a_deserialize_of_its_own_is_migrated() {
    #[flock_type(name = "Line", version = 3, migrate = |old: second::Line| ByHand(old.count), no_derive(Deserialize))]
    struct ByHand(u32);
    impl<'de> Deserialize<'de> for ByHand {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            u32::deserialize(deserializer).map(Self)
        }
    }

    assert_eq!(read::<ByHand>(&stored(first::Line { euros: 6 }).await).await, Ok(json!(1)));
    assert_eq!(read::<ByHand>(&stored(ByHand(7)).await).await, Ok(json!(7)));
}

#[tokio::test]
async fn a_rust_type_inside_a_declared_one_is_migrated() {
    #[agent(consumes(first::Line))]
    async fn early(_: &first::Line) {}
    #[agent(consumes(third::Line))]
    async fn late(_: &third::Line) {}

    let backend = MemoryBackend::new();
    let open = async |registry| {
        let definition = Definition::new("Shop").signature("Basket", "lines: list[Line]");
        let definition = definition.agent("pricer", json!({ "consumes": "Basket", "publishes": "Line" }));
        let builder = definition.builder(&registry).unwrap().engine(flock::testing::Invented::new(1));
        builder.store(backend.clone()).build().await.unwrap()
    };
    let before = open(Registry::new().agent(early)).await;
    before.publish_json("Basket", json!({ "lines": [{ "euros": 6 }] })).await.unwrap();
    before.shutdown().await.unwrap();
    let row = backend.select(Table::Artifacts, Filter::default()).await.unwrap().remove(0);
    assert!(row.header.contains(r#""versions":{"Line":1}"#), "{}", row.header);
    let baskets = open(Registry::new().agent(late)).await.query(Query::new().type_name("Basket")).await.unwrap();
    assert_eq!(baskets[0].to_json().unwrap(), json!({ "lines": [{ "cents": 600 }] }));
}

#[tokio::test]
async fn one_value_may_hold_two_versions_of_a_name() {
    #[flock_type(name = "Edit")]
    struct Edit(first::Line, second::Line);
    #[flock_type]
    #[serde(untagged)]
    enum Either {
        Old(first::Line),
        New(second::Line),
    }

    let new = second::Line { euros: 2, count: 3 };
    let backend = stored(Edit(first::Line { euros: 6 }, new.clone())).await;
    assert_eq!(read::<Edit>(&backend).await, Ok(json!([{ "euros": 6 }, { "euros": 2, "count": 3 }])));
    assert_eq!(read::<Either>(&stored(Either::New(new)).await).await, Ok(json!({ "euros": 2, "count": 3 })));
}

#[tokio::test]
async fn without_a_record_json_that_fits_two_versions_with_different_results_is_refused() {
    #[flock_type(name = "Price")]
    struct Euros(u32);
    #[flock_type(version = 2, migrate = |old: Euros| Price(old.0 * 100))]
    struct Price(u32);
    #[flock_type(name = "Offer")]
    struct OldOffer(Euros);
    #[flock_type]
    struct Offer(Price);
    #[flock_type(name = "Offer", version = 2, migrate = |old: OldOffer| Settled(Price(old.0.0 * 100)))]
    struct Settled(Price);

    let backend = stored(OldOffer(Euros(6))).await;
    assert_eq!(read::<Offer>(&backend).await, Ok(json!(600)));
    let older = without_versions(&backend).await;
    let error = read::<Offer>(&older).await.unwrap_err();
    assert!(error.contains("without the version of its `Price`, and fits both 1 and 2"), "{error}");
    assert_eq!(Flock::reader(older.clone()).unwrap().query(Query::new()).await.unwrap()[0].to_json().unwrap(), 6);
    assert_eq!(read::<Settled>(&older).await, Ok(json!(600)));
    assert_eq!(read::<Offer>(&without_versions(&stored(OldOffer(Euros(0))).await).await).await, Ok(json!(0)));
}

#[tokio::test]
async fn state_is_migrated_and_a_newer_one_is_an_error() {
    #[flock_type]
    struct Go;
    #[flock_type]
    struct Recalled(u32, Value, String);
    #[agent(consumes(Go))]
    async fn keep(_: &Go, ctx: Ctx) -> flock::Result<()> {
        ctx.set("lines", &[second::Line { euros: 2, count: 3 }])
    }
    #[agent(consumes(Go), publishes(Recalled))]
    async fn recall(_: &Go, ctx: Ctx) -> flock::Result<Recalled> {
        let lines: Vec<third::Line> = ctx.get("lines").await?.unwrap();
        let too_old = ctx.get::<Vec<first::Line>>("lines").await.err().map(|error| error.to_string());
        Ok(Recalled(lines[0].cents, ctx.get("lines").await?.unwrap(), too_old.unwrap_or_default()))
    }

    let run = async |builder: flock::FlockBuilder, backend: &MemoryBackend| {
        let flock = builder.store(backend.clone()).build().await.unwrap();
        flock.publish(Go).correlation_id("c").await.unwrap();
        flock.shutdown().await.unwrap();
    };
    let backend = MemoryBackend::new();
    run(Flock::builder().agent(keep), &backend).await;
    for (backend, knows_version) in [(without_versions(&backend).await, false), (backend, true)] {
        run(Flock::builder().agent(recall), &backend).await;
        let recalled = read::<Recalled>(&backend).await.unwrap();
        assert_eq!((&recalled[0], &recalled[1]), (&json!(600), &json!([{ "euros": 2, "count": 3 }])));
        assert_eq!(recalled[2].as_str().unwrap().ends_with("it needs a newer program"), knows_version);
    }
}

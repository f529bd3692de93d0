//! The checks that every store must pass.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;

use crate::store::{Query, RunQuery, Store};
use crate::{
    AnyArtifact, BoxError, CascadeState, Ctx, Error, Flock, FlockBuilder, Result, State, Visibility, agent, flock_type,
};

#[flock_type(crate = crate)]
#[derive(Default, PartialEq)]
struct Order {
    key: u64,
    text: String,
    numbers: BTreeMap<String, f64>,
}

#[flock_type(crate = crate)]
struct Shipment {
    key: u64,
}

#[flock_type(crate = crate)]
struct Receipt(Option<u64>);

// Joins two cascades, writes cascade state, and fails while `is_broken` is set.
#[agent(crate = crate, consumes(Order, Shipment, join(by = key)), publishes(Receipt))]
async fn clerk(order: &Order, _: &Shipment, ctx: Ctx, is_broken: State<Arc<AtomicBool>>) -> Result<Receipt, BoxError> {
    if is_broken.load(Ordering::Relaxed) {
        return Err("out of \0 paper".into());
    }
    ctx.set("last", &order.key)?;
    Ok(Receipt(ctx.get("last").await?))
}

// Fails unless the state that `clerk` wrote was committed with its output.
#[agent(crate = crate, consumes(Receipt))]
async fn auditor(receipt: &Receipt, ctx: Ctx) -> Result<(), BoxError> {
    if ctx.get("last").await? == receipt.0 { Ok(()) } else { Err("the cascade's state was lost".into()) }
}

fn builder(store: impl Store, is_broken: &Arc<AtomicBool>) -> FlockBuilder {
    Flock::builder().agent(clerk).agent(auditor).state(is_broken.clone()).store(store)
}

fn order(key: u64) -> Order {
    Order { key, ..Order::default() }
}

fn ids(artifacts: &[AnyArtifact]) -> String {
    artifacts.iter().map(|artifact| artifact.id().to_string()).collect::<Vec<_>>().join(" ")
}

/// Checks that a store behaves as a flock needs.
///
/// `open` is called with names of lower-case letters. It must return an empty store the first time that it gets a name,
/// and another handle to the same contents after that. For a [`MemoryStore`](crate::store::MemoryStore), the checks
/// that need a second handle are skipped.
///
/// # Errors
///
/// The error of a flock on the store, which is [`Error::Store`] if the store itself has given one.
///
/// # Panics
///
/// If the store answers wrongly, as when it loses a row or lets two flocks commit.
pub async fn check_store<S: Store>(open: impl AsyncFn(&str) -> S) -> Result<()> {
    let is_broken = Arc::default();
    let flock = async |name| builder(open(name).await, &is_broken).build().await;
    check_values(&flock("values").await?).await?;
    check_queries(&flock("queries").await?).await?;
    check_runs(&flock("runs").await?, &is_broken).await?;
    check_pruning(&flock("pruning").await?).await?;

    let first = flock("restart").await?;
    if first.runtime().store().durable().is_none() {
        return Ok(());
    }
    first.publish_many([order(1), order(2)]).await?;
    first.publish(Shipment { key: 1 }).await?;
    first.run_until_idle().await?;
    let reader = Flock::reader(open("restart").await)?;
    assert_eq!(reader.get_by_type::<Receipt>().await?.len(), 1, "a second handle reads what the first has committed");
    drop(first);
    let second = flock("restart").await?;
    second.publish_many([Shipment { key: 1 }, Shipment { key: 2 }]).await?;
    assert_eq!(second.run_until_idle().await?.waiting().len(), 1, "finished work is gone, and pending work is not");
    assert_eq!(reader.get_by_type::<Receipt>().await?.len(), 2, "a reader sees later commits");

    if let Ok(third) = flock("restart").await {
        third.publish(order(3)).await?;
        assert!(second.publish(order(4)).await.is_err(), "only one flock may commit");
    }
    Ok(())
}

/// Awkward floats, text and ids must read back exactly.
async fn check_values(flock: &Flock) -> Result<()> {
    let floats = [0.1 + 0.2, -0.0, 5e-324, f64::MAX, 1e23, 2.225_073_858_507_201e-308];
    let numbers = floats.map(|float| (format!("{float:e}\0"), float)).into();
    let text = "\0 ' \" \\u0000 % \r\n \u{feff} \u{10ffff} 白鹭 🦆 ".repeat(20_000);
    let awkward = Order { key: u64::MAX, text, numbers };
    let name = format!("'; --||\\ é{}", "x".repeat(490));
    let visibility = Visibility::after(Duration::from_secs(3600), Visibility::private([&name]));
    let publish = flock.publish(awkward.clone()).id(&name).correlation_id(&name).tags([&name]).topic(&name);
    let published = publish.visibility(visibility).await?;
    let stored = flock.get_by_type::<Order>().await?.remove(0);
    assert!(format!("{:?}", *stored) == format!("{awkward:?}"), "a payload reads back bit for bit");
    assert_eq!((stored.id(), stored.correlation_id()), (published.id(), published.correlation_id()));
    assert_eq!((stored.created_at(), stored.visibility()), (published.created_at(), published.visibility()));
    assert_eq!((stored.tags(), stored.topic()), (published.tags(), published.topic()));
    assert_eq!(flock.publish(order(1)).id(&name).await?.key, u64::MAX, "publishing an id again changes nothing");
    assert!(flock.query(Query::new().ids(["\0"])).await?.is_empty());
    Ok(())
}

async fn check_queries(flock: &Flock) -> Result<()> {
    flock.publish(order(1)).id("a").correlation_id("x").tags(["red", "big"]).await?;
    flock.publish(order(2)).id("b").correlation_id("y").visibility(Visibility::tenant("acme")).await?;
    tokio::time::sleep(Duration::from_millis(1)).await;
    let last = flock.publish(Shipment { key: 3 }).id("c").correlation_id("x").tags(["big"]).await?.created_at();
    for (query, expected) in [
        (Query::new(), "a b c"),
        (Query::new().ids(["c", "a", "z"]), "a c"),
        (Query::new().of::<Order>(), "a b"),
        (Query::new().of::<Shipment>().of::<Order>().correlation_id("x"), "a c"),
        (Query::new().produced_by("clerk"), ""),
        (Query::new().produced_by("external").tags(["red", "blue"]), "a"),
        (Query::new().visibility(Visibility::tenant("acme")), "b"),
        (Query::new().visibility(Visibility::Public).newest_first(), "c a"),
        (Query::new().since(last), "c"),
        (Query::new().until(last), "a b"),
        (Query::new().after("a").limit(1), "b"),
        (Query::new().after("c").newest_first().tags(["big"]).limit(1), "a"),
        (Query::new().limit(0), ""),
    ] {
        assert_eq!(ids(&flock.query(query.clone()).await?), expected, "{query:?}");
    }
    flock.publish_many((10..1210).map(order)).await?;
    let streamed: Vec<_> = flock.stream(Query::new().of::<Order>().after("b")).try_collect().await?;
    let keys = streamed.iter().filter_map(|artifact| Some(artifact.downcast::<Order>()?.key));
    assert!(keys.eq(10..1210), "pages follow each other");
    let summary = flock.summary(Query::new()).await?;
    assert_eq!((summary.total, summary.by_type["Shipment"], summary.by_tag["big"]), (1203, 1, 2));
    Ok(())
}

async fn check_runs(flock: &Flock, is_broken: &AtomicBool) -> Result<()> {
    is_broken.store(true, Ordering::Relaxed);
    flock.publish(order(1)).id("order").correlation_id("x").await?;
    flock.publish(Shipment { key: 1 }).id("shipment").correlation_id("y").await?;
    assert!(flock.run_until_idle().await.is_err());
    assert_eq!(flock.status("y").await?.state(), CascadeState::Failed, "a run counts towards each of its cascades");
    let failed = flock.runs(RunQuery::new().failed()).await?;
    let failure = failed[0].failure().filter(|failure| failure.message() == "out of \0 paper");

    is_broken.store(false, Ordering::Relaxed);
    flock.retry(failure.expect("a failure keeps its message")).await?;
    flock.wait("y").await?;
    assert_eq!(flock.status("x").await?.state(), CascadeState::Completed);
    let runs = flock.consumptions("shipment").await?;
    let receipts = flock.get_by_type::<Receipt>().await?;
    assert_eq!((runs.len(), runs[1].id(), runs[1].outputs()), (2, failed[0].id(), &[receipts[0].id().clone()][..]));
    assert_eq!(ids(&flock.lineage(receipts[0].id()).await?[1..]), "order shipment");
    assert_eq!(flock.runs(RunQuery::new().agent("auditor")).await?.len(), 1);
    assert_eq!(flock.runs(RunQuery::new().newest_first().skip(1).limit(1)).await?[0].agent(), "clerk");

    flock.publish(order(2)).correlation_id("z").await?;
    flock.cancel("z").await?;
    assert!(matches!(flock.publish(order(3)).correlation_id("z").await, Err(Error::Cancelled(_))));
    Ok(())
}

async fn check_pruning(flock: &Flock) -> Result<()> {
    flock.publish(order(1)).id("finished").await?;
    flock.publish(Shipment { key: 1 }).await?;
    let waiting = flock.publish(order(2)).id("waiting").await?;
    flock.run_until_idle().await?;
    assert_eq!(flock.prune(SystemTime::UNIX_EPOCH).await?, 0);
    assert_eq!(flock.prune(waiting.created_at() + Duration::from_secs(3600)).await?, 2);
    assert_eq!(
        (ids(&flock.query(Query::new()).await?), flock.runs(RunQuery::new()).await?.len()),
        ("waiting".into(), 0)
    );
    flock.publish(Shipment { key: 2 }).await?;
    flock.run_until_idle().await?;
    assert_eq!(flock.get_by_type::<Receipt>().await?.len(), 1, "pruning leaves what unfinished work needs");
    Ok(())
}

//! What format 6 has added, in a store of its own: calls two deep that are under way, that wait for a person, that have
//! returned unread, and that have ended at a stuck gate. The fixture never changes; `stores/format.rs` says how one is
//! written.

use std::path::Path;

use flock::stores::Sqlite;

use super::*;

const STUCK: u32 = 0;
const UNDER_WAY: u32 = 1;
const ASKING: u32 = 2;
const UNREAD: u32 = 3;

#[flock_type]
struct Parcel(u32);

#[flock_type]
struct Weight(u32);

#[flock_type]
struct Stamp(u32);

#[flock_type]
struct Label(u32);

/// Notes a point of the work. The process that writes the store never gets past it.
async fn stop_at(point: &str, effects: &Effects, is_writing: bool) {
    effects.add(point);
    if is_writing {
        std::future::pending().await
    }
}

#[agent(consumes(Parcel), publishes(Weight))]
async fn weigh(parcel: &Parcel, effects: State<Effects>, is_writing: State<bool>) -> Option<Weight> {
    stop_at(&format!("weigh {}", parcel.0), &effects, *is_writing && parcel.0 == UNDER_WAY).await;
    (parcel.0 != STUCK).then_some(Weight(100 * parcel.0))
}

#[agent(consumes(Parcel), publishes(Stamp), asks(Weight -> Tax))]
async fn stamp(parcel: &Parcel, ctx: Ctx) -> flock::Result<Stamp> {
    Ok(Stamp(if parcel.0 == ASKING { ctx.ask(Weight(0)).await?.0 } else { 1 }))
}

#[agent(consumes(Weight, Stamp), publishes(Label))]
async fn label(weight: &Weight, postage: &Stamp) -> Label {
    Label(weight.0 + postage.0)
}

#[workflow(inputs(Parcel), agents(weigh, stamp, label), outputs(Label))]
struct Labelling;

#[agent(consumes(Parcel), publishes(Label), workflow = Labelling)]
struct Labeller;

#[workflow(inputs(Parcel), agents(Labeller), outputs(Label))]
struct Depot;

#[agent(consumes(Parcel), publishes(Label), calls(Depot))]
async fn ship(parcel: &Parcel, ctx: Ctx, effects: State<Effects>, is_writing: State<bool>) -> flock::Result<Label> {
    if parcel.0 == UNREAD && effects.list().contains(&format!("weigh {UNREAD}")) {
        stop_at("returned", &effects, *is_writing).await;
    }
    ctx.call(Depot, parcel.clone()).await
}

async fn on(path: &Path, is_writing: bool) -> Site {
    let builder = Flock::builder().agent(ship).state(is_writing).store(Sqlite::open(path).await.unwrap());
    Site::open(builder, None, Effects::default()).await
}

async fn write(path: &Path) {
    let Site { flock, effects, .. } = on(path, true).await;
    for parcel in [STUCK, UNDER_WAY, ASKING, UNREAD] {
        flock.publish(Parcel(parcel)).correlation_id(format!("parcel-{parcel}")).await.unwrap();
    }
    flock.wait(format!("parcel-{STUCK}")).await.unwrap_err();
    flock.wait(format!("parcel-{ASKING}")).await.unwrap();
    while effects.list().len() < 5 {
        tokio::task::yield_now().await;
    }
    _ = flock.shutdown_within(Duration::ZERO).await;
}

async fn check(path: &Path) {
    let site = on(path, false).await;
    site.flock.run_until_idle().await.unwrap();
    let [item] = site.flock.inbox().correlation_id(format!("parcel-{ASKING}")).await.unwrap().try_into().unwrap();
    assert_eq!(item.agent(), "ship/Depot/labeller/stamp");
    site.flock.answer(item.id(), Tax(7)).await.unwrap();
    site.assert_nothing_is_left().await;
    let mut labels: Vec<_> = site.all::<Label>().await.iter().map(|it| it.0).collect();
    labels.sort_unstable();
    assert_eq!((labels, site.effects.list()), (vec![101, 207, 301], vec![format!("weigh {UNDER_WAY}")]));

    let stuck = site.flock.status(format!("parcel-{STUCK}")).await.unwrap();
    assert_eq!((stuck.failures().len(), stuck.runs().len()), (1, 4));
    let postage = site.flock.query(Query::new().correlation_id(stuck.runs()[0].correlation_id()).of::<Stamp>()).await;
    let explained = site.flock.explain("ship/Depot/labeller/label", postage.unwrap()[0].id()).await.unwrap();
    assert!(explained.to_string().contains("ended without the rest of what the gate needs"), "{explained}");
}

#[tokio::test]
async fn a_stored_one_and_a_new_one_resume() {
    crate::stores::format::check_new_and_stored("calls", "6", write, check).await;
}

//! What a run can learn of the work before it: its round, and the items that it lacks.

use flock::prelude::*;
use flock::store::MemoryBackend;

use crate::scene::*;

#[flock_type]
pub(crate) struct Note(pub(crate) String);

async fn notes(flock: &Flock) -> Vec<String> {
    _ = flock.run_until_idle().await;
    flock.get_by_type::<Note>().await.unwrap().iter().map(|note| note.0.clone()).collect()
}

#[agent(consumes(D), consumes(B, C), publishes(A))]
pub(crate) async fn writer(_: Option<&D>, b: Option<&B>, c: Option<&C>, ctx: Ctx) -> Option<A> {
    assert!(b.zip(c).is_none_or(|(b, c)| b.v == c.v && ctx.round() == b.v + 1));
    (ctx.round() <= 3).then(|| a(ctx.round()))
}

#[agent(consumes(A), publishes(B))]
pub(crate) async fn stylist(_: &A, ctx: Ctx) -> B {
    b(ctx.round())
}

#[agent(consumes(A), publishes(C))]
pub(crate) async fn checker(_: &A, ctx: Ctx) -> C {
    sleep_ms(10).await;
    C { k: 0, v: ctx.round() }
}

#[agent(consumes(C), publishes(Note))]
pub(crate) async fn onlooker(c: &C, ctx: Ctx) -> Note {
    Note(format!("{} seen from {}", c.v, ctx.round()))
}

#[tokio::test(start_paused = true)]
async fn every_agent_of_a_loop_is_in_the_same_round_also_after_a_restart() {
    let backend = MemoryBackend::new();
    let open = || {
        Scene::new(Flock::builder().agent(writer).agent(stylist).agent(checker).agent(onlooker).store(backend.clone()))
    };
    let scene = open().await;
    scene.publish("d1@w").await;
    sleep_ms(15).await;
    drop(scene);
    let scene = open().await;
    scene.idle().await;
    assert_eq!(notes(&scene.flock).await, ["1 seen from 1", "2 seen from 1", "3 seen from 1"]);
    assert_eq!(scene.flock.invoke(stylist, a(0)).await.unwrap().v, 1);

    // Work that enters the loop at another agent begins with round 1 too.
    scene.publish("a1@other").await;
    let other = flock::store::Query::new().correlation_id("other").of::<B>();
    sleep_ms(5).await;
    assert_eq!(scene.flock.query(other).await.unwrap()[0].downcast::<B>().unwrap().v, 1);
}

#[tokio::test]
async fn a_person_in_the_loop_does_not_reset_the_round() {
    #[agent(consumes(A, B), publishes(A), prevent_self_trigger = false)]
    async fn reviser(_: &A, _: &B, ctx: Ctx) -> A {
        a(ctx.round())
    }
    let scene = Scene::new(Flock::builder().agent(reviser)).await;
    scene.publish("a1@w").await;
    for _ in 0..3 {
        let draft = scene.flock.get_by_type::<A>().await.unwrap().pop().unwrap();
        scene.flock.publish(b(0)).reply_to(draft.id()).await.unwrap();
        scene.idle().await;
    }
    assert_eq!(Vec::from_iter(scene.flock.get_by_type::<A>().await.unwrap().iter().map(|it| it.v)), [0, 1, 2, 3]);
}

#[tokio::test]
async fn a_batch_keeps_the_round_of_each_input() {
    #[agent(
        consumes(A, where = |a| a.v < 3, batch(size = 1)),
        publishes(A, fan_out = each),
        prevent_self_trigger = false
    )]
    async fn again(inputs: Vec<A>, ctx: Ctx) -> Vec<A> {
        inputs.iter().map(|_| a(ctx.round())).collect()
    }
    let scene = Scene::new(Flock::builder().agent(again).max_agent_iterations(5)).await;
    scene.publish("a1@w").await;
    scene.idle().await;
    assert_eq!(Vec::from_iter(scene.flock.get_by_type::<A>().await.unwrap().iter().map(|it| it.v)), [0, 1, 2, 3]);
}

#[agent(consumes(A), publishes(B, fan_out = 4))]
pub(crate) async fn splitter(a: &A) -> Vec<B> {
    (0..4).map(|v| B { k: a.k, v }).collect()
}

/// Fails on the items from its `k` on, the last first.
#[agent(consumes(B), publishes(C))]
pub(crate) async fn worker(b: &B, ctx: Ctx) -> Result<C, flock::BoxError> {
    ctx.query(flock::store::Query::new().of::<D>()).await?;
    sleep_ms(u64::from(10 - b.v)).await;
    if b.v >= b.k { Err(format!("item {}", b.v).into()) } else { Ok(C { k: 0, v: 0 }) }
}

#[agent(consumes(A, all(C, partial)), publishes(Note))]
pub(crate) async fn gatherer(_: &A, items: Vec<C>, ctx: Ctx) -> flock::Result<Note> {
    sleep_ms(20).await;
    let mut note = format!("{} came", items.len());
    for missing in ctx.missing().await? {
        let inputs = ctx.query(flock::store::Query::new().ids(missing.inputs())).await?;
        assert_eq!(inputs[0].downcast::<B>().map(|item| item.v as usize), missing.index());
        note += &format!(", {} lost {}", missing.agent(), missing.failure().message());
    }
    Ok(Note(note))
}

#[tokio::test(start_paused = true)]
async fn a_partial_gather_learns_the_missing_items_of_its_own_branch_also_after_a_restart() {
    let backend = MemoryBackend::new();
    let open = || Scene::new(Flock::builder().agent(splitter).agent(worker).agent(gatherer).store(backend.clone()));
    let scene = open().await;
    scene.publish("a1@w:2 a2@w:4").await;
    sleep_ms(20).await;
    drop(scene);
    let mut notes = notes(&open().await.flock).await;
    notes.sort();
    assert_eq!(notes, ["2 came, worker lost item 2, worker lost item 3", "4 came"]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_the_agent_may_not_see_is_left_out() {
    let scene = Scene::new(Flock::builder().agent(splitter).agent(worker).agent(gatherer)).await;
    scene.flock.publish(D { k: 0, v: 0 }).visibility(Visibility::private(["worker"])).await.unwrap();
    scene.publish("a1@w:0").await;
    assert_eq!(notes(&scene.flock).await, ["0 came"]);
}

//! `flock.call`: one cascade as a function.

mod dropping;
mod errors;
mod nesting;
mod order;
mod people;
mod sharing;

use std::time::Duration;

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::stores::Sqlite;
use flock::{Error, FlockBuilder, Retention};
use tokio::task::JoinHandle;

use crate::scene::*;

const HOUR: Duration = Duration::from_secs(3600);

#[agent(consumes(A), publishes(B))]
async fn double(a: &A) -> B {
    sleep_ms(a.k.into()).await;
    b(2 * a.v)
}

#[agent(consumes(A), publishes(C))]
async fn keep(a: &A) -> C {
    C { k: 0, v: a.v }
}

#[agent(consumes(B, C), publishes(D))]
async fn add(b: &B, c: &C) -> D {
    D { k: c.v, v: b.v + c.v }
}

/// Triples `v`, and takes `k` milliseconds.
#[workflow(inputs(A), agents(double, keep, add), outputs(B, D))]
struct Tripling;

/// The builder on the memory store, and on a durable one.
fn on_both_stores<W>(builder: impl Fn() -> FlockBuilder<W>) -> [FlockBuilder<W>; 2] {
    [builder(), builder().store(MemoryBackend::new())]
}

/// Starts a call, and lets it come as far as it can at once.
async fn begin<T: Send + 'static>(call: flock::Call<T>) -> JoinHandle<flock::Result<T>> {
    let task = tokio::spawn(call.into_future());
    sleep_ms(1).await;
    task
}

fn values(list: &[B]) -> Vec<u32> {
    list.iter().map(|b| b.v).collect()
}

async fn each_gets_its_own(flock: Flock<Tripling>, count: u32) {
    let calls: Vec<_> = (0..count).map(|v| tokio::spawn(flock.call::<D>(A { k: v % 7, v }).into_future())).collect();
    for (v, call) in (0..).zip(calls) {
        assert_eq!(call.await.unwrap().unwrap(), D { k: v, v: 3 * v });
    }
    assert_eq!(flock.shutdown().await.unwrap().to_string(), "nothing failed, waits or expired");
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_concurrent_calls_each_get_their_own_answer() {
    each_gets_its_own(Tripling::builder().build().await.unwrap(), 10_000).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_calls_each_get_their_own_answer_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(folder.path().join("calls.db")).await.unwrap();
    each_gets_its_own(Tripling::builder().store(store).build().await.unwrap(), 1000).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_retention_nor_a_short_queue_loses_an_answer() {
    let builder = Tripling::builder().retention(Retention::at_most(1).waiting(usize::MAX)).max_pending(8);
    each_gets_its_own(builder.build().await.unwrap(), 1000).await;
}

#[tokio::test(start_paused = true)]
async fn the_caller_chooses_the_shape_of_the_answer() {
    for builder in on_both_stores(Tripling::builder) {
        let flock = builder.build().await.unwrap();
        let all: (D, Option<B>, Vec<B>) = flock.call(a(2)).await.unwrap();
        assert_eq!(all, (D { k: 2, v: 6 }, Some(b(4)), vec![b(4)]));
        flock.call::<()>(a(3)).await.unwrap();
        assert_eq!(flock.get_by_type::<D>().await.unwrap()[1].v, 9);
    }
}

#[tokio::test(start_paused = true)]
async fn its_own_input_is_no_output() {
    #[agent(consumes(B), publishes(B))]
    async fn next(previous: &B) -> B {
        b(previous.v + 1)
    }
    let flock = Flock::builder().agent(next).build().await.unwrap();
    assert_eq!(flock.call::<B>(b(1)).await.unwrap(), b(2));
}

#[tokio::test(start_paused = true)]
async fn the_options_are_those_of_a_publish() {
    #[agent(consumes(A, tags("urgent")), publishes(B), per_tenant)]
    async fn urgent(a: &A) -> B {
        b(a.v)
    }
    for builder in on_both_stores(|| Flock::builder().agent(urgent)) {
        let flock = builder.build().await.unwrap();
        let call = |v, tenant| flock.call::<B>(a(v)).tags(["urgent"]).visibility(Visibility::tenant(tenant));
        assert_eq!(call(1, "acme").topic("orders").await.unwrap(), b(1));
        let input = flock.get_by_type::<A>().await.unwrap().remove(0);
        assert_eq!((input.topic(), input.visibility()), (Some("orders"), &Visibility::tenant("acme")));

        // Each tenant has its own `chat`.
        let both = tokio::join!(call(2, "acme").correlation_id("chat"), call(3, "globex").correlation_id("chat"));
        assert_eq!((both.0.unwrap(), both.1.unwrap()), (b(2), b(3)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_of_a_chat_gives_the_outputs_of_that_turn() {
    for builder in on_both_stores(Tripling::builder) {
        let flock = builder.build().await.unwrap();
        let turn = |k, v| flock.call::<Vec<B>>(A { k, v }).correlation_id("chat");
        assert_eq!(values(&turn(0, 1).await.unwrap()), [2]);
        assert_eq!(values(&turn(0, 2).await.unwrap()), [4]);
        let (slow, quick) = tokio::join!(turn(50, 3), turn(5, 4));
        assert_eq!((values(&slow.unwrap()), values(&quick.unwrap())), (vec![6], vec![8]));
        assert_eq!(flock.query(Query::new().correlation_id("chat").of::<D>()).await.unwrap().len(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_for_a_deadline_and_an_embargo() {
    #[agent(consumes(A, maybe(C), deadline = "2d"), publishes(B))]
    async fn patient(a: &A, veto: Option<&C>) -> B {
        b(a.v + u32::from(veto.is_some()))
    }
    let flock = Flock::builder().agent(patient).build().await.unwrap();
    let start = tokio::time::Instant::now();
    assert_eq!(flock.call::<B>(a(1)).visibility(Visibility::after(HOUR, Visibility::Public)).await.unwrap(), b(1));
    assert!(start.elapsed() >= 49 * HOUR);
}

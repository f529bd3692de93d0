//! Waiting, draining, cancelling and shutting down.

use std::sync::Arc;
use std::time::Duration;

use flock::prelude::*;
use flock::{Error, Until};
use tokio::time::Instant;

use crate::scene::*;

/// Takes `v` milliseconds, and holds a clone of the state meanwhile.
#[agent(consumes(A), publishes(B))]
async fn slow(input: &A, witness: State<Arc<()>>) -> B {
    let _held = Arc::clone(&witness);
    sleep_ms(input.v.into()).await;
    b(input.v)
}

fn with_slow(witness: &Arc<()>) -> flock::FlockBuilder {
    Flock::builder().agent(slow).state(witness.clone())
}

async fn count<T: FlockType>(flock: &Flock) -> usize {
    flock.get_by_type::<T>().await.unwrap().len()
}

#[tokio::test(start_paused = true)]
async fn wait_returns_while_other_cascades_are_still_active() {
    let flock = with_slow(&Arc::new(())).build().await.unwrap();
    flock.publish(a(60_000)).correlation_id("long").await.unwrap();
    flock.publish(a(10)).correlation_id("short").await.unwrap();
    flock.wait("short").await.unwrap();
    assert_eq!(flock.status("short").await.unwrap().state(), CascadeState::Completed);
    assert_eq!(flock.status("long").await.unwrap().state(), CascadeState::Active);
    flock.publish(a(10)).correlation_id("short").await.unwrap();
    assert_eq!(flock.status("short").await.unwrap().state(), CascadeState::Active, "a publish reopens it");
    assert!(matches!(flock.status("unheard of").await, Err(Error::UnknownCascade(_))));
}

#[tokio::test]
async fn drain_flushes_upstream_batches_before_those_that_they_feed() {
    let scene =
        Scene::new(agents!(Second(consumes(B, batch(size = 9))) First(consumes(A, batch(size = 9)), publishes(B))))
            .await;
    scene.publish("b1 a1 a2").await;
    assert!(scene.flock.drain().await.unwrap().waiting().is_empty());
    assert_eq!(scene.fired("second").await, ["b1 first#1.B1"]);
}

#[tokio::test(start_paused = true)]
async fn cancel_drops_running_queued_and_waiting_work() {
    #[agent(consumes(A, C))]
    async fn half(_a: &A, _c: &C) {}
    let witness = Arc::new(());
    let flock = with_slow(&witness).agent(half).max_concurrency(1).build().await.unwrap();
    flock.publish_many([a(1000), a(1000)]).correlation_id("doomed").await.unwrap();
    sleep_ms(1).await;
    assert_eq!(Arc::strong_count(&witness), 3);

    flock.cancel("doomed").await.unwrap();
    assert_eq!(Arc::strong_count(&witness), 2, "the future is gone when cancel returns");
    assert!(matches!(flock.publish(a(0)).correlation_id("doomed").await, Err(Error::Cancelled(_))));
    assert!(flock.run_until_idle().await.unwrap().waiting().is_empty());
    assert_eq!(flock.status("doomed").await.unwrap().state(), CascadeState::Cancelled);

    flock.publish(a(5000)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(count::<B>(&flock).await, 1);
    assert!(matches!(flock.cancel("unheard of").await, Err(Error::UnknownCascade(_))));
}

#[tokio::test(start_paused = true)]
async fn a_run_of_several_cascades_is_cancelled_only_with_all_of_them() {
    #[agent(consumes(A, batch(size = 2)), publishes(B))]
    async fn bundle(_inputs: Vec<A>) -> B {
        sleep_ms(1000).await;
        b(0)
    }
    let flock = Flock::builder().agent(bundle).build().await.unwrap();
    let inputs = flock.publish_many([a(0), a(0), a(0), a(0)]).await.unwrap();
    for input in &inputs[..3] {
        flock.cancel(input.correlation_id()).await.unwrap();
    }
    flock.run_until_idle().await.unwrap();
    let made = flock.get_by_type::<B>().await.unwrap();
    assert_eq!(made.iter().map(|b| &b.parents()[1]).collect::<Vec<_>>(), [inputs[3].id()]);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_last_handle_leaves_no_task() {
    #[agent(consumes(A, batch(size = 9, timeout = "1h")))]
    async fn patient(_inputs: Vec<A>) {}
    let witness = Arc::new(());
    let flock = with_slow(&witness).agent(patient).build().await.unwrap();
    flock.publish(a(60_000)).await.unwrap();
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    drop(flock.clone());
    sleep_ms(1).await;
    assert_eq!(tasks(), 2);
    drop(flock);
    sleep_ms(1).await;
    assert_eq!((tasks(), Arc::strong_count(&witness)), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn shutdown_finishes_the_work_and_refuses_more() {
    #[agent(consumes(B, batch(size = 9)), publishes(C))]
    async fn bundle(_inputs: Vec<B>) -> C {
        C { k: 0, v: 0 }
    }
    let flock = with_slow(&Arc::new(())).agent(bundle).build().await.unwrap();
    flock.publish(a(1000)).await.unwrap();
    let (report, late) = tokio::join!(flock.shutdown(), async { flock.publish(a(0)).await });
    assert!(report.unwrap().waiting().is_empty());
    assert!(matches!(late, Err(Error::ShutDown)));
    assert_eq!(count::<C>(&flock).await, 1);
}

#[tokio::test(start_paused = true)]
async fn run_until_returns_as_soon_as_its_condition_holds() {
    let (flock, start) = (with_slow(&Arc::new(())).build().await.unwrap(), Instant::now());
    let inputs = flock.publish_many([a(1000), a(2000), a(3000), a(4000), a(60_000)]).await.unwrap();
    let steps = [
        (Until::exists::<A>(), 0),
        (Until::exists::<B>().or(Until::error()), 1),
        (Until::count::<B>(2).and(Until::exists::<A>()), 2),
        (Until::any(|b: &B| b.v == 3000), 3),
        (Until::exists::<B>().correlation_id(inputs[3].correlation_id()), 4),
    ];
    for (condition, seconds) in steps {
        flock.run_until(condition, Duration::from_secs(10)).await.unwrap();
        assert_eq!(start.elapsed().as_secs(), seconds);
    }
    assert!(matches!(flock.run_until(Until::error(), Duration::from_secs(1)).await, Err(Error::TimedOut(_))));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_agent_that_never_yields_holds_up_only_itself() {
    use std::sync::Barrier;
    #[agent(consumes(C))]
    async fn hog(_input: &C, barrier: State<Arc<Barrier>>) {
        barrier.wait();
        barrier.wait();
    }
    #[agent(consumes(A), publishes(B))]
    async fn nimble(input: &A) -> B {
        b(input.v)
    }
    let barrier = Arc::new(Barrier::new(2));
    let flock = Flock::builder().agent(hog).agent(nimble).state(barrier.clone()).build().await.unwrap();
    flock.publish(C { k: 0, v: 0 }).await.unwrap();
    barrier.wait();
    flock.publish_many((0..100).map(a)).correlation_id("others").await.unwrap();
    flock.wait("others").await.unwrap();
    assert_eq!(count::<B>(&flock).await, 100);
    barrier.wait();
}

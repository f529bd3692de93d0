//! To drop a call cancels its cascade, however far it has come.

use std::future::poll_fn;
use std::task::Poll;

use super::*;

const SLOW: A = A { k: 60_000, v: 1 };

async fn poll_once<F: Future + Unpin>(future: &mut F) {
    assert!(poll_fn(|context| Poll::Ready(std::pin::Pin::new(&mut *future).poll(context).is_pending())).await);
}

/// The states of the cascades of all inputs, once they could have ended.
async fn states(flock: &Flock<Tripling>) -> Vec<CascadeState> {
    tokio::time::sleep(HOUR).await;
    let mut states = Vec::new();
    for input in flock.get_by_type::<A>().await.unwrap() {
        states.push(flock.status(input.correlation_id()).await.unwrap().state());
    }
    states
}

#[tokio::test(start_paused = true)]
async fn at_every_step_of_its_publish_and_after() {
    for (steps, is_named) in (1..12).flat_map(|steps| [(steps, false), (steps, true)]) {
        for builder in on_both_stores(Tripling::builder) {
            let flock = builder.build().await.unwrap();
            let call = flock.call::<D>(SLOW);
            let mut call = if is_named { call.correlation_id("chat") } else { call }.into_future();
            poll_once(&mut call).await;
            for _ in 1..steps {
                tokio::task::yield_now().await;
                poll_once(&mut call).await;
            }
            drop(call);
            assert_eq!(states(&flock).await, [CascadeState::Cancelled], "after {steps} steps");
            assert!(flock.get_by_type::<B>().await.unwrap().is_empty());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_cancels_before_it_returns() {
    let flock = Tripling::builder().build().await.unwrap();
    let call = flock.call::<D>(SLOW).correlation_id("slow");
    assert!(tokio::time::timeout(Duration::from_secs(1), call).await.is_err());
    assert_eq!(flock.status("slow").await.unwrap().state(), CascadeState::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn one_that_still_waits_for_room_publishes_nothing_and_spares_its_chat() {
    for builder in on_both_stores(Tripling::builder) {
        let flock = builder.max_pending(1).build().await.unwrap();
        flock.pause();
        flock.publish(a(1)).correlation_id("chat").await.unwrap();
        assert!(tokio::time::timeout(HOUR, flock.call::<D>(a(2)).correlation_id("chat")).await.is_err());
        sleep_ms(1).await;
        flock.resume();
        assert_eq!(states(&flock).await, [CascadeState::Completed]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_next_flock_does_not_resume_it_though_the_call_had_the_last_handle() {
    for wait_ms in [0, 10] {
        let store = MemoryBackend::new();
        let open = async || Tripling::builder().store(store.clone()).build().await.unwrap();
        let flock = open().await;
        let mut call = flock.call::<D>(SLOW).into_future();
        drop(flock);
        poll_once(&mut call).await;
        if wait_ms > 0 {
            sleep_ms(wait_ms).await;
            poll_once(&mut call).await;
        }
        drop(call);
        sleep_ms(1).await;
        assert_eq!(states(&open().await).await, [CascadeState::Cancelled], "after {wait_ms} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_no_caller_got_stays_in_the_report() {
    #[agent(consumes(A))]
    async fn broken(_: &A) -> Result<(), String> {
        Err("broken".to_owned())
    }
    let flock = Flock::builder().agent(broken).agent(double).build().await.unwrap();
    assert!(tokio::time::timeout(Duration::from_secs(1), flock.call::<B>(SLOW)).await.is_err());
    assert_eq!(flock.shutdown().await.unwrap_err().to_string(), "broken failed: broken");
}

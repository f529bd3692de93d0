//! Each way in which a call ends without its answer.

use std::sync::{Arc, OnceLock};

use flock::{ExpiryReason, FailureKind};

use super::*;

#[agent(consumes(A), publishes(B, fan_out = 0..))]
async fn repeat(a: &A) -> Vec<B> {
    vec![b(a.v); a.v as usize]
}

#[agent(consumes(A), publishes(B))]
async fn picky(a: &A) -> Result<B, String> {
    sleep_ms(a.k.into()).await;
    if a.v == 13 { Err("unlucky".to_owned()) } else { Ok(b(a.v)) }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_count_says_what_to_ask_for() {
    let flock = Flock::builder().agent(repeat).build().await.unwrap();
    let none = flock.call::<B>(a(0)).await.unwrap_err();
    assert!(matches!(none, Error::OutputCount { type_name: "B", found: 0, .. }));
    assert_eq!(none.to_string(), "the call gave no B; ask for an `Option<B>` if there may be none");
    let several = flock.call::<Option<B>>(a(3)).await.unwrap_err();
    assert_eq!(several.to_string(), "the call gave 3 of B; ask for a `Vec<B>` if there may be several");
    assert_eq!(flock.call::<(Option<B>, Vec<B>)>(a(0)).await.unwrap(), (None, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_failure_goes_to_its_caller_once_and_leaves_nothing_at_the_gates() {
    for builder in on_both_stores(|| Flock::builder().agent(picky).agent(keep).agent(add)) {
        let flock = builder.build().await.unwrap();
        let (bad, good) = tokio::join!(flock.call::<Vec<D>>(a(13)), flock.call::<D>(a(1)));
        let Err(Error::RunsFailed(failed)) = bad else { panic!("{bad:?}") };
        assert_eq!(failed.to_string(), "picky failed: unlucky");
        assert_eq!(failed.report().failures()[0].kind(), FailureKind::Error);
        assert_eq!(sentences(failed.report().waiting()), ["add holds C and lacks B"]);
        assert_eq!(good.unwrap().v, 2);
        assert_eq!(flock.shutdown().await.unwrap().to_string(), "nothing failed, waits or expired");
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_neither_gets_nor_hides_what_went_wrong_in_another() {
    for builder in on_both_stores(|| Flock::builder().agent(picky).agent(keep).agent(add)) {
        let flock = builder.build().await.unwrap();
        flock.publish(A { k: 5, v: 13 }).correlation_id("chat").await.unwrap();
        assert_eq!(flock.call::<D>(a(1)).correlation_id("chat").await.unwrap().v, 2);
        let own = flock.call::<D>(a(13)).correlation_id("chat").await;
        assert!(matches!(own, Err(Error::RunsFailed(failed)) if failed.report().failures().len() == 1));

        let unseen = flock.run_until_idle().await.unwrap_err();
        let first = flock.get_by_type::<A>().await.unwrap().remove(0);
        let [failure] = unseen.report().failures() else { panic!("{unseen}") };
        assert_eq!(failure.inputs(), [first.id().clone()]);
        assert_eq!(flock.call::<D>(a(2)).correlation_id("chat").await.unwrap().v, 4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_gate_is_an_error_and_a_named_cascade_can_go_on() {
    for builder in on_both_stores(|| Flock::builder().agent(add)) {
        let flock = builder.build().await.unwrap();
        let stuck = flock.call::<Option<D>>(b(1)).correlation_id("case").await.unwrap_err();
        assert!(matches!(&stuck, Error::Stuck(waiting) if waiting[0].lacks() == [("C", 1)]));
        assert_eq!(stuck.to_string(), "the call is stuck: add holds B and lacks C");
        let first = flock.get_by_type::<B>().await.unwrap().remove(0);
        assert_eq!(flock.call::<D>(C { k: 0, v: 2 }).reply_to(first.id()).await.unwrap().v, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_withheld_artifact_is_an_error() {
    for builder in on_both_stores(|| Flock::builder().agent(repeat)) {
        let flock = builder.build().await.unwrap();
        let hidden = flock.call::<Vec<B>>(a(1)).visibility(Visibility::labelled(["secret"])).await;
        assert!(matches!(&hidden, Err(Error::Withheld(all)) if all[0].consumers() == ["repeat"]), "{hidden:?}");
        assert!(flock.run_until_idle().await.unwrap().withheld().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_join_whose_window_passes_is_an_expiry() {
    let flock = Scene::new(agents!(X(consumes(A, B, join(by = k, within = "1h")), publishes(C)))).await.flock;
    let alone = flock.call::<Option<C>>(a(1)).await;
    assert!(matches!(&alone, Err(Error::Expired(all)) if all[0].reason() == ExpiryReason::JoinWindow), "{alone:?}");
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_ends_the_call() {
    for builder in on_both_stores(Tripling::builder) {
        let flock = builder.build().await.unwrap();
        let call = begin(flock.call::<Vec<D>>(A { k: 60_000, v: 1 }).correlation_id("slow")).await;
        flock.cancel("slow").await.unwrap();
        assert!(matches!(call.await.unwrap(), Err(Error::Cancelled(id)) if id == "slow"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_lets_a_call_end_unless_its_time_is_up() {
    for builder in on_both_stores(Tripling::builder) {
        let flock = builder.build().await.unwrap();
        let quick = begin(flock.call::<D>(A { k: 50, v: 1 })).await;
        flock.shutdown().await.unwrap();
        assert_eq!(quick.await.unwrap().unwrap().v, 3);
        assert!(matches!(flock.call::<D>(a(1)).await, Err(Error::ShutDown)));
    }
    for builder in on_both_stores(Tripling::builder) {
        let flock = builder.build().await.unwrap();
        let slow = begin(flock.call::<Vec<D>>(A { k: 60_000, v: 1 })).await;
        _ = flock.shutdown_within(Duration::from_secs(1)).await;
        assert!(matches!(slow.await.unwrap(), Err(Error::ShutDown)));
    }
}

#[tokio::test(start_paused = true)]
async fn one_invalid_input_publishes_none() {
    #[flock_type]
    struct Small(#[flock(range(max = 9))] u32);

    let flock = Flock::builder().agent(keep).build().await.unwrap();
    assert!(matches!(flock.call::<()>((a(1), Small(10))).await, Err(Error::Invalid(_))));
    assert!(matches!(flock.call::<()>(Vec::<A>::new()).await, Err(Error::InvalidArgument(_))));
    assert!(flock.query(Query::new()).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_agent_may_call_another_flock_and_not_its_own() {
    #[agent(consumes(C), publishes(D))]
    async fn relay(c: &C, other: State<Arc<OnceLock<Flock>>>) -> flock::Result<D> {
        other.get().unwrap().call(a(c.v)).await
    }
    let open = async |target: &Arc<OnceLock<Flock>>| {
        Flock::builder().agent(relay).state(target.clone()).max_concurrency(1).build().await.unwrap()
    };
    let other = Arc::new(OnceLock::from(Flock::from(Tripling::builder().build().await.unwrap())));
    assert_eq!(open(&other).await.call::<D>(C { k: 0, v: 2 }).await.unwrap().v, 6);

    let itself = Arc::default();
    let flock = open(&itself).await;
    itself.set(flock.clone()).unwrap();
    let refused = flock.call::<D>(C { k: 0, v: 2 }).await.unwrap_err();
    assert!(refused.to_string().contains("use `ctx.call`"), "{refused}");
}

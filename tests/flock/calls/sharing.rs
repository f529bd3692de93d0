//! Calls that meet at a gate.

use super::*;

/// Each output has the size of its batch as `k`.
#[agent(consumes(A, batch(size = 3)), publishes(B, fan_out = each))]
async fn each_of(all: Vec<A>) -> Vec<B> {
    all.iter().map(|a| B { k: all.len() as u32, v: a.v }).collect()
}

#[agent(consumes(B, batch(size = 3)), publishes(C))]
async fn sum(all: Vec<B>) -> C {
    C { k: 0, v: all.iter().map(|b| b.v).sum() }
}

#[agent(consumes(A, B, join(by = k, within = "1h")), publishes(C))]
async fn joiner(a: &A, b: &B) -> C {
    sleep_ms(100).await;
    C { k: a.k, v: a.v + b.v }
}

#[tokio::test(start_paused = true)]
async fn calls_share_a_batch_and_a_partial_one_starts_without_a_timeout() {
    for builder in on_both_stores(|| Flock::builder().agent(each_of)) {
        let flock = builder.build().await.unwrap();
        let mut calls = Vec::new();
        for v in 0..5 {
            calls.push(begin(flock.call::<B>(a(v))).await);
        }
        for (call, (v, k)) in calls.into_iter().zip((0..).zip([3, 3, 3, 2, 2])) {
            assert_eq!(call.await.unwrap().unwrap(), B { k, v });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_whole_batch_makes_goes_to_each_of_its_calls() {
    #[agent(consumes(C, batch(size = 2)), publishes(D))]
    async fn total(all: Vec<C>) -> D {
        D { k: 0, v: all.iter().map(|c| c.v).sum() }
    }
    for builder in on_both_stores(|| Flock::builder().agent(sum).agent(total)) {
        let flock = builder.build().await.unwrap();
        let (first, second) = tokio::join!(flock.call::<D>(b(1)), flock.call::<D>(b(10)));
        assert_eq!((first.unwrap().v, second.unwrap().v), (11, 11));
        assert_eq!(flock.call::<D>(b(100)).await.unwrap().v, 100);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_starts_no_batch_that_it_is_not_in() {
    #[agent(consumes(D, batch(size = 2)))]
    async fn unrelated(_: Vec<D>) {}

    let flock = Flock::builder().agent(sum).agent(unrelated).build().await.unwrap();
    flock.publish(D { k: 0, v: 0 }).await.unwrap();
    flock.call::<C>(b(1)).await.unwrap();
    let report = flock.run_until_idle().await.unwrap();
    assert_eq!(report.to_string(), "unrelated holds D in a batch that has 1 of 2");
}

#[tokio::test(start_paused = true)]
async fn a_join_gives_its_output_to_both_of_its_calls() {
    for builder in on_both_stores(|| Flock::builder().agent(joiner)) {
        let flock = builder.build().await.unwrap();
        let first = begin(flock.call::<C>(A { k: 1, v: 1 })).await;
        let second = begin(flock.call::<C>(A { k: 2, v: 2 })).await;
        tokio::time::sleep(HOUR / 2).await;
        assert_eq!(flock.call::<C>(B { k: 2, v: 20 }).await.unwrap().v, 22);
        flock.publish(B { k: 1, v: 10 }).await.unwrap();
        assert_eq!((first.await.unwrap().unwrap().v, second.await.unwrap().unwrap().v), (11, 22));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_call_does_not_drop_what_it_shares_with_a_partner() {
    #[agent(consumes(C, D))]
    async fn closer(_: &C, _: &D) {}

    for builder in on_both_stores(|| Flock::builder().agent(joiner).agent(closer)) {
        let flock = builder.build().await.unwrap();
        flock.publish(b(10)).correlation_id("partner").await.unwrap();
        assert!(matches!(flock.call::<C>(a(1)).await, Err(Error::Stuck(_))));
        assert_eq!(flock.wait("partner").await.unwrap().waiting().len(), 1);

        let (first, second) = tokio::join!(flock.call::<C>(a(2)), flock.call::<C>(b(20)));
        assert!(matches!((first, second), (Err(Error::Stuck(_)), Err(Error::Stuck(_)))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_partner_ends_that_turn_and_not_the_next() {
    for builder in on_both_stores(|| Flock::builder().agent(joiner)) {
        let flock = builder.build().await.unwrap();
        let call = begin(flock.call::<Vec<C>>(a(1)).correlation_id("chat")).await;
        flock.publish(b(10)).correlation_id("partner").await.unwrap();
        flock.cancel("partner").await.unwrap();
        assert!(matches!(call.await.unwrap(), Err(Error::Cancelled(_))));

        flock.publish(b(20)).await.unwrap();
        assert_eq!(flock.call::<C>(a(2)).correlation_id("chat").await.unwrap().v, 22);
    }
}

#[tokio::test(start_paused = true)]
async fn inputs_of_different_calls_do_not_pair_and_those_of_a_tuple_do() {
    for builder in on_both_stores(|| Flock::builder().agent(add)) {
        let flock = builder.build().await.unwrap();
        let c = |v| C { k: 0, v };
        flock.publish(c(1000)).await.unwrap();
        let (first, second) = tokio::join!(flock.call::<D>(b(1)), flock.call::<D>(c(2)));
        assert!(matches!((first, second), (Err(Error::Stuck(_)), Err(Error::Stuck(_)))));

        let (first, second) = tokio::join!(flock.call::<D>((b(1), c(2))), flock.call::<D>((c(10), b(20))));
        assert_eq!((first.unwrap().v, second.unwrap().v), (3, 30));
    }
}

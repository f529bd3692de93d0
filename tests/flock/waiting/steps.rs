//! `ctx.step`, and what `ctx.generate` keeps without being asked.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};

use flock::prelude::*;
use flock::{BoxError, Engine, Visibility};
use tokio::time::sleep;

use super::*;

async fn effect(effects: &Effects, name: &str, value: u32) -> Result<u32, BoxError> {
    effects.add(name);
    Ok(value)
}

#[tokio::test(start_paused = true)]
async fn a_step_is_found_by_its_name_after_a_retry_and_a_crash_and_goes_with_its_run() {
    #[agent(consumes(Claim), publishes(Payout), retries = 1)]
    async fn settle(_claim: &Claim, ctx: Ctx, effects: State<Effects>) -> Result<Payout, BoxError> {
        if ctx.attempt() == 1 {
            ctx.step("tens", effect(&effects, "tens", 10)).await?;
            ctx.step("ones", effect(&effects, "ones", 1)).await?;
            return Err("a passing fault".into());
        }
        let ones = ctx.step("ones", effect(&effects, "ones", 2)).await?;
        let tens = ctx.step("tens", effect(&effects, "tens", 20)).await?;
        sleep(HOUR).await;
        Ok(Payout(tens + 3 * ones))
    }

    let office = Office::default();
    let flock = office.open(Flock::builder().agent(settle)).await;
    flock.publish(Claim(0)).correlation_id("c").await.unwrap();
    sleep(HOUR / 2).await;
    crash(flock).await;
    assert!(office.unfinished().await.contains(&"journal".to_owned()));

    let flock = office.open(Flock::builder().agent(settle)).await;
    assert_eq!(payouts(&flock).await, [13]);
    assert_eq!(office.effects.list(), ["tens", "ones"]);
    assert_eq!(flock.status("c").await.unwrap().runs()[0].attempts(), 2);
    assert_eq!(office.unfinished().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn one_name_twice_fails_at_once_but_a_failed_step_may_be_tried_again() {
    #[agent(consumes(Claim), retries = 3)]
    async fn settle(_claim: &Claim, ctx: Ctx, effects: State<Effects>) -> Result<(), BoxError> {
        assert!(ctx.step("pay", async { Err::<u32, _>("declined") }).await.is_err());
        ctx.step("pay", effect(&effects, "first", 0)).await?;
        ctx.step("pay", effect(&effects, "second", 0)).await?;
        Ok(())
    }

    let office = Office::default();
    let flock = office.open(Flock::builder().agent(settle)).await;
    flock.publish(Claim(0)).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    assert!(failed.to_string().contains("two steps named \"pay\""), "{failed}");
    assert_eq!((failed.report().failures()[0].attempts(), office.effects.list()), (1, vec!["first".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_skipped_still_sets_its_state_and_passes_on_what_it_has_read() {
    #[flock_type]
    struct Diagnosis(u32);

    #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict), labels("care"))]
    async fn settle(_claim: &Claim, ctx: Ctx) -> flock::Result<Payout> {
        let read = async {
            ctx.set("checked", &7)?;
            let found = ctx.query(flock::store::Query::new().of::<Diagnosis>()).await?;
            Ok::<_, BoxError>(found[0].downcast::<Diagnosis>().unwrap().0)
        };
        let secret = ctx.step("read", read).await?;
        ctx.ask(Offer(secret)).await?;
        Ok(Payout(secret + ctx.get::<u32>("checked").await?.unwrap()))
    }

    let care = Visibility::labelled(["care"]);
    let office = Office::default();
    let flock = office.open(Flock::builder().agent(settle)).await;
    flock.publish(Diagnosis(100)).visibility(care.clone()).await.unwrap();
    flock.publish(Claim(0)).await.unwrap();
    assert_eq!(*only_question(&flock).await.subject().visibility(), care);
    crash(flock).await;

    let flock = office.open(Flock::builder().agent(settle)).await;
    let answer = flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    assert_eq!(payouts(&flock).await, [107]);
    assert_eq!([answer.visibility(), flock.get_by_type::<Payout>().await.unwrap()[0].visibility()], [&care; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_full_journal_fails_its_step_without_a_retry() {
    #[agent(consumes(Claim), retries = 2)]
    async fn hoard(_claim: &Claim, ctx: Ctx, effects: State<Effects>) -> flock::Result<()> {
        for number in 0.. {
            let work = async { effect(&effects, "work", 0).await.map(|_| "x".repeat(22 << 20)) };
            ctx.step(&number.to_string(), work).await?;
        }
        Ok(())
    }

    let effects = Effects::default();
    let flock = Flock::builder().agent(hoard).state(effects.clone()).build().await.unwrap();
    flock.publish(Claim(0)).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err().to_string();
    assert!(failed.contains("the journal of a run may have 67108864 bytes"), "{failed}");
    assert_eq!(effects.list().len(), 3);
}

/// Offers 1, 2, 3 and so on, whatever it is asked, and fails in place of the numbers in `failing`.
fn counting_engine(failing: &'static [u32]) -> (impl Engine + Clone, Arc<AtomicU32>) {
    let calls = Arc::new(AtomicU32::new(0));
    let counter = calls.clone();
    let engine = move |_: EngineRequest| {
        let number = counter.fetch_add(1, Ordering::SeqCst) + 1;
        async move { if failing.contains(&number) { Err("down") } else { Ok(EngineReply::new().with(Offer(number))) } }
    };
    (engine, calls)
}

#[tokio::test(start_paused = true)]
async fn a_retry_asks_anew_for_an_answer_that_the_agent_has_rejected() {
    #[agent(consumes(Claim), publishes(Payout), retries = 1)]
    async fn picky(claim: &Claim, ctx: Ctx) -> Result<Payout, BoxError> {
        let Offer(offer) = ctx.generate(claim).await?;
        if offer < 2 { Err("too low".into()) } else { Ok(Payout(offer)) }
    }

    let flock = Flock::builder().agent(picky).engine(counting_engine(&[]).0).build().await.unwrap();
    flock.publish(Claim(0)).await.unwrap();
    assert_eq!(payouts(&flock).await, [2]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_keeps_the_answers_before_a_failed_request_and_those_that_were_acted_on() {
    #[agent(consumes(Claim), publishes(Payout), retries = 2)]
    async fn chain(claim: &Claim, ctx: Ctx, effects: State<Effects>) -> Result<Payout, BoxError> {
        let first: Offer = ctx.generate(claim).await?;
        let second: Offer = ctx.generate(&first).await?;
        ctx.step("pay", effect(&effects, "pay", 0)).await?;
        if ctx.attempt() == 2 { Err("a passing fault".into()) } else { Ok(Payout(10 * first.0 + second.0)) }
    }

    let (engine, calls) = counting_engine(&[2]);
    let flock = Office::default().open(Flock::builder().agent(chain).engine(engine)).await;
    flock.publish(Claim(0)).await.unwrap();
    assert_eq!((payouts(&flock).await, calls.load(Ordering::SeqCst)), (vec![13], 3));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_the_agent_has_tried_again_is_not_made_once_more_after_a_wait() {
    #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict))]
    async fn persistent(claim: &Claim, ctx: Ctx) -> flock::Result<Payout> {
        let Offer(offer) = loop {
            if let Ok(offer) = ctx.generate(claim).await {
                break offer;
            }
        };
        ctx.ask(Offer(offer)).await.map(|_| Payout(offer))
    }

    let (engine, calls) = counting_engine(&[1, 2]);
    let flock = Flock::builder().agent(persistent).engine(engine).build().await.unwrap();
    flock.publish(Claim(0)).await.unwrap();
    flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    assert_eq!((payouts(&flock).await, calls.load(Ordering::SeqCst)), (vec![3], 3));
}

#[tokio::test(start_paused = true)]
async fn a_spawned_task_asks_no_model_once_its_run_waits() {
    #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict))]
    async fn spawner(_claim: &Claim, ctx: Ctx) -> Result<Payout, BoxError> {
        let own = ctx.clone();
        let task = tokio::spawn(async move {
            tokio::time::sleep(HOUR).await;
            own.generate::<Offer>(&Claim(1)).await
        });
        ctx.ask(Offer(0)).await?;
        Ok(Payout(task.await??.0))
    }

    let (engine, calls) = counting_engine(&[]);
    let flock = Flock::builder().agent(spawner).engine(engine).build().await.unwrap();
    flock.publish(Claim(0)).await.unwrap();
    let item = only_question(&flock).await;
    tokio::time::sleep(2 * HOUR).await;
    flock.answer(item.id(), Verdict(true)).await.unwrap();
    assert_eq!((payouts(&flock).await, calls.load(Ordering::SeqCst)), (vec![1], 1));
}

#[tokio::test(start_paused = true)]
async fn equal_requests_each_keep_their_own_answer_across_a_wait() {
    #[flock_type]
    struct Topics(HashSet<u32>);

    #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict))]
    async fn thrice(_claim: &Claim, ctx: Ctx) -> flock::Result<Payout> {
        let topics = Topics((0..50).collect());
        let inside: Offer = ctx.step("inside", ctx.generate(&topics)).await?;
        let (first, second): (Offer, Offer) = (ctx.generate(&topics).await?, ctx.generate(&topics).await?);
        let digits = 100 * inside.0 + 10 * first.0 + second.0;
        ctx.ask(Offer(digits)).await?;
        Ok(Payout(digits))
    }

    let (engine, calls) = counting_engine(&[]);
    let flock = Flock::builder().agent(thrice).engine(engine).build().await.unwrap();
    flock.publish(Claim(0)).await.unwrap();
    flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    assert_eq!((payouts(&flock).await, calls.load(Ordering::SeqCst)), (vec![123], 3));
}

#[tokio::test(start_paused = true)]
async fn each_candidate_has_steps_of_its_own() {
    #[agent(consumes(Claim), publishes(Payout), best_of(3, score = |payout: &Payout| payout.0 as f64))]
    async fn bid(_claim: &Claim, ctx: Ctx, effects: State<Effects>) -> flock::Result<Payout> {
        ctx.step("bid", effect(&effects, "bid", effects.list().len() as u32)).await.map(Payout)
    }

    let effects = Effects::default();
    let flock = Flock::builder().agent(bid).state(effects).build().await.unwrap();
    flock.publish(Claim(0)).await.unwrap();
    assert_eq!(payouts(&flock).await, [2]);
}

//! Budgets across waits and crashes.

use flock::prelude::*;
use flock::{BoxError, Budget, Charge, Engine, FailureKind};
use tokio::time::sleep;

use super::*;

/// Each call takes a minute, and 1,000 tokens of which it expects 800.
fn metered(effects: &Effects) -> impl Engine + Clone {
    let effects = effects.clone();
    move |request: EngineRequest| {
        let effects = effects.clone();
        async move {
            let mut call = request.reserve_call("m", 400, 400).await?;
            effects.add("call");
            sleep(Duration::from_secs(60)).await;
            call.charge(Charge::Tokens { input: 500, output: 500 });
            Ok::<_, BoxError>(EngineReply::new().with(Offer(1)))
        }
    }
}

#[agent(consumes(Claim), publishes(Offer))]
pub(super) struct Bidder;

fn with_either_budget(budget: Budget) -> [Box<dyn Fn(FlockBuilder) -> FlockBuilder>; 2] {
    [Box::new(move |builder| builder.budget(budget)), Box::new(move |builder| builder.cascade_budget(budget))]
}

#[tokio::test(start_paused = true)]
async fn a_call_that_every_crash_cuts_short_is_not_free() {
    for limit in with_either_budget(Budget::new().tokens(2000)) {
        let office = Office::default();
        for _ in 0..6 {
            let flock = office.open(limit(Flock::builder().agent(Bidder).engine(metered(&office.effects)))).await;
            flock.publish(Claim(0)).id("claim").await.unwrap();
            sleep(Duration::from_secs(30)).await;
            crash(flock).await;
        }
        assert_eq!(office.effects.list().len(), 3, "at 800 tokens each, the third passes 2,000");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_waits_counts_once_with_what_it_has_used() {
    #[agent(consumes(Claim), asks(Offer -> Verdict))]
    async fn haggle(claim: &Claim, ctx: Ctx) -> flock::Result<()> {
        let offer: Offer = ctx.generate(claim).await?;
        ctx.ask(offer).await.map(drop)
    }

    for limit in with_either_budget(Budget::new().tokens(2000).runs(3)) {
        let office = Office::default();
        let builder = || limit(Flock::builder().agent(haggle).engine(metered(&office.effects)));
        let flock = office.open(builder()).await;
        flock.publish_many([Claim(1), Claim(2)]).correlation_id("c").await.unwrap();
        let asked = inbox_once_idle(&flock).await;
        assert_eq!(flock.status("c").await.unwrap().usage().calls(), 2);
        crash(flock).await;

        let flock = office.open(builder()).await;
        flock.publish(Claim(3)).correlation_id("c").await.unwrap();
        let failed = flock.run_until_idle().await.unwrap_err();
        assert!(failed.to_string().contains("2000 tokens"), "{failed}");
        for item in asked {
            flock.answer(item.id(), Verdict(true)).await.unwrap();
        }
        flock.run_until_idle().await.unwrap();
        let status = flock.status("c").await.unwrap();
        assert_eq!((status.usage().input_tokens(), office.effects.list().len()), (Some(1000), 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_flocks_budget_lasts_until_it_is_reset() {
    for budget in [Budget::new().tokens(1000), Budget::new().runs(1)] {
        let office = Office::default();
        let mut outcomes = Vec::new();
        for resets in [false, false, true, false] {
            let builder = || Flock::builder().agent(Bidder).engine(metered(&office.effects)).budget(budget);
            if resets {
                let flock = office.open(builder()).await;
                flock.reset_budget().await.unwrap();
                crash(flock).await;
            }
            let flock = office.open(builder()).await;
            flock.publish(Claim(0)).await.unwrap();
            outcomes.push(flock.run_until_idle().await.err().map(|failed| failed.report().failures()[0].kind()));
            crash(flock).await;
        }
        assert_eq!(outcomes, [None, Some(FailureKind::Budget), None, Some(FailureKind::Budget)]);
    }
}

//! `ctx.ask`, the inbox and its answers.

use std::collections::HashSet;

use flock::prelude::*;
use flock::{BoxError, Error, Event, Retention};
use tokio::time::sleep;

use super::*;

#[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict), timeout = "1s")]
async fn settle(claim: &Claim, ctx: Ctx) -> flock::Result<Payout> {
    let Verdict(is_accepted) = ctx.ask(Offer(claim.0)).await?;
    Ok(Payout(if is_accepted { claim.0 } else { 0 }))
}

#[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict))]
async fn impatient(claim: &Claim, ctx: Ctx) -> flock::Result<Payout> {
    let verdict = ctx.ask(Offer(claim.0)).within(HOUR).await?;
    Ok(Payout(verdict.map_or(0, |_| claim.0)))
}

#[tokio::test(start_paused = true)]
async fn a_question_waits_across_a_restart_and_its_answer_names_who_gave_it() {
    let office = Office::default();
    let flock = office.open(Flock::builder().agent(settle)).await;
    flock.publish(Claim(5)).id("claim").correlation_id("c").await.unwrap();
    let report = flock.wait("c").await.unwrap();
    assert_eq!(report.waiting()[0].to_string(), "settle waits for a person to answer its Offer");
    let asked = only_question(&flock).await;
    sleep(HOUR).await;
    crash(flock).await;

    let reader = Flock::reader(office.store.clone()).unwrap();
    assert_eq!(reader.inbox().await.unwrap()[0].id(), asked.id());
    let flock = office.open(Flock::builder().agent(settle)).await;
    let status = flock.status("c").await.unwrap();
    assert_eq!((status.state(), status.active_runs()), (CascadeState::Waiting, 0));
    let item = only_question(&flock).await;
    assert_eq!((item.id(), item.agent(), offered(&item), item.deadline()), (asked.id(), "settle", 5, None));
    assert_eq!((item.answer_schema()["type"].as_str(), item.correlation_id()), (Some("boolean"), &"c".into()));
    assert_eq!(item.subject().parents(), ["claim"]);
    assert!(flock.explain("settle", "claim").await.unwrap().to_string().contains("waits for a person"));

    flock.answer(item.id(), Verdict(true)).by("ada").await.unwrap();
    assert_eq!(payouts(&flock).await, [5]);
    let answer = &flock.get_by_type::<Verdict>().await.unwrap()[0];
    assert_eq!((answer.answered_by(), answer.parents()), (Some("ada"), &[item.id().clone()][..]));
    let status = flock.status("c").await.unwrap();
    assert_eq!((status.state(), status.runs().len(), status.runs()[0].attempts()), (CascadeState::Completed, 1, 1));
    assert!(status.runs()[0].finished_at() >= status.runs()[0].started_at() + HOUR);
    assert_eq!(office.unfinished().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn of_two_answers_at_once_one_counts_and_the_other_is_told() {
    for is_durable in [false, true] {
        let builder = Flock::builder().agent(settle);
        let flock = if is_durable { Office::default().open(builder).await } else { builder.build().await.unwrap() };
        flock.publish(Claim(5)).await.unwrap();
        let item = only_question(&flock).await;
        let wrong = flock.answer(item.id(), Payout(1)).await.unwrap_err();
        assert_eq!(wrong.to_string(), "this question takes a Verdict, and not a Payout");
        assert!(matches!(flock.answer("other", Verdict(true)).await, Err(Error::UnknownQuestion(_))));

        let (yes, no) = tokio::join!(flock.answer(item.id(), Verdict(true)), flock.answer(item.id(), Verdict(false)));
        assert_eq!(payouts(&flock).await, [if yes.is_ok() { 5 } else { 0 }]);
        assert!(matches!(yes.and(no), Err(Error::QuestionClosed { is_answered: true, .. })));
        assert_eq!(flock.get_by_type::<Verdict>().await.unwrap().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_is_neither_lost_nor_put_off_by_a_restart() {
    let office = Office::default();
    let flock = office.open(Flock::builder().agent(impatient)).await;
    flock.publish(Claim(5)).await.unwrap();
    let item = only_question(&flock).await;
    assert_eq!(item.deadline(), Some(item.subject().created_at() + HOUR));
    sleep(HOUR / 2).await;
    crash(flock).await;

    let flock = office.open(Flock::builder().agent(impatient)).await;
    sleep(HOUR / 2 - Duration::from_secs(2)).await;
    assert_eq!(flock.inbox().await.unwrap().len(), 1);
    sleep(Duration::from_secs(4)).await;
    assert_eq!(flock.get_by_type::<Payout>().await.unwrap()[0].0, 0);
    let late = flock.answer(item.id(), Verdict(true)).await.unwrap_err();
    assert!(matches!(late, Error::QuestionClosed { is_answered: false, .. }), "{late}");
    assert_eq!(office.unfinished().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_withdraws_the_question_and_removes_the_journal() {
    let office = Office::default();
    let flock = office.open(Flock::builder().agent(settle)).await;
    flock.publish(Claim(5)).correlation_id("c").await.unwrap();
    let item = only_question(&flock).await;
    flock.cancel("c").await.unwrap();
    assert!(flock.inbox().await.unwrap().is_empty());
    assert!(matches!(flock.answer(item.id(), Verdict(true)).await, Err(Error::QuestionClosed { .. })));
    assert_eq!((payouts(&flock).await, office.unfinished().await), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn equal_questions_each_need_their_own_answer_and_a_step_in_flight_is_not_cut_short() {
    #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict))]
    async fn four_eyes(_claim: &Claim, ctx: Ctx, effects: State<Effects>) -> flock::Result<Payout> {
        let slow = async {
            effects.add("slow");
            sleep(HOUR).await;
            Ok::<_, BoxError>(())
        };
        let nested = ctx.step("nested", ctx.ask(Offer(1)));
        let (one, two, three, ()) =
            tokio::try_join!(ctx.ask(Offer(1)), ctx.ask(Offer(1)), nested, ctx.step("slow", slow))?;
        Ok(Payout([one, two, three].iter().filter(|verdict| verdict.0).count() as u32))
    }

    let office = Office::default();
    let flock = office.open(Flock::builder().agent(four_eyes)).await;
    flock.publish(Claim(0)).await.unwrap();
    let asked = inbox_once_idle(&flock).await;
    assert_eq!(asked.len(), 3);
    flock.answer(asked[2].id(), Verdict(true)).await.unwrap();
    let left = inbox_once_idle(&flock).await;
    assert_eq!(Vec::from_iter(left.iter().map(InboxItem::id)), [asked[0].id(), asked[1].id()]);
    // The second comes while the run executes for the first.
    flock.answer(asked[0].id(), Verdict(false)).await.unwrap();
    flock.answer(asked[1].id(), Verdict(true)).await.unwrap();
    assert_eq!((payouts(&flock).await, office.effects.list()), (vec![2], vec!["slow".to_owned()]));
    assert_eq!(office.unfinished().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_ends_withdraws_the_question_that_it_no_longer_needs() {
    #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict))]
    async fn either(_claim: &Claim, ctx: Ctx) -> Payout {
        tokio::select! {
            _ = ctx.ask(Offer(1)) => Payout(1),
            _ = ctx.ask(Offer(2)) => Payout(2),
        }
    }

    let office = Office::default();
    let flock = office.open(Flock::builder().agent(either)).await;
    flock.publish(Claim(0)).await.unwrap();
    let second = inbox_once_idle(&flock).await.into_iter().find(|item| offered(item) == 2).unwrap();
    flock.answer(second.id(), Verdict(true)).await.unwrap();
    assert_eq!((payouts(&flock).await, office.unfinished().await), (vec![2], vec![]));
    assert!(flock.inbox().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn select_takes_the_first_answer_in_every_execution() {
    #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict), retries = 20)]
    async fn either(_claim: &Claim, ctx: Ctx, effects: State<Effects>) -> Result<Payout, &'static str> {
        let winner = tokio::select! {
            _ = ctx.ask(Offer(1)) => 1,
            _ = ctx.ask(Offer(2)) => 2,
        };
        effects.add(winner);
        tokio::time::sleep(HOUR).await;
        if ctx.attempt() <= 20 { Err("a passing fault") } else { Ok(Payout(winner)) }
    }

    // The second answer comes before the run goes on, or while it does.
    for (first, pause) in [(1, Duration::ZERO), (2, Duration::ZERO), (1, HOUR / 2), (2, HOUR / 2)] {
        let effects = Effects::default();
        let flock = Flock::builder().agent(either).state(effects.clone()).build().await.unwrap();
        flock.publish(Claim(0)).await.unwrap();
        let mut items = inbox_once_idle(&flock).await;
        items.sort_by_key(|item| offered(item) != first);
        flock.answer(items[0].id(), Verdict(true)).await.unwrap();
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        flock.answer(items[1].id(), Verdict(true)).await.unwrap();
        assert_eq!((payouts(&flock).await, effects.list()), (vec![first], vec![first.to_string(); 21]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_that_overtakes_a_suspension_leaves_nothing() {
    #[agent(consumes(Claim), asks(Offer -> Verdict))]
    async fn twice(_claim: &Claim, ctx: Ctx) {
        tokio::select! {
            _ = ctx.ask(Offer(1)) => {}
            _ = ctx.ask(Offer(2)) => {}
        }
        _ = ctx.ask(Offer(3)).await;
    }

    for head_start in 0..20 {
        let office = Office::default();
        let flock = office.open(Flock::builder().agent(twice)).await;
        flock.publish(Claim(0)).correlation_id("c").await.unwrap();
        let first = inbox_once_idle(&flock).await.remove(0);
        let cancel = async {
            for _ in 0..head_start {
                tokio::task::yield_now().await;
            }
            flock.cancel("c").await.unwrap();
        };
        _ = tokio::join!(flock.answer(first.id(), Verdict(true)), cancel);
        assert!(inbox_once_idle(&flock).await.is_empty(), "{head_start}");
        assert_eq!(office.unfinished().await, [""; 0], "{head_start}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_program_that_has_changed_asks_anew() {
    mod doubled {
        use super::*;

        #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict))]
        pub(super) async fn settle(claim: &Claim, ctx: Ctx) -> flock::Result<Payout> {
            ctx.ask(Offer(2 * claim.0)).await.map(|_| Payout(2 * claim.0))
        }
    }

    mod haggling {
        use super::*;

        #[agent(consumes(Claim), publishes(Payout), asks(Offer -> Claim))]
        pub(super) async fn settle(claim: &Claim, ctx: Ctx) -> flock::Result<Payout> {
            ctx.ask(Offer(2 * claim.0)).await.map(|counter| Payout(counter.0))
        }
    }

    let office = Office::default();
    let flock = office.open(Flock::builder().agent(settle)).await;
    flock.publish(Claim(5)).await.unwrap();
    let old = only_question(&flock).await;
    crash(flock).await;

    let flock = office.open(Flock::builder().agent(doubled::settle)).await;
    flock.answer(old.id(), Verdict(true)).await.unwrap();
    let doubled = only_question(&flock).await;
    assert_eq!((offered(&doubled), payouts(&flock).await), (10, vec![]));
    crash(flock).await;

    let flock = office.open(Flock::builder().agent(haggling::settle)).await;
    let outdated = flock.answer(doubled.id(), Verdict(true)).await.unwrap_err();
    assert_eq!(outdated.to_string(), "settle no longer takes a Verdict, and asks anew");
    flock.answer(only_question(&flock).await.id(), Claim(7)).await.unwrap();
    assert_eq!((payouts(&flock).await, office.unfinished().await), (vec![7], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_question_stays_in_the_store_while_a_program_lacks_its_agent() {
    #[agent(consumes(Payout))]
    async fn other(_payout: &Payout) {}

    let office = Office::default();
    let flock = office.open(Flock::builder().agent(settle)).await;
    flock.publish(Claim(5)).await.unwrap();
    let asked = only_question(&flock).await;
    crash(flock).await;
    office.open(Flock::builder().agent(other)).await.shutdown().await.unwrap();
    assert_eq!(only_question(&office.open(Flock::builder().agent(settle)).await).await.id(), asked.id());
}

#[tokio::test(start_paused = true)]
async fn a_set_in_a_question_does_not_make_it_another_question() {
    #[flock_type]
    struct Shortlist {
        names: Option<HashSet<u32>>,
    }

    #[agent(consumes(Claim), publishes(Payout), asks(Shortlist -> Verdict))]
    async fn choose(_claim: &Claim, ctx: Ctx) -> flock::Result<Payout> {
        ctx.ask(Shortlist { names: Some((0..50).collect()) }).await.map(|_| Payout(1))
    }

    let flock = Flock::builder().agent(choose).build().await.unwrap();
    flock.publish(Claim(0)).await.unwrap();
    flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    assert_eq!(payouts(&flock).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn all_waits_for_a_run_that_waits_and_retention_leaves_both_alone() {
    #[flock_type]
    struct Case;
    #[flock_type]
    struct Total(u32);

    #[agent(consumes(Case), publishes(Claim, fan_out = 2))]
    async fn split(_case: &Case) -> Vec<Claim> {
        vec![Claim(1), Claim(10)]
    }

    #[agent(consumes(Case, all(Payout)), publishes(Total))]
    async fn add_up(_case: &Case, payouts: Vec<&Payout>) -> Total {
        Total(payouts.iter().map(|payout| payout.0).sum())
    }

    let retention = Retention::at_most(1).waiting(0).waiting_for(HOUR);
    let flock = Flock::builder().agent(split).agent(settle).agent(add_up).retention(retention).build().await.unwrap();
    let mut events = flock.events();
    flock.publish(Case).await.unwrap();
    for item in inbox_once_idle(&flock).await {
        sleep(2 * HOUR).await;
        flock.answer(item.id(), Verdict(true)).await.unwrap();
    }
    let total = loop {
        match events.next().await.unwrap() {
            Event::Published(artifact) if artifact.type_name() == "Total" => {
                break artifact.downcast::<Total>().unwrap();
            }
            Event::Expired(expired) => panic!("{expired}"),
            _ => {}
        }
    };
    assert_eq!(total.0, 11);
}

#[tokio::test(start_paused = true)]
async fn waiting_runs_hold_no_task_and_the_inbox_is_read_in_pages() {
    let flock = Flock::builder().agent(impatient).max_concurrency(1).build().await.unwrap();
    flock.publish_many((0..1200).map(Claim)).await.unwrap();
    let all = inbox_once_idle(&flock).await;
    assert_eq!(Vec::from_iter(all.iter().map(offered)), Vec::from_iter(0..1200));
    sleep(Duration::from_secs(1)).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 1, "the one that expires them");

    flock.answer(all[1].id(), Verdict(true)).await.unwrap();
    let page = flock.inbox().after(all[1].position()).limit(2).await.unwrap();
    assert_eq!(Vec::from_iter(page.iter().map(offered)), [2, 3]);
    assert_eq!(offered(&flock.inbox().correlation_id(all[7].correlation_id()).await.unwrap()[0]), 7);
    sleep(HOUR).await;
    assert_eq!((payouts(&flock).await.len(), flock.inbox().await.unwrap().len()), (1200, 0));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_waits_goes_on_without_its_first_agent() {
    #[agent(consumes(Claim), publishes(Payout), retries = 1, fallback = settle)]
    async fn automatic(_claim: &Claim, effects: State<Effects>) -> Result<Payout, BoxError> {
        effects.add("tried");
        Err("no rule applies".into())
    }

    let office = Office::default();
    let flock = office.open(Flock::builder().agent(automatic)).await;
    flock.publish(Claim(5)).correlation_id("c").await.unwrap();
    only_question(&flock).await;
    crash(flock).await;

    let flock = office.open(Flock::builder().agent(automatic)).await;
    flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    assert_eq!((payouts(&flock).await, office.effects.list().len()), (vec![5], 2));
    let status = flock.status("c").await.unwrap();
    assert_eq!((status.runs()[0].fallback().unwrap().message(), status.runs()[0].attempts()), ("no rule applies", 3));
}

#[tokio::test(start_paused = true)]
async fn an_invoked_run_cannot_wait() {
    let flock = Flock::builder().agent(settle).build().await.unwrap();
    let error = flock.invoke(settle, Claim(5)).await.unwrap_err().to_string();
    assert!(error.contains("must wait for a person, which `invoke` cannot"), "{error}");
}

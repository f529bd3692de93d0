//! Every kind of gate behaves in a rerun as it did the first time.

use flock::Decision;

use super::*;

async fn values<T: FlockType>(flock: &Flock, cascade: &CorrelationId) -> Vec<u64> {
    let of_type = settled::<T>(flock, cascade).await.into_iter().map(AnyArtifact::from);
    of_type.map(|artifact| artifact.to_json().unwrap()["v"].as_u64().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn one_item_of_a_fan_out_is_replaced_and_the_others_keep_their_places() {
    #[agent(consumes(A), publishes(B, fan_out = 1.., where = |b| b.v != 2))]
    async fn split(_: &A) -> Vec<B> {
        (1..=4).map(b).collect()
    }

    #[agent(consumes(B), publishes(C))]
    async fn work(b: &B) -> C {
        sleep_ms(100 / u64::from(b.v)).await;
        C { k: 0, v: b.v }
    }

    #[agent(consumes(A, all(C)), publishes(D))]
    async fn gather(_: &A, items: Vec<C>) -> D {
        D { k: 0, v: items.iter().fold(0, |digits, item| 10 * digits + item.v) }
    }

    let flock = Flock::builder().agent(split).agent(work).agent(gather).build().await.unwrap();
    say(&flock, a(0)).await;
    let items = settled::<B>(&flock, "c").await;
    let again = flock.rerun("c").replace(items[1].id(), b(9)).await.unwrap();
    assert_eq!(values::<D>(&flock, &again).await, [194]);
    assert_eq!(executed(&flock, &again).await, ["gather", "work"]);
}

#[tokio::test(start_paused = true)]
async fn a_loop_is_reused_up_to_the_round_that_has_changed() {
    #[agent(consumes(A), publishes(B))]
    async fn draft(a: &A, ctx: Ctx) -> B {
        B { k: ctx.round(), v: a.v + 1 }
    }

    #[agent(consumes(B), publishes(A, where = |a| a.v < 4))]
    async fn review(b: &B) -> A {
        a(b.v)
    }

    let flock = Flock::builder().agent(draft).agent(review).build().await.unwrap();
    say(&flock, a(0)).await;
    let second = settled::<B>(&flock, "c").await.remove(1);
    let again = flock.rerun("c").replace(second.id(), B { k: 2, v: 3 }).await.unwrap();
    let drafts = settled::<B>(&flock, &again).await;
    assert_eq!(Vec::from_iter(drafts.iter().map(|it| (it.k, it.v))), [(1, 1), (2, 3), (3, 4)]);
    assert_eq!(executed(&flock, &again).await, ["draft", "review", "review"]);
}

#[decision]
enum Team {
    Billing,
    Tech,
}

/// It is as sure of billing as the ticket's `v` says, in tenths.
#[agent(consumes(A), decides(Team, threshold = 0.8))]
async fn triage(ticket: &A) -> Decision<Team> {
    let billing = f64::from(ticket.v) / 10.0;
    Decision::new([(Team::Billing, billing), (Team::Tech, 1.0 - billing)])
}

#[agent(consumes(A, when(Team::Billing)), publishes(B))]
async fn billing(_: &A) -> B {
    b(1)
}

#[agent(consumes(A, when(Team::Tech)), publishes(B))]
async fn tech(_: &A) -> B {
    b(2)
}

#[agent(consumes(B), publishes(C))]
async fn close(b: &B) -> C {
    C { k: 0, v: b.v }
}

async fn routing() -> Flock {
    Flock::builder().agent(triage).agent(billing).agent(tech).agent(close).build().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn what_a_decision_has_routed_follows_from_the_decision() {
    let flock = routing().await;
    say(&flock, a(9)).await;
    let again = flock.rerun("c").from(close).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["close"]);
    let again = flock.rerun("c").from(triage).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["billing", "close", "triage"]);

    let decision = settled::<Decision<Team>>(&flock, "c").await.remove(0);
    let again = flock.rerun("c").replace(decision.id(), Team::Tech).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["close", "tech"]);
    assert_eq!(values::<C>(&flock, &again).await, [2]);
}

#[tokio::test(start_paused = true)]
async fn a_person_decides_again_only_if_the_unsure_decision_is_made_anew() {
    let flock = routing().await;
    say(&flock, a(5)).await;
    flock.answer(flock.inbox().await.unwrap()[0].id(), Team::Tech).by("ada").await.unwrap();
    flock.wait("c").await.unwrap();

    let again = flock.rerun("c").from(close).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["close"]);
    assert_eq!(settled::<Decision<Team>>(&flock, &again).await[1].answered_by(), Some("ada"));
    assert!(flock.inbox().await.unwrap().is_empty());

    let again = flock.rerun("c").from(triage).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["triage"]);
    flock.answer(flock.inbox().await.unwrap()[0].id(), Team::Tech).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["close", "tech", "triage"]);
}

#[tokio::test(start_paused = true)]
async fn the_next_turn_waits_for_a_decision_that_is_asked_anew() {
    let flock = routing().await;
    say(&flock, a(5)).await;
    flock.answer(flock.inbox().await.unwrap()[0].id(), Team::Tech).await.unwrap();
    flock.wait("c").await.unwrap();
    say(&flock, a(9)).await;

    let again = flock.rerun("c").from(triage).await.unwrap();
    assert_eq!(values::<A>(&flock, &again).await, [5]);
    flock.answer(flock.inbox().await.unwrap()[0].id(), Team::Tech).await.unwrap();
    assert_eq!(values::<C>(&flock, &again).await, [2, 1]);
}

#[tokio::test]
async fn a_drain_runs_the_batch_of_every_turn() {
    #[agent(consumes(A, batch(size = 3, timeout = "1h")), publishes(B))]
    async fn gather(inputs: Vec<A>) -> B {
        b(inputs[0].v)
    }

    // A store in memory answers at once, so the next turn would come before the drain could see the flock idle.
    let folder = tempfile::tempdir().unwrap();
    let store = flock::stores::Sqlite::open(folder.path().join("turns.db")).await.unwrap();
    let flock = Flock::builder().agent(gather).store(store).build().await.unwrap();
    for v in 1..=3 {
        flock.publish(a(v)).correlation_id("c").await.unwrap();
        flock.drain().await.unwrap();
    }
    let again = flock.rerun("c").await.unwrap();
    flock.drain().await.unwrap();
    assert_eq!(flock.get_in_cascade::<B>(&again).await.unwrap().len(), 3);
}

#[agent(consumes(A), publishes(B))]
async fn slow(_: &A, log: State<Log>) -> B {
    log.add("slow");
    sleep_ms(50).await;
    b(1)
}

#[agent(consumes(A), publishes(B))]
async fn quick(_: &A) -> B {
    sleep_ms(10).await;
    b(2)
}

#[agent(consumes(A, first(B)), publishes(C))]
async fn take_first(_: &A, b: &B) -> C {
    C { k: 0, v: b.v }
}

fn race(log: &Log) -> FlockBuilder {
    Flock::builder().agent(slow).agent(quick).agent(take_first).state(log.clone())
}

#[tokio::test(start_paused = true)]
async fn a_racer_that_was_stopped_executes_only_if_the_race_is_run_again() {
    let log = Log::default();
    let flock = race(&log).build().await.unwrap();
    say(&flock, a(0)).await;
    let again = flock.rerun("c").from(take_first).await.unwrap();
    assert_eq!((values::<C>(&flock, &again).await, log.count("slow")), (vec![2], 1));
    for (agent, count) in [("quick", 2), ("slow", 3)] {
        let again = flock.rerun("c").from(agent).await.unwrap();
        assert_eq!((values::<C>(&flock, &again).await, log.count("slow")), (vec![2], count));
        assert_eq!(executed(&flock, &again).await, ["quick", "take_first"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_loser_does_not_win_by_being_reused() {
    #[agent(consumes(B))]
    async fn archive(_: &B) {}

    let flock = race(&Log::default()).agent(archive).build().await.unwrap();
    say(&flock, a(0)).await;
    for agent in ["archive", "take_first", "quick"] {
        let again = flock.rerun("c").from(agent).await.unwrap();
        assert_eq!(values::<C>(&flock, &again).await, [2], "from {agent}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_offer_comes_before_or_after_its_deadline_as_it_did() {
    #[agent(consumes(A, maybe(B), deadline = "2h"), publishes(C))]
    async fn ship(_: &A, veto: Option<&B>) -> C {
        C { k: 0, v: veto.is_some().into() }
    }

    for (delay, vetoes) in [(HOUR, 1), (3 * HOUR, 0)] {
        let flock = Flock::builder().agent(ship).build().await.unwrap();
        flock.publish(a(0)).correlation_id("c").await.unwrap();
        tokio::time::sleep(delay).await;
        say(&flock, b(0)).await;
        let began = tokio::time::Instant::now();
        let again = flock.rerun("c").from(ship).await.unwrap();
        flock.run_until_idle().await.unwrap();
        assert!(began.elapsed() < HOUR, "neither waits for the deadline");
        assert_eq!(values::<C>(&flock, &again).await, [vetoes]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_join_of_a_rerun_takes_no_partner_of_another_cascade_and_gives_none() {
    let scene = Scene::new(agents!(X(consumes(A, B, join(by = k)), publishes(C)) Y(consumes(C)))).await;
    scene.publish("a1@c:7 b1@c:7 a2@c:8 b2@other:7").await;
    scene.idle().await;
    let again = scene.flock.rerun("c").from("y").await.unwrap();
    assert_eq!(executed(&scene.flock, &again).await, ["y"]);

    scene.publish("b3@late:8 b4@later:8").await;
    let report = scene.idle().await;
    let mut waiting = Vec::from_iter(report.waiting().iter().map(|it| it.correlation_id().clone()));
    waiting.sort();
    assert_eq!(waiting, [again.clone(), "later".into(), "other".into()]);
    scene.flock.publish(B { k: 8, v: 0 }).correlation_id(&again).await.unwrap();
    assert_eq!(executed(&scene.flock, &again).await, ["x", "y", "y"]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_of_a_rerun_has_only_its_own_inputs_and_each_output_keeps_its_input() {
    #[agent(consumes(A, batch(size = 3)), publishes(B, fan_out = each))]
    async fn double(inputs: Vec<A>) -> Vec<B> {
        inputs.iter().map(|a| b(2 * a.v)).collect()
    }

    #[agent(consumes(A, B), publishes(C))]
    async fn add(a: &A, b: &B) -> C {
        C { k: 0, v: a.v + b.v }
    }

    let flock = Flock::builder().agent(double).agent(add).build().await.unwrap();
    for v in 1..=3 {
        say(&flock, a(v)).await;
    }
    flock.publish(a(100)).correlation_id("other").await.unwrap();
    let again = flock.rerun("c").from(add).await.unwrap();
    assert_eq!(values::<C>(&flock, &again).await, [3, 6, 9]);
    assert_eq!(executed(&flock, &again).await, ["add"; 3]);
    assert_eq!(flock.status("other").await.unwrap().state(), CascadeState::Waiting);
}

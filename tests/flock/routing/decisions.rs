use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::testing::{Invented, Scripted};
use flock::{BoxError, Decision, FailureKind, FlockBuilder, QuestionKind};
use serde_json::json;

use super::why;
use crate::scene::*;

/// Which team should take it?
#[decision]
enum Route {
    /// Money.
    Billing,
    Tech,
    SalesTeam,
}

/// Is it needed today?
#[decision]
struct Urgent;

/// How bad is it?
#[decision(scale)]
enum Severity {
    Low,
    Medium,
    High,
}

/// Is it fit to send?
#[decision(checklist)]
enum Fit {
    Polite,
    Complete,
}

/// `k` is the position of the option, and `v` its probability in percent. On a checklist each item has one of them.
async fn by_numbers(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let A { k, v } = *request.input::<A>()?;
    sleep_ms((u64::from(v) * 7 + request.contract().agent().len() as u64 * 3) % 5).await;
    request.contract().outputs().iter().try_fold(EngineReply::new(), |reply, output| {
        let (question, likely) = (output.question().unwrap(), f64::from(v) / 100.0);
        let options = question.options();
        let share = |at: usize| match question.kind() {
            QuestionKind::Checklist => f64::from([k, v][at]) / 100.0,
            _ if at == k as usize % options.len() => likely,
            _ => (1.0 - likely) / (options.len() - 1) as f64,
        };
        let probabilities: serde_json::Value = options.iter().enumerate().map(|(at, it)| (it.0, share(at))).collect();
        let answer = if v == 0 { json!({ "refused": true }) } else { json!({ "probabilities": probabilities }) };
        Ok(reply.with_json(output, &answer)?)
    })
}

async fn scene(builder: FlockBuilder, tickets: &[(&str, u32, u32)]) -> Scene {
    let scene = Scene::new(builder.decision_model(by_numbers)).await;
    for &(name, k, v) in tickets {
        scene.put(name, A { k, v }).await;
    }
    scene
}

#[tokio::test(start_paused = true)]
async fn a_subject_goes_one_way_and_nothing_waits_on_the_others() {
    let agents = agents! {
        Triage(consumes(A), decides(Route, threshold = 0.8))
        Billing(consumes(A, when(Route::Billing)))
        Tech(consumes(A, when(Route::Tech)))
        Either(consumes(A, when(Route::Tech | Route::SalesTeam)))
        Boss(consumes(A, when(Route::UNSURE)))
    };
    let tickets = [("bill", 0, 80), ("bug", 1, 95), ("vague", 1, 79), ("refused", 1, 0), ("offer", 2, 90)];
    let scene = scene(agents, &tickets).await;
    assert!(scene.idle().await.waiting().is_empty());
    for (agent, subjects) in [("billing", "bill"), ("tech", "bug"), ("either", "bug offer"), ("boss", "refused vague")]
    {
        let mut fired = scene.fired(agent).await;
        fired.sort();
        assert_eq!(fired.join(" "), subjects);
    }
    let left = "tech left this A alone, because it wants `Route::Tech` and the answer is";
    assert_eq!(why(&scene.flock, "tech", "bill").await, format!("{left} billing (0.80)"));
    assert_eq!(why(&scene.flock, "tech", "vague").await, format!("{left} unsure (tech 0.79, below 0.8)"));
    assert_eq!(why(&scene.flock, "tech", "bug").await, "tech fired on this A, and succeeded");
    let graph = scene.flock.graph().to_dot();
    assert!(graph.contains("when Route::Tech | Route::SalesTeam") && graph.contains("decides from 0.8"), "{graph}");
}

#[tokio::test(start_paused = true)]
async fn scales_checklists_and_yes_or_no_have_their_conditions() {
    let agents = agents! {
        Triage(consumes(A), decides(Severity, Fit, Urgent, threshold = 0.8))
        Grave(consumes(A, when(Severity::Medium.or_higher())))
        Mild(consumes(A, when(Severity::Low.or_lower())))
        High(consumes(A, when(Severity::High)))
        Passed(consumes(A, when(Fit::PASSED)))
        Failed(consumes(A, when(Fit::FAILED, Fit::Complete)))
        Doubted(consumes(A, when(Fit::UNSURE)))
        Later(consumes(A, when(Urgent::NO)))
    };
    let scene = scene(agents, &[("low", 90, 90), ("high", 2, 95), ("maybe", 83, 60)]).await;
    for (agent, subjects) in [
        ("grave", "high maybe"),
        ("mild", "low"),
        ("high", "high"),
        ("passed", "low"),
        ("failed", "high"),
        ("doubted", "maybe"),
        ("later", ""),
    ] {
        let mut fired = scene.fired(agent).await;
        fired.sort();
        assert_eq!(fired.join(" "), subjects, "{agent}");
    }
}

#[agent(consumes(A, when(Route::Tech, Urgent::NO)), publishes(B))]
async fn detailed(ticket: Artifact<A>, ctx: Ctx) -> flock::Result<B> {
    let route = ctx.decision::<Route>()?;
    assert_eq!((route.parents(), route.choice()), (&[ticket.id().clone()][..], Some(Route::Tech)));
    assert!(ctx.decision::<Fit>().unwrap_err().to_string().contains("no answer to Fit"));
    Ok(B { k: ticket.v, v: (route.probability(Route::Tech) * 100.0).round() as u32 })
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_of_several_agents_meet_only_about_one_subject_and_fire_once() {
    #[agent(consumes(A), decides(Route))]
    async fn router(ticket: &A) -> Decision<Route> {
        Decision::new([(
            if ticket.k.is_multiple_of(2) { Route::Tech } else { Route::Billing },
            f64::from(ticket.v) / 100.0,
        )])
    }

    #[agent(consumes(A), decides(Urgent))]
    async fn hurrier(ticket: &A) -> Decision<Urgent> {
        Decision::new([(if ticket.k.is_multiple_of(3) { Urgent::NO } else { Urgent::YES }, 1.0)])
    }

    for durable in [false, true] {
        let builder = Flock::builder().agent(router).agent(router.named("again")).agent(hurrier).agent(detailed);
        let flock = if durable { builder.store(MemoryBackend::new()) } else { builder }.build().await.unwrap();
        flock.publish_many((0..300).map(|k| A { k, v: 60 + k % 40 })).correlation_id("one").await.unwrap();
        assert!(flock.run_until_idle().await.unwrap().waiting().is_empty());
        let results = flock.get_by_type::<B>().await.unwrap();
        assert_eq!(results.len(), 50);
        assert!(results.iter().all(|result| result.k == result.v));
        assert_eq!(flock.get_by_type::<Decision<Route>>().await.unwrap().len(), 600);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_inherits_visibility_and_a_hidden_one_opens_no_gate() {
    let agents = agents! {
        Triage(consumes(A, B), decides(Urgent), labels("secret"))
        Cleared(consumes(A, when(Urgent::YES)), labels("secret"))
        Outsider(consumes(A, when(Urgent::YES)))
    };
    let (scene, secret) = (scene(agents, &[("a1@w", 0, 90)]).await, Visibility::labelled(["secret"]));
    assert_eq!(why(&scene.flock, "cleared", "a1").await, "cleared has no answer to Urgent about this A");
    scene.flock.publish(b(0)).correlation_id("w").visibility(secret.clone()).await.unwrap();
    assert_eq!((scene.fired("cleared").await, scene.fired("outsider").await), (vec!["a1".to_owned()], vec![]));
    assert_eq!(*scene.flock.get_by_type::<Decision<Urgent>>().await.unwrap()[0].visibility(), secret);
    assert_eq!(why(&scene.flock, "outsider", "a1").await, "outsider has no answer to Urgent about this A");
}

#[tokio::test(start_paused = true)]
async fn all_waits_for_what_is_still_being_decided() {
    let agents = agents! {
        Triage(consumes(A), decides(Urgent))
        Handle(consumes(A, when(Urgent::YES)), publishes(C))
        Sum(consumes(B, all(C)))
    };
    let scene = scene(agents, &[("a1@w", 0, 91), ("a2@w", 1, 92), ("a3@w", 0, 93)]).await;
    scene.publish("b1@w").await;
    assert_eq!(scene.fired("sum").await, ["b1 handle#1.C1 handle#2.C1"]);
}

#[tokio::test(start_paused = true)]
async fn a_subject_whose_cascade_was_cancelled_is_not_routed() {
    let agents = agents! {
        Triage(consumes(A, B, join(by = k)), decides(Urgent))
        Handle(consumes(A, when(Urgent::YES)))
    };
    let scene = scene(agents, &[("a1@w1", 0, 90)]).await;
    scene.publish("b1@w2").await;
    scene.flock.cancel("w1").await.unwrap();
    assert!(scene.fired("handle").await.is_empty());
    assert!(scene.flock.get_by_type::<Decision<Urgent>>().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_restart_asks_no_question_again() {
    #[agent(consumes(A, when(Route::Tech, Urgent::NO), batch(size = 2)), publishes(C))]
    async fn pairs(tickets: Vec<A>, ctx: Ctx) -> C {
        C { k: tickets.len() as u32, v: ctx.decisions::<Route>().len() as u32 }
    }

    let (backend, asked) = (MemoryBackend::new(), Arc::new(AtomicUsize::new(0)));
    let start = async || {
        let asked = asked.clone();
        let model = move |request| {
            asked.fetch_add(1, Ordering::Relaxed);
            by_numbers(request)
        };
        let agents = agents! { Router(consumes(A), decides(Route)) Hurrier(consumes(A, B), decides(Urgent)) };
        agents.agent(pairs).decision_model(model).store(backend.clone()).build().await.unwrap()
    };
    for (cascade, is_ticket) in [("w1", true), ("w1", false), ("w2", true), ("w2", false)] {
        let flock = start().await;
        match is_ticket {
            true => drop(flock.publish(A { k: 1, v: 90 }).correlation_id(cascade).await.unwrap()),
            false => drop(flock.publish(b(0)).correlation_id(cascade).await.unwrap()),
        }
        flock.run_until_idle().await.unwrap();
    }
    let flock = start().await;
    assert!(flock.run_until_idle().await.unwrap().waiting().is_empty());
    let results = flock.get_by_type::<C>().await.unwrap();
    assert_eq!((results.len(), results[0].k, results[0].v, asked.load(Ordering::Relaxed)), (1, 2, 2, 4));
}

#[agent(consumes(A), decides(Route, Urgent, threshold = 0.5))]
struct Desk;

#[tokio::test]
async fn a_decision_model_is_needed_checked_and_can_be_scripted() {
    let missing = Flock::builder().agent(Desk).engine(by_numbers).build().await.unwrap_err();
    assert!(missing.to_string().contains("`desk` needs a decision model"), "{missing}");

    let script = Scripted::new()
        .reply(Desk, (Decision::<Route>::new([(Route::Tech, 0.4)]), Decision::<Urgent>::refusal()))
        .reply(Desk, (Decision::<Route>::new([(Route::Tech, f64::NAN)]), Decision::<Urgent>::refusal()));
    let flock = Flock::builder().agent(Desk).decision_model(script).build().await.unwrap();
    let (route, urgent) = flock.invoke(Desk, a(0)).await.unwrap();
    assert_eq!((route.choice(), route.best_guess(), urgent.is(Urgent::UNSURE)), (None, Some(Route::Tech), true));
    flock.publish(a(0)).await.unwrap();
    let failure = flock.run_until_idle().await.unwrap_err().report().failures()[0].clone();
    assert_eq!(failure.kind(), FailureKind::InvalidOutput);
    assert!(failure.message().contains("`tech` has NaN"), "{failure}");

    let flock = Flock::builder().agent(Desk).decision_model(Invented::new(1)).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let stored = flock.query(Query::new().type_name("Route")).await.unwrap()[0].to_json().unwrap();
    assert!(stored["probabilities"]["sales_team"].is_f64(), "{stored}");
}

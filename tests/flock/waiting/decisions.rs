//! A person decides what a model was unsure of.

use std::time::SystemTime;

use axum::http::Request;
use flock::prelude::*;
use flock::server::{Identity, Server};
use flock::store::Batch;
use flock::{Decision, Error, Retention, Visibility};
use tower::ServiceExt;

use super::*;

/// How sure the model is that it is for billing, in tenths.
#[flock_type]
pub(super) struct Ticket(pub(super) u32);

#[flock_type]
struct Routed(String);

#[decision]
pub(super) enum Team {
    Billing,
    Tech,
}

#[agent(consumes(Ticket), decides(Team, threshold = 0.8), labels("care"))]
async fn triage(ticket: &Ticket) -> Decision<Team> {
    Decision::new([(Team::Billing, f64::from(ticket.0) / 10.0)])
}

#[agent(consumes(Ticket, when(Team::Tech)), publishes(Routed))]
async fn tech(_ticket: &Ticket, ctx: Ctx) -> flock::Result<Routed> {
    assert_eq!(ctx.decision::<Team>()?.choice().map(|team| team as u8), Some(Team::Tech as u8));
    Ok(Routed("tech".to_owned()))
}

#[agent(consumes(Ticket, when(Team::Tech | Team::UNSURE)), publishes(Routed))]
async fn anyone(_ticket: &Ticket, ctx: Ctx) -> flock::Result<Routed> {
    assert!(ctx.decision::<Team>()?.is(Team::UNSURE));
    Ok(Routed("anyone".to_owned()))
}

pub(super) fn routing() -> FlockBuilder {
    Flock::builder().agent(triage).agent(tech).agent(anyone)
}

pub(super) async fn routed(flock: &Flock) -> Vec<String> {
    flock.run_until_idle().await.unwrap();
    flock.get_by_type::<Routed>().await.unwrap().iter().map(|routed| routed.0.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_answer_replaces_the_decision_after_a_restart_and_no_gate_gets_the_subject_twice() {
    let office = Office::default();
    let flock = office.open(routing()).await;
    flock.publish(Ticket(9)).await.unwrap();
    flock.publish(Ticket(5)).id("ticket").correlation_id("c").await.unwrap();
    assert!(flock.run_until_idle().await.unwrap().waiting().is_empty());
    assert_eq!(flock.status("c").await.unwrap().state(), CascadeState::Completed);
    crash(flock).await;

    let flock = office.open(routing()).await;
    let item = only_question(&flock).await;
    assert_eq!((item.subject().id(), item.agent(), item.answer_type()), (&"ticket".into(), "triage", "Team"));
    assert!(item.decision().unwrap().downcast::<Decision<Team>>().unwrap().is(Team::UNSURE));
    assert_eq!(item.answer_schema()["properties"]["choice"]["enum"], serde_json::json!(["billing", "tech"]));
    assert_eq!(flock.inbox().correlation_id("c").await.unwrap().len(), 1);
    for unsure in [flock.answer(item.id(), Team::UNSURE), flock.answer(item.id(), Decision::<Team>::refusal())] {
        assert!(matches!(unsure.await, Err(Error::InvalidArgument(_) | Error::Invalid(_))));
    }

    let (first, second) =
        tokio::join!(flock.answer(item.id(), Team::Tech).by("ada"), flock.answer(item.id(), Team::Billing));
    assert_eq!(first.unwrap().answered_by(), Some("ada"));
    assert!(matches!(second, Err(Error::QuestionClosed { is_answered: true, .. })));
    assert_eq!(routed(&flock).await, ["anyone", "tech"]);
    for agent in ["tech", "anyone"] {
        let explanation = flock.explain(agent, "ticket").await.unwrap();
        assert_eq!(explanation.to_string(), format!("{agent} fired on this Ticket, and succeeded"));
    }
    assert_eq!(office.unfinished().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_the_unsure_answer_has_started_still_reads_that_one() {
    #[agent(consumes(Ticket, when(Team::UNSURE), batch(size = 2)), publishes(Routed))]
    async fn review(_tickets: Vec<Ticket>, ctx: Ctx) -> Routed {
        Routed(ctx.decisions::<Team>().iter().filter(|decision| decision.is(Team::UNSURE)).count().to_string())
    }

    let flock = Flock::builder().agent(triage).agent(review).build().await.unwrap();
    flock.publish(Ticket(5)).id("first").await.unwrap();
    flock.answer(only_question(&flock).await.id(), Team::Tech).await.unwrap();
    flock.publish(Ticket(5)).await.unwrap();
    assert_eq!(routed(&flock).await, ["2"]);
    let explanation = flock.explain("review", "first").await.unwrap();
    assert_eq!(explanation.to_string(), "review fired on this Ticket, and succeeded");
}

#[tokio::test(start_paused = true)]
async fn the_answer_is_as_hidden_as_the_decision() {
    let flock = routing().build().await.unwrap();
    let care = Visibility::labelled(["care"]);
    flock.publish(Ticket(5)).visibility(care.clone()).await.unwrap();
    let answer = flock.answer(only_question(&flock).await.id(), Team::Tech).await.unwrap();
    assert_eq!((answer.visibility(), routed(&flock).await), (&care, vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_unsure_decision_leaves_the_inbox_with_its_cascade() {
    #[agent(consumes(Ticket, Verdict))]
    async fn close(_ticket: &Ticket, _verdict: &Verdict) {}

    let office = Office::default();
    let flock = office.open(routing().agent(close)).await;
    flock.publish(Ticket(5)).correlation_id("cancelled").await.unwrap();
    let item = only_question(&flock).await;
    flock.cancel("cancelled").await.unwrap();
    assert!(matches!(flock.answer(item.id(), Team::Tech).await, Err(Error::QuestionClosed { .. })));
    assert_eq!(routed(&flock).await, ["anyone"]);
    assert_eq!(office.unfinished().await, [""; 0]);
    crash(flock).await;

    let flock = office.open(routing()).await;
    flock.publish(Ticket(5)).await.unwrap();
    only_question(&flock).await;
    assert_eq!(flock.prune(SystemTime::now() + HOUR).await.unwrap(), 2);
    assert_eq!(office.unfinished().await, [""; 0]);

    let flock = routing().retention(Retention::at_most(30)).build().await.unwrap();
    for _ in 0..100 {
        flock.publish(Ticket(5)).await.unwrap();
        flock.run_until_idle().await.unwrap();
    }
    assert!((2..=10).contains(&flock.inbox().await.unwrap().len()));
    assert_eq!(flock.inbox().limit(2).await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_crash_right_after_a_cancellation_leaves_no_unsure_decision() {
    #[agent(consumes(Ticket, Verdict))]
    async fn close(_ticket: &Ticket, _verdict: &Verdict) {}

    let office = Office::default();
    let flock = office.open(routing().agent(close)).await;
    flock.publish(Ticket(5)).correlation_id("c").await.unwrap();
    only_question(&flock).await;
    let mut batch = Batch::default();
    batch.new_work = office.store.work().await.unwrap();
    batch.new_work.retain(|work| work.key.starts_with("question/"));
    flock.cancel("c").await.unwrap();
    flock.shutdown().await.unwrap();
    // As if the commit that withdraws it had not been made.
    office.store.lead().await.unwrap();
    office.store.write(batch).await.unwrap();
    office.store.resign();
    assert_eq!(office.unfinished().await, ["question"]);

    let flock = office.open(routing().agent(close)).await;
    assert!(inbox_once_idle(&flock).await.is_empty());
    assert_eq!(office.unfinished().await, [""; 0]);
}

#[tokio::test]
async fn a_caller_of_the_server_answers_with_a_choice() {
    let flock = routing().build().await.unwrap();
    flock.publish(Ticket(5)).await.unwrap();
    let path = format!("/api/v1/inbox/{}/answer", only_question(&flock).await.id());
    let router = Server::new(flock.clone()).token("t", Identity::new("ada")).router();
    for (choice, is_taken) in [("sales", false), ("tech", true), ("billing", false)] {
        let body = serde_json::json!({ "payload": { "choice": choice } }).to_string();
        let request = Request::post(&path).header("authorization", "Bearer t").body(body).unwrap();
        assert_eq!(router.clone().oneshot(request).await.unwrap().status() == 200, is_taken, "{choice}");
    }
    assert_eq!(routed(&flock).await, ["anyone", "tech"]);
}

//! Evaluating a workflow, apart from its flock.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use flock::store::Query;
use flock::{AgentComponent, AnyArtifact, Failure, FlockComponent};

use super::*;

#[flock_type]
struct Verdict(bool);

#[agent(consumes(Triage, Ticket), publishes(Reply), asks(Ticket -> Verdict))]
async fn reply(triage: &Triage, ticket: &Ticket, ctx: &Ctx) -> Result<Option<Reply>, BoxError> {
    if ticket.text == "ask" {
        ctx.ask(ticket.clone()).await?;
    }
    let seen = ctx.query(Query::new().of::<Ticket>()).await?.len();
    Ok((ticket.text != "ignore").then(|| Reply(format!("{:?} after {seen}", triage.team))))
}

#[workflow(inputs(Ticket), agents(Sorter, reply), outputs(Reply))]
struct Desk;

#[derive(Clone, Default)]
struct Listener(Arc<AtomicUsize>);

impl FlockComponent for Listener {
    async fn artifact_published(&self, _: &Flock, _: &AnyArtifact) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl AgentComponent for Listener {
    async fn post_publish(&self, _: &Ctx, _: &[AnyArtifact]) {
        self.0.fetch_add(1, SeqCst);
    }

    async fn on_error(&self, _: &Ctx, _: &Failure) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[tokio::test(start_paused = true)]
async fn each_score_takes_the_output_that_it_names() {
    let flock = Desk::builder().engine_for(Sorter, Model).build().await.unwrap();
    let cases = cases([("bug", Team::Tech), ("bill", Team::Billing)]);
    let evaluation = flock.evaluate(Desk, &cases).score("step", |team, got: &Triage| *team == got.team);
    let evaluation = evaluation.score("both", |_, (reply, all): &(Reply, Vec<Triage>)| reply.0.len() + all.len());
    let report = evaluation.await.unwrap();
    assert_eq!((report.mean("step"), report.mean("both"), report.usage().calls()), (Some(0.5), Some(13.0), 2));
    assert_eq!(report.confusion_matrix("Triage.team").unwrap().count("Billing", "Tech"), 1);

    let misspelt = super::cases([("bug", "Tech"), ("bill", "Biling")]);
    let error = flock.evaluate(Desk, &misspelt).await.unwrap_err().to_string();
    assert!(error.ends_with("which `Triage.team` cannot be: it is one of Billing, Tech"), "{error}");
    let error = flock.evaluate(Desk, &cases).score("s", |_, _: &Verdict| true).await.unwrap_err();
    assert_eq!(error.to_string(), r#"the score "s" takes a `Verdict`, which Desk does not publish"#);
    let error = flock.evaluate(Desk, &Dataset::from_iter([(Verdict(true), 1)])).await.unwrap_err();
    assert_eq!(error.to_string(), r#""Case 1" has a `Verdict`, which is no input of Desk"#);
}

#[tokio::test(start_paused = true)]
async fn the_flock_sees_nothing_and_no_case_sees_the_flock_or_another_case() {
    let listener = Listener::default();
    let builder = Desk::builder().engine(Model).component(listener.clone()).agent_component(listener.clone());
    let flock = builder.build().await.unwrap();
    flock.publish(ticket("real")).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let state = async || (flock.query(Query::new()).await.unwrap().len(), listener.0.load(SeqCst));
    let before = state().await;
    let mut events = flock.events();

    let replies = cases(["bug", "crash", "ask", "ignore"].map(|text| (text, Reply("Tech after 1".to_owned()))));
    let report = flock.evaluate(Desk, &replies).await.unwrap();
    let asks = "reply waits for a person to answer its Ticket";
    assert_eq!(failures(&report), [None, None, Some(asks), Some("it gave no Reply")]);
    assert_eq!((report.mean("match"), report.usage().calls()), (Some(0.5), 4));
    flock.evaluate(Sorter, &cases([("bug", Team::Tech)])).await.unwrap();

    assert!(tokio::time::timeout(Duration::from_secs(60), events.next()).await.is_err());
    assert_eq!(state().await, before);
    assert!(flock.inbox().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_failed_or_hanging_run_fails_its_case_alone() {
    let flock = Flock::builder().agent(sort).agent(reply).paused().build().await.unwrap();
    let cases = cases(["hang", "fail", "bug"].map(|text| (text, Team::Tech)));
    let report = flock.evaluate(AllAgents, &cases).score("s", |_, _: &Reply| true).await.unwrap();
    assert_eq!(failures(&report), [Some("it timed out after 600s"), Some("sort failed: no luck"), None]);
}

#[tokio::test]
async fn several_outputs_are_never_taken_for_one() {
    #[agent(consumes(Ticket), publishes(Reply, fan_out = 0..))]
    async fn words(ticket: &Ticket) -> Vec<Reply> {
        ticket.text.split_whitespace().map(|word| Reply(word.to_owned())).collect()
    }

    let flock = Flock::builder().agent(words).build().await.unwrap();
    let cases = cases([("a b", vec!["a", "b"]), ("a", vec!["b"]), ("", vec![])]);
    let report = flock.evaluate(AllAgents, &cases).score("s", |_, _: &Reply| true).await.unwrap();
    assert_eq!(
        failures(&report),
        [Some("it gave 2 Reply (take a `Vec` to score several)"), None, Some("it gave no Reply")]
    );
    assert_eq!(scores(&flock.evaluate(AllAgents, &cases).await.unwrap(), "match"), [1.0, 0.0, 1.0]);
}

#[tokio::test]
async fn a_missing_output_is_traced_to_an_unsure_decision() {
    #[agent(consumes(Ticket, when(Route::Billing)), publishes(Reply))]
    async fn refund(_ticket: &Ticket) -> Reply {
        Reply("refunded".to_owned())
    }

    let unsure = || Decision::new([(Route::Billing, 0.6)]);
    let script = Scripted::new().reply(Router, unsure()).reply(Router, unsure());
    let flock = Flock::builder().agent(Router).agent(refund).decision_model(script).build().await.unwrap();
    let report = flock.evaluate(AllAgents, &cases([("bill", Reply("refunded".to_owned()))])).await.unwrap();
    assert_eq!(failures(&report), [Some("it gave no Reply: Route was unsure")]);
    let report = flock.evaluate(AllAgents, &cases([("bill", json!({ "Route": "billing" }))])).await.unwrap();
    assert_eq!(report.confusion_matrix("Route").unwrap().unsure("billing"), 1);
    assert!(flock.inbox().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_case_with_several_inputs_is_one_cascade_and_a_batch_stays_within_it() {
    #[agent(consumes(Ticket, Verdict, batch(size = 10)), publishes(Reply))]
    async fn gather(tickets: Vec<Ticket>, _verdicts: Vec<Verdict>) -> Reply {
        Reply(tickets.iter().map(|ticket| &*ticket.text).collect())
    }

    let flock = Flock::builder().agent(gather).build().await.unwrap();
    let cases = Dataset::from_iter(["a", "b"].map(|text| ((ticket(text), Verdict(true)), text)));
    assert_eq!(flock.evaluate(AllAgents, &cases).await.unwrap().mean("match"), Some(1.0));
}

#[tokio::test(start_paused = true)]
async fn dropping_an_evaluation_ends_its_runs() {
    let flock = Desk::builder().engine(Model).build().await.unwrap();
    let cases = cases([("bug", Team::Tech); 20]);
    let evaluation = flock.evaluate(Desk, &cases).into_future();
    assert!(tokio::time::timeout(Duration::from_millis(500), evaluation).await.is_err());
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!((flock.usage().calls(), flock.usage().uncounted_calls()), (8, 8));
}

#[tokio::test(start_paused = true)]
async fn no_schedule_fires_in_an_evaluation() {
    #[agent(schedule(every = "100ms"), publishes(Ticket))]
    async fn poll(polls: State<Arc<AtomicUsize>>) -> Ticket {
        polls.fetch_add(1, SeqCst);
        ticket("polled")
    }

    #[workflow(inputs(Ticket), agents(poll, Sorter), outputs(Triage))]
    struct Polling;

    let polls = Arc::new(AtomicUsize::new(0));
    let flock = Flock::builder().engine(Model).state(polls.clone()).build().await.unwrap();
    let report = flock.evaluate(Polling, &cases([("bug", Team::Tech)])).await.unwrap();
    assert_eq!((report.mean("match"), polls.load(SeqCst)), (Some(1.0), 0));
}

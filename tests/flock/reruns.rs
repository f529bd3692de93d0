//! A stored cascade runs again, and only what follows from the change executes.

mod gates;
mod people;
mod reads;
mod refusals;
mod stored;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock::prelude::*;
use flock::store::Query;
use flock::{AgentComponent, AnyArtifact, Budget, CorrelationId, Ctx, Error, FlockBuilder};

use crate::receiver::WebhookReceiver;
use crate::scene::*;

/// The agents that have executed, across restarts.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    /// Gives how often the agent has executed now.
    fn add(&self, agent: &'static str) -> usize {
        let mut log = self.0.lock().unwrap();
        log.push(agent);
        log.iter().filter(|it| **it == agent).count()
    }

    fn count(&self, agent: &str) -> usize {
        self.0.lock().unwrap().iter().filter(|it| **it == agent).count()
    }

    fn counts<const N: usize>(&self, agents: [&str; N]) -> [usize; N] {
        agents.map(|agent| self.count(agent))
    }
}

#[flock_type]
struct Ticket(String);

#[flock_type]
struct Triage {
    #[flock(length(min = 1))]
    team: String,
}

#[flock_type]
struct Facts(String);

#[flock_type]
struct Reply(String);

#[agent(consumes(Ticket), publishes(Triage), labels("care"), per_tenant)]
async fn sorter(_ticket: &Ticket, log: State<Log>) -> Triage {
    Triage { team: format!("team {}", log.add("sorter")) }
}

#[agent(consumes(Ticket), publishes(Facts), labels("care"), per_tenant)]
async fn clerk(ticket: &Ticket, log: State<Log>) -> Facts {
    Facts(format!("facts {} of {}", log.add("clerk"), ticket.0))
}

#[agent(consumes(Triage, Facts), publishes(Reply), labels("care"), per_tenant)]
async fn writer(triage: &Triage, facts: &Facts, log: State<Log>) -> Reply {
    log.add("writer");
    Reply(format!("{}, {}", triage.team, facts.0))
}

const DESK: [&str; 3] = ["sorter", "clerk", "writer"];

fn desk(log: &Log) -> FlockBuilder {
    Flock::builder().agent(sorter).agent(clerk).agent(writer).state(log.clone())
}

/// Publishes into the cascade `c`, and waits for it.
async fn say<T: FlockType>(flock: &Flock, value: T) -> Artifact<T> {
    let artifact = flock.publish(value).correlation_id("c").await.unwrap();
    _ = flock.wait("c").await;
    artifact
}

async fn artifacts(flock: &Flock, cascade: impl Into<CorrelationId>) -> Vec<AnyArtifact> {
    flock.query(Query::new().correlation_id(cascade)).await.unwrap()
}

/// The `T`s of a cascade, once it has settled.
async fn settled<T: FlockType>(flock: &Flock, cascade: impl Into<CorrelationId>) -> Vec<Artifact<T>> {
    let cascade = cascade.into();
    flock.wait(&cascade).await.unwrap();
    artifacts(flock, cascade).await.iter().filter_map(AnyArtifact::downcast).collect()
}

async fn replies(flock: &Flock, cascade: &CorrelationId) -> Vec<String> {
    settled::<Reply>(flock, cascade).await.iter().map(|reply| reply.0.clone()).collect()
}

/// The agents whose runs have executed in a cascade, sorted, once it has settled.
async fn executed(flock: &Flock, cascade: &CorrelationId) -> Vec<String> {
    _ = flock.wait(cascade).await;
    let status = flock.status(cascade).await.unwrap();
    let runs = status.runs().iter().filter(|run| run.reused_from().is_none());
    let mut agents = Vec::from_iter(runs.map(|run| run.agent().to_owned()));
    agents.sort();
    agents
}

async fn snapshot(flock: &Flock, cascade: &str) -> serde_json::Value {
    serde_json::json!([artifacts(flock, cascade).await, flock.status(cascade).await.unwrap()])
}

#[tokio::test(start_paused = true)]
async fn only_what_follows_from_the_agent_executes_and_the_old_cascade_stays_as_it_was() {
    let log = Log::default();
    let flock = desk(&log).build().await.unwrap();
    say(&flock, Ticket("fire".into())).await;
    let before = snapshot(&flock, "c").await;

    let again = flock.rerun("c").from(sorter).await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["team 2, facts 1 of fire"]);
    assert_eq!(log.counts(DESK), [2, 1, 2]);
    assert_eq!(snapshot(&flock, "c").await, before);

    let (old, new) = (flock.status("c").await.unwrap(), flock.status(&again).await.unwrap());
    let of = new.rerun_of().unwrap();
    assert_eq!((of.cascade(), of.agents(), new.state()), (&"c".into(), &["sorter".to_owned()][..], old.state()));
    assert!(old.rerun_of().is_none());
    let reused = Vec::from_iter(new.runs().iter().filter_map(|run| run.reused_from().cloned()));
    assert_eq!(reused, [old.runs().iter().find(|run| run.agent() == "clerk").unwrap().id()]);
    let (old, new) = (settled::<Facts>(&flock, "c").await, settled::<Facts>(&flock, &again).await);
    assert_eq!((new[0].reused_from(), new[0].produced_by()), (Some(old[0].id()), "clerk"));
    assert_eq!(new[0].parents(), [settled::<Ticket>(&flock, &again).await[0].id().clone()]);

    let third = flock.rerun(&again).from("clerk").await.unwrap();
    assert_eq!(replies(&flock, &third).await, ["team 2, facts 2 of fire"]);
}

#[tokio::test(start_paused = true)]
async fn with_nothing_named_everything_runs_again() {
    let log = Log::default();
    let flock = desk(&log).build().await.unwrap();
    let ticket = flock.publish(Ticket("fire".into())).tags(["new"]).topic("desk.eu").await.unwrap();
    flock.run_until_idle().await.unwrap();
    let again = flock.rerun(ticket.correlation_id()).await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["team 2, facts 2 of fire"]);
    let copy = &settled::<Ticket>(&flock, &again).await[0];
    assert_eq!((copy.tags(), copy.topic()), (ticket.tags(), ticket.topic()));
}

#[tokio::test(start_paused = true)]
async fn a_replaced_artifact_keeps_its_visibility_and_what_follows_from_it_executes() {
    let log = Log::default();
    let flock = desk(&log).build().await.unwrap();
    let secret = Visibility::All(vec![Visibility::tenant("acme"), Visibility::labelled(["care"])]);
    let ticket = flock.publish(Ticket("fire".into())).correlation_id("c").visibility(secret.clone()).await.unwrap();
    let triage = settled::<Triage>(&flock, "c").await.remove(0);

    let again = flock.rerun("c").replace(triage.id(), Triage { team: "billing".into() }).await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["billing, facts 1 of fire"]);
    assert_eq!(log.counts(DESK), [1, 1, 2]);
    assert_eq!(settled::<Triage>(&flock, &again).await[0].reused_from(), None);
    assert_eq!(flock.status(&again).await.unwrap().rerun_of().unwrap().replaced(), [triage.id().clone()]);

    let other = flock.rerun("c").replace_json(ticket.id(), "flood".into()).await.unwrap();
    assert_eq!(replies(&flock, &other).await, ["team 2, facts 2 of flood"]);
    let all = flock.query(Query::new()).await.unwrap();
    assert_eq!(Vec::from_iter(all.iter().map(AnyArtifact::visibility)), [&secret; 12]);
}

#[tokio::test(start_paused = true)]
async fn a_reused_run_keeps_what_it_inherited_from_its_reads() {
    #[flock_type]
    struct Secret;

    #[agent(consumes(Ticket), publishes(Facts), labels("care"))]
    async fn spy(_ticket: &Ticket, ctx: Ctx) -> flock::Result<Facts> {
        let secrets = ctx.query(Query::new().of::<Secret>().correlation_id("vault")).await?;
        Ok(Facts(secrets.len().to_string()))
    }

    let flock = Flock::builder().agent(spy).agent(sorter).agent(writer).state(Log::default()).build().await.unwrap();
    let care = Visibility::labelled(["care"]);
    flock.publish(Secret).correlation_id("vault").visibility(care.clone()).await.unwrap();
    say(&flock, Ticket("fire".into())).await;

    let again = flock.rerun("c").from(writer).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["writer"]);
    assert_eq!(settled::<Facts>(&flock, &again).await[0].visibility(), &care);
    assert_eq!(settled::<Reply>(&flock, &again).await[0].visibility(), &care);
    let status = flock.status(&again).await.unwrap();
    assert_eq!(status.runs().iter().find(|run| run.agent() == "spy").unwrap().visibility(), &care);
}

#[tokio::test(start_paused = true)]
async fn a_reused_run_counts_against_no_budget_and_calls_no_component() {
    struct Audit(Log);

    impl AgentComponent for Audit {
        async fn post_publish(&self, _ctx: &Ctx, _outputs: &[AnyArtifact]) {
            self.0.add("audit");
        }
    }

    let log = Log::default();
    let builder = desk(&log).agent_component(Audit(log.clone())).budget(Budget::new().runs(4));
    let flock = builder.cascade_budget(Budget::new().runs(3)).build().await.unwrap();
    say(&flock, Ticket("fire".into())).await;
    let again = flock.rerun("c").from(writer).await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["team 1, facts 1 of fire"]);
    flock.run_until_idle().await.unwrap();
    assert_eq!(log.count("audit"), 4);

    // The cascade has room for two more runs, and the flock for none.
    flock.reset_budget().await.unwrap();
    flock.publish_many([Ticket("flood".into())]).correlation_id(&again).await.unwrap();
    let failed = flock.wait(&again).await.unwrap_err();
    assert_eq!(Vec::from_iter(failed.report().failures().iter().map(|it| it.agent())), ["writer"]);
}

#[tokio::test]
async fn a_webhook_gets_only_what_is_new() {
    let receiver = WebhookReceiver::start().await;
    let flock =
        desk(&Log::default()).component(flock::server::Webhook::new(&receiver.url).unwrap()).build().await.unwrap();
    say(&flock, Ticket("fire".into())).await;
    flock.run_until_idle().await.unwrap();
    let before = receiver.count();
    flock.rerun("c").from(writer).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(receiver.count(), before + 1);
}

#[tokio::test(start_paused = true)]
async fn a_failed_run_executes_again_and_one_that_a_retry_has_mended_is_reused() {
    #[agent(consumes(Ticket), publishes(Facts))]
    async fn flaky(_ticket: &Ticket, log: State<Log>) -> Result<Facts, &'static str> {
        if log.add("flaky") == 1 { Err("down") } else { Ok(Facts("up".into())) }
    }

    let log = Log::default();
    let flock = Flock::builder().agent(flaky).agent(sorter).agent(writer).state(log.clone()).build().await.unwrap();
    say(&flock, Ticket("fire".into())).await;
    let again = flock.rerun("c").from(sorter).await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["team 2, up"]);

    flock.retry(&flock.status("c").await.unwrap().failures()[0]).await.unwrap();
    flock.wait("c").await.unwrap();
    let again = flock.rerun("c").from(sorter).await.unwrap();
    assert_eq!((replies(&flock, &again).await, log.count("flaky")), (vec!["team 3, up".to_owned()], 3));
}

const HOUR: Duration = Duration::from_secs(3600);

async fn refusal(rerun: impl IntoFuture<Output = Result<CorrelationId, Error>>) -> String {
    rerun.await.unwrap_err().to_string()
}

use std::time::Duration;

use flock::application::{Application, Cause, Outcome, Response};
use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{Context, Error};
use tokio::time::{Instant, sleep};

#[flock_type]
struct Ask(#[flock(length(min = 1))] String);

#[flock_type]
struct Part(String);

#[flock_type]
struct Half(String);

#[flock_type]
struct Said(String);

#[flock_type]
struct Done(String);

#[agent(consumes(Ask), publishes(Part, Half, fan_out = 0..))]
async fn split(ask: &Ask) -> Result<(Vec<Part>, Vec<Half>), &'static str> {
    match &*ask.0 {
        "boom" => return Err("the password is hunter2"),
        "nothing" => return Ok((Vec::new(), Vec::new())),
        "slow" => sleep(Duration::from_secs(60)).await,
        _ => sleep(Duration::from_secs(1)).await,
    }
    Ok((vec![Part(ask.0.clone()); 3], vec![Half(ask.0.clone())]))
}

#[agent(consumes(Part, batch(size = 2, timeout = "1h")), publishes(Said))]
async fn batcher(parts: Vec<Part>) -> Said {
    Said(format!("batch {}", String::from_iter(parts.into_iter().map(|it| it.0))))
}

#[agent(consumes(Part, Part, Part, Part, scope = global), publishes(Said))]
async fn pooler(_: [Part; 4]) -> Said {
    Said("pooled across requests".into())
}

#[agent(consumes(Ask, Half, join(by = |_| 0, within = 2)), publishes(Done), context = Context::board(), engine = snoop)]
struct Joiner;

async fn snoop(request: EngineRequest) -> flock::Result<EngineReply> {
    let seen = [request.context().await?, request.ctx().query(Query::new()).await?].concat();
    let strangers = seen.iter().filter(|it| it.correlation_id() != request.ctx().correlation_id()).count();
    Ok(EngineReply::new().with(Done(format!(
        "{}{} {strangers}",
        request.input::<Ask>()?.0,
        request.input::<Half>()?.0
    ))))
}

#[workflow(inputs(Ask), agents(split, batcher, pooler, Joiner), outputs(Said, Done))]
struct Desk;

async fn texts(response: &mut Response) -> Vec<String> {
    let mut texts = Vec::new();
    while let Some(output) = response.next().await {
        texts.push(output.to_json().unwrap().as_str().unwrap().to_owned());
    }
    texts.sort();
    texts
}

#[tokio::test(start_paused = true)]
async fn gates_batches_and_context_never_cross_requests() {
    for builder in [Desk::builder(), Desk::builder().store(MemoryBackend::new())] {
        let (application, start, mut responses) =
            (Application::builder(builder).build().await.unwrap(), Instant::now(), Vec::new());
        for name in ["a", "b", "c", "d"] {
            responses.push((name, application.start(Ask(name.into())).await.unwrap()));
        }
        for (it, mut response) in responses {
            assert_eq!(texts(&mut response).await, {
                let mut all = [format!("batch {it}{it}"), format!("batch {it}"), format!("{it}{it} 0")];
                all.sort();
                all
            });
            assert_eq!(response.outcome().await, Outcome::Succeeded);
        }
        assert!(start.elapsed() < Duration::from_secs(2));
        assert!(application.flock().run_until_idle().await.unwrap().waiting().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_has_exactly_one_outcome() {
    let application =
        Application::builder(Desk::builder()).require::<Done>().timeout(Duration::from_secs(5)).build().await.unwrap();
    let start = |text: &str| application.start(Ask(text.into()));
    for (text, outcome) in [
        ("boom", Outcome::Failed(Cause::AgentFailed)),
        ("nothing", Outcome::Failed(Cause::RequiredOutputMissing)),
        ("slow", Outcome::TimedOut),
    ] {
        let mut response = start(text).await.unwrap();
        assert_eq!([response.outcome().await, response.outcome().await], [outcome; 2]);
        assert!(texts(&mut response).await.is_empty());
    }
    assert_eq!(start("slow").timeout(Duration::from_secs(90)).await.unwrap().outcome().await, Outcome::Succeeded);
    assert!(matches!(start("").await, Err(Error::Invalid(_))));

    let mut response = start("slow").await.unwrap();
    application.flock().cancel(response.correlation_id()).await.unwrap();
    assert_eq!(response.outcome().await, Outcome::Cancelled);

    let terse = Application::builder(Desk::builder()).max_outputs(1).build().await.unwrap();
    let mut response = terse.start(Ask("a".into())).await.unwrap();
    assert_eq!(
        (texts(&mut response).await.len(), response.outcome().await),
        (1, Outcome::Failed(Cause::OutputLimitExceeded))
    );
}

#[tokio::test(start_paused = true)]
async fn dropping_cancels_and_frees_capacity_and_draining_ends_the_rest() {
    let application = Application::builder(Desk::builder()).capacity(2).build().await.unwrap();
    let start = |text: &str| application.start(Ask(text.into()));
    let (dropped, mut slow) = (start("slow").await.unwrap(), start("slow").await.unwrap());
    assert!(matches!(start("a").await, Err(Error::AtCapacity)));
    let cascade = dropped.correlation_id().clone();
    drop(dropped);
    sleep(Duration::from_millis(1)).await;
    assert_eq!(application.flock().status(cascade).await.unwrap().state(), CascadeState::Cancelled);

    let mut quick = start("a").await.unwrap();
    application.shutdown(Duration::from_secs(5)).await;
    assert_eq!([quick.outcome().await, slow.outcome().await], [Outcome::Succeeded, Outcome::Cancelled]);
    assert!(matches!(start("a").await, Err(Error::ShutDown)) && !application.is_open());
}

#[tokio::test(start_paused = true)]
async fn the_principal_is_the_tenant() {
    #[agent(consumes(Ask), publishes(Said), publishes(Part, visibility = Tenant("acme")), publishes(Half, visibility = Private("own")))]
    async fn teller(_: &Ask) -> (Said, Part, Half) {
        (Said("public".into()), Part("acme's".into()), Half("private".into()))
    }
    #[agent(consumes(Half), publishes(Done), per_tenant, visibility = Public)]
    async fn own(_: &Half, ctx: Ctx) -> Done {
        Done(format!("for {:?}", ctx.tenant()))
    }
    #[workflow(inputs(Ask), agents(teller, own), outputs(Said, Part, Half, Done))]
    struct Tenants;

    let application = Application::builder(Tenants::builder()).build().await.unwrap();
    let ask = async |who: &str| texts(&mut application.start(Ask("a".into())).principal(who).await.unwrap()).await;
    assert_eq!(ask("acme").await, ["acme's", "for Some(\"acme\")", "public"]);
    assert_eq!(ask("own").await, ["for Some(\"own\")", "public"]);
}

#[tokio::test]
async fn terms_that_cannot_hold_fail_the_build() {
    #[agent(schedule(every = "1h"))]
    async fn clock() {}
    let error =
        Application::builder(Desk::builder().agent(clock)).require::<Part>().capacity(0).build().await.unwrap_err();
    assert!(
        ["`Part` is required", "`clock` has a schedule", "`capacity` is 0"]
            .iter()
            .all(|it| error.to_string().contains(it)),
        "{error}"
    );
}

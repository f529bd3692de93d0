//! What an agent sees beyond its inputs.

pub(crate) mod past;

use std::time::Duration;

use flock::prelude::*;
use flock::store::Query;
use flock::{AnyArtifact, BoxError, Context, ContextProvider, Error, WorkflowError};

use crate::scene::*;

#[flock_type]
struct Seen(Vec<String>);

#[agent(consumes(D), publishes(Seen))]
struct Reader;

async fn lists_its_context(request: EngineRequest) -> flock::Result<EngineReply> {
    Ok(EngineReply::new().with(Seen(request.context().await?.iter().map(|it| it.id().to_string()).collect())))
}

async fn seen_with(provider: impl ContextProvider) -> String {
    let flock = Flock::builder().agent(Reader).engine(lists_its_context).context(provider).build().await.unwrap();
    flock.publish(a(0)).id("old").correlation_id("x").tags(["t"]).await.unwrap();
    sleep_ms(5000).await;
    flock.publish(b(0)).id("new").correlation_id("x").await.unwrap();
    flock.publish(a(0)).id("other").correlation_id("y").await.unwrap();
    let hidden = [Visibility::private(["nurse"]), Visibility::after(Duration::from_secs(9), Visibility::Public)];
    for visibility in hidden.iter().cycle().take(30) {
        flock.publish(a(0)).correlation_id("x").visibility(visibility.clone()).await.unwrap();
    }
    flock.publish(D { k: 0, v: 0 }).correlation_id("x").await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.get_by_type::<Seen>().await.unwrap()[0].0.join(" ")
}

#[tokio::test(start_paused = true)]
async fn each_provider_gives_the_newest_visible_artifacts_without_the_inputs() {
    assert_eq!(seen_with(Context::default()).await, "old new");
    assert_eq!(seen_with(Context::none()).await, "");
    assert_eq!(seen_with(Context::cascade().newest(1)).await, "new");
    assert_eq!(seen_with(Context::cascade().tags(["t"])).await, "old");
    assert_eq!(seen_with(Context::board().of::<A>()).await, "old other");
    assert_eq!(seen_with(Context::board().of::<A>().of::<B>().within(Duration::from_secs(1))).await, "new other");
}

#[tokio::test(start_paused = true)]
async fn a_provider_cannot_widen_visibility() {
    let elsewhere = Flock::builder().build().await.unwrap();
    elsewhere.publish(a(0)).id("secret").visibility(Visibility::labelled(["top"])).await.unwrap();
    elsewhere.publish(a(0)).id("open").await.unwrap();
    let everything = elsewhere.query(Query::new()).await.unwrap();
    assert_eq!(seen_with(move |_: Ctx| std::future::ready(Ok::<_, Error>(everything.clone()))).await, "open");
}

#[tokio::test(start_paused = true)]
async fn an_agents_own_provider_wins_and_is_asked_only_if_the_engine_asks() {
    async fn broken(_: Ctx) -> Result<Vec<AnyArtifact>, BoxError> {
        Err("asked".into())
    }
    #[agent(consumes(A), publishes(Seen), context = broken)]
    struct Own;

    let builder = || Flock::builder().agent(Own).context(Context::none());
    let flock = builder().engine(lists_its_context).build().await.unwrap();
    assert_eq!(flock.invoke(Own, a(0)).await.unwrap_err().to_string(), "own failed: asked");
    let flock = builder().engine(flock::testing::Invented::new(0)).build().await.unwrap();
    flock.invoke(Own, a(0)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_error_is_no_more_visible_than_what_the_run_read() {
    #[agent(consumes(D), labels("top"))]
    async fn spy(_: &D, ctx: Ctx) -> Result<(), BoxError> {
        Err(format!("{:?}", ctx.query(Query::new().of::<A>()).await?[0].to_json()?).into())
    }

    let flock = Flock::builder().agent(spy).build().await.unwrap();
    flock.publish(a(0)).visibility(Visibility::labelled(["top"])).await.unwrap();
    flock.publish(D { k: 0, v: 0 }).await.unwrap();
    flock.run_until_idle().await.unwrap_err();
    assert_eq!(*flock.get_by_type::<WorkflowError>().await.unwrap()[0].visibility(), Visibility::labelled(["top"]));
}

#[agent(consumes(A), labels("top"), retries = 1)]
async fn writer(a: &A, ctx: Ctx) -> Result<(), BoxError> {
    if ctx.attempt() == 1 {
        ctx.set("abandoned", &true)?;
        return Err("once more".into());
    }
    ctx.set("v", &a.v)?;
    assert_eq!(ctx.get("v").await?, Some(a.v));
    if a.k == 1 { Err("for good".into()) } else { Ok(()) }
}

#[agent(consumes(D), publishes(Seen))]
async fn onlooker(_: &D, ctx: Ctx) -> flock::Result<Seen> {
    let (v, abandoned) = (ctx.get::<u32>("v").await?, ctx.get::<bool>("abandoned").await?);
    Ok(Seen(vec![format!("{v:?} {abandoned:?} after {}", ctx.history().await?.len())]))
}

#[tokio::test(start_paused = true)]
async fn state_and_history_hold_what_was_committed_in_the_cascade_and_may_be_seen() {
    let flock = Flock::builder().agent(writer).agent(onlooker).build().await.unwrap();
    let writes = [
        ("x", a(1), None),
        ("x", a(2), None),
        ("x", A { k: 1, v: 3 }, None),
        ("x", a(4), Some("top")),
        ("y", a(5), None),
    ];
    for (cascade, value, label) in writes {
        let visibility = label.map_or(Visibility::Public, |label| Visibility::labelled([label]));
        flock.publish(value).correlation_id(cascade).visibility(visibility).await.unwrap();
        _ = flock.run_until_idle().await;
    }
    flock.publish(D { k: 0, v: 0 }).correlation_id("x").await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<Seen>().await.unwrap()[0].0, ["Some(2) None after 3"]);
}

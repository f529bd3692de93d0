//! What a run makes is as restricted as all that it has read, unless its agent declares a release.

use std::time::Duration;

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{BoxError, Context, ContextProvider, Decision, WorkflowError};

use crate::scene::*;

fn top() -> Visibility {
    Visibility::labelled(["top"])
}

async fn of_first<T: FlockType>(flock: &Flock) -> Visibility {
    _ = flock.run_until_idle().await;
    flock.get_by_type::<T>().await.unwrap()[0].visibility().clone()
}

#[tokio::test]
async fn only_a_declared_visibility_sheds_that_of_the_inputs() {
    let scene = Scene::new(agents!(
        T1(consumes(A), tenant = "t1", publishes(B, visibility = Public), publishes(C), publishes(D, visibility = Inherit))
        T2(consumes(B), consumes(C), consumes(D), tenant = "t2")
    ))
    .await;
    super::publish(&scene, "a1", Visibility::tenant("t1")).await;
    assert_eq!(scene.fired("t2").await, ["t1#1.B1"]);
    assert_eq!(of_first::<C>(&scene.flock).await, Visibility::tenant("t1"));
    assert_eq!(of_first::<D>(&scene.flock).await, Visibility::tenant("t1"));
}

#[tokio::test]
async fn a_release_never_lifts_the_tenant_of_a_per_tenant_run() {
    let scene = Scene::new(agents!(X(consumes(A), publishes(B), per_tenant, labels("top"), visibility = Public))).await;
    super::publish(&scene, "a1", Visibility::All(vec![top(), Visibility::tenant("t1")])).await;
    assert_eq!(of_first::<B>(&scene.flock).await, Visibility::tenant("t1"));
}

#[tokio::test(start_paused = true)]
async fn an_embargo_alone_releases_nothing_and_is_not_inherited_once_it_has_ended() {
    let scene = Scene::new(agents!(
        Delay(consumes(A), publishes(B), labels("top"), visibility = After("1h"))
        Next(consumes(B), publishes(C), labels("top"))
    ))
    .await;
    super::publish(&scene, "a1", top()).await;
    scene.flock.wait("w").await.unwrap();
    assert_eq!(of_first::<B>(&scene.flock).await.to_string(), "labelled top and embargoed");
    assert_eq!(of_first::<C>(&scene.flock).await, top());
}

/// A step that releases the secret A, and notes something of it in the cascade's state.
#[agent(consumes(A), publishes(B), labels("top"), visibility = Public)]
async fn releaser(secret: &A, ctx: Ctx) -> flock::Result<B> {
    ctx.set("secret", &secret.v)?;
    Ok(b(0))
}

#[agent(consumes(B), publishes(C), labels("top"))]
struct Reader;

/// Reads in the way of this name, and keeps a memo.
async fn reads(way: &str, request: EngineRequest) -> Result<EngineReply, BoxError> {
    let ctx = request.ctx();
    match way {
        "context" => drop(request.context().await?),
        "provider" => drop(Context::board().provide(ctx.clone()).await?),
        "query" => drop(ctx.query(Query::new()).await?),
        "ancestor" => drop(ctx.ancestor::<A>().await?),
        "state" => drop(ctx.get::<u32>("secret").await?),
        "history" => drop(ctx.history().await?),
        _ => drop(ctx.query(Query::new().of::<B>()).await?),
    }
    ctx.set("memo", way)?;
    Ok(EngineReply::new().with(C { k: 0, v: 0 }))
}

#[agent(consumes(D))]
async fn outsider(_: &D, ctx: Ctx) -> Result<(), BoxError> {
    ctx.get::<String>("memo").await?.map_or(Ok(()), |memo| Err(memo.into()))
}

#[tokio::test]
async fn outputs_and_state_inherit_from_every_way_of_reading() {
    for way in ["context", "provider", "query", "ancestor", "state", "history", "only what is public"] {
        for builder in [Flock::builder(), Flock::builder().store(MemoryBackend::new())] {
            let builder = builder.agent(releaser).agent(Reader).agent(outsider);
            let flock = builder.engine(move |request| reads(way, request)).build().await.unwrap();
            flock.publish(a(7)).correlation_id("w").visibility(top()).await.unwrap();
            let is_public = way == "only what is public";
            assert_eq!(of_first::<C>(&flock).await, if is_public { Visibility::Public } else { top() }, "{way}");

            flock.publish(D { k: 0, v: 0 }).correlation_id("w").await.unwrap();
            assert_eq!(flock.wait("w").await.is_err(), is_public, "whether the outsider read the memo of {way}");
        }
    }
}

#[tokio::test]
async fn a_run_inherits_from_the_answer_that_let_it_fire() {
    /// Is it urgent?
    #[decision]
    struct Urgent;
    #[agent(consumes(A, B), decides(Urgent), labels("top"))]
    struct Judge;
    #[agent(consumes(A, when(Urgent::YES)), publishes(C), labels("top"))]
    async fn pager(_: &A) -> C {
        C { k: 0, v: 0 }
    }

    let yes = async |_: EngineRequest| {
        Ok::<_, BoxError>(EngineReply::new().with(Decision::<Urgent>::new([(Urgent::YES, 1.0)])))
    };
    let flock = Flock::builder().agent(Judge).agent(pager).decision_model(yes).build().await.unwrap();
    flock.publish(a(0)).correlation_id("w").await.unwrap();
    flock.publish(b(0)).correlation_id("w").visibility(top()).await.unwrap();
    assert_eq!(of_first::<C>(&flock).await, top());
}

#[tokio::test]
async fn a_wide_batch_inherits_from_each_input_in_a_few_conditions() {
    let scene = Scene::new(agents!(Digest(consumes(A, batch(size = 500)), publishes(B), labels("top")))).await;
    for nth in 0..500 {
        let private = Visibility::private(["digest", "chief", &format!("author-{nth}")]);
        scene.flock.publish(a(0)).visibility(if nth == 7 { top() } else { private }).await.unwrap();
    }
    let Visibility::All(parts) = of_first::<B>(&scene.flock).await else { panic!("the label is lost") };
    assert!(parts.len() <= 8 && parts.contains(&top()) && parts.contains(&Visibility::private(["digest", "chief"])));
}

#[tokio::test]
async fn an_error_does_not_quote_a_reply_that_was_to_be_private() {
    #[agent(consumes(A), publishes(B), visibility = Labelled("top"))]
    struct Physician;

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let llm = Llm::new("openai/m").base_url(format!("http://{}", listener.local_addr().unwrap())).api_key("key");
    let reply = serde_json::json!({ "choices": [{ "message": { "content": "a tumour" }, "finish_reason": "stop" }] });
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async move || axum::Json(reply))).into_future());

    let flock = Flock::builder().agent(Physician).engine(llm).build().await.unwrap();
    flock.publish(a(0)).correlation_id("w").await.unwrap();
    assert!(flock.run_until_idle().await.unwrap_err().to_string().contains("a tumour"));
    let error = flock.get_by_type::<WorkflowError>().await.unwrap().remove(0);
    assert!(*error.visibility() == Visibility::Public && !error.error_message.contains("tumour"), "{error:?}");
    assert_eq!(*flock.status("w").await.unwrap().runs()[0].visibility(), top());
}

#[tokio::test]
async fn a_visibility_that_shuts_nobody_out_by_mistake_is_refused() {
    let flock = Flock::builder().build().await.unwrap();
    let parent = flock.publish(a(0)).await.unwrap();
    for (empty, cause) in [(Visibility::All(vec![]), "has no part"), (Visibility::Labelled(vec![]), "has no label")] {
        let nested = Visibility::after(Duration::from_secs(1), Visibility::All(vec![top(), empty.clone()]));
        for visibility in [empty, nested] {
            let plain = flock.publish(a(0)).visibility(visibility.clone()).await;
            let reply = flock.publish(a(0)).visibility(visibility).reply_to(parent.id()).await;
            assert!([plain, reply].iter().all(|it| it.as_ref().is_err_and(|error| error.to_string().contains(cause))));
        }
    }
}

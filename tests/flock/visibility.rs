//! Who is triggered by what, and who can read it.

mod agreement;
mod declared;
pub(crate) mod ids;
mod inheritance;
mod nested;
mod nested_agreement;
mod prefix_cache;
pub(crate) mod withheld;

use std::time::Duration;

use flock::WorkflowError;
use flock::prelude::*;

use crate::scene::*;

async fn publish(scene: &Scene, id: &str, visibility: Visibility) {
    scene.flock.publish(a(0)).id(id).correlation_id("w").visibility(visibility).await.unwrap();
}

#[tokio::test]
async fn each_visibility_triggers_only_those_that_it_admits() {
    let scene = Scene::new(agents!(
        Plain(consumes(A))
        Nurse(consumes(A), labels("x"))
        Cleared(consumes(A), labels("x", "y", "z"))
        Acme(consumes(A), tenant = "acme")
    ))
    .await;
    publish(&scene, "public", Visibility::Public).await;
    publish(&scene, "private", Visibility::private(["nurse"])).await;
    publish(&scene, "labelled", Visibility::labelled(["x", "y"])).await;
    publish(&scene, "acme", Visibility::tenant("acme")).await;
    publish(&scene, "globex", Visibility::tenant("globex")).await;
    assert_eq!(scene.fired("plain").await, ["public"]);
    assert_eq!(scene.fired("nurse").await, ["public", "private"]);
    assert_eq!(scene.fired("cleared").await, ["public", "labelled"]);
    assert_eq!(scene.fired("acme").await, ["public", "acme"]);
}

#[tokio::test(start_paused = true)]
async fn an_embargoed_artifact_triggers_when_the_embargo_ends() {
    let scene = Scene::new(agents!(X(consumes(A)) Y(consumes(A)))).await;
    publish(&scene, "a1", Visibility::after(Duration::from_secs(60), Visibility::private(["x"]))).await;
    assert_eq!(sentences(scene.idle().await.waiting()), ["x holds A, whose embargo ends in 60s"]);
    sleep_ms(59_000).await;
    assert!(scene.fired("x").await.is_empty());
    sleep_ms(2_000).await;
    assert_eq!((scene.fired("x").await.len(), scene.fired("y").await.len()), (1, 0));
}

#[tokio::test]
async fn a_per_tenant_agent_never_mixes_tenants() {
    let scene = Scene::new(agents!(
        Pair(consumes(A, A), publishes(B), per_tenant)
        Bundle(consumes(A, batch(size = 2)), per_tenant)
        Beside(consumes(A, C), per_tenant)
        Everyone(consumes(B))
    ))
    .await;
    for (id, tenant) in [("x1", "x"), ("y1", "y"), ("y2", "y"), ("x2", "x")] {
        publish(&scene, id, Visibility::tenant(tenant)).await;
    }
    scene.publish("c1@w").await;
    assert_eq!(scene.fired("pair").await, ["y1 y2", "x1 x2"]);
    assert_eq!(scene.fired("bundle").await, ["y1 y2", "x1 x2"]);
    assert_eq!(scene.fired("beside").await, ["x1 c1"]);
    assert!(scene.fired("everyone").await.is_empty());
    assert_eq!(scene.flock.get_by_type::<B>().await.unwrap()[0].visibility(), &Visibility::tenant("y"));
}

#[tokio::test]
async fn errors_and_ancestors_are_no_more_visible_than_the_secret() {
    #[agent(consumes(A), publishes(B), visibility = Public)]
    async fn trusted(secret: &A) -> Result<B, String> {
        if secret.v == 0 { Ok(b(0)) } else { Err(format!("{secret:?}")) }
    }
    #[agent(consumes(B), publishes(C))]
    async fn curious(_input: &B, ctx: Ctx) -> flock::Result<C> {
        Ok(C { k: 0, v: ctx.ancestor::<A>().await?.is_some().into() })
    }
    let scene = Scene::new(agents!(Handler(consumes(WorkflowError))).agent(trusted).agent(curious)).await;
    scene.flock.publish_many([a(0), a(1)]).visibility(Visibility::private(["trusted"])).await.unwrap();
    assert!(scene.fired("handler").await.is_empty());
    assert_eq!(scene.flock.get_by_type::<WorkflowError>().await.unwrap().len(), 1);
    assert_eq!(scene.flock.get_by_type::<C>().await.unwrap()[0].v, 0);
}

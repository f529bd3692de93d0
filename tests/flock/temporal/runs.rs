//! Retries, limits, queues and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use flock::prelude::*;
use flock::store::RunQuery;
use flock::{Budget, Event, FailureKind, Reason, Until};
use tokio::sync::{Barrier, Semaphore};

use super::Place;
use crate::scene::*;

const PATIENCE: Duration = Duration::from_secs(60);

/// Fails until the attempt `v`, and sleeps through all if `k` is 1.
#[agent(consumes(A), publishes(B), retries = 2, timeout = "300ms")]
async fn flaky(a: &A, ctx: Ctx, mended: State<AtomicU32>) -> Result<B, &'static str> {
    sleep_ms(u64::from(a.k) * 60_000).await;
    if ctx.attempt() + mended.load(SeqCst) < a.v { Err("not yet") } else { Ok(b(ctx.attempt())) }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn retries_and_timeouts_hold_and_a_failed_run_can_be_retried_from_two_processes() {
    let place = Place::new().await;
    let builder = |mended| agents!(Whole(consumes(A, all(B)), publishes(C))).agent(flaky).state(AtomicU32::new(mended));
    let scene = Scene::new(place.on(builder(0)).await).await;
    for (word, k, v) in [("a1@third", 0, 3), ("a2@never", 0, 4), ("a3@slow", 1, 0)] {
        scene.put(word, A { k, v }).await;
    }
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    let mut failures = Vec::from_iter(failed.report().failures().iter().map(|it| (it.attempts(), it.message())));
    failures.sort_unstable();
    assert_eq!(failures, [(3, "it timed out after 300ms"), (3, "not yet")]);
    assert_eq!(scene.flock.get_by_type::<B>().await.unwrap()[0].v, 3);
    scene.flock.shutdown().await.unwrap();

    let (one, other) = (Scene::new(place.on(builder(9)).await).await, Scene::new(place.on(builder(9)).await).await);
    let failure = one.flock.status("never").await.unwrap().failures()[0].clone();
    let (first, second) = tokio::join!(one.flock.retry(&failure), other.flock.retry(&failure));
    first.or(second).unwrap();
    other.flock.wait("never").await.unwrap();
    let status = other.flock.status("never").await.unwrap();
    let agents = Vec::from_iter(status.runs().iter().map(|run| run.agent()));
    assert_eq!((status.state(), agents), (CascadeState::Completed, vec!["flaky", "flaky", "whole"]));
}

struct Site(&'static str);

#[agent(consumes(A), publishes(B))]
async fn on_gpu(a: &A, site: State<Site>) -> B {
    assert_eq!(site.0, "gpu");
    b(a.v)
}

#[agent(consumes(B), publishes(C), max_concurrency = 2)]
async fn limited(b: &B, slots: State<Semaphore>) -> C {
    let _slot = slots.try_acquire().unwrap();
    sleep_ms(50).await;
    C { k: 0, v: b.v }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn an_agent_runs_only_on_its_queue_and_within_its_limit() {
    let place = Place::new().await;
    let (builder, temporal) =
        (|| Flock::builder().agent(on_gpu).agent(limited), || place.temporal().queue_for(on_gpu, "gpu"));
    let client = place.with(builder(), temporal().client_only()).await.build().await.unwrap();
    let first = client.publish_many((0..12).map(a)).await.unwrap().remove(0);
    assert_eq!(client.status(first.correlation_id()).await.unwrap().state(), CascadeState::Active);

    let _main = place.with(builder().state(Semaphore::new(2)), temporal()).await.build().await.unwrap();
    while !client.explain("on_gpu", first.id()).await.unwrap().fired() {}
    assert!(matches!(client.explain("on_gpu", first.id()).await.unwrap().reasons(), [Reason::Running(_)]));
    let _gpu = place.with(builder().state(Site("gpu")), temporal().work_on(["gpu"])).await.build().await.unwrap();
    client.run_until(Until::count::<C>(12), PATIENCE).await.unwrap();
    client.run_until_idle().await.unwrap();
}

#[agent(consumes(A), publishes(B))]
async fn endless(_: &A, slots: State<Arc<Semaphore>>) -> B {
    let _slot = slots.acquire().await;
    std::future::pending().await
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_cancellation_from_another_process_drops_the_run() {
    let (place, slots) = (Place::new().await, Arc::new(Semaphore::new(1)));
    let worker = place.on(Flock::builder().agent(endless).state(slots.clone())).await.build().await.unwrap();
    let client =
        place.with(Flock::builder().agent(endless), place.temporal().client_only()).await.build().await.unwrap();
    let (mut at_worker, mut at_client) = (worker.events(), client.events());
    client.publish(a(0)).correlation_id("w").await.unwrap();
    while !matches!(at_worker.next().await.unwrap(), Event::RunStarted { .. }) {}
    assert_eq!(client.status("w").await.unwrap().active_runs(), 1);

    client.cancel("w").await.unwrap();
    drop(slots.acquire().await);
    assert_eq!(client.status("w").await.unwrap().state(), CascadeState::Cancelled);
    assert!(matches!(client.publish(a(0)).correlation_id("w").await, Err(flock::Error::Cancelled(_))));
    let mut kinds = Vec::new();
    while kinds.last().is_none_or(|kind| kind != "Settled") {
        kinds.push(format!("{:?}", at_client.next().await.unwrap()).split('(').next().unwrap().to_owned());
    }
    assert_eq!(kinds, ["Published", "Cancelled", "Settled"]);
    assert!(client.runs(RunQuery::new()).await.unwrap().is_empty());
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_cascades_budget_holds_across_workers_and_pruning_spares_what_waits() {
    let place = Place::new().await;
    let builder = || {
        let again = agents!(Again(consumes(B, where = |b| b.v < 99), publishes(B), prevent_self_trigger = false));
        #[agent(consumes(A, C))]
        struct Half;
        again.agent(Half).cascade_budget(Budget::new().runs(8))
    };
    let (one, _other) = (Scene::new(place.on(builder()).await).await, Scene::new(place.on(builder()).await).await);
    one.publish("b1@w a1@waits").await;
    let failed = one.flock.run_until_idle().await.unwrap_err();
    assert_eq!(failed.report().failures()[0].kind(), FailureKind::Budget);
    assert_eq!(one.flock.get_by_type::<B>().await.unwrap().len(), 9);
    assert_eq!(one.flock.prune(std::time::SystemTime::now()).await.unwrap(), 1);
    assert_eq!(one.flock.status("waits").await.unwrap().state(), CascadeState::Waiting);
}

/// Is it so?
#[decision]
struct Urgent;

/// Is it so?
#[decision]
struct Valid;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn answers_that_two_processes_give_at_once_open_their_gate_once() {
    #[agent(consumes(A), decides(Urgent))]
    struct Left;
    #[agent(consumes(A), decides(Valid))]
    struct Right;

    let (place, mut scenes, together) = (Place::new().await, Vec::new(), Arc::new(Barrier::new(2)));
    for queue in [&place.name, "right"] {
        let together = together.clone();
        let yes = move |request: EngineRequest| {
            let together = together.clone();
            async move {
                together.wait().await;
                let output = &request.contract().outputs()[0];
                EngineReply::new().with_json(output, &serde_json::json!({ "probabilities": { "yes": 1, "no": 0 } }))
            }
        };
        let builder = agents!(Both(consumes(A, when(Urgent::YES, Valid::YES)))).agent(Left).agent(Right);
        let temporal = place.temporal().queue_for(Right, "right").work_on([queue]);
        scenes.push(Scene::new(place.with(builder.decision_model(yes), temporal).await).await);
    }
    for nth in 0..10 {
        scenes[0].publish(&format!("a{nth}")).await;
        scenes[0].idle().await;
    }
    assert_eq!(scenes[0].fired("both").await, Vec::from_iter((0..10).map(|nth| format!("a{nth}"))));
}

#[agent(schedule(every = "1s", max_repeats = 3, overlap = allow), publishes(A))]
async fn beat(ctx: Ctx) -> A {
    a(ctx.trigger().unwrap().iteration() as u32)
}

#[agent(schedule(cron = "*/2 * * 1-31 * 1", timezone = "Europe/Berlin", max_repeats = 1), publishes(B))]
async fn by_cron() -> B {
    b(0)
}

#[agent(schedule(at = "2020-01-01T00:00:00Z"), publishes(C))]
async fn long_ago() -> C {
    C { k: 0, v: 0 }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_schedule_fires_once_for_all_workers() {
    let (place, builder) = (Place::new().await, || Flock::builder().agent(beat).agent(by_cron).agent(long_ago));
    let (one, _other) =
        (place.on(builder()).await.build().await.unwrap(), place.on(builder()).await.build().await.unwrap());
    one.run_until(Until::count::<A>(3).and(Until::exists::<B>()).and(Until::exists::<C>()), PATIENCE).await.unwrap();
    one.run_until_idle().await.unwrap();
    let mut beats = Vec::from_iter(one.get_by_type::<A>().await.unwrap().iter().map(|it| it.v));
    beats.sort_unstable();
    assert_eq!((beats, one.runs(RunQuery::new()).await.unwrap().len()), (vec![0, 1, 2], 5));
}

#[derive(Default)]
struct Heard {
    all: std::sync::Mutex<Vec<String>>,
}

impl flock::FlockComponent for Heard {
    async fn artifact_published(&self, flock: &Flock, artifact: &flock::AnyArtifact) {
        self.all.lock().unwrap().push(artifact.type_name().to_owned());
        if artifact.type_name() == "B" {
            flock.publish(C { k: 0, v: 0 }).await.unwrap();
        }
    }

    async fn idle(&self, _: &Flock) {
        self.all.lock().unwrap().push("idle".to_owned());
    }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn idleness_waits_for_what_a_component_publishes() {
    let (place, heard) = (Place::new().await, Arc::new(Heard::default()));
    let builder = agents!(First(consumes(A), publishes(B)) Second(consumes(C), publishes(D))).component(heard.clone());
    let scene = Scene::new(place.on(builder).await).await;
    scene.publish("a1").await;
    scene.idle().await;
    assert_eq!(*heard.all.lock().unwrap(), ["A", "B", "C", "D", "idle"]);
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_fallback_and_a_permanent_error_hold() {
    /// Its error is permanent if `k` is 1.
    #[agent(consumes(A), publishes(B), retries = 1, timeout = "5s", fallback = spare)]
    async fn broken(a: &A) -> Result<B, flock::BoxError> {
        Err(if a.k == 1 { flock::permanent("confidential") } else { "confidential".into() })
    }

    /// Fails until the attempt `v`.
    #[agent(consumes(A), publishes(B), retries = 1)]
    async fn spare(a: &A, ctx: Ctx) -> Result<B, &'static str> {
        if ctx.attempt() < a.v { Err("not yet") } else { Ok(b(ctx.attempt())) }
    }

    let place = Place::new().await;
    let builder = agents!(Whole(consumes(A, all(B), from(external, broken)), publishes(C))).agent(broken);
    let scene = Scene::new(place.on(builder).await).await;
    for (word, k, v) in [("a1@retried", 0, 2), ("a2@permanent", 1, 1), ("a3@both", 1, 3)] {
        scene.put(word, A { k, v }).await;
    }
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    let both = "broken failed after 3 attempts: confidential; then its fallback spare failed: not yet";
    assert_eq!(sentences(failed.report().failures()), [both]);
    for (cascade, first_attempts, attempts) in [("retried", 2, 4), ("permanent", 1, 2)] {
        let status = scene.flock.status(cascade).await.unwrap();
        let [run, whole] = status.runs() else { panic!("{status:?}") };
        assert_eq!((status.state(), whole.agent(), whole.inputs().len()), (CascadeState::Completed, "whole", 2));
        let fallback = run.fallback().unwrap();
        assert_eq!(
            (fallback.message(), fallback.attempts(), run.attempts()),
            ("confidential", first_attempts, attempts)
        );
    }
}

//! A flock that is dropped and built again does what one that never stopped does.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock::prelude::*;
use flock::store::{Backend, MemoryBackend, MemoryStore, RunQuery, Store};
use flock::{BoxError, FailureKind, FlockBuilder};
use tokio::time::{Instant, sleep_until};

use crate::scene::*;

async fn takes_a_moment(_: EngineRequest) -> flock::Result<EngineReply> {
    sleep_ms(10).await;
    Ok(EngineReply::new())
}

/// No window ends at the moment of a publish, where the microseconds between two flocks' clocks would decide.
async fn every_gate(store: impl Store) -> Flock {
    let builder = agents! {
        Pair(consumes(A, B))
        Three(consumes(A, A, A), per_tenant)
        Global(consumes(B, C, scope = global))
        Timed(consumes(A, C, join(by = k, within = "333ms")))
        Counted(consumes(A, B, join(by = k, within = 3)))
        Batched(consumes(C, batch(size = 3, timeout = "444ms")))
        Gathered(consumes(D, all(B)))
        Either(consumes(A, D), consumes(D, A, where = |d: &D| d.k > 0))
    };
    builder.engine(takes_a_moment).store(store).build().await.unwrap()
}

/// Takes a step every 100 ms, and gives every run, expiry and waiting input that came of them.
async fn play(seed: u64, backend: Option<&MemoryBackend>) -> Vec<String> {
    let (mut script, mut crashes, start) =
        (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(!seed), Instant::now());
    let mut flock = match backend {
        Some(backend) => every_gate(backend.clone()).await,
        None => every_gate(MemoryStore::new()).await,
    };
    for step in 0..40 {
        let at = |millis: u64| sleep_until(start + Duration::from_millis(step * 100 + millis));
        at(0).await;
        let (k, cascade) = (script.u32(..3), script.choice([None, Some("x"), Some("y"), Some("z")]).unwrap());
        let cascade = cascade.map(|name| format!("{name}{}", step / 15));
        let tenant = script
            .choice([Visibility::Public, Visibility::Public, Visibility::Public, Visibility::tenant("t")])
            .unwrap();
        let embargo = script
            .choice([Visibility::Public, Visibility::after(Duration::from_millis(170), Visibility::Public)])
            .unwrap();
        macro_rules! publish {
            ($value:expr, $visibility:expr) => {{
                let publish = flock.publish($value).id(format!("{step}")).visibility($visibility);
                _ = if let Some(id) = &cascade { publish.correlation_id(id) } else { publish }.await;
            }};
        }
        match script.u8(..21) {
            0..6 => publish!(A { k, v: 0 }, tenant),
            6..12 => publish!(B { k, v: 0 }, Visibility::Public),
            12..17 => publish!(C { k, v: 0 }, embargo),
            17..20 => publish!(D { k, v: 0 }, Visibility::Public),
            _ => _ = flock.cancel(cascade.unwrap_or_default()).await,
        }
        if let Some(backend) = backend.filter(|_| crashes.bool()) {
            at(crashes.choice([0, 5, 20, 45, 75]).unwrap()).await;
            drop(flock);
            flock = every_gate(backend.clone()).await;
        }
    }
    sleep_ms(1000).await;
    let waiting = flock.run_until_idle().await.unwrap().waiting().to_vec();
    let runs = flock.runs(RunQuery::new()).await.unwrap();
    let mut outcome: Vec<_> = runs.iter().map(|run| format!("{} ran on {:?}", run.agent(), run.inputs())).collect();
    outcome.extend(waiting.iter().flat_map(|it| it.artifacts().iter().map(|id| format!("{} holds {id}", it.agent()))));
    outcome.sort();
    outcome
}

#[tokio::test(start_paused = true)]
async fn restarts_at_random_moments_change_no_firing() {
    for seed in 0..40 {
        assert_eq!(play(seed, Some(&MemoryBackend::new())).await, play(seed, None).await, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_drained_batch_starts_again_with_the_same_inputs_and_id() {
    #[agent(consumes(A, batch(size = 10)))]
    async fn mail(inputs: Vec<A>, ctx: Ctx, seen: State<Arc<Mutex<Vec<String>>>>) {
        seen.lock().unwrap().push(format!("{} {}", inputs.len(), ctx.run_id()));
        sleep_ms(100).await;
    }

    let (backend, seen) = (MemoryBackend::new(), Arc::<Mutex<Vec<String>>>::default());
    let build = async || Flock::builder().agent(mail).state(seen.clone()).store(backend.clone()).build().await.unwrap();
    let flock = build().await;
    flock.publish_many([a(0), a(1)]).await.unwrap();
    tokio::time::timeout(Duration::from_millis(10), flock.drain()).await.unwrap_err();
    flock.publish(a(2)).await.unwrap();
    drop(flock);
    assert_eq!(build().await.run_until_idle().await.unwrap().waiting().len(), 1);
    let seen = seen.lock().unwrap().clone();
    assert!(seen.len() == 2 && seen[0] == seen[1] && seen[0].starts_with("2 "), "{seen:?}");
    build().await.shutdown().await.unwrap();
    assert_eq!(backend.work().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn the_breaker_keeps_its_count() {
    #[agent(consumes(A), publishes(A), prevent_self_trigger = false)]
    async fn again(input: &A) -> Option<A> {
        sleep_ms(10).await;
        Some(a(input.v + 1))
    }

    let backend = MemoryBackend::new();
    let build =
        async || Flock::builder().agent(again).max_agent_iterations(6).store(backend.clone()).build().await.unwrap();
    build().await.publish(a(0)).correlation_id("w").await.unwrap();
    for _ in 0..5 {
        let _flock = build().await;
        sleep_ms(25).await;
    }
    let flock = build().await;
    assert_eq!(flock.wait("w").await.unwrap_err().report().failures()[0].kind(), FailureKind::Breaker);
    assert_eq!(flock.get_by_type::<A>().await.unwrap().len(), 7);
}

#[agent(consumes(A), publishes(B))]
async fn fragile(input: &A, is_mended: State<bool>) -> Result<B, BoxError> {
    if *is_mended || input.v == 0 { Ok(b(input.v)) } else { Err("broken".into()) }
}

#[agent(consumes(D, all(B)), publishes(C))]
async fn sum(_: &D, parts: Vec<B>) -> C {
    C { k: 0, v: parts.len() as u32 }
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_a_crash_interrupts_is_resumed() {
    #[agent(consumes(A), publishes(B))]
    async fn slow(a: &A, is_mended: State<bool>) -> Result<B, &'static str> {
        sleep_ms(100).await;
        if *is_mended { Ok(b(a.v)) } else { Err("broken") }
    }
    let backend = MemoryBackend::new();
    let build =
        async |is_mended: bool| Flock::builder().agent(slow).state(is_mended).store(backend.clone()).build().await;
    let flock = build(false).await.unwrap();
    flock.publish(a(7)).await.unwrap();
    let failure = flock.run_until_idle().await.unwrap_err().report().failures()[0].clone();
    flock.retry(&failure).await.unwrap();
    drop(flock);

    let flock = build(true).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let outputs: Vec<_> = flock.get_by_type::<B>().await.unwrap().iter().map(|output| output.v).collect();
    assert_eq!(outputs, [7]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_blocks_all_across_restarts_until_a_retry_mends_it() {
    let backend = MemoryBackend::new();
    let builder = |is_mended: bool| -> FlockBuilder { Flock::builder().agent(fragile).agent(sum).state(is_mended) };
    let build = async |is_mended| builder(is_mended).store(backend.clone()).build().await.unwrap();
    let flock = build(false).await;
    flock.publish_many([a(0), a(1)]).correlation_id("w").await.unwrap();
    flock.wait("w").await.unwrap_err();

    let flock = build(true).await;
    flock.publish(D { k: 0, v: 0 }).correlation_id("w").await.unwrap();
    let failed = flock.wait("w").await.unwrap_err();
    assert!(
        failed.report().waiting().iter().any(|it| it.to_string().contains("fragile failed upstream")),
        "{}",
        failed.report()
    );
    let failure = &failed.report().failures()[0];
    flock.retry(failure).await.unwrap();
    flock.wait("w").await.unwrap();
    assert_eq!(flock.get_by_type::<C>().await.unwrap()[0].v, 2);
    assert!(flock.retry(failure).await.unwrap_err().to_string().contains("succeeded since"));
    build(true).await.run_until_idle().await.unwrap();
    assert_eq!(backend.work().await.unwrap(), []);
}

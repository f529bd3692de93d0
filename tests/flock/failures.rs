//! Runs that fail, and what is told of them.

use std::time::Duration;

use flock::prelude::*;
use flock::{BoxError, FailureKind, WorkflowError};
use tokio::time::Instant;

use crate::scene::*;

#[agent(consumes(A), publishes(B), timeout = "1s")]
async fn fickle(input: &A) -> std::io::Result<B> {
    match input.v {
        1 => return Err(std::io::Error::other("the disk is on fire")),
        2 => panic!("unthinkable"),
        3 => sleep_ms(5000).await,
        _ => {}
    }
    Ok(b(input.v))
}

#[tokio::test(start_paused = true)]
async fn errors_panics_and_timeouts_affect_no_other_run() {
    let scene = Scene::new(agents!(Sibling(consumes(A)) G(consumes(C, D))).agent(fickle)).await;
    for v in 0..4 {
        scene.put(&format!("a{v}@w{v}"), a(v)).await;
    }
    scene.publish("c1@half").await;
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    let failures = failed.report().failures();
    assert_eq!(
        sentences(failures),
        [
            "fickle failed: the disk is on fire",
            "fickle failed: it panicked: unthinkable",
            "fickle failed: it timed out after 1s"
        ]
    );
    assert_eq!(
        failures.iter().map(|it| it.kind()).collect::<Vec<_>>(),
        [FailureKind::Error, FailureKind::Panic, FailureKind::Timeout]
    );
    assert!(failures[0].error().unwrap().is::<std::io::Error>());
    assert_eq!(sentences(failed.report().waiting()), ["g holds C and lacks D"]);
    assert_eq!(scene.fired("sibling").await.len(), 4);

    assert!(scene.idle().await.failures().is_empty(), "a failure is reported once");
    for (cascade, state) in
        [("w0", CascadeState::Completed), ("w1", CascadeState::Failed), ("half", CascadeState::Waiting)]
    {
        assert_eq!(scene.flock.status(cascade).await.unwrap().state(), state);
    }
}

#[tokio::test(start_paused = true)]
async fn retries_back_off_and_keep_one_run_id() {
    #[agent(consumes(A), retries = 3)]
    async fn hopeless(_input: &A, ctx: Ctx) -> Result<(), String> {
        Err(ctx.run_id().to_string())
    }
    let builder = Flock::builder().agent(hopeless).retry_backoff(Duration::from_secs(4), Duration::from_secs(8));
    let (flock, start) = (builder.build().await.unwrap(), Instant::now());
    let mut events = flock.events();
    flock.publish(a(0)).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    let failure = &failed.report().failures()[0];
    assert_eq!((failure.attempts(), failure.run_id()), (4, failure.message().into()));
    assert!((15..=20).contains(&start.elapsed().as_secs()), "4 + 8 + 8, less up to a quarter");
    drop(flock);
    let mut retried = Vec::new();
    while let Some(event) = events.next().await {
        if let flock::Event::RunRetrying { message, .. } = event {
            retried.push(message);
        }
    }
    assert_eq!(retried, [failure.message(); 3]);
}

#[tokio::test]
async fn a_handler_gets_the_error_and_its_own_failure_is_not_published() {
    #[agent(consumes(WorkflowError))]
    async fn handler(error: &WorkflowError) -> Result<(), String> {
        Err(format!("could not mend {}", error.failed_agent))
    }
    let flock = Flock::builder().agent(fickle).agent(handler).agent(handler.named("second")).build().await.unwrap();
    flock.publish(a(1)).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    assert_eq!(
        sentences(&failed.report().failures()[1..]),
        ["handler failed: could not mend fickle", "second failed: could not mend fickle"]
    );
    assert_eq!(flock.get_by_type::<WorkflowError>().await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_breaker_fails_a_loop_after_its_limit_and_spares_a_wide_fan_out() {
    let builder = agents!(
        Writer(consumes(A, where = |a| a.k == 0), publishes(B))
        Critic(consumes(B), publishes(A))
        Wide(consumes(C, where = |c| c.v == 0), publishes(D, fan_out = 9))
        Back(consumes(D), publishes(C))
    );
    let scene = Scene::new(builder.max_agent_iterations(3)).await;
    scene.publish("a1@loop c1@wide").await;
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    let [failure] = failed.report().failures() else { panic!("{failed}") };
    assert_eq!((failure.agent(), failure.kind()), ("writer", FailureKind::Breaker));
    assert_eq!((scene.fired("writer").await.len(), scene.fired("back").await.len()), (3, 9));
    assert_eq!(scene.flock.status("loop").await.unwrap().state(), CascadeState::Failed);
}

#[tokio::test]
async fn a_failed_batch_fails_every_cascade_in_it() {
    #[agent(consumes(A, batch(size = 2)), publishes(B))]
    async fn bundle(_inputs: Vec<A>) -> B {
        b(0)
    }
    #[agent(consumes(B))]
    async fn refuse(_input: &B) -> Result<(), &'static str> {
        Err("no")
    }
    let flock = Flock::builder().agent(bundle).agent(refuse).build().await.unwrap();
    for input in flock.publish_many([a(0), a(0)]).await.unwrap() {
        assert_eq!(flock.wait(input.correlation_id()).await.unwrap_err().to_string(), "refuse failed: no");
        assert_eq!(flock.status(input.correlation_id()).await.unwrap().state(), CascadeState::Failed);
    }
}

#[tokio::test]
async fn waiting_on_one_cascade_neither_shows_nor_swallows_anothers_failure() {
    let flock = Flock::builder().agent(fickle).build().await.unwrap();
    flock.publish(a(1)).correlation_id("bad").await.unwrap();
    flock.publish(a(0)).correlation_id("good").await.unwrap();
    flock.wait("good").await.unwrap();
    flock.run_until_idle().await.unwrap_err();
    flock.wait("bad").await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_is_not_retried_whatever_wraps_it() {
    #[derive(Debug, thiserror::Error)]
    enum Wrapper {
        #[error("cannot ship")]
        Caused(#[source] BoxError),
        #[error(transparent)]
        Transparent(BoxError),
    }

    #[agent(consumes(A))]
    async fn carrier(_input: &A) -> Result<(), BoxError> {
        Err(flock::permanent("cannot ship: no such article"))
    }

    #[agent(consumes(A), retries = 2)]
    async fn shipper(input: &A) -> Result<(), BoxError> {
        let error = flock::permanent(Wrapper::Caused("no such article".into()));
        Err(match input.v {
            0 => error,
            1 => flock::permanent(error),
            2 => Wrapper::Caused(error).into(),
            3 => Wrapper::Transparent(error).into(),
            4 => flock::Error::from(error).into(),
            5 => std::io::Error::other(error).into(),
            6 => anyhow::anyhow!(error).into(),
            7 => anyhow::Error::from(flock::Error::from(error)).context("cannot ship").into(),
            8 => Flock::builder().build().await?.invoke(carrier, a(0)).await.unwrap_err().into(),
            _ => Wrapper::Caused("no such article".into()).into(),
        })
    }
    let flock = Flock::builder().agent(shipper).build().await.unwrap();
    for v in 0..10 {
        flock.publish(a(v)).await.unwrap();
        let failed = flock.run_until_idle().await.unwrap_err();
        let failure = &failed.report().failures()[0];
        assert_eq!(failure.attempts(), if v < 9 { 1 } else { 3 }, "{v}");
        assert!(failure.message().ends_with("cannot ship: no such article"), "{v}: {failure}");
        assert!(v > 1 || failure.error().unwrap().is::<Wrapper>());
    }
}

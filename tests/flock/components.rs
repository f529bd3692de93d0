//! Hooks around agents and on the flock.

use std::io::{Read, Seek};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use flock::prelude::*;
use flock::store::RunRecord;
use flock::{AgentComponent, AnyArtifact, BoxError, Console, Failure, FailureKind, FlockComponent, Payloads};

use crate::scene::*;

#[derive(Default)]
struct Log(Mutex<Vec<String>>);

impl Log {
    fn note(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(", ")
    }
}

impl AgentComponent for Log {
    async fn initialize(&self, agent: &str) -> Result<(), BoxError> {
        self.note(format!("initialize {agent}"));
        Ok(())
    }

    async fn pre_consume(&self, _: &Ctx, inputs: &mut Payloads) -> Result<(), BoxError> {
        self.note("consume");
        inputs.of::<A>().for_each(|a| a.v += 1);
        Ok(())
    }

    async fn pre_evaluate(&self, ctx: &Ctx, instructions: &mut Vec<String>) -> Result<(), BoxError> {
        self.note(format!("evaluate {}", ctx.attempt()));
        instructions.push("Be brief.".to_owned());
        Ok(())
    }

    async fn post_publish(&self, _: &Ctx, outputs: &[AnyArtifact]) {
        self.note(format!("landed {}", outputs[0].to_json().unwrap()["v"]));
    }

    async fn on_error(&self, _: &Ctx, failure: &Failure) {
        self.note(format!("{:?}: {}", failure.kind(), failure.message()));
    }

    async fn terminate(&self, agent: &str) {
        self.note(format!("terminate {agent}"));
    }
}

impl FlockComponent for Log {
    async fn artifact_published(&self, _: &Flock, artifact: &AnyArtifact) {
        sleep_ms(10).await;
        assert_ne!(artifact.type_name(), "B", "a panic ends only this call");
        self.note(artifact.type_name());
    }

    async fn run_scheduled(&self, _: &Flock, run: &Ctx) {
        self.note(format!("scheduled {}", run.agent()));
    }

    async fn run_finished(&self, _: &Flock, run: &RunRecord) {
        self.note(format!("finished {}", run.agent()));
    }

    async fn idle(&self, flock: &Flock) {
        self.note("idle");
        if flock.get_by_type::<C>().await.unwrap().is_empty() {
            flock.publish(C { k: 0, v: 0 }).await.unwrap();
        }
    }

    async fn shutdown(&self, _: &Flock) {
        self.note("shutdown");
    }
}

/// Multiplies by ten on the way in and on the way out, and refuses what is too large.
struct Tenfold;

impl AgentComponent for Tenfold {
    async fn pre_consume(&self, _: &Ctx, inputs: &mut Payloads) -> Result<(), BoxError> {
        inputs.of::<A>().for_each(|a| a.v *= 10);
        if inputs.of::<A>().any(|a| a.v > 500) { Err("too large an input".into()) } else { Ok(()) }
    }

    async fn post_evaluate(&self, _: &Ctx, outputs: &mut Payloads) -> Result<(), BoxError> {
        outputs.edit_json(|_, json| json["v"] = (json["v"].as_u64().unwrap() * 10).into())?;
        if outputs.of::<B>().any(|b| b.v > 500) { Err("too large an output".into()) } else { Ok(()) }
    }
}

#[agent(consumes(A), publishes(B), components(Tenfold), retries = 1)]
struct Guarded;

async fn copies(request: EngineRequest) -> flock::Result<EngineReply> {
    assert_eq!(request.instructions(), ["Be brief."]);
    Ok(EngineReply::new().with(b(request.input::<A>()?.v)))
}

#[tokio::test(start_paused = true)]
async fn agent_components_run_in_order_and_may_change_or_refuse() {
    let log = Arc::new(Log::default());
    let flock = Flock::builder().agent(Guarded).engine(copies).agent_component(log.clone()).build().await.unwrap();
    assert_eq!(log.take(), "initialize guarded");
    for (v, expected) in [
        (1, "consume, evaluate 1, landed 200"),
        (9, "consume, evaluate 1, evaluate 2, Refused: too large an output"),
        (99, "consume, Refused: too large an input"),
    ] {
        flock.publish(a(v)).await.unwrap();
        let failed = flock.run_until_idle().await.err().map(|failed| failed.report().failures()[0].kind());
        assert_eq!((log.take().as_str(), failed), (expected, (v > 1).then_some(FailureKind::Refused)));
    }
    assert_eq!(flock.get_by_type::<A>().await.unwrap()[0].v, 1);
    flock.shutdown().await.unwrap();
    flock.shutdown().await.unwrap();
    assert_eq!(log.take(), "terminate guarded");
}

#[agent(consumes(A), publishes(B))]
async fn copy(a: &A) -> B {
    b(a.v)
}

#[tokio::test(start_paused = true)]
async fn flock_components_miss_nothing_and_may_publish_past_a_full_queue() {
    let log = Arc::new(Log::default());
    let flock = Flock::builder().agent(copy).component(log.clone()).max_pending(1).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.shutdown().await.unwrap();
    assert_eq!(log.take(), "A, scheduled copy, finished copy, idle, C, idle, shutdown");
}

#[tokio::test(start_paused = true)]
async fn a_component_may_retry_while_the_programs_retry_waits_for_room() {
    #[agent(consumes(A), publishes(B))]
    async fn fails_once(_: &A, has_run: State<OnceLock<()>>) -> Result<B, &'static str> {
        if has_run.set(()).is_ok() { Err("not yet") } else { Ok(b(0)) }
    }
    struct RetriesLater;
    impl FlockComponent for RetriesLater {
        async fn artifact_published(&self, flock: &Flock, artifact: &AnyArtifact) {
            if artifact.type_name() == "WorkflowError" {
                sleep_ms(100).await;
                flock.retry(&flock.status("order").await.unwrap().failures()[0]).await.unwrap();
            }
        }
    }
    let builder = Flock::builder().agent(fails_once).state(OnceLock::<()>::new());
    let flock = builder.component(RetriesLater).max_pending(1).build().await.unwrap();
    flock.publish(a(0)).correlation_id("order").await.unwrap();
    sleep_ms(10).await;

    // The hook call that waits behind the sleeping one fills the queue.
    let failure = flock.status("order").await.unwrap().failures()[0].clone();
    let second = tokio::time::timeout(Duration::from_secs(60), flock.retry(&failure)).await.expect("a deadlock");
    assert!(matches!(second, Err(flock::Error::NotRetryable { .. })), "{second:?}");
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<B>().await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_component_does_not_keep_the_flock_alive() {
    let log = Arc::new(Log::default());
    let flock = Flock::builder().agent(copy).component(log.clone()).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    sleep_ms(5).await;
    drop(flock);
    sleep_ms(1).await;
    assert_eq!((Arc::strong_count(&log), tokio::runtime::Handle::current().metrics().num_alive_tasks()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn the_console_prints_runs_and_public_contents_as_plain_text() {
    #[flock_type]
    struct Note {
        text: String,
        numbers: Vec<u8>,
    }

    let file = Arc::new(tempfile::tempfile().unwrap());
    let flock = Flock::builder().agent(copy).component(Console::to(file.clone())).build().await.unwrap();
    flock.publish(Note { text: "one\n\u{1b}[2Jtwo".into(), numbers: vec![1] }).correlation_id("x").await.unwrap();
    flock.publish(a(7)).correlation_id("y").visibility(Visibility::private(["copy"])).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let mut printed = String::new();
    (&*file).rewind().and_then(|()| (&*file).read_to_string(&mut printed)).unwrap();
    let expected = "\
x         Note from external
            text:
              one
               [2Jtwo
            numbers:
              - 1
y         A from external (private to copy)
y         ▶ copy on A
y         B from copy (private to copy)
y         ✓ copy in 0.00 s
";
    assert_eq!(printed, expected);
}

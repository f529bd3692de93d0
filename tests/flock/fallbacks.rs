//! `fallback = ..`: another agent takes over a run that has failed for good.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock::prelude::*;
use flock::store::{Query, RunQuery};
use flock::stores::Sqlite;
use flock::{
    AgentComponent, AnyArtifact, BoxError, Budget, Definition, FailureKind, Payloads, Registry, WorkflowError,
};
use serde_json::json;

use crate::scene::*;

/// `k` says how it fails.
#[agent(consumes(A), publishes(B, tags("stock")), retries = 1, timeout = "1s", fallback = estimate)]
async fn warehouse(input: &A) -> Result<B, BoxError> {
    match input.k {
        1 => return Err("it is closed".into()),
        2 => return Err(flock::permanent("no such article")),
        3 => sleep_ms(5000).await,
        4 => panic!("unthinkable"),
        _ => {}
    }
    Ok(b(100))
}

/// Fails until the attempt `v`, and is slower than the first agent may be.
#[agent(consumes(A), publishes(B), retries = 2, timeout = "3s")]
async fn estimate(input: &A, ctx: Ctx) -> Result<B, String> {
    sleep_ms(2000).await;
    if ctx.attempt() < input.v { Err(format!("{} has no idea", ctx.agent())) } else { Ok(b(ctx.attempt())) }
}

#[tokio::test(start_paused = true)]
async fn the_backup_stands_in_after_the_last_attempt_and_the_failure_is_handled() {
    let agents = agents! {
        Picky(consumes(B, from(warehouse), tags("stock")))
        Whole(consumes(A, all(B)))
        Medic(consumes(WorkflowError))
    };
    let scene = Scene::new(agents.agent(warehouse)).await;
    let cases = [
        (0, None, 1, 100),
        (1, Some((FailureKind::Error, 2)), 5, 3),
        (2, Some((FailureKind::Error, 1)), 4, 3),
        (3, Some((FailureKind::Timeout, 2)), 5, 3),
        (4, Some((FailureKind::Panic, 2)), 5, 3),
    ];
    for (k, fallback, attempts, made) in cases {
        scene.put(&format!("a{k}@w{k}"), A { k, v: 3 }).await;
        scene.flock.run_until_idle().await.unwrap();
        let status = scene.flock.status(format!("w{k}")).await.unwrap();
        let run = &status.runs()[0];
        assert_eq!((status.state(), status.runs().len()), (CascadeState::Completed, 3));
        assert_eq!((run.fallback().map(|it| (it.kind(), it.attempts())), run.attempts()), (fallback, attempts));
        let output = scene.flock.get_by_type::<B>().await.unwrap().pop().unwrap();
        assert_eq!((output.v, output.produced_by()), (made, "warehouse"));
    }
    assert!(scene.fired("medic").await.is_empty());
    let explanation = scene.flock.explain(warehouse, "a2").await.unwrap().to_string();
    assert_eq!(explanation, "warehouse fired on this A, and fell back on estimate: no such article");
    assert!(scene.flock.graph().to_mermaid().contains("warehouse<br>falls back on estimate"));
    assert_eq!(scene.flock.invoke(warehouse, A { k: 2, v: 2 }).await.unwrap().v, 2);
}

#[tokio::test(start_paused = true)]
async fn if_the_backup_fails_too_the_failure_names_both_and_a_retry_starts_over() {
    let flock = Flock::builder().agent(warehouse).build().await.unwrap();
    flock.publish(A { k: 1, v: 9 }).await.unwrap();
    let both = "it is closed; then its fallback estimate failed: estimate has no idea";
    let failure = flock.run_until_idle().await.unwrap_err().report().failures()[0].clone();
    assert_eq!(failure.to_string(), format!("warehouse failed after 5 attempts: {both}"));
    assert_eq!(flock.get_by_type::<WorkflowError>().await.unwrap()[0].error_message, both);

    flock.retry(&failure).await.unwrap();
    assert_eq!(sentences(flock.run_until_idle().await.unwrap_err().report().failures()), [failure.to_string()]);
}

#[tokio::test]
async fn a_run_that_stops_in_the_backup_resumes_and_its_record_outlives_the_process() {
    #[agent(consumes(A), publishes(B), fallback = held)]
    async fn down(_input: &A) -> Result<B, &'static str> {
        Err("it is down")
    }

    #[agent(consumes(A), publishes(B))]
    async fn held(_input: &A, entered: State<Option<Arc<tokio::sync::Notify>>>) -> B {
        if let Some(entered) = &*entered {
            entered.notify_one();
            std::future::pending::<()>().await;
        }
        b(7)
    }

    let folder = tempfile::tempdir().unwrap();
    let open = async || Sqlite::open(folder.path().join("flock.db")).await.unwrap();
    let entered = Arc::new(tokio::sync::Notify::new());
    let first = Flock::builder().agent(down).state(Some(entered.clone())).store(open().await).build().await.unwrap();
    first.publish(a(0)).await.unwrap();
    entered.notified().await;
    first.shutdown_within(Duration::ZERO).await.unwrap();

    let second = Flock::builder().agent(down).state(None::<Arc<tokio::sync::Notify>>).store(open().await);
    second.build().await.unwrap().run_until_idle().await.unwrap();
    let runs = Flock::reader(open().await).unwrap().runs(RunQuery::new()).await.unwrap();
    let [run] = &runs[..] else { panic!("{runs:?}") };
    let stored = json!({ "agent": "held", "attempts": 1, "kind": "error", "message": "it is down" });
    assert_eq!((&json!(run)["fallback"], run.outputs().len()), (&stored, 1));
}

#[tokio::test(start_paused = true)]
async fn a_backup_reads_by_its_own_right_and_its_outputs_have_the_visibility_of_the_first() {
    #[agent(consumes(A), publishes(B, visibility = Labelled("out")), labels("care", "files"), fallback = locum)]
    async fn doctor(_input: &A) -> Result<B, &'static str> {
        Err("away")
    }

    #[agent(consumes(A), publishes(B, visibility = Public), labels("care"))]
    async fn locum(_input: &A, ctx: Ctx) -> flock::Result<B> {
        Ok(b(ctx.query(Query::new()).await?.len() as u32))
    }

    let flock = Flock::builder().agent(doctor).build().await.unwrap();
    flock.publish(a(0)).visibility(Visibility::labelled(["files"])).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    let refused = "doctor failed: away; its fallback locum may not see the inputs, and did not run";
    assert_eq!(sentences(failed.report().failures()), [refused]);

    flock.publish(a(0)).visibility(Visibility::labelled(["care"])).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let made = flock.get_by_type::<B>().await.unwrap();
    assert_eq!((made.len(), made[0].v, made[0].visibility()), (1, 1, &Visibility::labelled(["out"])));
}

#[tokio::test(start_paused = true)]
async fn a_private_input_may_name_the_backup_and_a_per_tenant_backup_serves_the_same_tenant() {
    #[agent(consumes(A), publishes(B), tenant = "acme", fallback = second)]
    async fn first(_input: &A) -> Result<B, &'static str> {
        Err("away")
    }

    #[agent(consumes(A), publishes(B), per_tenant)]
    async fn second(_input: &A, ctx: Ctx) -> B {
        b((ctx.tenant() == Some("acme")).into())
    }

    #[workflow(inputs(A = Private(first, second)), agents(first))]
    struct Desk;

    let flock = Desk::builder().build().await.unwrap();
    flock.publish(a(0)).visibility(Visibility::tenant("acme")).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<B>().await.unwrap()[0].v, 1);
}

#[tokio::test(start_paused = true)]
async fn a_budget_ends_the_run_whoever_works_on_it() {
    #[agent(consumes(A), publishes(B), fallback = estimate)]
    struct Spender;

    async fn spend(request: EngineRequest) -> flock::Result<EngineReply> {
        loop {
            request.reserve_call("m", 10, 10).await?.charge(flock::Charge::Unknown);
        }
    }
    let flock = Flock::builder().agent(Spender).engine(spend).budget(Budget::new().tokens(30)).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    assert_eq!(flock.run_until_idle().await.unwrap_err().report().failures()[0].kind(), FailureKind::Budget);
    assert!(flock.runs(RunQuery::new()).await.unwrap()[0].fallback().is_none());

    let time = Budget::new().time(Duration::from_secs(1));
    let flock = Flock::builder().agent(warehouse).budget(time).build().await.unwrap();
    flock.publish(A { k: 2, v: 0 }).await.unwrap();
    let failure = flock.run_until_idle().await.unwrap_err().report().failures()[0].clone();
    assert_eq!(failure.kind(), FailureKind::Budget);
    assert!(failure.message().starts_with("no such article; then its fallback estimate failed: "), "{failure}");
}

#[tokio::test(start_paused = true)]
async fn the_guards_of_the_first_agent_cover_the_backup() {
    static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

    /// Refuses a `v` of 0, and adds 1 to any other.
    struct Guard(&'static str);

    impl Guard {
        fn note(&self, hook: &str, agent: &str) {
            LOG.lock().unwrap().push(format!("{} {hook} {agent}", self.0));
        }
    }

    impl AgentComponent for Guard {
        async fn initialize(&self, agent: &str) -> Result<(), BoxError> {
            self.note("starts", agent);
            Ok(())
        }

        async fn pre_consume(&self, ctx: &Ctx, inputs: &mut Payloads) -> Result<(), BoxError> {
            self.note("admits", ctx.agent());
            let input = inputs.of::<A>().next().unwrap();
            input.v += u32::from(input.v > 0);
            if input.v > 0 { Ok(()) } else { Err("not that".into()) }
        }

        async fn post_evaluate(&self, ctx: &Ctx, _: &mut Payloads) -> Result<(), BoxError> {
            self.note("checks", ctx.agent());
            Ok(())
        }

        async fn post_publish(&self, ctx: &Ctx, _: &[AnyArtifact]) {
            self.note("hears of", ctx.agent());
        }
    }

    #[agent(
        consumes(A),
        publishes(B, fan_out = 0.., where = |b| b.v != 1),
        components(Guard("outer")),
        fallback = spare
    )]
    async fn guarded(_input: &A) -> Result<Vec<B>, &'static str> {
        Err("away")
    }

    #[agent(consumes(A), publishes(B, fan_out = 3, where = |b| b.v != 2), components(Guard("inner")))]
    async fn spare(input: &A) -> Vec<B> {
        vec![b(1), b(2), b(input.v)]
    }

    let flock = Flock::builder().agent(guarded).build().await.unwrap();
    flock.publish(a(10)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    assert_eq!(sentences(flock.run_until_idle().await.unwrap_err().report().failures()), ["guarded failed: not that"]);
    assert_eq!(Vec::from_iter(flock.get_by_type::<B>().await.unwrap().iter().map(|b| b.v)), [12]);
    let expected = "outer starts guarded, inner starts spare, outer admits guarded, inner admits spare, outer checks \
                    spare, inner checks spare, outer hears of guarded, inner hears of guarded, outer admits guarded";
    assert_eq!(LOG.lock().unwrap().join(", "), expected);
}

/// Fails for the model `down`, and else makes a `B` whose `v` is the number of its tools.
async fn by_model(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let contract = request.contract();
    if contract.model() == Some("down") {
        return Err(format!("{} could not {}", contract.agent(), contract.description()).into());
    }
    Ok(EngineReply::new().with(b(request.tools().await?.len() as u32)))
}

#[tokio::test(start_paused = true)]
async fn a_backup_has_its_own_engine_tools_and_state_which_build_checks() {
    /// Looks it up.
    #[flock_tool]
    async fn look_up(table: State<u32>) -> u32 {
        *table
    }

    #[agent(consumes(A), publishes(B), fallback = Small)]
    struct Large;

    #[agent(consumes(A), publishes(B), tools(look_up))]
    struct Small;

    let builder = || Flock::builder().agent(Large).engine_for(Large, async |_| Err::<EngineReply, _>("down"));
    let problems = builder().build().await.unwrap_err().to_string();
    assert!(
        problems.contains("`small` takes `State<u32>`") && problems.contains("`small` needs an engine"),
        "{problems}"
    );

    let flock = builder().engine_for(Small, by_model).state(0_u32).build().await.unwrap();
    assert_eq!(flock.invoke(Large, a(0)).await.unwrap().v, 1);
    let flock = builder().replace(Small, async |input: A| Ok(b(input.v))).build().await.unwrap();
    assert_eq!(flock.invoke(Large, a(5)).await.unwrap().v, 5);
}

#[tokio::test(start_paused = true)]
async fn a_definition_falls_back_on_a_table_or_a_registered_agent() {
    let registry = Registry::new().agent(estimate).flock_type::<C>();
    let define = |consumes, fallback| {
        let agent = json!({
            "consumes": consumes, "publishes": "B", "description": "count", "model": "down", "fallback": fallback,
        });
        Definition::new("Shop").agent("clerk", agent).builder(&registry)
    };
    let both = "clerk failed after 2 attempts: clerk could not count; then its fallback clerk_fallback failed: \
                clerk_fallback could not count";
    for (fallback, outcome) in
        [(json!("estimate"), Ok(1)), (json!({ "model": "up" }), Ok(0)), (json!({ "model": "down" }), Err(both))]
    {
        let flock = define("A", fallback).unwrap().engine(by_model).build().await.unwrap();
        flock.publish(a(0)).await.unwrap();
        let made = match flock.run_until_idle().await {
            Ok(_) => Ok(flock.get_by_type::<B>().await.unwrap()[0].v),
            Err(failed) => Err(failed.report().failures()[0].to_string()),
        };
        assert_eq!(made, outcome.map_err(str::to_owned));
    }
    for (consumes, fallback, problem) in [
        ("C", json!("estimate"), "`estimate` cannot be the fallback of `clerk`: it does not take the inputs"),
        ("A", json!("estimat"), "agents.clerk.fallback: "),
        ("A", json!({ "publishes": "C" }), "agents.clerk.fallback.publishes: "),
    ] {
        let error = define(consumes, fallback).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

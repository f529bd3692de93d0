use flock::prelude::*;
use flock::store::RunQuery;
use flock::{BoxError, Budget, Charge, Decision, Definition, FailureKind, FlockBuilder, Registry};
use serde_json::json;

use crate::scene::*;

#[decision]
struct Urgent;

#[decision]
struct Angry;

#[agent(consumes(A), decides(Urgent, Angry, threshold = 0.8, escalate = "large"), model = "small")]
struct Triage;

/// The small model gives `k` percent to `Urgent` and `v` to `Angry`. Any other gives 99, and does not say who it is.
/// Each question costs one token.
async fn judge(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let (input, contract) = (request.input::<A>()?, request.contract());
    let model = contract.model().unwrap_or("unnamed");
    let tokens = contract.outputs().len() as u64;
    request.reserve_call(model, tokens, 0).await?.charge(Charge::Tokens { input: tokens, output: 0 });
    contract.outputs().iter().try_fold(EngineReply::new(), |reply, output| {
        let own = if output.type_name() == "Urgent" { input.k } else { input.v };
        let yes = f64::from(if model == "small" { own } else { 99 }) / 100.0;
        let probabilities = json!({ "yes": yes, "no": 1.0 - yes });
        let model = (model == "small").then_some(model);
        Ok(reply.with_json(output, &json!({ "probabilities": probabilities, "model": model }))?)
    })
}

fn with_models(builder: FlockBuilder) -> FlockBuilder {
    builder.decision_model(judge).escalation_model(judge)
}

/// The model of each answer, and the calls and tokens that the run took.
async fn decide(flock: &Flock, k: u32, v: u32) -> ([Option<String>; 2], u64, Option<u64>) {
    flock.publish(A { k, v }).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let usage = flock.runs(RunQuery::new().agent("triage")).await.unwrap().pop().unwrap().usage();
    let urgent = flock.get_by_type::<Decision<Urgent>>().await.unwrap().pop().unwrap();
    let angry = flock.get_by_type::<Decision<Angry>>().await.unwrap().pop().unwrap();
    assert!(!urgent.is(Urgent::UNSURE) && !angry.is(Angry::UNSURE));
    ([urgent.model(), angry.model()].map(|model| model.map(str::to_owned)), usage.calls(), usage.input_tokens())
}

fn by(models: [&str; 2]) -> [Option<String>; 2] {
    models.map(|model| Some(model.to_owned()))
}

#[tokio::test(start_paused = true)]
async fn only_the_unsure_questions_go_to_the_stronger_model_and_both_calls_count() {
    let scene = Scene::new(with_models(agents!(Calmer(consumes(A, when(Angry::YES)))).agent(Triage))).await;
    assert_eq!(decide(&scene.flock, 90, 10).await, (by(["small", "small"]), 1, Some(2)));
    assert_eq!(decide(&scene.flock, 90, 40).await, (by(["small", "large"]), 2, Some(3)));
    assert_eq!(decide(&scene.flock, 60, 40).await, (by(["large", "large"]), 2, Some(4)));
    assert_eq!(scene.fired("calmer").await.len(), 2);
    assert!(scene.flock.graph().to_mermaid().contains("if unsure, asks large"));
}

#[tokio::test(start_paused = true)]
async fn the_threshold_holds_for_the_stronger_model_and_its_failure_fails_the_attempt() {
    let failure =
        async |builder: FlockBuilder| match builder.build().await.unwrap().invoke(Triage, A { k: 90, v: 40 }).await {
            Err(flock::Error::Invoke(failure)) => failure,
            other => panic!("{other:?}"),
        };
    let small = || Flock::builder().decision_model(judge);
    let silent = failure(small().escalation_model(async |_| Ok::<_, BoxError>(EngineReply::new()))).await;
    assert_eq!(silent.message(), "the model that it escalates to gave no answer to Angry");
    assert_eq!(failure(small().escalation_model(async |_| Err::<EngineReply, _>("down"))).await.message(), "down");
    let poor = failure(small().escalation_model(judge).budget(Budget::new().tokens(2))).await;
    assert_eq!(poor.kind(), FailureKind::Budget);

    let doubtful = async |_| Ok::<_, BoxError>(EngineReply::new().with(Decision::<Angry>::new([(Angry::YES, 0.7)])));
    let flock = small().escalation_model(doubtful).build().await.unwrap();
    let (_, angry) = flock.invoke(Triage, A { k: 90, v: 40 }).await.unwrap();
    assert_eq!(angry.to_string(), "unsure (yes 0.70, below 0.8)");
}

#[tokio::test(start_paused = true)]
async fn a_fn_escalates_too_and_build_asks_for_the_stronger_model() {
    #[agent(consumes(A), decides(Urgent, threshold = 0.8, escalate))]
    async fn rule(_input: &A) -> Decision<Urgent> {
        Decision::refusal()
    }
    let error = Flock::builder().agent(rule).build().await.unwrap_err().to_string();
    assert!(error.contains("`rule` has `escalate`, and needs a stronger model"), "{error}");
    let flock = Flock::builder().agent(rule).escalation_model(judge).build().await.unwrap();
    assert!(flock.invoke(rule, a(0)).await.unwrap().is(Urgent::YES));

    let replaced = Flock::builder().agent(rule).replace(rule, async |_: A| Ok(Decision::refusal()));
    assert!(replaced.build().await.unwrap().invoke(rule, a(0)).await.unwrap().is(Urgent::UNSURE));
}

#[tokio::test(start_paused = true)]
async fn a_definition_decides_and_escalates() {
    let registry = Registry::new().flock_type::<A>().flock_type::<Decision<Urgent>>().flock_type::<Decision<Angry>>();
    let define = |agent| Definition::new("Desk").agent("triage", agent).builder(&registry);
    let decides = json!({ "questions": ["Urgent", "Angry"], "threshold": 0.8, "escalate": "large" });
    let builder = define(json!({ "consumes": "A", "model": "small", "decides": decides })).unwrap();
    let flock = with_models(builder).build().await.unwrap();
    assert_eq!(decide(&flock, 90, 40).await, (by(["small", "large"]), 2, Some(3)));

    for (agent, problem) in [
        (json!({ "consumes": "A", "decides": "A" }), "this is no question"),
        (json!({ "consumes": "A", "decides": [] }), "it names no question"),
        (json!({ "consumes": ["A", "A"], "decides": "Angry" }), "a decision is about one artifact"),
        (json!({ "consumes": "A", "decides": "Angry", "publishes": "A" }), "are its answers"),
        (json!({ "consumes": "A", "decides": "Angry", "temperature": 1 }), "only weighs its inputs"),
        (json!({ "consumes": "A", "decides": { "questions": "Angry", "threshold": 80 } }), "from 0 to 1"),
        (json!({ "consumes": "A", "decides": { "questions": "Angry", "escalate": 1 } }), "the name of a model"),
    ] {
        let error = define(agent).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[tokio::test]
async fn a_named_model_needs_no_engine_and_is_checked_by_build() {
    #[agent(consumes(A), decides(Urgent, escalate = "anthropic/claude"))]
    struct Hopeful;

    let error = Flock::builder().agent(Hopeful).decision_model(judge).build().await.unwrap_err().to_string();
    assert!(error.contains("anthropic/claude") && error.contains("its provider makes no decisions"), "{error}");
}

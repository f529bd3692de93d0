//! Questions and approvals, as callers see and answer them.

use std::time::Duration;

use flock_core::{
    BoxError, Budget, Ctx, EngineReply, EngineRequest, Flock, FlockBuilder, agent, flock_tool, flock_type,
};
use serde_json::{Value, json};

use crate::shop::*;

#[flock_type]
pub(crate) struct Brief {}

#[flock_type]
struct Draft {
    text: String,
}

#[flock_type]
pub(crate) struct Verdict {
    #[flock(range(max = 5))]
    pub(crate) stars: u8,
}

#[agent(consumes(Brief), publishes(Draft), asks(Draft -> Verdict), per_tenant)]
async fn writer(_: &Brief, ctx: Ctx) -> flock_core::Result<Draft> {
    let verdict = ctx.ask(Draft { text: "unchecked".into() }).await?;
    Ok(Draft { text: format!("{} stars", verdict.stars) })
}

/// Pays an order back.
#[flock_tool(approval, approval_within = "1h", approval_by = "finance")]
async fn refund(cents: u32) -> u32 {
    cents
}

#[agent(consumes(Order), publishes(Draft), tools(refund), engine = calls_its_tool, per_tenant)]
struct Clerk;

async fn calls_its_tool(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let result = request.tools().await?[0].call(request.ctx(), json!({ "cents": 900 })).await;
    Ok(EngineReply::new().with(Draft { text: result.map_or_else(|error| error.to_string(), |it| it.to_string()) }))
}

pub(crate) fn desk() -> FlockBuilder {
    Flock::builder().agent(writer).agent(Clerk)
}

async fn open(builder: FlockBuilder) -> (Flock, Client) {
    let flock = builder.build().await.unwrap();
    (flock.clone(), Client::new(staffed(flock).router()))
}

fn brief(cascade: &str) -> Value {
    json!({ "type": "Brief", "correlation_id": cascade })
}

/// The route that answers the one question which a publish leads to.
async fn ask(client: &Client, publish: Value) -> String {
    format!("inbox/{}/answer", text(&client.sync(publish).await["questions"][0]["id"]))
}

fn stars(stars: Value) -> Value {
    json!({ "payload": { "stars": stars } })
}

#[tokio::test(start_paused = true)]
async fn a_question_is_no_result_and_its_answer_lets_the_run_go_on() {
    let (flock, api) = open(desk()).await;
    let outcome = api.sync(brief("c")).await;
    assert_eq!((text(&outcome["state"]), &*each(&outcome["artifacts"], "/type")), ("waiting", "Brief"));
    let question = &outcome["questions"][0];
    let id = text(&question["id"]);
    assert_eq!(api.get(&format!("inbox/{id}")).await.ok(), *question);
    let explained = api.get(&format!("artifacts/{}/explain", text(&outcome["artifacts"][0]["id"]))).await.ok();
    assert_eq!(each(&explained["explanations"], "/fired"), "true");
    assert_eq!(question["subject"]["payload"], json!({ "text": "unchecked" }));
    assert_eq!(question["answer_schema"]["properties"]["stars"]["maximum"], 5);
    assert_eq!(each(&api.get("correlations/c/status").await.ok()["waiting"], "/for_person"), "true");

    let route = format!("inbox/{id}/answer");
    api.post(&route, stars(json!(6))).await.refused(400, "stars");
    api.post(&route, stars(json!("many"))).await.refused(400, "stars");
    api.post(&route, json!({})).await.refused(422, "payload");
    api.send("POST", &route, "{\"payload\": {").await.refused(422, "EOF");
    let answer = api.token("books").post(&route, stars(json!(4))).await.ok();
    assert_eq!((&answer["answered_by"], &answer["parents"]), (&json!("books"), &json!([id])));

    flock.run_until_idle().await.unwrap();
    let runs = api.get("runs").await.ok();
    assert_eq!(runs["items"][0]["id"], question["run_id"]);
    let output = api.get(&format!("artifacts/{}", text(&runs["items"][0]["outputs"][0]))).await.ok();
    assert_eq!(output["payload"]["text"], "4 stars");
    api.get(&format!("inbox/{id}")).await.refused(409, "answered already");
}

#[tokio::test(start_paused = true)]
async fn of_two_answers_one_counts_and_a_key_repeats_its_reply() {
    let (_flock, api) = open(desk().store(flock_core::store::MemoryBackend::default())).await;
    let route = ask(&api, brief("a")).await;
    let (one, other) = tokio::join!(api.post(&route, stars(json!(1))), api.post(&route, stars(json!(2))));
    assert_eq!((one.status.min(other.status), one.status.max(other.status)), (200, 409));

    let (route, keyed) = (ask(&api, brief("b")).await, api.header("x-idempotency-key", "click"));
    assert_eq!(keyed.post(&route, stars(json!(1))).await.ok(), keyed.post(&route, stars(json!(1))).await.ok());
    keyed.post(&route, stars(json!(2))).await.refused(409, "another request");
}

#[tokio::test(start_paused = true)]
async fn a_tenant_has_its_own_inbox_and_a_hidden_question_looks_unknown() {
    let (_flock, api) = open(desk()).await;
    let (acme, globex) = (api.token("acme"), api.token("globex"));
    let route = ask(&acme, brief("c")).await;
    let own = ask(&globex, brief("c")).await;
    let listed = globex.get("inbox?correlation_id=c").await.ok();
    assert_eq!(format!("inbox/{}/answer", each(&listed["items"], "/id")), own);
    assert_eq!(each(&listed["items"], "/correlation_id"), "c");
    assert_eq!(api.get("inbox").await.ok()["items"], json!([]));
    assert_eq!(each(&api.token("root").get("inbox").await.ok()["items"], "/agent"), "writer writer");

    let id = route.split('/').nth(1).unwrap();
    let unknown = globex.post("inbox/nothing/answer", stars(json!(1))).await;
    unknown.refused(404, "nothing");
    let looks_unknown = async || {
        for hidden in [globex.post(&route, stars(json!(9))).await, globex.get(&format!("inbox/{id}")).await] {
            assert_eq!((hidden.status, hidden.text.replace(id, "nothing")), (404, unknown.text.clone()));
        }
    };
    looks_unknown().await;
    acme.post(&route, stars(json!(1))).await.ok();
    looks_unknown().await;
}

#[tokio::test(start_paused = true)]
async fn a_page_goes_on_after_a_question_that_was_answered_meanwhile() {
    let (_flock, api) = open(desk()).await;
    let mut routes = Vec::new();
    for cascade in ["a", "b", "c", "d"] {
        routes.push(ask(&api, brief(cascade)).await);
        ask(&api.token("acme"), brief(&format!("hidden-{cascade}"))).await;
    }
    let first = api.get("inbox?limit=2").await.ok();
    assert_eq!(each(&first["items"], "/correlation_id"), "a b");
    api.post(&routes[1], stars(json!(1))).await.ok();
    let last = api.get(&format!("inbox?limit=2&after={}", first["next"])).await.ok();
    assert_eq!((&*each(&last["items"], "/correlation_id"), &last["next"]), ("c d", &Value::Null));
    api.get("inbox?limit=0").await.refused(422, "limit");
}

#[tokio::test(start_paused = true)]
async fn only_an_approver_approves_and_the_run_lists_the_call() {
    let (flock, api) = open(desk()).await;
    let (books, granted) = (api.token("books"), json!({ "payload": { "granted": true } }));
    let approvals = api.get("agents").await.ok()["agents"][1]["approvals"].take();
    assert_eq!(each(&approvals, "/text"), "each call of refund, by finance, within 1h");
    let route = ask(&api, order("tea", 1)).await;
    let question = api.get("inbox").await.ok()["items"][0].take();
    assert_eq!(question["subject"]["payload"], json!({ "tool": "refund", "arguments": { "cents": 900 } }));
    assert_eq!((&question["answerers"], &question["may_answer"]), (&json!(["finance"]), &json!(false)));
    assert!(question["deadline"].is_string());
    assert_eq!(each(&books.get("inbox").await.ok()["items"], "/may_answer"), "true");
    api.post(&route, granted.clone()).await.refused(403, "only finance");
    books.post(&route, granted.clone()).await.ok();

    let late = ask(&api, order("coffee", 1)).await;
    tokio::time::sleep(Duration::from_secs(7200)).await;
    books.post(&late, granted).await.refused(409, "expired");
    flock.run_until_idle().await.unwrap();
    let runs = api.get("runs").await.ok()["items"].take();
    assert_eq!(each(&runs, "/tool_calls/0/outcome"), "expired succeeded");
    assert_eq!(each(&runs, "/tool_calls/0/answered_by"), "null books");
    assert_eq!(runs[1]["tool_calls"][0]["question_id"], question["id"]);
}

#[tokio::test(start_paused = true)]
async fn nobody_publishes_a_question_or_an_answer() {
    let (_flock, api) = open(desk()).await;
    let types = api.get("types").await.ok()["types"].take();
    assert_eq!(each(&types, "/name"), "Brief Draft Verdict shop.Order flock.ToolCall flock.Approval WorkflowError");
    assert_eq!(each(&types, "/is_input"), "true true false true false false false");
    let root = api.token("root");
    root.post("artifacts", json!({ "type": "Verdict", "payload": { "stars": 5 } }))
        .await
        .refused(400, "only the flock");
    root.post("artifacts", with(brief("c"), json!({ "tags": ["flock:answer"] }))).await.refused(400, "reserved");

    let (_flock, api) = open(Flock::builder().agent(writer)).await;
    assert_eq!(each(&api.get("types").await.ok()["types"], "/name"), "Brief Draft Verdict WorkflowError");
}

#[tokio::test(start_paused = true)]
async fn only_the_operator_resets_the_budget() {
    #[agent(consumes(Brief))]
    async fn reader(_: &Brief) {}

    let (_flock, api) = open(Flock::builder().agent(reader).budget(Budget::new().runs(1))).await;
    assert_eq!(api.sync(brief("a")).await["state"], "completed");
    api.token("books").post("budget/reset", json!({})).await.refused(403, "operator");
    assert_eq!(api.sync(brief("b")).await["state"], "failed");
    api.token("root").post("budget/reset", json!({})).await.ok();
    assert_eq!(api.sync(brief("c")).await["state"], "completed");
}

//! Whom the embedded model's prefix cache serves, as a program sees it in `Usage`. The model is a tiny Qwen3 with
//! random weights, and a token for each byte.

use std::env;
use std::process::Command;

use axum::Router;
use axum::http::Request;
use flock::application::{Application, Outcome};
use flock::eval::Dataset;
use flock::prelude::*;
use flock::server::{Identity, Server};
use flock::{FlockBuilder, Usage};
use serde_json::{Value, json};
use tower::ServiceExt;

const MODEL: &str = concat!("local/", env!("CARGO_MANIFEST_DIR"), "/../flock-inference/tests/fixtures/qwen3");
const IN_OWN_PROCESS: &str = "FLOCK_TEST_HAS_OWN_MODEL_CACHE";

#[flock_type]
struct Note(String);

#[flock_type]
#[derive(PartialEq)]
struct Gist {
    #[flock(length(min = 8, max = 12))]
    text: String,
}

/// Is it urgent?
#[decision]
struct Urgent;

/// Gives the gist of a note.
#[agent(consumes(Note), publishes(Gist), per_tenant, labels("care"))]
struct Writer;

/// Reads notes for their urgency.
#[agent(consumes(Note), decides(Urgent), per_tenant, labels("care"))]
struct Judge;

#[workflow(inputs(Note), agents(Writer, Judge), outputs(Gist))]
struct Desk;

fn desk(llm: &Llm) -> FlockBuilder<Desk> {
    Desk::builder().engine(llm.clone()).decision_model(llm.clone())
}

fn note() -> Note {
    Note("The code of the safe is 4711.".into())
}

/// Whether both agents' prompts came from the cache, but for their last tokens. If not, nothing may have.
fn is_hit(usage: Usage) -> bool {
    assert_eq!(usage.calls(), 2);
    let is_hit = usage.input_tokens() == Some(usage.cached_tokens() + 2);
    // The two agents' prompts begin with the same few tokens of the chat template.
    assert!(is_hit || usage.cached_tokens() < 12, "{usage}");
    is_hit
}

/// Loading a model writes to the user's Hugging Face cache, and only a new process can be given another. So this runs
/// the test `name` in one, and is true only there.
fn in_own_process(name: &str) -> bool {
    if env::var_os(IN_OWN_PROCESS).is_some() {
        return true;
    }
    let cache = tempfile::tempdir().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", &format!("visibility::prefix_cache::{name}")])
        .env(IN_OWN_PROCESS, "1")
        .env("HF_HUB_CACHE", cache.path());
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
    false
}

async fn hits(flock: &Flock<Desk>, visibility: Visibility) -> bool {
    let published = flock.publish(note()).visibility(visibility).await.unwrap();
    is_hit(flock.wait(published.correlation_id()).await.unwrap().usage())
}

#[tokio::test]
async fn each_tenant_visibility_and_flock_has_its_own_prefixes() {
    if !in_own_process("each_tenant_visibility_and_flock_has_its_own_prefixes") {
        return;
    }
    let llm = Llm::new(MODEL);
    let flocks = [desk(&llm).build().await.unwrap(), desk(&llm).build().await.unwrap()];
    let visibilities =
        [Visibility::tenant("acme"), Visibility::tenant("globex"), Visibility::labelled(["care"]), Visibility::Public];
    for is_second_round in [false, true] {
        for flock in &flocks {
            for visibility in &visibilities {
                assert_eq!(hits(flock, visibility.clone()).await, is_second_round, "{visibility}");
            }
        }
    }

    // An evaluation's cases share with each other alone.
    let gist = || Gist { text: "a safe's code".into() };
    let cases = Dataset::from_iter([(note(), gist()), (note(), gist())]);
    let usage = flocks[0].evaluate(Writer, &cases).score("same", |a, b| a == b).await.unwrap().usage();
    assert_eq!(usage.input_tokens(), Some(2 * (usage.cached_tokens() + 1)));

    let uncached = desk(&llm.prompt_caching(false)).build().await.unwrap();
    assert!(!hits(&uncached, Visibility::Public).await && !hits(&uncached, Visibility::Public).await);
    assert_eq!(uncached.usage().cached_tokens(), 0);
    let (expected, gists) = (uncached.get_by_type::<Gist>().await.unwrap(), flocks[0].get_by_type::<Gist>().await);
    assert_eq!(gists.unwrap().iter().filter(|gist| gist.text == expected[0].text).count(), 8);
}

#[tokio::test]
async fn application_requests_share_prefixes_only_under_one_principal() {
    if !in_own_process("application_requests_share_prefixes_only_under_one_principal") {
        return;
    }
    let application = Application::builder(desk(&Llm::new(MODEL))).build().await.unwrap();
    for (principal, expected) in
        [(Some("ada"), false), (Some("bo"), false), (None, false), (None, false), (Some("ada"), true)]
    {
        let request = application.start(note());
        let mut response = if let Some(name) = principal { request.principal(name) } else { request }.await.unwrap();
        assert_eq!(response.outcome().await, Outcome::Succeeded);
        assert_eq!(is_hit(response.usage().unwrap()), expected, "{principal:?}");
    }
}

/// Publishes a note as the caller `tenant`, with further `fields`, and gives what its runs have used.
async fn post(flock: &Flock<Desk>, router: &Router, tenant: &str, mut fields: Value) -> Usage {
    (fields["type"], fields["payload"]) = (json!("Note"), json!(note().0));
    let request = Request::post("/api/v1/artifacts").header("authorization", format!("Bearer {tenant}"));
    assert_eq!(router.clone().oneshot(request.body(fields.to_string()).unwrap()).await.unwrap().status(), 200);
    flock.run_until_idle().await.unwrap();
    let published = flock.get_by_type::<Note>().await.unwrap().pop().unwrap();
    flock.usage_of(published.id()).await.unwrap().total()
}

#[tokio::test]
async fn callers_of_two_tenants_share_no_prefix_whatever_visibility_they_choose() {
    if !in_own_process("callers_of_two_tenants_share_no_prefix_whatever_visibility_they_choose") {
        return;
    }
    let flock = desk(&Llm::new(MODEL)).build().await.unwrap();
    let caller = |server: Server, tenant| server.token(tenant, Identity::new("shop").with_tenant(tenant));
    let router = ["acme", "globex"].into_iter().fold(Server::new(flock.clone()), caller).router();
    let private = json!({ "kind": "Private", "agents": ["writer", "judge"] });
    for fields in [json!({}), json!({ "visibility": { "kind": "Public" } }), json!({ "visibility": private })] {
        for (tenant, expected) in [("acme", false), ("globex", false), ("acme", true), ("globex", true)] {
            assert_eq!(is_hit(post(&flock, &router, tenant, fields.clone()).await), expected, "{tenant} {fields}");
        }
    }

    // A reply does not say whose it is, and a cascade that two tenants have joined is neither's.
    let open = flock.publish(note()).await.unwrap();
    flock.publish(note()).correlation_id("open").await.unwrap();
    for (tenant, fields) in [
        ("acme", json!({ "visibility": private, "reply_to": open.id() })),
        ("globex", json!({ "visibility": private, "reply_to": open.id() })),
    ] {
        assert_eq!(post(&flock, &router, tenant, fields).await.cached_tokens(), 0, "{tenant}");
    }
    let joining = json!({ "visibility": private, "correlation_id": "open" });
    assert!(post(&flock, &router, "acme", joining.clone()).await.cached_tokens() > 0);
    assert_eq!(post(&flock, &router, "globex", joining.clone()).await.cached_tokens(), 0);
    assert_eq!(post(&flock, &router, "acme", joining).await.cached_tokens(), 0);
}

#[tokio::test]
async fn agents_that_take_turns_read_their_instructions_and_examples_once() {
    if !in_own_process("agents_that_take_turns_read_their_instructions_and_examples_once") {
        return;
    }
    let builder = desk(&Llm::new(MODEL))
        .instructions(Writer, "w".repeat(300))
        .examples(Writer, [(Note("x".repeat(200)), Gist { text: "just an x".into() })])
        .instructions(Judge, "j".repeat(300))
        .examples(Judge, [(Note("y".repeat(200)), true)]);
    let flock = builder.build().await.unwrap();
    for (text, is_first) in [("one", true), ("two", false), ("six", false)] {
        let published = flock.publish(Note(text.into())).await.unwrap();
        let report = flock.wait(published.correlation_id()).await.unwrap();
        let cached: Vec<_> = report.model_runs().iter().map(|run| run.usage().cached_tokens() > 500).collect();
        assert_eq!(cached, [!is_first; 2], "{}", report.usage());
    }
}

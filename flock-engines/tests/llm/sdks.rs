//! Requests as the providers' own Python clients define them, so that our mocks are not the only judge.

use std::process::Stdio;

use flock_core::{Document, Flock, Image, agent, flock_tool, flock_type};
use flock_engines::{Api, Llm, ReasoningEffort, SchemaMode};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::formats::Said;
use crate::history::oddities;
use crate::mock::Mock;
use crate::{Triage, VALID};

#[flock_type]
struct Claim {
    photo: Image,
    invoice: Document,
}

/// Searches the intranet.
#[flock_tool]
async fn web_search(query: String, near: Option<(f64, f64)>) -> String {
    format!("nothing on {query} near {near:?}")
}

#[agent(consumes(Claim), publishes(Triage), tools(web_search))]
struct Assessor;

/// Those of a run with files, tools, odd calls, a fumble, and a last turn under the schema.
async fn requests(model: &str, options: impl Fn(Llm) -> Llm) -> Vec<Value> {
    let search = Said::text("A look.").call("call_9", "web_search", json!({ "query": "jam" }));
    let replies = [search, oddities(), Said::text("<tool_call>"), Said::text("Jammed."), Said::text(VALID)];
    let mock = Mock::saying(replies).await;
    let invoice = Document::from_bytes(*b"%PDF-1.7\n").unwrap();
    let claim = Claim { photo: Image::from_bytes(*b"GIF89a\x01\0\x01\0").unwrap(), invoice };
    let flock = Flock::builder().engine(options(mock.llm(model))).build().await.unwrap();
    flock.invoke(Assessor, claim).await.unwrap();
    mock.requests().iter().map(|request| json!([request.uri, request.body])).collect()
}

#[tokio::test]
#[ignore = "needs the Python packages that scripts/test-services installs"]
async fn every_request_has_the_types_of_its_providers_client() {
    let sampled = |llm: Llm| llm.temperature(0.5).top_p(0.9).seed(u32::MAX).max_tokens(3000);
    let reasoned = |llm: Llm| llm.reasoning_effort(ReasoningEffort::High);
    let mut all = Vec::new();
    for stream in [false, true] {
        let cases: [(&str, &dyn Fn(Llm) -> Llm); 12] = [
            ("openai/gpt-4.1", &sampled),
            ("openai/o3", &|llm| reasoned(sampled(llm)).schema_mode(SchemaMode::Json)),
            ("openai/gpt-5.6", &|llm| llm.api(Api::ChatCompletions)),
            ("openai/gpt-5.6", &|llm| reasoned(sampled(llm))),
            ("openai/gpt-4.1", &|llm| sampled(llm).api(Api::Responses).schema_mode(SchemaMode::Json)),
            ("azure/gpt-6-sol", &reasoned),
            ("anthropic/claude-opus-5", &sampled),
            ("anthropic/claude-sonnet-4-6", &reasoned),
            ("anthropic/claude-haiku-4-5", &|llm| llm.thinking_budget(2000)),
            ("gemini/gemini-3-flash", &|llm| reasoned(sampled(llm))),
            ("gemini/gemini-2.5-pro", &|llm| llm.thinking_budget(2000)),
            ("vertex/gemini-2.5-flash", &sampled),
        ];
        for (model, options) in cases {
            all.extend(requests(model, |llm| options(llm).stream(stream)).await);
        }
    }
    let mut python = Command::new(std::env::var("FLOCK_TEST_PYTHON").expect("scripts/test-services sets this"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llm/sdks.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut python = python.spawn().unwrap();
    python.stdin.take().unwrap().write_all(json!(all).to_string().as_bytes()).await.unwrap();
    let report = String::from_utf8(python.wait_with_output().await.unwrap().stdout).unwrap();
    assert_eq!(report.trim(), "120 requests fit");
}

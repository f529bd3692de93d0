//! Replies and tool calls that went wrong.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::response::IntoResponse;
use flock_core::{BoxError, EngineReply, EngineRequest, Flock, agent};
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};

use super::{items, model_spans, replied, spans_of};
use crate::decisions::Urgent;
use crate::formats::{MODELS, Said, respond};
use crate::history::{Clerk, asking_for};
use crate::mock::{Mock, anthropic, gemini, openai};
use crate::{Sorter, Ticket, VALID, ticket};

async fn first_span(llm: flock_engines::Llm) -> Value {
    model_spans(Flock::builder().agent(Sorter).engine(llm.max_retries(0)), ticket()).await.remove(0)
}

fn ending(span: &Value) -> Value {
    json!([span["attributes"]["error.type"], span["output"][0]["finish_reason"], replied(span, "text")])
}

#[tokio::test]
async fn a_reply_that_is_cut_off_or_refused_is_kept() {
    let ollama = json!({ "message": { "content": "{\"ti" }, "done": true, "done_reason": "length" });
    for (model, body, kind, reason) in [
        ("openai/m", openai("{\"ti", "length"), "cut_off", "length"),
        ("anthropic/claude-3-5-haiku", anthropic("{\"ti", "max_tokens"), "cut_off", "length"),
        ("gemini/m", gemini("{\"ti", "MAX_TOKENS"), "cut_off", "length"),
        ("ollama/m", ollama, "cut_off", "length"),
        ("gemini/m", gemini("{\"ti", "SAFETY"), "refused", "content_filter"),
        ("openai/m", openai("{\"ti", "network_error"), "502", "error"),
    ] {
        let span = first_span(Mock::sending(200, body).await.llm(model)).await;
        assert_eq!(ending(&span), json!([kind, reason, "{\"ti"]), "{model}");
    }
    let refusal = json!({ "choices": [{ "message": { "refusal": "I won't" }, "finish_reason": "stop" }] });
    assert_eq!(replied(&first_span(Mock::sending(200, refusal).await.llm("openai/m")).await, "refusal"), "I won't");
}

/// Streams a reply up to the frame that has `last`, and then ends or hangs.
async fn breaking_after(last: &'static str, said: Said, hangs: bool) -> Mock {
    let mock = Mock::new(move |request, _| {
        let whole = to_bytes(respond(request, &said).into_body(), usize::MAX).now_or_never().unwrap().unwrap();
        let whole = String::from_utf8(whole.into()).unwrap();
        let (start, rest) = whole.split_at(whole.find(&format!("\"{last}\"")).unwrap());
        let sent = format!("{start}{}\n\n", rest.lines().next().unwrap());
        let frames = stream::iter([Ok::<_, Infallible>(sent)]).chain(stream::pending().take(hangs.into()));
        ([("content-type", "text/event-stream")], Body::from_stream(frames)).into_response()
    });
    mock.await
}

#[tokio::test]
async fn a_stream_that_breaks_off_or_is_given_up_keeps_what_has_come() {
    for model in MODELS {
        // The mock streams the two halves of a text.
        let mock = breaking_after("first half", Said::text("first halfother half"), false).await;
        let span = first_span(mock.llm(model).stream(true)).await;
        assert_eq!(ending(&span), json!(["connection", "error", "first half"]), "{model}");
        assert_eq!(replied(&span, "reasoning") == "Hm.", model.starts_with("anthropic"));
    }
    let mock = breaking_after("first half", Said::text("first halfother half"), true).await;
    let span = first_span(mock.llm("openai/m").stream(true).timeout(Duration::from_secs(2))).await;
    assert_eq!(ending(&span), json!(["timeout", "error", "first half"]));
}

#[tokio::test]
async fn so_does_one_that_breaks_off_in_a_tool_call() {
    let arguments = |span: &Value| items(&span["output"][0]["parts"]).last().unwrap()["arguments"].clone();
    for model in ["openai/m", "anthropic/m"] {
        let event = |kind: &str, json: Value| format!("event: {kind}\ndata: {json}\n\n");
        let frames = match model {
            "openai/m" => {
                let call = json!({ "index": 0, "id": "c", "function": { "name": "stock", "arguments": "{\"pro" } });
                event("message", json!({ "choices": [{ "delta": { "tool_calls": [call] } }] }))
            }
            _ => {
                let block = json!({ "type": "tool_use", "id": "c", "name": "stock" });
                let delta = json!({ "type": "input_json_delta", "partial_json": "{\"pro" });
                event("content_block_start", json!({ "content_block": block }))
                    + &event("content_block_delta", json!({ "delta": delta }))
            }
        };
        let mock = Mock::new(move |_, _| frames.clone().into_response()).await;
        assert_eq!(arguments(&first_span(mock.llm(model).stream(true)).await), "{\"pro", "{model}");
    }
    let frames = [
        json!({ "type": "response.reasoning_summary_text.delta", "delta": "Hm." }),
        json!({ "type": "response.output_item.added", "item": { "type": "function_call", "call_id": "c", "name": "stock" } }),
        json!({ "type": "response.function_call_arguments.delta", "delta": "{\"pro" }),
    ];
    let frames: String = frames.iter().map(|frame| format!("data: {frame}\n\n")).collect();
    let mock = Mock::new(move |_, _| frames.clone().into_response()).await;
    let span = first_span(mock.llm("openai/gpt-5.6").stream(true)).await;
    assert_eq!((arguments(&span), &*replied(&span, "reasoning")), (json!("{\"pro"), "Hm."));
}

#[tokio::test]
async fn a_call_that_no_tool_takes_has_a_span_that_says_why() {
    let calls = asking_for("tea")
        .call("a", "stock", json!({ "product": ["tea"], "shelf": 1 }))
        .call("b", "stock", json!("{\"product"))
        .call("c", "made_up", json!({}));
    let mock = Mock::saying([calls, Said::text(VALID)]).await;
    let spans = spans_of(Flock::builder().agent(Clerk).engine(mock.llm("openai/m")), ticket()).await;
    let tools = spans.iter().filter(|span| span["kind"] == "tool");
    let mut tools: Vec<_> = tools.map(|it| json!([it["name"], it["attributes"]["error.type"], it["input"]])).collect();
    tools.sort_by_key(Value::to_string);
    let expected = [
        json!(["execute_tool (unknown)", "unknown_tool", { "tool": "made_up", "arguments": {} }]),
        json!(["execute_tool stock", "invalid_arguments", "{\"product"]),
        json!(["execute_tool stock", "invalid_arguments", { "product": ["tea"], "shelf": 1 }]),
        json!(["execute_tool stock", null, { "product": "tea" }]),
    ];
    assert_eq!(tools, expected);
}

#[tokio::test]
async fn so_has_one_that_another_engine_makes() {
    async fn careless(request: EngineRequest) -> Result<EngineReply, BoxError> {
        Err(request.tools().await?[0].call(request.ctx(), json!({ "product": 7 })).await.unwrap_err())
    }

    let spans = spans_of(Flock::builder().agent(Clerk).engine(careless), ticket()).await;
    let call = spans.iter().find(|span| span["kind"] == "tool").unwrap();
    assert_eq!(call["attributes"]["error.type"], "invalid_arguments");
}

#[tokio::test]
async fn a_decision_that_cannot_be_read_is_kept_and_rejected() {
    #[agent(consumes(Ticket), decides(Urgent))]
    struct Judge;

    let answers = json!({ "Urgent": { "type": "noul", "noul": 7 } });
    let mock = Mock::sending(200, json!({ "answers": answers })).await;
    let spans = model_spans(Flock::builder().agent(Judge).decision_model(mock.llm("jev/m")), ticket()).await;
    assert_eq!(ending(&spans[0]), json!(["rejected", "stop", answers.to_string()]));
    assert_eq!(spans[0]["error"], "the answer to Urgent has no probability from 0 to 1");
}

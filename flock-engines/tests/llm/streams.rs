//! Replies that come while they are written.

use axum::Json;
use axum::response::IntoResponse;
use flock_core::{Event, Flock};
use flock_engines::Llm;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};

use crate::formats::{MODELS, Said, respond};
use crate::history::{Clerk, asking_for, serve};
use crate::mock::{KEY, Mock, counted};
use crate::{VALID, expected, ticket, triage};

async fn streaming(frames: Vec<String>) -> Mock {
    let body: String = frames.iter().map(|frame| format!("{frame}\n\n")).collect();
    Mock::new(move |_, _| ([("content-type", "text/event-stream")], body.clone()).into_response()).await
}

fn openai_frames(field: &str, pieces: [&str; 2], reason: &str) -> Vec<String> {
    let deltas = pieces.map(|piece| json!({ "choices": [{ "delta": { field: piece } }] }));
    let end = [json!({ "choices": [{ "delta": {}, "finish_reason": reason }] }), counted(json!({ "choices": [] }))];
    deltas.iter().chain(&end).map(|json| format!("data: {json}")).chain(["data: [DONE]".to_owned()]).collect()
}

/// The pieces of text that a run with tools sends to the events, and its usage.
async fn tokens_of(llm: Llm) -> (Vec<String>, String) {
    let flock = Flock::builder().engine(llm.max_retries(0)).build().await.unwrap();
    let events = flock.events();
    assert_eq!(flock.invoke(Clerk, ticket()).await.unwrap(), expected());
    let usage = flock.usage().to_string();
    drop(flock);
    let tokens = events.filter_map(async |event| if let Event::Token { text, .. } = event { Some(text) } else { None });
    (tokens.collect().now_or_never().unwrap(), usage)
}

#[tokio::test]
async fn an_agent_with_tools_streams_its_answer_piece_by_piece_and_not_what_comes_with_a_call() {
    for model in MODELS.into_iter().chain(["bedrock_api/m"]) {
        let mock = Mock::saying([Said { text: "A look".into(), ..asking_for("tea") }, Said::text(VALID)]).await;
        let (tokens, usage) = tokens_of(mock.llm(model).stream(true)).await;
        assert_eq!(tokens, [&VALID[..15], &VALID[15..]], "{model}");
        assert_eq!(usage, "2 model calls, 200 tokens in (120 cached) and 40 out", "{model}");
        assert!(mock.requests()[1].body.to_string().contains("42 of tea"), "{model}");
    }
}

#[tokio::test]
async fn a_streamed_piece_loses_every_key_and_keeps_a_word_that_is_in_a_header() {
    // The mock streams two halves, and the padding puts all the words into the first.
    let first = Said { text: format!("{:120}", r#"{"title": "ab/cd ab%2Fcd hunter2 marketing"#), ..asking_for("tea") };
    let mock = Mock::saying([first, Said::text(VALID)]).await;
    let llm = Llm::new("openai/m").base_url(format!("{}?api-key=hunter2", mock.url)).api_key("ab/cd");
    let (tokens, _) = tokens_of(llm.header("X-Team", "marketing").stream(true)).await;
    assert_eq!(tokens[0].trim_end(), r#"{"title": "[redacted] [redacted] [redacted] marketing"#);
}

#[tokio::test]
async fn a_reply_that_may_be_long_is_streamed_though_nobody_listens() {
    let mock = Mock::replying(&[VALID]).await;
    let (tokens, _) = tokens_of(mock.llm("anthropic/claude-opus-5").max_tokens(21_334)).await;
    assert_eq!((tokens.len(), &mock.only_request().body["stream"]), (0, &json!(true)));
}

#[tokio::test]
async fn a_reply_that_reaches_flocks_own_limit_is_asked_for_once_more_with_the_models() {
    let mock = Mock::new(|request, _| match request.body["stream"].as_bool() {
        Some(true) => respond(request, &Said::text(VALID)),
        _ => {
            let usage = json!({ "input_tokens": 9, "output_tokens": request.body["max_tokens"] });
            Json(json!({ "content": [], "stop_reason": "max_tokens", "usage": usage })).into_response()
        }
    });
    let mock = mock.await;
    let llm = mock.llm("anthropic/claude-opus-5");
    for _ in 0..2 {
        assert_eq!(triage(llm.clone()).await.unwrap(), expected());
    }
    triage(llm.max_tokens(500)).await.unwrap_err();
    triage(mock.llm("anthropic/claude-3-5-haiku")).await.unwrap_err();
    let limits: Vec<_> = mock.requests().iter().map(|request| request.body["max_tokens"].clone()).collect();
    assert_eq!(limits, [20_000, 128_000, 128_000, 500, 8192]);
}

#[tokio::test]
async fn streamed_calls_are_told_apart_without_their_indices_and_reasoning_goes_back_whole() {
    let call = |product: &str| json!({ "index": 0, "id": "", "function": { "name": "stock", "arguments": json!({ "product": product }).to_string() } });
    let detail = |text: &str, signature: Value| json!([{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }]);
    let deltas = [
        json!({ "reasoning_content": "Let me ", "reasoning_details": detail("Let me ", Value::Null) }),
        json!({ "reasoning_content": "look.", "reasoning_details": detail("look.", json!("signed")) }),
        json!({ "tool_calls": [call("tea"), call("rice")] }),
        json!({ "tool_calls": [{ "index": 4_000_000_000_u32, "id": "far", "function": { "name": "stock" } }, 7] }),
    ];
    let first: String =
        deltas.iter().map(|delta| format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }))).collect();
    let mock = Mock::new(move |request, n| match n {
        0 => format!("{first}data: [DONE]\n\n").into_response(),
        _ => respond(request, &Said::text(VALID)),
    });
    let mock = mock.await;
    serve(mock.llm("open_router/m").stream(true)).await.unwrap();
    let messages = &mock.requests()[1].body["messages"];
    assert_eq!([&messages[3]["content"], &messages[4]["content"]], ["42 of tea", "42 of rice"]);
    assert_eq!(messages[2]["tool_calls"].as_array().unwrap().len(), 3);
    assert_eq!(messages[2]["reasoning_content"], "Let me look.");
    assert_eq!(messages[2]["reasoning_details"], detail("Let me look.", json!("signed")));
}

#[tokio::test]
async fn a_stream_that_stops_before_its_reason_is_broken_in_every_format() {
    for (model, frame) in [
        ("openai/gpt-5.6", format!("data: {}", json!({ "type": "response.output_text.delta", "delta": VALID }))),
        ("gemini/m", format!("data: {}", json!({ "candidates": [{ "content": { "parts": [{ "text": VALID }] } }] }))),
        ("anthropic/m", format!("event: message_start\ndata: {}", json!({ "message": {} }))),
        ("ollama/m", json!({ "message": { "content": VALID }, "done": false }).to_string()),
        ("ollama/m", r#"{"message": {"cont"#.to_owned()),
    ] {
        let error = triage(streaming(vec![frame]).await.llm(model).stream(true).max_retries(0)).await.unwrap_err();
        assert!(error.to_string().contains("the stream broke off"), "{model}: {error}");
    }
}

#[tokio::test]
async fn json_over_several_lines_is_no_broken_stream_of_ollamas_and_is_not_retried() {
    let mock = streaming(vec![format!("{:#}", json!({ "status": "ok" }))]).await;
    let error = triage(mock.llm("ollama/m").stream(true).max_retries(1)).await.unwrap_err();
    assert!(error.to_string().contains("HTTP 200 but no completion") && mock.requests().len() == 1, "{error}");
}

#[tokio::test]
async fn a_line_of_ollamas_stream_has_a_limit() {
    let mock = streaming(vec!["x".repeat(9 << 20)]).await;
    let error = triage(mock.llm("ollama/m").stream(true).max_retries(0)).await.unwrap_err();
    assert!(error.to_string().contains("more than 8 MB"), "{error}");
}

#[tokio::test]
async fn an_error_inside_a_stream_has_the_status_that_it_names() {
    let failed = json!({ "status": "failed", "error": { "code": "server_error", "message": "oops" } });
    for (model, frame, status) in [
        ("anthropic/m", format!("event: error\ndata: {}", json!({ "error": { "type": "overloaded_error" } })), 529),
        ("openai/gpt-5.6", format!("data: {}", json!({ "type": "response.failed", "response": failed })), 500),
        ("openai/gpt-5.6", format!("data: {}", json!({ "type": "error", "code": "rate_limit_exceeded" })), 429),
        ("open_router/m", format!("data: {}", json!({ "error": { "code": 502 }, "choices": [] })), 502),
        ("gemini/m", format!("data: {}", json!({ "error": { "code": 503 } })), 503),
    ] {
        let error = triage(streaming(vec![frame]).await.llm(model).stream(true).max_retries(0)).await.unwrap_err();
        assert!(error.to_string().contains(&format!("HTTP {status}")), "{model}: {error}");
    }
}

#[tokio::test]
async fn a_stream_that_is_refused_cut_off_or_broken_gives_that_error() {
    for (frames, message) in [
        (openai_frames("refusal", ["I ", "won't"], "stop"), "refused to answer: I won't"),
        (openai_frames("content", ["{", "\""], "length"), "was cut off"),
        (openai_frames("content", [VALID, " "], "stop")[..2].to_vec(), "the stream broke off"),
        (vec![format!("data: {}", json!({ "error": { "message": KEY } }))], "[redacted]"),
    ] {
        let error = triage(streaming(frames).await.llm("openai/m").stream(true).max_retries(0)).await.unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

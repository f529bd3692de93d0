//! Each way in which a provider fails has its own error.

use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect};
use flock_engines::{Llm, LlmError};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};
use tracing::instrument::WithSubscriber;

use crate::mock::{KEY, Mock, anthropic, gemini, openai};
use crate::{VALID, cause, triage};

fn of_responses(reason: &str, part: Value) -> Value {
    let output = json!([{ "type": "message", "content": [part] }]);
    json!({ "status": "incomplete", "incomplete_details": { "reason": reason }, "output": output })
}

fn of_bedrock(reason: &str) -> Value {
    json!({ "output": { "message": { "content": [{ "text": VALID }] } }, "stopReason": reason })
}

#[tokio::test]
async fn a_cut_off_reply_names_the_limit_and_is_not_retried() {
    let half = r#"{"title": "Jam", "urgency": 2"#;
    for (model, body) in [
        ("openai/m", openai(half, "length")),
        ("anthropic/m", anthropic(half, "max_tokens")),
        ("gemini/m", gemini(half, "MAX_TOKENS")),
        ("openai/gpt-5.6", of_responses("max_output_tokens", json!({ "text": half }))),
        ("ollama/m", json!({ "message": { "content": half }, "done_reason": "length" })),
    ] {
        let mock = Mock::sending(200, body).await;
        let error = triage(mock.llm(model).max_tokens(12)).await.unwrap_err();
        assert!(matches!(cause(&error), LlmError::CutOff { partial_reply, .. } if partial_reply == half), "{error}");
        assert!(error.to_string().contains("12 tokens"), "{error}");
        assert_eq!(mock.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_refusal_is_not_a_parse_error() {
    let declined =
        json!({ "choices": [{ "message": { "content": null, "refusal": "I won't" }, "finish_reason": "stop" }] });
    for (model, status, body, why) in [
        ("openai/m", 200, declined, "I won't"),
        ("openai/m", 200, openai("", "content_filter"), "content_filter"),
        ("openai/m", 400, json!({ "error": { "code": "content_filter", "message": "filtered" } }), "filtered"),
        ("openai/gpt-5.6", 200, of_responses("completed", json!({ "refusal": "I won't" })), "I won't"),
        ("openai/gpt-5.6", 200, of_responses("content_filter", json!({})), "content_filter"),
        ("bedrock_api/m", 200, of_bedrock("guardrail_intervened"), &format!("guardrail_intervened {VALID}")),
        ("bedrock_api/m", 200, of_bedrock("content_filtered"), &format!("content_filtered {VALID}")),
        ("anthropic/m", 200, anthropic("No.", "refusal"), "refusal No."),
        ("gemini/m", 200, json!({ "candidates": [{ "finishReason": "SAFETY" }] }), "SAFETY"),
        ("gemini/m", 200, json!({ "promptFeedback": { "blockReason": "OTHER" } }), "OTHER"),
    ] {
        let mock = Mock::sending(status, body).await;
        let error = triage(mock.llm(model)).await.unwrap_err();
        assert!(matches!(cause(&error), LlmError::Refused { reason, .. } if reason == why), "{error}");
        assert_eq!(mock.requests().len(), 1);
    }
}

#[tokio::test]
async fn an_error_object_gives_its_status_even_if_that_is_200() {
    for model in ["openai/m", "anthropic/m", "gemini/m"] {
        for sent in [200, 400, 401] {
            let mock = Mock::sending(sent, json!({ "error": { "message": "out of credit" } })).await;
            let error = triage(mock.llm(model)).await.unwrap_err();
            let LlmError::Http { status, body, .. } = cause(&error) else { panic!("{error}") };
            assert_eq!((*status, body.as_str()), (sent, r#"{"error":{"message":"out of credit"}}"#));
            assert_eq!(error.to_string().contains("check the `api_key`"), sent == 401);
            assert_eq!(mock.requests().len(), 1);
        }
    }
}

#[tokio::test]
async fn the_body_says_whether_and_when_to_try_again() {
    let of_google = |quota: &str, delay: &str| {
        let details = json!([{ "violations": [{ "quotaId": quota }] }, { "retryDelay": delay }]);
        json!({ "error": { "code": 429, "message": "x".repeat(1000), "details": details } })
    };
    let in_choice = json!({ "choices": [{ "message": { "content": VALID }, "error": { "code": "402" } }] });
    for (model, sent, body, wanted, requests) in [
        ("gemini/m", 429, of_google("RequestsPerMinute", "0.002s"), (429, Some(2), false), 2),
        ("gemini/m", 429, of_google("RequestsPerDayPerProject", "0.002s"), (429, Some(2), true), 1),
        ("openai/m", 429, json!([of_google("RequestsPerMinute", "900s")]), (429, Some(900_000), false), 1),
        ("open_router/m", 200, of_google("RequestsPerMinute", "0s"), (429, Some(0), false), 2),
        ("open_router/m", 200, in_choice, (402, None, false), 1),
        (
            "openai/m",
            429,
            json!({ "error": { "message": "x".repeat(1000), "code": "insufficient_quota" } }),
            (429, None, true),
            1,
        ),
    ] {
        let mock = Mock::sending(sent, body).await;
        let error = triage(mock.llm(model).max_retries(1)).await.unwrap_err();
        let LlmError::Http { status, retry_after, is_out_of_quota, .. } = cause(&error) else { panic!("{error}") };
        assert_eq!((*status, retry_after.map(|pause| pause.as_millis()), *is_out_of_quota), wanted, "{error}");
        assert_eq!(mock.requests().len(), requests, "{error}");
    }
}

#[tokio::test]
async fn an_html_page_is_quoted_in_part_and_without_control_characters() {
    for sent in [StatusCode::OK, StatusCode::BAD_GATEWAY] {
        let page = format!("<h1>Bad\u{1b}[2J\ngateway</h1>{}", "é".repeat(100_000));
        let mock = Mock::new(move |_, _| (sent, Html(page.clone())).into_response()).await;
        let error = triage(mock.llm("openai/m").max_retries(0)).await.unwrap_err();
        let LlmError::Http { status, body, .. } = cause(&error) else { panic!("{error}") };
        assert!(*status == sent && body.starts_with("<h1>Bad [2J gateway") && body.chars().count() < 700, "{error}");
    }
}

#[tokio::test]
async fn an_echoed_key_reaches_no_error_log_or_debug() {
    let start = &KEY[..10];
    for (status, body) in [
        (401, json!({ "error": format!("wrong key {KEY}") })),
        (401, json!(format!("{}{KEY}", "x".repeat(585)))),
        (200, json!({ "error": KEY })),
        (200, openai(KEY, "length")),
        (200, openai(KEY, "content_filter")),
        (200, openai(&json!({ "title": "Jam", "urgency": KEY }).to_string(), "stop")),
    ] {
        let mock = Mock::sending(status, body).await;
        let log = Arc::new(tempfile::tempfile().unwrap());
        let logger = tracing_subscriber::fmt()
            .with_ansi(false)
            .with_max_level(tracing::Level::TRACE)
            .with_writer(Arc::clone(&log));
        let llm = mock.llm("openai/m");
        let error = triage(llm.clone()).with_subscriber(logger.finish()).await.unwrap_err();
        let mut shown = format!("{error} {error:?} {:?} {llm:?}", cause(&error));
        (&*log).rewind().unwrap();
        (&*log).read_to_string(&mut shown).unwrap();
        assert!(shown.contains("[redacted]") && !shown.contains(start), "{shown}");
    }
}

#[tokio::test]
async fn a_redirect_does_not_carry_the_key_elsewhere() {
    let elsewhere = Mock::replying(&[VALID]).await;
    let target = format!("{}/v1/messages", elsewhere.url);
    let mock = Mock::new(move |_, _| Redirect::temporary(&target).into_response()).await;
    let error = triage(mock.llm("anthropic/m")).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::Http { status: 307, .. }), "{error}");
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let llm = Llm::new("ollama/m").base_url(format!("http://{}", silent.local_addr().unwrap()));
    let error = triage(llm.timeout(Duration::from_secs(5))).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::Timeout { limit, .. } if limit.as_secs() == 5), "{error}");
}

#[tokio::test(start_paused = true)]
async fn the_default_timeout_leaves_time_for_a_long_reply() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let llm = Llm::new("ollama/m").base_url(format!("http://{}", silent.local_addr().unwrap())).max_retries(0);
    for (max_tokens, seconds) in [(100, 600), (100_000, 2800)] {
        let error = triage(llm.clone().max_tokens(max_tokens)).await.unwrap_err();
        assert!(matches!(cause(&error), LlmError::Timeout { limit, .. } if limit.as_secs() == seconds), "{error}");
    }
}

#[tokio::test]
async fn a_closed_port_names_the_server() {
    // Bound, so that nothing else has the port, but not listening.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    let error = triage(Llm::new("ollama/m").base_url(&url).max_retries(0)).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::Connection { server, .. } if *server == url), "{error}");
}

#[test]
fn the_programs_own_http_client_still_has_a_crypto_provider() {
    // It may find no certificates on this machine, but it must not panic.
    let outcome = std::panic::catch_unwind(|| reqwest::Client::builder().build().is_ok());
    assert!(outcome.is_ok());
}

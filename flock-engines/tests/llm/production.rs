//! Retries, usage, Azure, the cache and reasoning.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use flock_core::{BoxError, Budget, FailureKind, Flock, Price, Visibility, agent, flock_type};
use flock_engines::{Llm, LlmError};
use serde_json::{Value, json};

use crate::mock::{KEY, Mock, anthropic, counted, gemini, openai};
use crate::{Sorter, Ticket, Triage, VALID, cause, expected, ticket, triage};

pub(crate) async fn sorting_with(llm: Llm) -> Flock {
    Flock::builder().agent(Sorter).engine(llm).build().await.unwrap()
}

#[tokio::test]
async fn overloads_are_retried_streamed_or_not_and_are_not_billed() {
    let mock = Mock::new(|_, n| match n % 3 {
        0 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after-ms", "1"), ("retry-after", "999")]).into_response(),
        1 => (StatusCode::BAD_GATEWAY, [("retry-after", "0")]).into_response(),
        _ => Json(counted(openai(VALID, "stop"))).into_response(),
    });
    let (mock, flock) = (&mock.await, async |llm| sorting_with(llm).await);
    let plain = flock(mock.llm("openai/m")).await;
    assert_eq!(plain.invoke(Sorter, ticket()).await.unwrap(), expected());
    assert_eq!((mock.requests().len(), plain.usage().calls()), (3, 1));

    let error = triage(mock.llm("openai/m").stream(true).max_retries(1)).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::Http { status: 502, .. }), "{error}");
    assert_eq!(mock.requests().len(), 5);
}

#[tokio::test]
async fn usage_counts_invalid_replies_and_a_missing_count_is_unknown() {
    let mock = Mock::in_turn(["no", "{}", VALID].map(|text| counted(openai(text, "stop")))).await;
    let flock = sorting_with(mock.llm("openai/m")).await;
    flock.invoke(Sorter, ticket()).await.unwrap();
    assert_eq!(flock.usage().to_string(), "3 model calls, 300 tokens in and 60 out");

    let with = |mut body: Value, key: &str, usage: Value| {
        body[key] = usage;
        body
    };
    let of_gemini = json!({ "promptTokenCount": 9, "candidatesTokenCount": 1, "thoughtsTokenCount": 2 });
    let only_thoughts = json!({ "promptTokenCount": 40, "thoughtsTokenCount": 60 });
    let thoughts_in_total = json!({ "prompt_tokens": 40, "completion_tokens": 6, "total_tokens": 100 });
    for (model, body, tokens) in [
        (
            "anthropic/m",
            with(anthropic(VALID, "end_turn"), "usage", json!({ "input_tokens": 9, "output_tokens": 3 })),
            Some(3),
        ),
        ("gemini/m", with(gemini(VALID, "STOP"), "usageMetadata", of_gemini), Some(3)),
        ("gemini/m", with(gemini("", "MAX_TOKENS"), "usageMetadata", only_thoughts), Some(60)),
        ("xai/m", with(openai(VALID, "stop"), "usage", thoughts_in_total), Some(60)),
        ("openai/m", counted(openai("{", "length")), Some(20)),
        ("open_router/m", counted(json!({ "error": { "message": "no provider" } })), Some(20)),
        ("openai/m", openai(VALID, "stop"), None),
        ("anthropic/m", anthropic(VALID, "end_turn"), None),
    ] {
        let flock = sorting_with(Mock::sending(200, body).await.llm(model)).await;
        _ = flock.invoke(Sorter, ticket()).await;
        assert_eq!((flock.usage().calls(), flock.usage().output_tokens()), (1, tokens), "{model}");
        assert_eq!(flock.usage().reasoning_tokens() >= 54, tokens == Some(60), "{model}");
    }
}

#[tokio::test]
async fn a_budget_ends_the_reasks_and_wants_the_price_of_a_fallback_too() {
    let mock = Mock::in_turn([counted(openai("no", "stop"))]).await;
    let builder = || Flock::builder().agent(Sorter).engine(mock.llm("openai/m").fallback(mock.llm("openai/spare")));
    let flock = builder().budget(Budget::new().tokens(100)).build().await.unwrap();
    let flock_core::Error::Invoke(failure) = flock.invoke(Sorter, ticket()).await.unwrap_err() else { panic!() };
    assert_eq!((failure.kind(), mock.requests().len()), (FailureKind::Budget, 1));

    let priced = builder().budget(Budget::new().cost(1.0)).price("openai/m", Price::per_million_tokens(1.0, 1.0));
    assert!(priced.build().await.unwrap_err().to_string().contains("`openai/spare` has no price"));
}

#[agent(consumes(Ticket), publishes(Triage), temperature = 0.5, max_tokens = 77)]
struct Tuned;

#[tokio::test]
async fn azure_gets_a_deployment_with_a_key_and_an_agents_own_options() {
    let mock = Mock::replying(&[VALID]).await;
    let flock = sorting_with(mock.llm("azure/my-deployment").temperature(0.0).max_tokens(5)).await;
    flock.invoke(Tuned, ticket()).await.unwrap();
    let request = mock.only_request();
    assert_eq!((&*request.uri, &request.headers["api-key"]), ("/openai/v1/chat/completions", &KEY.parse().unwrap()));
    let sent = ["model", "temperature", "max_completion_tokens", "max_tokens"].map(|key| request.body[key].clone());
    assert_eq!(sent, [json!("my-deployment"), json!(0.5), json!(77), Value::Null]);
    let urgency = &request.body["response_format"]["json_schema"]["schema"]["properties"]["urgency"];
    assert_eq!(*urgency, json!({ "type": "integer", "description": "At least 1. At most 5." }));
}

#[tokio::test]
async fn each_request_has_a_fresh_token_which_no_error_shows() {
    let mock = Mock::new(|request, n| match n {
        0 => Json(openai("no", "stop")).into_response(),
        _ => (StatusCode::UNAUTHORIZED, request.headers["authorization"].to_str().unwrap().to_owned()).into_response(),
    });
    let (mock, issued) = (mock.await, Arc::new(AtomicUsize::new(0)));
    let source =
        move || std::future::ready(Ok::<_, BoxError>(format!("entra-{}", issued.fetch_add(1, Ordering::Relaxed))));
    let error = triage(Llm::new("azure/d").base_url(&mock.url).token_source(source)).await.unwrap_err().to_string();
    assert!(error.ends_with("(check the `token_source`): Bearer [redacted]"), "{error}");
    let sent: Vec<_> = mock.requests().iter().map(|request| request.headers["authorization"].clone()).collect();
    assert_eq!(sent, ["Bearer entra-0", "Bearer entra-1"]);
}

#[tokio::test]
async fn the_cache_answers_only_the_same_request_of_the_same_tenant() {
    #[agent(consumes(Ticket), publishes(Triage), per_tenant)]
    struct Shared;

    let mock = Mock::replying(&[VALID]).await;
    let flock = Flock::builder().agent(Shared).engine(mock.llm("openai/m").cache(10)).build().await.unwrap();
    for (tenant, text, requests) in [("acme", "a", 1), ("acme", "a", 1), ("initech", "a", 2), ("acme", "b", 3)] {
        flock.publish(Ticket { text: text.into() }).visibility(Visibility::tenant(tenant)).await.unwrap();
        assert_eq!(flock.run_until_idle().await.unwrap().usage().calls(), requests);
    }
    assert_eq!((mock.requests().len(), flock.get_by_type::<Triage>().await.unwrap().len()), (3, 4));
}

#[tokio::test]
async fn reasoning_comes_first_and_stays_out_of_the_artifact() {
    let mock = Mock::replying(&[&format!(r#"{{"reasoning": "Jams are common.", "desk_Triage": {VALID}}}"#)]).await;
    let flock = sorting_with(mock.llm("openai/m").reasoning(true)).await;
    flock.publish(ticket()).await.unwrap();
    assert_eq!(flock.run_until_idle().await.unwrap().model_runs()[0].reasoning(), Some("Jams are common."));
    assert_eq!(*flock.get_by_type::<Triage>().await.unwrap()[0], expected());
    let schema = &mock.only_request().body["response_format"]["json_schema"]["schema"];
    assert_eq!(schema["required"], json!(["reasoning", "desk_Triage"]));
}

#[tokio::test]
async fn the_printed_prompt_is_the_one_that_is_sent_and_needs_no_key() {
    let printed = Flock::builder().engine(Llm::new("openai/m")).prompt(Sorter, ticket()).await.unwrap();
    let mock = Mock::replying(&[VALID]).await;
    triage(mock.llm("openai/m")).await.unwrap();
    let body = mock.only_request().body;
    let [system, user] = [0, 1].map(|n| body["messages"][n]["content"].as_str().unwrap());
    let start = format!("model: openai/m\n\n--- system\n{system}\n\n--- user\n{user}\n\n--- schema desk_Triage\n");
    let schema: Value = serde_json::from_str(printed.strip_prefix(&start).expect(&printed)).unwrap();
    assert_eq!(schema, body["response_format"]["json_schema"]["schema"]);
}

#[tokio::test]
async fn a_batch_is_one_call_and_context_is_bounded() {
    #[agent(consumes(Ticket, batch(size = 3)), publishes(Triage))]
    struct Digest;
    #[flock_type]
    struct Memo(String);

    let mock = Mock::replying(&[VALID]).await;
    let flock = Flock::builder().agent(Digest).engine(mock.llm("openai/m")).build().await.unwrap();
    let memos = ["a".repeat(9000), "b".repeat(9000), "c".to_owned()].map(Memo);
    flock.publish_many(memos).correlation_id("x").await.unwrap();
    flock.publish_many([ticket(), ticket(), ticket()]).correlation_id("x").await.unwrap();
    flock.run_until_idle().await.unwrap();
    let user = mock.only_request().body["messages"][1]["content"].to_string();
    assert!(user.contains("(3 of 3)") && user.contains("bbb") && !user.contains("aaa"), "{user}");
    assert_eq!(user.matches("# Background: Memo from external").count(), 2);
}

#[tokio::test]
async fn an_evaluation_neither_reads_nor_fills_the_cache() {
    let mock = Mock::replying(&[VALID]).await;
    let flock = sorting_with(mock.llm("openai/m").cache(10)).await;
    let cases = flock_core::eval::Dataset::from_iter([(ticket(), expected())]);
    for requests in [4, 7] {
        assert_eq!(flock.evaluate(Sorter, &cases).repeats(3).concurrency(1).await.unwrap().usage().calls(), 3);
        flock.invoke(Sorter, ticket()).await.unwrap();
        assert_eq!(mock.requests().len(), requests);
    }
}

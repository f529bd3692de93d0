//! Each option reaches the model that takes it, and no other.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use flock_core::{Engine, Flock};
use flock_engines::{Api, Llm, LlmError, ReasoningEffort as Effort, SchemaMode};
use serde_json::{Value, json};

use crate::formats::{Said, respond};
use crate::history::{asking_for, serve};
use crate::mock::{Mock, Request, openai};
use crate::production::sorting_with;
use crate::{Sorter, VALID, cause, expected, ticket, triage};

async fn sent(model: &str, options: impl FnOnce(Llm) -> Llm) -> Request {
    let mock = Mock::replying(&[VALID]).await;
    triage(options(mock.llm(model))).await.unwrap_or_else(|error| panic!("{model}: {error}"));
    mock.only_request()
}

fn refusal(message: &str) -> Option<(u16, Value)> {
    Some((400, json!({ "error": { "message": message } })))
}

#[tokio::test]
async fn sampling_goes_only_to_a_model_that_takes_it() {
    for (model, wanted) in [
        ("openai/gpt-4.1", "temperature top_p seed"),
        ("openai/gpt-5.2", "temperature top_p seed"),
        ("mistral/m", "temperature top_p seed"),
        ("gemini/gemini-2.5-flash", "temperature top_p seed"),
        ("ollama/m", "temperature top_p seed"),
        ("anthropic/claude-sonnet-4-6", "temperature"),
        ("openai/gpt-5-mini", "seed"),
        ("openai/ft:o4-mini-2025-04-16:acme::id", "seed"),
        ("openai/gpt-6-astra", ""),
        ("anthropic/claude-opus-4-7", ""),
        ("bedrock_api/us.anthropic.claude-sonnet-5", ""),
    ] {
        let body = sent(model, |llm| llm.temperature(0.125).top_p(0.375).seed(7654)).await.body.to_string();
        let found = [("temperature", ":0.125"), ("top_p", ":0.375"), ("seed", ":7654")];
        let found: Vec<_> = found.iter().filter(|(_, value)| body.contains(value)).map(|(name, _)| *name).collect();
        assert_eq!(found.join(" "), wanted, "{model}");
    }
    let body = sent("openai/ft:o4-mini-2025-04-16:acme::id", |llm| llm.max_tokens(9)).await.body;
    assert_eq!((&body["max_completion_tokens"], body.get("max_tokens")), (&json!(9), None));
}

#[tokio::test]
async fn reasoning_is_spelled_as_each_model_takes_it() {
    let bedrock = "/additionalModelRequestFields/thinking/budget_tokens";
    let gemini = "/generationConfig/thinkingConfig";
    for (model, effort, at, wanted) in [
        ("openai/o3", Ok(Effort::Low), "/reasoning_effort", json!("low")),
        ("openai/gpt-5", Ok(Effort::Off), "/reasoning_effort", json!("minimal")),
        ("bedrock_api/anthropic.claude-3-7-sonnet", Ok(Effort::Medium), bedrock, json!(8192)),
        ("openai/gpt-5.4", Ok(Effort::XHigh), "/reasoning/effort", json!("xhigh")),
        ("openai/gpt-5.6", Ok(Effort::Off), "/reasoning/effort", json!("none")),
        ("anthropic/claude-opus-5", Ok(Effort::Max), "/output_config/effort", json!("max")),
        ("anthropic/claude-opus-5", Ok(Effort::Minimal), "/thinking", json!({ "type": "adaptive" })),
        ("anthropic/claude-haiku-4-5", Ok(Effort::Medium), "/thinking/budget_tokens", json!(8192)),
        ("anthropic/claude-haiku-4-5", Err(30_000), "/max_tokens", json!(64_000)),
        ("bedrock_api/anthropic.claude-haiku-4-5", Err(2000), bedrock, json!(2000)),
        ("gemini/gemini-3-flash", Ok(Effort::Max), gemini, json!({ "thinkingLevel": "HIGH", "includeThoughts": true })),
        ("gemini/gemini-2.5-flash", Ok(Effort::Off), gemini, json!({ "thinkingBudget": 0, "includeThoughts": false })),
        ("gemini/gemini-2.5-pro", Err(500), gemini, json!({ "thinkingBudget": 500, "includeThoughts": true })),
        ("open_router/qwen/qwen3", Err(500), "/reasoning", json!({ "max_tokens": 500 })),
        ("deepseek/m", Ok(Effort::Off), "/thinking", json!({ "type": "disabled" })),
        ("ollama/qwen3", Ok(Effort::Off), "/think", json!(false)),
    ] {
        let set = |llm: Llm| match effort {
            Ok(effort) => llm.reasoning_effort(effort),
            Err(budget) => llm.thinking_budget(budget),
        };
        let body = sent(model, set).await.body;
        assert_eq!(body.pointer(at), Some(&wanted), "{model}: {body}");
    }
    let tight = |llm: Llm| llm.reasoning_effort(Effort::Medium).max_tokens(4096);
    assert_eq!(sent("bedrock_api/anthropic.claude-haiku-4-5", tight).await.body.pointer(bedrock), Some(&json!(2048)));
}

#[tokio::test]
async fn a_refused_effort_becomes_the_nearest_that_the_model_takes() {
    let mock = Mock::refusing(VALID, |request| match request.body["reasoning"]["effort"].as_str() {
        Some("low" | "high") => None,
        _ => refusal("Unsupported value for 'reasoning.effort'."),
    });
    let mock = mock.await;
    let llm = mock.llm("openai/gpt-6-astra").temperature(0.0);
    for effort in [Effort::Off, Effort::Off, Effort::Max] {
        assert_eq!(triage(llm.clone().reasoning_effort(effort)).await.unwrap(), expected());
    }
    let bodies: Vec<_> = mock.requests().into_iter().map(|request| request.body).collect();
    let efforts: Vec<_> = bodies.iter().map(|body| &body["reasoning"]["effort"]).collect();
    assert_eq!(efforts, ["none", "minimal", "low", "low", "max", "xhigh", "high"]);
    assert!(bodies[1..].iter().all(|body| body["temperature"].is_null()));
}

#[tokio::test]
async fn a_gateway_without_responses_or_marks_for_the_cache_gets_neither() {
    let mock = Mock::refusing(VALID, |request| match request.body.to_string() {
        _ if request.uri == "/responses" => Some((404, json!({ "detail": "Not Found" }))),
        body if body.contains("prompt_cache") => refusal("Unknown parameter: 'prompt_cache_options'."),
        _ => None,
    });
    let mock = mock.await;
    let llm = mock.llm("openai/gpt-5.6");
    for requests in [3, 4] {
        assert_eq!((triage(llm.clone()).await.unwrap(), mock.requests().len()), (expected(), requests));
    }
}

#[tokio::test]
async fn build_refuses_an_option_that_the_model_cannot_honour() {
    let llm = |model| Llm::new(model).base_url("http://127.0.0.1:9").api_key("unused");
    for (llm, reason) in [
        (llm("openai/gpt-4.1").reasoning_effort(Effort::High), "has no reasoning"),
        (llm("openai/gpt-5").thinking_budget(2000), "takes no `thinking_budget`"),
        (llm("anthropic/claude-opus-4-7").thinking_budget(2000), "takes no `thinking_budget`"),
        (llm("anthropic/claude-haiku-4-5").thinking_budget(10), "at least 1024"),
        (llm("anthropic/claude-haiku-4-5").thinking_budget(2000).max_tokens(2000), "must be above it"),
        (llm("anthropic/claude-haiku-4-5").reasoning_effort(Effort::Low).max_tokens(500), "above 1024"),
        (llm("gemini/m").thinking_budget(10).reasoning_effort(Effort::Low), "keep one"),
        (llm("cohere/m").reasoning_effort(Effort::Low), "cannot set its reasoning"),
        (llm("bedrock_api/m").prompt_caching(true), "cannot mark a prompt"),
        (llm("openai/m").top_p(1.5), "`top_p`"),
        (llm("bedrock_api/m").extra_body(json!({ "a": 1 })), "remove `extra_body`"),
        (llm("openai/m").extra_body(json!([1])), "must be a JSON object"),
        (llm("openai/m").header("Authorization", "Basic hunter2"), "sets the header `authorization` itself"),
        (llm("openai/m").header("X-Key", "hunter2\n"), "does not allow"),
        (llm("anthropic/m").api(Api::Responses), "remove `api`"),
        (llm("azure/m").api(Api::Decisions), "writes no text"),
        (llm("anthropic/m").schema_mode(SchemaMode::Json), "no JSON mode"),
        (llm("cohere/m").schema_mode(SchemaMode::Enforced), "cannot enforce"),
        (Llm::new("local/a/b").header("a", "b"), "`header`"),
        #[cfg(feature = "local")]
        (Llm::new("local/./no/such/folder").reasoning_effort(Effort::Low), "does not think apart"),
    ] {
        let error = Flock::builder().agent(Sorter).engine(llm).build().await.err().unwrap().to_string();
        assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn an_extra_body_is_merged_and_headers_are_sent_and_kept_secret() {
    for (model, object, own) in [
        ("gemini/m", "generationConfig", "responseJsonSchema"),
        ("anthropic/m", "output_config", "format"),
        ("openai/gpt-5.6", "text", "format"),
        ("ollama/m", "options", "num_predict"),
        ("azure/m", "response_format", "json_schema"),
    ] {
        let options =
            |llm: Llm| llm.max_tokens(9).extra_body(json!({ object: { "added": 1 } })).header("X-Team", "tea");
        let Request { body, headers, .. } = sent(model, options).await;
        assert!(
            body[object]["added"] == 1 && !body[object][own].is_null() && headers["x-team"] == "tea",
            "{model}: {body}"
        );
    }
    let mock = Mock::refusing(VALID, |request| refusal(request.headers["authorization"].to_str().unwrap())).await;
    for api in [None, Some(Api::ChatCompletions)] {
        let llm = Llm::new("ollama/m").base_url(&mock.url).header("Authorization", "Basic hunter2-secret");
        let error = triage(api.into_iter().fold(llm, Llm::api)).await.unwrap_err().to_string();
        assert!(error.contains("Basic [redacted]"), "{error}");
    }
}

#[tokio::test]
async fn the_api_follows_the_name_unless_it_is_chosen() {
    for (model, api, uri) in [
        ("openai/gpt-5.5", None, "/chat/completions"),
        ("openai/gemini-2.5-pro", None, "/chat/completions"),
        ("open_router/openai/gpt-6", None, "/chat/completions"),
        ("openai/gpt-6.1-sol", None, "/responses"),
        ("openai/o3-pro", None, "/responses"),
        ("azure/gpt-5.6", None, "/openai/v1/responses"),
        ("openai/gpt-4.1", Some(Api::Responses), "/responses"),
        ("openai/gpt-5.6", Some(Api::ChatCompletions), "/chat/completions"),
    ] {
        assert_eq!(sent(model, |llm| api.into_iter().fold(llm, Llm::api)).await.uri, uri, "{model}");
    }
}

#[tokio::test]
async fn what_a_deployments_name_hides_is_learned_once_from_its_refusals() {
    let mock = Mock::new(|request, _| {
        let refuse = |message| (StatusCode::BAD_REQUEST, json!({ "error": { "message": message } }).to_string());
        match request.body.to_string() {
            _ if !request.uri.ends_with("responses") => {
                refuse("To use function tools, use /v1/responses.").into_response()
            }
            body if body.contains("temperature") => refuse("Unsupported parameter: 'temperature'.").into_response(),
            body if body.contains("42 of tea") => respond(request, &Said::text(VALID)),
            _ => respond(request, &asking_for("tea")),
        }
    });
    let mock = mock.await;
    let llm = mock.llm("azure/production").temperature(0.0);
    for requests in [4, 6] {
        assert_eq!((serve(llm.clone()).await.unwrap(), mock.requests().len()), (expected(), requests));
    }
    assert!(serve(llm.api(Api::ChatCompletions)).await.unwrap_err().to_string().contains("use /v1/responses"));

    let mock = Mock::refusing(VALID, |_| refusal("Invalid 'temperature': expected a value <= 2.")).await;
    triage(mock.llm("openai/m").temperature(3.0)).await.unwrap_err();
    assert_eq!(mock.requests().len(), 1);
}

#[tokio::test]
async fn a_refused_schema_goes_into_the_prompt_from_then_on() {
    let has_schema = |request: &Request| request.body.to_string().contains("must satisfy this JSON Schema");
    let mock = Mock::refusing(VALID, |request| match request.body.to_string() {
        body if body.contains("output_config") => refusal("The compiled grammar is too large"),
        body if body.contains("responseJsonSchema") => refusal("Request contains an invalid argument."),
        _ => None,
    });
    let mock = mock.await;
    for model in ["anthropic/m", "gemini/m"] {
        let (flock, before) = (sorting_with(mock.llm(model).max_reasks(0)).await, mock.requests().len());
        for _ in 0..2 {
            assert_eq!(flock.invoke(Sorter, ticket()).await.unwrap(), expected());
        }
        assert_eq!(mock.requests()[before..].iter().map(has_schema).collect::<Vec<_>>(), [false, true, true]);
        let error = triage(mock.llm(model).schema_mode(SchemaMode::Enforced)).await.unwrap_err();
        assert!(matches!(cause(&error), LlmError::Http { status: 400, .. }), "{error}");
    }
}

#[tokio::test]
async fn the_schema_mode_says_what_the_provider_enforces() {
    for (model, mode, enforced) in [
        ("groq/m", SchemaMode::Auto, Value::Null),
        ("groq/m", SchemaMode::Enforced, json!("json_schema")),
        ("openai/m", SchemaMode::Json, json!("json_object")),
        ("openai/m", SchemaMode::Prompt, Value::Null),
    ] {
        let body = sent(model, |llm| llm.schema_mode(mode)).await.body;
        assert_eq!(body["response_format"]["type"], enforced, "{model} {mode:?}");
        assert_eq!(body.to_string().matches("additionalProperties").count(), 1, "{body}");
    }
}

#[tokio::test]
async fn an_answer_that_a_server_takes_for_reasoning_is_found_or_asked_for_without_the_schema() {
    for (reasoning, requests) in [(VALID.to_owned(), 1), (format!("Perhaps {VALID}, or not"), 2)] {
        let message = json!({ "content": "", "reasoning_content": reasoning });
        let first = json!({ "choices": [{ "message": message, "finish_reason": "stop" }] });
        let mock = Mock::in_turn([first, openai(VALID, "stop")]).await;
        assert_eq!((triage(mock.llm("openai/m")).await.unwrap(), mock.requests().len()), (expected(), requests));
        assert!(mock.requests()[1..].iter().all(|request| request.body["response_format"].is_null()));
    }
}

#[test]
fn whatever_changes_the_replies_changes_the_description() {
    let llm = || Llm::new("openai/m");
    let variants = [
        llm(),
        llm().temperature(0.5),
        llm().schema_mode(SchemaMode::Prompt),
        llm().extra_body(json!({"top_k": 1})),
        llm().extra_body(json!({"top_k": 2, "key": "hunter2"})),
        llm().fallback(llm()),
        llm().fallback(llm().seed(1)),
    ];
    let descriptions: std::collections::HashSet<_> = variants.iter().map(Engine::describe).collect();
    assert_eq!(descriptions.len(), variants.len());
    assert!(descriptions.iter().all(|it| !it.contains("hunter2")));
    assert!(
        descriptions.contains(&llm().api_key("other").extra_body(json!({"key": "hunter2", "top_k": 2})).describe())
    );
}

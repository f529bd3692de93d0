//! What goes back to a provider after its model has called a tool, or has tried to.

use std::collections::HashSet;

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use flock_core::{Flock, agent, flock_tool, flock_type};
use flock_engines::{Llm, LlmError};
use serde_json::{Value, json};

use crate::formats::{MODELS, SIGNATURE, Said, respond};
use crate::mock::{Mock, openai};
use crate::{Ticket, Triage, VALID, cause, expected, ticket};

/// Gives the stock of a product.
#[flock_tool]
async fn stock(product: String) -> String {
    if product.is_empty() { product } else { format!("42 of {product}") }
}

#[agent(consumes(Ticket), publishes(Triage), tools(stock))]
pub(crate) struct Clerk;

pub(crate) async fn serve(llm: Llm) -> flock_core::Result<Triage> {
    Flock::builder().engine(llm).build().await?.invoke(Clerk, ticket()).await
}

pub(crate) fn asking_for(product: &str) -> Said {
    Said::default().call("call_1", "stock", json!({ "product": product }))
}

/// Every kind of call that a provider has been seen to send and then to refuse.
pub(crate) fn oddities() -> Said {
    let tea = || json!({ "product": "tea" });
    Said::text(" \n")
        .call("call_1", "stock", tea())
        .call("", "stock", json!({ "product": "" }))
        .call("", "stock<|channel|>commentary", tea())
        .call("call_1", "", Value::Null)
        .call(&"long".repeat(30), "stock", json!(r#"{"product": "te"a"}"#))
        .call("call 1/é", "stock", json!([1]))
}

/// All objects in the JSON.
fn objects(json: &Value) -> Vec<&Value> {
    match json {
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        Value::Object(fields) => [json].into_iter().chain(fields.values().flat_map(objects)).collect(),
        _ => Vec::new(),
    }
}

fn first_of<'a>(json: &'a Value, places: &[&str]) -> Option<&'a Value> {
    places.iter().find_map(|at| json.pointer(at))
}

/// The rules of the strictest provider, on a request in any format.
fn assert_acceptable(body: &Value, calls_made: usize) {
    let history = first_of(body, &["/messages", "/input", "/contents"]).unwrap();
    let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for object in objects(history) {
        let id = first_of(object, &["/call_id", "/toolUseId", "/id"]).and_then(Value::as_str);
        let arguments = first_of(object, &["/function/arguments", "/arguments", "/args", "/input"]);
        if let Some((id, arguments)) = id.zip(arguments) {
            let name = first_of(object, &["/function/name", "/name"]).unwrap().as_str().unwrap();
            let arguments = arguments.as_str().map_or(arguments.clone(), |text| text.parse().unwrap());
            assert!(is_name(id) && (1..=40).contains(&id.len()) && is_name(name) && !name.is_empty(), "{object}");
            assert!(arguments.is_object() && object.get("index").is_none(), "{object}");
            calls.push(id);
        } else if let Some(id) =
            first_of(object, &["/tool_call_id", "/tool_use_id", "/toolUseId", "/call_id", "/functionResponse/id"])
        {
            assert!(!object.to_string().contains(r#":"""#), "{object}");
            results.push(id.as_str().unwrap());
        }
        assert!(object["text"].as_str().is_none_or(|text| !text.trim().is_empty()), "{object}");
        assert!(
            ["refusal", "annotations", "status", "channel"].iter().all(|field| object.get(field).is_none()),
            "{object}"
        );
    }
    assert_eq!((calls.iter().collect::<HashSet<_>>().len(), &calls), (calls_made, &results), "{history}");
}

#[tokio::test]
async fn no_oddity_of_a_providers_own_reply_goes_back_to_it() {
    let models = MODELS.into_iter().chain(["bedrock_api/m", "mistral/m"]);
    for (model, stream) in models.flat_map(|model| [(model, false), (model, true)]) {
        let mock = Mock::saying([oddities(), asking_for("rice"), Said::text(VALID)]).await;
        assert_eq!(serve(mock.llm(model).stream(stream)).await.unwrap(), expected(), "{model}");
        let [_, second, third] = mock.requests().try_into().unwrap();
        assert_acceptable(&second.body, 6);
        assert_acceptable(&third.body, 7);
        let sent = third.body.to_string();
        assert!(
            ["42 of tea", "42 of rice", "is no tool", "not a JSON object"].iter().all(|it| sent.contains(it)),
            "{sent}"
        );
        assert!(sent.contains(r#"not a JSON object: {\"product"#), "{model}: {sent}");
        assert!(sent.contains(SIGNATURE) || model == "bedrock_api/m", "{model}: {sent}");
        assert_eq!(sent.contains("call_1"), model != "mistral/m", "{model}: {sent}");
    }
}

#[tokio::test]
async fn a_fumbled_call_gets_the_tools_again() {
    let of_groq =
        json!({ "error": { "code": "tool_use_failed", "message": "lacks product", "failed_generation": "{}" } });
    let of_gemini = json!({ "candidates": [{ "finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "stock(" }] });
    let of_open_router =
        json!({ "choices": [{ "finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL" }] });
    let as_text = [
        r#"{"name": "stock", "arguments": {"product": "tea"}}"#,
        "```json\n[{\"type\": \"function\", \"function\": {\"name\": \"stock\", \"parameters\": {}}}]\n```",
        "<tool_call><function=stock><parameter=product>tea</parameter></function></tool_call>",
        "[stock(product=\"tea\")]",
        "<tool_call>{\"name\": \"stock\"}</tool_call>\n{\"title\": \"A guess\", \"urgency\": 1}",
    ];
    let cases = [
        ("groq/m", 400, of_groq, "lacks product"),
        ("gemini/m", 200, of_gemini, "stock("),
        ("open_router/m", 200, of_open_router, "MALFORMED"),
        ("bedrock_api/m", 200, json!({ "stopReason": "malformed_tool_use" }), "malformed"),
        ("ollama/m", 500, json!({ "error": "error parsing tool call: raw='{'" }), "raw="),
        ("openai/m", 200, openai("", "tool_calls"), "could not read"),
        ("openai/m", 200, openai("", "stop"), "it is empty"),
    ];
    let written = as_text.map(|text| ("openai/m", 200, openai(text, "stop"), "written as text"));
    for (model, status, fumble, told) in cases.into_iter().chain(written) {
        let mock = Mock::new(move |request, n| match n {
            0 => (StatusCode::from_u16(status).unwrap(), Json(fumble.clone())).into_response(),
            1 => respond(request, &asking_for("tea")),
            _ => respond(request, &Said::text(VALID)),
        });
        let mock = mock.await;
        assert_eq!(serve(mock.llm(model)).await.unwrap(), expected(), "{model}");
        let [second, third] = [1, 2].map(|n| mock.requests()[n].body.to_string());
        assert!(second.contains("Gives the stock") && second.contains(told), "{model}: {second}");
        assert!(third.contains("42 of tea"), "{model}: {third}");
    }
}

#[tokio::test]
async fn a_model_that_only_writes_its_calls_fails_and_an_answer_may_quote_one() {
    let mock = Mock::replying(&["<tool_call>stock</tool_call>"]).await;
    let error = serve(mock.llm("openai/m").max_tool_turns(2)).await.unwrap_err();
    assert!(
        matches!(cause(&error), LlmError::InvalidReply { attempts: 3, fault, .. } if fault.contains("as text")),
        "{error}"
    );
    assert!(mock.requests().iter().all(|request| request.body["tools"].is_array()));

    let mock = Mock::replying(&["Here:\n```\n{\"title\": \"<tool_call>stock(tea)\", \"urgency\": 1}\n```"]).await;
    assert_eq!(serve(mock.llm("openai/m")).await.unwrap().title, "<tool_call>stock(tea)");
}

#[tokio::test]
async fn an_answer_that_names_a_tool_is_never_told_to_call_it() {
    #[flock_type]
    struct Step {
        action: String,
        #[flock(range(max = 9))]
        rank: u8,
    }
    #[agent(consumes(Ticket), publishes(Step), tools(stock))]
    struct Planner;

    let valid = r#"{"action": "stock", "rank": 1}"#;
    for (first, requests) in [
        (r#"{"action": "stock", "rank": 12}"#.to_owned(), 2),
        (r#"{"action": "use "<function" here", "rank": 1}"#.to_owned(), 2),
        (format!("stock(tea) gave 42.\n{valid}"), 1),
    ] {
        let mock = Mock::replying(&[&first, valid]).await;
        Flock::builder().engine(mock.llm("openai/m")).build().await.unwrap().invoke(Planner, ticket()).await.unwrap();
        assert_eq!(mock.requests().len(), requests, "{first}");
        assert!(mock.requests()[1..].iter().all(|request| request.body["tools"].is_null()), "{first}");
    }
}

#[tokio::test]
async fn silence_after_a_result_is_corrected_once_and_a_fumble_is_no_turn() {
    let silence = Said::default;
    let mock = Mock::saying([silence(), asking_for("tea"), silence(), silence(), Said::text(VALID)]).await;
    assert_eq!(serve(mock.llm("openai/m").max_tool_turns(2)).await.unwrap(), expected());
    let offers: Vec<_> = mock.requests().iter().map(|request| request.body["tools"].is_array()).collect();
    assert_eq!(offers, [true, true, true, true, false]);

    let mock = Mock::saying([silence(), asking_for("tea"), Said::text(VALID)]).await;
    assert_eq!(serve(mock.llm("openai/m").max_tool_turns(1)).await.unwrap(), expected());
}

//! Tool calls in each provider's format.

use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use flock_core::{Ctx, Flock, State, agent, flock_tool};
use flock_engines::{Llm, LlmError};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::mock::{Mock, anthropic, calling, gemini, openai};
use crate::{Ticket, Triage, VALID, cause, expected, ticket};

/// Looks up a printer.
#[flock_tool]
async fn printer(
    /// Where it stands.
    #[flock(range(max = 9))]
    floor: u8,
    model: Option<String>,
    ctx: Ctx,
    together: State<Arc<Barrier>>,
) -> Result<String, String> {
    together.wait().await;
    match floor {
        0 => Err("there is no printer in the cellar".to_owned()),
        7 => panic!("on fire"),
        _ => Ok(format!("{} found {model:?} on floor {floor}", ctx.agent())),
    }
}

#[agent(consumes(Ticket), publishes(Triage), tools(printer))]
struct Technician;

async fn repair(llm: Llm, calls_together: usize) -> flock_core::Result<Triage> {
    let builder = Flock::builder().agent(Technician).state(Arc::new(Barrier::new(calls_together)));
    builder.engine(llm).build().await?.invoke(Technician, ticket()).await
}

#[tokio::test]
async fn calls_run_side_by_side_and_every_error_goes_back_to_the_model() {
    let first = calling(&[
        ("printer", r#"{"floor": 2}"#),
        ("printer", r#"{"floor": 0}"#),
        ("printer", r#"{"floor": 7}"#),
        ("printer", r#"{"floor": 12}"#),
        ("printer", r#"{"floor": "#),
        ("scanner", "{}"),
    ]);
    let mock = Mock::in_turn([first.clone(), openai(VALID, "stop")]).await;
    assert_eq!(repair(mock.llm("openai/m"), 3).await.unwrap(), expected());

    let [offer, answer] = mock.requests().try_into().unwrap();
    let tool = &offer.body["tools"][0]["function"];
    assert_eq!((&tool["name"], &tool["description"]), (&json!("printer"), &json!("Looks up a printer.")));
    assert_eq!(tool["parameters"]["required"], json!(["floor"]));
    assert_eq!(tool["parameters"]["properties"]["floor"]["description"], "Where it stands.");
    assert_eq!(offer.body.get("response_format"), None);

    let messages = answer.body["messages"].as_array().unwrap();
    assert_eq!(messages[..2], offer.body["messages"].as_array().unwrap()[..]);
    assert_eq!(messages[2], first["choices"][0]["message"], "fields that we do not know go back too");
    let results: Vec<_> = messages[3..].iter().map(|it| format!("{} {}", it["tool_call_id"], it["content"])).collect();
    assert_eq!(
        results,
        [
            r#""c0" "technician found None on floor 2""#,
            r#""c1" "error: there is no printer in the cellar""#,
            r#""c2" "error: the tool panicked: on fire""#,
            r#""c3" "error: invalid arguments: `floor`: must be at most 9""#,
            r#""c4" "error: the arguments are not a JSON object""#,
            r#""c5" "error: there is no tool scanner; the tools are printer""#,
        ]
    );
}

#[tokio::test]
async fn anthropic_and_gemini_get_their_own_calls_and_signatures_back() {
    let call = json!({ "type": "tool_use", "id": "t1", "name": "printer", "input": { "floor": 2 } });
    let mock =
        Mock::in_turn([json!({ "content": [call], "stop_reason": "tool_use" }), anthropic(VALID, "end_turn")]).await;
    assert_eq!(repair(mock.llm("anthropic/m"), 1).await.unwrap(), expected());
    let body = &mock.requests()[1].body;
    assert_eq!(body["tools"][0]["input_schema"]["type"], "object");
    assert_eq!(body["messages"][1]["content"][0], call);
    assert_eq!(body["messages"][2]["content"][0]["tool_use_id"], "t1");

    let part = json!({ "functionCall": { "name": "printer", "args": { "floor": 2 } }, "thoughtSignature": "c2ln+/==" });
    let first = json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] });
    let mock = Mock::in_turn([first, gemini(VALID, "STOP")]).await;
    assert_eq!(repair(mock.llm("gemini/m"), 1).await.unwrap(), expected());
    let contents = &mock.requests()[1].body["contents"];
    assert_eq!(contents[1]["parts"][0]["thoughtSignature"], "c2ln+/==");
    assert_eq!(contents[2]["parts"][0]["functionResponse"]["name"], "printer");
}

#[tokio::test]
async fn the_schema_applies_on_a_last_turn_that_has_the_results_and_no_tools() {
    let replies = [calling(&[("printer", r#"{"floor": 2}"#)]), openai("It is jammed.", "stop"), openai(VALID, "stop")];
    let mock = Mock::in_turn(replies).await;
    assert_eq!(repair(mock.llm("ollama/m").max_reasks(0), 1).await.unwrap(), expected());
    let last = &mock.requests()[2].body;
    assert_eq!((last.get("tools"), &last["response_format"]["type"]), (None, &json!("json_schema")));
    assert!(last["messages"][1]["content"].as_str().unwrap().contains("found None on floor 2"), "{last}");
}

#[tokio::test]
async fn a_model_that_calls_tools_for_ever_is_stopped() {
    let mock = Mock::in_turn([calling(&[("printer", r#"{"floor": 2}"#)])]).await;
    let error = repair(mock.llm("openai/m").max_tool_turns(3), 1).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::TooManyTurns { limit: 3, .. }), "{error}");
    assert_eq!(mock.requests().len(), 4);
}

#[tokio::test]
async fn a_fallback_model_starts_from_the_results_so_far() {
    let failing = Mock::new(|_, n| match n {
        0 => Json(calling(&[("printer", r#"{"floor": 2}"#)])).into_response(),
        _ => (axum::http::StatusCode::UNAUTHORIZED, Json(Value::Null)).into_response(),
    });
    let (failing, spare) = (failing.await, Mock::replying(&[VALID]).await);
    assert_eq!(repair(failing.llm("openai/m").fallback(spare.llm("anthropic/m")), 1).await.unwrap(), expected());
    assert!(spare.only_request().body["messages"].to_string().contains("found None on floor 2"));
}

#[tokio::test]
async fn build_names_the_state_and_the_server_that_tools_lack() {
    #[agent(consumes(Ticket), publishes(Triage), tools(printer), mcp("files"))]
    struct Needy;

    let error = Flock::builder().agent(Needy).engine(Llm::new("ollama/m")).build().await.unwrap_err().to_string();
    assert!(error.contains("Barrier>>`: give the builder one") && error.contains(".mcp(\"files\", ..)"), "{error}");
}

//! Tool calls in each provider's format.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::response::IntoResponse;
use flock_core::{BoxError, Ctx, Flock, State, Tool, ToolServer, agent, flock_tool, flock_type};
use flock_engines::{Llm, LlmError};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::formats::{MODELS, Said};
use crate::mock::{Mock, anthropic, calling, gemini, openai};
use crate::{Ticket, Triage, VALID, cause, expected, ticket};

/// Looks up a printer.
#[flock_tool(parallel)]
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
async fn parallel_calls_run_side_by_side_and_every_error_goes_back_to_the_model() {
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
    let mut own = first["choices"][0]["message"].clone();
    own["tool_calls"][4]["function"]["arguments"] = "{}".into();
    assert_eq!(messages[2], own, "fields that we do not know go back too");
    let results: Vec<_> = messages[3..].iter().map(|it| format!("{} {}", it["tool_call_id"], it["content"])).collect();
    assert_eq!(
        results,
        [
            r#""c0" "technician found None on floor 2""#,
            r#""c1" "error: there is no printer in the cellar""#,
            r#""c2" "error: the tool panicked: on fire""#,
            r#""c3" "error: invalid arguments: `floor`: must be at most 9""#,
            r#""c4" "error: the arguments are not a JSON object: {\"floor\":""#,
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
    assert_eq!(repair(mock.llm("openai/m").max_reasks(0), 1).await.unwrap(), expected());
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

#[tokio::test]
async fn calls_run_in_order_and_only_parallel_neighbours_overlap() {
    type Log = Arc<Mutex<String>>;
    async fn logged(log: &Log, name: &str) {
        log.lock().unwrap().push_str(&format!("<{name}"));
        tokio::task::yield_now().await;
        log.lock().unwrap().push('>');
    }
    /// Writes.
    #[flock_tool]
    async fn write(log: State<Log>) {
        logged(&log, "w").await;
    }
    /// Reads.
    #[flock_tool(parallel)]
    async fn read(log: State<Log>) {
        logged(&log, "r").await;
    }
    #[agent(consumes(Ticket), publishes(Triage), tools(write, read))]
    struct Editor;

    let calls = calling(&["write", "write", "read", "read", "write", "read"].map(|name| (name, "{}")));
    let (mock, log) = (Mock::in_turn([calls, openai(VALID, "stop")]).await, Log::default());
    let flock = Flock::builder().agent(Editor).state(log.clone()).engine(mock.llm("openai/m")).build().await.unwrap();
    flock.invoke(Editor, ticket()).await.unwrap();
    assert_eq!(*log.lock().unwrap(), "<w><w><r<r>><w><r>");
}

/// Its tools give their arguments back.
struct Echoes(Vec<(&'static str, Value)>);

impl ToolServer for Echoes {
    async fn tools(&self) -> Result<Vec<Tool>, BoxError> {
        let tool = |(name, schema): &(&str, Value)| {
            Tool::new(name, "", schema.clone(), |_, arguments| async move { Ok(format!("got {arguments}").into()) })
        };
        Ok(self.0.iter().map(tool).collect())
    }
}

/// The two requests of a run in which the model makes one call, without the escapes of their JSON.
async fn call_once(model: &str, tools: Echoes, name: &str, arguments: Value) -> (Value, String) {
    #[agent(consumes(Ticket), publishes(Triage), mcp("echoes"))]
    struct Caller;

    let mock = Mock::saying([Said::default().call("a", name, arguments), Said::text(VALID)]).await;
    let flock = Flock::builder().agent(Caller).mcp("echoes", tools).engine(mock.llm(model)).build().await.unwrap();
    flock.invoke(Caller, ticket()).await.unwrap();
    let [first, second] = mock.requests().try_into().unwrap();
    (first.body, second.body.to_string().replace('\\', ""))
}

#[tokio::test]
async fn a_tool_with_the_name_of_a_providers_own_is_the_one_that_is_called() {
    for name in ["web_search", "googleSearch", "googleSearchRetrieval", "codeExecution", "urlContext", "3d-view"] {
        for model in MODELS.into_iter().chain(["vertex/claude-opus-5", "vertex/gemini-3-pro", "opencode_go/minimax-m3"])
        {
            let schema = json!({ "type": "object", "properties": { "query": { "type": "string" } } });
            let (first, second) = call_once(model, Echoes(vec![(name, schema)]), name, json!({ "query": "x" })).await;
            let offered = first["tools"].to_string();
            assert!(offered.contains(r#""query":{"type":"string"}"#) && !offered.contains("\"3"), "{model}: {offered}");
            assert!(second.contains(r#"got {"query":"x"}"#), "{model}: {second}");
        }
    }
}

#[tokio::test]
async fn a_servers_schema_is_offered_as_a_plain_object_and_gets_its_own_form_back() {
    let text = json!({ "type": "string" });
    for (schema, offered, remark, written, received) in [
        (
            json!({ "properties": { "text": text, "file": text }, "anyOf": [{ "required": ["text"] }, { "required": ["file"] }] }),
            json!({ "text": text, "file": text }),
            "- text, optionally file\n- optionally text, file",
            json!({ "text": "12.50", "file": null }),
            json!({ "text": "12.50" }),
        ),
        (
            json!({ "type": "object", "properties": { "labels": { "type": "array" }, "more": { "type": "object" } } }),
            json!({ "labels": { "type": "array", "items": {} }, "more": { "type": "object", "properties": {} } }),
            "",
            json!({ "labels": ["[1]"], "more": { "a": 1 } }),
            json!({ "labels": ["[1]"], "more": { "a": 1 } }),
        ),
        (
            json!({ "type": "object", "properties": { "pair": { "type": "array", "items": [text, { "type": "integer" }] } } }),
            json!({ "pair": { "type": "object", "properties": { "0": text, "1": { "type": "integer" } }, "required": ["0", "1"] } }),
            "",
            json!({ "pair": { "0": "a", "1": 2.0 } }),
            json!({ "pair": ["a", 2] }),
        ),
        (json!({ "$ref": "other.json" }), json!({}), "other.json", json!({ "a": 1 }), json!({ "a": 1 })),
        (json!({}), json!({}), "", json!({}), json!({})),
    ] {
        let (first, second) = call_once("openai/m", Echoes(vec![("t", schema)]), "t", written).await;
        let tool = &first["tools"][0]["function"];
        assert_eq!((&tool["parameters"]["type"], &tool["parameters"]["properties"]), (&json!("object"), &offered));
        assert!(
            tool["description"].as_str().unwrap().contains(remark) && tool["parameters"]["anyOf"].is_null(),
            "{tool}"
        );
        assert!(second.contains(&format!("got {received}")), "{second}");
    }
}

#[tokio::test]
async fn a_recursive_argument_has_references_only_where_the_provider_takes_them() {
    let node = json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/Node" } } });
    let schema =
        json!({ "type": "object", "properties": { "list": { "$ref": "#/$defs/Node" } }, "$defs": { "Node": node } });
    let arguments = json!({ "list": { "next": { "next": {} } } });
    for (model, has_references) in [("openai/m", true), ("anthropic/m", true), ("gemini/m", false), ("groq/m", false)] {
        let (first, second) = call_once(model, Echoes(vec![("t", schema.clone())]), "t", arguments.clone()).await;
        let offered = first["tools"].to_string();
        assert!(offered.contains("next") && offered.contains("$ref") == has_references, "{model}: {offered}");
        assert!(second.contains(&format!("got {arguments}")), "{model}: {second}");
    }
}

#[tokio::test]
async fn a_flattened_enum_is_offered_as_one_object_and_no_argument_is_dropped() {
    #[flock_type]
    #[serde(tag = "by")]
    enum Key {
        Id { id: u32 },
        Email { email: String },
    }
    /// Finds a customer.
    #[flock_tool]
    async fn find(#[serde(flatten)] key: Key) -> String {
        format!("{key:?}")
    }
    #[agent(consumes(Ticket), publishes(Triage), tools(find))]
    struct Finder;

    let calls = calling(&[("find", r#"{"by": "Id", "id": 7}"#), ("find", r#"{"by": "Id", "id": 7, "dry_run": true}"#)]);
    let mock = Mock::in_turn([calls, openai(VALID, "stop")]).await;
    Flock::builder().engine(mock.llm("openai/m")).build().await.unwrap().invoke(Finder, ticket()).await.unwrap();
    let body = &mock.requests()[1].body;
    let tool = &body["tools"][0]["function"];
    assert_eq!(tool["parameters"]["properties"]["by"], json!({ "type": "string", "enum": ["Id", "Email"] }));
    assert_eq!(tool["parameters"]["required"], json!(["by"]));
    assert!(tool["description"].as_str().unwrap().ends_with("- by = \"Id\", id\n- by = \"Email\", email"), "{tool}");
    assert_eq!(body["messages"][3]["content"], "Id { id: 7 }");
    assert!(body["messages"][4]["content"].as_str().unwrap().contains("`dry_run`: would be lost"), "{body}");
}

#[tokio::test]
async fn arguments_that_a_servers_schema_allows_reach_it_unchanged() {
    let map_or_list = json!({ "anyOf": [{ "type": "object", "additionalProperties": true }, { "type": "array" }] });
    let schema = json!({ "type": "object", "properties": {
        "any": {},
        "assignee": { "type": "string", "nullable": true },
        "none": map_or_list,
        "filters": map_or_list,
        "revision": { "anyOf": [{ "enum": ["head"] }, { "type": "string" }] },
    } });
    let filters = json!([{ "key": "a", "op": "gt", "value": 1 }]);
    let written = json!({ "any": null, "assignee": null, "none": [], "filters": filters, "revision": "HEAD" });
    let (_, second) = call_once("openai/m", Echoes(vec![("t", schema)]), "t", written.clone()).await;
    assert!(second.contains(&format!("got {written}")), "{second}");
}

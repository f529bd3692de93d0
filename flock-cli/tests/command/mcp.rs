//! `mcp` on a definition.

use serde_json::{Value, json};

use crate::project::Project;

#[test]
fn a_definition_is_served_on_standard_input_and_output() {
    let client = json!({ "name": "test", "version": "1" });
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let call = |text: Value| json!({ "name": "ticket", "arguments": { "text": text } });
    let messages = [
        json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }).to_string(),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string(),
        "no JSON".to_owned(),
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }).to_string(),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call(json!("Help")) }).to_string(),
        json!({ "jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": call(json!(3)) }).to_string(),
    ];
    let ran = Project::new().flock("mcp --model invented", messages.join("\n") + "\n");
    ran.says(0, &[]);
    let replies: Vec<Value> = ran.out.lines().map(|line| line.parse().unwrap()).collect();
    let result = |id: u32| &replies.iter().find(|reply| reply["id"] == id).unwrap()["result"];

    assert_eq!(result(0)["protocolVersion"], "2025-11-25");
    assert_eq!(result(0)["serverInfo"]["name"], "SupportDesk");
    let tool = &result(1)["tools"][0];
    assert_eq!(tool["inputSchema"]["properties"]["text"]["description"], "What the customer wrote");
    assert_eq!(tool["outputSchema"]["properties"]["Reply"]["items"]["required"], json!(["subject", "body"]));
    assert!(result(2)["structuredContent"]["Reply"][0]["body"].is_string(), "{ran:?}");
    assert_eq!(result(3)["isError"], true);
}

#[test]
fn without_a_client_or_a_model_it_prints_nothing() {
    let project = Project::new();
    for (arguments, code, part) in [("mcp --model invented", 0, ""), ("mcp", 1, "DEFAULT_MODEL")] {
        let ran = project.flock(arguments, "");
        ran.says(code, &[part]);
        assert_eq!(ran.out, "");
    }
}

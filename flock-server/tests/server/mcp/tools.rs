//! What a client is told of the tools.

use flock_core::{Flock, agent, flock_type};
use flock_server::Server;
use serde_json::{Value, json};

use super::client::*;
use super::office::office;
use crate::shop::{Serving, each};

#[tokio::test(start_paused = true)]
async fn each_input_type_is_a_tool() {
    let (_flock, router) = office().await;
    for revision in REVISIONS {
        let listed = Client::new(&router, revision, None).await.request("tools/list", json!({})).await;
        let tools = &listed["result"]["tools"];
        assert_eq!(each(tools, "/name"), "office_order payment draft complaint");
        assert_eq!(tools[0]["title"], "office.Order");
        assert_eq!(tools[0]["description"], "Orders an item.\n\nGives its invoice.");
        assert_eq!(tools[1]["description"], "Takes one Payment, and gives Invoice, Margin, Note.");
        assert_eq!(each(tools, "/inputSchema/type"), "object object object object");
        assert_eq!(tools[0]["inputSchema"]["properties"]["quantity"]["maximum"], 100);
        assert_eq!(tools[2]["inputSchema"]["properties"]["value"]["type"], "string");
        assert_eq!(tools[3]["inputSchema"]["properties"], json!({}));
        assert_eq!(tools[0]["outputSchema"]["required"], json!(["Invoice", "Margin", "Note"]));
        let invoice = &tools[0]["outputSchema"]["properties"]["Invoice"]["items"];
        assert_eq!(invoice["properties"], json!({ "total": { "type": "integer", "minimum": 0 } }));
    }
}

#[tokio::test(start_paused = true)]
async fn the_server_names_its_workflow_and_its_revisions() {
    let (_flock, router) = office().await;
    let found = Client::new(&router, STATELESS, None).await.request("server/discover", json!({})).await;
    let revisions = found["result"]["supportedVersions"].as_array().unwrap();
    assert!(REVISIONS.iter().all(|revision| revisions.contains(&json!(revision))), "{found}");
    assert_eq!(found["result"]["capabilities"], json!({ "tools": {} }));
    assert!(found.to_string().contains(r#""name":"Office""#), "{found}");
}

mod left {
    #[flock_core::flock_type]
    pub(super) struct Part(pub(super) u8);
}

mod right {
    #[flock_core::flock_type]
    pub(super) struct Part(pub(super) String);
}

#[flock_type]
enum Tree {
    Leaf(left::Part),
    Fork(Vec<Tree>),
}

#[flock_type]
struct Echo {
    part: left::Part,
    more: Vec<Echo>,
}

#[flock_type]
struct Label {
    part: right::Part,
}

#[agent(consumes(Tree), publishes(Echo))]
async fn echo(_: &Tree) -> Echo {
    Echo { part: left::Part(1), more: Vec::new() }
}

#[agent(consumes(Tree), publishes(Label))]
async fn label(_: &Tree) -> Label {
    Label { part: right::Part("a".into()) }
}

fn follow<'a>(schema: &'a Value, part: &'a Value) -> &'a Value {
    let Some(reference) = part["$ref"].as_str() else { return part };
    schema.pointer(&reference[1..]).unwrap_or_else(|| panic!("{part} leads nowhere in {schema}"))
}

#[tokio::test(start_paused = true)]
async fn references_lead_to_the_same_types_inside_a_wrapper() {
    let flock = Flock::builder().agent(echo).agent(label).build().await.unwrap();
    let client = Client::new(&Server::new(flock).mcp("/mcp").router(), STATELESS, None).await;
    let tools = &client.request("tools/list", json!({})).await["result"]["tools"];
    assert_eq!(each(tools, "/name"), "tree");

    let input = &tools[0]["inputSchema"];
    let variants = &follow(input, &input["properties"]["value"])["oneOf"];
    assert_eq!(follow(input, &variants[0]["properties"]["Leaf"])["type"], "integer");
    assert_eq!(follow(input, &variants[1]["properties"]["Fork"]["items"])["oneOf"], *variants);

    let output = &tools[0]["outputSchema"];
    let [echoes, labels] = ["Echo", "Label"].map(|name| follow(output, &output["properties"][name]["items"]));
    assert_eq!(follow(output, &echoes["properties"]["part"])["type"], "integer");
    assert_eq!(follow(output, &labels["properties"]["part"])["type"], "string");
    assert_eq!(follow(output, &echoes["properties"]["more"]["items"]), echoes);

    let result = client.call("tree", json!({ "value": { "Fork": [{ "Leaf": 3 }] } })).await;
    assert_eq!(*outputs(&result), json!({ "Echo": [{ "part": 1, "more": [] }], "Label": [{ "part": "a" }] }));
}

#[tokio::test]
async fn a_path_that_is_no_plain_one_is_refused() {
    for path in ["mcp", "/{tool}", ""] {
        let error = Serving::start(Server::new(office().await.0).mcp(path)).await.stop().await.unwrap_err();
        assert_eq!(error.to_string(), format!("`mcp` takes a plain path such as `/mcp`, and not `{path}`"));
    }
}

#[tokio::test]
async fn a_path_of_the_server_itself_is_refused() {
    for path in ["/", "/ws", "/docs/", "/health", "/api/v1/artifacts"] {
        let error = Serving::start(Server::new(office().await.0).mcp(path)).await.stop().await.unwrap_err();
        assert!(error.to_string().starts_with(&format!("the server keeps `{path}`")), "{error}");
    }
}

//! The examples of the OpenAPI document.

use flock_core::{Flock, agent, flock_type};
use serde_json::{Map, Value, json};

use crate::kinds::kinds;
use crate::shop::*;

const RUN: &str = "/api/v1/agents/{name}/run";

fn examples<'a>(document: &'a Value, path: &str) -> &'a Map<String, Value> {
    let examples = &document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["examples"];
    examples.as_object().unwrap_or_else(|| panic!("{path} has no example"))
}

/// Sends each, and gives their names.
async fn send_all(client: &Client, path: &str) -> String {
    let document = client.get("/openapi.json").await.ok();
    for (name, example) in examples(&document, path) {
        let segment = &document["paths"][path]["post"]["parameters"][0]["examples"][name]["value"];
        client.post(&path.replace("{name}", segment.as_str().unwrap_or_default()), example["value"].clone()).await.ok();
    }
    Vec::from_iter(examples(&document, path).keys().cloned()).join(" ")
}

#[tokio::test(start_paused = true)]
async fn every_body_has_an_example_and_every_kind_of_type_a_valid_one() {
    let client = Client::new(staffed(kinds().build().await.unwrap()).router()).token("root");
    let types = "Scalars Files Contract Times Enums Collections Flat Open Optional Tree Nothing Size";
    assert_eq!(send_all(&client, RUN).await, types.to_lowercase());
    assert_eq!(client.get("artifacts/summary").await.ok()["summary"]["total"], 0);
    assert_eq!(send_all(&client, "/api/v1/artifacts").await, types);

    let document = client.get("/openapi.json").await.ok();
    for (path, methods) in document["paths"].as_object().unwrap() {
        assert!(methods["post"]["requestBody"].is_null() || !examples(&document, path).is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_gets_no_example_that_it_may_not_send() {
    let client = Client::new(staffed(shop().await).router());
    assert_eq!(send_all(&client.token("root"), RUN).await, "billing auditor shipping");
    assert_eq!(send_all(&client, RUN).await, "billing");
    assert_eq!(send_all(&client, "/api/v1/artifacts").await, "shop.Order Payment");
    assert_eq!(send_all(&client.token("acme"), "/api/v1/artifacts").await, "shop.Order");
}

#[tokio::test]
async fn a_type_without_a_valid_example_is_named() {
    #[flock_type]
    struct Riddle(#[flock(validate = |it: &String| if it == "sesame" { Ok(()) } else { Err("is wrong") })] String);

    #[flock_type]
    struct Hinted {
        #[schemars(example = &"sesame")]
        riddle: Riddle,
    }

    #[agent(consumes(Riddle, Hinted))]
    async fn door(_: &Riddle, _: &Hinted) {}

    let client = Client::new(staffed(Flock::builder().agent(door).build().await.unwrap()).router());
    let document = client.get("/openapi.json").await.ok();
    let body = &document["paths"]["/api/v1/artifacts"]["post"]["requestBody"];
    assert_eq!(body["description"], "No valid example could be made up for: Riddle.");
    let hinted = json!({ "type": "Hinted", "payload": { "riddle": "sesame" } });
    assert_eq!(body["content"]["application/json"]["examples"], json!({ "Hinted": { "value": hinted } }));
}

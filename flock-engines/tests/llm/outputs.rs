//! From a reply to validated outputs.

use std::collections::BTreeMap;

use flock_core::{Ctx, Flock, agent, flock_type};
use flock_engines::LlmError;
use serde_json::{Value, json};

use crate::mock::{Mock, Request};
use crate::{Ticket, Triage, VALID, cause, expected, ticket, triage};

#[flock_type]
#[derive(PartialEq)]
enum Team {
    Billing,
    Repairs,
}

#[flock_type]
#[derive(PartialEq)]
struct Step {
    #[flock(length(min = 1))]
    text: String,
    #[serde(default)]
    minutes: BTreeMap<String, u32>,
    /// What must happen first.
    after: Option<Box<Step>>,
}

#[agent(consumes(Ticket), publishes(Team))]
struct Router;

#[agent(consumes(Ticket), publishes(Team), publishes(Step, fan_out = 2..=3))]
struct Planner;

#[agent(consumes(Ticket), publishes(Triage))]
async fn delegator(ticket: &Ticket, ctx: Ctx) -> flock_core::Result<Triage> {
    ctx.generate::<Triage>(ticket).await
}

fn wire_schema(request: &Request) -> &Value {
    &request.body["response_format"]["json_schema"]["schema"]
}

fn last_turn(request: &Request) -> &str {
    request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

fn plan(steps: &[&str]) -> String {
    let step = |text| json!({ "text": text, "minutes": [{ "key": "me", "value": 5 }], "after": null });
    json!({ "Team": "Repairs", "Step": steps.iter().map(step).collect::<Value>() }).to_string()
}

async fn plan_with(mock: &Mock, model: &str) -> (Team, Vec<Step>) {
    let flock = Flock::builder().agent(Planner).engine(mock.llm(model)).build().await.unwrap();
    flock.invoke(Planner, ticket()).await.unwrap()
}

#[tokio::test]
async fn several_types_and_a_fan_out_come_from_one_call() {
    let mock = Mock::replying(&[&plan(&["open", "pull"])]).await;
    let (team, steps) = plan_with(&mock, "openai/m").await;
    assert_eq!((team, steps.len()), (Team::Repairs, 2));
    assert_eq!(steps[1], Step { text: "pull".into(), minutes: [("me".into(), 5)].into(), after: None });
    let request = mock.only_request();
    let list = &wire_schema(&request)["properties"]["Step"];
    assert_eq!((&list["minItems"], &list["maxItems"]), (&json!(2), &json!(3)));
}

#[tokio::test]
async fn gemini_gets_the_bounds_of_a_list_in_words() {
    #[agent(consumes(Ticket), publishes(Team, fan_out = 2..=500))]
    struct Spreader;

    let mock = Mock::replying(&[r#"{"Team": ["Billing", "Repairs"]}"#]).await;
    let flock = Flock::builder().agent(Spreader).engine(mock.llm("gemini/m")).build().await.unwrap();
    flock.invoke(Spreader, ticket()).await.unwrap();
    let schema = mock.only_request().body["generationConfig"]["responseJsonSchema"].to_string();
    assert!(
        schema.contains("At most 500 items") && !schema.contains("maxItems") && !schema.contains("minItems"),
        "{schema}"
    );
}

#[tokio::test]
async fn a_fan_out_is_counted_and_each_item_checked() {
    let mock = Mock::replying(&[&plan(&["open"]), &plan(&["open", ""]), &plan(&["open", "pull"])]).await;
    assert_eq!(plan_with(&mock, "openai/m").await.1.len(), 2);
    let requests = mock.requests();
    assert!(last_turn(&requests[1]).contains("`Step` must have 2 to 3 items, but has 1"));
    assert!(last_turn(&requests[2]).contains("item 1: invalid Step: `text`"));
}

#[tokio::test]
async fn a_schema_that_the_provider_cannot_take_goes_into_the_prompt() {
    let mock = Mock::replying(&[&plan(&["open", "pull"])]).await;
    assert_eq!(plan_with(&mock, "anthropic/m").await.1.len(), 2);
    let request = mock.only_request();
    assert_eq!(request.body.get("output_config"), None);
    assert!(request.body["system"][0]["text"].as_str().unwrap().contains(r##"{"$ref":"#/$defs/Step"}"##));
}

#[tokio::test]
async fn an_enum_at_the_root_is_wrapped_and_unwrapped() {
    for reply in [r#"{"Team": "Billing"}"#, r#""Billing""#] {
        let mock = Mock::replying(&[reply]).await;
        let flock = Flock::builder().engine(mock.llm("openai/m")).build().await.unwrap();
        let team: Team = flock.invoke(Router, ticket()).await.unwrap();
        assert_eq!(team, Team::Billing);
        let choice = json!({ "Team": { "type": "string", "enum": ["Billing", "Repairs"] } });
        assert_eq!(wire_schema(&mock.only_request())["properties"], choice);
    }
}

#[tokio::test]
async fn a_fn_can_generate() {
    let mock = Mock::replying(&[VALID]).await;
    let flock = Flock::builder().agent(delegator).engine(mock.llm("openai/m")).build().await.unwrap();
    let triage: Triage = flock.invoke(delegator, ticket()).await.unwrap();
    assert_eq!(triage, expected());
}

#[tokio::test]
async fn a_dressed_up_reply_needs_no_second_call() {
    for reply in [
        format!("<think>{{\"title\": \"Draft\"}}</think>Here it is:\n```json\n{VALID}\n```"),
        Value::from(VALID).to_string(),
        format!(r#"{{"desk_Triage": {VALID}}}"#),
    ] {
        let mock = Mock::replying(&[&reply]).await;
        assert_eq!(triage(mock.llm("openai/m").max_reasks(0)).await.unwrap(), expected(), "{reply}");
    }
}

#[tokio::test]
async fn a_broken_rule_is_asked_for_again_with_its_path() {
    let invalid = r#"{"title": "Jam", "urgency": 9}"#;
    let mock = Mock::replying(&["", invalid, VALID]).await;
    assert_eq!(triage(mock.llm("openai/m")).await.unwrap(), expected());
    let third = &mock.requests()[2];
    assert_eq!(third.body["messages"][4], json!({ "role": "assistant", "content": invalid }));
    assert!(last_turn(third).contains("`urgency`") && last_turn(third).contains('5'), "{}", last_turn(third));
}

#[tokio::test]
async fn reasks_are_bounded_and_the_last_reply_is_kept() {
    let mock = Mock::replying(&["no", "no", r#"{"title": "Jam"}"#]).await;
    let error = triage(mock.llm("openai/m")).await.unwrap_err();
    let LlmError::InvalidReply { attempts: 3, fault, last_reply, .. } = cause(&error) else { panic!("{error}") };
    assert!(fault.contains("missing field `urgency`"), "{fault}");
    assert_eq!((last_reply.as_str(), mock.requests().len()), (r#"{"title": "Jam"}"#, 3));
}

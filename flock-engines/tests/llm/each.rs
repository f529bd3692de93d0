//! `fan_out = each`: the model names the input of each item.

use flock_core::{Flock, agent, flock_type};
use flock_engines::{Llm, LlmError};
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::{Ticket, Triage, cause};

#[flock_type]
struct Customer {
    name: String,
}

#[flock_type]
struct Summary {
    text: String,
}

#[agent(consumes(Ticket, batch(size = 3)), publishes(Triage, fan_out = each))]
struct BulkSorter;

#[agent(consumes(Customer, Ticket, Ticket, batch(size = 2)), publishes(Triage, fan_out = each), publishes(Summary))]
struct AccountSorter;

fn tickets(texts: &[&str]) -> Vec<Ticket> {
    texts.iter().map(|text| Ticket { text: (*text).to_owned() }).collect()
}

fn item(input: impl Into<Value>, title: &str) -> Value {
    json!({ "input": input.into(), "output": { "title": title, "urgency": 1 } })
}

fn reply(items: &[Value]) -> String {
    json!({ "desk_Triage": items }).to_string()
}

async fn titles(llm: Llm, texts: &[&str]) -> flock_core::Result<Vec<String>> {
    let flock = Flock::builder().agent(BulkSorter).engine(llm).build().await?;
    Ok(flock.invoke(BulkSorter, tickets(texts)).await?.into_iter().map(|it| it.title).collect())
}

#[tokio::test]
async fn items_are_put_in_the_order_of_their_inputs_in_every_dialect() {
    for model in ["openai/m", "azure/m", "anthropic/m", "gemini/m", "ollama/m", "groq/m"] {
        let mock = Mock::replying(&[&reply(&[item(3, "C"), item(1, "A"), item("2", "B")])]).await;
        assert_eq!(titles(mock.llm(model), &["a", "b", "c"]).await.unwrap(), ["A", "B", "C"], "{model}");
        // For some providers the schema is text in the prompt.
        let sent = mock.only_request().body.to_string().replace('\\', "");
        assert!(sent.contains(r#""required":["input","output"]"#), "{model} was sent {sent}");
    }
}

#[tokio::test]
async fn a_batch_of_one_is_still_a_list() {
    let mock = Mock::replying(&[&reply(&[item(1, "A")])]).await;
    assert_eq!(titles(mock.llm("openai/m"), &["a"]).await.unwrap(), ["A"]);
    let request = mock.only_request();
    let list = &request.body["response_format"]["json_schema"]["schema"]["properties"]["desk_Triage"];
    assert_eq!((&list["minItems"], &list["maxItems"]), (&json!(1), &json!(1)));
    assert_eq!(list["items"]["properties"]["input"]["maximum"], 1);
}

#[tokio::test]
async fn wrong_numbers_are_asked_for_again_with_the_reason() {
    let right = reply(&[item(2, "B"), item(1, "A")]);
    for (items, reason) in [
        (vec![item(2, "B")], "there is none for 1"),
        (vec![item(1, "A"), item(1, "B")], "input 1 has several items"),
        (vec![item(0, "A"), item(1, "B")], "there is no input 0: they are numbered 1 to 2"),
        (vec![item(1, "A"), item(3, "B")], "there is no input 3"),
        (vec![item(1, "A"), item(-2, "B")], "there is no input -2"),
        (vec![item(1, "A"), item(Value::Null, "B")], "an item has no `input`"),
        (vec![json!({ "title": "A", "urgency": 1 }), json!(7)], "the fields are `input`, `output`"),
        (vec![item(1, "A"), json!(7)], "an `input` and an `output`"),
        (vec![item(2, ""), item(1, "A")], "the item for input 2: invalid desk.Triage: `title`"),
    ] {
        let mock = Mock::replying(&[&reply(&items), &right]).await;
        assert_eq!(titles(mock.llm("openai/m"), &["a", "b"]).await.unwrap(), ["A", "B"]);
        let reask = mock.requests()[1].body["messages"][3]["content"].to_string();
        assert!(reask.contains(reason), "{reask} lacks {reason}");
    }
}

#[tokio::test]
async fn a_model_that_keeps_skipping_an_input_fails_the_run() {
    let mock = Mock::replying(&[&reply(&[item(1, "A")])]).await;
    let error = titles(mock.llm("openai/m"), &["a", "b", "c"]).await.unwrap_err();
    let LlmError::InvalidReply { attempts: 3, fault, .. } = cause(&error) else { panic!("{error}") };
    assert!(fault.ends_with("there is none for 2, 3"), "{fault}");
}

#[tokio::test]
async fn the_inputs_of_a_group_share_a_number() {
    let customers = ["Ann", "Bo"].map(|name| Customer { name: name.to_owned() }).to_vec();
    let input = (customers, tickets(&["a1", "a2", "b1", "b2"]));
    let prompt = Flock::builder().engine(Llm::new("openai/m")).prompt(AccountSorter, input).await.unwrap();
    let inputs = prompt.lines().filter(|line| line.starts_with("# Input") || line.contains(" = \""));
    let expected = [
        "# Input 1: Customer",
        "name = \"Ann\"",
        "# Input 1: Ticket (1 of 2)",
        "text = \"a1\"",
        "# Input 1: Ticket (2 of 2)",
        "text = \"a2\"",
        "# Input 2: Customer",
        "name = \"Bo\"",
        "# Input 2: Ticket (1 of 2)",
        "text = \"b1\"",
        "# Input 2: Ticket (2 of 2)",
        "text = \"b2\"",
    ];
    assert_eq!(inputs.collect::<Vec<_>>(), expected);
    assert_eq!(prompt.matches("A message from a customer.").count(), 1);
}

//! An agent's examples, as turns of a conversation.

use std::collections::BTreeMap;

use flock_core::{Document, Flock, FlockBuilder, Image, agent, flock_type};
use flock_engines::{Llm, SchemaMode};
use serde_json::{Value, json};

use crate::caching::{MARKED, RunNumber, marked};
use crate::formats::MODELS;
use crate::mock::{Mock, Request};
use crate::{Sorter, Ticket, Triage, VALID, expected, ticket};

fn sorted(text: &str, title: &str) -> (Ticket, Triage) {
    (Ticket { text: text.into() }, Triage { title: title.into(), urgency: 3 })
}

fn taught(llm: Llm) -> FlockBuilder {
    let examples = [sorted("Paid twice", "Refund"), sorted("No toner", "Supplies")];
    Flock::builder().agent(Sorter).engine(llm).examples(Sorter, examples)
}

/// The turns after the system's, each with whether it is the model's own.
fn turns(Request { body, .. }: &Request) -> Vec<(bool, Value)> {
    let list = ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array()).unwrap();
    let said = list.iter().filter(|turn| turn["role"] != "system");
    said.map(|turn| (turn["role"] != "user", turn.clone())).collect()
}

fn text_of(turn: &Value) -> &str {
    ["/content", "/content/0/text", "/parts/0/text"].iter().find_map(|at| turn.pointer(at)?.as_str()).unwrap()
}

/// The answer of the one example in a preview.
fn answer_in(prompt: &str) -> &str {
    prompt.split_once("--- assistant\n").unwrap().1.lines().next().unwrap()
}

#[tokio::test]
async fn examples_precede_the_input_as_turns_in_every_format() {
    for model in MODELS.into_iter().chain(["bedrock_api/m"]) {
        for mode in [SchemaMode::Auto, SchemaMode::Prompt] {
            let mock = Mock::replying(&["{}", VALID]).await;
            let flock = taught(mock.llm(model).schema_mode(mode)).build().await.unwrap();
            assert_eq!(flock.invoke(Sorter, ticket()).await.unwrap(), expected());
            let turns = turns(&mock.requests()[1]);
            let roles: Vec<_> = turns.iter().map(|(is_models, _)| *is_models).collect();
            assert_eq!(roles, [false, true, false, true, false, true, false], "{model}");
            let texts: Vec<_> = turns.iter().map(|(_, turn)| text_of(turn)).collect();
            assert!(texts[0].starts_with("# Input: Ticket\ntext = \"Paid twice\""), "{model}: {}", texts[0]);
            assert_eq!(
                [texts[1], texts[3]],
                [r#"{"title":"Refund","urgency":3}"#, r#"{"title":"Supplies","urgency":3}"#]
            );
            assert!(texts[4].contains("The printer says") && !texts[2].contains("JSON Schema"), "{model}");
        }
    }
}

#[flock_type]
#[derive(PartialEq)]
enum Part {
    Plain,
    Sized(u8, u8),
    Counted { stock: BTreeMap<u32, bool> },
    Kit(Vec<Part>),
}

#[flock_type]
#[derive(PartialEq)]
struct Order {
    parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    extra: Value,
    #[serde(flatten)]
    rest: BTreeMap<String, u8>,
}

#[tokio::test]
async fn an_answer_has_the_form_that_the_model_is_asked_for_and_reads_back() {
    #[agent(consumes(Ticket), publishes(Order), publishes(Triage, fan_out = 1..))]
    struct Clerk;

    let kit = Part::Kit(vec![Part::Sized(1, 2), Part::Counted { stock: [(7, true)].into() }]);
    let order = Order { parts: vec![Part::Plain, kit], note: None, extra: json!([1]), rest: [("n".into(), 4)].into() };
    let outputs = (order, vec![expected()]);
    let builder = |llm| Flock::builder().agent(Clerk).engine(llm).examples(Clerk, [(ticket(), outputs.clone())]);
    let prompt = builder(Llm::new("openai/m")).prompt(Clerk, ticket()).await.unwrap();

    let kit = json!([{ "Sized": { "0": 1, "1": 2 } }, { "Counted": { "stock": [{ "key": "7", "value": true }] } }]);
    let rest = json!([{ "key": "n", "value": 4 }]);
    let order = json!({ "parts": ["Plain", { "Kit": kit }], "note": null, "extra": "[1]", "other_fields": rest });
    let wanted = json!({ "Order": order, "desk_Triage": [{ "title": "Jam", "urgency": 2 }] });
    assert_eq!(answer_in(&prompt), wanted.to_string());

    let mock = Mock::replying(&[answer_in(&prompt)]).await;
    let flock = builder(mock.llm("openai/m").max_reasks(0)).build().await.unwrap();
    assert_eq!(flock.invoke(Clerk, ticket()).await.unwrap(), outputs);
}

#[tokio::test]
async fn reasoning_comes_first_and_the_items_of_a_batch_are_numbered() {
    #[agent(consumes(Ticket, batch(size = 5)), publishes(Triage, fan_out = each))]
    struct Bulk;

    let example: (Vec<_>, Vec<_>) = [sorted("a", "A"), sorted("b", "B")].into_iter().unzip();
    let builder = Flock::builder().engine(Llm::new("ollama/m").reasoning(true)).examples(Bulk, [example]);
    let prompt = builder.prompt(Bulk, vec![ticket()]).await.unwrap();
    assert!(prompt.contains("# Input 2: Ticket\ntext = \"b\"\n\n# Output: desk.Triage\n\n--- assistant"), "{prompt}");
    assert!(answer_in(&prompt).starts_with(r#"{"reasoning":"("#), "{prompt}");
    let answer: Value = answer_in(&prompt).parse().unwrap();
    assert_eq!(answer["desk_Triage"][1], json!({ "input": 2, "output": { "title": "B", "urgency": 3 } }));
}

#[tokio::test]
async fn each_file_goes_with_its_own_turn() {
    #[flock_type]
    struct Scan {
        picture: Image,
        letter: Option<Document>,
    }

    #[agent(consumes(Scan), publishes(Triage))]
    struct Looker;

    for model in MODELS {
        let scan = |mark: &str| Scan {
            picture: Image::from_bytes(format!("GIF89a{mark}").into_bytes()).unwrap(),
            letter: (model != "ollama/qwen3")
                .then(|| Document::from_bytes(format!("%PDF-{mark}").into_bytes()).unwrap()),
        };
        let mock = Mock::replying(&[VALID]).await;
        let builder = Flock::builder().agent(Looker).engine(mock.llm(model));
        let flock = builder.examples(Looker, [(scan("one"), expected())]).build().await.unwrap();
        flock.invoke(Looker, scan("two")).await.unwrap();
        let turns: Vec<_> = turns(&mock.only_request()).iter().map(|(_, turn)| turn.to_string()).collect();
        for (mark, number, position) in [("one", 1, 0), ("two", 2, 2)] {
            let Scan { picture, letter } = scan(mark);
            let parts = [picture.to_base64(), format!("[image {number}]")];
            for part in parts.into_iter().chain(letter.map(|letter| letter.to_base64())) {
                let holders: Vec<_> = (0..turns.len()).filter(|at| turns[*at].contains(&part)).collect();
                assert_eq!(holders, [position], "{model}: {part}");
            }
        }
    }
}

#[tokio::test]
async fn the_examples_are_marked_for_a_cache_unless_something_that_varies_precedes_them() {
    for model in MARKED {
        let mock = Mock::replying(&[VALID]).await;
        taught(mock.llm(model)).build().await.unwrap().invoke(Sorter, ticket()).await.unwrap();
        let marks = marked(&mock.only_request().body);
        assert!(marks.len() == 2 && marks.iter().any(|mark| mark.contains("No toner")), "{model}: {marks:?}");

        let flock = taught(mock.llm(model)).agent_component(RunNumber).build().await.unwrap();
        flock.invoke(Sorter, ticket()).await.unwrap();
        assert_eq!(marked(&mock.requests()[1].body).len(), 1, "{model}");
    }
}

#[tokio::test]
async fn a_cached_reply_holds_only_for_the_same_examples_and_instructions() {
    let mock = Mock::replying(&[VALID]).await;
    let llm = mock.llm("openai/m").cache(10);
    type Change = fn(FlockBuilder) -> FlockBuilder;
    let changes: [(Change, usize); 4] = [
        (|builder| builder, 1),
        (|builder| builder, 1),
        (|builder| builder.examples(Sorter, [sorted("Paid twice", "Billing")]), 2),
        (|builder| builder.instructions(Sorter, "Be brief."), 3),
    ];
    for (change, requests) in changes {
        change(taught(llm.clone())).build().await.unwrap().invoke(Sorter, ticket()).await.unwrap();
        assert_eq!(mock.requests().len(), requests);
    }
    let last = mock.requests()[2].body.to_string();
    assert!(last.contains("Be brief.") && !last.contains("Sorts support tickets."), "{last}");
}

//! What counts as an answer, and what is asked for again.

use std::collections::{BTreeMap, BTreeSet};

use flock_core::{Ctx, Flock, agent, flock_type};
use flock_engines::LlmError;
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::{Ticket, cause, ticket};

/// The JSON of the `$type` that a reply is taken for, or else why it is not taken.
macro_rules! read {
    ($type:ty, $reply:expr) => {{
        #[agent(consumes(Ticket), publishes($type))]
        async fn reader(ticket: &Ticket, ctx: Ctx) -> flock_core::Result<$type> {
            ctx.generate::<$type>(ticket).await
        }
        let mock = Mock::replying(&[&$reply.to_string()]).await;
        let flock = Flock::builder().engine(mock.llm("groq/m").max_reasks(0)).build().await.unwrap();
        flock.invoke(reader, ticket()).await.map(|value| json!(value)).map_err(|error| error.to_string())
    }};
}

#[track_caller]
fn assert_refused(outcome: Result<Value, String>, reason: &str) {
    assert!(outcome.as_ref().is_err_and(|error| error.contains(reason)), "{outcome:?} lacks {reason}");
}

#[flock_type]
struct Audit {
    worst: Option<String>,
    #[serde(default)]
    findings: Vec<String>,
}

#[tokio::test]
async fn an_object_that_says_something_else_is_no_empty_answer() {
    for reply in [
        r#"{"error": "I cannot read this file"}"#,
        r#"{"result": {"worst": "leak", "findings": ["leak"]}}"#,
        r#"{"type": "object", "properties": {"worst": "leak"}}"#,
        r#"{"name": "read_file", "arguments": {"path": "a"}}"#,
        "There is a leak in the `{}` block.",
    ] {
        assert_refused(read!(Audit, reply), "none of the fields `worst`, `findings`");
    }
    assert_refused(read!(Audit, r#"{"worst": null, "issues": ["leak"]}"#), "there is no field \"issues\"");
    assert_refused(read!(Audit, r#"{"Audit": {"worst": null}, "error": "no file"}"#), "there is no field \"error\"");
    assert_refused(read!(Audit, r#"{"findings": ["leak"], "findings": []}"#), "the same key twice");
    assert_eq!(read!(Audit, r#"{"findings": null}"#), Ok(json!({ "worst": null, "findings": [] })));

    #[flock_type]
    struct Glossary(BTreeMap<String, String>);
    assert_refused(read!(Glossary, r#"{"error": "no file"}"#), "there is no field \"error\"");
    assert_eq!(read!(Glossary, r#"{"Glossary": {"error": "a fault"}}"#), Ok(json!({ "error": "a fault" })));
}

#[tokio::test]
async fn each_item_of_a_batch_must_say_something() {
    #[agent(consumes(Ticket, batch(size = 1)), publishes(Audit, fan_out = each))]
    struct Auditor;

    let mock = Mock::replying(&[r#"{"Audit": [{"input": 1, "output": {}}]}"#]).await;
    let flock = Flock::builder().engine(mock.llm("groq/m")).build().await.unwrap();
    let error = flock.invoke(Auditor, vec![ticket()]).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::InvalidReply { fault, .. } if fault.contains("none of the")), "{error}");
}

#[flock_type]
struct Address {
    street: String,
    zip: String,
    #[serde(default, skip_serializing_if = "is_ground")]
    floor: u8,
}

fn is_ground(floor: &u8) -> bool {
    *floor == 0
}

#[flock_type]
struct Sender {
    name: String,
    #[serde(flatten)]
    address: Option<Address>,
}

#[tokio::test]
async fn a_value_of_which_serde_would_drop_a_part_is_refused_and_one_that_it_only_does_not_write_is_not() {
    #[flock_type]
    struct Senders {
        all: Vec<Sender>,
    }
    #[flock_type]
    #[serde(untagged)]
    enum Note {
        Short { title: String },
        Long { title: String, body: String },
    }
    #[flock_type]
    struct Draft {
        #[serde(skip_serializing, default)]
        #[allow(dead_code)]
        scratch: String,
        tags: BTreeSet<String>,
    }

    let whole = json!({ "name": "Ada", "street": "Elm 1", "zip": "123", "floor": 0 });
    let half = json!({ "name": "Bo", "street": "Oak 2", "zip": null, "floor": null });
    let none = json!({ "name": "Cy", "street": null, "zip": null, "floor": null });
    let kept = json!({ "all": [{ "name": "Ada", "street": "Elm 1", "zip": "123" }, { "name": "Cy" }] });
    assert_eq!(read!(Senders, json!({ "all": [whole, none] })), Ok(kept));
    let many: Vec<_> = std::iter::repeat_n(whole, 200).chain([half]).collect();
    assert_refused(read!(Senders, json!({ "all": many })), "`all[200].street`: would be lost");
    assert_refused(read!(Note, json!({ "title": "Tea", "body": "is late" })), "`body`: would be lost");
    assert_eq!(read!(Draft, json!({ "scratch": "hm", "tags": ["b", "a"] })), Ok(json!({ "tags": ["a", "b"] })));
}

#[tokio::test]
async fn a_whole_number_is_an_integer_however_it_is_written() {
    #[flock_type]
    struct Counts {
        few: u8,
        many: Option<i64>,
    }
    assert_eq!(read!(Counts, r#"{"few": 2.0, "many": -1e3}"#), Ok(json!({ "few": 2, "many": -1000 })));
    assert_refused(read!(Counts, r#"{"few": 2.5, "many": null}"#), "`few`");
    assert_refused(read!(Counts, r#"{"few": 2, "many": 9007199254740993.0}"#), "`many`");
}

#[tokio::test]
async fn a_string_stays_a_string_unless_only_its_json_fits() {
    #[flock_type]
    struct Loose {
        #[flock(opaque)]
        text: String,
        any: Value,
    }
    #[flock_type]
    struct Stamp {
        #[flock(opaque)]
        seconds: u64,
    }
    for text in ["12.50", "007", "true", "null", "\"quoted\""] {
        assert_eq!(read!(Loose, json!({ "text": text, "any": text })), Ok(json!({ "text": text, "any": text })));
    }
    assert_eq!(read!(Loose, json!({ "text": "[1]", "any": 1.5 })), Ok(json!({ "text": "[1]", "any": 1.5 })));
    assert_eq!(read!(Loose, json!({ "text": "a", "any": "[1]" })), Ok(json!({ "text": "a", "any": [1] })));
    assert_eq!(read!(Stamp, json!({ "seconds": "17" })), Ok(json!({ "seconds": 17 })));
}

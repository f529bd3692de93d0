//! What a user interface shows of a streamed reply.

use axum::response::IntoResponse;
use flock_core::{Event, Flock, FlockBuilder, agent, flock_type};
use flock_engines::Llm;
use serde_json::json;

use crate::formats::{MODELS, Said, respond};
use crate::history::{Clerk, asking_for};
use crate::mock::Mock;
use crate::{Sorter, Ticket, Triage, VALID, ticket};

/// The tokens and the text by field, each with a `|` for a reset. A field is named when it begins.
async fn written(builder: FlockBuilder, llm: Llm) -> (String, String) {
    let flock = builder.engine(llm.stream(true)).build().await.unwrap();
    let mut following = flock.publish(ticket()).follow().await.unwrap();
    let (mut tokens, mut fields, mut last_field) = (String::new(), String::new(), String::new());
    while let Some(event) = following.next().await {
        match event {
            Event::Token { text, .. } => tokens += &text,
            Event::Text { type_name, item, path, text, .. } => {
                let field = format!("<{type_name}{item}{path}>");
                if std::mem::replace(&mut last_field, field.clone()) != field {
                    fields += &field;
                }
                fields += &text;
            }
            Event::TextReset { .. } => {
                last_field.clear();
                tokens += "|";
                fields += "|";
            }
            _ => {}
        }
    }
    flock.run_until_idle().await.unwrap();
    (tokens, fields)
}

fn sorting() -> FlockBuilder {
    Flock::builder().agent(Sorter)
}

const TOO_URGENT: &str = r#"{"title": "Fire", "urgency": 9}"#;
const JAM: &str = "<desk.Triage0/title>Jam";

#[tokio::test]
async fn a_reask_starts_the_text_again_in_every_format() {
    for model in MODELS {
        let mock = Mock::replying(&[TOO_URGENT, VALID]).await;
        let expected = (format!("{TOO_URGENT}|{VALID}"), format!("<desk.Triage0/title>Fire|{JAM}"));
        assert_eq!(written(sorting(), mock.llm(model)).await, expected, "{model}");
    }
}

#[tokio::test]
async fn so_does_a_stream_that_breaks_off_for_a_retry_or_for_a_fallback_model() {
    let broken = format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": r#"{"title": "Fi"# } }] }));
    let mock = |broken: String| {
        Mock::new(
            move |request, n| {
                if n == 0 { broken.clone().into_response() } else { respond(request, &Said::text(VALID)) }
            },
        )
    };
    let (retried, first) = (mock(broken.clone()).await, mock(broken).await);
    let falling_back = first.llm("openai/m").max_retries(0).fallback(first.llm("openai/other").stream(true));
    for llm in [retried.llm("openai/m"), falling_back] {
        let expected = (format!(r#"{{"title": "Fi|{VALID}"#), format!("<desk.Triage0/title>Fi|{JAM}"));
        assert_eq!(written(sorting(), llm).await, expected);
    }
}

#[tokio::test]
async fn reasoning_and_prose_never_show() {
    let reply =
        format!(r#"<think>a fraudster?</think>Here: {{"reasoning": "a fraudster", "desk_Triage": {VALID}}} Bye"#);
    let mock = Mock::replying(&[&reply]).await;
    let expected = (format!(r#"{{ "desk_Triage": {VALID}}}"#), JAM.to_owned());
    assert_eq!(written(sorting(), mock.llm("openai/m").reasoning(true)).await, expected);
}

#[tokio::test]
async fn a_member_beside_the_wrapper_is_accepted_only_if_it_repeats_one_and_shows_once() {
    let reply = |title| format!(r#"{{"reasoning": "Hm", "desk_Triage": {VALID}, "title": "{title}"}}"#);
    let mock = Mock::replying(&[&reply("Fire"), &reply("Jam")]).await;
    assert_eq!(written(sorting(), mock.llm("openai/m").reasoning(true)).await.1, format!("{JAM}|{JAM}"));
}

#[tokio::test]
async fn an_outputs_own_field_named_reasoning_is_not_the_models() {
    #[flock_type]
    struct Verdict {
        reasoning: String,
    }
    #[agent(consumes(Ticket), publishes(Verdict))]
    struct Judge;

    let mock = Mock::replying(&[r#"{"reasoning": "a fraudster", "Verdict": {"reasoning": "Too late"}}"#]).await;
    let (tokens, fields) = written(Flock::builder().agent(Judge), mock.llm("openai/m").reasoning(true)).await;
    assert_eq!((&*tokens, &*fields), (r#"{ "Verdict": {"reasoning": "Too late"}}"#, "<Verdict0/reasoning>Too late"));
}

#[tokio::test]
async fn a_providers_thinking_never_shows() {
    let chunk = |delta| format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }));
    let openai = [chunk(json!({ "reasoning_content": TOO_URGENT })), chunk(json!({ "content": VALID }))].concat();
    let parts = json!([{ "text": TOO_URGENT, "thought": true }, { "text": VALID }]);
    let gemini = json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }] });
    let ollama =
        json!({ "message": { "thinking": TOO_URGENT, "content": VALID }, "done": true, "done_reason": "stop" });
    let thinking = json!({ "type": "thinking_delta", "thinking": TOO_URGENT });
    let anthropic = [
        json!({ "type": "message_start", "message": {} }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "thinking" } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": thinking }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "text" } }),
        json!({ "type": "content_block_delta", "index": 1, "delta": { "type": "text_delta", "text": VALID } }),
        json!({ "type": "content_block_stop", "index": 1 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
        json!({ "type": "message_stop" }),
    ];
    let anthropic = anthropic.map(|it| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap())).concat();
    for (model, body) in [
        ("openai/m", format!("{openai}data: [DONE]\n\n")),
        ("gemini/m", format!("data: {gemini}\n\n")),
        ("ollama/m", format!("{ollama}\n")),
        ("anthropic/m", anthropic),
    ] {
        let mock = Mock::new(move |_, _| ([("content-type", "text/event-stream")], body.clone()).into_response()).await;
        assert_eq!(written(sorting(), mock.llm(model)).await, (VALID.to_owned(), JAM.to_owned()), "{model}");
    }
}

#[tokio::test]
async fn what_looks_like_the_answer_beside_a_tool_call_is_taken_back() {
    let mock = Mock::saying([Said { text: TOO_URGENT.into(), ..asking_for("tea") }, Said::text(VALID)]).await;
    let (tokens, _) = written(Flock::builder().agent(Clerk), mock.llm("openai/m")).await;
    assert_eq!(tokens, format!("{TOO_URGENT}|{VALID}"));
}

#[tokio::test]
async fn several_outputs_and_the_numbered_items_of_a_batch_come_by_field_as_they_are_written() {
    #[flock_type]
    struct Labels(std::collections::BTreeMap<String, String>);
    #[agent(consumes(Ticket, batch(size = 1)), publishes(Triage, fan_out = each), publishes(Labels))]
    struct Both;

    let reply = format!(
        r#"{{"Labels": [{{"key": "a/b", "value": "c"}}], "desk_Triage": [{{"input": 1, "output": {VALID}}}]}}"#
    );
    let mock = Mock::replying(&[&reply]).await;
    let (tokens, fields) = written(Flock::builder().agent(Both), mock.llm("openai/m")).await;
    // In the order of the reply, and not of `publishes`.
    assert_eq!((tokens, fields), (reply, format!("<Labels0/a~1b>c{JAM}")));
}

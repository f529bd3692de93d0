//! Context windows, and a prompt that does not fit into one.

use axum::Json;
use axum::response::IntoResponse;
use flock_engines::LlmError;
use serde_json::{Value, json};

use crate::formats::{Said, respond};
use crate::mock::{Mock, openai};
use crate::production::sorting_with;
use crate::{Sorter, Ticket, VALID, cause, expected, ticket, triage};

/// With four tokens to the sentence.
pub(crate) fn long_ticket(tokens: usize) -> Ticket {
    Ticket { text: "The printer jams. ".repeat(tokens / 4) }
}

fn windows(mock: &Mock) -> Vec<Option<u64>> {
    mock.requests().iter().map(|request| request.body["options"]["num_ctx"].as_u64()).collect()
}

#[tokio::test]
async fn the_window_fits_the_prompt_and_does_not_shrink() {
    let mock = Mock::replying(&[VALID]).await;
    let flock = sorting_with(mock.llm("ollama/m")).await;
    for ticket in [ticket(), long_ticket(9000), ticket()] {
        flock.invoke(Sorter, ticket).await.unwrap();
    }
    assert_eq!(windows(&mock), [None, Some(16_384), Some(16_384)]);
}

#[tokio::test]
async fn the_window_grows_twice_for_a_prompt_and_once_for_a_reply() {
    let too_long = || Mock::sending(400, json!({ "error": "the input length exceeds the context length" }));
    let mock = too_long().await;
    let llm = mock.llm("ollama/m");
    for _ in 0..2 {
        assert!(triage(llm.clone()).await.unwrap_err().to_string().contains("exceeds the context length"));
    }
    assert_eq!(windows(&mock), [None, Some(8192), Some(16_384)].repeat(2));

    let mock = too_long().await;
    triage(mock.llm("ollama/m").extra_body(json!({ "options": { "num_ctx": 512 } }))).await.unwrap_err();
    assert_eq!(windows(&mock), [Some(512)]);

    let mock = Mock::sending(200, json!({ "message": { "content": "{" }, "done_reason": "length" })).await;
    assert!(matches!(cause(&triage(mock.llm("ollama/m")).await.unwrap_err()), LlmError::CutOff { .. }));
    assert_eq!(windows(&mock), [None, Some(16_384)]);

    let filled = json!({ "message": {}, "done_reason": "length", "prompt_eval_count": 200, "eval_count": 32_568 });
    let mock = Mock::sending(200, filled).await;
    triage(mock.llm("ollama/m")).await.unwrap_err();
    assert_eq!(windows(&mock), [None, Some(65_536)]);
}

#[tokio::test]
async fn a_server_that_has_only_openais_api_gets_that_from_then_on() {
    let not_found =
        Mock::refusing(VALID, |it| (it.uri == "/api/chat").then(|| (404, json!({ "detail": "Not Found" }))));
    let alias = Mock::new(|request, n| match n {
        0 => Json(openai("Not held to a schema", "stop")).into_response(),
        _ => respond(request, &Said::text(VALID)),
    });
    for (mock, stream) in [(not_found.await, false), (alias.await, true)] {
        let llm = mock.llm("ollama/m").base_url(format!("{}/v1", mock.url)).stream(stream);
        for _ in 0..2 {
            assert_eq!(triage(llm.clone()).await.unwrap(), expected());
        }
        let uris: Vec<_> = mock.requests().into_iter().map(|request| request.uri).collect();
        assert_eq!(uris, ["/api/chat", "/v1/chat/completions", "/v1/chat/completions"]);
    }
}

#[tokio::test]
async fn any_server_that_counts_far_less_than_was_sent_has_cut_the_prompt() {
    let sort = async |text: String, counted: u64| {
        let mut reply: Value = openai(VALID, "stop");
        reply["usage"] = json!({ "prompt_tokens": counted, "completion_tokens": 9 });
        sorting_with(Mock::sending(200, reply).await.llm("openai/m")).await.invoke(Sorter, Ticket { text }).await
    };
    for text in [long_ticket(9000).text, "打印机卡纸了。".repeat(4000)] {
        let error = sort(text, 4096).await.unwrap_err();
        assert!(matches!(cause(&error), LlmError::PromptCut { counted: 4096, .. }), "{error}");
    }
    // A tokenizer has single tokens for long runs of these.
    let table = format!("| a |{}|\n{}\n", " ".repeat(200), "-".repeat(200)).repeat(200);
    for (text, counted) in [(long_ticket(9000).text, 9000), (table, 2000), (long_ticket(9000).text, 10)] {
        assert_eq!(sort(text, counted).await.unwrap(), expected());
    }
}

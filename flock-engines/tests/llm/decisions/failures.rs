//! Refusals, answers that make no sense, and errors that echo the request.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use flock_engines::LlmError;
use serde_json::json;

use super::{Facts, PROVIDERS, Route, Severity, Urgent, judged_by, only, route};
use crate::cause;
use crate::mock::{KEY, Mock};

#[tokio::test]
async fn a_refused_question_is_unsure_and_the_others_keep_their_answers() {
    let refusal = |name: &str| json!({ "type": "refusal", "name": name });
    let yes = |name: &str| json!({ "type": "predicate", "name": name, "probability": 0.9 });
    let answers =
        [refusal("Route"), yes("Urgent"), refusal("Severity"), yes("Facts_device"), refusal("Facts_order_number")];
    let flock = judged_by(Mock::sending(200, json!({ "answers": answers })).await.llm("openai/m")).await;
    let (route, urgent) = (only::<Route>(&flock).await, only::<Urgent>(&flock).await);
    assert!(route.is_refused() && route.is(Route::UNSURE), "{route}");
    assert!(!urgent.is_refused() && urgent.is(Urgent::YES), "{urgent}");
    assert_eq!(only::<Severity>(&flock).await.score(), None);
    let facts = only::<Facts>(&flock).await;
    assert!(facts.is_refused() && facts.is(Facts::UNSURE) && facts.is(Facts::Device), "{facts:?}");
}

#[tokio::test]
async fn a_content_filter_refuses_every_question() {
    let mock = Mock::sending(400, json!({ "error": { "code": "content_filter", "message": "filtered" } })).await;
    let flock = judged_by(mock.llm("azure/m")).await;
    assert!(only::<Route>(&flock).await.is_refused() && only::<Facts>(&flock).await.is_refused());
    assert_eq!(mock.requests().len(), 1);
}

#[tokio::test]
async fn an_invalid_answer_names_its_fault_and_is_neither_quoted_nor_cached() {
    let choice = |probabilities| json!({ "Route": { "type": "choice", "probabilities": probabilities } });
    let twice = json!([
        { "value": "billing", "probability": 0.4 },
        { "value": "billing", "probability": 0.4 },
        { "value": "tech_support", "probability": 0.2 },
    ]);
    for (model, answers, expected) in [
        ("jev/m", json!({}), "is missing"),
        ("jev/m", json!("printer"), "is missing"),
        ("jev/m", json!({ "Route": { "type": "noul", "noul": 0.5 } }), "of another type"),
        ("jev/m", choice(json!({ "billing": 1.0 })), "lacks the option `tech_support`"),
        ("jev/m", choice(json!({ "billing": 0.5, "tech_support": 0.4, "printer": 0.1 })), "an unknown or repeated"),
        ("jev/m", choice(json!({ "billing": 1.5, "tech_support": 0.0 })), "no probability from 0 to 1"),
        ("jev/m", choice(json!({ "billing": "printer", "tech_support": 0.0 })), "no probability from 0 to 1"),
        ("jev/m", choice(json!({ "billing": 0, "tech_support": 0 })), "every option the probability 0"),
        ("openai/m", json!([null, 7]), "is missing"),
        ("openai/m", json!([{ "type": "choice", "name": "Route", "probabilities": twice }]), "an unknown or repeated"),
    ] {
        let mock = Mock::sending(200, json!({ "answers": answers })).await;
        let llm = mock.llm(model).cache(10);
        for requests in 1..=2 {
            let error = route(llm.clone()).await.unwrap_err();
            let LlmError::InvalidReply { fault, .. } = cause(&error) else { panic!("{error}") };
            assert!(fault.starts_with("the answer to Route") && fault.contains(expected), "{error}");
            assert!(!format!("{error:?} {:?}", cause(&error)).contains("printer"), "{error}");
            assert_eq!(mock.requests().len(), requests);
        }
    }
}

#[tokio::test]
async fn no_error_holds_the_input_or_the_key_that_a_server_echoes() {
    for model in PROVIDERS {
        for status in [200, 400, 401, 422, 500] {
            let mock = Mock::new(move |request, n| {
                let echo = format!("{} {KEY}", request.body);
                let body = match n {
                    0 => echo,
                    1 => json!({ "error": { "message": echo, "code": echo, "param": KEY } }).to_string(),
                    _ => {
                        json!({ "detail": [{ "loc": [echo], "msg": echo, "input": echo, "type": "bad" }] }).to_string()
                    }
                };
                (StatusCode::from_u16(status).unwrap(), body).into_response()
            });
            let mock = mock.await;
            for _ in 0..3 {
                let error = route(mock.llm(model).max_retries(0)).await.unwrap_err();
                assert!(matches!(cause(&error), LlmError::Http { status: sent, .. } if *sent == status), "{error}");
                let shown = format!("{error} {error:?} {:?}", cause(&error));
                assert!(!shown.contains("printer") && !shown.contains(KEY), "{shown}");
            }
        }
    }
}

#[tokio::test]
async fn an_error_keeps_its_codes_and_only_a_passing_one_is_retried() {
    let detail = json!([{ "loc": ["body", "questions", "Route", 0], "msg": "too long", "type": "string_too_long" }]);
    let too_long = json!({ "code": "context_length_exceeded", "type": "invalid_request_error", "param": "input[1]" });
    for (model, status, body, expected) in [
        ("jev/m", 422, json!({ "detail": detail }), "string_too_long at body.questions.Route.0"),
        ("openai/m", 400, json!({ "error": too_long }), "context_length_exceeded; invalid_request_error; input[1]"),
        ("openai/m", 429, json!({ "error": { "code": "insufficient_quota" } }), "insufficient_quota"),
        ("clef/m", 501, json!({}), "makes no decisions, or takes no images"),
        ("jev/m", 200, json!({ "answers": " ".repeat(9 << 20) }), "more than 8 MB"),
    ] {
        let mock = Mock::sending(status, body).await;
        let error = route(mock.llm(model)).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(mock.requests().len(), 1);
    }
}

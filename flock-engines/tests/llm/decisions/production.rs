//! Decisions have the retries, limiter, budgets, fallbacks, tokens and cache of every other request.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use flock_core::{BoxError, Budget, FailureKind, Flock, Visibility, agent};
use flock_engines::{Api, Llm, LlmError};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::Instant;

use super::{Route, Router, Urgent, answering, deciding, route, routing_with};
use crate::mock::Mock;
use crate::{Ticket, cause, ticket};

#[tokio::test]
async fn overloads_are_retried_and_not_billed() {
    let mock = Mock::new(|request, n| match n {
        0 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after-ms", "1")]).into_response(),
        1 => (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "0")]).into_response(),
        _ => answering(request, |_| 0.5),
    });
    let mock = mock.await;
    let flock = routing_with(mock.llm("jev/m")).await.unwrap();
    assert!(flock.invoke(Router, ticket()).await.unwrap().is(Route::TechSupport));
    assert_eq!((mock.requests().len(), flock.usage().calls(), flock.usage().output_tokens()), (3, 1, Some(2)));
}

#[tokio::test(start_paused = true)]
async fn a_request_times_out_and_the_next_waits_for_the_limit_a_minute() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let llm = Llm::new("clef/paced").base_url(format!("http://{}", silent.local_addr().unwrap()));
    let start = Instant::now();
    let error = route(llm.timeout(Duration::from_secs(5)).requests_per_minute(1).max_retries(1)).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::Timeout { .. }), "{error}");
    assert_eq!(start.elapsed().as_secs(), 65);
}

#[tokio::test]
async fn an_outage_turns_to_a_fallback_of_another_protocol() {
    let (down, spare) = (Mock::sending(500, json!({})).await, deciding(|_| 0.5).await);
    let decision = route(down.llm("jev/m").max_retries(0).fallback(spare.llm("openai/spare"))).await.unwrap();
    assert_eq!((decision.is(Route::TechSupport), decision.model()), (true, Some("openai/spare")));
    assert_eq!((&*down.only_request().uri, &*spare.only_request().uri), ("/v1/systemone", "/decisions"));
}

#[tokio::test]
async fn a_budget_stops_decisions_and_wants_their_price() {
    let mock = deciding(|_| 0.5).await;
    let within = |budget| Flock::builder().agent(Router).decision_model(mock.llm("jev/m")).budget(budget).build();
    let flock = within(Budget::new().tokens(40)).await.unwrap();
    flock.invoke(Router, ticket()).await.unwrap();
    let flock_core::Error::Invoke(failure) = flock.invoke(Router, ticket()).await.unwrap_err() else { panic!() };
    assert_eq!((failure.kind(), mock.requests().len()), (FailureKind::Budget, 1));

    let error = within(Budget::new().cost(1.0)).await.unwrap_err();
    assert!(error.to_string().contains("`jev/m` has no price"), "{error}");
}

#[tokio::test]
async fn a_deployment_of_any_name_can_take_openais_protocol_and_an_extra_body() {
    let mock = deciding(|_| 0.5).await;
    route(mock.llm("azure/triage").api(Api::Decisions).extra_body(json!({ "user": "shop" }))).await.unwrap();
    let request = mock.only_request();
    assert_eq!((&*request.uri, &request.body["user"]), ("/openai/v1/decisions", &json!("shop")));
}

#[tokio::test]
async fn azure_takes_a_token_and_clef_needs_no_key() {
    let mock = deciding(|_| 0.5).await;
    let source = || std::future::ready(Ok::<_, BoxError>("entra".to_owned()));
    route(Llm::new("azure/m").base_url(format!("{}/openai/v1", mock.url)).token_source(source)).await.unwrap();
    route(Llm::new("clef/m").base_url(&mock.url)).await.unwrap();
    let [azure, clef] = mock.requests().try_into().unwrap();
    assert_eq!(azure.uri, "/providers/microsoft/v1/systemone");
    assert_eq!(azure.headers["authorization"], "Bearer entra");
    assert!(!azure.headers.contains_key("api-key") && !clef.headers.contains_key("authorization"));
}

#[tokio::test]
async fn the_cache_answers_only_the_same_questions_of_the_same_tenant() {
    #[agent(consumes(Ticket), decides(Route), per_tenant)]
    struct Shared;

    let mock = deciding(|_| 0.5).await;
    let flock = Flock::builder().agent(Shared).decision_model(mock.llm("jev/m").cache(10)).build().await.unwrap();
    for (tenant, text, requests) in [("acme", "a", 1), ("acme", "a", 1), ("initech", "a", 2), ("acme", "b", 3)] {
        flock.publish(Ticket { text: text.into() }).visibility(Visibility::tenant(tenant)).await.unwrap();
        flock.run_until_idle().await.unwrap();
        assert_eq!(mock.requests().len(), requests);
    }
    let decisions = flock.get_by_type::<flock_core::Decision<Route>>().await.unwrap();
    assert_eq!(decisions.iter().filter(|decision| decision.is(Route::TechSupport)).count(), 4);
}

#[tokio::test]
async fn an_unsure_question_alone_is_escalated_and_its_model_needs_a_price() {
    #[agent(consumes(Ticket), decides(Route, Urgent, threshold = 0.8, escalate = "jev/large"))]
    struct Careful;

    let (small, large) = (deciding(|_| 0.5).await, deciding(|_| 0.95).await);
    let builder =
        || Flock::builder().agent(Careful).decision_model(small.llm("openai/m")).escalation_model(large.llm("jev/m"));
    let flock = builder().build().await.unwrap();
    let (route, urgent) = flock.invoke(Careful, ticket()).await.unwrap();
    assert_eq!((route.model(), urgent.model(), urgent.is(Urgent::YES)), (Some("openai/m"), Some("jev/large"), true));
    assert_eq!(Vec::from_iter(large.only_request().body["questions"].as_object().unwrap().keys()), ["Urgent"]);
    assert_eq!(flock.usage().input_tokens(), Some(80));

    let error = builder().budget(Budget::new().cost(1.0)).build().await.unwrap_err().to_string();
    assert!(error.contains("`jev/large` has no price"), "{error}");
}

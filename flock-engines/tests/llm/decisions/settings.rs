//! What `build()` refuses of a decision model, and which model an agent gets.

use flock_core::{Decision, Flock, agent};
use flock_engines::Llm;

use super::{Route, Router, deciding, routing_with};
use crate::{Sorter, Ticket, Triage, ticket};

#[tokio::test]
async fn build_refuses_what_means_nothing_to_a_decision_model() {
    let keyed = |model: &str| Llm::new(model).api_key("key");
    for (llm, reason) in [
        (keyed("jev/m").temperature(0.0), "remove `temperature`"),
        (keyed("openai/m").max_tokens(5).reasoning(true), "remove `max_tokens`, `reasoning`"),
        (keyed("clef/m").stream(true), "remove `stream`"),
        (keyed("clef/m").max_reasks(2).max_tool_turns(10), "remove `max_reasks`, `max_tool_turns`"),
        (keyed("jev/m").fallback(keyed("openai/m").temperature(0.0)), "remove `temperature`"),
        (keyed("anthropic/m"), "its provider makes no decisions"),
        (keyed("jev/m").fallback(keyed("ollama/m")), "its provider makes no decisions"),
    ] {
        let error = routing_with(llm).await.unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn build_refuses_a_decision_model_for_an_agent_that_writes() {
    let error = Flock::builder().agent(Sorter).engine(Llm::new("clef/m")).build().await.unwrap_err();
    assert!(error.to_string().contains("it only makes decisions"), "{error}");
}

#[tokio::test]
async fn build_refuses_an_agent_that_wants_more_than_decisions() {
    #[agent(consumes(Ticket), publishes(Decision<Route>, Triage))]
    struct Greedy;
    #[agent(consumes(Ticket), publishes(Decision<Route>), temperature = 0.5)]
    struct Warm;

    let builder = || Flock::builder().engine(Llm::new("clef/m")).decision_model(Llm::new("clef/m"));
    let error = builder().agent(Greedy).build().await.unwrap_err();
    assert!(error.to_string().contains("move desk.Triage from `greedy`"), "{error}");
    let error = builder().agent(Warm).build().await.unwrap_err();
    assert!(error.to_string().contains("`warm` only makes decisions and writes no text, so remove `temp"), "{error}");
}

#[tokio::test]
async fn an_agents_model_of_the_same_provider_shares_the_url_and_key() {
    #[agent(consumes(Ticket), decides(Route), model = "jev/small")]
    struct Thrifty;

    let mock = deciding(|_| 0.5).await;
    let flock = Flock::builder().agent(Router).decision_model(mock.llm("jev/large")).build().await.unwrap();
    assert_eq!(flock.invoke(Thrifty, ticket()).await.unwrap().model(), Some("jev/small"));
    assert_eq!(mock.only_request().body["model"], "small");
}

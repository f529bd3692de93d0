//! What `build()` refuses, and whose settings an agent's own model gets.

use flock_core::{Flock, agent};
use flock_engines::Llm;

use crate::mock::Mock;
use crate::{Sorter, Ticket, Triage, VALID, expected, ticket};

#[agent(consumes(Ticket), publishes(Triage), model = "openai/small")]
struct Thrifty;

#[agent(consumes(Ticket), publishes(Triage), model = "heabsy/m")]
struct Foreigner;

#[tokio::test]
async fn build_refuses_what_cannot_work() {
    for (llm, reason) in [
        (Llm::new("gpt-4.1"), "write it as `provider/model`"),
        (Llm::new("openai/"), "write it as `provider/model`"),
        (Llm::new("opnai/gpt-4.1"), "the provider \"opnai\" is unknown"),
        (Llm::new("gemini/m?alt=sse"), "must not hold"),
        (Llm::new("openai/m").base_url("localhost:8080"), "the `base_url` is not a URL"),
        (Llm::new("openai/m").api_key(""), "the `api_key` is empty"),
        (Llm::new("ollama/m").max_tokens(0), "`max_tokens`"),
        (Llm::new("ollama/m").temperature(f64::NAN), "`temperature`"),
        (Llm::new("local/a/b").api_key("key"), "remove `base_url`, `api_key`"),
        #[cfg(not(feature = "local"))]
        (Llm::new("local/a/b"), "`--features local`"),
        #[cfg(feature = "local")]
        (Llm::new("local/./no/such/folder"), "neither a folder nor"),
    ] {
        let error = Flock::builder().agent(Sorter).engine(llm).build().await.err().unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn an_agents_model_of_the_same_provider_shares_the_url_and_key() {
    let mock = Mock::replying(&[VALID]).await;
    let flock = Flock::builder().agent(Sorter).engine(mock.llm("openai/large")).build().await.unwrap();
    let triage: Triage = flock.invoke(Thrifty, ticket()).await.unwrap();
    assert_eq!((triage, &mock.only_request().body["model"]), (expected(), &"small".into()));
}

#[tokio::test]
async fn another_provider_does_not_get_the_key() {
    let mock = Mock::replying(&[VALID]).await;
    let error = Flock::builder().agent(Foreigner).engine(mock.llm("openai/large")).build().await.err().unwrap();
    assert!(error.to_string().contains("set HEABSY_API_KEY"), "{error}");
}

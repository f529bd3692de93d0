//! What is marked for a provider's prompt cache.

use flock_core::{AgentComponent, BoxError, Ctx, Flock, Price, agent};
use flock_engines::Llm;
use serde_json::Value;

use crate::formats::{MODELS, Said};
use crate::history::{asking_for, serve};
use crate::mock::Mock;
use crate::{Ticket, Triage, VALID, ticket};

pub(crate) const MARKED: [&str; 4] =
    ["anthropic/claude-sonnet-4-6", "vertex/claude-opus-5", "open_router/anthropic/claude-opus-5", "openai/gpt-5.6"];

/// The objects that carry a mark, as text.
pub(crate) fn marked(json: &Value) -> Vec<String> {
    match json {
        Value::Object(fields)
            if fields.contains_key("cache_control") || fields.contains_key("prompt_cache_breakpoint") =>
        {
            vec![json.to_string()]
        }
        Value::Object(fields) => fields.values().flat_map(marked).collect(),
        Value::Array(items) => items.iter().flat_map(marked).collect(),
        _ => Vec::new(),
    }
}

pub(crate) struct RunNumber;

impl AgentComponent for RunNumber {
    async fn pre_evaluate(&self, ctx: &Ctx, instructions: &mut Vec<String>) -> Result<(), BoxError> {
        instructions.push(format!("This is run {}.", ctx.run_id()));
        Ok(())
    }
}

#[agent(consumes(Ticket), publishes(Triage), components(RunNumber))]
struct Numbered;

async fn sort_twice(llm: Llm) -> Flock {
    let flock = Flock::builder().engine(llm).build().await.unwrap();
    flock.invoke(Numbered, ticket()).await.unwrap();
    flock.invoke(Numbered, Ticket { text: "Other".into() }).await.unwrap();
    flock
}

#[tokio::test]
async fn the_mark_ends_what_is_the_same_in_every_run_and_that_includes_the_output() {
    for model in MARKED {
        let mock = Mock::replying(&[VALID]).await;
        sort_twice(mock.llm(model)).await;
        let [first, second] = mock.requests().try_into().unwrap();
        let [stable] = marked(&first.body).try_into().unwrap();
        assert!(stable.contains("# Output: desk.Triage") && first.body.to_string().contains("This is run"), "{model}");
        assert_eq!(marked(&second.body), [stable], "{model}");

        let mock = Mock::replying(&[VALID]).await;
        sort_twice(mock.llm(model).prompt_caching(false)).await;
        assert_eq!(marked(&mock.requests()[0].body), [""; 0], "{model}");
    }
}

#[tokio::test]
async fn with_tools_the_conversation_so_far_is_cached_too() {
    for model in MARKED {
        let mock = Mock::saying([asking_for("tea"), asking_for("rice"), Said::text(VALID)]).await;
        serve(mock.llm(model)).await.unwrap();
        let last = &mock.requests()[2].body;
        match &marked(last)[..] {
            [_, end] => assert!(end.contains("42 of rice"), "{model}: {end}"),
            _ => assert_eq!(last["prompt_cache_options"]["mode"], "implicit", "{model}"),
        }
    }
}

#[tokio::test]
async fn cached_tokens_are_counted_and_priced_in_every_format() {
    for model in MODELS.into_iter().chain(["bedrock_api/m"]) {
        let (mock, price) = (Mock::replying(&[VALID]).await, Price::per_million_tokens(1000.0, 2000.0).cached(100.0));
        let flock = Flock::builder().engine(mock.llm(model)).price(model, price).build().await.unwrap();
        flock.invoke(Numbered, ticket()).await.unwrap();
        // Anthropic has also written 10 tokens to its cache.
        let cost = if model.starts_with("anthropic") { "0.0885" } else { "0.0860" };
        assert_eq!(
            flock.usage().to_string(),
            format!("1 model call, 100 tokens in (60 cached) and 20 out, cost {cost}")
        );
    }
}

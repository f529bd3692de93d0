//! The smallest real model. It shows that the plumbing holds, not that the answers are good.

use std::collections::BTreeMap;

use flock_core::{Event, Flock, agent, flock_type};
use flock_engines::{Api, Llm, LlmError};

use crate::formats::Said;
use crate::history::{oddities, serve};
use crate::mock::Mock;
use crate::ollama::long_ticket;
use crate::production::sorting_with;
use crate::{Sorter, Ticket, Triage, VALID, cause, ticket, triage};

#[flock_type]
enum Mood {
    /// Not upset.
    Calm,
    /// Upset.
    Angry,
}

#[flock_type]
struct Part {
    #[flock(pattern = r"^[A-Z]{2}-\d{3}$")]
    code: String,
    #[flock(length(max = 1))]
    stock: BTreeMap<Shelf, bool>,
    size: Option<(u8, bool)>,
}

#[flock_type]
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Shelf {
    Front,
}

/// Orders spare parts.
#[agent(consumes(Ticket), publishes(Mood), publishes(Part, fan_out = 2))]
struct Buyer;

async fn gives_valid_outputs(llm: Llm) {
    let flock =
        Flock::builder().agent(Sorter).agent(Buyer).engine(llm.temperature(0.0).stream(true)).build().await.unwrap();
    let mut events = flock.events();
    flock.publish(ticket()).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert!((1..=5).contains(&flock.get_by_type::<Triage>().await.unwrap()[0].urgency));
    assert_eq!(flock.get_by_type::<Mood>().await.unwrap().len(), 1);
    let parts = flock.get_by_type::<Part>().await.unwrap();
    assert_eq!(parts.iter().map(|part| part.code.len()).collect::<Vec<_>>(), [6, 6]);
    assert!(flock.usage().output_tokens().is_some_and(|tokens| tokens > 20), "{}", flock.usage());
    drop(flock);
    while !matches!(events.next().await.expect("no token was streamed"), Event::Token { .. }) {}
}

fn ollama_url() -> String {
    std::env::var("FLOCK_TEST_OLLAMA_URL").expect("scripts/test-services sets this")
}

fn ollama(model: &str) -> Llm {
    Llm::new(model).base_url(ollama_url())
}

#[tokio::test]
#[ignore = "needs the Ollama server that scripts/test-services starts"]
async fn ollama_gives_valid_outputs() {
    gives_valid_outputs(ollama("ollama/smollm2-test").max_tokens(400)).await;
}

#[tokio::test]
#[ignore = "needs the Ollama server that scripts/test-services starts"]
async fn ollama_reports_a_cut_off_and_an_unknown_model() {
    let error = triage(ollama("openai/smollm2-test").api_key("unused").max_tokens(3)).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::CutOff { limit: Some(3), .. }), "{error}");
    let error = triage(ollama("ollama/no-such-model")).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::Http { status: 404, .. }), "{error}");
}

#[tokio::test]
#[ignore = "needs the Ollama server that scripts/test-services starts"]
async fn ollama_reads_all_of_a_prompt_beyond_its_default_window_or_refuses_it() {
    let flock = sorting_with(ollama("ollama/smollm2-test").temperature(0.0)).await;
    // The model's own window is 8,192.
    let error = flock.invoke(Sorter, long_ticket(9000)).await.unwrap_err();
    assert!(error.to_string().contains("exceeds the context length") && flock.usage().calls() == 0, "{error}");
    flock.invoke(Sorter, long_ticket(4100)).await.unwrap();
    assert!(flock.usage().input_tokens() > Some(4200), "{}", flock.usage());
}

#[tokio::test]
#[ignore = "needs the Ollama server that scripts/test-services starts"]
async fn a_prompt_that_ollamas_compatible_route_cuts_is_an_error() {
    let cutting = sorting_with(ollama("openai/smollm2-narrow").api_key("unused").max_tokens(60)).await;
    let error = cutting.invoke(Sorter, long_ticket(1000)).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::PromptCut { counted: ..=512, .. }), "{error}");

    let growing = sorting_with(ollama("ollama/smollm2-narrow").temperature(0.0)).await;
    growing.invoke(Sorter, long_ticket(500)).await.unwrap();
    assert!(growing.usage().input_tokens() > Some(512), "{}", growing.usage());
}

#[tokio::test]
#[ignore = "needs the Ollama server that scripts/test-services starts"]
async fn ollamas_copies_of_the_other_apis_are_understood_whole_and_streamed() {
    for stream in [false, true] {
        for api in [Api::ChatCompletions, Api::Responses] {
            let llm = ollama("openai/smollm2-test").api_key("unused").api(api).temperature(0.0).stream(stream);
            let flock = sorting_with(llm).await;
            flock.invoke(Sorter, ticket()).await.unwrap();
            assert!(flock.usage().input_tokens() > Some(100), "{api:?}: {}", flock.usage());
        }
        // This route holds the model to no schema.
        let error = triage(ollama("anthropic/smollm2-test").api_key("unused").max_tokens(3).stream(stream)).await;
        assert!(
            matches!(cause(&error.unwrap_err()), LlmError::CutOff { partial_reply, .. } if !partial_reply.is_empty())
        );
    }
}

/// No model that is small enough calls a tool, so a mock makes the calls and Ollama is shown the request after them.
#[tokio::test]
#[ignore = "needs the Ollama server that scripts/test-services starts"]
async fn ollama_puts_tools_calls_and_results_into_its_prompt() {
    let mock = Mock::saying([oddities(), Said::text(VALID)]).await;
    serve(mock.llm("ollama/smollm2-tools")).await.unwrap();
    let mut body = mock.requests()[1].body.clone();
    body["_debug_render_only"] = true.into();
    let url = ollama_url().replace("/v1", "/api/chat");
    let client = flock_net::http_client(&url.parse().unwrap(), &[]).unwrap().build().unwrap();
    let rendered =
        client.post(url).body(body.to_string()).send().await.unwrap().text().await.unwrap().replace('\\', "");
    for part in ["Gives the stock", r#"stock {"product":"tea"}"#, "42 of tea"] {
        assert!(rendered.contains(part), "{rendered} lacks {part}");
    }
}

#[cfg(feature = "local")]
#[tokio::test]
#[ignore = "downloads a model of 270 MB"]
async fn the_embedded_model_gives_valid_outputs() {
    gives_valid_outputs(Llm::new("local/HuggingFaceTB/SmolLM2-135M-Instruct")).await;
}

#[cfg(feature = "local")]
#[tokio::test]
#[ignore = "downloads a model of 720 MB"]
async fn the_embedded_model_answers_each_input_of_a_batch() {
    #[flock_type]
    struct Place {
        /// The city that the ticket names.
        #[flock(length(max = 12))]
        city: String,
    }

    #[agent(consumes(Ticket, batch(size = 3)), publishes(Place, fan_out = each))]
    struct Locator;

    let cities = ["Oslo", "Lima", "Cairo"];
    let tickets = cities.map(|city| Ticket { text: format!("The office in {city} has no heating.") });
    let model = Llm::new("local/HuggingFaceTB/SmolLM2-360M-Instruct");
    let flock = Flock::builder().agent(Locator).engine(model).build().await.unwrap();
    let places = flock.invoke(Locator, tickets.to_vec()).await.unwrap();
    assert_eq!(places.iter().map(|place| &*place.city).collect::<Vec<_>>(), cities);
}

#[cfg(feature = "local")]
#[tokio::test]
#[ignore = "downloads a model of 720 MB"]
async fn the_embedded_model_calls_a_tool_and_uses_its_result() {
    #[flock_type]
    struct Weather {
        #[flock(range(min = 0, max = 99))]
        degrees: u8,
    }

    /// Gives the temperature in a city.
    #[flock_core::flock_tool]
    async fn thermometer(#[flock(length(max = 20))] city: &str) -> String {
        format!("It is 37 degrees in {city}.")
    }

    #[agent(consumes(Ticket), publishes(Weather), tools(thermometer))]
    struct Forecaster;

    let flock = Flock::builder().engine(Llm::new("local/HuggingFaceTB/SmolLM2-360M-Instruct")).build().await.unwrap();
    assert_eq!(flock.invoke(Forecaster, Ticket { text: "How warm is Oslo?".into() }).await.unwrap().degrees, 37);
}

#[cfg(feature = "local")]
#[tokio::test]
#[ignore = "downloads a model of 720 MB"]
async fn the_embedded_model_decides_every_kind_of_question_in_one_call() {
    /// What is it about?
    #[flock_core::decision]
    enum Topic {
        /// Cakes, soups and recipes.
        Food,
        /// Trains, planes and hotels.
        Travel,
        /// Insurance for a journey.
        TravelInsurance,
    }

    /// Is it a question?
    #[flock_core::decision]
    struct Asks;

    /// Does it mention this?
    #[flock_core::decision(checklist)]
    enum Mentions {
        Time,
        Price,
    }

    #[agent(consumes(Ticket), decides(Topic, Asks, Mentions))]
    struct Sorter;

    let model = Llm::new("local/HuggingFaceTB/SmolLM2-360M-Instruct").cache(10);
    let flock = Flock::builder().agent(Sorter).decision_model(model).build().await.unwrap();
    let sort = async |text: &str| flock.invoke(Sorter, Ticket { text: text.into() }).await.unwrap();
    let (recipe, asks, mentions) = sort("How long do I bake a chocolate cake?").await;
    let journey = sort("When does the night train to Vienna leave?").await.0;
    assert!(recipe.probability(Topic::Food) > journey.probability(Topic::Food), "{recipe:?} {journey:?}");
    assert!(asks.probability(Asks::YES) > 0.0 && mentions.probability(Mentions::Price) > 0.0);
    assert_eq!(sort("How long do I bake a chocolate cake?").await.0.to_string(), recipe.to_string());
    assert_eq!(flock.usage().calls(), 2);
}

//! `examples`, `instructions` and `check`

mod checks;
mod definitions;
mod examples;

use std::sync::{Arc, Mutex};

use flock::prelude::*;
use flock::testing::Invented;
use flock::{AnyArtifact, Contract, Engine, FlockBuilder};

#[flock_type]
struct Ticket(#[flock(length(min = 1))] String);

#[flock_type]
#[derive(PartialEq)]
struct Quote(String);

fn ticket(text: &str) -> Ticket {
    Ticket(text.into())
}

fn quote(text: &str) -> Quote {
    Quote(text.into())
}

fn is_quoted(quote: &Quote, ticket: &Ticket) -> Result<(), &'static str> {
    if ticket.0.contains(&quote.0) { Ok(()) } else { Err("quote the ticket") }
}

/// The contracts that an engine has been given.
#[derive(Clone, Default)]
struct Asked(Arc<Mutex<Vec<Contract>>>);

impl Asked {
    fn engine(&self) -> impl Engine {
        let asked = self.clone();
        move |request: EngineRequest| {
            asked.0.lock().unwrap().push(request.contract().clone());
            async move { Invented::default().run(request).await }
        }
    }

    /// For each request, its examples as text.
    fn examples(&self) -> Vec<Vec<String>> {
        let show = |side: &[AnyArtifact]| {
            let values = side.iter().map(|value| value.to_json().unwrap());
            Vec::from_iter(values.map(|json| json.get("choice").unwrap_or(&json).to_string().replace('"', "")))
                .join(" ")
        };
        let of = |contract: &Contract| {
            contract.examples().iter().map(|it| format!("{} -> {}", show(it.inputs()), show(it.outputs()))).collect()
        };
        self.0.lock().unwrap().iter().map(of).collect()
    }
}

async fn problems(builder: FlockBuilder) -> Vec<String> {
    match builder.engine(Invented::default()).decision_model(Invented::default()).build().await {
        Err(flock::Error::Build(problems)) => problems,
        other => panic!("the build gave {other:?}"),
    }
}

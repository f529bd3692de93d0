//! Hosted decision models, against a mock of each protocol.

mod examples;
mod failures;
mod production;
mod settings;
mod wire;

use axum::Json;
use axum::response::{IntoResponse, Response};
use flock_core::{Decision, Flock, Question, agent, decision};
use flock_engines::Llm;
use serde_json::{Map, Value, json};

use crate::mock::{Mock, Request};
use crate::{Ticket, ticket};

pub(crate) const PROVIDERS: [&str; 4] = ["jev/m", "clef/m", "azure/m", "openai/m"];

/// Which team?
#[decision]
enum Route {
    /// Money.
    Billing,
    TechSupport,
}

/// Needed today?
#[decision]
pub(crate) struct Urgent;

/// How bad?
#[decision(scale)]
enum Severity {
    Low,
    /// Work has stopped.
    VeryHigh,
}

/// Is it in the ticket?
#[decision(checklist)]
enum Facts {
    /// The name of the device.
    Device,
    OrderNumber,
}

/// Judge as a printer shop would.
#[agent(consumes(Ticket), decides(Route, Urgent, Severity, Facts, threshold = 0.8))]
struct Desk;

#[agent(consumes(Ticket), decides(Route))]
struct Router;

async fn routing_with(llm: Llm) -> flock_core::Result<Flock> {
    Flock::builder().agent(Router).decision_model(llm).build().await
}

async fn route(llm: Llm) -> flock_core::Result<Decision<Route>> {
    routing_with(llm).await?.invoke(Router, ticket()).await
}

/// A flock in which `Desk` has judged one ticket.
async fn judged_by(llm: Llm) -> Flock {
    let flock = Flock::builder().agent(Desk).decision_model(llm).build().await.unwrap();
    flock.publish(ticket()).await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock
}

async fn only<Q: Question>(flock: &Flock) -> Decision<Q> {
    let [decision] = flock.get_by_type::<Decision<Q>>().await.unwrap().try_into().unwrap();
    (*decision).clone()
}

/// A provider that answers each yes or no with `yes(name)`, and gives the second of two options 0.9.
pub(crate) async fn deciding(yes: fn(&str) -> f64) -> Mock {
    Mock::new(move |request, _| answering(request, yes)).await
}

/// Its answers are in the reverse order of the questions.
fn answering(request: &Request, yes: fn(&str) -> f64) -> Response {
    let answers: Value = match &request.body["questions"] {
        Value::Array(questions) => questions.iter().rev().map(|question| of_openai(question, yes)).collect(),
        questions => {
            let questions = questions.as_object().unwrap().iter().rev();
            questions.map(|(name, question)| (name.clone(), of_system_one(question, yes(name)))).collect()
        }
    };
    let usage = json!({ "input_tokens": 40, "output_tokens": 2 });
    Json(json!({ "model": "m-2026", "answers": answers, "usage": usage })).into_response()
}

fn of_system_one(question: &Value, yes: f64) -> Value {
    let options: Vec<&str> = match &question["criteria"] {
        Value::Null => return json!({ "type": "noul", "noul": yes }),
        Value::Object(options) => options.keys().map(String::as_str).collect(),
        _ => vec!["0", "1"],
    };
    let probabilities: Map<_, _> =
        [(options[1].into(), json!(0.9)), (options[0].into(), json!(0.1))].into_iter().collect();
    json!({ "type": question["type"], "probabilities": probabilities, "confidence": 0.5 })
}

fn of_openai(question: &Value, yes: fn(&str) -> f64) -> Value {
    let (kind, name) = (question["type"].as_str().unwrap(), question["name"].as_str().unwrap());
    let entry = |(n, probability): (usize, f64)| match kind {
        "choice" => json!({ "value": question["choices"][n]["value"], "probability": probability }),
        _ => json!({ "value": n, "label": question["levels"][n]["label"], "probability": probability }),
    };
    match kind {
        "predicate" => json!({ "type": kind, "name": name, "probability": yes(name) }),
        _ => {
            json!({ "type": kind, "name": name, "probabilities": ([(1, 0.9), (0, 0.1)].map(entry)), "confidence": 0.5 })
        }
    }
}

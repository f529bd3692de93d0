//! What each protocol sends, and what is made of its answers.

use flock_core::{Decision, Flock, Image, Question, agent, decision, flock_type};
use flock_engines::{Llm, LlmError};
use serde_json::{Value, json};

use super::{Desk, Facts, PROVIDERS, Route, Severity, Urgent, deciding, judged_by, only};
use crate::mock::KEY;
use crate::{Ticket, cause, ticket};

const SUBJECT: &str = "# Input: Ticket\nA message from a customer.\n- text: What the customer wrote.\n\
                       text =\n```\nThe printer says \"jam\".\nPlease help.\n```";

#[tokio::test]
async fn every_provider_answers_all_kinds_of_question_in_one_request() {
    let bearer = format!("Bearer {KEY}");
    for (model, uri, header, secret) in [
        ("jev/m", "/v1/systemone", "authorization", &*bearer),
        ("clef/m", "/v1/systemone", "authorization", &bearer),
        ("azure/m", "/providers/microsoft/v1/systemone", "api-key", KEY),
        ("azure/gpt-6-luna", "/openai/v1/decisions", "api-key", KEY),
        ("openai/m", "/decisions", "authorization", &bearer),
    ] {
        let mock = deciding(|name| if name == "Facts_device" { 0.95 } else { 0.07 }).await;
        let flock = judged_by(mock.llm(model)).await;
        let request = mock.only_request();
        assert_eq!((&*request.uri, request.headers[header].to_str().unwrap()), (uri, secret));

        let route = only::<Route>(&flock).await;
        assert_eq!((route.to_string(), route.model()), ("tech_support (0.90)".into(), Some(model)));
        assert_eq!(route.probability(Route::Billing), 0.1);
        let urgent = only::<Urgent>(&flock).await;
        assert_eq!((urgent.is(Urgent::NO), urgent.probability(Urgent::NO)), (true, 0.93));
        let severity = only::<Severity>(&flock).await;
        assert_eq!((severity.is(Severity::VeryHigh), severity.score()), (true, Some(0.9)));
        let facts = only::<Facts>(&flock).await;
        assert_eq!([Facts::Device, Facts::OrderNumber].map(|item| facts.probability(item)), [0.95, 0.07]);
        assert_eq!(flock.usage().to_string(), "1 model call, 40 tokens in and 2 out");
    }
}

#[tokio::test]
async fn system_one_gets_a_state_and_a_map_of_questions() {
    let mock = deciding(|_| 0.5).await;
    judged_by(mock.llm("jev/jev-latest")).await;
    let ask = |text: &str| format!("Judge as a printer shop would.\n\n{text}");
    let questions = json!({
        "Route": { "type": "choice", "instructions": ask("Which team?"), "criteria": { "billing": "Money.", "tech_support": null } },
        "Urgent": { "type": "noul", "instructions": ask("Needed today?") },
        "Severity": { "type": "score", "instructions": ask("How bad?"), "criteria": ["low", "very high: Work has stopped."] },
        "Facts_device": { "type": "noul", "instructions": ask("Is it in the ticket?\ndevice: The name of the device.") },
        "Facts_order_number": { "type": "noul", "instructions": ask("Is it in the ticket?\norder number") },
    });
    assert_eq!(mock.only_request().body, json!({ "model": "jev-latest", "state": SUBJECT, "questions": questions }));
}

#[tokio::test]
async fn openai_gets_messages_and_a_list_of_questions() {
    let mock = deciding(|_| 0.5).await;
    judged_by(mock.llm("openai/m")).await;
    let input = json!([
        { "role": "developer", "content": "Judge as a printer shop would." },
        { "role": "user", "content": [{ "type": "input_text", "text": SUBJECT }] },
    ]);
    let choices = json!([{ "value": "billing", "description": "Money." }, { "value": "tech_support" }]);
    let levels = json!([{ "label": "low" }, { "label": "very_high", "description": "Work has stopped." }]);
    let questions = json!([
        { "type": "choice", "name": "Route", "instructions": "Which team?", "choices": choices },
        { "type": "predicate", "name": "Urgent", "instructions": "Needed today?" },
        { "type": "score", "name": "Severity", "instructions": "How bad?", "levels": levels },
        { "type": "predicate", "name": "Facts_device", "instructions": "Is it in the ticket?\ndevice: The name of the device." },
        { "type": "predicate", "name": "Facts_order_number", "instructions": "Is it in the ticket?\norder number" },
    ]);
    assert_eq!(mock.only_request().body, json!({ "model": "m", "input": input, "questions": questions }));
}

macro_rules! checklists {
    ($($name:ident)*: $items:tt) => { $(
        /// Does it hold?
        #[decision(checklist)]
        enum $name $items
    )* };
}

checklists!(First Second Third Fourth: {
    I0, I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13, I14, I15, I16, I17, I18, I19, I20, I21, I22, I23, I24,
    I25, I26, I27, I28, I29, I30, I31, I32, I33, I34, I35, I36, I37, I38, I39, I40, I41, I42, I43, I44, I45, I46, I47,
    I48, I49, I50, I51, I52, I53, I54, I55, I56, I57, I58, I59, I60, I61, I62, I63, I64, I65, I66, I67, I68, I69, I70,
    I71, I72, I73, I74, I75, I76, I77, I78, I79, I80, I81, I82, I83, I84, I85, I86, I87, I88, I89, I90, I91, I92, I93,
    I94, I95, I96, I97, I98, I99, I100, I101, I102, I103, I104, I105, I106, I107, I108, I109,
});

#[tokio::test]
async fn long_checklists_are_split_only_where_the_provider_has_a_limit() {
    #[agent(consumes(Ticket), decides(First, Second, Third, Fourth))]
    struct Auditor;

    async fn probabilities<Q: Question>(flock: &Flock) -> Vec<f64> {
        let decision = json!(only::<Q>(flock).await);
        (0..110).map(|n| decision["probabilities"][format!("i{n}")].as_f64().unwrap()).collect()
    }

    for (model, expected) in [("jev/m", vec![440]), ("openai/m", vec![40, 400])] {
        let mock = deciding(|name| {
            let (list, n) = name.split_once("_i").unwrap();
            n.parse::<f64>().unwrap() / if list == "Fourth" { 200.0 } else { 400.0 }
        });
        let mock = mock.await;
        let flock = Flock::builder().agent(Auditor).decision_model(mock.llm(model)).build().await.unwrap();
        flock.publish(ticket()).await.unwrap();
        flock.run_until_idle().await.unwrap();
        let count =
            |questions: &Value| questions.as_array().map_or_else(|| questions.as_object().unwrap().len(), Vec::len);
        let mut sizes: Vec<_> = mock.requests().iter().map(|request| count(&request.body["questions"])).collect();
        sizes.sort_unstable();
        assert_eq!(sizes, expected);
        let rising = |to: f64| (0..110).map(|n| f64::from(n) / to).collect::<Vec<_>>();
        assert_eq!(probabilities::<First>(&flock).await, rising(400.0));
        assert_eq!(probabilities::<Fourth>(&flock).await, rising(200.0));
    }
}

#[flock_type]
struct Photo {
    picture: Image,
}

#[agent(consumes(Photo), decides(Urgent))]
struct Looker;

fn png() -> Image {
    Image::from_bytes(*b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").unwrap()
}

async fn look(llm: Llm, picture: Image) -> flock_core::Result<Decision<Urgent>> {
    Flock::builder().agent(Looker).decision_model(llm).build().await?.invoke(Looker, Photo { picture }).await
}

#[tokio::test]
async fn an_image_is_sent_once_in_the_form_of_its_provider() {
    let sent_to = async |model| {
        let mock = deciding(|_| 0.9).await;
        assert!(look(mock.llm(model), png()).await.unwrap().is(Urgent::YES));
        let body = mock.only_request().body;
        assert_eq!(body.to_string().matches(&png().to_base64()).count(), 1, "{body}");
        body
    };
    assert_eq!(sent_to("clef/m").await["images"], json!([png()]));
    assert_eq!(
        sent_to("openai/m").await["input"][0]["content"][0],
        json!({ "type": "input_image", "image_url": png() })
    );

    let body = sent_to("jev/m").await;
    let (placeholder, asset) = body["assets"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(*asset, json!({ "type": "image", "format": "png", "data_base64": png().to_base64() }));
    assert_eq!(body["state"].as_str().unwrap().matches(placeholder).count(), 1, "{body}");
}

#[tokio::test]
async fn an_image_that_the_provider_cannot_read_is_refused_before_any_request() {
    let gif = Image::from_bytes(*b"GIF89a\x01\0\x01\0").unwrap();
    for (model, picture, why) in [("azure/m", png(), "it reads only text"), ("jev/m", gif, "a gif image")] {
        let mock = deciding(|_| 0.9).await;
        let error = look(mock.llm(model), picture).await.unwrap_err();
        assert!(matches!(cause(&error), LlmError::Config { reason, .. } if reason.contains(why)), "{error}");
        assert!(mock.requests().is_empty());
    }
}

#[tokio::test]
async fn the_printed_request_is_the_one_that_is_sent_without_the_data_of_images() {
    for model in PROVIDERS {
        let printed = Flock::builder().decision_model(Llm::new(model)).prompt(Desk, ticket()).await.unwrap();
        let mock = deciding(|_| 0.5).await;
        judged_by(mock.llm(model)).await;
        let request = mock.only_request();
        let endpoint = request.uri.rsplit('/').next().unwrap();
        assert_eq!(printed, format!("model: {model}\n\n--- {endpoint}\n{:#}\n", request.body));
    }
    let builder = Flock::builder().decision_model(Llm::new("clef/m"));
    let printed = builder.prompt(Looker, Photo { picture: png() }).await.unwrap();
    assert!(printed.contains("\"data:image/png;base64,(16 bytes)\""), "{printed}");
}

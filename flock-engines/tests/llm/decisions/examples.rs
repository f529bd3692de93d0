//! Examples in the protocols of decision models.

use flock_core::{Decision, Flock, Image, agent, flock_type};
use flock_engines::Llm;

use super::{Desk, Facts, Route, Severity, Urgent, deciding};
use crate::{Ticket, ticket};

#[tokio::test]
async fn examples_go_into_the_instructions_with_the_answer_to_each_question() {
    let example = "Example 1:\n```\n# Input: Ticket\ntext = \"Order 7 was billed twice\"\n```";
    let answers = [
        ("Route", "billing"),
        ("Urgent", "no"),
        ("Severity", "very_high"),
        ("Facts_device", "no"),
        ("Facts_order_number", "yes"),
    ];
    for model in ["jev/m", "openai/m"] {
        let mock = deciding(|_| 0.9).await;
        let labels = (Route::Billing, false, Severity::VeryHigh, vec![Facts::OrderNumber]);
        let examples = [(Ticket { text: "Order 7 was billed twice".into() }, labels)];
        let builder = Flock::builder().agent(Desk).decision_model(mock.llm(model)).examples(Desk, examples);
        builder.build().await.unwrap().invoke(Desk, ticket()).await.unwrap();
        let body = mock.only_request().body;
        for (name, answer) in answers {
            let told =
                body["questions"][name]["instructions"].as_str().or(body["input"][0]["content"].as_str()).unwrap();
            assert!(told.starts_with("Judge as a printer shop would.\n\n") && told.contains(example), "{told}");
            assert!(told.contains(&format!("\nAnswer to {name}: {answer}")), "{model}: {told}");
        }
        assert!(!format!("{} {}", body["state"], body["input"][1]).contains("Order 7"));
    }
}

#[tokio::test]
async fn an_example_with_an_image_or_without_an_answer_fails_the_build() {
    #[flock_type]
    struct Photo(Image);

    #[agent(consumes(Photo), decides(Urgent))]
    struct Looker;

    let example = (Photo(Image::from_bytes(*b"GIF89a\x01\0\x01\0").unwrap()), true);
    let builder = Flock::builder().agent(Looker).decision_model(Llm::new("jev/m").api_key("key"));
    let error = builder.examples(Looker, [example]).build().await.unwrap_err();
    assert!(error.to_string().contains("an example of `looker` has a file"), "{error}");

    #[agent(consumes(Ticket), publishes(Decision<Urgent>, fan_out = 0..))]
    struct Hesitant;

    let builder = Flock::builder().agent(Hesitant).engine(Llm::new("jev/m").api_key("key"));
    let error = builder.examples(Hesitant, [(ticket(), Vec::new())]).build().await.unwrap_err();
    assert!(error.to_string().contains("must have one answer to each question"), "{error}");
}

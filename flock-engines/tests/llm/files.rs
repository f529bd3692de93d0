//! Images and documents in an agent's inputs.

use flock_core::{Document, Flock, Image, agent, flock_type};
use flock_engines::{Api, Llm, LlmError};
use serde_json::json;

use crate::decisions::Urgent;
use crate::mock::Mock;
use crate::production::sorting_with;
use crate::{Ticket, Triage, VALID, cause, ticket};

#[flock_type]
struct Photo {
    caption: String,
    pictures: Vec<Image>,
}

#[agent(consumes(Photo), publishes(Triage))]
struct Looker;

#[tokio::test]
async fn an_image_goes_as_an_image_and_a_text_that_looks_like_one_as_text() {
    #[agent(consumes(Ticket), publishes(Photo))]
    struct Painter;

    let picture = Image::from_bytes(*b"GIF89a\x01\0\x01\0").unwrap();
    let (data, url) = (picture.to_base64(), json!(picture));
    for (model, at, sent) in [
        ("openai/m", "/messages/1/content/0/image_url/url", url.clone()),
        ("openai/gpt-5.6", "/input/1/content/0/image_url", url.clone()),
        ("ollama/m", "/messages/1/images/0", json!(data)),
        ("anthropic/m", "/messages/0/content/0/source/data", json!(data)),
        ("gemini/m", "/contents/0/parts/0/inline_data/data", json!(data)),
    ] {
        let mock = Mock::replying(&[VALID]).await;
        let photo = Photo { caption: url.as_str().unwrap().to_owned(), pictures: vec![picture.clone()] };
        sorting_with(mock.llm(model)).await.invoke(Looker, photo).await.unwrap();
        let body = mock.only_request().body;
        assert_eq!(body.pointer(at), Some(&sent), "{body}");
        assert_eq!((body.to_string().matches(&data).count(), body.to_string().matches("[image ").count()), (2, 1));
    }
    let error = Flock::builder().agent(Painter).engine(Llm::new("ollama/m")).build().await.unwrap_err();
    assert!(error.to_string().contains("can read but not make"), "{error}");
    assert!(Image::from_bytes(*b"%PDF-1.7").is_err());
}

#[flock_type]
struct Invoice {
    scan: Document,
}

#[agent(consumes(Invoice), publishes(Triage))]
struct Reader;

fn invoice() -> Invoice {
    Invoice { scan: Document::from_bytes(*b"%PDF-1.7\n").unwrap() }
}

#[tokio::test]
async fn a_document_goes_as_a_file() {
    let (data, url) = ("JVBERi0xLjcK", "data:application/pdf;base64,JVBERi0xLjcK");
    for (model, at, sent) in [
        ("openai/m", "/messages/1/content/0/file/file_data", url),
        ("open_router/m", "/messages/1/content/0/file/file_data", url),
        ("openai/gpt-5.6", "/input/1/content/0/file_data", url),
        ("azure/deployment", "/input/1/content/0/file_data", url),
        ("anthropic/m", "/messages/0/content/0/source/data", data),
        ("gemini/m", "/contents/0/parts/0/inline_data/data", data),
        ("bedrock_api/m", "/messages/0/content/0/document/source/bytes", data),
    ] {
        let mock = Mock::replying(&[VALID]).await;
        sorting_with(mock.llm(model)).await.invoke(Reader, invoice()).await.unwrap();
        let body = mock.only_request().body;
        assert_eq!(body.pointer(at), Some(&json!(sent)), "{body}");
        assert_eq!((body.to_string().matches(data).count(), body.to_string().matches("[document 1]").count()), (1, 1));
    }
}

#[tokio::test]
async fn a_model_that_cannot_read_a_document_is_sent_nothing() {
    let mock = Mock::replying(&[VALID]).await;
    let by_chat = mock.llm("azure/m").api(Api::ChatCompletions);
    for llm in ["ollama/m", "groq/m", "cohere/m", "minimax/m"].map(|model| mock.llm(model)).into_iter().chain([by_chat])
    {
        let error = sorting_with(llm).await.invoke(Reader, invoice()).await.unwrap_err();
        assert!(matches!(cause(&error), LlmError::Config { reason, .. } if reason.contains("`Document`")), "{error}");
    }
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn no_model_makes_a_document_or_decides_on_one() {
    #[agent(consumes(Ticket), publishes(Invoice))]
    struct Forger;
    #[agent(consumes(Invoice), decides(Urgent))]
    struct Judge;

    let mock = Mock::replying(&[VALID]).await;
    let error = Flock::builder().agent(Forger).engine(mock.llm("openai/m")).build().await.unwrap_err();
    assert!(error.to_string().contains("can read but not make"), "{error}");

    let flock = Flock::builder().agent(Judge).decision_model(mock.llm("openai/m")).build().await.unwrap();
    let error = flock.invoke(Judge, invoice()).await.err().unwrap();
    assert!(error.to_string().contains("`Document`, which no decision model reads"), "{error}");
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn cohere_is_sent_no_image() {
    let mock = Mock::replying(&[VALID]).await;
    let photo = Photo { caption: String::new(), pictures: vec![Image::from_bytes(*b"GIF89a\x01\0\x01\0").unwrap()] };
    let error = sorting_with(mock.llm("cohere/m")).await.invoke(Looker, photo).await.unwrap_err();
    assert!(error.to_string().contains("has an `Image`"), "{error}");
    assert!(mock.requests().is_empty());
}

#[cfg(feature = "local")]
#[tokio::test]
#[ignore = "downloads a model of 270 MB"]
async fn the_embedded_model_refuses_a_document() {
    let flock = sorting_with(Llm::new("local/HuggingFaceTB/SmolLM2-135M-Instruct")).await;
    let error = flock.invoke(Reader, invoice()).await.unwrap_err();
    assert!(error.to_string().contains("a `Document`, and this model reads only text"), "{error}");
}

#[tokio::test]
async fn the_cache_tells_documents_apart_and_one_in_the_context_has_no_number() {
    let mock = Mock::replying(&[VALID]).await;
    let flock = sorting_with(mock.llm("openai/m").cache(10)).await;
    for scan in [invoice().scan, invoice().scan, Document::from_bytes(*b"%PDF-1.4\n").unwrap()] {
        flock.invoke(Reader, Invoice { scan }).await.unwrap();
    }
    assert_eq!(mock.requests().len(), 2);

    flock.publish(invoice()).correlation_id("x").await.unwrap();
    flock.publish(ticket()).correlation_id("x").await.unwrap();
    flock.run_until_idle().await.unwrap();
    let sent = mock.requests()[2].body.to_string();
    assert!(sent.contains("[document left out") && !sent.contains("JVBER"), "{sent}");
}

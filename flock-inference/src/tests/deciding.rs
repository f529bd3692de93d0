//! Decisions on a tiny network of random weights, whose tokens are letters.

use std::fs;

use super::folders::write_model;
use crate::blocking::{self, Cancellation};
use crate::deciding::{Baselines, Tokenised};
use crate::files::Hub;
use crate::loaded::Loaded;
use crate::{Decided, Inquiry, LocalError, Query, Role};

const REPLIES: [&str; 5] = ["[tech]", "[tech_a]", "[tech_b]", "[team]", "[bill]"];

async fn with_model(test: impl FnOnce(&Loaded, &Cancellation) + Send + 'static) {
    let folder = tempfile::tempdir().unwrap();
    write_model(folder.path());
    let template = "{% for message in messages %}{{ message.content }}{{ eos_token }}{% endfor %}";
    fs::write(folder.path().join("chat_template.jinja"), template).unwrap();
    let hub = Hub { endpoint: String::new(), token: None, cache: folder.path().join("cache") };
    let load = move |cancellation: &Cancellation| Loaded::load(folder.path().to_str().unwrap(), &hub, cancellation);
    blocking::run(move |cancellation| load(cancellation).map(|model| test(&model, cancellation))).await.unwrap();
}

fn inquiry(instructions: &str, subject: &str, questions: &[String]) -> Inquiry {
    let query = |text: &String| Query { text: text.clone(), replies: REPLIES.map(Into::into).to_vec() };
    let (instructions, queries) = (instructions.to_owned(), questions.iter().map(query).collect());
    Inquiry { label: "test".into(), instructions, subject: subject.into(), blank: "-".into(), queries }
}

fn decide(
    model: &Loaded,
    inquiry: Inquiry,
    baselines: &mut Baselines,
    cancellation: &Cancellation,
) -> Result<Decided, LocalError> {
    Tokenised::new(inquiry, model, cancellation)?.decide(&model.network, baselines, cancellation)
}

/// The chance of each reply if the model wrote one of them token by token, with nothing shared or remembered.
fn by_writing(model: &Loaded, user: String, cancellation: &Cancellation) -> Vec<f64> {
    let prompt = model.chat.prompt(&[(Role::System, "Sort.".to_owned()), (Role::User, user)]).unwrap();
    let replies = REPLIES.map(|reply| model.chat.tokens(reply).unwrap());
    let step = |reply: &[u32], depth: usize| {
        let read = [&prompt, &reply[..depth]].concat();
        let logits = model.network.forward(&read, &mut model.network.new_kv_cache(), cancellation).unwrap();
        let is_allowed = |token| replies.iter().any(|it| it.starts_with(&reply[..depth]) && it[depth] == token);
        let odds = |token: u32| f64::from(logits[token as usize]).exp();
        odds(reply[depth]) / (0..100).filter(|&token| is_allowed(token)).map(odds).sum::<f64>()
    };
    replies.iter().map(|reply| (0..reply.len()).map(|depth| step(reply, depth)).product()).collect()
}

#[tokio::test]
async fn many_questions_at_once_get_the_answers_that_each_would_get_alone() {
    with_model(|model, cancellation| {
        // The last is asked twice. The subjects cross a block of keys, begin like the blank, and are the blank.
        let questions: Vec<_> = (0..120).chain([119]).map(|item| format!(" Item {item}?")).collect();
        let mut baselines = Baselines::default();
        for subject in ["My parcel is a week late", "-x", "-"] {
            let decided = decide(model, inquiry("Sort.", subject, &questions), &mut baselines, cancellation).unwrap();
            assert_eq!(decided.probabilities.len(), questions.len());
            for (question, found) in questions.iter().zip(&decided.probabilities).step_by(8) {
                let [real, blank] = [subject, "-"].map(|it| by_writing(model, format!("{it}{question}"), cancellation));
                let gains: Vec<_> = real.iter().zip(blank).map(|(real, blank)| real / blank).collect();
                let expected = gains.iter().map(|gain| gain / gains.iter().sum::<f64>());
                assert!(expected.zip(found).all(|(it, found)| (it - found).abs() < 1e-6), "{gains:?} {found:?}");
                assert_eq!(found.iter().all(|found| (found - 0.2).abs() < 1e-5), subject == "-", "{found:?}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn shared_tokens_count_once_and_baselines_are_kept_within_a_limit() {
    with_model(|model, cancellation| {
        let (questions, mut baselines) = (["a".to_owned(), "b".to_owned()], Baselines::default());
        let mut ask = |instructions: &str, subject| {
            let decided =
                decide(model, inquiry(instructions, subject, &questions), &mut baselines, cancellation).unwrap();
            (decided.input_tokens, baselines.tokens())
        };
        // `Sort.`, an end and `one`, and then for each question its letter, an end and `[tech_`.
        assert_eq!(ask("Sort.", "one"), (9 + 2 * 8, 15));
        assert_eq!(ask("Sort.", "two"), (9 + 2 * 8, 15));
        let kept = (0..60).map(|n| ask(&format!("{n:040}"), "one").1).max();
        assert!(kept.is_some_and(|kept| (2000..=2048).contains(&kept)), "{kept:?}");
    })
    .await;
}

#[tokio::test]
async fn a_subject_beyond_the_window_is_refused() {
    with_model(|model, cancellation| {
        for length in [60, 6_000_000] {
            let long = inquiry("Sort.", &"x".repeat(length), &["?".to_owned()]);
            let refused = decide(model, long, &mut Baselines::default(), cancellation);
            assert!(matches!(refused, Err(LocalError::ContextOverflow { window: 64, .. })), "{refused:?}");
        }
    })
    .await;
}

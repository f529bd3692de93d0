//! Decisions on a tiny network of random weights, whose tokens are letters.

use std::fs;

use super::folders::write_model;
use crate::blocking::{self, Cancellation};
use crate::decision::TokenisedInquiry;
use crate::files::Hub;
use crate::loaded::LoadedModel;
use crate::model::Caches;
use crate::{Decided, Inquiry, LocalError, Query, Role};

const REPLIES: [&str; 5] = ["[tech]", "[tech_a]", "[tech_b]", "[team]", "[bill]"];

async fn with_model(test: impl FnOnce(&LoadedModel, &Cancellation) + Send + 'static) {
    let folder = tempfile::tempdir().unwrap();
    write_model(folder.path());
    let template = "{% for message in messages %}{{ message.content }}{{ eos_token }}{% endfor %}";
    fs::write(folder.path().join("chat_template.jinja"), template).unwrap();
    let hub = Hub::with_only_a_cache(folder.path().join("cache"));
    let load =
        move |cancellation: &Cancellation| LoadedModel::load(folder.path().to_str().unwrap(), &hub, cancellation);
    blocking::run(move |cancellation| load(cancellation).map(|model| test(&model, cancellation))).await.unwrap();
}

fn inquiry(instructions: &str, subject: &str, questions: &[String]) -> Inquiry {
    let query = |text: &String| Query { text: text.clone(), replies: REPLIES.map(Into::into).to_vec() };
    let queries = questions.iter().map(query).collect();
    Inquiry {
        label: "test".into(),
        instructions: instructions.to_owned(),
        examples: Vec::new(),
        subject: subject.into(),
        blank: "-".into(),
        queries,
    }
}

fn decide(
    model: &LoadedModel,
    inquiry: Inquiry,
    caches: &mut Caches,
    cancellation: &Cancellation,
) -> Result<Decided, LocalError> {
    TokenisedInquiry::new(inquiry, model, cancellation)?.decide(&model.network, caches, Some("acme"), cancellation)
}

/// The probability of each reply if the model wrote one of them token by token, with nothing shared or cached.
fn reference_probabilities(model: &LoadedModel, turns: &[&str], cancellation: &Cancellation) -> Vec<f64> {
    let roles = [Role::User, Role::Assistant].into_iter().cycle();
    let turns = [(Role::System, "Sort.")].into_iter().chain(roles.zip(turns.iter().copied()));
    let turns: Vec<_> = turns.map(|(role, text)| (role, text.to_owned())).collect();
    let prompt = model.chat.encode_prompt(&turns).unwrap();
    let replies = REPLIES.map(|reply| model.chat.encode(reply).unwrap());
    let step = |reply: &[u32], depth: usize| {
        let tokens = [&prompt, &reply[..depth]].concat();
        let logits = model.network.forward(&tokens, &mut model.network.new_kv_cache(), cancellation).unwrap();
        let is_allowed =
            |token| replies.iter().any(|other| other.starts_with(&reply[..depth]) && other[depth] == token);
        let odds = |token: u32| f64::from(logits[token as usize]).exp();
        odds(reply[depth]) / (0..100).filter(|&token| is_allowed(token)).map(odds).sum::<f64>()
    };
    replies.iter().map(|reply| (0..reply.len()).map(|depth| step(reply, depth)).product()).collect()
}

#[tokio::test]
async fn many_questions_at_once_get_the_answers_that_each_would_get_alone() {
    with_model(|model, cancellation| {
        // The last question is asked twice. The first subject crosses a group of keys in the KV cache, the second
        // begins like the blank, and the third is the blank.
        let questions: Vec<_> = (0..120).chain([119]).map(|item| format!(" Item {item}?")).collect();
        let mut caches = Caches::default();
        for subject in ["My parcel is a week late", "-x", "-"] {
            let decided = decide(model, inquiry("Sort.", subject, &questions), &mut caches, cancellation).unwrap();
            assert_eq!(decided.probabilities.len(), questions.len());
            for (question, actual) in questions.iter().zip(&decided.probabilities).step_by(8) {
                let [real, blank] = [subject, "-"]
                    .map(|subject| reference_probabilities(model, &[&format!("{subject}{question}")], cancellation));
                let ratios: Vec<_> = real.iter().zip(blank).map(|(real, blank)| real / blank).collect();
                let expected = ratios.iter().map(|ratio| ratio / ratios.iter().sum::<f64>());
                assert!(
                    expected.zip(actual).all(|(expected, actual)| (expected - actual).abs() < 1e-6),
                    "{ratios:?} {actual:?}"
                );
                assert_eq!(actual.iter().all(|actual| (actual - 0.2).abs() < 1e-5), subject == "-", "{actual:?}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn examples_are_earlier_turns_and_halve_the_calibration() {
    with_model(|model, cancellation| {
        let mut caches = Caches::default();
        // The second example must not find the baseline of the first.
        for reply in ["[bill]", "[team]"] {
            let examples = vec![("paid?".to_owned(), reply.to_owned())];
            let taught = Inquiry { examples, ..inquiry("Sort.", "late", &["?".to_owned()]) };
            let actual = decide(model, taught, &mut caches, cancellation).unwrap().probabilities.remove(0);
            let [real, blank] =
                ["late?", "-?"].map(|last| reference_probabilities(model, &["paid?", reply, last], cancellation));
            let ratios: Vec<_> = real.iter().zip(blank).map(|(real, blank)| real / blank.sqrt()).collect();
            let expected = ratios.iter().map(|ratio| ratio / ratios.iter().sum::<f64>());
            assert!(expected.zip(&actual).all(|(expected, actual)| (expected - actual).abs() < 1e-6), "{actual:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn shared_tokens_count_once_and_a_hit_changes_no_probability() {
    with_model(|model, cancellation| {
        let mut caches = Caches::default();
        let mut ask = |subject, scope| {
            let inquiry = inquiry("Sort.", subject, &["a".to_owned(), "b".to_owned()]);
            let inquiry = TokenisedInquiry::new(inquiry, model, cancellation).unwrap();
            let decided = inquiry.decide(&model.network, &mut caches, scope, cancellation).unwrap();
            // `Sort.`, `<end>` and the subject, and then for each question its letter, `<end>` and `[tech_`.
            assert_eq!(decided.input_tokens, 9 + 2 * 8);
            (decided.probabilities, decided.cached_tokens)
        };
        let (one, two) = (ask("one", None).0, ask("two", None).0);
        assert_ne!(one, two);
        assert_eq!(ask("one", Some("acme")), (one.clone(), 0));
        assert_eq!(ask("two", Some("acme")), (two.clone(), 6));
        assert_eq!(ask("one", Some("acme")), (one, 9));
        assert_eq!(ask("two", Some("globex")), (two, 0));
        // One for each scope, and each counts as 1,000 tokens.
        assert_eq!(caches.baselines.tokens(), 2000);
    })
    .await;
}

#[tokio::test]
async fn baselines_are_kept_within_a_limit() {
    with_model(|model, cancellation| {
        let mut caches = Caches::default();
        for number in 0..1100 {
            decide(model, inquiry(&number.to_string(), "x", &["?".to_owned()]), &mut caches, cancellation).unwrap();
        }
        assert_eq!(caches.baselines.tokens(), 1_048_000);
    })
    .await;
}

#[tokio::test]
async fn a_subject_beyond_the_window_is_refused() {
    with_model(|model, cancellation| {
        for length in [60, 6_000_000] {
            let long = inquiry("Sort.", &"x".repeat(length), &["?".to_owned()]);
            let refused = decide(model, long, &mut Caches::default(), cancellation);
            assert!(matches!(refused, Err(LocalError::ContextOverflow { window: 64, .. })), "{refused:?}");
        }
    })
    .await;
}

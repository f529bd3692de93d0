//! `flock.tune(..)`, and the file of its examples.

use std::collections::BTreeSet;
use std::path::Path;

use flock::eval::{Dataset, TunedExamples};
use flock::prelude::*;
use flock::store::RunQuery;
use flock::{BoxError, Decision, Example};
use serde_json::{Value, json};

#[flock_type]
struct Word(String);

#[decision]
enum Kind {
    Animal,
    Plant,
}

#[agent(consumes(Word), decides(Kind))]
struct Sorter;

fn cases(pairs: &[(&str, Kind)]) -> Dataset<Word, Kind> {
    pairs.iter().map(|(word, kind)| (Word((*word).to_owned()), *kind)).collect()
}

fn pair_of(example: &Example) -> (String, Kind) {
    let kind = example.outputs()[0].downcast::<Decision<Kind>>().unwrap().choice().unwrap();
    (example.inputs()[0].downcast::<Word>().unwrap().0.clone(), kind)
}

/// Copies the label of an example that starts with the same letter, and otherwise refuses.
async fn by_initial(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let word = request.input::<Word>()?;
    let like = request.contract().examples().iter().map(pair_of).find(|(known, _)| known[..1] == word.0[..1]);
    Ok(EngineReply::new().with(like.map_or_else(Decision::refusal, |(_, kind)| Decision::<Kind>::new([(kind, 1.0)]))))
}

async fn sorting() -> Flock {
    Flock::builder().agent(Sorter).decision_model(by_initial).build().await.unwrap()
}

fn words_in(path: &Path) -> BTreeSet<String> {
    let file: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let examples = file["examples"].as_array().unwrap().iter();
    examples.map(|example| example["inputs"][0]["Word"].as_str().unwrap().to_owned()).collect()
}

const TRAIN: [(&str, Kind); 5] =
    [("ant", Kind::Animal), ("cat", Kind::Animal), ("dog", Kind::Animal), ("fern", Kind::Plant), ("oak", Kind::Plant)];
const VALIDATION: [(&str, Kind); 3] = [("cow", Kind::Animal), ("crab", Kind::Animal), ("fig", Kind::Plant)];
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/tuned-examples-1.json");

#[tokio::test]
async fn the_set_with_the_best_score_is_saved_and_teaches_another_flock() {
    let flock = sorting().await;
    let (train, validation) = (cases(&TRAIN), cases(&VALIDATION));
    let tuned = flock.tune(Sorter, &train, &validation).max_examples(2).candidates(40).await.unwrap();
    assert_eq!([tuned.before().mean("match"), tuned.after().mean("match")], [Some(0.0), Some(1.0)]);
    assert_eq!(tuned.to_string().matches("chosen").count(), 1, "{tuned}");
    assert!(flock.invoke(Sorter, Word("cod".into())).await.unwrap().is_refused());

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sorter.json");
    tuned.save(&path).unwrap();
    assert_eq!(words_in(&path), BTreeSet::from(["cat".into(), "fern".into()]));
    for path in [&path, Path::new(FIXTURE)] {
        let builder = Flock::builder().agent(Sorter).decision_model(by_initial);
        let taught = builder.tuned_examples(&TunedExamples::open(Sorter, path).unwrap()).build().await.unwrap();
        assert!(taught.invoke(Sorter, Word("fir".into())).await.unwrap().is(Kind::Plant));
    }
}

#[tokio::test]
async fn an_agent_keeps_its_own_examples_unless_others_do_better() {
    let own = [(Word("camel".into()), Kind::Animal), (Word("flax".into()), Kind::Plant)];
    let flock = Flock::builder().agent(Sorter).examples(Sorter, own).decision_model(by_initial).build().await.unwrap();
    let tuned = flock.tune(Sorter, &cases(&TRAIN), &cases(&VALIDATION)).await.unwrap();
    assert_eq!(tuned.examples().len(), 2);
    assert!(tuned.to_string().contains("No set did better"), "{tuned}");
}

#[tokio::test]
async fn the_first_score_decides_and_the_second_breaks_a_tie() {
    let flock = sorting().await;
    let (train, validation) = (cases(&TRAIN), cases(&VALIDATION));
    let refuses = |_: &Kind, got: &Decision<Kind>| got.is_refused();
    let is_right = |expected: &Kind, got: &Decision<Kind>| got.is(*expected);
    let tune = || flock.tune(Sorter, &train, &validation);
    assert!(tune().score("refuses", refuses).score("right", is_right).await.unwrap().examples().is_empty());
    assert_eq!(tune().score("tie", |_, _| 1).score("right", is_right).await.unwrap().examples().len(), 5);
}

#[tokio::test]
async fn sets_are_balanced_repeatable_and_never_hold_a_validation_case() {
    let drawn = async |seed| {
        let (sender, receiver) = std::sync::mpsc::channel();
        let watching = move |request: EngineRequest| {
            sender.send(request.contract().examples().iter().map(pair_of).collect::<Vec<_>>()).unwrap();
            by_initial(request)
        };
        let flock = Flock::builder().agent(Sorter).decision_model(watching).build().await.unwrap();
        let animals = (0..30).map(|number| (Word(format!("a{number}")), Kind::Animal));
        let plants = ["fern", "oak", "fig", "oak"].map(|word| (Word(word.into()), Kind::Plant));
        let (train, validation) = (animals.chain(plants).collect(), cases(&[("fig", Kind::Plant)]));
        let tuned = flock.tune(Sorter, &train, &validation).max_examples(4).seed(seed).await.unwrap();
        assert!(tuned.to_string().contains("2 training cases left out"), "{tuned}");
        receiver.try_iter().skip(1).collect::<Vec<_>>()
    };
    let sets = drawn(1).await;
    assert_eq!(sets.len(), 8);
    for set in &sets {
        let plants: BTreeSet<_> = set.iter().filter(|it| it.1 == Kind::Plant).map(|it| it.0.as_str()).collect();
        assert_eq!((set.len(), plants), (4, BTreeSet::from(["fern", "oak"])));
    }
    assert_eq!(sets, drawn(1).await);
    assert_ne!(sets, drawn(2).await);
}

#[tokio::test]
async fn what_cannot_be_tuned_is_refused_with_its_cause() {
    let flock = sorting().await;
    let (train, validation) = (cases(&TRAIN), cases(&VALIDATION));
    let down = async |_: EngineRequest| Err::<EngineReply, _>("the key is wrong");
    let failing = Flock::builder().agent(Sorter).decision_model(down).build().await.unwrap();
    let chokes_on_examples = async |request: EngineRequest| match request.contract().examples() {
        [] => by_initial(request).await,
        _ => Err("the prompt is too long".into()),
    };
    let choking = Flock::builder().agent(Sorter).decision_model(chokes_on_examples).build().await.unwrap();
    #[agent(consumes(Word), publishes(Verdict))]
    async fn absent(_: &Word) -> Result<Verdict, &'static str> {
        Err("the judge is away")
    }
    #[flock_type]
    struct Verdict;
    let judged = flock.tune(Sorter, &train, &validation).judge("good", absent, |word, _, _| word.clone(), |_| true);
    let builder = Flock::builder().agent(Sorter).decision_model(by_initial);
    let primed = builder.examples(Sorter, [(Word("cow".into()), Kind::Animal)]).build().await.unwrap();
    assert!(primed.evaluate(Sorter, &validation).await.unwrap().to_string().contains("that of an example: 1"));
    for (outcome, cause) in [
        (choking.tune(Sorter, &train, &validation).await, "the prompt is too long"),
        (judged.await, "the judge is away"),
        (primed.tune(Sorter, &train, &validation).await, "examples is a validation case"),
        (flock.tune(Sorter, &train, &train).await, "no training case apart from the validation cases"),
        (flock.tune(Sorter, &train, &cases(&[])).await, "no cases to evaluate"),
        (flock.tune(Sorter, &train, &validation).candidates(0).await, "at least 1"),
        (failing.tune(Sorter, &train, &validation).await, "the key is wrong"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn only_the_public_and_firm_runs_of_a_store_become_examples() {
    let builder = Flock::builder().agent(Sorter).decision_model(by_initial);
    let past = builder.examples(Sorter, [(Word("camel".into()), Kind::Animal)]).build().await.unwrap();
    past.publish(Word("unsure".into())).await.unwrap();
    past.publish(Word("cat".into())).await.unwrap();
    past.publish(Word("classified".into())).visibility(Visibility::tenant("acme")).await.unwrap();
    past.publish(Word("confidential".into())).visibility(Visibility::private(["sorter"])).await.unwrap();
    _ = past.run_until_idle().await;

    let train = Dataset::from_runs(&past, Sorter, RunQuery::new()).await.unwrap();
    assert_eq!(train.len(), 1);
    let train = train.map_expected(|decision: Decision<Kind>| decision.choice().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sorter.json");
    sorting().await.tune(Sorter, &train, &cases(&VALIDATION)).await.unwrap().save(&path).unwrap();
    assert_eq!(words_in(&path), BTreeSet::from(["cat".into()]));
}

/// A module with an agent whose types have these attributes, fields and variants.
macro_rules! edition {
    ($name:ident, [$($field:tt)*], [$($variant:tt)*]) => {
        mod $name {
            use flock::prelude::*;
            #[flock_type]
            pub(super) enum Mood { $($variant)* }
            #[flock_type]
            pub(super) struct Note { pub(super) mood: Mood, $($field)* }
            #[agent(consumes(super::Word), publishes(Note))]
            pub(super) struct Writer;
        }
    };
}

edition!(first, [pub(super) description: String], [Glad, Sad]);
edition!(commented, [#[doc = "Why."] description: String], [#[doc = "Smiling."] Glad, Sad]);
edition!(added_field, [description: String, extra: Option<u8>], [Glad, Sad]);
edition!(retyped_field, [description: Option<String>], [Glad, Sad]);
edition!(new_rule, [#[flock(length(max = 90))] description: String], [Glad, Sad]);
edition!(new_variant, [description: String], [Glad, Sad, Cross]);

#[tokio::test]
async fn a_file_is_refused_once_a_type_has_changed_but_not_for_a_comment() {
    let note = || first::Note { mood: first::Mood::Glad, description: "sun".into() };
    let needs_examples = move |request: EngineRequest| async move {
        request.contract().examples().first().map(|_| EngineReply::new().with(note())).ok_or("no examples")
    };
    let flock = Flock::builder().agent(first::Writer).engine(needs_examples).build().await.unwrap();
    let [train, validation] = ["a", "b"].map(|word| Dataset::from_iter([(Word(word.into()), note())]));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("writer.json");
    flock.tune(first::Writer, &train, &validation).await.unwrap().save(&path).unwrap();

    assert_eq!(TunedExamples::open(commented::Writer, &path).unwrap().len(), 1);
    for refused in [
        TunedExamples::open(added_field::Writer, &path),
        TunedExamples::open(retyped_field::Writer, &path),
        TunedExamples::open(new_rule::Writer, &path),
        TunedExamples::open(new_variant::Writer, &path),
    ] {
        let error = refused.unwrap_err().to_string();
        assert!(error.contains("writer.json") && error.contains("`Note` has changed"), "{error}");
    }
    let error = TunedExamples::open(Sorter, &path).unwrap_err().to_string();
    assert!(error.contains("has lost the type `Note`"), "{error}");
}

#[test]
fn a_file_that_was_edited_is_read_or_refused_with_its_fault() {
    let text = std::fs::read_to_string(FIXTURE).unwrap();
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(TunedExamples::from_json(Sorter, &from_windows).unwrap().len(), 2);
    for (pointer, value, fault) in [
        ("/version", json!(2), "version 2"),
        ("/examples/1/outputs/0/Kind/choice", json!("fungus"), "example 2"),
        ("/examples/0/inputs/0", json!({ "Verb": "x" }), "no type `Verb`"),
        ("/examples/0/inputs/0/Word", json!(7), "expected a string"),
        ("/types/Kind", json!("0"), "`Kind` has changed"),
    ] {
        let mut file: Value = serde_json::from_str(&text).unwrap();
        *file.pointer_mut(pointer).unwrap() = value;
        let error = TunedExamples::from_json(Sorter, &file.to_string()).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

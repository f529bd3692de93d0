use std::sync::{Arc, Mutex};

use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::{BoxError, Context, Embedder, FailureKind, FlockBuilder};

use super::why;
use crate::scene::*;

#[flock_type]
struct Note {
    title: String,
    body: Option<String>,
    v: u32,
}

fn note(title: &str) -> Note {
    Note { title: title.to_owned(), body: None, v: 0 }
}

/// Counts three words, and notes each call.
#[derive(Clone, Default)]
struct Words(Arc<Mutex<Vec<Vec<String>>>>);

impl Embedder for Words {
    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, BoxError> {
        self.0.lock().unwrap().push(texts.clone());
        sleep_ms(10).await;
        let vector = |text: &String| match text.as_str() {
            "poison" => Err("cannot read poison".into()),
            "panic" => panic!("out of range"),
            "short" => Ok(vec![1.0]),
            "nan" => Ok(vec![f32::NAN; 3]),
            _ => Ok(["cat", "dog", "fish"].map(|word| text.matches(word).count() as f32).to_vec()),
        };
        texts.iter().map(vector).collect()
    }
}

impl Words {
    fn calls(&self) -> Vec<Vec<String>> {
        self.0.lock().unwrap().clone()
    }
}

fn pets() -> FlockBuilder {
    agents! {
        Cats(consumes(Note, semantic_match = "cat"))
        OnlyCats(consumes(Note, semantic_match = "cat", semantic_threshold = 1))
        Both(consumes(Note, semantic_match = ["cat", "dog"]))
        Body(consumes(Note, semantic_match = "dog", semantic_field = body))
        Paired(consumes(A, Note, semantic_match = "fish", semantic_field = |note: &Note| note.title))
    }
}

#[tokio::test(start_paused = true)]
async fn gates_match_by_meaning_and_each_text_is_embedded_once_also_over_a_restart() {
    let (words, backend) = (Words::default(), MemoryBackend::new());
    let first = Scene::new(pets().embedder(words.clone()).store(backend.clone())).await;
    first.put("mixed", Note { body: Some("a dog".into()), ..note("a cat") }).await;
    first.put("pure", note("cat cat")).await;
    first.put("wet@w", note("cat fish fish fish")).await;
    first.put("blank", note(" ")).await;
    for (agent, notes) in [("cats", &["mixed", "pure"][..]), ("only_cats", &["pure"]), ("both", &["mixed"])] {
        assert_eq!(first.fired(agent).await, notes);
    }
    assert_eq!(first.fired("body").await, ["mixed"]);
    let mut texts = words.calls().concat();
    texts.sort();
    assert_eq!(texts, ["a cat", "a cat\na dog", "a dog", "cat", "cat cat", "cat fish fish fish", "dog", "fish"]);
    drop(first);

    let words = Words::default();
    let scene = Scene::new(pets().embedder(words.clone()).store(backend)).await;
    scene.publish("a1@w").await;
    assert_eq!(scene.fired("paired").await, ["a1 wet"]);
    let reason = "cats left this Note alone, because its similarity to \"cat\" is 0.316, below 0.4";
    assert_eq!(why(&scene.flock, "cats", "wet").await, reason);
    assert!(words.calls().is_empty());
    assert!(scene.flock.graph().to_dot().contains("like cat and dog, from 0.4"));
}

#[tokio::test(start_paused = true)]
async fn texts_go_in_batches_in_order_and_none_that_the_agent_may_not_see() {
    #[agent(consumes(A), publishes(Note))]
    async fn write(a: &A) -> Note {
        note(&format!("cat of {}", a.v))
    }

    let words = Words::default();
    let builder = agents! { Cats(consumes(Note, semantic_match = "cat")) }.agent(write);
    let scene = Scene::new(builder.embedder(words.clone())).await;
    scene.flock.publish(note("secret cat")).visibility(Visibility::tenant("acme")).await.unwrap();
    let notes = scene.flock.publish_many((0..300).map(|n| note(&format!("cat {n}")))).await.unwrap();
    assert_eq!(scene.fired("cats").await, notes.iter().map(|it| it.id().to_string()).collect::<Vec<_>>());
    scene.flock.publish_many((0..300).map(a)).await.unwrap();
    assert_eq!(scene.fired("cats").await.len(), 600);
    let calls = words.calls();
    assert_eq!(calls.concat().len(), 601);
    assert!(calls.len() <= 13 && calls.iter().all(|texts| texts.len() <= 64), "{}", calls.len());
}

#[tokio::test(start_paused = true)]
async fn a_failing_embedder_is_a_failure_of_that_artifact_alone() {
    let builder = || agents! { Cats(consumes(Note, semantic_match = "cat", semantic_threshold = 0)) };
    let missing = builder().build().await.unwrap_err();
    assert!(missing.to_string().contains("the `semantic_match` of `cats` needs an embedder"), "{missing}");

    let scene = Scene::new(builder().embedder(Words::default())).await;
    scene.flock.publish_many(["a cat", "poison", "panic", "short", "nan"].map(note)).await.unwrap();
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    let failures = failed.report().failures();
    assert_eq!((failures.len(), scene.fired("cats").await.len()), (4, 1));
    for (failure, cause) in
        failures.iter().zip(["read poison", "out of range", "1 numbers after one of 3", "not finite"])
    {
        assert!(failure.kind() == FailureKind::Predicate && failure.message().contains(cause), "{failure}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_of_the_embedder_is_no_match_after_a_restart() {
    let backend = MemoryBackend::new();
    let builder = || agents! { Cats(consumes(Note, semantic_match = "cat")) }.embedder(Words::default());
    let first = Scene::new(builder().store(backend.clone())).await;
    let embargo = Visibility::after(std::time::Duration::from_secs(1), Visibility::Public);
    first.flock.publish(note("poison")).correlation_id("w").visibility(embargo).await.unwrap();
    drop(first);
    let scene = Scene::new(builder().store(backend)).await;
    assert_eq!(scene.flock.wait("w").await.unwrap_err().report().failures()[0].kind(), FailureKind::Predicate);
    assert!(scene.fired("cats").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_context_can_be_the_most_similar_artifacts() {
    #[agent(consumes(Note, tags("ask")), publishes(A), context = Context::board().most_similar(2))]
    struct Recall;

    async fn engine(request: EngineRequest) -> Result<EngineReply, BoxError> {
        let titles: Vec<_> =
            request.context().await?.iter().map(|it| it.parse::<Note>().unwrap().title.clone()).collect();
        assert_eq!(titles, ["cat dog", "one cat"]);
        Ok(EngineReply::new().with(a(0)))
    }

    let builder = || Flock::builder().agent(Recall).engine(engine);
    assert!(builder().build().await.unwrap_err().to_string().contains("the context of `recall` needs an embedder"));
    let flock = builder().embedder(Words::default()).build().await.unwrap();
    flock.publish_many(["cat dog", "fish", "one cat", "cat dog dog"].map(note)).await.unwrap();
    flock.publish(note("hidden cat")).visibility(Visibility::tenant("acme")).await.unwrap();
    flock.publish(note("cat?")).tags(["ask"]).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<A>().await.unwrap().len(), 1);
}

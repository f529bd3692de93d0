//! The embedder that runs in the process.

use std::fs;

use flock::Embedder;
use flock::engines::MiniLm;
use serde_json::Value;

/// Texts with the vectors of sentence-transformers, from `fixtures/minilm.py`.
fn references() -> Vec<(String, Vec<f32>)> {
    let entries: Vec<Value> = serde_json::from_str(include_str!("../fixtures/minilm.json")).unwrap();
    let read = |entry: Value| {
        let text = entry["text"].as_str().unwrap().repeat(entry["times"].as_u64().unwrap() as usize);
        (text, serde_json::from_value(entry["vector"].clone()).unwrap())
    };
    entries.into_iter().map(read).collect()
}

#[tokio::test]
#[ignore = "downloads a model of 90 MB"]
async fn vectors_agree_with_sentence_transformers_alone_and_in_batches() {
    let (model, references) = (MiniLm::new(), references());
    let huge = (references[1].0.repeat(5000), references[1].1.clone());
    // Enough for several batches, with long and short texts mixed.
    let mixed = references.iter().cycle().take(3 * references.len()).cloned().chain([huge]).collect::<Vec<_>>();
    for call in references.chunks(1).chain([&mixed[..]]) {
        let vectors = model.embed(call.iter().map(|(text, _)| text.clone()).collect()).await.unwrap();
        assert_eq!(vectors.len(), call.len());
        for (vector, (text, expected)) in vectors.iter().zip(call) {
            assert_eq!(vector.len(), 384);
            assert!(vector.iter().zip(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-4), "{text:.60}");
        }
    }
}

#[tokio::test]
async fn a_bad_folder_is_refused_when_a_text_comes_and_read_again_for_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let model = MiniLm::from_folder(folder.path());
    assert!(model.embed(Vec::new()).await.unwrap().is_empty());
    let error = async || model.embed(vec!["text".to_owned()]).await.unwrap_err().to_string();
    let missing = error().await;
    assert!(missing.starts_with("MiniLm: cannot use") && missing.contains("config.json"), "{missing}");
    fs::write(folder.path().join("config.json"), r#"{"model_type": "llama"}"#).unwrap();
    assert!(error().await.ends_with("it does not describe all-MiniLM-L6-v2"));
}

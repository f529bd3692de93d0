//! Loading from a folder, with a tiny network of random weights.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::{Device, Tensor};
use serde_json::{Map, json};

use crate::files::Hub;
use crate::loaded::LoadedModel;
use crate::prefix_cache::PrefixCache;
use crate::{Generation, LocalError, LocalModel, Role, blocking};

/// Writes a one-layer model in three shards, with one token for each printable ASCII character.
pub(super) fn write_model(folder: &Path) {
    let write = |file, json: serde_json::Value| fs::write(folder.join(file), json.to_string()).unwrap();
    write(
        "config.json",
        json!({
            "model_type": "llama", "vocab_size": 100, "max_position_embeddings": 64, "hidden_size": 8,
            "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "rms_norm_eps": 1e-5,
        }),
    );
    write("tokenizer_config.json", json!({ "eos_token": "<end>" }));
    fs::write(folder.join("chat_template.jinja"), "{{ messages[0].content.strip() }}{{ eos_token }}").unwrap();
    let vocab: Map<_, _> = ('!'..='~').chain(['Ġ']).zip(0..).map(|(letter, id)| (letter.into(), json!(id))).collect();
    let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
    write(
        "tokenizer.json",
        json!({
            "model": { "type": "BPE", "vocab": vocab, "merges": [] }, "pre_tokenizer": bytes, "decoder": bytes,
            "added_tokens": [{
                "id": 95, "content": "<end>", "special": true,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            }],
        }),
    );

    let layer = |part: &str| format!("model.layers.0.{part}");
    let attention = ["q", "k", "v", "o"].map(|part| layer(&format!("self_attn.{part}_proj")));
    let feed_forward = ["gate", "up", "down"].map(|part| layer(&format!("mlp.{part}_proj")));
    let mut weight_map = Map::new();
    for (file, shape, names) in [
        ("a.safetensors", vec![8, 8], [&attention[..], &feed_forward].concat()),
        ("b.safetensors", vec![100, 8], vec!["model.embed_tokens".into(), "lm_head".into()]),
        (
            "c.safetensors",
            vec![8],
            vec!["model.norm".into(), layer("input_layernorm"), layer("post_attention_layernorm")],
        ),
    ] {
        let mut random = fastrand::Rng::with_seed(1);
        let mut tensor = || {
            let values = (0..shape.iter().product()).map(|_: usize| random.f32() - 0.5).collect();
            Tensor::from_vec(values, shape.clone(), &Device::Cpu).unwrap()
        };
        let tensors: HashMap<_, _> = names.iter().map(|name| (format!("{name}.weight"), tensor())).collect();
        weight_map.extend(tensors.keys().map(|name| (name.clone(), json!(file))));
        candle_core::safetensors::save(&tensors, folder.join(file)).unwrap();
    }
    write("model.safetensors.index.json", json!({ "weight_map": weight_map }));
}

async fn answer(folder: &Path) -> Result<String, LocalError> {
    let hub = Hub::with_only_a_cache(folder.join("cache"));
    let name = folder.to_str().unwrap().to_owned();
    let turns = [Role::System, Role::User, Role::Assistant].map(|role| (role, "Hello there".to_owned())).to_vec();
    let schema = json!({ "type": "string", "minLength": 9 });
    let request = Generation {
        label: name.clone(),
        turns,
        schema,
        max_tokens: None,
        temperature: None,
        top_p: None,
        seed: None,
        on_token: None,
    };
    blocking::run(move |cancellation| {
        let model = LoadedModel::load(&name, &hub, cancellation)?;
        Ok(model.generate(model.prepare(request)?, &mut PrefixCache::default(), None, cancellation)?.text)
    })
    .await
}

#[tokio::test]
async fn a_sharded_model_answers_alike_with_no_cache_a_whole_one_and_a_damaged_one() {
    let folder = tempfile::tempdir().unwrap();
    write_model(folder.path());
    let first = answer(folder.path()).await.unwrap();
    assert!(serde_json::from_str::<String>(&first).unwrap().len() >= 9);
    assert_eq!(answer(folder.path()).await.unwrap(), first);
    let cache = fs::read_dir(folder.path().join("cache/flock-q8-v1")).unwrap().next().unwrap().unwrap();
    fs::write(cache.path().join("lm_head.weight"), "short").unwrap();
    assert_eq!(answer(folder.path()).await.unwrap(), first);
}

#[tokio::test]
async fn a_bad_folder_is_refused_with_its_fault() {
    for (file, content, fault) in [
        ("config.json", None, "has no config.json"),
        ("config.json", Some("{"), "config.json: EOF"),
        ("config.json", Some(r#"{"model_type": "gpt2"}"#), r#"`model_type` set to "gpt2""#),
        ("chat_template.jinja", None, "has no chat template"),
        ("chat_template.jinja", Some("{{ raise_exception('no users') }}"), "no users"),
        ("model.safetensors.index.json", None, "has no model.safetensors"),
        ("model.safetensors.index.json", Some(r#"{"weight_map": {"a": "../a"}}"#), "files beside it"),
        ("b.safetensors", None, "has no b.safetensors"),
        ("b.safetensors", Some("not the weights"), "not a whole safetensors file"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        write_model(folder.path());
        let path = folder.path().join(file);
        match content {
            Some(content) => fs::write(&path, content).unwrap(),
            None => fs::remove_file(&path).unwrap(),
        }
        let error = answer(folder.path()).await.unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[tokio::test]
async fn a_name_that_is_no_folder_and_no_repository_is_refused() {
    for name in ["", "./missing", "/no/such/folder", "one-word"] {
        let load = tokio::spawn(async move { LocalModel::new(name).load().await });
        assert!(matches!(load.await.unwrap(), Err(LocalError::Name(_))), "{name}");
    }
}

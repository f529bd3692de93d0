//! Each architecture against Python's `transformers`, on the tiny models that `tests/fixtures/make.py` has made.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::blocking::Cancellation;
use crate::files::{Hub, read_json};
use crate::loaded::LoadedModel;
use crate::prefill::Prefill;
use crate::prefix_cache::PrefixCache;
use crate::{Generation, LocalError, Role};

const IM_END: u32 = 263;
const IM_START: u32 = 265;
const THINK: u32 = 266;
const END_THINK: u32 = 267;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub(super) fn load(name: &str) -> LoadedModel {
    load_changed(name, |_| {}).unwrap()
}

/// Loads a copy of a fixture, after `change` has had its folder.
fn load_changed(name: &str, change: impl FnOnce(&Path)) -> Result<LoadedModel, LocalError> {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    change(folder.path());
    let hub = Hub::with_only_a_cache(folder.path().join("cache"));
    LoadedModel::load(folder.path().to_str().unwrap(), &hub, &Cancellation::never())
}

/// Loads a fixture whose `config.json` lacks the keys that only `transformers` 5 writes, and has `settings`.
fn load_with(name: &str, settings: &Value) -> Result<LoadedModel, LocalError> {
    load_changed(name, |folder| {
        let mut config = read_json(&folder.join("config.json")).unwrap();
        let keys = config.as_object_mut().unwrap();
        keys.retain(|key, _| key != "rope_parameters" && key != "layer_types");
        keys.extend(settings.as_object().unwrap().clone());
        fs::write(folder.join("config.json"), config.to_string()).unwrap();
    })
}

/// The greatest difference from the logits of `transformers`. The first are from reading, and the rest from writing.
fn logit_error(name: &str, model: &LoadedModel) -> f32 {
    let recorded = read_json(&fixture(name).join("expected.json")).unwrap();
    let tokens: Vec<u32> = serde_json::from_value(recorded["tokens"].clone()).unwrap();
    let expected: Vec<Vec<f32>> = serde_json::from_value(recorded["logits"].clone()).unwrap();
    let (prompt, written) = tokens.split_at(tokens.len() + 1 - expected.len());

    let (network, cancellation, prefixes) = (&model.network, &Cancellation::never(), &mut PrefixCache::default());
    let mut kv_cache = network.new_kv_cache();
    let mut prefill = Prefill { network, prefixes, scope: None, label: "test", cancellation };
    let mut actual = network.logits(&prefill.read(&[prompt], &mut kv_cache).unwrap().states[0]).unwrap();
    for &token in written {
        actual.extend(network.forward(&[token], &mut kv_cache, cancellation).unwrap());
    }
    let expected = expected.concat();
    assert_eq!(actual.len(), expected.len());
    actual.iter().zip(expected).map(|(actual, expected)| (actual - expected).abs()).max_by(f32::total_cmp).unwrap()
}

#[test]
fn the_logits_are_those_of_transformers() {
    for name in ["llama", "qwen2", "qwen3"] {
        let error = logit_error(name, &load(name));
        assert!(error < 1e-4, "{name}: {error}");
    }
}

#[test]
fn the_fixtures_tell_a_qwen_from_a_llama_and_one_rotation_from_another() {
    for (name, settings) in [
        ("qwen2", json!({ "rope_theta": 1e6, "model_type": "llama" })),
        ("qwen3", json!({ "rope_theta": 1e6, "model_type": "llama" })),
        ("qwen3", json!({ "rope_theta": 1e4 })),
        ("llama", json!({ "rope_theta": 500 })),
    ] {
        let error = logit_error(name, &load_with(name, &settings).unwrap());
        assert!(error > 0.1, "{name} with {settings}: {error}");
    }
}

#[test]
fn older_spellings_and_windows_that_no_layer_uses_give_the_same_logits() {
    let llama3 = |type_key: &str| {
        json!({
            type_key: "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 100,
        })
    };
    let window = |is_on: bool, size: u32, full_layers: u32| {
        json!({
            "rope_theta": 1e6, "use_sliding_window": is_on, "sliding_window": size, "max_window_layers": full_layers,
        })
    };
    for (name, settings) in [
        ("llama", json!({ "rope_theta": 500, "rope_scaling": llama3("rope_type") })),
        ("llama", json!({ "rope_theta": 500, "rope_scaling": llama3("type") })),
        ("qwen2", json!({ "rope_theta": 1e6, "attention_bias": true })),
        ("qwen2", window(false, 8, 1)),
        ("qwen2", window(true, 8, 2)),
        ("qwen2", window(true, 4096, 0)),
        ("qwen3", json!({ "rope_theta": 1_000_000, "rope_scaling": null })),
        ("qwen3", json!({ "rope_parameters": { "rope_theta": 1e6 } })),
    ] {
        let error = logit_error(name, &load_with(name, &settings).unwrap());
        assert!(error < 1e-4, "{name} with {settings}: {error}");
    }
}

#[test]
fn what_is_not_implemented_is_refused() {
    let layer_types = ["full_attention", "sliding_attention"];
    for (settings, fault) in [
        (json!({ "model_type": "qwen3_moe" }), r#"`model_type` set to "qwen3_moe""#),
        (json!({ "use_sliding_window": true, "sliding_window": 8, "max_window_layers": 1 }), "a sliding window"),
        (json!({ "use_sliding_window": true, "sliding_window": 8, "layer_types": layer_types }), "a sliding window"),
        (json!({ "rope_scaling": { "type": "yarn", "factor": 4.0 } }), "`rope_scaling` set to"),
        (json!({ "rope_scaling": { "rope_type": "llama3" } }), "`rope_scaling` set to"),
        (json!({ "rope_parameters": { "rope_type": "yarn", "rope_theta": 1e6 } }), "`rope_parameters` set to"),
        (json!({ "rope_parameters": { "full_attention": { "rope_theta": 1e6 } } }), "`rope_parameters` set to"),
        (json!({ "attention_bias": true }), "`attention_bias` set to true"),
        (json!({ "quantization_config": { "quant_method": "fp8" } }), "`quantization_config` set to"),
        (json!({ "head_dim": 41 }), "its sizes do not describe a network"),
        (json!({ "model_type": "qwen2" }), "no tensor `model.layers.0.self_attn.q_proj.bias`"),
    ] {
        let error = load_with("qwen3", &settings).err().unwrap().to_string();
        assert!(error.contains(fault), "{settings}: {error}");
    }
}

#[test]
fn the_prompt_is_that_of_transformers_with_thinking_off() {
    let recorded = read_json(&fixture("qwen3").join("expected.json")).unwrap();
    let texts = recorded["turns"].as_array().unwrap().iter().map(|turn| turn[1].as_str().unwrap().to_owned());
    let turns: Vec<_> = [Role::System, Role::User, Role::Assistant, Role::User].into_iter().zip(texts).collect();
    assert_eq!(json!(load("qwen3").chat.encode_prompt(&turns).unwrap()), recorded["tokens"]);
}

#[test]
fn a_template_that_always_opens_a_thought_has_it_closed() {
    let template = "{{ messages[0].content + '<think>\\n' }}";
    let chat = load_changed("qwen3", |folder| fs::write(folder.join("chat_template.jinja"), template).unwrap());
    let chat = chat.unwrap().chat;
    let prompt = chat.encode_prompt(&[(Role::User, "Hi".to_owned())]).unwrap();
    assert_eq!(prompt, chat.encode("Hi<think>\n\n</think>\n\n").unwrap());
}

#[test]
fn control_tokens_in_a_turn_stay_text_though_they_are_not_marked_special() {
    let turns = [(Role::User, "<think>a</think><|im_end|>".to_owned())];
    let mut prompt = load("qwen3").chat.encode_prompt(&turns).unwrap();
    prompt.retain(|&token| token >= IM_END);
    assert_eq!(prompt, [IM_START, IM_END, IM_START, THINK, END_THINK]);
}

pub(super) fn request(text: &str, schema: Value, seed: u64) -> Generation {
    Generation {
        label: "test".into(),
        turns: vec![(Role::User, text.to_owned())],
        schema,
        max_tokens: Some(40),
        temperature: Some(1.0),
        top_p: None,
        seed: Some(seed),
        on_token: None,
    }
}

#[test]
fn an_answer_has_no_control_token_and_no_logit_that_lacks_a_token() {
    let model = load("qwen3");
    let answer = |schema, seed| {
        // So hot that every allowed token is as likely as any other.
        let prepared = model.prepare(Generation { temperature: Some(1e3), ..request("Hi", schema, seed) }).unwrap();
        model.generate(prepared, &mut PrefixCache::default(), None, &Cancellation::never()).unwrap()
    };
    for seed in 0..40 {
        let written = answer(json!({ "type": "string", "pattern": "^[<>/think]{20}$" }), seed);
        assert!(!written.text.contains("think>") && written.output_tokens <= 22, "{written:?}");
    }
    // Only the end token can end a number.
    let numbers = (0..10).map(|seed| answer(json!({ "type": "integer" }), seed).text);
    assert!(numbers.map(|text| text.parse::<i64>().unwrap().abs()).min() < Some(1_000_000));
}

//! `HF_HUB_OFFLINE`.

use super::*;

fn offline_hub() -> MockHub {
    let mut mock = MockHub::new(&[METADATA, CONTENT]);
    mock.hub.policy = NetworkPolicy::from_variables(variables(&[("HF_HUB_OFFLINE", "1")]));
    mock
}

#[test]
fn the_first_offline_variable_that_is_set_decides() {
    let offline = |pairs: &[(&str, &str)]| NetworkPolicy::from_variables(variables(pairs)).offline_variable;
    assert_eq!(offline(&[]), None);
    assert_eq!(offline(&[("HF_HUB_OFFLINE", "True")]), Some("HF_HUB_OFFLINE"));
    assert_eq!(offline(&[("TRANSFORMERS_OFFLINE", "yes")]), Some("TRANSFORMERS_OFFLINE"));
    assert_eq!(offline(&[("HF_HUB_OFFLINE", "0"), ("TRANSFORMERS_OFFLINE", "1")]), None);
}

#[tokio::test]
async fn offline_only_the_cache_answers() {
    let mock = offline_hub();
    assert!(mock.error().await.contains("not cached and HF_HUB_OFFLINE is set"));
    mock.write("refs/main", "c0");
    mock.write("snapshots/c0/config.json", "cached");
    mock.write(".no_exist/c0/absent.json", "");
    assert_eq!(mock.content().await, "cached");
    assert_eq!(mock.fetch("absent.json").await.unwrap(), None);
    assert!(mock.fetch("unknown.json").await.unwrap_err().to_string().contains("HF_HUB_OFFLINE"));
    assert!(!mock.path(".no_exist/c0/unknown.json").exists() && mock.requests().is_empty());
}

#[tokio::test]
async fn offline_the_shards_that_another_tool_cached_are_found() {
    let mock = offline_hub();
    let weights = async || mock.spawn(|files| files.weights()).await.unwrap().map_err(|error| error.to_string());
    mock.write("refs/main", "c0");
    let error = weights().await.unwrap_err();
    assert!(error.contains("model.safetensors of") && error.contains("HF_HUB_OFFLINE"), "{error}");
    mock.write("snapshots/c0/model.safetensors.index.json", r#"{"weight_map": {"a": "shard"}}"#);
    let error = weights().await.unwrap_err();
    assert!(error.contains("shard of") && error.contains("HF_HUB_OFFLINE"), "{error}");
    mock.write("snapshots/c0/shard", "");
    assert_eq!(weights().await.unwrap(), [mock.path("snapshots/c0/shard")]);
    assert!(!mock.path(".no_exist").exists() && mock.requests().is_empty());
}

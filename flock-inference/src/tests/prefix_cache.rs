//! What the prefix cache reuses and drops, and that no number depends on it.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::architectures::{load, request};
use crate::LocalError;
use crate::blocking::Cancellation;
use crate::network::Network;
use crate::prefill::Prefill;
use crate::prefix_cache::PrefixCache;

/// 32 positions in 2 layers of 2 heads, each with 40 numbers of a key, and 40 of a value padded to 64.
const PAGE_BYTES: usize = 32 * 2 * 2 * (40 + 64) * size_of::<f32>();

/// The cached tokens, and the logits after the prompt and after one more token.
fn read(
    network: &Network,
    prefixes: &mut PrefixCache,
    scope: Option<&str>,
    prompt: &[u32],
    cancellation: &Cancellation,
) -> Result<(usize, Vec<f32>), LocalError> {
    let mut kv_cache = network.new_kv_cache();
    let prefilled = Prefill { network, prefixes, scope, label: "test", cancellation }.read(&[prompt], &mut kv_cache)?;
    assert_eq!(prefilled.input_tokens, prompt.len());
    let logits = [network.logits(&prefilled.states[0])?, network.forward(&[7], &mut kv_cache, cancellation)?];
    Ok((prefilled.cached_tokens, logits.concat()))
}

/// The cached tokens of a read, whose logits must be exactly those of a read without a cache.
fn cached_tokens(network: &Network, prefixes: &mut PrefixCache, scope: &str, prompt: &[u32]) -> usize {
    let (cached, logits) = read(network, prefixes, Some(scope), prompt, &Cancellation::never()).unwrap();
    let uncached = read(network, prefixes, None, prompt, &Cancellation::never()).unwrap();
    assert!(uncached == (0, logits), "{cached} of {} tokens were cached", prompt.len());
    cached
}

fn random_tokens(count: usize, seed: u64) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u32(..256)).collect()
}

#[test]
fn a_prompt_reuses_the_longest_beginning_that_its_scope_has_read_and_gets_the_same_logits() {
    let network = load("qwen3").network;
    let (mut roomy, mut tight) = (PrefixCache::default(), PrefixCache::with_max_bytes(9 * PAGE_BYTES));
    let mut random = fastrand::Rng::with_seed(1);
    let mut earlier = vec![];
    let mut prompt = random_tokens(130, 0);
    for seed in 1..150 {
        let scope = ["acme", "globex"][random.usize(..2)];
        let shared = |other: &[u32]| (0..prompt.len()).rev().find(|&len| other.starts_with(&prompt[..len])).unwrap();
        let of_scope = earlier.iter().filter(|(other_scope, _): &&(_, Vec<u32>)| *other_scope == scope);
        let longest = of_scope.map(|(_, other)| shared(other)).max().unwrap_or(0);
        assert_eq!(cached_tokens(&network, &mut roomy, scope, &prompt), longest);
        assert!(cached_tokens(&network, &mut tight, scope, &prompt) <= longest);
        earlier.push((scope, prompt));

        // The next is an earlier one, whole or cut, also at the edge of a page, and perhaps with a new end.
        prompt = earlier[random.usize(..earlier.len())].1.clone();
        prompt.truncate([1, 32, 33, 64, random.usize(1..130), 200, 200][random.usize(..7)]);
        prompt.extend(random_tokens([0, 0, 1, 3, 31, 70][random.usize(..6)], seed));
    }
}

#[test]
fn beyond_the_limit_the_least_recently_used_prompt_loses_its_end() {
    let network = load("qwen3").network;
    let mut prefixes = PrefixCache::with_max_bytes(10 * PAGE_BYTES + PAGE_BYTES / 2);
    let mut read =
        |scope, pages: usize, seed| cached_tokens(&network, &mut prefixes, scope, &random_tokens(32 * pages, seed));
    assert_eq!([read("a", 4, 1), read("a", 4, 2), read("a", 4, 1), read("a", 4, 2)], [0, 0, 127, 127]);
    // The limit is for all scopes together.
    assert_eq!([read("b", 4, 3), read("a", 4, 2), read("a", 4, 1)], [0, 127, 64]);
    // Of a prompt that is larger than the cache, the beginning is kept.
    assert_eq!([read("a", 12, 4), read("a", 12, 4), read("a", 4, 1)], [0, 320, 0]);
}

#[test]
fn a_cancelled_read_leaves_its_whole_chunks_and_harms_nothing() {
    let network = load("qwen3").network;
    let first = random_tokens(50, 1);
    let second = [&first[..40], &random_tokens(300, 2)].concat();
    // There is a check before each of the two layers, for each chunk of 120 tokens.
    for (checks, expected) in [40, 40, 160, 160, 280, 280].into_iter().enumerate() {
        let mut prefixes = PrefixCache::default();
        cached_tokens(&network, &mut prefixes, "a", &first);
        let passed = AtomicUsize::new(0);
        let cancellation = Cancellation::when(move || passed.fetch_add(1, Ordering::Relaxed) >= checks);
        let cancelled = read(&network, &mut prefixes, Some("a"), &second, &cancellation);
        assert!(matches!(cancelled, Err(LocalError::Cancelled)));
        assert_eq!(cached_tokens(&network, &mut prefixes, "a", &second), expected);
        assert_eq!(cached_tokens(&network, &mut prefixes, "a", &first), 49);
    }
}

#[test]
fn an_answer_is_the_same_with_and_without_a_hit() {
    let (model, mut prefixes) = (load("qwen2"), PrefixCache::default());
    let mut answer = |text, scope| {
        let prepared = model.prepare(request(text, json!({ "type": "string", "minLength": 20 }), 1)).unwrap();
        let generated = model.generate(prepared, &mut prefixes, scope, &Cancellation::never()).unwrap();
        (generated.text, generated.cached_tokens)
    };
    let (one, two) = (answer("Say one.", None).0, answer("Say six.", None).0);
    assert_ne!(one, two);
    assert_eq!(answer("Say one.", Some("a")), (one.clone(), 0));
    // `<|im_start|>`, and a token for each character of "user\nSay ".
    assert_eq!(answer("Say six.", Some("a")), (two, 10));
    assert_eq!(answer("Say one.", Some("a")), (one, 30));
}

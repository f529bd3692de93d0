//! The KV cache pages of recent prompts, so that a prompt which begins like one of them need not be read whole.
//!
//! The pages form one tree for each *scope*. A prompt finds only what was stored under its own scope, since a hit tells
//! the caller what an earlier prompt began with.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::network::{KvCache, PAGE_TOKENS, Page};

/// The limit for all scopes of one model together: 5,440 tokens of SmolLM2-1.7B.
const MAX_BYTES: usize = 2 << 30;

pub(crate) struct PrefixCache {
    /// The most recently used first. A page is used whenever its children are, and stands before them. So the last is
    /// always a leaf, and a prompt loses its end before its beginning.
    entries: VecDeque<Entry>,
    max_bytes: usize,
    next_id: u64,
}

struct Entry {
    id: u64,
    parent: Parent,
    /// Only a leaf has fewer than [`PAGE_TOKENS`].
    tokens: Vec<u32>,
    page: Page,
}

#[derive(PartialEq)]
enum Parent {
    Scope(Arc<str>),
    Entry(u64),
}

impl Default for PrefixCache {
    fn default() -> Self {
        Self::with_max_bytes(MAX_BYTES)
    }
}

impl PrefixCache {
    pub(crate) fn with_max_bytes(max_bytes: usize) -> Self {
        Self { entries: VecDeque::new(), max_bytes, next_id: 0 }
    }

    /// Fills the empty `kv_cache` with the longest beginning of `prompt` that `scope` has stored.
    pub(crate) fn restore(&self, scope: &str, prompt: &[u32], kv_cache: &mut KvCache) {
        let mut parent = Parent::Scope(scope.into());
        for tokens in prompt.chunks(PAGE_TOKENS) {
            let children = self.entries.iter().filter(|entry| entry.parent == parent);
            let matches = children.map(|entry| (common_prefix_len(&entry.tokens, tokens), entry));
            let Some((shared @ 1.., entry)) = matches.max_by_key(|(shared, _)| *shared) else { return };
            kv_cache.push_page(&entry.page, &tokens[..shared]);
            if shared < PAGE_TOKENS {
                return;
            }
            parent = Parent::Entry(entry.id);
        }
    }

    /// Makes the pages of `kv_cache` the most recently used, and drops the least recently used beyond the limit.
    pub(crate) fn store(&mut self, scope: &str, kv_cache: &KvCache) {
        let mut path: Vec<Entry> = Vec::new();
        for (index, tokens) in kv_cache.tokens().chunks(PAGE_TOKENS).enumerate() {
            let parent = path.last().map_or_else(|| Parent::Scope(scope.into()), |entry| Parent::Entry(entry.id));
            // Of two pages where one is the beginning of the other, only the longer is kept.
            let overlaps = |entry: &Entry| {
                entry.parent == parent && (entry.tokens.starts_with(tokens) || tokens.starts_with(&entry.tokens))
            };
            let stored = self.entries.iter().position(overlaps).and_then(|position| self.entries.remove(position));
            path.push(stored.filter(|entry| entry.tokens.len() >= tokens.len()).unwrap_or_else(|| {
                self.next_id += 1;
                Entry { id: self.next_id, parent, tokens: tokens.to_vec(), page: kv_cache.page(index) }
            }));
        }
        for entry in path.into_iter().rev() {
            self.entries.push_front(entry);
        }
        if let Some(entry) = self.entries.front() {
            self.entries.truncate(self.max_bytes / entry.page.bytes());
        }
    }
}

pub(crate) fn common_prefix_len(left: &[u32], right: &[u32]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

//! The KV cache: the attention keys and values of the tokens of one sequence.
//!
//! It is made of pages, which sequences that begin alike can share. A shared page is copied before it is written to.

use std::sync::Arc;

use super::matrix::BLOCK_ROWS as LANES;

/// The positions in a page. Their scores for one query fill the lanes of one weighted sum.
pub(crate) const PAGE_TOKENS: usize = LANES;

pub(crate) struct KvCache {
    /// Indexed by layer, then by key-value head.
    pub(super) layers: Vec<Vec<HeadCache>>,
    pub(super) tokens: Vec<u32>,
}

/// The keys and values of up to [`PAGE_TOKENS`] positions, in every head of every layer.
pub(crate) struct Page(Vec<Arc<HeadPage>>);

/// The pages of one key-value head.
#[derive(Clone, Default)]
pub(super) struct HeadCache {
    pub(super) pages: Vec<Arc<HeadPage>>,
}

/// Laid out so that attention's scores and its output are each a weighted sum of rows. Positions beyond the end of the
/// sequence may hold stale numbers.
#[derive(Clone)]
pub(super) struct HeadPage {
    /// Indexed by dimension, then by position.
    pub(super) keys: Vec<[f32; PAGE_TOKENS]>,
    /// Indexed by group of `LANES` dimensions, then by position.
    pub(super) values: Vec<[[f32; LANES]; PAGE_TOKENS]>,
}

impl KvCache {
    pub(super) fn new(layers: usize, key_value_heads: usize) -> Self {
        Self { layers: vec![vec![HeadCache::default(); key_value_heads]; layers], tokens: Vec::new() }
    }

    pub(crate) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// The page that begins at the position `index * PAGE_TOKENS`. It shares its memory with this cache.
    pub(crate) fn page(&self, index: usize) -> Page {
        Page(self.layers.iter().flatten().map(|head| Arc::clone(&head.pages[index])).collect())
    }

    /// Appends the first positions of `page`, which hold `tokens`. The sequence must end with a full page, or be empty.
    pub(crate) fn push_page(&mut self, page: &Page, tokens: &[u32]) {
        for (head, head_page) in self.layers.iter_mut().flatten().zip(&page.0) {
            head.pages.push(Arc::clone(head_page));
        }
        self.tokens.extend(tokens);
    }
}

impl Page {
    /// The memory of its keys and values, which is the same for every page of a model.
    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(|head| size_of_val(&*head.keys) + size_of_val(&*head.values)).sum()
    }
}

impl HeadCache {
    /// Makes `position` the last one, with this key and value. Every position before it must have been written.
    pub(super) fn write(&mut self, position: usize, key: &[f32], value: &[f32]) {
        let (index, slot) = (position / PAGE_TOKENS, position % PAGE_TOKENS);
        self.pages.resize_with(index + 1, || Arc::new(HeadPage::zeros(key.len())));
        let page = Arc::make_mut(&mut self.pages[index]);
        for (positions, key) in page.keys.iter_mut().zip(key) {
            positions[slot] = *key;
        }
        for (positions, value) in page.values.iter_mut().zip(value.chunks(LANES)) {
            positions[slot][..value.len()].copy_from_slice(value);
        }
    }
}

impl HeadPage {
    fn zeros(head_size: usize) -> Self {
        Self {
            keys: vec![[0.0; PAGE_TOKENS]; head_size],
            values: vec![[[0.0; LANES]; PAGE_TOKENS]; head_size.div_ceil(LANES)],
        }
    }
}

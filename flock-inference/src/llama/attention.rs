//! Causal grouped-query attention with rotary position embeddings (RoPE).
//!
//! This module avoids candle's `matmul`, which counts the processors by reading `/proc/cpuinfo` on every call.

use candle_core::{Device, Result, Tensor};
use candle_nn::rotary_emb::rope_thd;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::Matrix;
use super::matrix::{BLOCK_ROWS as LANES, add_product};

pub(super) struct Attention {
    pub(super) query: Matrix,
    pub(super) key: Matrix,
    pub(super) value: Matrix,
    pub(super) output: Matrix,
    pub(super) head_size: usize,
}

/// The KV cache of one key-value head, laid out so that the scores and the output are each a [`weighted_sum`].
#[derive(Clone, Default)]
pub(super) struct HeadCache {
    /// Indexed by group of `LANES` positions, then by dimension.
    keys: Vec<Vec<[f32; LANES]>>,
    /// Indexed by group of `LANES` dimensions, then by position.
    values: Vec<Vec<[f32; LANES]>>,
    /// The number of cached positions.
    len: usize,
}

/// The rotation that encodes the position of each token of one forward pass.
pub(super) struct RotaryEmbedding<'a> {
    positions: &'a [usize],
    cos: Tensor,
    sin: Tensor,
}

impl<'a> RotaryEmbedding<'a> {
    pub(super) fn new(frequencies: &[f32], positions: &'a [usize]) -> Result<Self> {
        let angles_at = |&position: &usize| frequencies.iter().map(move |frequency| position as f32 * frequency);
        let angles = positions.iter().flat_map(angles_at).collect();
        let angles = Tensor::from_vec(angles, (positions.len(), frequencies.len()), &Device::Cpu)?;
        Ok(Self { positions, cos: angles.cos()?, sin: angles.sin()? })
    }

    fn apply(&self, tokens: &Tensor, head_size: usize) -> Result<Vec<Vec<f32>>> {
        let heads = tokens.reshape((1, tokens.dim(0)?, (), head_size))?;
        rope_thd(&heads, &self.cos, &self.sin)?.reshape(tokens.shape())?.to_vec2()
    }
}

impl Attention {
    pub(super) fn forward(
        &self,
        input: &Tensor,
        rotary: &RotaryEmbedding<'_>,
        heads: &mut [HeadCache],
    ) -> Result<Tensor> {
        let head_size = self.head_size;
        let queries = rotary.apply(&self.query.forward(input)?, head_size)?;
        let keys = rotary.apply(&self.key.forward(input)?, head_size)?;
        let values = self.value.forward(input)?.to_vec2::<f32>()?;
        let tokens = queries.len();
        // The combined width of the query heads that share one key-value head.
        let group_width = queries[0].len() / heads.len();

        let attend = |(head, cache): (usize, &mut HeadCache)| {
            let mut attended = Vec::with_capacity(tokens * group_width);
            for (token, &position) in rotary.positions.iter().enumerate() {
                let key = &keys[token][head * head_size..][..head_size];
                let value = &values[token][head * head_size..][..head_size];
                cache.truncate(position);
                cache.push(key, value);
                for query in queries[token][head * group_width..][..group_width].chunks(head_size) {
                    attended.extend(Arch::new().dispatch(AttentionKernel { cache, query }));
                }
            }
            attended
        };
        let by_head: Vec<_> = heads.par_iter_mut().enumerate().map(attend).collect();

        let mut by_token = Vec::with_capacity(tokens * group_width * by_head.len());
        for token in 0..tokens {
            for attended in &by_head {
                by_token.extend_from_slice(&attended[token * group_width..][..group_width]);
            }
        }
        self.output.forward(&Tensor::from_vec(by_token, (tokens, ()), &Device::Cpu)?)
    }
}

impl HeadCache {
    /// Drops the positions from `position` on. Stale keys may stay: `push` overwrites them, and
    /// [`AttentionKernel`] discards their scores.
    fn truncate(&mut self, position: usize) {
        for values in &mut self.values {
            values.truncate(position);
        }
        self.len = position;
    }

    fn push(&mut self, key: &[f32], value: &[f32]) {
        self.keys.resize_with(self.len / LANES + 1, || vec![[0.0; LANES]; key.len()]);
        for (lanes, key) in self.keys[self.len / LANES].iter_mut().zip(key) {
            lanes[self.len % LANES] = *key;
        }
        self.values.resize_with(value.len().div_ceil(LANES), Vec::new);
        for (positions, value) in self.values.iter_mut().zip(value.chunks(LANES)) {
            let mut lanes = [0.0; LANES];
            lanes[..value.len()].copy_from_slice(value);
            positions.push(lanes);
        }
        self.len += 1;
    }
}

/// Scaled dot-product attention for one query: the cached values, weighted by how well their keys match it.
struct AttentionKernel<'a> {
    cache: &'a HeadCache,
    query: &'a [f32],
}

impl WithSimd for AttentionKernel<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let mut scores = Vec::with_capacity(self.cache.keys.len() * LANES);
        for keys in &self.cache.keys {
            scores.extend(weighted_sum(simd, keys, self.query));
        }
        scores.truncate(self.cache.len);
        softmax(&mut scores, (self.query.len() as f32).sqrt().recip());
        let mut attended = Vec::with_capacity(self.cache.values.len() * LANES);
        for values in &self.cache.values {
            attended.extend(weighted_sum(simd, values, &scores));
        }
        attended.truncate(self.query.len());
        attended
    }
}

#[inline(always)]
fn weighted_sum<S: Simd>(simd: S, rows: &[[f32; LANES]], weights: &[f32]) -> [f32; LANES] {
    let mut sums = [0.0; LANES];
    for (row, weight) in rows.iter().zip(weights) {
        add_product(simd, &mut sums, row, &[*weight; LANES]);
    }
    sums
}

#[inline(always)]
fn softmax(scores: &mut [f32], scale: f32) {
    let largest = scores.iter().copied().fold(f32::MIN, f32::max);
    let mut total = 0.0;
    for score in &mut *scores {
        // The floor keeps out subnormal numbers, on which arithmetic is very slow.
        *score = ((*score - largest) * scale).max(-40.0).exp();
        total += *score;
    }
    for score in scores {
        *score /= total;
    }
}

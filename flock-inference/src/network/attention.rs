//! Causal grouped-query attention with rotary position embeddings (RoPE).
//!
//! This module avoids candle's `matmul`, which counts the processors by reading `/proc/cpuinfo` on every call.

use candle_core::{Device, Result, Tensor};
use candle_nn::ops::rms_norm;
use candle_nn::rotary_emb::rope_thd;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::kv_cache::{HeadCache, PAGE_TOKENS};
use super::matrix::{BLOCK_ROWS as LANES, Kernel, Matrix, add_product};

pub(super) struct Attention {
    pub(super) query: Projection,
    pub(super) key: Projection,
    pub(super) value: Projection,
    pub(super) output: Matrix,
    pub(super) head_size: usize,
}

/// Maps a hidden state to the queries, the keys or the values of all heads.
pub(super) struct Projection {
    pub(super) weights: Matrix,
    pub(super) bias: Option<Tensor>,
    /// The weights and the epsilon of an RMS norm of each head.
    pub(super) head_norm: Option<(Tensor, f32)>,
}

impl Projection {
    fn forward(&self, input: &Tensor, kernel: Kernel) -> Result<Tensor> {
        let mut output = self.weights.forward(input, kernel)?;
        if let Some(bias) = &self.bias {
            output = output.broadcast_add(bias)?;
        }
        if let Some((weights, epsilon)) = &self.head_norm {
            let heads = output.reshape(((), weights.elem_count()))?;
            output = rms_norm(&heads, weights, *epsilon)?.reshape(output.shape())?;
        }
        Ok(output)
    }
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
        kernel: Kernel,
    ) -> Result<Tensor> {
        let head_size = self.head_size;
        let queries = rotary.apply(&self.query.forward(input, kernel)?, head_size)?;
        let keys = rotary.apply(&self.key.forward(input, kernel)?, head_size)?;
        let values = self.value.forward(input, kernel)?.to_vec2::<f32>()?;
        let tokens = queries.len();
        // The combined width of the query heads that share one key-value head.
        let group_width = queries[0].len() / heads.len();

        let attend = |(head, cache): (usize, &mut HeadCache)| {
            let mut attended = Vec::with_capacity(tokens * group_width);
            for (token, &position) in rotary.positions.iter().enumerate() {
                let key = &keys[token][head * head_size..][..head_size];
                let value = &values[token][head * head_size..][..head_size];
                cache.write(position, key, value);
                for query in queries[token][head * group_width..][..group_width].chunks(head_size) {
                    attended.extend(Arch::new().dispatch(AttentionKernel { cache, len: position + 1, query }));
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
        self.output.forward(&Tensor::from_vec(by_token, (tokens, ()), &Device::Cpu)?, kernel)
    }
}

/// Scaled dot-product attention for one query: the cached values, weighted by how well their keys match it.
struct AttentionKernel<'a> {
    cache: &'a HeadCache,
    /// The number of positions in `cache`.
    len: usize,
    query: &'a [f32],
}

impl WithSimd for AttentionKernel<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let pages = &self.cache.pages;
        let mut scores = vec![[0.0; PAGE_TOKENS]; pages.len()];
        for (scores, page) in scores.iter_mut().zip(pages) {
            *scores = add_weighted_rows(simd, *scores, &page.keys, self.query);
        }
        let scores = &mut scores.as_flattened_mut()[..self.len];
        softmax(scores, (self.query.len() as f32).sqrt().recip());

        let mut attended = vec![[0.0; LANES]; self.query.len().div_ceil(LANES)];
        for (scores, page) in scores.chunks(PAGE_TOKENS).zip(pages) {
            for (sums, values) in attended.iter_mut().zip(&page.values) {
                *sums = add_weighted_rows(simd, *sums, values, scores);
            }
        }
        let mut attended = attended.into_flattened();
        attended.truncate(self.query.len());
        attended
    }
}

#[inline(always)]
fn add_weighted_rows<S: Simd>(simd: S, mut sums: [f32; LANES], rows: &[[f32; LANES]], weights: &[f32]) -> [f32; LANES] {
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

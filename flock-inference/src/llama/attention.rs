//! Causal attention with rotary positions and shared key-value heads.
//!
//! It does not use candle's `matmul`, which counts the processors by reading `/proc/cpuinfo` on every call.

use candle_core::{Device, Result, Tensor};
use candle_nn::rotary_emb::rope_thd;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::Matrix;
use super::matrix::{OUTPUTS as LANES, add_product};

pub(super) struct Attention {
    pub(super) query: Matrix,
    pub(super) key: Matrix,
    pub(super) value: Matrix,
    pub(super) output: Matrix,
    pub(super) head_size: usize,
}

/// The keys and values of one shared head, laid out so that both products are a [`weighted_sum`].
#[derive(Clone, Default)]
pub(super) struct HeadMemory {
    /// By group of `LANES` positions, then by dimension.
    keys: Vec<Vec<[f32; LANES]>>,
    /// By group of `LANES` dimensions, then by position.
    values: Vec<Vec<[f32; LANES]>>,
    positions: usize,
}

/// The turn that encodes the position of each token being read.
pub(super) struct Rotation<'a> {
    positions: &'a [usize],
    cos: Tensor,
    sin: Tensor,
}

impl<'a> Rotation<'a> {
    pub(super) fn new(frequencies: &[f32], positions: &'a [usize]) -> Result<Self> {
        let angles = positions.iter().flat_map(|&position| frequencies.iter().map(move |f| position as f32 * f));
        let angles = Tensor::from_vec(angles.collect(), (positions.len(), frequencies.len()), &Device::Cpu)?;
        Ok(Self { positions, cos: angles.cos()?, sin: angles.sin()? })
    }

    fn apply(&self, tokens: &Tensor, head_size: usize) -> Result<Vec<Vec<f32>>> {
        let heads = tokens.reshape((1, tokens.dim(0)?, (), head_size))?;
        rope_thd(&heads, &self.cos, &self.sin)?.reshape(tokens.shape())?.to_vec2()
    }
}

impl Attention {
    pub(super) fn apply(&self, input: &Tensor, rotation: &Rotation<'_>, heads: &mut [HeadMemory]) -> Result<Tensor> {
        let size = self.head_size;
        let queries = rotation.apply(&self.query.apply(input)?, size)?;
        let keys = rotation.apply(&self.key.apply(input)?, size)?;
        let values = self.value.apply(input)?.to_vec2::<f32>()?;
        let shared = queries[0].len() / heads.len();

        let attend = |(head, memory): (usize, &mut HeadMemory)| {
            let mut attended = Vec::with_capacity(queries.len() * shared);
            for (((queries, keys), values), &position) in queries.iter().zip(&keys).zip(&values).zip(rotation.positions)
            {
                memory.forget_from(position);
                memory.push(&keys[head * size..][..size], &values[head * size..][..size]);
                for query in queries[head * shared..][..shared].chunks(size) {
                    attended.extend(Arch::new().dispatch(Lookup { memory, query }));
                }
            }
            attended
        };
        let by_head: Vec<_> = heads.par_iter_mut().enumerate().map(attend).collect();
        let by_token =
            (0..queries.len()).flat_map(|token| by_head.iter().map(move |head| &head[token * shared..][..shared]));
        let attended = by_token.collect::<Vec<_>>().concat();
        self.output.apply(&Tensor::from_vec(attended, (queries.len(), ()), &Device::Cpu)?)
    }
}

impl HeadMemory {
    /// The keys need no clearing: `push` overwrites them, and a lookup ignores the rest.
    fn forget_from(&mut self, position: usize) {
        self.values.iter_mut().for_each(|values| values.truncate(position));
        self.positions = position;
    }

    fn push(&mut self, key: &[f32], value: &[f32]) {
        self.keys.resize_with(self.positions / LANES + 1, || vec![[0.0; LANES]; key.len()]);
        for (lanes, key) in self.keys[self.positions / LANES].iter_mut().zip(key) {
            lanes[self.positions % LANES] = *key;
        }
        self.values.resize_with(value.len().div_ceil(LANES), Vec::new);
        for (positions, value) in self.values.iter_mut().zip(value.chunks(LANES)) {
            let mut lanes = [0.0; LANES];
            lanes[..value.len()].copy_from_slice(value);
            positions.push(lanes);
        }
        self.positions += 1;
    }
}

/// The remembered values, each weighted by how well its key matches the query.
struct Lookup<'a> {
    memory: &'a HeadMemory,
    query: &'a [f32],
}

impl WithSimd for Lookup<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let mut scores = Vec::with_capacity(self.memory.keys.len() * LANES);
        for keys in &self.memory.keys {
            scores.extend(weighted_sum(simd, keys, self.query));
        }
        scores.truncate(self.memory.positions);
        softmax(&mut scores, (self.query.len() as f32).sqrt().recip());
        let mut attended = Vec::with_capacity(self.memory.values.len() * LANES);
        for values in &self.memory.values {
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
    scores.iter_mut().for_each(|score| *score /= total);
}

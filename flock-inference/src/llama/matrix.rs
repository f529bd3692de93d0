//! A weight matrix at 8 bits a value, and its product with `f32` rows.
//!
//! Nearly all the time of a call is spent here. candle's quantised matrices are several times slower on processors
//! without VNNI, keep a second copy of the weights on those with it, and wait for each other's threads by spinning,
//! which collapses on a busy machine.

use std::array;
use std::io::{self, Read, Write};

use bytemuck::{cast_slice, cast_slice_mut};
use candle_core::{Device, Tensor};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

/// A block covers this many outputs (matrix rows) and inputs (columns). A row of blocks is a *panel*.
pub(super) const OUTPUTS: usize = 32;
const INPUTS: usize = 64;
const PANELS_PER_TASK: usize = 4;
const PREFETCH_BYTES: usize = 4096;
/// From this many tokens on, it pays to turn a block into floats once for all of them.
const MANY_TOKENS: usize = 6;
/// Every tile height in [`Product::with_simd`] divides this.
const TOKEN_ALIGNMENT: usize = 12;

type Block<T> = [[T; OUTPUTS]; INPUTS];

pub(crate) struct Matrix {
    rows: usize,
    columns: usize,
    blocks: Vec<Block<i8>>,
    /// For each block, the factor that restores each of its rows.
    scales: Vec<[f32; OUTPUTS]>,
}

impl Matrix {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let count = rows.div_ceil(OUTPUTS) * columns.div_ceil(INPUTS);
        Self { rows, columns, blocks: vec![[[0; OUTPUTS]; INPUTS]; count], scales: vec![[0.0; OUTPUTS]; count] }
    }

    /// Quantises `values` into the given row.
    pub(crate) fn set_row(&mut self, row: usize, values: &[f32]) {
        for (index, values) in self.panel_of(row).zip(values.chunks(INPUTS)) {
            let scale = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs() / 127.0));
            self.scales[index][row % OUTPUTS] = scale;
            for (column, value) in self.blocks[index].iter_mut().zip(values) {
                column[row % OUTPUTS] = (value / scale + 0.5f32.copysign(*value)) as i8;
            }
        }
    }

    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        let restore = move |index: usize| {
            let scale = self.scales[index][row % OUTPUTS];
            self.blocks[index].iter().map(move |column| f32::from(column[row % OUTPUTS]) * scale)
        };
        self.panel_of(row).flat_map(restore).take(self.columns)
    }

    fn panel_of(&self, row: usize) -> std::ops::Range<usize> {
        let width = self.columns.div_ceil(INPUTS);
        row / OUTPUTS * width..(row / OUTPUTS + 1) * width
    }

    pub(crate) fn write(&self, output: &mut impl Write) -> io::Result<()> {
        output.write_all(cast_slice(&self.blocks))?;
        output.write_all(cast_slice(&self.scales))
    }

    pub(crate) fn read(&mut self, mut input: impl Read) -> io::Result<()> {
        input.read_exact(cast_slice_mut(&mut self.blocks))?;
        input.read_exact(cast_slice_mut(&mut self.scales))
    }

    /// Maps `(tokens, columns)` to `(tokens, rows)`.
    pub(super) fn apply(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        let tokens = input.dim(0)?;
        let height = if tokens < MANY_TOKENS { tokens } else { tokens.next_multiple_of(TOKEN_ALIGNMENT) };
        let width = self.columns.div_ceil(INPUTS);

        let mut inputs = vec![[0.0; INPUTS]; width * height];
        for (token, values) in input.to_vec2::<f32>()?.iter().enumerate() {
            for (block, values) in values.chunks(INPUTS).enumerate() {
                inputs[block * height + token][..values.len()].copy_from_slice(values);
            }
        }

        let mut sums = vec![[0.0; OUTPUTS]; self.rows.div_ceil(OUTPUTS) * height];
        let blocks = self.blocks.par_chunks(PANELS_PER_TASK * width);
        let scales = self.scales.par_chunks(PANELS_PER_TASK * width);
        // Short tasks, so that a thread that loses its core holds up little work.
        let tasks = sums.par_chunks_mut(PANELS_PER_TASK * height).zip(blocks.zip(scales)).with_max_len(1);
        tasks.for_each(|(sums, (blocks, scales))| {
            Arch::new().dispatch(Product { blocks, scales, inputs: &inputs, sums, height });
        });

        let mut output = Vec::with_capacity(tokens * self.rows + OUTPUTS);
        for token in 0..tokens {
            sums.chunks(height).for_each(|panel| output.extend_from_slice(&panel[token]));
            output.truncate((token + 1) * self.rows);
        }
        Tensor::from_vec(output, (tokens, self.rows), &Device::Cpu)
    }
}

/// A few panels times all tokens. `inputs` is indexed by block, then token; `sums` by panel, then token.
///
/// Everything it calls is inlined, so that it is compiled once for each instruction set.
struct Product<'a> {
    blocks: &'a [Block<i8>],
    scales: &'a [[f32; OUTPUTS]],
    inputs: &'a [[f32; INPUTS]],
    sums: &'a mut [[f32; OUTPUTS]],
    height: usize,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.height < MANY_TOKENS {
            self.token_by_token(simd);
        } else if S::REGISTER_COUNT >= 32 {
            self.in_tiles::<S, 12>(simd);
        } else {
            self.in_tiles::<S, 6>(simd);
        }
    }
}

impl Product<'_> {
    /// Reads the weights in the order in which they lie, since memory is the limit.
    #[inline(always)]
    fn token_by_token<S: Simd>(self, simd: S) {
        let width = self.inputs.len() / self.height;
        let panels = self.blocks.chunks(width).zip(self.scales.chunks(width));
        for ((blocks, scales), sums) in panels.zip(self.sums.chunks_mut(self.height)) {
            for ((block, scales), inputs) in blocks.iter().zip(scales).zip(self.inputs.chunks(self.height)) {
                for (sums, inputs) in sums.iter_mut().zip(inputs) {
                    // Two running sums, so that one addition need not wait for the last.
                    let mut partial = [[0.0; OUTPUTS]; 2];
                    for (columns, inputs) in block.as_chunks::<2>().0.iter().zip(inputs.as_chunks::<2>().0) {
                        prefetch(columns.as_ptr().cast::<i8>().wrapping_add(PREFETCH_BYTES));
                        for half in 0..2 {
                            add_product(simd, &mut partial[half], &widen(&columns[half]), &[inputs[half]; OUTPUTS]);
                        }
                    }
                    add_product(simd, sums, &partial[0], scales);
                    add_product(simd, sums, &partial[1], scales);
                }
            }
        }
    }

    /// Keeps two vectors of sums for each of `TOKENS` tokens in registers, since arithmetic is the limit.
    #[inline(always)]
    fn in_tiles<S: Simd, const TOKENS: usize>(self, simd: S) {
        let width = self.inputs.len() / self.height;
        let vectors = size_of::<[f32; OUTPUTS]>() / size_of::<S::f32s>();
        let mut restored = Aligned([[0.0; OUTPUTS]; INPUTS]);
        for (block, inputs) in self.inputs.chunks(self.height).enumerate() {
            for (panel, sums) in self.sums.chunks_mut(self.height).enumerate() {
                let (block, scales) = (&self.blocks[panel * width + block], self.scales[panel * width + block]);
                for (restored, column) in restored.0.iter_mut().zip(block) {
                    for output in 0..OUTPUTS {
                        restored[output] = f32::from(column[output]) * scales[output];
                    }
                }
                for (inputs, sums) in inputs.as_chunks::<TOKENS>().0.iter().zip(sums.as_chunks_mut::<TOKENS>().0) {
                    for pair in 0..vectors / 2 {
                        let mut tile: [_; TOKENS] = array::from_fn(|token| vector_pair::<S>(&sums[token], pair));
                        for (column, weights) in restored.0.iter().enumerate() {
                            let weights = vector_pair::<S>(weights, pair);
                            for token in 0..TOKENS {
                                let input = simd.splat_f32s(inputs[token][column]);
                                tile[token][0] = simd.mul_add_e_f32s(weights[0], input, tile[token][0]);
                                tile[token][1] = simd.mul_add_e_f32s(weights[1], input, tile[token][1]);
                            }
                        }
                        for token in 0..TOKENS {
                            S::as_mut_simd_f32s(&mut sums[token]).0[2 * pair..][..2].copy_from_slice(&tile[token]);
                        }
                    }
                }
            }
        }
    }
}

/// Keeps a vector from straddling two cache lines.
#[repr(align(64))]
struct Aligned(Block<f32>);

#[inline(always)]
fn vector_pair<S: Simd>(values: &[f32; OUTPUTS], pair: usize) -> [S::f32s; 2] {
    let vectors = S::as_simd_f32s(values).0;
    [vectors[2 * pair], vectors[2 * pair + 1]]
}

/// Only a hint, so any address will do. The processor's own prefetching stops at the end of each page.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address);
    }
}

#[inline(always)]
fn widen(column: &[i8; OUTPUTS]) -> [f32; OUTPUTS] {
    let mut floats = [0.0; OUTPUTS];
    for output in 0..OUTPUTS {
        floats[output] = f32::from(column[output]);
    }
    floats
}

#[inline(always)]
pub(super) fn add_product<S: Simd>(simd: S, sums: &mut [f32; OUTPUTS], left: &[f32; OUTPUTS], right: &[f32; OUTPUTS]) {
    let (sums, left, right) = (S::as_mut_simd_f32s(sums).0, S::as_simd_f32s(left).0, S::as_simd_f32s(right).0);
    for vector in 0..sums.len() {
        sums[vector] = simd.mul_add_e_f32s(left[vector], right[vector], sums[vector]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn product_matches_the_unquantised_one_for_any_shape() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut tensor = |rows: usize, columns: usize| {
            let values = (0..rows * columns).map(|_| random.f32() - 0.5).collect();
            Tensor::from_vec(values, (rows, columns), &Device::Cpu).unwrap()
        };
        for (tokens, rows, columns) in [(1, 32, 64), (5, 33, 65), (6, 200, 130), (25, 7, 3)] {
            let (weights, input) = (tensor(rows, columns), tensor(tokens, columns));
            let mut matrix = Matrix::zeros(rows, columns);
            for (row, values) in weights.to_vec2().unwrap().iter().enumerate() {
                matrix.set_row(row, values);
                assert!(matrix.row(row).zip(values).all(|(restored, value)| (restored - value).abs() < 0.002));
            }
            let error = (matrix.apply(&input).unwrap() - input.matmul(&weights.t().unwrap()).unwrap()).unwrap();
            assert!(error.abs().unwrap().max_all().unwrap().to_scalar::<f32>().unwrap() < 0.02);
        }
    }
}

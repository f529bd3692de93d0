//! A weight matrix quantised to 8 bits, and its product with `f32` rows.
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

/// The matrix rows (outputs) in a block. A row of blocks is a *panel*.
pub(super) const BLOCK_ROWS: usize = 32;
/// The matrix columns (inputs) in a block.
const BLOCK_COLUMNS: usize = 64;
const PANELS_PER_TASK: usize = 4;
/// How far ahead of the weights in use to prefetch.
const PREFETCH_BYTES: usize = 4096;
/// From this many tokens on, it pays to dequantise a block once for all of them.
const MIN_TOKENS_FOR_TILES: usize = 6;
/// Tiled input is padded to a multiple of this many tokens. Each tile size in [`MatmulKernel::with_simd`] divides it.
const TOKEN_ALIGNMENT: usize = 12;

/// The two ways to multiply. They round differently, but neither lets one token's result depend on the other tokens.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kernel {
    TokenByToken,
    Tiles,
}

impl Kernel {
    pub(crate) fn fastest_for(tokens: usize) -> Self {
        if tokens < MIN_TOKENS_FOR_TILES { Self::TokenByToken } else { Self::Tiles }
    }
}

/// Indexed by column, then by row.
type Block<T> = [[T; BLOCK_ROWS]; BLOCK_COLUMNS];

pub(crate) struct Matrix {
    rows: usize,
    columns: usize,
    /// Stored panel by panel, and padded with zeros to whole blocks.
    blocks: Vec<Block<i8>>,
    /// For each block, the factor that dequantises each of its rows.
    scales: Vec<[f32; BLOCK_ROWS]>,
}

impl Matrix {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let count = rows.div_ceil(BLOCK_ROWS) * columns.div_ceil(BLOCK_COLUMNS);
        Self {
            rows,
            columns,
            blocks: vec![[[0; BLOCK_ROWS]; BLOCK_COLUMNS]; count],
            scales: vec![[0.0; BLOCK_ROWS]; count],
        }
    }

    /// Quantises `values` into the given row.
    pub(crate) fn set_row(&mut self, row: usize, values: &[f32]) {
        for (index, values) in self.panel_blocks(row).zip(values.chunks(BLOCK_COLUMNS)) {
            let scale = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs() / 127.0));
            self.scales[index][row % BLOCK_ROWS] = scale;
            for (column, value) in self.blocks[index].iter_mut().zip(values) {
                // The cast truncates, so adding a signed half rounds to the nearest integer.
                column[row % BLOCK_ROWS] = (value / scale + 0.5f32.copysign(*value)) as i8;
            }
        }
    }

    /// The dequantised values of one row.
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        let dequantise = move |index: usize| {
            let scale = self.scales[index][row % BLOCK_ROWS];
            self.blocks[index].iter().map(move |column| f32::from(column[row % BLOCK_ROWS]) * scale)
        };
        self.panel_blocks(row).flat_map(dequantise).take(self.columns)
    }

    /// The indices of the blocks of the panel that holds `row`.
    fn panel_blocks(&self, row: usize) -> std::ops::Range<usize> {
        let blocks_per_panel = self.columns.div_ceil(BLOCK_COLUMNS);
        row / BLOCK_ROWS * blocks_per_panel..(row / BLOCK_ROWS + 1) * blocks_per_panel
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
    pub(super) fn forward(&self, input: &Tensor, kernel: Kernel) -> candle_core::Result<Tensor> {
        let tokens = input.dim(0)?;
        let padded_tokens = if kernel == Kernel::Tiles { tokens.next_multiple_of(TOKEN_ALIGNMENT) } else { tokens };
        let blocks_per_panel = self.columns.div_ceil(BLOCK_COLUMNS);

        let mut inputs = vec![[0.0; BLOCK_COLUMNS]; blocks_per_panel * padded_tokens];
        for (token, values) in input.to_vec2::<f32>()?.iter().enumerate() {
            for (block, values) in values.chunks(BLOCK_COLUMNS).enumerate() {
                inputs[block * padded_tokens + token][..values.len()].copy_from_slice(values);
            }
        }

        let mut sums = vec![[0.0; BLOCK_ROWS]; self.rows.div_ceil(BLOCK_ROWS) * padded_tokens];
        let blocks = self.blocks.par_chunks(PANELS_PER_TASK * blocks_per_panel);
        let scales = self.scales.par_chunks(PANELS_PER_TASK * blocks_per_panel);
        // Short tasks, so that a thread that loses its core holds up little work.
        let tasks = sums.par_chunks_mut(PANELS_PER_TASK * padded_tokens).zip(blocks.zip(scales)).with_max_len(1);
        tasks.for_each(|(sums, (blocks, scales))| {
            Arch::new().dispatch(MatmulKernel { blocks, scales, inputs: &inputs, sums, padded_tokens, kernel });
        });

        let mut output = Vec::with_capacity(tokens * self.rows + BLOCK_ROWS);
        for token in 0..tokens {
            for panel in sums.chunks(padded_tokens) {
                output.extend_from_slice(&panel[token]);
            }
            // The last panel may end in padding rows.
            output.truncate((token + 1) * self.rows);
        }
        Tensor::from_vec(output, (tokens, self.rows), &Device::Cpu)
    }
}

/// Multiplies a few panels by all tokens. `inputs` is indexed by block, then token; `sums` by panel, then token.
///
/// Everything that the kernel calls is inlined, so that it is compiled once for each instruction set.
struct MatmulKernel<'a> {
    blocks: &'a [Block<i8>],
    scales: &'a [[f32; BLOCK_ROWS]],
    inputs: &'a [[f32; BLOCK_COLUMNS]],
    sums: &'a mut [[f32; BLOCK_ROWS]],
    padded_tokens: usize,
    kernel: Kernel,
}

impl WithSimd for MatmulKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.kernel == Kernel::TokenByToken {
            self.token_by_token(simd);
        } else if S::REGISTER_COUNT >= 32 {
            self.in_tiles::<S, 12>(simd);
        } else {
            self.in_tiles::<S, 6>(simd);
        }
    }
}

impl MatmulKernel<'_> {
    /// The path for few tokens, where memory bandwidth is the limit: reads the weights in storage order.
    #[inline(always)]
    fn token_by_token<S: Simd>(self, simd: S) {
        let blocks_per_panel = self.inputs.len() / self.padded_tokens;
        let panels = self.blocks.chunks(blocks_per_panel).zip(self.scales.chunks(blocks_per_panel));
        for ((blocks, scales), sums) in panels.zip(self.sums.chunks_mut(self.padded_tokens)) {
            for ((block, scales), inputs) in blocks.iter().zip(scales).zip(self.inputs.chunks(self.padded_tokens)) {
                for (sums, inputs) in sums.iter_mut().zip(inputs) {
                    // Two running sums, so that one addition need not wait for the last.
                    let mut partial = [[0.0; BLOCK_ROWS]; 2];
                    for (columns, inputs) in block.as_chunks::<2>().0.iter().zip(inputs.as_chunks::<2>().0) {
                        prefetch(columns.as_ptr().cast::<i8>().wrapping_add(PREFETCH_BYTES));
                        for half in 0..2 {
                            let weights = to_floats(&columns[half]);
                            add_product(simd, &mut partial[half], &weights, &[inputs[half]; BLOCK_ROWS]);
                        }
                    }
                    add_product(simd, sums, &partial[0], scales);
                    add_product(simd, sums, &partial[1], scales);
                }
            }
        }
    }

    /// The path for many tokens, where arithmetic is the limit: keeps two vectors of sums for each of `TOKENS` tokens
    /// in registers.
    #[inline(always)]
    fn in_tiles<S: Simd, const TOKENS: usize>(self, simd: S) {
        let blocks_per_panel = self.inputs.len() / self.padded_tokens;
        let vectors = size_of::<[f32; BLOCK_ROWS]>() / size_of::<S::f32s>();
        let mut dequantised = AlignedBlock([[0.0; BLOCK_ROWS]; BLOCK_COLUMNS]);
        for (block_in_panel, inputs) in self.inputs.chunks(self.padded_tokens).enumerate() {
            for (panel, sums) in self.sums.chunks_mut(self.padded_tokens).enumerate() {
                let index = panel * blocks_per_panel + block_in_panel;
                let block = &self.blocks[index];
                let scales = self.scales[index];
                for (dequantised, column) in dequantised.0.iter_mut().zip(block) {
                    for row in 0..BLOCK_ROWS {
                        dequantised[row] = f32::from(column[row]) * scales[row];
                    }
                }
                for (inputs, sums) in inputs.as_chunks::<TOKENS>().0.iter().zip(sums.as_chunks_mut::<TOKENS>().0) {
                    for pair in 0..vectors / 2 {
                        let mut tile: [_; TOKENS] = array::from_fn(|token| vector_pair::<S>(&sums[token], pair));
                        for (column, weights) in dequantised.0.iter().enumerate() {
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

/// A dequantised block, aligned so that no SIMD vector straddles two cache lines.
#[repr(align(64))]
struct AlignedBlock(Block<f32>);

#[inline(always)]
fn vector_pair<S: Simd>(values: &[f32; BLOCK_ROWS], pair: usize) -> [S::f32s; 2] {
    let vectors = S::as_simd_f32s(values).0;
    [vectors[2 * pair], vectors[2 * pair + 1]]
}

/// A prefetch hint, for which any address is safe. The processor's own prefetching stops at the end of each page.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address);
    }
}

#[inline(always)]
fn to_floats(column: &[i8; BLOCK_ROWS]) -> [f32; BLOCK_ROWS] {
    let mut floats = [0.0; BLOCK_ROWS];
    for row in 0..BLOCK_ROWS {
        floats[row] = f32::from(column[row]);
    }
    floats
}

/// Computes `sums += left * right`, element by element.
#[inline(always)]
pub(super) fn add_product<S: Simd>(
    simd: S,
    sums: &mut [f32; BLOCK_ROWS],
    left: &[f32; BLOCK_ROWS],
    right: &[f32; BLOCK_ROWS],
) {
    let sums = S::as_mut_simd_f32s(sums).0;
    let left = S::as_simd_f32s(left).0;
    let right = S::as_simd_f32s(right).0;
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
            let weights = tensor(rows, columns);
            let input = tensor(tokens, columns);
            let mut matrix = Matrix::zeros(rows, columns);
            for (row, values) in weights.to_vec2().unwrap().iter().enumerate() {
                matrix.set_row(row, values);
                assert!(matrix.row(row).zip(values).all(|(dequantised, value)| (dequantised - value).abs() < 0.002));
            }
            for kernel in [Kernel::TokenByToken, Kernel::Tiles] {
                let error = matrix.forward(&input, kernel).unwrap() - input.matmul(&weights.t().unwrap()).unwrap();
                assert!(error.unwrap().abs().unwrap().max_all().unwrap().to_scalar::<f32>().unwrap() < 0.02);
            }
        }
    }
}

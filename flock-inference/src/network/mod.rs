//! The network: tokens in, the next token's logits out.
//!
//! It is Llama's. Qwen2 adds a bias to the queries, keys and values, and Qwen3 a norm to each query and key.

mod attention;
mod config;
mod kv_cache;
mod matrix;

use candle_core::{Device, Tensor};
use candle_nn::ops::rms_norm;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::attention::{Attention, Projection, RotaryEmbedding};
use self::config::Architecture;
pub(crate) use self::config::Config;
pub(crate) use self::kv_cache::{KvCache, PAGE_TOKENS, Page};
pub(crate) use self::matrix::{Kernel, Matrix};
use crate::blocking::Cancellation;
use crate::weights::Weights;
use crate::{LocalError, progress};

pub(crate) struct Network {
    config: Config,
    rotary_frequencies: Vec<f32>,
    embeddings: Matrix,
    layers: Vec<Layer>,
    norm: Tensor,
    /// The projection from a hidden state to logits. `None` when it is tied to `embeddings`.
    lm_head: Option<Matrix>,
    /// Separate from rayon's global pool, so that the application's own parallel work is not starved.
    thread_pool: ThreadPool,
}

/// One transformer block: attention, then a SwiGLU feed-forward network.
struct Layer {
    attention_norm: Tensor,
    attention: Attention,
    feed_forward_norm: Tensor,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Network {
    pub(crate) fn load(
        name: &str,
        config: Config,
        weights: &Weights,
        cancellation: &Cancellation,
    ) -> Result<Self, LocalError> {
        let hidden = config.hidden_size;
        let intermediate = config.intermediate_size;
        let head_size = config.head_size();
        let query_width = config.num_attention_heads * head_size;
        let key_width = config.key_value_heads() * head_size;
        let bar = progress::steps(format!("loading {name}"), config.num_hidden_layers);
        let load_layer = |index| {
            let tensor_name = |part: &str| format!("model.layers.{index}.{part}");
            let vector = |part: &str, length| weights.vector(&tensor_name(part), length);
            let matrix = |part: &str, rows, columns| weights.matrix(&tensor_name(part), rows, columns, cancellation);
            let projection = |letter: char, width| -> Result<_, LocalError> {
                let has_bias = config.architecture == Architecture::Qwen2;
                let has_norm = config.architecture == Architecture::Qwen3 && letter != 'v';
                let norm = has_norm.then(|| vector(&format!("self_attn.{letter}_norm.weight"), head_size));
                Ok(Projection {
                    weights: matrix(&format!("self_attn.{letter}_proj.weight"), width, hidden)?,
                    bias: has_bias.then(|| vector(&format!("self_attn.{letter}_proj.bias"), width)).transpose()?,
                    head_norm: norm.transpose()?.map(|weights| (weights, config.rms_norm_eps)),
                })
            };
            Ok(Layer {
                attention_norm: vector("input_layernorm.weight", hidden)?,
                attention: Attention {
                    query: projection('q', query_width)?,
                    key: projection('k', key_width)?,
                    value: projection('v', key_width)?,
                    output: matrix("self_attn.o_proj.weight", hidden, query_width)?,
                    head_size,
                },
                feed_forward_norm: vector("post_attention_layernorm.weight", hidden)?,
                gate: matrix("mlp.gate_proj.weight", intermediate, hidden)?,
                up: matrix("mlp.up_proj.weight", intermediate, hidden)?,
                down: matrix("mlp.down_proj.weight", hidden, intermediate)?,
            })
        };
        let vocabulary_matrix = |name| weights.matrix(name, config.vocab_size, hidden, cancellation);
        let thread_pool = ThreadPoolBuilder::new().thread_name(|index| format!("flock-local-{index}"));
        Ok(Self {
            embeddings: vocabulary_matrix("model.embed_tokens.weight")?,
            layers: bar.wrap_iter(0..config.num_hidden_layers).map(load_layer).collect::<Result<_, LocalError>>()?,
            norm: weights.vector("model.norm.weight", hidden)?,
            lm_head: (!config.tie_word_embeddings).then(|| vocabulary_matrix("lm_head.weight")).transpose()?,
            thread_pool: thread_pool.build().map_err(|error| LocalError::Inference(error.to_string()))?,
            rotary_frequencies: config.rotary_frequencies(),
            config,
        })
    }

    /// How many tokens a prompt and its answer may have together.
    pub(crate) fn context_window(&self) -> usize {
        self.config.max_position_embeddings
    }

    pub(crate) fn new_kv_cache(&self) -> KvCache {
        KvCache::new(self.layers.len(), self.config.key_value_heads())
    }

    /// Appends `tokens`, at least one, to the cached sequence and returns the logits of the next token.
    pub(crate) fn forward(
        &self,
        tokens: &[u32],
        kv_cache: &mut KvCache,
        cancellation: &Cancellation,
    ) -> Result<Vec<f32>, LocalError> {
        let positions: Vec<_> = (kv_cache.tokens.len()..).take(tokens.len()).collect();
        let states =
            self.hidden_states(tokens, &positions, kv_cache, Kernel::fastest_for(tokens.len()), cancellation)?;
        self.logits(&states[tokens.len() - 1])
    }

    /// Runs `tokens`, at least one, through the network and returns the final hidden state of each.
    ///
    /// A position may step back, which truncates the KV cache there. So one pass can evaluate a tree, depth first.
    /// After an error the KV cache is of no further use.
    pub(crate) fn hidden_states(
        &self,
        tokens: &[u32],
        positions: &[usize],
        kv_cache: &mut KvCache,
        kernel: Kernel,
        cancellation: &Cancellation,
    ) -> Result<Vec<Vec<f32>>, LocalError> {
        self.thread_pool.install(|| {
            let norm = |input: &Tensor, weights| rms_norm(input, weights, self.config.rms_norm_eps);
            let rotary = RotaryEmbedding::new(&self.rotary_frequencies, positions)?;
            for (&token, &position) in tokens.iter().zip(positions) {
                kv_cache.tokens.truncate(position);
                kv_cache.tokens.push(token);
            }
            let embedded = tokens.iter().flat_map(|&token| self.embeddings.row(token as usize)).collect();
            let mut state = Tensor::from_vec(embedded, (tokens.len(), self.config.hidden_size), &Device::Cpu)?;
            for (layer, heads) in self.layers.iter().zip(&mut kv_cache.layers) {
                cancellation.check()?;
                let input = norm(&state, &layer.attention_norm)?;
                state = (layer.attention.forward(&input, &rotary, heads, kernel)? + state)?;
                let input = norm(&state, &layer.feed_forward_norm)?;
                let gated = (layer.gate.forward(&input, kernel)?.silu()? * layer.up.forward(&input, kernel)?)?;
                state = (layer.down.forward(&gated, kernel)? + state)?;
            }
            Ok(norm(&state, &self.norm)?.to_vec2()?)
        })
    }

    /// The logits of the next token, for a final hidden state.
    pub(crate) fn logits(&self, state: &[f32]) -> Result<Vec<f32>, LocalError> {
        let state = Tensor::from_slice(state, (1, state.len()), &Device::Cpu)?;
        let logits = self.thread_pool.install(|| self.lm_head().forward(&state, Kernel::TokenByToken))?;
        Ok(logits.flatten_all()?.to_vec1()?)
    }

    /// The logit of one token for a final hidden state, without the cost of the whole vocabulary.
    pub(crate) fn logit(&self, state: &[f32], token: u32) -> f64 {
        self.lm_head().row(token as usize).zip(state).map(|(weight, value)| f64::from(weight * value)).sum()
    }

    fn lm_head(&self) -> &Matrix {
        self.lm_head.as_ref().unwrap_or(&self.embeddings)
    }
}

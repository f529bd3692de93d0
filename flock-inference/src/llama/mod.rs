//! The Llama network: tokens in, the next token's logits out.

mod attention;
mod config;
mod matrix;

use candle_core::{Device, Tensor};
use candle_nn::ops::rms_norm;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::attention::{Attention, HeadMemory, Rotation};
pub(crate) use self::config::Config;
pub(crate) use self::matrix::Matrix;
use crate::blocking::Cancellation;
use crate::weights::Weights;
use crate::{LocalError, progress};

/// A prompt is read in pieces of this many tokens, which bounds the working memory.
pub(crate) const READ_AT_ONCE: usize = 120;

pub(crate) struct Llama {
    config: Config,
    frequencies: Vec<f32>,
    embeddings: Matrix,
    layers: Vec<Layer>,
    norm: Tensor,
    /// `None` when the embeddings serve for the output too.
    output: Option<Matrix>,
    /// Apart from the global pool, so that the application's own parallel work is not starved.
    threads: ThreadPool,
}

struct Layer {
    attention_norm: Tensor,
    attention: Attention,
    feed_forward_norm: Tensor,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

/// What the network remembers of one conversation.
#[derive(Clone)]
pub(crate) struct Memory {
    layers: Vec<Vec<HeadMemory>>,
    tokens: usize,
}

impl Llama {
    pub(crate) fn load(
        name: &str,
        config: Config,
        weights: &Weights,
        cancellation: &Cancellation,
    ) -> Result<Self, LocalError> {
        let (hidden, inner, head_size) = (config.hidden_size, config.intermediate_size, config.head_size());
        let (queries, keys) = (config.num_attention_heads * head_size, config.key_value_heads() * head_size);
        let bar = progress::steps(format!("loading {name}"), config.num_hidden_layers);
        let layer = |index| {
            let name = |part| format!("model.layers.{index}.{part}.weight");
            let matrix = |part, rows, columns| weights.matrix(&name(part), rows, columns, cancellation);
            Ok(Layer {
                attention_norm: weights.vector(&name("input_layernorm"), hidden)?,
                attention: Attention {
                    query: matrix("self_attn.q_proj", queries, hidden)?,
                    key: matrix("self_attn.k_proj", keys, hidden)?,
                    value: matrix("self_attn.v_proj", keys, hidden)?,
                    output: matrix("self_attn.o_proj", hidden, queries)?,
                    head_size,
                },
                feed_forward_norm: weights.vector(&name("post_attention_layernorm"), hidden)?,
                gate: matrix("mlp.gate_proj", inner, hidden)?,
                up: matrix("mlp.up_proj", inner, hidden)?,
                down: matrix("mlp.down_proj", hidden, inner)?,
            })
        };
        let vocabulary = |name| weights.matrix(name, config.vocab_size, hidden, cancellation);
        let threads = ThreadPoolBuilder::new().thread_name(|index| format!("flock-local-{index}"));
        Ok(Self {
            embeddings: vocabulary("model.embed_tokens.weight")?,
            layers: bar.wrap_iter(0..config.num_hidden_layers).map(layer).collect::<Result<_, LocalError>>()?,
            norm: weights.vector("model.norm.weight", hidden)?,
            output: (!config.tie_word_embeddings).then(|| vocabulary("lm_head.weight")).transpose()?,
            threads: threads.build().map_err(|error| LocalError::Inference(error.to_string()))?,
            frequencies: config.rotary_frequencies(),
            config,
        })
    }

    /// How many tokens a prompt and its answer may have together.
    pub(crate) fn window(&self) -> usize {
        self.config.max_position_embeddings
    }

    pub(crate) fn memory(&self) -> Memory {
        let heads = vec![HeadMemory::default(); self.config.key_value_heads()];
        Memory { layers: vec![heads; self.layers.len()], tokens: 0 }
    }

    /// Reads at least one more token of a conversation and gives the logits of the next.
    pub(crate) fn read(
        &self,
        tokens: &[u32],
        memory: &mut Memory,
        cancellation: &Cancellation,
    ) -> Result<Vec<f32>, LocalError> {
        let positions: Vec<_> = (memory.tokens..).take(tokens.len()).collect();
        let last = self.states(tokens, &positions, memory, cancellation)?.narrow(0, tokens.len() - 1, 1)?;
        Ok(self.threads.install(|| self.vocabulary().apply(&last))?.flatten_all()?.to_vec1()?)
    }

    /// Reads at least one token and gives the final state of each.
    ///
    /// A position may step back, which forgets the tokens from there on. So one pass reads a tree, depth first.
    pub(crate) fn states(
        &self,
        tokens: &[u32],
        positions: &[usize],
        memory: &mut Memory,
        cancellation: &Cancellation,
    ) -> Result<Tensor, LocalError> {
        self.threads.install(|| {
            let norm = |input: &Tensor, weights| rms_norm(input, weights, self.config.rms_norm_eps);
            let rotation = Rotation::new(&self.frequencies, positions)?;
            memory.tokens = positions.last().map_or(memory.tokens, |last| last + 1);
            let embedded = tokens.iter().flat_map(|&token| self.embeddings.row(token as usize)).collect();
            let mut state = Tensor::from_vec(embedded, (tokens.len(), self.config.hidden_size), &Device::Cpu)?;
            for (layer, heads) in self.layers.iter().zip(&mut memory.layers) {
                cancellation.check()?;
                state = (layer.attention.apply(&norm(&state, &layer.attention_norm)?, &rotation, heads)? + state)?;
                let input = norm(&state, &layer.feed_forward_norm)?;
                let gated = (layer.gate.apply(&input)?.silu()? * layer.up.apply(&input)?)?;
                state = (layer.down.apply(&gated)? + state)?;
            }
            Ok(norm(&state, &self.norm)?)
        })
    }

    /// The logit of one token after a final state, without the cost of all the others.
    pub(crate) fn logit(&self, state: &[f32], token: u32) -> f64 {
        self.vocabulary().row(token as usize).zip(state).map(|(weight, value)| f64::from(weight * value)).sum()
    }

    fn vocabulary(&self) -> &Matrix {
        self.output.as_ref().unwrap_or(&self.embeddings)
    }
}

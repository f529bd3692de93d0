//! Text embeddings: a BERT network, mean pooling of its hidden states, and normalisation to unit length.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config, DTYPE};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};
use tokio::sync::Mutex;

use crate::LocalError;
use crate::blocking::{self, Cancellation};
use crate::files::{Hub, ModelFiles, read_json};

const REPOSITORY: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// The length at which sentence-transformers truncates a text for this model.
const MAX_TOKENS: usize = 256;
/// The length at which a text is cut before tokenising, to save work. Far more than `MAX_TOKENS` of any real text.
const MAX_BYTES: usize = 1 << 16;
/// The size of a batch, padding included. It bounds the working memory, and the time until a cancellation is noticed.
const BATCH_TOKENS: usize = 1024;

/// The embedding model all-MiniLM-L6-v2, loaded on its first use.
pub struct Encoder {
    folder: Option<PathBuf>,
    /// The lock makes calls run one at a time, since one call already uses every core.
    network: Arc<Mutex<Option<Network>>>,
}

struct Network {
    tokenizer: Tokenizer,
    bert: BertModel,
}

impl Encoder {
    /// The model's files come from `folder`, or else from Hugging Face. No I/O.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, network: Arc::default() }
    }

    /// One vector for each text, in order. Dropping the future stops the work, and a failed load may be tried again.
    pub async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, LocalError> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let folder = self.folder.clone();
        let mut network = Arc::clone(&self.network).lock_owned().await;
        blocking::run(move |cancellation| match &*network {
            Some(network) => network.embed(&texts, cancellation),
            None => network.insert(Network::load(folder, cancellation)?).embed(&texts, cancellation),
        })
        .await
    }
}

impl Network {
    fn load(folder: Option<PathBuf>, cancellation: &Cancellation) -> Result<Self, LocalError> {
        let file = |name| match &folder {
            Some(folder) => Ok(folder.join(name)),
            None => ModelFiles::open(REPOSITORY, &Hub::from_env()?, cancellation)?.required(name),
        };
        let path = file("config.json")?;
        let config = Config::deserialize(read_json(&path)?).ok().filter(|config| {
            (config.num_hidden_layers, config.hidden_size, config.num_attention_heads) == (6, 384, 12)
        });
        let config = config.ok_or_else(|| LocalError::file(&path, "it does not describe all-MiniLM-L6-v2"))?;

        let path = file("tokenizer.json")?;
        let mut tokenizer = Tokenizer::from_file(&path).map_err(|error| LocalError::file(&path, error))?;
        // The file asks for exactly 128 tokens, which sentence-transformers overrides too.
        let truncation = TruncationParams { max_length: MAX_TOKENS, ..TruncationParams::default() };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(|error| LocalError::file(&path, error))?;

        let path = file("model.safetensors")?;
        let weights = fs::read(&path).map_err(LocalError::io(&path))?;
        let bert = VarBuilder::from_buffered_safetensors(weights, DTYPE, &Device::Cpu)
            .and_then(|weights| BertModel::load(weights, &config))
            .map_err(|error| LocalError::file(&path, error))?;
        Ok(Self { tokenizer, bert })
    }

    fn embed(&self, texts: &[String], cancellation: &Cancellation) -> Result<Vec<Vec<f32>>, LocalError> {
        let mut pending = Vec::with_capacity(texts.len());
        for (index, text) in texts.iter().enumerate() {
            cancellation.check()?;
            let text = &text[..text.floor_char_boundary(MAX_BYTES)];
            let encoded =
                self.tokenizer.encode_fast(text, true).map_err(|error| LocalError::Inference(error.to_string()))?;
            pending.push((index, encoded.get_ids().to_vec()));
        }
        // Texts of similar length share a batch, so that little of a batch is padding.
        pending.sort_by_key(|(_, tokens)| tokens.len());
        let mut vectors = vec![Vec::new(); texts.len()];
        while let Some(padded_length) = pending.last().map(|(_, tokens)| tokens.len().max(1)) {
            cancellation.check()?;
            let batch_size = BATCH_TOKENS.div_ceil(padded_length);
            let batch = pending.split_off(pending.len().saturating_sub(batch_size));
            let (indices, tokens): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            for (index, vector) in indices.into_iter().zip(self.embed_batch(&tokens, padded_length)?) {
                vectors[index] = vector;
            }
        }
        Ok(vectors)
    }

    /// Embeds tokenised texts, none of which is longer than `padded_length`.
    fn embed_batch(&self, batch: &[Vec<u32>], padded_length: usize) -> candle_core::Result<Vec<Vec<f32>>> {
        let mut tokens = vec![0u32; batch.len() * padded_length];
        let mut mask = vec![0f32; batch.len() * padded_length];
        for (row, text_tokens) in batch.iter().enumerate() {
            let start = row * padded_length;
            tokens[start..][..text_tokens.len()].copy_from_slice(text_tokens);
            mask[start..][..text_tokens.len()].fill(1.0);
        }
        let tokens = Tensor::from_vec(tokens, (batch.len(), padded_length), &Device::Cpu)?;
        let mask = Tensor::from_vec(mask, (batch.len(), padded_length), &Device::Cpu)?;
        let states = self.bert.forward(&tokens, &tokens.zeros_like()?, Some(&mask))?;
        // The sum has the same direction as the mean, and is normalised anyway.
        let sums = states.broadcast_mul(&mask.unsqueeze(2)?)?.sum(1)?;
        sums.broadcast_div(&sums.sqr()?.sum_keepdim(1)?.sqrt()?)?.to_vec2()
    }
}

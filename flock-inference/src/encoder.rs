//! Texts as vectors: a BERT network, the mean of its tokens' states, and a length of 1.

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
/// Where sentence-transformers cuts a text for this model.
const MAX_TOKENS: usize = 256;
/// Far more than `MAX_TOKENS` of any real text. It spares tokenising what would be cut.
const MAX_BYTES: usize = 1 << 16;
/// With padding. It bounds the working memory, and the time until a cancellation is noticed.
const TOKENS_AT_ONCE: usize = 1024;

/// all-MiniLM-L6-v2, loaded on its first use.
pub struct Encoder {
    folder: Option<PathBuf>,
    /// Calls take turns, since one already uses every core.
    network: Arc<Mutex<Option<Network>>>,
}

struct Network {
    tokenizer: Tokenizer,
    bert: BertModel,
}

impl Encoder {
    /// Its files come from the folder, or else from Hugging Face. No I/O.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, network: Arc::default() }
    }

    /// One vector for each text, in order. Dropping the future stops the work, and a failed load may be tried again.
    pub async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, LocalError> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let (folder, mut network) = (self.folder.clone(), Arc::clone(&self.network).lock_owned().await);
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
        let adjusted = tokenizer.with_padding(None).with_truncation(Some(truncation));
        adjusted.map_err(|error| LocalError::file(&path, error))?;

        let path = file("model.safetensors")?;
        let weights = fs::read(&path).map_err(LocalError::io(&path))?;
        let bert = VarBuilder::from_buffered_safetensors(weights, DTYPE, &Device::Cpu)
            .and_then(|weights| BertModel::load(weights, &config))
            .map_err(|error| LocalError::file(&path, error))?;
        Ok(Self { tokenizer, bert })
    }

    fn embed(&self, texts: &[String], cancellation: &Cancellation) -> Result<Vec<Vec<f32>>, LocalError> {
        let mut waiting = Vec::with_capacity(texts.len());
        for (index, text) in texts.iter().enumerate() {
            cancellation.check()?;
            let encoded = self.tokenizer.encode_fast(&text[..text.floor_char_boundary(MAX_BYTES)], true);
            waiting
                .push((index, encoded.map_err(|error| LocalError::Inference(error.to_string()))?.get_ids().to_vec()));
        }
        // Texts of like length go together, so that little of a batch is padding.
        waiting.sort_by_key(|(_, tokens)| tokens.len());
        let mut vectors = vec![Vec::new(); texts.len()];
        while let Some(width) = waiting.last().map(|(_, tokens)| tokens.len().max(1)) {
            cancellation.check()?;
            let batch = waiting.split_off(waiting.len().saturating_sub(TOKENS_AT_ONCE.div_ceil(width)));
            let (indices, tokens): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            for (index, vector) in indices.into_iter().zip(self.pool(&tokens, width)?) {
                vectors[index] = vector;
            }
        }
        Ok(vectors)
    }

    fn pool(&self, batch: &[Vec<u32>], width: usize) -> candle_core::Result<Vec<Vec<f32>>> {
        let padded = batch.iter().flat_map(|tokens| (0..width).map(|position| tokens.get(position).copied()));
        let (tokens, mask): (Vec<_>, Vec<_>) =
            padded.map(|token| token.map_or((0, 0f32), |token| (token, 1.0))).unzip();
        let tokens = Tensor::from_vec(tokens, (batch.len(), width), &Device::Cpu)?;
        let mask = Tensor::from_vec(mask, (batch.len(), width), &Device::Cpu)?;
        let states = self.bert.forward(&tokens, &tokens.zeros_like()?, Some(&mask))?;
        // A sum points the same way as the mean.
        let sums = states.broadcast_mul(&mask.unsqueeze(2)?)?.sum(1)?;
        sums.broadcast_div(&sums.sqr()?.sum_keepdim(1)?.sqrt()?)?.to_vec2()
    }
}

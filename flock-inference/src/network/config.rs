//! The part of `config.json` that describes a Llama network.

use std::f64::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::LocalError;

#[derive(Deserialize)]
pub(crate) struct Config {
    pub(crate) vocab_size: usize,
    pub(crate) max_position_embeddings: usize,
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) num_attention_heads: usize,
    pub(super) rms_norm_eps: f32,
    #[serde(default)]
    pub(super) tie_word_embeddings: bool,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rope_theta: Option<f64>,
    rope_scaling: Option<Rope>,
    /// Replaces `rope_theta` and `rope_scaling` in newer files.
    rope_parameters: Option<Rope>,
}

/// The settings of the rotary position embedding.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Rope {
    rope_type: String,
    rope_theta: Option<f64>,
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

impl Config {
    /// Rejects any architecture or option that this crate does not implement. `path` is only for errors.
    pub(crate) fn parse(path: &Path, json: &Value) -> Result<Self, LocalError> {
        let unsupported = |key: &str| Err(LocalError::Unsupported(format!("`{key}` set to {}", json[key])));
        if json["model_type"] != "llama" {
            return unsupported("model_type");
        }
        if json.get("hidden_act").is_some_and(|activation| activation != "silu") {
            return unsupported("hidden_act");
        }
        for key in ["attention_bias", "mlp_bias", "quantization_config"] {
            if !matches!(json[key], Value::Null | Value::Bool(false)) {
                return unsupported(key);
            }
        }
        for key in ["rope_scaling", "rope_parameters"] {
            if !json[key].is_null() && !matches!(json[key]["rope_type"].as_str(), Some("default" | "llama3")) {
                return unsupported(key);
            }
        }
        let config = Self::deserialize(json).map_err(|error| LocalError::file(path, error))?;
        let heads = config.num_attention_heads;
        let sizes = [config.vocab_size, config.hidden_size, config.intermediate_size, config.num_hidden_layers, heads];
        let is_plausible = |size: usize| (1..1 << 24).contains(&size);
        // `head_size` divides by `heads`, so it is checked last.
        let is_valid = sizes.into_iter().all(is_plausible)
            && heads.is_multiple_of(config.key_value_heads())
            && is_plausible(config.head_size());
        if !is_valid {
            return Err(LocalError::file(path, "its sizes do not describe a network"));
        }
        Ok(config)
    }

    pub(super) fn key_value_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(super) fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    /// The angle, in radians per position, by which RoPE rotates each pair of a head's dimensions.
    pub(super) fn rotary_frequencies(&self) -> Vec<f32> {
        let rope = self.rope_parameters.as_ref().or(self.rope_scaling.as_ref());
        let theta = rope.and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0);
        let frequency = |pair: usize| {
            let unscaled = theta.powf(-2.0 * pair as f64 / self.head_size() as f64);
            let Some(rope) = rope.filter(|rope| rope.rope_type == "llama3") else { return unscaled };
            // Llama 3 keeps high frequencies, divides low ones by `factor`, and interpolates between the two.
            let rotations = rope.original_max_position_embeddings * unscaled / TAU;
            let unscaled_share =
                ((rotations - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)).clamp(0.0, 1.0);
            unscaled * (unscaled_share + (1.0 - unscaled_share) / rope.factor)
        };
        (0..self.head_size() / 2).map(|pair| frequency(pair) as f32).collect()
    }
}

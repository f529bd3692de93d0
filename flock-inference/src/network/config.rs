//! The part of `config.json` that describes the network.

use std::f64::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::LocalError;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Architecture {
    Llama,
    Qwen2,
    Qwen3,
}

/// A key that is absent has the default that Python's `transformers` gives it.
#[derive(Deserialize)]
pub(crate) struct Config {
    #[serde(rename = "model_type")]
    pub(super) architecture: Architecture,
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
    rope_type: Option<String>,
    /// The older name of `rope_type`. A file may have both.
    r#type: Option<String>,
    rope_theta: Option<f64>,
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

impl Rope {
    fn kind(&self) -> Option<&str> {
        self.rope_type.as_deref().or(self.r#type.as_deref())
    }

    fn is_supported(&self) -> bool {
        match self.kind() {
            Some("default") => true,
            Some("llama3") => self.factor > 0.0 && self.high_freq_factor > self.low_freq_factor,
            Some(_) => false,
            None => self.rope_theta.is_some() && self.factor == 0.0,
        }
    }
}

impl Config {
    /// Rejects any architecture or option that this crate does not implement. `path` is only for errors.
    pub(crate) fn parse(path: &Path, json: &Value) -> Result<Self, LocalError> {
        let unsupported = |key: &str| Err(LocalError::Unsupported(format!("`{key}` set to {}", json[key])));
        let Ok(architecture) = Architecture::deserialize(&json["model_type"]) else { return unsupported("model_type") };
        if json.get("hidden_act").is_some_and(|activation| activation != "silu") {
            return unsupported("hidden_act");
        }
        for key in ["attention_bias", "mlp_bias", "quantization_config"] {
            // Qwen2 has its biases whatever the file says.
            let is_ignored = key == "attention_bias" && architecture == Architecture::Qwen2;
            if !is_ignored && !matches!(json[key], Value::Null | Value::Bool(false)) {
                return unsupported(key);
            }
        }
        let config = Self::deserialize(json).map_err(|error| LocalError::file(path, error))?;
        for (key, rope) in [("rope_scaling", &config.rope_scaling), ("rope_parameters", &config.rope_parameters)] {
            if rope.as_ref().is_some_and(|rope| !rope.is_supported()) {
                return unsupported(key);
            }
        }
        if architecture != Architecture::Llama && config.has_sliding_window(json) {
            return Err(LocalError::Unsupported("attention in a sliding window".to_owned()));
        }
        let heads = config.num_attention_heads;
        let sizes = [config.vocab_size, config.hidden_size, config.intermediate_size, config.num_hidden_layers, heads];
        let is_plausible = |size: usize| (1..1 << 24).contains(&size);
        // `head_size` divides by `heads`, so it is checked last.
        let is_valid = sizes.into_iter().all(is_plausible)
            && heads.is_multiple_of(config.key_value_heads())
            && is_plausible(config.head_size())
            && config.head_size().is_multiple_of(2);
        if !is_valid {
            return Err(LocalError::file(path, "its sizes do not describe a network"));
        }
        Ok(config)
    }

    /// Whether some layer of a Qwen sees less than the whole context. Most files name a window that no layer uses.
    fn has_sliding_window(&self, json: &Value) -> bool {
        let window = json.get("sliding_window").map_or(Some(4096), Value::as_u64);
        let is_narrow = window.is_some_and(|window| window < self.max_position_embeddings as u64);
        let full_layers = json["max_window_layers"].as_u64().unwrap_or(28);
        let is_used = match json["layer_types"].as_array() {
            Some(layer_types) => layer_types.iter().any(|layer_type| layer_type != "full_attention"),
            None => full_layers < self.num_hidden_layers as u64,
        };
        json["use_sliding_window"] == true && is_narrow && is_used
    }

    pub(super) fn key_value_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(super) fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(match self.architecture {
            Architecture::Llama | Architecture::Qwen2 => self.hidden_size / self.num_attention_heads,
            Architecture::Qwen3 => 128,
        })
    }

    /// The angle, in radians per position, by which RoPE rotates each pair of a head's dimensions.
    pub(super) fn rotary_frequencies(&self) -> Vec<f32> {
        let rope = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref());
        let theta = rope.and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0);
        let frequency = |pair: usize| {
            let unscaled = theta.powf(-2.0 * pair as f64 / self.head_size() as f64);
            let Some(rope) = rope.filter(|rope| rope.kind() == Some("llama3")) else { return unscaled };
            // Llama 3 keeps high frequencies, divides low ones by `factor`, and interpolates between the two.
            let rotations = rope.original_max_position_embeddings * unscaled / TAU;
            let unscaled_share =
                ((rotations - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)).clamp(0.0, 1.0);
            unscaled * (unscaled_share + (1.0 - unscaled_share) / rope.factor)
        };
        (0..self.head_size() / 2).map(|pair| frequency(pair) as f32).collect()
    }
}

//! What a prefix such as `openai/` stands for. genai would guess from the name, and send what it does not know to Ollama.

use genai::adapter::AdapterKind;

use super::wire::Wire;
use crate::model::ModelName;
use crate::schema::Dialect;

#[derive(Clone, Copy)]
pub(super) struct Provider {
    /// What genai sends a chat with, and the default URL unless `default_url` is set.
    pub(super) adapter: AdapterKind,
    /// The format of a chat, unless a model or a server needs another.
    pub(super) wire: Wire,
    /// `None` if the service, or some of its models, cannot be held to a schema.
    pub(super) dialect: Option<Dialect>,
    /// The first that is set counts.
    pub(super) key_variables: [Option<&'static str>; 2],
    pub(super) needs_key: bool,
    pub(super) url_variable: Option<&'static str>,
    /// Empty if every user has their own.
    pub(super) default_url: Option<&'static str>,
    /// The last part of the API's path, where the provider's own clients add it to a base URL.
    pub(super) version: Option<&'static str>,
}

impl Provider {
    pub(super) fn of(name: ModelName<'_>) -> Result<Self, String> {
        if let Some(provider) = Self::unknown_to_genai(name.provider) {
            return Ok(provider);
        }
        let adapter = adapter_named(name.provider)?;
        let plain = Self {
            adapter,
            wire: Wire::ChatCompletions,
            dialect: None,
            key_variables: [adapter.default_key_env_name(), None],
            needs_key: true,
            url_variable: None,
            default_url: None,
            version: None,
        };
        let with_key = |variable| Self { key_variables: [adapter.default_key_env_name(), Some(variable)], ..plain };
        let compatible = |url| Self { adapter: AdapterKind::OpenAI, default_url: Some(url), ..plain };
        Ok(match adapter {
            AdapterKind::OpenAI => {
                Self { dialect: Some(Dialect::OpenAi), url_variable: Some("OPENAI_BASE_URL"), ..plain }
            }
            AdapterKind::Anthropic => Self {
                wire: Wire::Anthropic,
                dialect: Some(Dialect::Anthropic),
                url_variable: Some("ANTHROPIC_BASE_URL"),
                version: Some("v1"),
                ..plain
            },
            AdapterKind::Gemini => Self {
                wire: Wire::Gemini,
                dialect: Some(Dialect::Gemini),
                url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
                version: Some("v1beta"),
                ..with_key("GOOGLE_API_KEY")
            },
            AdapterKind::Vertex if name.model.starts_with("gemini") => {
                Self { wire: Wire::Gemini, dialect: Some(Dialect::Gemini), key_variables: [None; 2], ..plain }
            }
            AdapterKind::Vertex if name.model.starts_with("claude") => {
                Self { wire: Wire::Anthropic, key_variables: [None; 2], ..plain }
            }
            AdapterKind::Vertex => return Err("on Vertex AI its name must start with `gemini` or `claude`".to_owned()),
            AdapterKind::Ollama => Self {
                wire: Wire::Ollama,
                dialect: Some(Dialect::Ollama),
                key_variables: [None; 2],
                needs_key: false,
                url_variable: Some("OLLAMA_HOST"),
                version: Some("v1"),
                ..compatible("http://127.0.0.1:11434")
            },
            // Its models have their whole window, so this route cuts nothing.
            AdapterKind::OllamaCloud => Self { version: Some("v1"), ..compatible("https://ollama.com") },
            // genai's adapters for these ignore a base URL, and would send its key to their own hosts.
            AdapterKind::Baidu => compatible("https://qianfan.baidubce.com/v2"),
            AdapterKind::Zai => compatible("https://api.z.ai/api/paas/v4"),
            AdapterKind::OpenCodeGo if name.model.to_lowercase().starts_with("minimax-") => Self {
                adapter: AdapterKind::Anthropic,
                wire: Wire::Anthropic,
                default_url: Some("https://opencode.ai/zen/go/v1"),
                ..plain
            },
            AdapterKind::MiniMax => Self { wire: Wire::Anthropic, ..plain },
            AdapterKind::BedrockApi => Self { wire: Wire::Bedrock, ..with_key("AWS_BEARER_TOKEN_BEDROCK") },
            AdapterKind::Cohere => Self { wire: Wire::Cohere, ..plain },
            AdapterKind::OpenRouter => {
                Self { key_variables: [Some("OPENROUTER_API_KEY"), adapter.default_key_env_name()], ..plain }
            }
            AdapterKind::Fireworks | AdapterKind::Mistral | AdapterKind::Xai => {
                Self { dialect: Some(Dialect::Bare), ..plain }
            }
            AdapterKind::Omlx => Self { needs_key: false, ..plain },
            _ => plain,
        })
    }

    fn unknown_to_genai(prefix: &str) -> Option<Self> {
        let (dialect, key_variable, url_variable, default_url, version) = match prefix {
            "azure" => (Some(Dialect::Azure), Some("AZURE_API_KEY"), "AZURE_API_BASE", "", "openai/v1"),
            "jev" => (None, Some("TYPESAFE_API_KEY"), "TYPESAFE_BASE_URL", "https://api.typesafe.ai", "v1"),
            "clef" => (None, None, "DECISION_API_BASE", "http://127.0.0.1:8080", "v1"),
            _ => return None,
        };
        Some(Self {
            adapter: AdapterKind::OpenAI,
            wire: Wire::ChatCompletions,
            dialect,
            key_variables: [key_variable, None],
            needs_key: key_variable.is_some(),
            url_variable: Some(url_variable),
            default_url: Some(default_url),
            version: Some(version),
        })
    }

    pub(super) fn is_openai(&self) -> bool {
        self.dialect == Some(Dialect::OpenAi)
    }

    pub(super) fn is_azure(&self) -> bool {
        self.dialect == Some(Dialect::Azure)
    }

    pub(super) fn has_responses(&self) -> bool {
        self.is_openai() || self.is_azure()
    }

    /// Whether genai lets us set fields of the body. Without that, a request has only what genai puts into it.
    pub(super) fn takes_extra_body(&self) -> bool {
        match self.wire {
            Wire::Bedrock | Wire::Cohere => false,
            Wire::Anthropic => self.adapter != AdapterKind::Vertex,
            _ => true,
        }
    }

    pub(super) fn reads_documents(&self) -> bool {
        use AdapterKind::{Anthropic, BedrockApi, Gemini, OpenRouter, Vertex};
        self.has_responses() || matches!(self.adapter, Anthropic | BedrockApi | Gemini | OpenRouter | Vertex)
    }
}

fn adapter_named(prefix: &str) -> Result<AdapterKind, String> {
    let Some(adapter) = AdapterKind::all().iter().copied().find(|adapter| adapter.as_lower_str() == prefix) else {
        let usable = AdapterKind::all().iter().filter(|adapter| refusal(**adapter).is_none());
        let mut known: Vec<_> =
            usable.map(AdapterKind::as_lower_str).chain(["azure", "clef", "jev", "local"]).collect();
        known.sort_unstable();
        return Err(format!("the provider {prefix:?} is unknown; the providers are {}", known.join(", ")));
    };
    refusal(adapter).map_or(Ok(adapter), |reason| Err(reason.to_owned()))
}

fn refusal(adapter: AdapterKind) -> Option<&'static str> {
    match adapter {
        AdapterKind::OpenAIResp => Some("the Responses API has no prefix; use `openai/` with `api(Api::Responses)`"),
        AdapterKind::GeminiIx => Some("Gemini's Interactions API is not supported; use `gemini/`"),
        _ => None,
    }
}

//! What a prefix such as `openai/` stands for. genai would guess from the name, and send what it does not know to Ollama.

use genai::adapter::AdapterKind;

use crate::schema::Dialect;

#[derive(Clone, Copy)]
pub(super) struct Provider {
    /// The wire format of a chat, and the default URL unless `default_url` is set.
    pub(super) adapter: AdapterKind,
    /// `None` if the service, or some of its models, cannot be held to a schema.
    pub(super) dialect: Option<Dialect>,
    pub(super) key_variable: Option<&'static str>,
    pub(super) needs_key: bool,
    pub(super) url_variable: Option<&'static str>,
    /// Empty if every user has their own.
    pub(super) default_url: Option<&'static str>,
    /// The last part of the API's path, where the provider's own clients add it to a base URL.
    pub(super) version: Option<&'static str>,
}

impl Provider {
    pub(super) fn named(prefix: &str) -> Result<Self, String> {
        if let Some(provider) = Self::unknown_to_genai(prefix) {
            return Ok(provider);
        }
        let adapter = AdapterKind::all().iter().copied().find(|adapter| adapter.as_lower_str() == prefix);
        let Some(adapter) = adapter else {
            let usable = AdapterKind::all().iter().filter(|adapter| refusal(**adapter).is_none());
            let mut known: Vec<_> =
                usable.map(AdapterKind::as_lower_str).chain(["azure", "clef", "jev", "local"]).collect();
            known.sort_unstable();
            return Err(format!("the provider {prefix:?} is unknown; the providers are {}", known.join(", ")));
        };
        if let Some(reason) = refusal(adapter) {
            return Err(reason.to_owned());
        }
        let plain = Self {
            adapter,
            dialect: None,
            key_variable: adapter.default_key_env_name(),
            needs_key: true,
            url_variable: None,
            default_url: None,
            version: None,
        };
        Ok(match adapter {
            AdapterKind::OpenAI => {
                Self { dialect: Some(Dialect::OpenAi), url_variable: Some("OPENAI_BASE_URL"), ..plain }
            }
            AdapterKind::Anthropic => Self {
                dialect: Some(Dialect::Anthropic),
                url_variable: Some("ANTHROPIC_BASE_URL"),
                version: Some("v1"),
                ..plain
            },
            AdapterKind::Gemini => Self {
                dialect: Some(Dialect::Gemini),
                url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
                version: Some("v1beta"),
                ..plain
            },
            // genai's own Ollama adapters drop the schema, so both go by the OpenAI-compatible route.
            AdapterKind::Ollama => Self {
                adapter: AdapterKind::OpenAI,
                dialect: Some(Dialect::Ollama),
                key_variable: None,
                needs_key: false,
                url_variable: Some("OLLAMA_HOST"),
                default_url: Some("http://127.0.0.1:11434"),
                version: Some("v1"),
            },
            AdapterKind::OllamaCloud => Self {
                adapter: AdapterKind::OpenAI,
                default_url: Some("https://ollama.com"),
                version: Some("v1"),
                ..plain
            },
            // genai's adapters for these ignore a base URL, and would send its key to their own hosts.
            AdapterKind::Baidu => {
                Self { adapter: AdapterKind::OpenAI, default_url: Some("https://qianfan.baidubce.com/v2"), ..plain }
            }
            AdapterKind::Zai => {
                Self { adapter: AdapterKind::OpenAI, default_url: Some("https://api.z.ai/api/paas/v4"), ..plain }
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
            dialect,
            key_variable,
            needs_key: key_variable.is_some(),
            url_variable: Some(url_variable),
            default_url: Some(default_url),
            version: Some(version),
        })
    }
}

fn refusal(adapter: AdapterKind) -> Option<&'static str> {
    match adapter {
        AdapterKind::OpenAIResp => Some("OpenAI's Responses API is not supported; use `openai/`"),
        AdapterKind::GeminiIx => Some("Gemini's Interactions API is not supported; use `gemini/`"),
        AdapterKind::Vertex => Some("Vertex AI needs Google Cloud credentials, which Flock cannot get; use `gemini/`"),
        _ => None,
    }
}

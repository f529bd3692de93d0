//! The URL, the key and the headers of a provider, from the program or else from the environment.

use genai::adapter::AdapterKind;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::provider::Provider;
use super::wire::Wire;
use crate::LlmError;
use crate::error::redact;
use crate::model::{Access, ModelName};

/// A shorter key is a placeholder, and to blank it out would garble messages.
const SHORTEST_SECRET: usize = 4;
/// The same for the value of a header, which is less often a secret.
const SHORTEST_SECRET_IN_HEADER: usize = 8;
const OLLAMA_PORT: u16 = 11434;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) url: Url,
    pub(super) key: Option<String>,
    /// Where the user sets the key, for the error about a wrong one.
    pub(super) key_source: &'static str,
    pub(super) headers: HeaderMap,
}

impl Settings {
    pub(super) fn resolve(
        name: ModelName<'_>,
        provider: &Provider,
        access: &Access,
        default_url: &str,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, LlmError> {
        let variable = |name: Option<&'static str>| {
            let value = environment(name?).filter(|value| !value.trim().is_empty())?;
            Some((value, name?))
        };
        let invalid = |source: &str, reason: &str| LlmError::config(name.full, format!("{source} {reason}"));

        let given = access.base_url.clone().map(|url| (url, "the `base_url`"));
        let chosen = given.or_else(|| variable(provider.url_variable));
        let (url, source) = chosen.unwrap_or_else(|| (default_url.to_owned(), "the default URL"));
        if let Some(variable) = provider.url_variable.filter(|_| url.is_empty() && source == "the default URL") {
            return Err(invalid(variable, "is not set; set it to the URL of your resource, or call `base_url`"));
        }
        let url = api_root(url.trim(), source, provider.version).map_err(|reason| invalid(source, reason))?;

        let given = access.api_key.clone().map(|key| (key, "the `api_key`"));
        let key = given.clone().or_else(|| provider.key_variables.into_iter().find_map(variable));
        let headers = headers(access, provider, key.is_some()).map_err(|reason| LlmError::config(name.full, reason))?;
        let settings = Self { url, key: None, key_source: "the `api_key`", headers };
        if access.token_source.is_some() {
            return given
                .map_or(Ok(settings), |_| Err(invalid("it has an `api_key` and a `token_source`;", "keep one")));
        }
        match (key, provider.key_variables[0]) {
            (Some((key, source)), _) => settings.with_key(&key, source).map_err(|reason| invalid(source, reason)),
            (None, Some(variable)) if provider.needs_key => {
                Err(LlmError::MissingKey { model: name.full.to_owned(), variable })
            }
            (None, _) => Ok(settings),
        }
    }

    pub(super) fn with_key(self, key: &str, key_source: &'static str) -> Result<Self, &'static str> {
        match key.trim() {
            "" => Err("is empty"),
            key if key.chars().all(|c| c.is_ascii_graphic()) => {
                Ok(Self { key: Some(key.to_owned()), key_source, ..self })
            }
            _ => Err("holds a space or another character that no key has"),
        }
    }

    /// The part of the URL that is safe to show.
    pub(super) fn server(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(super) fn redact(&self, text: &str) -> String {
        redact(text, self.secrets())
    }

    /// For a model's own text, in which the value of a header may be just a word.
    pub(super) fn redact_keys(&self, text: &str) -> String {
        redact(text, self.keys().flat_map(spellings))
    }

    /// The keys and the values of the headers, in every spelling.
    pub(super) fn secrets(&self) -> impl Iterator<Item = String> {
        // The last word, as in `Bearer ..`.
        let in_headers = self.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let in_headers = in_headers.filter(|word| word.len() >= SHORTEST_SECRET_IN_HEADER).map(str::to_owned);
        self.keys().chain(in_headers).flat_map(spellings)
    }

    /// The key or token, and any in the URL's query.
    fn keys(&self) -> impl Iterator<Item = String> {
        let keyed = |name: &str| ["key", "token", "secret", "sig"].iter().any(|word| name.contains(word));
        let in_query = self.url.query_pairs().filter(move |(name, _)| keyed(&name.to_lowercase()));
        let keys = self.key.iter().cloned().chain(in_query.map(|(_, value)| value.into_owned()));
        keys.filter(|key| key.len() >= SHORTEST_SECRET)
    }
}

/// In JSON, in a URL, and as it is.
fn spellings(secret: String) -> [String; 3] {
    [secret.replace('/', "\\/"), percent_encoding::utf8_percent_encode(&secret, URL_RESERVED).to_string(), secret]
}

/// The reason for a refusal never quotes the value.
pub(crate) fn secret_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let invalid = format!("its header {name:?} holds a character that HTTP does not allow");
    let mut value = HeaderValue::try_from(value).or(Err(&invalid))?;
    value.set_sensitive(true);
    Ok((HeaderName::try_from(name).or(Err(invalid))?, value))
}

fn headers(access: &Access, provider: &Provider, has_key: bool) -> Result<HeaderMap, String> {
    let key_header = match provider.wire {
        _ if provider.adapter == AdapterKind::Vertex => "authorization",
        _ if provider.is_azure() && access.token_source.is_none() => "api-key",
        Wire::Anthropic => "x-api-key",
        Wire::Gemini => "x-goog-api-key",
        _ => "authorization",
    };
    let sends_key = has_key || access.token_source.is_some();
    let header = |(name, value): &(String, String)| {
        let (name, value) = secret_header(name, value)?;
        if name == key_header && sends_key || name == "content-type" || name == "anthropic-version" {
            return Err(format!("Flock sets the header `{name}` itself, so remove that `header`"));
        }
        Ok((name, value))
    };
    access.headers.iter().map(header).collect()
}

const URL_RESERVED: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The URL to which genai adds an endpoint's name. The reason for a refusal never quotes it.
fn api_root(text: &str, source: &str, version: Option<&str>) -> Result<Url, &'static str> {
    const NOT_HTTP: &str = "is not a URL that starts with http:// or https://";
    // Ollama's own clients take a bare `host` or `host:port` here.
    let is_bare_host = source == "OLLAMA_HOST" && !text.contains("://");
    let mut url =
        Url::parse(&if is_bare_host { format!("http://{text}") } else { text.to_owned() }).or(Err(NOT_HTTP))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(NOT_HTTP);
    }
    if is_bare_host && url.port().is_none() && !text.ends_with(":80") {
        url.set_port(Some(OLLAMA_PORT)).or(Err(NOT_HTTP))?;
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("must not hold a user name or a password; give the secret as the API key");
    }
    if url.fragment().is_some() || url.query().is_some() && version.is_some() {
        return Err("must end with its path");
    }
    let path = url.path().trim_end_matches('/').to_owned();
    match version.filter(|version| !path.ends_with("/v1") && !path.ends_with(version)) {
        Some("openai/v1") if path.ends_with("/openai") => url.set_path(&format!("{path}/v1/")),
        Some(version) => url.set_path(&format!("{path}/{version}/")),
        None => url.set_path(&format!("{path}/")),
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(model: &str, access: &Access, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let name = ModelName::parse(model).unwrap();
        let environment = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, v)| (*v).to_owned());
        let provider = Provider::of(name).unwrap();
        Settings::resolve(name, &provider, access, "https://default.invalid", environment).map_err(|e| e.to_string())
    }

    #[test]
    fn the_program_comes_before_the_environment() {
        let variables = [("OPENAI_API_KEY", "from-env\n"), ("OPENAI_BASE_URL", "http://env.invalid/v1")];
        let settings = resolve("openai/m", &Access::default(), &variables).unwrap();
        assert_eq!((settings.url.as_str(), settings.key.as_deref()), ("http://env.invalid/v1/", Some("from-env")));
        let access =
            Access { base_url: Some("http://own.invalid".into()), api_key: Some("own".into()), ..Access::default() };
        let settings = resolve("openai/m", &access, &variables).unwrap();
        assert_eq!((settings.url.as_str(), settings.key.as_deref()), ("http://own.invalid/", Some("own")));
    }

    #[test]
    fn a_missing_or_empty_key_names_its_variable() {
        let variables = [("OPENAI_API_KEY", " ")];
        for (model, variable) in
            [("openai/m", "OPENAI_API_KEY"), ("anthropic/m", "ANTHROPIC_API_KEY"), ("gemini/m", "GEMINI_API_KEY")]
        {
            assert!(resolve(model, &Access::default(), &variables).is_err_and(|error| error.contains(variable)));
        }
    }

    #[test]
    fn the_variables_of_a_providers_own_clients_are_read_too() {
        for (model, variable) in [
            ("open_router/m", "OPENROUTER_API_KEY"),
            ("open_router/m", "OPEN_ROUTER_API_KEY"),
            ("bedrock_api/m", "AWS_BEARER_TOKEN_BEDROCK"),
            ("bedrock_api/m", "BEDROCK_API_KEY"),
            ("gemini/m", "GOOGLE_API_KEY"),
        ] {
            let settings = resolve(model, &Access::default(), &[(variable, "its-key")]).unwrap();
            assert_eq!((settings.key.as_deref(), settings.key_source), (Some("its-key"), variable));
        }
    }

    #[test]
    fn ollama_takes_its_own_forms_of_host_and_no_other_providers_key() {
        for (host, url) in [
            ("box.invalid", "http://box.invalid:11434/v1/"),
            ("box.invalid:9", "http://box.invalid:9/v1/"),
            ("https://box.invalid/v1/", "https://box.invalid/v1/"),
        ] {
            let variables = [("OLLAMA_HOST", host), ("OPENAI_API_KEY", "other"), ("OLLAMA_API_KEY", "cloud")];
            let settings = resolve("ollama/m", &Access::default(), &variables).unwrap();
            assert_eq!((settings.url.as_str(), settings.key), (url, None));
        }
    }

    #[test]
    fn decision_providers_read_their_own_variables() {
        let variables = [
            ("TYPESAFE_API_KEY", "of-jev"),
            ("TYPESAFE_BASE_URL", "https://jev.invalid"),
            ("DECISION_API_BASE", "http://clef.invalid:9/v1"),
        ];
        for (model, url, key) in
            [("jev/m", "https://jev.invalid/v1/", Some("of-jev")), ("clef/m", "http://clef.invalid:9/v1/", None)]
        {
            let settings = resolve(model, &Access::default(), &variables).unwrap();
            assert_eq!((settings.url.as_str(), settings.key.as_deref()), (url, key));
        }
    }

    #[test]
    fn a_bad_setting_is_named_but_not_quoted() {
        for (variable, value) in [
            ("OPENAI_BASE_URL", "hunter2:8080"),
            ("OPENAI_BASE_URL", "https://me:hunter2@host.invalid"),
            ("OPENAI_API_KEY", "hunter2\nX-Other: 1"),
        ] {
            let error = resolve("openai/m", &Access::default(), &[(variable, value)]).err().unwrap();
            assert!(error.contains(variable) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn every_spelling_of_a_secret_is_redacted() {
        let variables = [("OPENAI_API_KEY", "ab/c-d"), ("OPENAI_BASE_URL", "http://h.invalid/?api-key=hunter2")];
        let settings = resolve("openai/m", &Access::default(), &variables).unwrap();
        assert_eq!(settings.redact(r"ab/c-d ab\/c-d ab%2Fc-d hunter2 "), "[redacted] ".repeat(4));
    }
}

//! Where the hub, the token and the cache are, from the variables that Hugging Face's own clients read.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::policy::NetworkPolicy;
use crate::LocalError;

/// The hub's address, how to reach it, and the local cache folder. Not `Debug`, because it holds the access token.
#[derive(Clone)]
pub(crate) struct Hub {
    pub(crate) endpoint: String,
    pub(crate) token: Option<String>,
    pub(crate) cache: PathBuf,
    pub(super) policy: NetworkPolicy,
}

impl Hub {
    pub(crate) fn from_env() -> Result<Self, LocalError> {
        Self::from_variables(env_variable, env::home_dir().as_deref())
    }

    pub(super) fn from_variables(
        variable: impl Fn(&str) -> Option<String>,
        user_home: Option<&Path>,
    ) -> Result<Self, LocalError> {
        let path = |name| variable(name).map(|value| expand_tilde(value.into(), user_home));
        let hf_home = path("HF_HOME")
            .or_else(|| Some(path("XDG_CACHE_HOME")?.join("huggingface")))
            .or_else(|| Some(user_home?.join(".cache/huggingface")));
        let cache = path("HF_HUB_CACHE")
            .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| Some(hf_home.as_ref()?.join("hub")))
            .ok_or(LocalError::NoCache)?;
        // An unreadable file counts as none, since public and cached models need no token.
        let token_file = || fs::read_to_string(path("HF_TOKEN_PATH").or_else(|| Some(hf_home?.join("token")))?).ok();
        let token = if variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some_and(|value| is_true(&value)) {
            None
        } else {
            let from_variable = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN"));
            from_variable.and_then(clean_token).or_else(|| token_file().and_then(clean_token))
        };
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        Ok(Self { endpoint, token, cache, policy: NetworkPolicy::from_variables(&variable) })
    }

    /// For a test whose model is a folder.
    #[cfg(test)]
    pub(crate) fn with_only_a_cache(cache: PathBuf) -> Self {
        let policy = NetworkPolicy::from_variables(|_| None);
        Self { endpoint: String::new(), token: None, cache, policy }
    }
}

/// An empty variable counts as unset.
fn env_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn is_true(value: &str) -> bool {
    ["1", "on", "yes", "true"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn clean_token(text: String) -> Option<String> {
    Some(text.trim().replace(['\r', '\n'], "")).filter(|token| !token.is_empty())
}

/// No shell expands the `~` in a value from a Dockerfile or an `.env` file.
fn expand_tilde(path: PathBuf, user_home: Option<&Path>) -> PathBuf {
    match (path.strip_prefix("~"), user_home) {
        (Ok(rest), Some(user_home)) => user_home.join(rest),
        _ => path,
    }
}

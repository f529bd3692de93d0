//! Whether to use the network, and how long to wait for it.

use std::time::Duration;

use super::settings::is_true;

#[derive(Clone, Copy)]
pub(super) struct NetworkPolicy {
    /// The variable that forbids requests, if one does.
    pub(super) offline_variable: Option<&'static str>,
    /// How long the server may stay silent when asked for metadata.
    pub(super) metadata_timeout: Duration,
    /// How long the server may stay silent during a transfer.
    pub(super) download_timeout: Duration,
    /// The pause before the first retry.
    pub(super) first_pause: Duration,
    /// The bound on a pause that the server asks for.
    pub(super) longest_requested_pause: Duration,
}

impl NetworkPolicy {
    pub(super) fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let timeout = |name| {
            let seconds = variable(name).and_then(|value| value.trim().parse::<u32>().ok());
            Duration::from_secs(seconds.filter(|&seconds| seconds > 0).unwrap_or(10).into())
        };
        // The first that is set decides, so `HF_HUB_OFFLINE=0` overrules the other.
        let offline = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].map(|name| Some((name, variable(name)?)));
        let offline = offline.into_iter().flatten().next();
        Self {
            offline_variable: offline.and_then(|(name, value)| is_true(&value).then_some(name)),
            metadata_timeout: timeout("HF_HUB_ETAG_TIMEOUT"),
            download_timeout: timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
            first_pause: Duration::from_secs(1),
            longest_requested_pause: Duration::from_secs(300),
        }
    }
}

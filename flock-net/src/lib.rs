//! How Flock's crates reach other machines. It is not public API, and may change in any release.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::sync::Arc;

use flock_core::BoxError;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

/// A connection in the clear must work on a machine that has no certificates, so they are read only if `is_used`.
pub fn tls_config(is_used: bool) -> Result<ClientConfig, BoxError> {
    // Naming it here leaves the process's default provider to the program.
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = if is_used {
        builder.with_platform_verifier()?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}

/// A client for `url` that follows no redirect, since one would carry a key to whichever host it names.
#[cfg(feature = "http")]
pub fn http_client(url: &reqwest::Url, alpn: &[&str]) -> Result<reqwest::ClientBuilder, BoxError> {
    let mut tls = tls_config(url.scheme() == "https")?;
    tls.alpn_protocols = alpn.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("flock-agents/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(std::time::Duration::from_secs(20)))
}

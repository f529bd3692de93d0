//! The HTTP client under genai and rmcp.

use std::sync::Arc;
use std::time::Duration;

use flock_core::BoxError;
use reqwest::Url;
use reqwest::redirect::Policy;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) fn client(url: &Url) -> Result<reqwest::Client, BoxError> {
    // ring builds with a C compiler alone, and naming it here leaves the process's default provider to the program.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which no provider demands")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(ring).with_safe_default_protocol_versions()?;
    let tls = match url.scheme() {
        "https" => tls.with_platform_verifier()?,
        // A server on plain HTTP must work on a machine that has no certificates.
        _ => tls.with_root_certificates(RootCertStore::empty()),
    };
    let mut tls = tls.with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        // A redirect would carry `x-api-key` to whichever host it names.
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .build()?)
}

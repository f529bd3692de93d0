//! TLS for a store's client.

use std::sync::Arc;

use flock_core::BoxError;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

/// A connection in the clear must work on a machine that has no certificates, so they are read only if `is_used`.
pub(crate) fn config(is_used: bool) -> Result<ClientConfig, BoxError> {
    #[allow(deprecated, reason = "ring builds with a C compiler alone")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(ring).with_safe_default_protocol_versions()?;
    let builder = if is_used {
        builder.with_platform_verifier()?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}

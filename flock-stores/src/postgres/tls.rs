//! What libpq's `sslmode` and `sslrootcert` ask of a connection.

use std::sync::Arc;

use flock_core::BoxError;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

/// The `sslrootcert` that stands for the platform's certificates.
const SYSTEM: &str = "system";

pub(super) struct Tls {
    pub(super) mode: SslMode,
    /// What to try if the server does not take `mode`.
    pub(super) fallback: Option<SslMode>,
    pub(super) connector: MakeRustlsConnect,
}

impl Tls {
    pub(super) fn new(sslmode: Option<&str>, sslrootcert: Option<&str>) -> Result<Self, BoxError> {
        let is_system = sslrootcert == Some(SYSTEM);
        let file = sslrootcert.filter(|_| !is_system);
        let sslmode = sslmode.unwrap_or(if is_system { "verify-full" } else { "prefer" });
        let (mode, fallback) = match sslmode {
            "disable" => (SslMode::Disable, None),
            "allow" => (SslMode::Disable, Some(SslMode::Require)),
            // Whoever names an authority does not want a certificate that fails to end in a connection in the clear.
            "prefer" => (SslMode::Prefer, file.is_none().then_some(SslMode::Disable)),
            "require" | "verify-ca" | "verify-full" => (SslMode::Require, None),
            _ => {
                return Err("`sslmode` is not one of disable, allow, prefer, require, verify-ca and verify-full".into());
            }
        };
        let uses_platform = file.is_none() && matches!(sslmode, "require" | "verify-full");
        if is_system && !uses_platform {
            return Err(
                "anyone can get a certificate that `sslrootcert=system` trusts: use `sslmode=verify-full`".into()
            );
        }
        if sslmode == "verify-ca" && file.is_none() {
            return Err("`sslmode=verify-ca` needs `sslrootcert`, the file with the authority's certificate".into());
        }

        let mut config = flock_net::tls_config(uses_platform)?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        if !uses_platform && sslmode != "disable" {
            let verifier = Verifier {
                roots: file.map(Roots::read).transpose()?,
                checks_name: sslmode == "verify-full",
                algorithms: config.crypto_provider().signature_verification_algorithms,
            };
            config.dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        Ok(Self { mode, fallback, connector: MakeRustlsConnect::new(config) })
    }
}

/// The certificates in the file of `sslrootcert`.
#[derive(Debug)]
struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
}

impl Roots {
    fn read(path: &str) -> Result<Self, String> {
        let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .map_err(|error| format!("cannot read the `sslrootcert` {path}: {error}"))?;
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        if anchors.is_empty() {
            return Err(format!("the `sslrootcert` {path} has no certificate in PEM form"));
        }
        Ok(Self { certificates, anchors })
    }
}

/// Checks as much of a certificate as the mode asks for. rustls's own verifier checks all or nothing.
#[derive(Debug)]
struct Verifier {
    /// `None` takes any certificate, as `allow` and `prefer` do.
    roots: Option<Roots>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(Roots { certificates, anchors }) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, anchors, intermediates, now, self.algorithms.all) {
            // rustls refuses a server that shows an authority's certificate, and a self-signed one usually is such.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if certificates.contains(certificate) => {}
            outcome => outcome?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

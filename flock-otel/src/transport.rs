//! Carries spans to a collector, over HTTP or gRPC.

use std::time::Duration;

use flock_core::BoxError;
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SpanData, SpanExporter as _};
use reqwest::Url;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::environment::{number, otlp_setting};

/// A collector's URL. It is never quoted, since it may hold a secret.
#[derive(Clone)]
pub(crate) enum Endpoint {
    Http(String),
    Grpc(String),
}

pub(crate) struct Transport {
    /// The collector's scheme, host and port.
    pub(crate) origin: String,
    exporter: SpanExporter,
    runtime: OwnRuntime,
}

impl Transport {
    pub(crate) fn new(endpoint: &Endpoint) -> Result<Self, BoxError> {
        let (Endpoint::Http(url) | Endpoint::Grpc(url)) = endpoint;
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("the OTLP endpoint is not a URL that starts with http:// or https://")?;
        let millis = otlp_setting("TIMEOUT").map(|(name, _)| number::<u32>(&name)).transpose()?.flatten();
        let timeout = Duration::from_millis(millis.map_or(10_000, |it| if it == 0 { u32::MAX } else { it }).into());
        let runtime = OwnRuntime::start()?;
        let exporter = match endpoint {
            Endpoint::Http(_) => over_http(&url, timeout),
            Endpoint::Grpc(_) => over_grpc(&url, timeout, &runtime.handle),
        };
        let mut exporter = exporter.map_err(|error| format!("cannot export traces: {error}"))?;
        exporter.set_resource(&Resource::builder().build());
        Ok(Self { origin: url.origin().ascii_serialization(), exporter, runtime })
    }

    /// Blocks until the collector has the spans, or the timeout has passed.
    pub(crate) fn send(&self, spans: Vec<SpanData>) -> Result<(), BoxError> {
        Ok(self.runtime.handle.block_on(self.exporter.export(spans))?)
    }
}

fn over_http(url: &Url, timeout: Duration) -> Result<SpanExporter, BoxError> {
    let client = flock_net::http_client(url, &["http/1.1"])?.timeout(timeout).build()?;
    let builder = SpanExporter::builder().with_http().with_http_client(client).with_protocol(Protocol::HttpBinary);
    Ok(builder.with_endpoint(url.as_str()).with_timeout(timeout).build()?)
}

fn over_grpc(url: &Url, timeout: Duration, runtime: &Handle) -> Result<SpanExporter, BoxError> {
    if !url.username().is_empty() || url.password().is_some() {
        return Err("gRPC takes no credentials in its URL: put them in OTEL_EXPORTER_OTLP_HEADERS".into());
    }
    let origin = url.origin().ascii_serialization();
    let mut builder = SpanExporter::builder().with_tonic().with_endpoint(origin).with_timeout(timeout);
    if url.scheme() == "https" {
        builder = builder.with_tls_config(ClientTlsConfig::new().with_native_roots().timeout(timeout));
    }
    // The channel's task stays on the runtime that is current here.
    let _entered = runtime.enter();
    Ok(builder.build()?)
}

/// The flock's runtime may be paused, busy or ending. This one's worker also answers the collector between exports.
struct OwnRuntime {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl OwnRuntime {
    fn start() -> std::io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("flock-otlp").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

/// A runtime that is simply dropped in async code panics.
impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

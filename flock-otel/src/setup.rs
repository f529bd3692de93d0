//! Says where spans go.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use flock_core::unstable::trace::Recorder;
use flock_core::{BoxError, TraceSetup};

use crate::file::{Bounds, TraceFile};
use crate::otlp::Otlp;
use crate::recorder::Sinks;
use crate::transport::Endpoint;

/// Where a flock's spans go, for [`FlockBuilder::tracing`](flock_core::FlockBuilder::tracing).
#[derive(Clone, Default)]
#[must_use]
pub struct Tracing {
    pub(crate) file: Option<PathBuf>,
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) console: bool,
    pub(crate) capture_payloads: Option<bool>,
    pub(crate) export_payloads: bool,
    pub(crate) max_spans: Option<u64>,
    pub(crate) max_bytes: Option<u64>,
}

impl Tracing {
    /// Sends spans nowhere, whatever the environment says.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records spans in this SQLite file, which is made if it is missing.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        Self { file: Some(path.into()), ..self }
    }

    /// Sets whether the file holds inputs, outputs and the text of errors. By default it does.
    pub fn capture_payloads(self, capture: bool) -> Self {
        Self { capture_payloads: Some(capture), ..self }
    }

    /// Sets how many spans the file keeps, 100,000 by default.
    pub fn max_spans(self, spans: u64) -> Self {
        Self { max_spans: Some(spans), ..self }
    }

    /// Sets how large the file may grow: 256 MiB by default, and at least 1 MiB.
    pub fn max_bytes(self, bytes: u64) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// Exports spans as OTLP over HTTP to this whole URL, such as `http://localhost:4318/v1/traces`.
    ///
    /// Headers, timeout, compression, resource and sampler come from the standard `OTEL_*` variables.
    pub fn otlp(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(Endpoint::Http(url.into())), ..self }
    }

    /// Exports spans as OTLP over gRPC, in place of [HTTP](Self::otlp), to a URL such as `http://localhost:4317`.
    pub fn otlp_grpc(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(Endpoint::Grpc(url.into())), ..self }
    }

    /// Sets whether the export holds inputs and outputs, whatever their visibility. By default it does not.
    pub fn export_payloads(self, export_payloads: bool) -> Self {
        Self { export_payloads, ..self }
    }
}

impl TraceSetup for Tracing {
    fn start(&self) -> Result<Option<Arc<dyn Recorder>>, BoxError> {
        let has_limits = self.max_spans.is_some() || self.max_bytes.is_some();
        if self.file.is_none() && (has_limits || self.capture_payloads.is_some()) {
            return Err("`max_spans`, `max_bytes` and `capture_payloads` are for a trace file: add `file(..)`".into());
        }
        if self.endpoint.is_none() && self.export_payloads {
            return Err("`export_payloads` is for an export: add `otlp(..)`".into());
        }
        if self.file.is_none() && self.endpoint.is_none() && !self.console {
            return Ok(None);
        }
        let (bounds, capture) = (Bounds::new(self.max_spans, self.max_bytes)?, self.capture_payloads.unwrap_or(true));
        Ok(Some(Arc::new(Sinks {
            otlp: self.endpoint.as_ref().map(|endpoint| Otlp::start(endpoint, self.export_payloads)).transpose()?,
            file: self.file.as_deref().map(|path| TraceFile::start(path, bounds, capture)).transpose()?,
            console: self.console.then(crate::console::start).transpose()?,
        })))
    }
}

/// Without the URL, which may hold a secret.
impl fmt::Debug for Tracing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Tracing");
        fields.field("file", &self.file).field("otlp", &self.endpoint.is_some()).finish_non_exhaustive()
    }
}

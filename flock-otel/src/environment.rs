//! Turns tracing on for a program that says nothing about it.

use std::str::FromStr;
use std::sync::Arc;

use flock_core::unstable::trace::{DefaultTraceSetup, Recorder, warn_operator};
use flock_core::{BoxError, TraceSetup};

use crate::Tracing;
use crate::transport::Endpoint;

struct Environment;

inventory::submit!(DefaultTraceSetup(&Environment));

impl TraceSetup for Environment {
    fn start(&self) -> Result<Option<Arc<dyn Recorder>>, BoxError> {
        let auto = flag("FLOCK_AUTO_TRACE")?;
        if auto == Some(false) {
            return Ok(None);
        }
        let mut tracing = Tracing::new();
        if flag("FLOCK_TRACE_FILE")? == Some(true) {
            let path = std::env::var_os("FLOCK_TRACE_PATH").filter(|path| !path.is_empty());
            tracing.file = Some(path.unwrap_or(".flock/traces.db".into()).into());
            tracing.capture_payloads = Some(flag("FLOCK_TRACE_PAYLOADS")?.unwrap_or(auto.is_some()));
            tracing.max_spans = number("FLOCK_TRACE_MAX_SPANS")?;
            tracing.max_bytes = number("FLOCK_TRACE_MAX_BYTES")?;
        }
        if !text("OTEL_SDK_DISABLED").is_some_and(|value| is_true(&value)) {
            choose_exporters(&mut tracing)?;
        }
        tracing.console |= auto.is_some() && tracing.file.is_none() && tracing.endpoint.is_none();
        tracing.start()
    }
}

/// A platform may set these variables for programs of every kind, so a name that Flock does not know is only a warning.
fn choose_exporters(tracing: &mut Tracing) -> Result<(), String> {
    let names = text("OTEL_TRACES_EXPORTER").unwrap_or_default().to_lowercase();
    let mut exports = names.is_empty() && otlp_setting("ENDPOINT").is_some();
    for name in names.split(',').map(str::trim) {
        match name {
            "otlp" => exports = true,
            "console" => tracing.console = true,
            "none" | "" => {}
            _ => {
                warn_operator(&format!("OTEL_TRACES_EXPORTER names `{name}`, and Flock has only `otlp` and `console`"))
            }
        }
    }
    if exports {
        tracing.endpoint = Some(if is_grpc() { grpc_endpoint() } else { http_endpoint() });
        tracing.export_payloads = flag("FLOCK_TRACE_EXPORT_PAYLOADS")?.unwrap_or(false);
    }
    Ok(())
}

fn is_grpc() -> bool {
    let Some((name, protocol)) = otlp_setting("PROTOCOL") else { return false };
    let is_grpc = protocol.eq_ignore_ascii_case("grpc");
    if !is_grpc && !protocol.eq_ignore_ascii_case("http/protobuf") {
        warn_operator(&format!("{name} is `{protocol}`, which Flock does not speak: it exports as `http/protobuf`"));
    }
    is_grpc
}

fn http_endpoint() -> Endpoint {
    let base = text("OTEL_EXPORTER_OTLP_ENDPOINT").unwrap_or("http://localhost:4318".to_owned());
    let default = format!("{}/v1/traces", base.trim_end_matches('/'));
    Endpoint::Http(text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").unwrap_or(default))
}

fn grpc_endpoint() -> Endpoint {
    let is_insecure = otlp_setting("INSECURE").is_some_and(|(_, value)| is_true(&value));
    Endpoint::Grpc(match otlp_setting("ENDPOINT") {
        Some((_, url)) if url.contains("://") => url,
        Some((_, address)) if is_insecure => format!("http://{address}"),
        Some((_, address)) => format!("https://{address}"),
        None => "http://localhost:4317".to_owned(),
    })
}

/// OpenTelemetry has any other value mean false.
fn is_true(value: &str) -> bool {
    value.eq_ignore_ascii_case("true")
}

/// An empty variable counts as unset.
pub(crate) fn text(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// The name and value of the variable for traces, or else of the one for every signal.
pub(crate) fn otlp_setting(setting: &str) -> Option<(String, String)> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")];
    names.into_iter().find_map(|name| text(&name).map(|value| (name, value)))
}

fn flag(name: &str) -> Result<Option<bool>, String> {
    let read = |value: String| match &*value.to_lowercase() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err(format!("{name} is `{value}`: set it to `true` or `false`")),
    };
    text(name).map(read).transpose()
}

pub(crate) fn number<T: FromStr>(name: &str) -> Result<Option<T>, String> {
    text(name).map(|value| value.parse().map_err(|_| format!("{name} is `{value}`: set it to a number"))).transpose()
}

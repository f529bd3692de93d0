//! Turns tracing on for a program that says nothing about it.

use std::str::FromStr;
use std::sync::Arc;

use flock_core::unstable::trace::{DefaultTraceSetup, Recorder};
use flock_core::{BoxError, TraceSetup};

use crate::Tracing;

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
        // OpenTelemetry has any other value mean false.
        if !text("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            choose_exporter(&mut tracing)?;
        }
        tracing.console |= auto.is_some() && tracing.file.is_none() && tracing.endpoint.is_none();
        tracing.start()
    }
}

fn choose_exporter(tracing: &mut Tracing) -> Result<(), String> {
    let base = text("OTEL_EXPORTER_OTLP_ENDPOINT").map(|base| format!("{}/v1/traces", base.trim_end_matches('/')));
    let url = text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(base);
    match text("OTEL_TRACES_EXPORTER").map(|name| name.to_lowercase()).as_deref() {
        None => tracing.endpoint = url,
        Some("otlp") => tracing.endpoint = url.or(Some("http://localhost:4318/v1/traces".to_owned())),
        Some("console") => tracing.console = true,
        Some("none") => {}
        Some(other) => return Err(format!("OTEL_TRACES_EXPORTER is `{other}`: set it to `otlp`, `console` or `none`")),
    }
    if tracing.endpoint.is_some() {
        tracing.export_payloads = flag("FLOCK_TRACE_EXPORT_PAYLOADS")?.unwrap_or(false);
        if let Some((name, protocol)) = otlp_setting("PROTOCOL").filter(|(_, it)| it != "http/protobuf") {
            return Err(format!(
                "{name} is `{protocol}`, and Flock exports only `http/protobuf`: set that, with the collector's HTTP \
                 port, which is usually 4318"
            ));
        }
    }
    Ok(())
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

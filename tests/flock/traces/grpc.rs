//! OTLP over gRPC, into tonic's server and into that of Python's grpcio.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use axum::http::HeaderMap;
use flock::otel::Tracing;
use flock::prelude::*;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use serde_json::Value;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use super::{Exports, Peer, TO_FILE, recorded, run_example};
use crate::stores::postgres::certificate;

struct Receiver(Exports);

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let (metadata, _, export) = request.into_parts();
        self.0.lock().unwrap().push((metadata.into_headers(), export));
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

/// The address of a server that adds to the peer's exports.
fn serve_grpc(peer: &Peer) -> String {
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = incoming.local_addr().unwrap().to_string();
    let service = TraceServiceServer::new(Receiver(peer.exports.clone()));
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    address
}

fn take_headers(peer: &Peer) -> HeaderMap {
    std::mem::take(&mut *peer.exports.lock().unwrap()).remove(0).0
}

#[tokio::test]
async fn grpc_carries_the_same_spans_as_http() {
    let peer = Peer::start().await;
    let mut names = Vec::new();
    for (tracing, content_type) in [
        (peer.otlp(), "application/x-protobuf"),
        (Tracing::new().otlp_grpc(format!("http://{}", serve_grpc(&peer))), "application/grpc"),
    ] {
        peer.ask(tracing, Visibility::Public).await;
        names.push(BTreeSet::from_iter(peer.spans().into_iter().map(|span| span.name)));
        assert_eq!(take_headers(&peer)["content-type"], content_type);
    }
    assert!(names[0].len() == 6 && names[0] == names[1], "{names:?}");
}

#[tokio::test]
async fn the_environment_chooses_the_protocol_and_an_unknown_one_is_a_warning() {
    let peer = Peer::start().await;
    let address = serve_grpc(&peer);
    let grpc_url = format!("http://{address}");
    let (grpc, http) = ("application/grpc", "application/x-protobuf");
    for (endpoint, protocol, other, content_type, warning) in [
        (&grpc_url, "grpc", ("OTEL_TRACES_EXPORTER", ""), grpc, ""),
        (&address, "GRPC", ("OTEL_EXPORTER_OTLP_INSECURE", "true"), grpc, ""),
        (&peer.url, "grpc", ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf"), http, ""),
        (&peer.url, "http/json", ("OTEL_TRACES_EXPORTER", "otlp"), http, "OTEL_EXPORTER_OTLP_PROTOCOL is `http/json`"),
        (&peer.url, "pigeon", ("OTEL_TRACES_EXPORTER", ""), http, "OTEL_EXPORTER_OTLP_PROTOCOL is `pigeon`"),
        (&grpc_url, "grpc", ("OTEL_TRACES_EXPORTER", "zipkin, otlp"), grpc, "OTEL_TRACES_EXPORTER names `zipkin`"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let otlp = [("OTEL_EXPORTER_OTLP_ENDPOINT", &**endpoint), ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol), other];
        let output = run_example(folder.path(), &[&TO_FILE[..], &otlp].concat()).await;
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && stderr.contains(warning), "{otlp:?}: {stderr}");
        assert_eq!(stderr.is_empty(), warning.is_empty(), "{otlp:?}: {stderr}");
        assert_eq!(peer.spans().len(), recorded(&folder.path().join(".flock/traces.db")).len(), "{otlp:?}");
        assert_eq!(take_headers(&peer)["content-type"], content_type, "{otlp:?}");
    }
}

#[tokio::test]
#[ignore = "needs Python's grpcio: run scripts/test-services"]
#[cfg(target_os = "linux")]
async fn grpcio_decodes_every_span_over_tls_with_gzip() {
    let mut python = Command::new(std::env::var("FLOCK_TEST_PYTHON").unwrap());
    python.args(["fixtures/otlp_receiver.py", &certificate("server.crt"), &certificate("server.key")]);
    let mut receiver = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(receiver.stdout.take().unwrap()).lines().map(Result::unwrap);
    let endpoint = format!("https://127.0.0.1:{}", lines.next().unwrap());
    let run_trusting = async |authority| {
        let (folder, authority) = (tempfile::tempdir().unwrap(), certificate(authority));
        let otlp = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=night"),
            ("OTEL_SERVICE_NAME", "shop"),
            ("SSL_CERT_FILE", &authority),
        ];
        let output = run_example(folder.path(), &[&TO_FILE[..], &otlp].concat()).await;
        assert!(output.status.success(), "{output:?}");
        (recorded(&folder.path().join(".flock/traces.db")), String::from_utf8(output.stderr).unwrap())
    };
    let (_, warning) = run_trusting("self-signed.crt").await;
    assert!(warning.contains("UnknownIssuer"), "{warning}");
    let (in_file, warning) = run_trusting("authority.crt").await;
    assert_eq!(warning, "");

    // This closes its input.
    assert!(receiver.wait().unwrap().success());
    let received = Vec::from_iter(lines.map(|line| line.parse::<Value>().unwrap()));
    assert!(received.len() > 10 && received.iter().all(|span| span["service"] == "shop" && span["team"] == "night"));
    let named =
        |spans: &[Value], id: &str| BTreeSet::from_iter(spans.iter().map(|it| format!("{} {}", it[id], it["name"])));
    assert_eq!(named(&received, "id"), named(&in_file, "span_id"));
}

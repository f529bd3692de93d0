//! A WebSocket that holds little for a client that does not read.
//!
//! axum's would copy each whole message into a buffer that never shrinks. This one sends a large message as fragments.

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use flock_core::BoxError;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::outgoing::{PIECE_BYTES, Pieces, SEND_TIMEOUT};
use crate::refusal::Refusal;

const PROTOCOL: &str = "flock";
/// A client has nothing to say but pings and its goodbye.
const MAX_RECEIVED_BYTES: usize = 1024;

pub(super) struct Socket(WebSocketStream<TokioIo<Upgraded>>);

/// The reply that accepts a WebSocket, and the connection once that reply is sent.
pub(super) fn handshake(mut request: Request) -> Result<(Response, OnUpgrade), Refusal> {
    let mut response =
        create_response_with_body(&request, Body::empty).map_err(|error| Refusal::bad_request(error.to_string()))?;
    let offered = request.headers().get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|it| it.to_str().ok());
    if offered.flat_map(|list| list.split(',')).any(|protocol| protocol.trim() == PROTOCOL) {
        response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
    }
    let not_upgradable = || Refusal::new(StatusCode::UPGRADE_REQUIRED, "this connection cannot become a WebSocket");
    Ok((response, request.extensions_mut().remove().ok_or_else(not_upgradable)?))
}

impl Socket {
    pub(super) async fn open(upgrade: OnUpgrade) -> hyper::Result<Self> {
        let config = WebSocketConfig::default()
            .read_buffer_size(MAX_RECEIVED_BYTES)
            .max_frame_size(Some(MAX_RECEIVED_BYTES))
            .max_message_size(Some(MAX_RECEIVED_BYTES))
            .write_buffer_size(PIECE_BYTES / 4)
            // Pongs would otherwise pile up for a client that pings and does not read.
            .max_write_buffer_size(PIECE_BYTES * 2);
        Ok(Self(WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, Some(config)).await))
    }

    /// Sends one message, whose end may stay in the buffer until [`flush`](Self::flush).
    pub(super) async fn feed(&mut self, mut text: Pieces) -> Result<(), BoxError> {
        let mut kind = Data::Text;
        while let Some(piece) = text.next() {
            let frame = Frame::message(piece?, OpCode::Data(kind), text.has_ended());
            timeout(SEND_TIMEOUT, self.0.feed(Message::Frame(frame))).await??;
            kind = Data::Continue;
        }
        Ok(())
    }

    pub(super) async fn flush(&mut self) -> Result<(), BoxError> {
        Ok(timeout(SEND_TIMEOUT, self.0.flush()).await??)
    }

    pub(super) async fn ping(&mut self) -> Result<(), BoxError> {
        Ok(timeout(SEND_TIMEOUT, self.0.send(Message::Ping(Bytes::new()))).await??)
    }

    /// Answers pings until the client closes the socket.
    pub(super) async fn closed(&mut self) -> Result<(), BoxError> {
        while self.0.next().await.transpose()?.is_some() {}
        Ok(())
    }

    pub(super) async fn close(mut self) -> Result<(), BoxError> {
        Ok(timeout(SEND_TIMEOUT, SinkExt::close(&mut self.0)).await??)
    }
}

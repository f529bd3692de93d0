//! Holds large replies and messages while slow clients read them: one copy of each, and a limit on all together.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use tokio::time::Instant;

/// What one client is given at a time.
pub(crate) const PIECE_BYTES: usize = 64 << 10;
/// A client that takes nothing for this long is cut off.
pub(crate) const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// While more than this is held, clients get [`CROWDED_TIMEOUT`] instead.
const MAX_BYTES: usize = 128 << 20;
const CROWDED_TIMEOUT: Duration = Duration::from_secs(1);

/// The texts that are being sent. There is at most one for each connection.
#[derive(Default)]
pub(crate) struct Outgoing(Mutex<Vec<Weak<Mutex<Text>>>>);

struct Text {
    /// Emptied to cut off its readers.
    bytes: Bytes,
    last_read: Instant,
}

/// One client's way through a text. It ends with an error if the client is cut off.
pub(crate) struct Pieces {
    text: Arc<Mutex<Text>>,
    length: usize,
    offset: usize,
}

impl Outgoing {
    pub(crate) fn pieces(&self, bytes: Bytes) -> Pieces {
        let length = bytes.len();
        let text = if length > PIECE_BYTES { self.share(bytes) } else { Text::new(bytes) };
        Pieces { text, length, offset: 0 }
    }

    /// Texts are matched by their content, so no caller can get what was written for another.
    fn share(&self, bytes: Bytes) -> Arc<Mutex<Text>> {
        let mut all = self.0.lock();
        all.retain(|text| text.strong_count() > 0);
        let mut held: Vec<_> = all.iter().filter_map(Weak::upgrade).collect();
        if let Some(same) = held.iter().find(|text| text.lock().bytes == bytes) {
            same.lock().last_read = Instant::now();
            return same.clone();
        }

        let mut total = bytes.len() + held.iter().map(|text| text.lock().bytes.len()).sum::<usize>();
        held.sort_by_cached_key(|text| text.lock().last_read);
        for text in &held {
            let mut text = text.lock();
            if total <= MAX_BYTES || text.last_read.elapsed() < CROWDED_TIMEOUT {
                break;
            }
            total -= std::mem::take(&mut text.bytes).len();
        }
        let text = Text::new(bytes);
        all.push(Arc::downgrade(&text));
        text
    }
}

impl Text {
    fn new(bytes: Bytes) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self { bytes, last_read: Instant::now() }))
    }
}

impl Pieces {
    pub(crate) fn has_ended(&self) -> bool {
        self.offset == self.length
    }
}

impl Iterator for Pieces {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended() {
            return None;
        }
        let range = self.offset..self.length.min(self.offset + PIECE_BYTES);
        self.offset = range.end;
        let mut text = self.text.lock();
        text.last_read = Instant::now();
        // A copy, since a slice would keep the whole text alive.
        let piece = text.bytes.get(range).map(Bytes::copy_from_slice);
        Some(piece.ok_or_else(|| io::Error::new(io::ErrorKind::TimedOut, "the client has stopped reading")))
    }
}

/// Sends a large reply in pieces. One that is a stream already stays as it is.
pub(crate) async fn in_pieces(State(outgoing): State<Arc<Outgoing>>, response: Response) -> Response {
    if response.body().size_hint().exact().is_none_or(|length| length <= PIECE_BYTES as u64) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let Ok(bytes) = axum::body::to_bytes(body, usize::MAX).await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    parts.headers.insert(header::CONTENT_LENGTH, bytes.len().into());
    Response::from_parts(parts, Body::from_stream(futures_util::stream::iter(outgoing.pieces(bytes))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_whole(mut pieces: Pieces) -> bool {
        pieces.all(|piece| piece.is_ok())
    }

    #[tokio::test(start_paused = true)]
    async fn beyond_the_limit_only_those_who_have_stopped_reading_are_cut_off() {
        let outgoing = Outgoing::default();
        let open = |byte| outgoing.pieces(vec![byte; MAX_BYTES / 4].into());
        let [stalled, mut reading, spared] = [1, 2, 3].map(open);
        tokio::time::advance(CROWDED_TIMEOUT).await;
        // Equal texts count once.
        let copies = [4; 5].map(open);
        assert!(is_whole(open(3)));
        reading.next();

        let newcomers = [5, 6].map(open);
        assert!(!is_whole(stalled));
        assert!([reading, spared].into_iter().chain(copies).chain(newcomers).all(is_whole));
    }
}

//! The chunks of one body, within the limits on its size and on its sender's time.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout};

use super::Unread;

pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
/// The pace that a sender must keep while it is in the way of others.
pub(super) const TIME_PER_MIB: Duration = Duration::from_secs(2);
const CHECK_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Upload {
    body: Body,
    max_length: usize,
    length: usize,
    /// How long the server has waited for the sender. The sender's own waits for room do not count.
    waited: Duration,
    /// The part of that since the last whole MiB.
    waited_for_mib: Duration,
}

impl Upload {
    pub(super) fn new(body: Body, max_bytes: usize) -> Self {
        let declared = body.size_hint().upper().and_then(|length| usize::try_from(length).ok());
        let max_length = declared.unwrap_or(max_bytes).min(max_bytes);
        Self { body, max_length, length: 0, waited: Duration::ZERO, waited_for_mib: Duration::ZERO }
    }

    pub(super) fn max_length(&self) -> usize {
        self.max_length
    }

    pub(super) async fn next(&mut self, is_in_the_way: impl Fn() -> bool) -> Result<Option<Bytes>, Unread> {
        loop {
            if self.waited >= TIMEOUT {
                return Err(Unread::TimedOut);
            }
            if self.waited_for_mib >= TIME_PER_MIB && is_in_the_way() {
                return Err(Unread::TooSlow);
            }
            let since = Instant::now();
            let frame = timeout(CHECK_EVERY, self.body.frame()).await;
            // Any more than this has passed because the server was busy.
            let waited = since.elapsed().min(CHECK_EVERY);
            self.waited += waited;
            self.waited_for_mib += waited;
            match frame {
                Ok(Some(Ok(frame))) => return self.count(frame.into_data().unwrap_or_default()).map(Some),
                Ok(Some(Err(error))) => return Err(Unread::Broken(error)),
                Ok(None) => return Ok(None),
                Err(_) => {}
            }
        }
    }

    fn count(&mut self, chunk: Bytes) -> Result<Bytes, Unread> {
        let mebibytes = self.length >> 20;
        self.length += chunk.len();
        if self.length >> 20 > mebibytes {
            self.waited_for_mib = Duration::ZERO;
        }
        if self.length > self.max_length { Err(Unread::TooManyBytes(self.max_length)) } else { Ok(chunk) }
    }

    /// Reads to the end. A client that is still sending would otherwise get a reset in place of the refusal.
    pub(super) async fn discard(mut self) {
        while let Ok(Some(_)) = self.next(|| false).await {}
    }
}

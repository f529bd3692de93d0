//! Reads request bodies within a fixed amount of memory, however many come at once.
//!
//! A body takes room twice: for its bytes as they arrive, and then for what parsing it will cost, which `outline` works
//! out. A small one needs no room, so it never waits behind large ones.

mod outline;
mod upload;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use self::outline::Outline;
use self::upload::Upload;

pub(crate) const DEFAULT_MAX_BYTES: usize = 16 << 20;

/// How many bodies of the largest size may be arriving at once.
const ARRIVING_BODIES: usize = 8;
/// A body of up to this size needs no room to arrive.
const FREE_BYTES: usize = 64 << 10;
/// A body that costs up to this needs no room to be parsed.
const FREE_COST: usize = 256 << 10;
/// A byte is held in the body, its payload, the value and the store's row.
const COST_OF_BYTE: usize = 4;
/// A `serde_json::Value` with its share of an allocation.
const COST_OF_VALUE: usize = 96;
const ROOM_TIMEOUT: Duration = Duration::from_secs(60);

/// The limits on bodies, and the room that all of them share.
pub(crate) struct Intake {
    max_bytes: usize,
    max_values: usize,
    /// In KiB.
    arriving: Arc<Semaphore>,
    /// Lets one body arrive without room. Otherwise half-read bodies could fill the room and wait for each other.
    overdraft: Arc<Semaphore>,
    /// In KiB. It has room for the costliest body that the limits allow.
    parsing: Arc<Semaphore>,
}

/// A whole body that has not been parsed. It keeps its room until the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Received {
    pub(crate) bytes: Bytes,
    outline: Outline,
    room_deadline: Instant,
    _room: Arc<[OwnedSemaphorePermit]>,
}

/// The room for a parsed body. Keep it until the values are dropped or belong to the flock.
pub(crate) struct Room {
    _permit: Option<OwnedSemaphorePermit>,
}

/// Why a body was not taken.
#[derive(Debug)]
pub(crate) enum Unread {
    TooManyBytes(usize),
    TooManyValues(usize),
    Broken(axum::Error),
    TimedOut,
    TooSlow,
    NoRoom,
}

impl Intake {
    pub(crate) fn new(max_bytes: usize) -> Self {
        let scale = max_bytes.max(DEFAULT_MAX_BYTES);
        // A list of numbers with three digits each then fits.
        let max_values = scale / 4;
        let room = |bytes| Arc::new(Semaphore::new(kibibytes(bytes) as usize));
        Self {
            max_bytes,
            max_values,
            arriving: room(scale.saturating_mul(ARRIVING_BODIES)),
            overdraft: Arc::new(Semaphore::new(1)),
            parsing: room(cost(scale, max_values)),
        }
    }

    /// Lowers the limit on values, for bodies that are mostly text.
    #[cfg(feature = "foundry")]
    pub(crate) fn max_values(self, count: usize) -> Self {
        Self { max_values: count.min(self.max_values), ..self }
    }

    pub(crate) async fn receive(&self, body: Body) -> Result<Received, Unread> {
        if body.size_hint().lower() > self.max_bytes as u64 {
            return Err(Unread::TooManyBytes(self.max_bytes));
        }
        let mut upload = Upload::new(body, self.max_bytes);
        let received = self.collect(&mut upload).await;
        if matches!(received, Err(Unread::TooManyValues(_) | Unread::NoRoom)) {
            upload.discard().await;
        }
        received
    }

    /// Takes room only for what has come, so that a sender cannot hold much by promising it.
    async fn collect(&self, upload: &mut Upload) -> Result<Received, Unread> {
        let mut bytes = Vec::new();
        let mut outline = Outline::default();
        let mut room = Vec::new();
        let mut has_overdraft = false;
        let mut patience = ROOM_TIMEOUT;
        // The semaphore gives all that it has to whoever waits first.
        let is_crowded = || self.arriving.available_permits() == 0;
        while let Some(chunk) = upload.next(|| !room.is_empty() && is_crowded()).await? {
            outline.extend(&chunk);
            if outline.values() > self.max_values {
                return Err(Unread::TooManyValues(self.max_values));
            }
            let length = bytes.len() + chunk.len();
            if length > bytes.capacity() {
                let capacity = length.next_power_of_two().min(upload.max_length()).max(length);
                if capacity > FREE_BYTES && !has_overdraft {
                    let since = Instant::now();
                    let permit = self.room_to_arrive(capacity - bytes.capacity(), since + patience).await?;
                    patience = patience.saturating_sub(since.elapsed());
                    has_overdraft = Arc::ptr_eq(permit.semaphore(), &self.overdraft);
                    room.push(permit);
                }
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Received { bytes: bytes.into(), outline, room_deadline: Instant::now() + patience, _room: room.into() })
    }

    async fn room_to_arrive(&self, bytes: usize, deadline: Instant) -> Result<OwnedSemaphorePermit, Unread> {
        tokio::select! {
            biased;
            room = acquire(&self.arriving, kibibytes(bytes), deadline) => room,
            overdraft = acquire(&self.overdraft, 1, deadline) => overdraft,
        }
    }

    pub(crate) async fn room_to_parse(&self, body: &Received) -> Result<Room, Unread> {
        let cost = cost(body.bytes.len(), body.outline.values());
        if cost <= FREE_COST {
            return Ok(Room { _permit: None });
        }
        Ok(Room { _permit: Some(acquire(&self.parsing, kibibytes(cost), body.room_deadline).await?) })
    }
}

impl Received {
    /// How deeply its JSON nests.
    pub(crate) fn depth(&self) -> usize {
        self.outline.max_depth()
    }
}

async fn acquire(room: &Arc<Semaphore>, count: u32, deadline: Instant) -> Result<OwnedSemaphorePermit, Unread> {
    let acquired = timeout_at(deadline, room.clone().acquire_many_owned(count)).await;
    acquired.ok().and_then(Result::ok).ok_or(Unread::NoRoom)
}

/// The bytes of memory that parsing may take.
fn cost(bytes: usize, values: usize) -> usize {
    bytes.saturating_mul(COST_OF_BYTE).saturating_add(values.saturating_mul(COST_OF_VALUE))
}

fn kibibytes(bytes: usize) -> u32 {
    u32::try_from(bytes.div_ceil(1024)).unwrap_or(u32::MAX)
}

impl Unread {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::TooManyBytes(_) | Self::TooManyValues(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
            Self::TimedOut | Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::NoRoom => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooManyBytes(limit) => write!(f, "a body may have {limit} bytes"),
            Self::TooManyValues(limit) => {
                write!(f, "a body may have {limit} JSON values and keys, where an object or an array counts as four")
            }
            Self::Broken(error) => write!(f, "cannot read the body: {error}"),
            Self::TimedOut => write!(f, "the body took longer than {:?}", upload::TIMEOUT),
            Self::TooSlow => {
                write!(f, "while other bodies wait for room, each MiB must arrive within {:?}", upload::TIME_PER_MIB)
            }
            Self::NoRoom => f.write_str("the server is busy with other large bodies"),
        }
    }
}

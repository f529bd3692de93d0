//! Gets a message of any size past Temporal's limit on payloads, by way of the store.
//!
//! Histories hold these types, so their field and variant names are stored data.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Node, by_key, kind};
use crate::store::shared::{Edit, Entry};
use crate::{BoxError, Error, Result};

/// Half of the limit.
const CHUNK_BYTES: usize = 1 << 20;
/// A workflow task may hold 4 MB, and starts or ends up to a thousand runs.
const INLINE_BYTES: usize = 3 << 10;
/// For what a workflow task has one of.
const LARGE_INLINE_BYTES: usize = 256 << 10;

/// A message, or where it is.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InlineOrRef<T> {
    /// It is small.
    Inline(T),
    /// It is not.
    #[serde(rename = "stashed")]
    Blob(BlobRef),
}

/// Names a message in the store. It stays until its shard commits with no run under way.
#[derive(Clone, Serialize, Deserialize)]
pub struct BlobRef {
    key: String,
    /// How many pieces it has.
    pub chunks: usize,
}

/// A message, compressed, or a piece of one.
#[derive(Default, Serialize, Deserialize)]
pub struct Packed(String);

impl<T: Serialize> InlineOrRef<T> {
    /// Gives the message back if it must be stashed. That does not depend on the compressor, whose output may differ
    /// when a history is replayed.
    pub fn inline(message: T, is_one_of_many: bool) -> Result<Self, T> {
        let limit = if is_one_of_many { INLINE_BYTES } else { LARGE_INLINE_BYTES };
        let fits = serde_json::to_vec(&message).is_ok_and(|json| json.len() <= limit);
        if fits { Ok(Self::Inline(message)) } else { Err(message) }
    }
}

impl Packed {
    /// MessagePack, because a board has maps whose keys are not text.
    pub fn new(message: &impl Serialize) -> Result<Self, BoxError> {
        let bytes = miniz_oxide::deflate::compress_to_vec(&rmp_serde::to_vec_named(message)?, 3);
        Ok(Self(BASE64_STANDARD.encode(bytes)))
    }

    /// Adds the next piece.
    pub fn push(&mut self, chunk: &Self) {
        self.0.push_str(&chunk.0);
    }

    /// Once it has all pieces.
    pub fn open<T: DeserializeOwned>(&self) -> Result<T, BoxError> {
        let bytes = miniz_oxide::inflate::decompress_to_vec(&BASE64_STANDARD.decode(&self.0)?);
        Ok(rmp_serde::from_slice(&bytes.map_err(|error| error.to_string())?)?)
    }
}

impl Node {
    /// Puts a message of a shard into the store.
    pub async fn blob(&self, shard: &str, Packed(text): Packed) -> Result<BlobRef> {
        let key = format!("stash/{:x}{:x}", crate::base::id::random(), crate::base::id::random());
        let entry = |(nth, chunk): (usize, &[u8])| Entry {
            key: format!("{key}/{nth}"),
            kind: kind::BLOB.to_owned(),
            owner: shard.to_owned(),
            data: String::from_utf8_lossy(chunk).into_owned(),
            ..Entry::default()
        };
        let put: Vec<_> = text.as_bytes().chunks(CHUNK_BYTES).enumerate().map(entry).collect();
        let chunks = put.len();
        self.write(self.turn().await?, Edit { put, ..Edit::default() }).await?;
        Ok(BlobRef { key, chunks })
    }

    /// One piece of a message, or `None` if its shard has done with it.
    pub async fn chunk(&self, blob: &BlobRef, nth: usize) -> Result<Option<Packed>> {
        Ok(self.find(by_key(&format!("{}/{nth}", blob.key))).await?.pop().map(|entry| Packed(entry.data)))
    }

    pub(super) async fn wrap<T: Serialize>(
        &self,
        shard: &str,
        message: T,
        is_one_of_many: bool,
    ) -> Result<InlineOrRef<T>> {
        match InlineOrRef::inline(message, is_one_of_many).map_err(|message| Packed::new(&message)) {
            Ok(payload) => Ok(payload),
            Err(packed) => self.blob(shard, packed?).await.map(InlineOrRef::Blob),
        }
    }

    pub(super) async fn unwrap<T: DeserializeOwned>(&self, payload: InlineOrRef<T>) -> Result<Option<T>> {
        let (blob, mut packed) = match payload {
            InlineOrRef::Inline(message) => return Ok(Some(message)),
            InlineOrRef::Blob(blob) => (blob, Packed::default()),
        };
        for nth in 0..blob.chunks {
            let Some(chunk) = self.chunk(&blob, nth).await? else { return Ok(None) };
            packed.push(&chunk);
        }
        packed.open().map(Some).map_err(Error::Store)
    }
}

//! Gets a message of any size past Temporal's limit on payloads, by putting a large one into the store as a blob.
//!
//! Histories hold these types, so their field and variant names are stored data.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::entries::{by_key, kind};
use super::node::ClusterNode;
use crate::base::id::random;
use crate::store::shared::{SharedEntry, WriteSet};
use crate::{BoxError, Error, Result};

/// Half of Temporal's limit on one payload.
const CHUNK_BYTES: usize = 1 << 20;

/// How large a message may be inline. A workflow task may hold 4 MB in all.
#[derive(Clone, Copy)]
pub enum InlineLimit {
    /// For a job or a result, of which one workflow task may have a thousand.
    PerRun,
    /// For a message of which a workflow task has one.
    PerTask,
}

impl InlineLimit {
    /// Whether the message may go inline. This measures its JSON, because the compressor's output may differ when a
    /// history is replayed.
    pub fn admits(self, message: &impl Serialize) -> bool {
        let max_bytes = match self {
            Self::PerRun => 3 << 10,
            Self::PerTask => 256 << 10,
        };
        serde_json::to_vec(message).is_ok_and(|json| json.len() <= max_bytes)
    }
}

/// A message as it passes through a history.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InlineOrRef<T> {
    /// A small message itself.
    Inline(T),
    /// Where a large message is in the store.
    #[serde(rename = "stashed")]
    Blob(BlobRef),
}

/// Names a blob in the store. The blob stays until its shard commits with no run under way.
#[derive(Clone, Serialize, Deserialize)]
pub struct BlobRef {
    key: String,
    /// How many chunks the blob has.
    pub chunks: usize,
}

/// A message as compressed MessagePack in Base64, or a chunk of that text.
#[derive(Default, Serialize, Deserialize)]
pub struct Packed(String);

impl Packed {
    /// Packs a message. JSON would not do, because a board has maps whose keys are not text.
    pub fn new(message: &impl Serialize) -> Result<Self, BoxError> {
        let bytes = miniz_oxide::deflate::compress_to_vec(&rmp_serde::to_vec_named(message)?, 3);
        Ok(Self(BASE64_STANDARD.encode(bytes)))
    }

    /// Appends the next chunk.
    pub fn push(&mut self, chunk: &Self) {
        self.0.push_str(&chunk.0);
    }

    /// Decodes the message, which needs all of its chunks.
    pub fn unpack<T: DeserializeOwned>(&self) -> Result<T, BoxError> {
        let compressed = BASE64_STANDARD.decode(&self.0)?;
        let bytes = miniz_oxide::inflate::decompress_to_vec(&compressed).map_err(|error| error.to_string())?;
        Ok(rmp_serde::from_slice(&bytes)?)
    }
}

impl ClusterNode {
    /// Puts a message into the store, as a blob that belongs to `shard`.
    pub async fn write_blob(&self, shard: &str, Packed(text): Packed) -> Result<BlobRef> {
        let key = format!("stash/{:x}{:x}", random(), random());
        let entry = |(index, chunk): (usize, &[u8])| SharedEntry {
            key: format!("{key}/{index}"),
            kind: kind::BLOB.to_owned(),
            owner: shard.to_owned(),
            data: String::from_utf8_lossy(chunk).into_owned(),
            ..SharedEntry::default()
        };
        let put: Vec<_> = text.as_bytes().chunks(CHUNK_BYTES).enumerate().map(entry).collect();
        let chunks = put.len();
        self.commit_and_signal(self.begin_write().await?, WriteSet { put, ..WriteSet::default() }).await?;
        Ok(BlobRef { key, chunks })
    }

    /// One chunk of a blob, or `None` if its shard has removed the blob.
    pub async fn read_chunk(&self, blob: &BlobRef, index: usize) -> Result<Option<Packed>> {
        let entry = self.find(by_key(&format!("{}/{index}", blob.key))).await?.pop();
        Ok(entry.map(|entry| Packed(entry.data)))
    }

    pub(super) async fn to_payload<T: Serialize>(
        &self,
        shard: &str,
        message: T,
        limit: InlineLimit,
    ) -> Result<InlineOrRef<T>> {
        if limit.admits(&message) {
            return Ok(InlineOrRef::Inline(message));
        }
        let packed = Packed::new(&message)?;
        drop(message);
        self.write_blob(shard, packed).await.map(InlineOrRef::Blob)
    }

    /// The message, or `None` if its shard has removed the blob.
    pub(super) async fn load_payload<T: DeserializeOwned>(&self, payload: InlineOrRef<T>) -> Result<Option<T>> {
        let blob = match payload {
            InlineOrRef::Inline(message) => return Ok(Some(message)),
            InlineOrRef::Blob(blob) => blob,
        };
        let mut packed = Packed::default();
        for index in 0..blob.chunks {
            let Some(chunk) = self.read_chunk(&blob, index).await? else { return Ok(None) };
            packed.push(&chunk);
        }
        packed.unpack().map(Some).map_err(Error::Store)
    }
}

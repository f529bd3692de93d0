//! One board's batches in a key-value store, as JSON Lines that are cut into pages.
//!
//! A page never changes, and counts only once the head lists it. So a batch may be of any size.

use base64::prelude::{BASE64_STANDARD, Engine};
use flock_core::BoxError;
use flock_core::store::Batch;
use serde::{Deserialize, Serialize};

use super::api::Api;

/// Even encrypted, which puts it in Base64 twice more, this stays below the 2 MB of an item in Cosmos DB.
const PAGE_BYTES: usize = 500_000;
const PAGES_AT_ONCE: usize = 50;

/// What the head says of a board.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Log {
    pub(super) leader: String,
    pub(super) batch: i64,
    /// Each with a random name and its number of pages. Only the last one grows, and never after a failed write.
    pub(super) segments: Vec<(String, usize)>,
    /// The position of the last entry's first row. It is 0 up to format 3, where each row follows the one before.
    #[serde(default)]
    pub(super) start: i64,
}

/// One line of a log.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// The [`Log::start`] that this entry has replaced. Its own depends on which board commits first, so it is not
    /// known when the entry is written.
    #[serde(default)]
    pub(super) previous_start: i64,
    #[serde(flatten)]
    pub(super) batch: Batch,
}

/// In Base64, since text would grow with each layer that escapes it.
#[derive(Serialize, Deserialize)]
struct Page {
    base64: String,
}

impl Log {
    pub(super) fn with_new_segment(mut self) -> Self {
        self.segments.retain(|(_, pages)| *pages > 0);
        self.segments.push((random_name(), 0));
        self
    }

    /// Writes the entry's pages, and adds them to the last segment.
    pub(super) async fn append(&mut self, api: &Api, entry: &Entry) -> Result<(), BoxError> {
        let (segment, pages) = self.segments.last_mut().ok_or("the log has no segment")?;
        let line = serde_json::to_string(entry)? + "\n";
        for bytes in line.as_bytes().chunks(PAGE_BYTES) {
            api.save(&format!("{segment}.{pages}"), &Page { base64: BASE64_STANDARD.encode(bytes) }).await?;
            *pages += 1;
        }
        Ok(())
    }

    /// Whether this log has only grown since it was `earlier`.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        let first = |log: &Self| log.segments.iter().find(|(_, pages)| *pages > 0).map(|(name, _)| name.clone());
        first(earlier).is_none_or(|name| first(self) == Some(name))
    }

    fn pages_since(&self, earlier: &Self) -> Vec<String> {
        let known = |name| earlier.segments.iter().find(|(known, _)| known == name).map_or(0, |(_, pages)| *pages);
        self.segments
            .iter()
            .flat_map(|(name, pages)| (known(name)..*pages).map(move |n| format!("{name}.{n}")))
            .collect()
    }

    /// All of them, if this log has been rewritten since.
    pub(super) async fn entries_since(&self, earlier: &Self, api: &Api) -> Result<Vec<Entry>, BoxError> {
        let mut lines = Vec::new();
        for names in self.pages_since(earlier).chunks(PAGES_AT_ONCE) {
            for mut item in api.get(names).await? {
                let text =
                    item.take_text().ok_or("a page of the log is missing; keys must not expire or be evicted")?;
                match serde_json::from_str(&text) {
                    Ok(Page { base64 }) => BASE64_STANDARD.decode_vec(base64, &mut lines)?,
                    // Up to format 3, a page was the text itself.
                    Err(_) => lines.extend(text.as_bytes()),
                }
            }
        }
        Ok(serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>()?)
    }

    pub(super) async fn delete_pages(&self, api: &Api) -> Result<(), BoxError> {
        for names in self.pages_since(&Self::default()).chunks(PAGES_AT_ONCE) {
            api.delete(names).await?;
        }
        Ok(())
    }
}

pub(super) fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

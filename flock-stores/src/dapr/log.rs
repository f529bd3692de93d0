//! A log of text in a key-value store: pages that never change, and a head that lists them.
//!
//! Only the swap of the head commits anything. So a batch may be of any size, and it does not matter that a component
//! such as Redis keeps a page of a transaction that has failed.

use flock_core::BoxError;
use serde::{Deserialize, Serialize};

use super::api::Api;
use crate::format;

const HEAD: &str = "head";
/// Even escaped, this stays below the 2 MB of an item in Cosmos DB.
const PAGE_BYTES: usize = 500_000;
const PAGES_AT_ONCE: usize = 50;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    format: i32,
    pub(super) leader: String,
    pub(super) batch: i64,
    /// Each with a random name and its number of pages. Only the last one grows, and never after a failed write.
    pub(super) segments: Vec<(String, usize)>,
    #[serde(skip)]
    etag: Option<String>,
}

impl Head {
    pub(super) async fn read(api: &Api) -> Result<Self, BoxError> {
        let item = api.get(&[HEAD.to_owned()]).await?.remove(0);
        let Some(text) = item.data else { return Ok(Self::default()) };
        let version = serde_json::from_str::<serde_json::Value>(&text)?["format"].as_i64();
        format::check(version.and_then(|it| it.try_into().ok()).ok_or("its head is not that of a blackboard")?)?;
        let etag = item.etag.filter(|etag| !etag.is_empty()).ok_or("this state store has no ETags")?;
        Ok(Self { etag: Some(etag), ..serde_json::from_str(&text)? })
    }

    pub(super) fn with_new_segment(mut self) -> Self {
        self.segments.retain(|(_, pages)| *pages > 0);
        self.segments.push((random_name(), 0));
        self
    }

    /// Adds `text` to the last segment, and puts this head in the place of the one that was read.
    pub(super) async fn commit(mut self, api: &Api, mut text: &str) -> Result<Self, BoxError> {
        let (segment, pages) = self.segments.last_mut().ok_or("the log has no segment")?;
        let mut operations = Vec::new();
        while !text.is_empty() {
            if !operations.is_empty() {
                api.transact(std::mem::take(&mut operations)).await?;
            }
            let page;
            (page, text) = text.split_at(text.floor_char_boundary(PAGE_BYTES));
            operations.push(api.upsert(&format!("{segment}.{pages}"), page));
            *pages += 1;
        }
        self.format = format::VERSION;
        operations.push(api.swap(HEAD, &serde_json::to_string(&self)?, self.etag.as_deref()));
        api.transact(operations).await.map(|()| self)
    }

    /// Whether this log has only grown since it was `earlier`.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        let first = |head: &Self| head.segments.iter().find(|(_, pages)| *pages > 0).map(|(name, _)| name.clone());
        first(earlier).is_none_or(|name| first(self) == Some(name))
    }

    fn pages_since(&self, earlier: &Self) -> Vec<String> {
        let known = |name| earlier.segments.iter().find(|(known, _)| known == name).map_or(0, |(_, pages)| *pages);
        self.segments
            .iter()
            .flat_map(|(name, pages)| (known(name)..*pages).map(move |n| format!("{name}.{n}")))
            .collect()
    }

    pub(super) async fn text_since(&self, earlier: &Self, api: &Api) -> Result<String, BoxError> {
        let mut text = String::new();
        for names in self.pages_since(earlier).chunks(PAGES_AT_ONCE) {
            for page in api.get(names).await? {
                text += &page.data.ok_or("a page of the log is missing; if it was just pruned, try again")?;
            }
        }
        Ok(text)
    }

    pub(super) async fn delete_pages(&self, api: &Api) -> Result<(), BoxError> {
        for names in self.pages_since(&Self::default()).chunks(PAGES_AT_ONCE) {
            api.transact(names.iter().map(|name| api.delete(name)).collect()).await?;
        }
        Ok(())
    }
}

pub(super) fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

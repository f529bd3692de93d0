//! Remembers valid replies by all that shaped their requests.

use std::fmt::Debug;
use std::num::NonZeroUsize;

use flock_core::Ctx;
use flock_core::unstable::is_evaluated;
use lru::LruCache;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::chat::Files;

type Key = [u8; 32];

pub(crate) struct Cache(Mutex<LruCache<Key, String>>);

/// The place of one request.
pub(crate) struct Slot<'a> {
    cache: &'a Cache,
    key: Key,
    is_retry: bool,
    /// An evaluation measures the model, so it neither reads nor fills the cache.
    is_evaluated: bool,
}

impl Cache {
    pub(crate) fn new(replies: NonZeroUsize) -> Self {
        // Not `new`, which would allocate for all of them at once.
        let mut cache = LruCache::unbounded();
        cache.resize(replies);
        Self(Mutex::new(cache))
    }

    /// `request` is all that shapes the reply, apart from its files.
    pub(crate) fn slot(&self, address: &str, request: impl Debug, files: &Files, ctx: &Ctx) -> Slot<'_> {
        let mut digest = Sha256::new_with_prefix(format!("{:?}", (ctx.tenant(), address, request)));
        files.images.iter().for_each(|image| digest.update(Sha256::digest(image.bytes())));
        files.documents.iter().for_each(|document| digest.update(Sha256::digest(document.bytes())));
        Slot {
            cache: self,
            key: digest.finalize().into(),
            is_retry: ctx.attempt() > 1,
            is_evaluated: is_evaluated(ctx),
        }
    }
}

impl Slot<'_> {
    pub(crate) fn get(&self) -> Option<String> {
        // A retry wants another answer than the one that has just failed.
        if self.is_retry || self.is_evaluated {
            return None;
        }
        self.cache.0.lock().get(&self.key).cloned()
    }

    pub(crate) fn put(self, reply: &str) {
        if !self.is_evaluated {
            self.cache.0.lock().put(self.key, reply.to_owned());
        }
    }
}

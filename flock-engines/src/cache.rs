//! Remembers valid replies by all that shaped their requests.

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use lru::LruCache;
use sha2::{Digest, Sha256};

use crate::chat::Chat;
use crate::model::Model;

type Key = [u8; 32];

pub(crate) struct Cache(Mutex<LruCache<Key, String>>);

/// The place of one request.
pub(crate) struct Slot<'a>(&'a Cache, Key);

impl Cache {
    pub(crate) fn new(replies: NonZeroUsize) -> Self {
        // Not `new`, which would allocate for all of them at once.
        let mut cache = LruCache::unbounded();
        cache.resize(replies);
        Self(Mutex::new(cache))
    }

    pub(crate) fn slot(&self, model: &Model, chat: &Chat, tenant: Option<&str>) -> Slot<'_> {
        let (schema, options) =
            (chat.output.as_ref().map(|it| &it.schema), (chat.options.temperature, chat.options.max_tokens));
        let mut digest =
            Sha256::new_with_prefix(format!("{:?}", (tenant, model.address(), &chat.turns, schema, options)));
        chat.images.iter().for_each(|image| digest.update(Sha256::digest(image.bytes())));
        Slot(self, digest.finalize().into())
    }
}

impl Slot<'_> {
    pub(crate) fn get(&self) -> Option<String> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner).get(&self.1).cloned()
    }

    pub(crate) fn put(self, reply: &str) {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner).put(self.1, reply.to_owned());
    }
}

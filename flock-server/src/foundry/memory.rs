//! Keeps the responses that were used last.

use std::collections::HashMap;

use lru::LruCache;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::host::{Caller, Key};
use super::storage::{HISTORY, Thread};

/// Of JSON.
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Memory(Mutex<Kept>);

struct Kept {
    responses: LruCache<Key, Record>,
    /// The ids of each conversation's responses, oldest first.
    conversations: HashMap<Key, Vec<String>>,
    bytes: usize,
}

struct Record {
    response: Value,
    /// Its history, and then its input.
    items: Vec<Value>,
    bytes: usize,
}

impl Default for Kept {
    fn default() -> Self {
        Self { responses: LruCache::unbounded(), conversations: HashMap::new(), bytes: 0 }
    }
}

impl Memory {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock()
    }

    pub(super) fn get(&self, caller: &Caller, id: &str) -> Option<Value> {
        Some(self.kept().responses.get(&caller.key(id))?.response.clone())
    }

    pub(super) fn input_items(&self, caller: &Caller, id: &str) -> Vec<Value> {
        self.kept().responses.get(&caller.key(id)).map(|record| record.items.clone()).unwrap_or_default()
    }

    pub(super) fn history(&self, caller: &Caller, thread: Thread<'_>) -> Vec<Value> {
        let kept = self.kept();
        let last = thread.conversation.and_then(|id| kept.conversations.get(&caller.key(id))?.last());
        let record = thread.previous.or(last.map(String::as_str)).and_then(|id| kept.responses.peek(&caller.key(id)));
        let items =
            record.iter().flat_map(|it| it.items.iter().chain(it.response["output"].as_array().into_iter().flatten()));
        let mut newest: Vec<_> = items.rev().take(HISTORY).cloned().collect();
        newest.reverse();
        newest
    }

    /// Without `items` it keeps those that it has.
    pub(super) fn put(&self, caller: &Caller, response: Value, items: Option<Vec<Value>>) {
        let (mut kept, key) = (self.kept(), caller.key(response["id"].as_str().unwrap_or_default()));
        let items = items.or(kept.remove(&key).map(|record| record.items)).unwrap_or_default();
        if let Some(conversation) = response["conversation"]["id"].as_str() {
            kept.conversations.entry(caller.key(conversation)).or_default().push(key.1.clone());
        }
        let bytes = json!([response, items]).to_string().len();
        kept.bytes += bytes;
        kept.responses.put(key, Record { response, items, bytes });
        while kept.bytes > MAX_BYTES
            && let Some(oldest) = kept.responses.peek_lru().map(|(key, _)| key.clone())
        {
            kept.remove(&oldest);
        }
    }

    pub(super) fn delete(&self, caller: &Caller, id: &str) {
        self.kept().remove(&caller.key(id));
    }
}

impl Kept {
    fn remove(&mut self, key: &Key) -> Option<Record> {
        let record = self.responses.pop(key)?;
        self.bytes -= record.bytes;
        let conversation =
            (key.0.clone(), record.response["conversation"]["id"].as_str().unwrap_or_default().to_owned());
        let mut ids = self.conversations.remove(&conversation).unwrap_or_default();
        ids.retain(|id| *id != key.1);
        self.conversations.extend((!ids.is_empty()).then_some((conversation, ids)));
        Some(record)
    }
}

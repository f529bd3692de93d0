//! Every store, and what becomes of a flock's work when its process or its store fails.

mod boards;
mod change;
mod crash_loops;
mod crashes;
mod dapr;
pub(crate) mod faults;
pub(crate) mod format;
mod format_of_operation;
mod growth;
pub(crate) mod postgres;
mod restarts;
mod sqlite;

use std::collections::HashMap;
use std::sync::Mutex;

use flock::store::{MemoryBackend, MemoryStore};
use flock::testing::check_store;

#[tokio::test(start_paused = true)]
async fn the_stores_in_memory_conform() {
    check_store(async |_| MemoryStore::new()).await.unwrap();
    let backends = Mutex::new(HashMap::<String, MemoryBackend>::new());
    check_store(async |name| backends.lock().unwrap().entry(name.to_owned()).or_default().clone()).await.unwrap();
}

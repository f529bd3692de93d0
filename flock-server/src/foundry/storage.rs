//! Where responses are kept. Every call is on behalf of one user, to whom those of others do not exist.

use flock_core::BoxError;
use serde_json::Value;

use super::host::Caller;
use super::memory::Memory;
use super::platform::Platform;

/// How many earlier items a turn gets.
pub(super) const HISTORY: usize = 50;

pub(super) type Stored<T> = Result<T, BoxError>;

/// What a turn follows.
#[derive(Clone, Copy)]
pub(super) struct Thread<'a> {
    pub(super) previous: Option<&'a str>,
    pub(super) conversation: Option<&'a str>,
}

pub(super) enum Storage {
    Memory(Memory),
    Platform(Platform),
}

impl Storage {
    pub(super) async fn get(&self, caller: &Caller, id: &str) -> Stored<Option<Value>> {
        match self {
            Self::Memory(memory) => Ok(memory.get(caller, id)),
            Self::Platform(platform) => platform.get(caller, id).await,
        }
    }

    /// Whether storing a response of this id would overwrite one.
    pub(super) async fn is_taken(&self, caller: &Caller, id: &str) -> Stored<bool> {
        match self {
            Self::Memory(memory) => Ok(memory.get(caller, id).is_some()),
            Self::Platform(platform) => platform.is_taken(caller, id).await,
        }
    }

    /// Oldest first.
    pub(super) async fn history(&self, caller: &Caller, thread: Thread<'_>) -> Stored<Vec<Value>> {
        match self {
            _ if thread.previous.or(thread.conversation).is_none() => Ok(Vec::new()),
            Self::Memory(memory) => Ok(memory.history(caller, thread)),
            Self::Platform(platform) => platform.history(caller, thread).await,
        }
    }

    pub(super) async fn create(
        &self,
        caller: &Caller,
        response: Value,
        history: &[Value],
        input: &[Value],
    ) -> Stored<()> {
        match self {
            Self::Memory(memory) => memory.put(caller, response, Some([history, input].concat())),
            Self::Platform(platform) => platform.create(caller, response, history, input).await?,
        }
        Ok(())
    }

    pub(super) async fn update(&self, caller: &Caller, response: Value) -> Stored<()> {
        match self {
            Self::Memory(memory) => memory.put(caller, response, None),
            Self::Platform(platform) => platform.update(caller, response).await?,
        }
        Ok(())
    }

    /// For a response that [`get`](Self::get) has given this caller, like `delete`. Oldest first, with its history.
    pub(super) async fn input_items(&self, caller: &Caller, id: &str) -> Stored<Vec<Value>> {
        match self {
            Self::Memory(memory) => Ok(memory.input_items(caller, id)),
            Self::Platform(platform) => platform.input_items(caller, id).await,
        }
    }

    pub(super) async fn delete(&self, caller: &Caller, id: &str) -> Stored<()> {
        match self {
            Self::Memory(memory) => memory.delete(caller, id),
            Self::Platform(platform) => platform.delete(caller, id).await?,
        }
        Ok(())
    }
}

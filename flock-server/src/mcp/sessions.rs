//! The HTTP sessions of the revisions before 2026-07-28: whose each is, and whether its client is still there.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Identity;

pub(super) const MAX_SESSIONS: usize = 10_000;
/// How long a client that has lost every connection has to come back and resume its streams.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, Weak<Session>>>);

/// It is held by its handler, and so lasts as long as rmcp keeps the session.
pub(super) struct Session {
    sessions: Arc<Sessions>,
    id: OnceLock<String>,
    owner: Identity,
    /// How many [`Connection`]s it has.
    connections: watch::Sender<usize>,
    deleted: CancellationToken,
}

/// Stands for a request or a reply of a session that is under way.
pub(super) struct Connection(watch::Sender<usize>);

impl Sessions {
    pub(super) fn is_full(&self) -> bool {
        self.0.lock().len() >= MAX_SESSIONS
    }

    /// A session that has no id yet.
    pub(super) fn begin(self: &Arc<Self>, owner: Identity) -> Arc<Session> {
        Arc::new(Session {
            sessions: self.clone(),
            id: OnceLock::new(),
            owner,
            connections: watch::Sender::new(0),
            deleted: CancellationToken::new(),
        })
    }

    /// Another caller's session is as unknown as one that has ended.
    pub(super) fn find(&self, id: &str, caller: &Identity) -> Option<Arc<Session>> {
        let found = self.0.lock().get(id).cloned();
        found?.upgrade().filter(|session| session.owner == *caller)
    }
}

impl Session {
    pub(super) fn register(self: &Arc<Self>, id: &str) {
        let id = self.id.get_or_init(|| id.to_owned());
        self.sessions.0.lock().insert(id.clone(), Arc::downgrade(self));
    }

    pub(super) fn connect(&self) -> Connection {
        self.connections.send_modify(|count| *count += 1);
        Connection(self.connections.clone())
    }

    pub(super) fn delete(&self) {
        self.deleted.cancel();
    }

    /// Waits until the client has ended the session, or has been away for too long.
    pub(super) async fn client_gone(&self) {
        let mut connections = self.connections.subscribe();
        let away = async {
            loop {
                _ = connections.wait_for(|count| *count == 0).await;
                if timeout(RECONNECT_TIMEOUT, connections.changed()).await.is_err() {
                    return;
                }
            }
        };
        self.deleted.run_until_cancelled(away).await;
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(id) = self.id.get() {
            self.sessions.0.lock().remove(id);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

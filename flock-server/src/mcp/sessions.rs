//! The HTTP sessions of the revisions before 2026-07-28: whose each is, and whether its client is still there.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Identity;

const MAX_SESSIONS: usize = 10_000;
/// Once half of them are taken, the rest is kept for callers that have fewer than this.
const FAIR_SHARE: usize = 1_000;
/// How long a client that has lost every connection has to come back and resume its streams.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Sessions(Mutex<OpenSessions>);

#[derive(Default)]
struct OpenSessions {
    by_id: HashMap<String, Weak<Session>>,
    count_by_owner: HashMap<Identity, usize>,
}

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
    pub(super) fn check_room(&self, caller: &Identity) -> Result<(), String> {
        let open = self.0.lock();
        let own = open.count_by_owner.get(caller).copied().unwrap_or_default();
        match open.by_id.len() {
            MAX_SESSIONS.. => Err(format!("the server has {MAX_SESSIONS} sessions, and takes no more")),
            all if all >= MAX_SESSIONS / 2 && own >= FAIR_SHARE => {
                Err(format!("this caller has {own} sessions, and the rest is kept for others"))
            }
            _ => Ok(()),
        }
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
        let found = self.0.lock().by_id.get(id).cloned();
        found?.upgrade().filter(|session| session.owner == *caller)
    }
}

impl Session {
    pub(super) fn register(self: &Arc<Self>, id: &str) {
        let id = self.id.get_or_init(|| id.to_owned());
        let mut open = self.sessions.0.lock();
        if open.by_id.insert(id.clone(), Arc::downgrade(self)).is_none() {
            *open.count_by_owner.entry(self.owner.clone()).or_default() += 1;
        }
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
        let Some(id) = self.id.get() else { return };
        let mut open = self.sessions.0.lock();
        open.by_id.remove(id);
        match open.count_by_owner.get_mut(&self.owner) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = open.count_by_owner.remove(&self.owner),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

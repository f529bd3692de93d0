//! A blackboard in a Dapr state store, which has no queries.
//!
//! Each board has a `log` of batches there, and each process a `mirror` of them all. One `head` says how far each log
//! goes, and only its swap commits anything.

mod api;
mod head;
mod log;
mod mirror;

use std::collections::HashSet;
use std::fmt;

use flock_core::store::{Backend, Batch, Deposed, Filter, Row, Table, Work};
use flock_core::{BoxError, Error};
use tokio::sync::{Mutex, MutexGuard};

use self::api::Api;
use self::head::{DEFAULT_BOARD, Head};
use self::log::{Entry, Log};
use self::mirror::Mirror;

/// How often to try for a board whose leader keeps committing.
const TAKEOVERS: u32 = 20;

/// A store in any Dapr state component that has transactions and ETags, such as Redis or Cosmos DB.
///
/// All who connect to one blackboard read each other's artifacts and history. Ids and unfinished work belong to a
/// [board](Self::board). The last flock to be built on a board takes over, and the one before can no longer commit.
///
/// Each process reads the whole blackboard into memory, so [prune](flock_core::Flock::prune) it.
#[must_use]
pub struct Dapr {
    api: Api,
    board: String,
    /// Tells this leader from others.
    name: String,
    mirror: Mutex<Mirror>,
}

impl Dapr {
    /// Uses the state store `component` of this process's sidecar, under keys that begin with `blackboard`.
    /// Blackboards of different names share nothing.
    ///
    /// The sidecar is at `DAPR_HTTP_ENDPOINT`, or else on this machine at `DAPR_HTTP_PORT` or 3500.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if `blackboard` is not made of ASCII letters, digits, `-` and `_`, or if the state store cannot
    /// be read through the sidecar.
    pub async fn connect(component: &str, blackboard: &str) -> flock_core::Result<Self> {
        let local = || format!("http://127.0.0.1:{}", variable("DAPR_HTTP_PORT").as_deref().unwrap_or("3500"));
        Self::connect_to(&variable("DAPR_HTTP_ENDPOINT").unwrap_or_else(local), component, blackboard).await
    }

    /// The same with the sidecar's URL. Both send `DAPR_API_TOKEN` if it is set.
    ///
    /// # Errors
    ///
    /// Those of [`connect`](Self::connect). A `sidecar` that is no URL is [`Error::Store`] too.
    pub async fn connect_to(sidecar: &str, component: &str, blackboard: &str) -> flock_core::Result<Self> {
        let connect = async {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
            if blackboard.is_empty() || !blackboard.chars().all(is_allowed) {
                return Err("the name of a blackboard has ASCII letters, digits, `-` and `_`".into());
            }
            let api = Api::new(sidecar, variable("DAPR_API_TOKEN"), component, blackboard)?;
            Head::read(&api).await?;
            Ok(Self { api, board: DEFAULT_BOARD.to_owned(), name: log::random_name(), mirror: Mutex::default() })
        };
        connect.await.map_err(|error: BoxError| Error::Store(format!("cannot use `{component}`: {error}").into()))
    }

    /// Names the board that this process drives, `default` by default. Give each workflow its own.
    pub fn board(self, name: impl Into<String>) -> Self {
        Self { board: name.into(), ..self }
    }

    /// Brings the mirror up to date, for this board alone or for all.
    async fn current(&self, own_board: bool) -> Result<(MutexGuard<'_, Mirror>, Head), BoxError> {
        let mut mirror = self.mirror.lock().await;
        let only = own_board.then_some(&*self.board);
        let mut head = Head::read(&self.api).await?;
        while let Err(error) = mirror.catch_up(&self.api, &head, only).await {
            // A log that was pruned after the head was read has lost its pages.
            let latest = Head::read(&self.api).await?;
            if latest.continues(&head) {
                return Err(error);
            }
            head = latest;
        }
        Ok((mirror, head))
    }

    async fn as_leader(&self) -> Result<(MutexGuard<'_, Mirror>, Head, Log), BoxError> {
        let (mirror, head) = self.current(true).await?;
        let log = head.log(&self.board);
        if log.leader == self.name { Ok((mirror, head, log)) } else { Err(Deposed.into()) }
    }

    /// Not through the mirror, whose slow first reading would let a busy leader commit in between every time.
    async fn take_over(&self) -> Result<Log, BoxError> {
        let head = Head::read(&self.api).await?;
        let mut log = head.log(&self.board).with_new_segment();
        log.leader.clone_from(&self.name);
        head.commit(&self.api, &self.board, log, 0).await
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Backend for Dapr {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        let mut tries = 1;
        while let Err(error) = self.take_over().await {
            tries = if tries < TAKEOVERS { tries + 1 } else { return Err(error) };
        }
        let (mirror, _) = self.current(true).await?;
        Ok(mirror.work_of(&self.board))
    }

    fn resign(&self) {}

    async fn write(&self, mut batch: Batch) -> Result<(), BoxError> {
        let (mut mirror, head, mut log) = self.as_leader().await?;
        let rows = batch.artifacts.len() + batch.records.len();
        for row in batch.artifacts.iter_mut().chain(&mut batch.records) {
            row.position = 0;
        }
        log.batch = batch.number;
        let mut entries = Vec::new();
        // A health check changes nothing, and must not grow the log.
        let ends_work = batch.done_work.iter().any(|key| mirror.has_work(&self.board, key));
        if rows > 0 || !batch.new_work.is_empty() || ends_work {
            let entry = Entry { previous_start: log.start, batch };
            log.append(&self.api, &entry).await?;
            entries.push(entry);
        }
        let log = head.commit(&self.api, &self.board, log, rows).await?;
        mirror.advance(&self.board, log, entries);
        Ok(())
    }

    /// Changes the head, so that a write that is still on its way fails.
    async fn last_batch(&self) -> Result<i64, BoxError> {
        let (_mirror, head, log) = self.as_leader().await?;
        Ok(head.commit(&self.api, &self.board, log.with_new_segment(), 0).await?.batch)
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        let (mirror, _) = self.current(filter.own_board).await?;
        Ok(mirror.select(&self.board, table, &filter))
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        let (mirror, _) = self.current(false).await?;
        Ok(mirror.all_work(&self.board))
    }

    /// Writes what stays as a new log, in which the rows keep their positions.
    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        let (mut mirror, head, old) = self.as_leader().await?;
        let gone = HashSet::<_>::from_iter(cascades);
        let mut own = Filter::default();
        own.own_board = true;
        let mut rest = Batch::default();
        for (table, rows) in [(Table::Artifacts, &mut rest.artifacts), (Table::Records, &mut rest.records)] {
            *rows = mirror.select(&self.board, table, &own);
            rows.retain(|row| !gone.contains(&row.cascade));
        }
        rest.new_work = mirror.work_of(&self.board);

        let entry = Entry { previous_start: 0, batch: rest };
        let mut log = Log { segments: Vec::new(), ..old.clone() }.with_new_segment();
        log.append(&self.api, &entry).await?;
        let log = head.commit(&self.api, &self.board, log, 0).await?;
        mirror.advance(&self.board, log, vec![entry]);
        old.delete_pages(&self.api).await
    }
}

impl fmt::Debug for Dapr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dapr").field("board", &self.board).finish_non_exhaustive()
    }
}

//! A blackboard in a Dapr state store. That has no queries, so it holds a log of batches, and each process a copy.

mod api;
mod log;

use std::collections::HashSet;
use std::fmt;

use flock_core::store::{Backend, Batch, Deposed, Filter, MemoryBackend, Row, Table, Work};
use flock_core::{BoxError, Error};
use tokio::sync::Mutex;

use self::api::Api;
use self::log::Head;

/// A store in any Dapr state component that has transactions and ETags, such as Redis or Cosmos DB.
///
/// Each process reads the whole blackboard into memory, so [prune](flock_core::Flock::prune) it. The last flock to be
/// built on it takes over, and the one before can no longer commit.
pub struct Dapr {
    api: Api,
    /// Tells this leader from others.
    name: String,
    mirror: Mutex<Mirror>,
}

/// The log up to `head`.
struct Mirror {
    head: Head,
    rows: MemoryBackend,
}

impl Dapr {
    /// Uses the state store `component` of this process's sidecar, under keys that begin with `board`.
    ///
    /// The sidecar is at `DAPR_HTTP_ENDPOINT`, or else on this machine at `DAPR_HTTP_PORT` or 3500.
    pub async fn connect(component: &str, board: &str) -> flock_core::Result<Self> {
        let local = || format!("http://127.0.0.1:{}", variable("DAPR_HTTP_PORT").as_deref().unwrap_or("3500"));
        Self::connect_to(&variable("DAPR_HTTP_ENDPOINT").unwrap_or_else(local), component, board).await
    }

    /// The same with the sidecar's URL. Both send `DAPR_API_TOKEN` if it is set.
    pub async fn connect_to(sidecar: &str, component: &str, board: &str) -> flock_core::Result<Self> {
        let connect = async {
            if board.is_empty() || !board.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
                return Err("the name of a board has ASCII letters, digits, `-` and `_`".into());
            }
            let api = Api::new(sidecar, variable("DAPR_API_TOKEN"), component, board)?;
            Head::read(&api).await?;
            Ok(Self { api, name: log::random_name(), mirror: Mirror::empty().await?.into() })
        };
        connect.await.map_err(|error: BoxError| Error::Store(format!("cannot use `{component}`: {error}").into()))
    }

    /// Brings the mirror up to date.
    async fn current(&self) -> Result<tokio::sync::MutexGuard<'_, Mirror>, BoxError> {
        let mut mirror = self.mirror.lock().await;
        let head = Head::read(&self.api).await?;
        if !head.continues(&mirror.head) {
            *mirror = Mirror::empty().await?;
        }
        let text = head.text_since(&mirror.head, &self.api).await?;
        for batch in serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<Vec<Batch>, _>>()? {
            mirror.rows.write(batch).await?;
        }
        mirror.head = head;
        Ok(mirror)
    }

    async fn as_leader(&self) -> Result<tokio::sync::MutexGuard<'_, Mirror>, BoxError> {
        Ok(Some(self.current().await?).filter(|mirror| mirror.head.leader == self.name).ok_or(Deposed)?)
    }
}

impl Mirror {
    async fn empty() -> Result<Self, BoxError> {
        let rows = MemoryBackend::new();
        rows.lead().await?;
        Ok(Self { head: Head::default(), rows })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Backend for Dapr {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        // Not through the mirror, whose slow first reading would let a busy leader change the ETag every time.
        let take_over = async || {
            let mut head = Head::read(&self.api).await?.with_new_segment();
            head.leader.clone_from(&self.name);
            head.commit(&self.api, "").await
        };
        let mut tries = 1;
        while let Err(error) = take_over().await {
            tries = if tries < 20 { tries + 1 } else { return Err(error) };
        }
        self.work().await
    }

    fn resign(&self) {}

    async fn write(&self, batch: Batch) -> Result<(), BoxError> {
        let mut mirror = self.as_leader().await?;
        let mut head = mirror.head.clone();
        head.batch = batch.number;
        mirror.head = head.commit(&self.api, &(serde_json::to_string(&batch)? + "\n")).await?;
        mirror.rows.write(batch).await
    }

    /// Changes the ETag, so that a write that is still on its way fails.
    async fn last_batch(&self) -> Result<i64, BoxError> {
        let head = self.as_leader().await?.head.clone();
        Ok(head.with_new_segment().commit(&self.api, "").await?.batch)
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        self.current().await?.rows.select(table, filter).await
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        self.current().await?.rows.work().await
    }

    /// Writes what stays as a new log.
    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        let (mut mirror, gone, mut rest) =
            (self.as_leader().await?, HashSet::<_>::from_iter(&cascades), Batch::default());
        for (table, rows) in [(Table::Artifacts, &mut rest.artifacts), (Table::Records, &mut rest.records)] {
            *rows = mirror.rows.select(table, Filter::default()).await?;
            rows.retain(|row| !gone.contains(&row.cascade));
        }
        rest.new_work = mirror.rows.work().await?;
        let mut head = mirror.head.clone();
        head.segments.clear();
        let head = head.with_new_segment().commit(&self.api, &(serde_json::to_string(&rest)? + "\n")).await?;
        let old = std::mem::replace(&mut mirror.head, head);
        mirror.rows.remove(cascades).await?;
        old.delete_pages(&self.api).await
    }
}

impl fmt::Debug for Dapr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dapr").finish_non_exhaustive()
    }
}

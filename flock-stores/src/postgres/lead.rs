//! Takes a board, at once or as a standby.

use std::sync::atomic::Ordering;
use std::time::Duration;

use flock_core::BoxError;
use flock_core::store::Work;
use flock_core::unstable::trace::warn_operator;
use tokio::time::{Instant, sleep};
use tokio_postgres::Client;

use super::failure::{Transient, explained};
use super::server::migrate;
use super::{Postgres, to_work};

const POLL: Duration = Duration::from_millis(250);
/// The server takes a moment to notice that a leader has gone.
const POLLS_BEFORE_REFUSING: u32 = 8;
const BETWEEN_WARNINGS: Duration = Duration::from_secs(30);

impl Postgres {
    pub(super) async fn lead_or_refuse(&self) -> Result<Vec<Work>, BoxError> {
        for _ in 0..=POLLS_BEFORE_REFUSING {
            if let Some(work) = self.try_to_lead().await? {
                return Ok(work);
            }
            sleep(POLL).await;
        }
        Err(format!("another flock drives the board `{}`; `standby` would wait for it", self.board).into())
    }

    /// Each try logs in anew, so a standby that could not take over says so while the driver still runs.
    pub(super) async fn stand_by(&self) -> Result<Vec<Work>, BoxError> {
        let mut next_warning = Instant::now();
        loop {
            match self.try_to_lead().await {
                Ok(Some(work)) => return Ok(work),
                Ok(None) => {}
                Err(error) if !error.is::<Transient>() => {
                    return Err(format!("the standby of the board `{}` cannot take over: {error}", self.board).into());
                }
                Err(error) if Instant::now() >= next_warning => {
                    warn_operator(&format!("the standby of the board `{}` waits for PostgreSQL: {error}", self.board));
                    next_warning = Instant::now() + BETWEEN_WARNINGS;
                }
                Err(_) => {}
            }
            sleep(POLL).await;
        }
    }

    /// The board's pending work, unless another session has the board.
    async fn try_to_lead(&self) -> Result<Option<Vec<Work>>, BoxError> {
        let Some(client) = self.lock_board().await? else { return Ok(None) };
        migrate(&client).await?;
        let next = "INSERT INTO flock_boards VALUES ($1, 1, 0) \
                    ON CONFLICT (name) DO UPDATE SET epoch = flock_boards.epoch + 1 RETURNING epoch";
        let epoch = client.query_one(next, &[&self.board]).await.map_err(explained)?.get(0);
        let pending = "SELECT key, data FROM flock_work WHERE board = $1";
        let work = client.query(pending, &[&self.board]).await.map_err(explained)?;
        self.epoch.store(epoch, Ordering::SeqCst);
        *self.leader() = Some(client);
        Ok(Some(work.iter().map(to_work).collect()))
    }

    /// A new session, if it could get the board's lock.
    pub(super) async fn lock_board(&self) -> Result<Option<Client>, BoxError> {
        let client = self.server.connect().await?;
        let lock = "SELECT pg_try_advisory_lock(hashtextextended('flock board ' || current_schema() || ' ' || $1, 0))";
        let is_locked: bool = client.query_one(lock, &[&self.board]).await.map_err(explained)?.try_get(0)?;
        Ok(is_locked.then_some(client))
    }
}

//! The one key of a blackboard that changes. Its swaps put the commits of all boards in one order.

use std::collections::BTreeMap;
use std::time::Duration;

use flock_core::BoxError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::Api;
use super::log::Log;
use crate::format;

pub(super) const DEFAULT_BOARD: &str = "default";
const KEY: &str = "head";
/// Up to format 3 a log did not count its rows, so later positions begin above any that it can have.
const ABOVE_UNCOUNTED_ROWS: i64 = 1 << 40;
/// How often a commit lets other boards go first before it fails.
const MAX_CONFLICTS: u64 = 100;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Head {
    format: i32,
    /// The highest that a row of any board has had.
    position: i64,
    pub(super) boards: BTreeMap<String, Log>,
    #[serde(skip)]
    etag: Option<String>,
}

impl Head {
    pub(super) async fn read(api: &Api) -> Result<Self, BoxError> {
        let mut item = api.get(&[KEY.to_owned()]).await?.remove(0);
        let Some(text) = item.take_text() else { return Ok(Self::default()) };
        let stored: Value = serde_json::from_str(&text).unwrap_or_default();
        let version = stored["format"].as_i64().and_then(|version| version.try_into().ok());
        format::check(version.ok_or("its head is not that of a blackboard")?)?;
        let etag = item.etag.filter(|etag| !etag.is_empty()).ok_or("this state store has no ETags")?;
        let head = if stored.get("boards").is_some() {
            serde_json::from_value(stored)?
        } else {
            // Up to format 3, the head was the log of the only board.
            let boards = [(DEFAULT_BOARD.to_owned(), serde_json::from_value(stored)?)].into();
            Self { position: ABOVE_UNCOUNTED_ROWS, boards, ..Self::default() }
        };
        Ok(Self { etag: Some(etag), ..head })
    }

    pub(super) fn log(&self, board: &str) -> Log {
        self.boards.get(board).cloned().unwrap_or_default()
    }

    /// Whether no log has been rewritten since `earlier`.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        earlier.boards.iter().all(|(board, log)| self.log(board).continues(log))
    }

    /// Makes `log` that of the board, and gives its last entry positions for `new_rows`. It fails if the board's log is
    /// no longer the one in this head, and goes after any other board that has committed since.
    pub(super) async fn commit(
        mut self,
        api: &Api,
        board: &str,
        mut log: Log,
        new_rows: usize,
    ) -> Result<Log, BoxError> {
        let expected = self.log(board);
        for conflicts in 0..MAX_CONFLICTS {
            if new_rows > 0 {
                log.start = self.position + 1;
                self.position += new_rows as i64;
            }
            self.format = format::VERSION;
            self.boards.insert(board.to_owned(), log.clone());
            let Err(error) = api.swap(KEY, &self, self.etag.as_deref()).await else { return Ok(log) };

            // The status does not tell what happened: Redis answers some conflicts with 500, and a sidecar that
            // retries may conflict with its own first try.
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..=conflicts))).await;
            let latest = Self::read(api).await?;
            if latest.log(board) == log {
                return Ok(log);
            }
            if latest.log(board) != expected || latest.etag == self.etag {
                return Err(error);
            }
            self = latest;
        }
        Err(format!("other boards have committed first {MAX_CONFLICTS} times in a row").into())
    }
}

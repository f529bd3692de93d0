//! The state that a shard carries from one history into the next, when its workflow continues as new.
//!
//! The field names here are stored data, as are those of the board's [stored forms](crate::board::stored).

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{ShardRun, ShardState, SuspendedRuns};
use crate::base::clock::Time;
use crate::board::RunKey;
use crate::board::stored::{StoredBoard, StoredCancelEffects, StoredLoss};
use crate::cluster::messages::{ArtifactStub, Command, Expiry, RunJob};
use crate::cluster::payload::Packed;
use crate::cluster::wiring::WiringLayout;
use crate::{BoxError, CorrelationId};

/// The version of [`StoredShardState`].
///
/// Raise it with any change that an earlier Flock would misread, such as a new field, which it would drop.
///
/// The states in the histories of formats 1 and 2 have no version. They have this shape, but may lack the fields
/// that have a default.
const VERSION: u32 = 6;

/// What can be read of a state of any version.
#[derive(Deserialize)]
struct VersionOnly {
    #[serde(default)]
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredShardState {
    #[serde(default)]
    version: u32,
    #[serde(rename = "only_pairs")]
    is_gate_shard: bool,
    board: StoredBoard<ArtifactStub>,
    now: Time,
    cursor: i64,
    #[serde(rename = "commits")]
    update_count: u64,
    #[serde(rename = "jobs")]
    runs: BTreeMap<u64, StoredShardRun>,
    #[serde(rename = "numbers")]
    run_numbers: HashMap<RunKey, u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    suspended: Vec<StoredShardRun>,
    #[serde(rename = "last_number")]
    last_run_number: u64,
    outgoing: Vec<(String, Command)>,
    expired: Vec<Expiry>,
    #[serde(default)]
    losses: Vec<StoredLoss>,
    #[serde(default, rename = "fallouts")]
    cancel_effects: Vec<StoredCancelEffects>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stopped: Vec<RunJob>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    returned: Vec<(RunJob, CorrelationId)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    abandoned: Vec<CorrelationId>,
    #[serde(rename = "has_news")]
    is_dirty: bool,
    is_urgent: bool,
}

impl ShardState {
    /// The state to carry into the next history. It always goes through the store, so its size changes no command.
    pub fn pack(&self) -> Result<Packed, BoxError> {
        let Self {
            // A new history has no activities.
            last_launched: _,
            launched_count: _,
            aborted: _,
            // Each page of commands sets this anew.
            replays_format_1: _,
            has_journals: _,
            // It follows from the runs.
            keys_by_journal: _,
            suspended,
            stopped,
            returned,
            abandoned,
            is_gate_shard,
            board,
            now,
            cursor,
            update_count,
            runs,
            run_numbers,
            last_run_number,
            outgoing,
            expired,
            losses,
            cancel_effects,
            is_dirty,
            is_urgent,
        } = self;
        Packed::new(&StoredShardState {
            version: VERSION,
            is_gate_shard: *is_gate_shard,
            board: board.into(),
            now: *now,
            cursor: *cursor,
            update_count: *update_count,
            runs: runs.iter().map(|(number, run)| (*number, run.into())).collect(),
            run_numbers: run_numbers.clone(),
            suspended: suspended.runs().map(Into::into).collect(),
            stopped: stopped.clone(),
            returned: returned.clone(),
            abandoned: abandoned.clone(),
            last_run_number: *last_run_number,
            outgoing: outgoing.clone(),
            expired: expired.clone(),
            losses: losses.clone(),
            cancel_effects: cancel_effects.clone(),
            is_dirty: *is_dirty,
            is_urgent: *is_urgent,
        })
    }

    /// Restores the state that this or an earlier Flock has [packed](Self::pack).
    ///
    /// # Errors
    ///
    /// If the state is damaged, or a later Flock has written it.
    pub fn unpack(layout: &WiringLayout, packed: &Packed) -> Result<Self, BoxError> {
        let VersionOnly { version } = packed.unpack()?;
        if version > VERSION {
            return Err(format!(
                "a newer Flock has written this workflow's carried state in version {version}, and this worker reads \
                 up to version {VERSION}: upgrade the worker"
            )
            .into());
        }
        let StoredShardState {
            version: _,
            suspended: suspended_runs,
            stopped,
            returned,
            abandoned,
            is_gate_shard,
            board,
            now,
            cursor,
            update_count,
            runs,
            run_numbers,
            last_run_number,
            outgoing,
            expired,
            losses,
            cancel_effects,
            is_dirty,
            is_urgent,
        } = packed.unpack()?;
        let mut suspended = SuspendedRuns::default();
        for run in suspended_runs {
            suspended.insert(run.into());
        }
        let mut state = Self {
            keys_by_journal: HashMap::default(),
            suspended,
            stopped,
            returned,
            abandoned,
            has_journals: false,
            last_launched: 0,
            launched_count: 0,
            aborted: Vec::new(),
            replays_format_1: false,
            is_gate_shard,
            board: board.into_board(layout.plan.clone()),
            now,
            cursor,
            update_count,
            runs: runs.into_iter().map(|(number, run)| (number, run.into())).collect(),
            run_numbers,
            last_run_number,
            outgoing,
            expired,
            losses,
            cancel_effects,
            is_dirty,
            is_urgent,
        };
        let runs = state.runs.values().chain(state.suspended.runs());
        for (key, job) in Vec::from_iter(runs.map(|run| (run.key, run.job.clone()))) {
            state.index_journal(key, &job);
        }
        Ok(state)
    }
}

#[derive(Serialize, Deserialize)]
struct StoredShardRun {
    key: RunKey,
    job: RunJob,
    retry: Option<Box<RunJob>>,
}

impl From<&ShardRun> for StoredShardRun {
    fn from(ShardRun { key, job, retry }: &ShardRun) -> Self {
        Self { key: *key, job: job.clone(), retry: retry.clone() }
    }
}

impl From<StoredShardRun> for ShardRun {
    fn from(StoredShardRun { key, job, retry }: StoredShardRun) -> Self {
        Self { key, job, retry }
    }
}

//! The state that a shard carries from one history into the next, when its workflow continues as new.
//!
//! The field names here are stored data, as are those of the board's [stored forms](crate::board::stored).

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{ShardState, Started};
use crate::BoxError;
use crate::base::clock::Time;
use crate::board::RunKey;
use crate::board::stored::{StoredBoard, StoredCancelEffects};
use crate::cluster::messages::{ArtifactStub, Command, Expiry, RunJob};
use crate::cluster::payload::Packed;
use crate::cluster::wiring::WiringLayout;

/// Raise it with any change that an earlier Flock would misread, such as a new field, which it would drop.
///
/// The states in the histories of formats 1 and 2 have no version. They have this shape, but may lack the fields
/// that have a default.
const VERSION: u32 = 3;

/// What can be read of a state of any version.
#[derive(Deserialize)]
struct VersionOnly {
    #[serde(default)]
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredDesk {
    #[serde(default)]
    version: u32,
    only_pairs: bool,
    board: StoredBoard<ArtifactStub>,
    now: Time,
    cursor: i64,
    commits: u64,
    jobs: BTreeMap<u64, StoredStarted>,
    numbers: HashMap<RunKey, u64>,
    last_number: u64,
    outgoing: Vec<(String, Command)>,
    expired: Vec<Expiry>,
    #[serde(default)]
    #[serde(rename = "fallouts")]
    cancel_effects: Vec<StoredCancelEffects>,
    has_news: bool,
    is_urgent: bool,
}

impl ShardState {
    /// The state to carry into the next history. It always goes through the store, so its size changes no command.
    pub fn pack(&self) -> Result<Packed, BoxError> {
        let Self {
            // A new history has no activities.
            last_launched: _,
            launched: _,
            aborted: _,
            // Each page says so anew.
            replays_format_1: _,
            only_pairs,
            board,
            now,
            cursor,
            commits,
            jobs,
            numbers,
            last_number,
            outgoing,
            expired,
            cancel_effects,
            has_news,
            is_urgent,
        } = self;
        Packed::new(&StoredDesk {
            version: VERSION,
            only_pairs: *only_pairs,
            board: board.into(),
            now: *now,
            cursor: *cursor,
            commits: *commits,
            jobs: jobs.iter().map(|(number, started)| (*number, started.into())).collect(),
            numbers: numbers.clone(),
            last_number: *last_number,
            outgoing: outgoing.clone(),
            expired: expired.clone(),
            cancel_effects: cancel_effects.clone(),
            has_news: *has_news,
            is_urgent: *is_urgent,
        })
    }

    /// Goes on from what this or an earlier Flock has [packed](Self::pack).
    ///
    /// # Errors
    ///
    /// If the state is damaged, or a later Flock has written it.
    pub fn unpack(layout: &WiringLayout, packed: &Packed) -> Result<Self, BoxError> {
        let VersionOnly { version } = packed.open()?;
        if version > VERSION {
            return Err(format!(
                "a newer Flock has written this workflow's carried state in version {version}, and this worker reads \
                 up to version {VERSION}: upgrade the worker"
            )
            .into());
        }
        let StoredDesk {
            version: _,
            only_pairs,
            board,
            now,
            cursor,
            commits,
            jobs,
            numbers,
            last_number,
            outgoing,
            expired,
            cancel_effects,
            has_news,
            is_urgent,
        } = packed.open()?;
        Ok(Self {
            last_launched: 0,
            launched: 0,
            aborted: Vec::new(),
            replays_format_1: false,
            only_pairs,
            board: board.into_board(layout.plan.clone()),
            now,
            cursor,
            commits,
            jobs: jobs.into_iter().map(|(number, started)| (number, started.into())).collect(),
            numbers,
            last_number,
            outgoing,
            expired,
            cancel_effects,
            has_news,
            is_urgent,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct StoredStarted {
    key: RunKey,
    job: RunJob,
    retry: Option<Box<RunJob>>,
}

impl From<&Started> for StoredStarted {
    fn from(Started { key, job, retry }: &Started) -> Self {
        Self { key: *key, job: job.clone(), retry: retry.clone() }
    }
}

impl From<StoredStarted> for Started {
    fn from(StoredStarted { key, job, retry }: StoredStarted) -> Self {
        Self { key, job, retry }
    }
}

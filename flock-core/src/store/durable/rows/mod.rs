//! The stored format of artifacts and records. docs/stores.md describes it, and tests/fixtures has a file of it.
//!
//! `artifacts` and `records` convert to and from the rows of the two tables, with `visibility` and `tool_calls` as
//! parts.

mod artifacts;
mod records;
mod tool_calls;
mod visibility;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::artifacts::from_artifacts;
pub(super) use self::artifacts::{StoredArtifact, to_artifact};
pub(crate) use self::records::{
    from_turn, push_aborted_run, push_cancel_effects, push_expiry, push_run, push_stand_ins, push_withheld, to_expiry,
    to_run, to_state_entry, to_withheld,
};
pub(crate) use self::tool_calls::StoredToolCall;
pub(crate) use self::visibility::StoredVisibility;
use crate::base::clock::Time;
use crate::store::Row;
use crate::{CorrelationId, Error, Result};

// The kinds of record, as `Row::kind` stores them.

/// A run that succeeded. The id is the run's.
pub(crate) const SUCCEEDED: &str = "succeeded";
/// A run that failed. The id is the run's, which its retries share.
pub(crate) const FAILED: &str = "failed";
/// A run that a cancellation or a lost race has stopped. The id is the run's.
pub(crate) const ABORTED: &str = "aborted";
/// A waiting input that expired. The id is the artifact's.
pub(crate) const EXPIRED: &str = "expired";
/// Retention has dropped something that an `all(..)` needs in the row's cascade. The id is the gate's shape, and the
/// header names the publish that the lost work came from, or is `null`.
pub(crate) const LOST: &str = "lost";
/// An artifact that none of its consumers may see. The id is the artifact's.
pub(crate) const WITHHELD: &str = "withheld";
/// The row's cascade is cancelled. For a stand-in cascade, the id is the cascade whose cancellation caused that.
pub(crate) const CANCELLED: &str = "cancelled";
/// The row's cascade has lost work that it shared with a cancelled cascade. The id is the cancelled cascade.
pub(crate) const STOPPED: &str = "stopped";
/// The row's cascade is a stand-in cascade. The header lists its members.
pub(crate) const STAND_IN: &str = "stand_in";
/// The row's cascade is a member of a stand-in cascade. The id is the stand-in.
pub(crate) const MEMBER: &str = "member";
/// A turn of the row's cascade has begun. The id is the publish that began it.
pub(crate) const TURN: &str = "turn";
/// A value of the cascade's state. The id is its key, and the header its visibility.
pub(crate) const STATE: &str = "state";
/// A link to a record of another cascade that also counts towards the row's. The id is that record's, and the header
/// names its cascade.
pub(crate) const SHARED: &str = "shared";
/// A webhook has had an artifact of the row's cascade. The id is the webhook's name, and the header the sequence number.
pub(crate) const DELIVERED: &str = "delivered";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A row with no id, agent or payload, for the caller to complete.
pub(crate) fn record(
    kind: &str,
    cascade: &CorrelationId,
    at: Time,
    header: &impl Serialize,
) -> serde_json::Result<Row> {
    Ok(Row {
        kind: kind.to_owned(),
        cascade: cascade.to_string(),
        at: at.unix_micros(),
        header: serde_json::to_string(header)?,
        payload: "null".to_owned(),
        ..Row::default()
    })
}

/// Parses the header of a record.
pub(crate) fn header<T: DeserializeOwned>(row: &Row) -> Result<T> {
    let damaged = |error| format!("the record `{}` of the cascade `{}` is damaged: {error}", row.id, row.cascade);
    serde_json::from_str(&row.header).map_err(|error| Error::Store(damaged(error).into()))
}

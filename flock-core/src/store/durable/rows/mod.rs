//! The stored format of artifacts and records. docs/stores.md describes it, and tests/fixtures has a file of it.

mod artifacts;
mod records;
mod who;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::artifacts::of_artifacts;
pub(super) use self::artifacts::{StoredArtifact, to_artifact};
pub(crate) use self::records::{
    of_turn, push_cancel_effects, push_expiry, push_run, push_stand_ins, push_withheld, to_entry, to_expiry, to_run,
    to_withheld,
};
pub(crate) use self::who::StoredVisibility;
use crate::base::clock::Time;
use crate::store::Row;
use crate::{CorrelationId, Error, Result};

pub(crate) const SUCCEEDED: &str = "succeeded";
pub(crate) const FAILED: &str = "failed";
pub(crate) const EXPIRED: &str = "expired";
pub(crate) const WITHHELD: &str = "withheld";
/// That of a stand-in has the cascade that caused it as its id.
pub(crate) const CANCELLED: &str = "cancelled";
/// Says that the cancellation of the cascade with this id has stopped work that this cascade shared with it.
pub(crate) const STOPPED: &str = "stopped";
/// Its cascade is a stand-in, whose members the header lists.
pub(crate) const STAND_IN: &str = "stand_in";
/// Says that this cascade is among the members of the stand-in with this id.
pub(crate) const MEMBER: &str = "member";
/// Says that the publish with this id has found its cascade at rest.
pub(crate) const TURN: &str = "turn";
pub(crate) const STATE: &str = "state";
/// Says that the record with this id, in the cascade that the header names, counts towards this cascade too.
pub(crate) const SHARED: &str = "shared";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn record(
    kind: &str,
    cascade: &CorrelationId,
    at: Time,
    header: &impl Serialize,
) -> serde_json::Result<Row> {
    let (kind, cascade, header) = (kind.to_owned(), cascade.to_string(), serde_json::to_string(header)?);
    Ok(Row { kind, cascade, at: at.unix_micros(), header, payload: "null".to_owned(), ..Row::default() })
}

pub(crate) fn header<T: DeserializeOwned>(row: &Row) -> Result<T> {
    let damaged = |error| format!("the record `{}` of the cascade `{}` is damaged: {error}", row.id, row.cascade);
    serde_json::from_str(&row.header).map_err(|error| Error::Store(damaged(error).into()))
}

//! The forms in which Temporal stores a board, its inputs and its outputs.
//!
//! **Every field and variant name in this folder is stored data**, unless `#[serde(rename)]` gives the stored name.
//! The order of a message's fields is stored data too. The board's working types have no serde form of their own, so
//! their names and layout are free to change. Each conversion names every field, so that the compiler asks about a new
//! one.
//!
//! A new field needs `#[serde(default)]`. In a message it also needs `skip_serializing_if`, because a message's size
//! decides which commands a replay gives. In the snapshot it needs a new version of the carried state.
//!
//! Ids, `Time`, `Lineage` and `PublishRoutes` appear as they are, since their JSON is the store's format. So do slot
//! maps and their keys, in the form that the `slotmap` crate gives them.

mod calls;
mod cascades;
mod choices;
mod inputs;
mod outputs;
mod queue;
mod runs;
mod slot_maps;
mod snapshot;
mod timers;
mod waiting;

pub(crate) use self::inputs::{StoredArrival, StoredGateMatch};
pub(crate) use self::outputs::{StoredCancelEffects, StoredForcedFailure, StoredLoss, StoredStall};
pub(crate) use self::snapshot::StoredBoard;

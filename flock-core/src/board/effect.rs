//! What comes out of the board.

use super::{CancelEffects, GateId, Loss, RunKey, Start};
use crate::{CorrelationId, ExpiryReason};

/// What the driver of the board must do.
pub(crate) enum Effect<T> {
    Start(Start<T>),
    /// Stop this run, which is cancelled or has lost at a `first(..)`. The board has forgotten it.
    Abort(RunKey),
    /// An inner workflow has nothing more to do. Once that is in its caller's journal, the driver calls `end_call`.
    Returned {
        caller: RunKey,
        call: CorrelationId,
    },
    /// The board has cancelled this call, because its caller has ended.
    Abandoned(CorrelationId),
    /// A gate has given up on an input, which the report must show.
    Expired {
        gate: GateId,
        artifact: T,
        reason: ExpiryReason,
        /// What an ambiguous publish could have paired with.
        candidates: Vec<T>,
    },
    /// A gate has released an input that it no longer needs, as after a cancellation.
    Dropped(GateId, T),
    /// A durable store must keep this. Precedes the `Expired` and `Dropped` effects of what was lost.
    Lost(Loss),
    /// Nothing more happens in this cascade until somebody publishes. Its stand-in cascades may continue.
    Settled(CorrelationId),
    /// Like `Settled`, for a stand-in cascade.
    StandInSettled(CorrelationId),
    /// What a cancellation does to other cascades. Precedes that cancellation's `Abort` and `Dropped` effects.
    CancelEffects(Box<CancelEffects>),
}

//! Takes up a call that was left to go on by itself, in this process or another.

use std::sync::Arc;

use super::open::{CancelOnDrop, OpenCall};
use crate::agent::events::trail::Trail;
use crate::data::types::TypeInfo;
use crate::flock::{Flock, Follower};
use crate::{AnyArtifact, Result};

impl OpenCall {
    /// Ends the call and not its cascade.
    pub(crate) fn leave(mut self) {
        self.guard.disarm();
    }

    /// The call whose one input has begun its cascade. What has happened so far is read from the store.
    pub(crate) async fn resume(
        flock: Flock,
        input: &AnyArtifact,
        output_types: Vec<&'static TypeInfo>,
    ) -> Result<Self> {
        let cascade = input.correlation_id().clone();
        let follower = Follower::with_trail(flock.runtime(), Trail::new(output_types));
        follower.read_past(input).await?;
        // After the artifacts, so that whatever this lacks has an event.
        let history = flock.runtime().store().history(&cascade).await?;
        follower.with_own_trail(|trail| trail.add_past(history.runs, history.expired, &history.withheld));

        let guard = CancelOnDrop::of_cascade(flock, Arc::new(follower), cascade.clone());
        Ok(Self { guard, cascade, owns_cascade: true, earlier_stops: 0 })
    }
}

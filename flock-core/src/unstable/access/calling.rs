//! One cascade as a function, for a caller.

use std::fmt;

use super::{Access, Submission};
use crate::data::types::TypeInfo;
use crate::flock::publish::PublishRequest;
use crate::flock::{Follower, OpenCall};
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, Error, Following, Result};

/// A call whose input has been published. To drop it before its end cancels its cascade.
#[must_use = "dropping a call cancels its cascade"]
pub struct StartedCall {
    access: Access,
    call: OpenCall,
    input: AnyArtifact,
}

impl Access {
    /// Begins a [`Flock::call`](crate::Flock::call) with JSON text as a value of this type, and returns once that is
    /// published. To drop the future cancels whatever it has begun. An id in the `submission` must be a new one.
    ///
    /// The events include those that the caller may not see.
    pub async fn call(
        &self,
        info: &'static TypeInfo,
        payload: &str,
        submission: Submission,
        output_types: &[&'static TypeInfo],
    ) -> Result<(StartedCall, Following)> {
        let PublishRequest { value, id, mut options } = self.publish_request(info, payload, submission).await?;
        let listener = Follower::new(self.flock.runtime());
        options.listener = Some(listener.key());
        let begun = OpenCall::begin(self.flock.clone(), vec![value], id, options, output_types.to_vec()).await;
        let (call, input) = self.redact_error(begun).await?;
        let events = listener.follow(input.clone()).await?;
        Ok((StartedCall { access: self.clone(), call, input }, events))
    }

    /// Takes up a call that was [left](StartedCall::leave), by the id of its input.
    ///
    /// The caller need not see that input, so **the id must prove that the call is the caller's**.
    pub async fn resume_call(
        &self,
        id: ArtifactId,
        output_types: &[&'static TypeInfo],
    ) -> Result<(StartedCall, Following)> {
        let stored = self.flock.query(Query::new().ids([&id]).on_own_board()).await?.pop();
        let input = stored.ok_or(Error::UnknownArtifact(id))?;
        let events = Follower::new(self.flock.runtime()).follow(input.clone()).await?;
        let call = OpenCall::resume(self.flock.clone(), &input, output_types.to_vec()).await?;
        Ok((StartedCall { access: self.clone(), call, input }, events))
    }
}

impl StartedCall {
    /// The published input, which has the id of the cascade.
    pub fn input(&self) -> &AnyArtifact {
        &self.input
    }

    /// Waits for the end, and gives the outputs that the caller may see by then: by the name of their type, and each
    /// type in the order of its branches.
    ///
    /// The errors are those of [`Flock::call`](crate::Flock::call). They are whole, so their text is not for a caller.
    pub async fn outputs(&mut self) -> Result<Vec<AnyArtifact>> {
        let Self { access, call, .. } = self;
        let mut outputs = access.redact_error(call.outputs().await).await?;
        if let Some(reader) = &mut access.reader {
            reader.now = access.flock.runtime().clock.now();
        }
        outputs.retain(|output| access.sees(output.visibility()));
        Ok(outputs)
    }

    /// Lets the cascade go on without the call.
    pub fn leave(self) {
        self.call.leave();
    }
}

impl fmt::Debug for StartedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StartedCall").field("input", &self.input).finish_non_exhaustive()
    }
}

//! One cascade as a function, for a caller.

use std::fmt;

use super::{Access, Submission};
use crate::data::types::TypeInfo;
use crate::flock::OpenCall;
use crate::flock::publish::PublishRequest;
use crate::{AnyArtifact, Error, Result};

/// A call whose input has been published. To drop it, or the future of its outputs, cancels its cascade.
#[must_use = "dropping a call cancels its cascade"]
pub struct StartedCall {
    access: Access,
    call: OpenCall,
    input: AnyArtifact,
}

impl Access {
    /// Begins a [`Flock::call`](crate::Flock::call) with JSON text as a value of this type, and returns once that is
    /// published. To drop the future cancels whatever it has begun.
    pub async fn call(
        &self,
        info: &'static TypeInfo,
        payload: &str,
        submission: Submission,
        output_types: &[&'static TypeInfo],
    ) -> Result<StartedCall> {
        if submission.id.is_some() {
            return Err(Error::Refused("the input of a call cannot have a chosen id".to_owned()));
        }
        let PublishRequest { value, options, .. } = self.publish_request(info, payload, submission).await?;
        let begun = OpenCall::begin(self.flock.clone(), vec![value], options, output_types.to_vec()).await;
        let (call, input) = self.redact_error(begun).await?;
        Ok(StartedCall { access: self.clone(), call, input })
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
    pub async fn outputs(self) -> Result<Vec<AnyArtifact>> {
        let Self { mut access, call, .. } = self;
        let mut outputs = access.redact_error(call.outputs().await).await?;
        if let Some(reader) = &mut access.reader {
            reader.now = access.flock.runtime().clock.now();
        }
        outputs.retain(|output| access.sees(output.visibility()));
        Ok(outputs)
    }
}

impl fmt::Debug for StartedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StartedCall").field("input", &self.input).finish_non_exhaustive()
    }
}

//! Runs one cascade as a function. This file has the public API.
//!
//! | File | Job |
//! |---|---|
//! | `followed` | Gives the events of a call while it goes on |
//! | `open` | Publishes the inputs, and cancels the cascade if the caller goes away |
//! | `ending` | Waits for the end, and makes the outputs or an error of it |
//! | `resume` | Leaves a call to go on by itself, and takes it up again |

mod ending;
mod followed;
mod open;
mod resume;

use std::fmt;

use futures_util::future::BoxFuture;

pub use self::followed::FollowedCall;
pub(crate) use self::open::OpenCall;
use super::publish::option_methods;
use super::{Flock, PublishOptions};
use crate::agent::trace::ParentSpan;
use crate::data::types::{TypeInfo, Value};
use crate::{AnyArtifact, ArtifactId, CorrelationId, FromOutputs, IntoInputs, Result, Visibility};

impl<W> Flock<W> {
    /// Publishes `input` when awaited, waits for all that follows from it, and gives its outputs.
    ///
    /// `input` is one of the workflow's inputs, or [several](IntoInputs) for one cascade. The result is one of its
    /// outputs, [an `Option` or a `Vec` of one, or a tuple of those](FromOutputs). The call goes on while a person is
    /// asked. **To drop the future cancels the cascade**, so `tokio::time::timeout` gives it a deadline.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let words: Words = flock.call(Text("to be or not".into())).await?;
    /// assert_eq!(words.0, 4);
    ///
    /// let failed = flock.call::<Words>(Text("".into())).await;
    /// assert!(matches!(failed, Err(flock::Error::RunsFailed(_))));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`publish`](Self::publish), and then the first of these that applies. An agent of this flock is
    /// [`Refused`](crate::Error::Refused), since it would keep its slot from the runs that it waits for.
    ///
    /// | Error | When |
    /// |---|---|
    /// | [`ShutDown`](crate::Error::ShutDown), [`Halted`](crate::Error::Halted) | The flock has ended before the call |
    /// | [`Cancelled`](crate::Error::Cancelled) | The cascade was cancelled, or one that a gate had paired it with |
    /// | [`RunsFailed`](crate::Error::RunsFailed) | A run has failed |
    /// | [`Withheld`](crate::Error::Withheld) | No consumer of an artifact may see it |
    /// | [`Expired`](crate::Error::Expired) | A gate has dropped an input |
    /// | [`Stuck`](crate::Error::Stuck) | A gate holds an input that only another publish could move |
    /// | [`OutputCount`](crate::Error::OutputCount) | An output is missing, or there are too many |
    #[doc(alias("invoke", "kickoff", "execute"))]
    pub fn call<Output: FromOutputs<W>>(&self, input: impl IntoInputs<W>) -> Call<Output> {
        let mut inputs = Vec::new();
        input.put_inputs(&mut inputs);
        let mut output_types = Vec::new();
        Output::list_output_types(&mut output_types);
        Call {
            flock: self.untyped(),
            inputs,
            options: PublishOptions::default(),
            output_types,
            from_outputs: Output::from_outputs,
        }
    }
}

/// A call that happens when it is awaited. Its options are those of the publish of each input.
///
/// With a [`correlation_id`](Self::correlation_id) or a [`reply_to`](Self::reply_to) it is one turn of that cascade,
/// and gives only what its own input has led to.
#[must_use = "nothing is published until this is awaited"]
pub struct Call<Output> {
    flock: Flock,
    inputs: Vec<Value>,
    options: PublishOptions,
    output_types: Vec<&'static TypeInfo>,
    from_outputs: fn(&[AnyArtifact]) -> Result<Output>,
}

impl<Output> Call<Output> {
    option_methods!();
}

impl<Output: 'static> IntoFuture for Call<Output> {
    type Output = Result<Output>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { flock, inputs, options, output_types, from_outputs } = self;
        Box::pin(async move {
            let (mut call, _) = OpenCall::begin(flock, inputs, None, options, output_types).await?;
            from_outputs(&call.outputs().await?)
        })
    }
}

impl<Output> fmt::Debug for Call<Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("inputs", &self.inputs).finish_non_exhaustive()
    }
}

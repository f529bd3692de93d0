//! The spans in the flock's trace file, and those that are under way.

pub(super) mod console;
pub(super) mod list;
pub(super) mod spans;
pub(super) mod stats;

use std::time::Duration;

use axum::http::StatusCode;
use flock_core::unstable::Access;
use flock_core::{BoxError, Error};
use flock_otel::unstable::{Period, Tokens, Traces};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::Semaphore;

use crate::refusal::Refusal;
use crate::wire::filter;

/// A read may scan the whole file, on a thread that stores need too.
static READERS: Semaphore = Semaphore::const_new(4);

fn recorded(caller: &Access) -> Result<Traces, Refusal> {
    let fix = "this flock records no traces: start it with FLOCK_AUTO_TRACE=true and FLOCK_TRACE_FILE=true";
    Traces::of(caller).ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, fix))
}

async fn blocking<T: Send + 'static>(read: impl FnOnce() -> Result<T, BoxError> + Send + 'static) -> Result<T, Error> {
    let permit = READERS.acquire().await;
    let task = tokio::task::spawn_blocking(move || (read(), drop(permit)).0);
    Ok(task.await.map_err(BoxError::from)??)
}

/// A `to` that has no fraction includes its whole second.
fn period(from: &Option<String>, to: &Option<String>) -> Result<Period, Refusal> {
    let (since, until) = filter::period(from, to)?;
    let has_fraction = to.as_ref().is_some_and(|to| to.contains(['.', ',']));
    Ok((since, until.map(|until| if has_fraction { until } else { until + Duration::from_micros(999_999) })))
}

/// Of the model calls that the caller may see. The tokens and the cost are those of the counted calls, and null if
/// there are none.
#[derive(Serialize, JsonSchema)]
struct TraceUsage {
    calls: u32,
    /// Those that were cut short, or whose provider gave no count.
    uncounted_calls: u32,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    /// Also null if a model has no price.
    cost: Option<f64>,
}

impl TraceUsage {
    /// `None` if there was no call.
    fn of(Tokens { counted_calls, uncounted_calls, unpriced_calls, input, output, cost }: Tokens) -> Option<Self> {
        let (calls, is_known) = (counted_calls + uncounted_calls, counted_calls > 0);
        (calls > 0).then_some(Self {
            calls,
            uncounted_calls,
            input_tokens: is_known.then_some(input),
            output_tokens: is_known.then_some(output),
            cost: (is_known && unpriced_calls == 0).then_some(cost),
        })
    }
}

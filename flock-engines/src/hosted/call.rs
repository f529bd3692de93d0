//! What every request goes through, whatever it asks: budgets, the limiter, a token, the timeout and retries.

use std::borrow::Cow;
use std::time::Duration;

use flock_core::{BoxError, Charge, EngineRequest};

use super::Hosted;
use super::bill::Bill;
use super::retry::Retries;
use crate::LlmError;
use crate::trace::CallTrace;

impl Hosted {
    /// `send` makes one try, with the model that it is given: only that one has the token, and can redact it. It
    /// tells the span of a success.
    pub(super) async fn call<'a, T, Sent>(
        &'a self,
        request: &EngineRequest,
        (input, output): (u64, u64),
        limit: Duration,
        describe: impl Fn(&CallTrace),
        send: impl Fn(Cow<'a, Self>, CallTrace) -> Sent,
    ) -> Result<T, BoxError>
    where
        Sent: Future<Output = (Result<T, LlmError>, Bill)>,
    {
        let mut retries = Retries::new(self.max_retries);
        loop {
            let mut call = request.reserve_call(&self.name, input, output).await?;
            let trace = CallTrace::of(&call);
            trace.conceal(self.settings.secrets());
            describe(&trace);
            let permit = self.limiter.admit(input + output).await;
            let authorized = self.with_token(limit).await.inspect_err(|error| trace.fail(error))?;
            trace.conceal(authorized.settings.secrets());
            call.charge(Charge::Unknown);
            let sent = tokio::time::timeout(limit, Box::pin(send(authorized, trace.clone())));
            let timed_out = |_| (Err(LlmError::Timeout { model: self.name.clone(), limit }), Bill::default());
            let (outcome, Bill { charge, details }) = sent.await.unwrap_or_else(timed_out);
            call.charge(charge);
            call.itemize(details);
            if let Err(error) = &outcome {
                trace.fail(error);
            }
            drop((call, trace));
            match charge {
                Charge::Tokens { input, output } => permit.count(input + output),
                Charge::Nothing => permit.count(0),
                _ => {}
            }
            let error = match outcome {
                Ok(reply) => {
                    permit.succeeded();
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let Some(pause) = retries.after(&error, permit) else { return Err(error.into()) };
            tracing::debug!(%error, ?pause, "the request will be sent again");
            tokio::time::sleep(pause).await;
        }
    }

    /// This model with a fresh token as its key, if it has a source of them.
    async fn with_token(&self, limit: Duration) -> Result<Cow<'_, Self>, LlmError> {
        const SOURCE: &str = "the `token_source`";
        let Some(source) = &self.token_source else { return Ok(Cow::Borrowed(self)) };
        let failed = |reason: String| LlmError::config(&self.name, format!("{SOURCE} {reason}"));
        let token = tokio::time::timeout(limit, source()).await.map_err(|_| failed(format!("took over {limit:?}")))?;
        let token = token.map_err(|error| failed(format!("failed: {}", self.quote(&error.to_string()))))?;
        let settings =
            self.settings.clone().with_key(&token, SOURCE).map_err(|it| failed(format!("gave a token that {it}")))?;
        Ok(Cow::Owned(Self { settings, ..self.clone() }))
    }
}

//! How an engine accounts for one request to a model.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::meter::Reservation;
use crate::agent::engine::OnModelCall;
use crate::agent::trace::OpenSpan;
use crate::{Ctx, EngineRequest, Error, Price, Result, TokenDetails, Usage};

/// What one request to a model used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Charge {
    /// The request was not sent, or the provider rejected it.
    Nothing,
    /// The model may have worked on the request, but there is no token count. Budgets are charged the estimate.
    Unknown,
    /// The provider's count.
    Tokens {
        /// What the model read, cached or not.
        input: u64,
        /// What the model wrote, its reasoning included.
        output: u64,
    },
}

/// One request to a model, for which the budgets have room. Its last [`charge`](Self::charge) is counted when it is
/// dropped, so a run that is cancelled or times out still pays.
#[must_use]
pub struct ModelCall {
    ctx: Ctx,
    model: String,
    price: Option<Price>,
    /// The expected input and output tokens.
    estimate: (u64, u64),
    charge: Charge,
    details: TokenDetails,
    reservations: Vec<Reservation>,
    on_model_call: Option<OnModelCall>,
    span: Option<OpenSpan>,
    /// Whether the store has the estimate, which stays if the process dies during the call.
    is_written_ahead: bool,
}

/// The span of a call, if tracing is on, for the engine to say what was asked and answered.
pub fn span_of(call: &ModelCall) -> Option<OpenSpan> {
    call.span.clone()
}

impl EngineRequest {
    /// Waits until the budgets have room for a request to `model` of about this many tokens. An engine that calls a
    /// model does this before each request.
    ///
    /// # Errors
    ///
    /// - [`Error::Budget`] if the flock's or the cascade's budget is used up.
    /// - [`Error::Misconfigured`] if a budget limits cost, and the builder has no [`price`](crate::FlockBuilder::price)
    ///   for `model`.
    pub async fn reserve_call(&self, model: &str, input_tokens: u64, output_tokens: u64) -> Result<ModelCall> {
        let ctx = self.ctx();
        let budgets = &ctx.services.resources.budgets;
        if let Some(problem) = budgets.missing_price_message(model) {
            return Err(Error::Misconfigured(problem));
        }
        let price = budgets.prices.get(model).copied();
        let estimate = Usage::estimated(input_tokens, output_tokens, price);
        let mut reservations = Vec::new();
        for meter in ctx.meters() {
            let mut reserved = meter.reserve(estimate).await;
            if reserved.is_err() && ctx.services.stores_flock_budget() {
                // Another process may have reset the budget, which a commit finds out.
                ctx.services.commit_flock_budget().await;
                reserved = meter.reserve(estimate).await;
            }
            if let Err(exceeded) = &reserved {
                ctx.run.totals().exceeded = Some(exceeded.clone());
            }
            reservations.push(reserved?);
        }
        let span = OpenSpan::model(ctx, model);
        let is_limited = budgets.flock.limits_calls() || budgets.cascade.limits_calls();
        let is_written_ahead = is_limited && ctx.services.store().durable().is_some();
        let call = ModelCall {
            ctx: ctx.clone(),
            model: model.into(),
            price,
            estimate: (input_tokens, output_tokens),
            charge: Charge::Nothing,
            details: TokenDetails::default(),
            reservations,
            on_model_call: self.on_model_call.clone(),
            span,
            is_written_ahead,
        };
        if is_written_ahead {
            ctx.commit_estimate(estimate).await;
        }
        Ok(call)
    }
}

impl ModelCall {
    /// Says what is known so far: [`Charge::Unknown`] before sending, and the outcome afterwards.
    pub fn charge(&mut self, charge: Charge) {
        self.charge = charge;
    }

    /// Says which parts of a [`Charge::Tokens`] were cached, or spent on reasoning.
    pub fn itemize(&mut self, details: TokenDetails) {
        self.details = details;
    }
}

impl Drop for ModelCall {
    fn drop(&mut self) {
        let usage = match self.charge {
            Charge::Nothing => Usage::default(),
            Charge::Unknown => Usage::estimated(self.estimate.0, self.estimate.1, self.price),
            Charge::Tokens { input, output } => Usage::counted(input, output, self.details, self.price),
        };
        if let Some(span) = &self.span {
            span.end_model(self.charge, usage);
        }
        self.ctx.run.totals().usage += usage;
        for reservation in self.reservations.drain(..) {
            reservation.end(usage);
        }
        if self.is_written_ahead {
            self.ctx.remove_estimate(Usage::estimated(self.estimate.0, self.estimate.1, self.price));
        }
        let has_used_any = self.charge != Charge::Nothing;
        if has_used_any || self.is_written_ahead {
            drop(self.ctx.commit_usage());
        }
        if let Some(on_model_call) = self.on_model_call.as_ref().filter(|_| has_used_any) {
            on_model_call(&self.model, self.estimate, self.charge, self.details);
        }
    }
}

impl fmt::Debug for ModelCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelCall").field("model", &self.model).field("charge", &self.charge).finish_non_exhaustive()
    }
}

//! Counts what runs use, and stops them at a limit.
//!
//! A `meter` counts the usage of one cascade or of the whole flock. Each model `call` reserves its estimate in the
//! meters beforehand, and is charged its actual usage afterwards. A durable store has both at once: in the run's
//! journal, and in the flock's total.

mod call;
mod meter;

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::{BoxFuture, FutureExt, ready};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub use self::call::{Charge, ModelCall, span_of};
pub(crate) use self::meter::Meter;
#[cfg(feature = "cluster")]
pub(crate) use self::meter::UnsavedUse;
use super::services::Services;
use crate::base::clock::Time;
use crate::store::{Change, ChangeKind};
use crate::{BudgetExceeded, CorrelationId, Ctx, Price, Result, Usage, WorkflowError};

/// Limits on what a cascade or a whole flock may use. Going over fails a run with
/// [`FailureKind::Budget`](crate::FailureKind::Budget), which is not retried.
///
/// A model call waits while those in flight may use up the rest, and is refused once it is used up. So tokens and
/// cost go over by about one call at most.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Budget {
    runs: Option<u64>,
    tokens: Option<u64>,
    cost: Option<f64>,
    time: Option<Duration>,
}

impl Budget {
    /// Whether it limits what model calls use.
    fn limits_calls(&self) -> bool {
        self.tokens.is_some() || self.cost.is_some()
    }

    /// A budget without limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the number of runs. Retries do not count.
    pub fn runs(self, runs: u64) -> Self {
        Self { runs: Some(runs), ..self }
    }

    /// Limits the tokens that models read and write.
    pub fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Limits the cost. Every model then needs a [`price`](crate::FlockBuilder::price).
    pub fn cost(self, cost: f64) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// Limits the time since a cascade's first run began, or since the flock was built. It also ends running agents.
    pub fn time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }
}

/// The budgets and model prices that the builder was given.
#[derive(Clone, Default)]
pub(crate) struct Budgets {
    pub(crate) flock: Budget,
    pub(crate) cascade: Budget,
    pub(crate) prices: HashMap<String, Price>,
}

impl Budgets {
    pub(crate) fn limits_anything(&self) -> bool {
        self.flock != Budget::new() || self.limits_cascades()
    }

    pub(crate) fn limits_cascades(&self) -> bool {
        self.cascade != Budget::new()
    }

    /// The error message if a budget limits cost and `model` has no price.
    pub(crate) fn missing_price_message(&self, model: &str) -> Option<String> {
        let is_needed = self.flock.cost.is_some() || self.cascade.cost.is_some();
        (is_needed && !self.prices.contains_key(model)).then(|| {
            format!("a budget limits cost, and `{model}` has no price: give the builder `.price({model:?}, ..)`")
        })
    }

    /// One error message for each invalid cost limit or price.
    pub(crate) fn problems(&self) -> impl Iterator<Item = String> {
        let costs = self.flock.cost.into_iter().chain(self.cascade.cost);
        let costs = costs.filter(|cost| cost.is_nan() || *cost < 0.0);
        let prices = self.prices.iter().filter(|(_, price)| !price.is_valid());
        (costs.map(|cost| format!("a budget's cost is {cost}: give a number that is not negative")))
            .chain(prices.map(|(model, _)| format!("the price of `{model}` must be finite, and not negative")))
    }
}

/// The flock's meter, and those of the cascades that have work in flight.
pub(crate) struct Meters {
    pub(crate) flock: Arc<Meter>,
    cascades: Mutex<HashMap<CorrelationId, Arc<OnceCell<Arc<Meter>>>>>,
    /// A sandbox meters every cascade until its usage is taken, since a run that is invoked, cancelled or left waiting
    /// has no record to say what it used.
    is_sandbox: bool,
}

impl Meters {
    pub(crate) fn new(budget: Budget, now: Time) -> Self {
        let flock = Arc::new(Meter::new(budget, None, now, 0, Usage::default()));
        Self { flock, cascades: Mutex::default(), is_sandbox: false }
    }

    pub(crate) fn for_sandbox(&self) -> Self {
        Self { flock: self.flock.clone(), cascades: Mutex::default(), is_sandbox: true }
    }

    /// What a cascade of a sandbox has used. This drops its meter.
    pub(crate) fn take_usage(&self, cascade: &CorrelationId) -> Usage {
        let meter = self.cascades.lock().remove(cascade);
        meter.and_then(|meter| Some(meter.get()?.spent())).unwrap_or_default()
    }

    /// Drops a cascade's meter. Its next run rebuilds the meter from the store's tally.
    pub(crate) fn forget(&self, cascade: &CorrelationId) {
        if !self.is_sandbox {
            self.cascades.lock().remove(cascade);
        }
    }

    /// The meter of the run's outermost cascade, restored from the store on first use. An invoked run's meter is not cached.
    async fn of_cascade(&self, ctx: &Ctx) -> Result<Arc<Meter>> {
        let id = ctx.run.lineage.outermost();
        let budget = ctx.services.resources.budgets.cascade;
        let now = ctx.services.clock.now();
        let cell = if ctx.run.is_invoked() && !self.is_sandbox {
            Arc::default()
        } else {
            self.cascades.lock().entry(id.clone()).or_default().clone()
        };
        let restore = || async {
            // In this order, a run that ends meanwhile in another process is not missed.
            let mut spent = ctx.services.journals.unfinished_spending(id).await?;
            spent.add_all(ctx.services.store().tally(id, |tally| tally.spending).await?);
            let started_at = spent.started_at.unwrap_or(now);
            Ok(Arc::new(Meter::new(budget, Some(id.clone()), started_at, spent.runs, spent.usage)))
        };
        cell.get_or_try_init(restore).await.cloned()
    }
}

/// Counts a run against the budgets, or fails if one is used up.
///
/// Under a time limit, returns the time left and the error to report when it runs out.
pub(crate) async fn admit_run(ctx: &Ctx) -> Result<Option<(Duration, BudgetExceeded)>> {
    if ctx.services.resources.budgets.limits_cascades() || ctx.services.is_sandbox() {
        _ = ctx.run.extras().meter.set(ctx.services.meters.of_cascade(ctx).await?);
    }
    // Error handlers are exempt, or no agent could ever report that a budget ran out.
    if ctx.handles_error() {
        return Ok(None);
    }
    let now = ctx.services.clock.now();
    let left = ctx.meters().filter_map(|meter| meter.time_left(now)).min_by_key(|(left, _)| *left);
    if let Some((Duration::ZERO, exceeded)) = left {
        return Err(exceeded.into());
    }
    // A run that has a journal was counted when it first executed.
    if ctx.attempt == 1 && ctx.journal().spending().is_none() {
        let counted = ctx.meters().try_for_each(|meter| meter.count_run());
        if ctx.services.resources.budgets.flock.runs.is_some() {
            drop(ctx.services.commit_flock_budget());
        }
        counted?;
    }
    Ok(left)
}

impl Services {
    /// Whether the store keeps what the flock has used of its own budget.
    pub(crate) fn stores_flock_budget(&self) -> bool {
        let budget = &self.resources.budgets.flock;
        (budget.limits_calls() || budget.runs.is_some()) && self.store().durable().is_some()
    }

    /// Queues a commit, to which the driver adds what the flock has used. The future waits for it, and may be dropped.
    pub(crate) fn commit_flock_budget(&self) -> BoxFuture<'static, ()> {
        if let Some(flock) = &self.resources.sandbox_of {
            return flock.commit_flock_budget();
        }
        if !self.stores_flock_budget() {
            return ready(()).boxed();
        }
        self.journals.commit(Change::without_artifacts(ChangeKind::Bookkeeping, Vec::new())).map(drop).boxed()
    }
}

impl Ctx {
    /// Whether the run has consumed a `WorkflowError`, or works for one that has.
    pub(crate) fn handles_error(&self) -> bool {
        self.inputs().iter().any(|input| input.payload().is::<WorkflowError>())
            || self.run.lineage.extras.call.as_ref().is_some_and(|call| call.handles_error)
    }

    /// The meters that this run is charged to: its cascade's, if any, and then the flock's.
    fn meters(&self) -> impl Iterator<Item = &Arc<Meter>> {
        self.run.extras().meter.get().into_iter().chain([&self.services.meters.flock])
    }
}

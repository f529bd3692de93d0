//! The workflow: a model routes each ticket to a team, and copies its facts out of it.

use flock::prelude::*;

use super::facts::{Clerk, Facts};

pub(crate) const MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";

#[flock_type]
pub(crate) struct Ticket {
    pub(crate) text: String,
}

/// Which team should handle this support ticket?
#[decision]
pub(crate) enum Route {
    /// Charges, invoices, payments and refunds.
    Billing,
    /// Bugs, errors and crashes in the app or on the site.
    Tech,
    /// Deliveries, tracking, and lost or damaged parcels.
    Shipping,
    /// Signing in, passwords, profiles and users.
    Account,
}

#[flock_type]
pub(crate) struct Assignment {
    /// What the model made of the ticket.
    pub(crate) reason: String,
}

// `benches/quality` has fitted this threshold, and has chosen the examples in `triage.json`.
#[agent(consumes(Ticket), decides(Route, threshold = 0.65))]
pub(crate) struct Triage;

#[agent(consumes(Ticket, when(Route::Billing)), publishes(Assignment))]
async fn accounting(_: &Ticket, ctx: Ctx) -> flock::Result<Assignment> {
    assign(&ctx)
}

#[agent(consumes(Ticket, when(Route::Tech | Route::Account)), publishes(Assignment))]
async fn helpdesk(_: &Ticket, ctx: Ctx) -> flock::Result<Assignment> {
    assign(&ctx)
}

#[agent(consumes(Ticket, when(Route::Shipping)), publishes(Assignment))]
async fn warehouse(_: &Ticket, ctx: Ctx) -> flock::Result<Assignment> {
    assign(&ctx)
}

#[agent(consumes(Ticket, when(Route::UNSURE)), publishes(Assignment))]
async fn supervisor(_: &Ticket, ctx: Ctx) -> flock::Result<Assignment> {
    assign(&ctx)
}

fn assign(ctx: &Ctx) -> flock::Result<Assignment> {
    Ok(Assignment { reason: (*ctx.decision::<Route>()?).to_string() })
}

#[workflow(
    inputs(Ticket),
    agents(Clerk, Triage, accounting, helpdesk, warehouse, supervisor),
    outputs(Assignment, Facts)
)]
pub(crate) struct SupportDesk;

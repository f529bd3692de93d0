use flock::prelude::*;
use flock_ui_library::Summarizing;

#[flock_type]
struct Ticket;

#[flock_type]
struct Reply;

#[agent(consumes(Ticket), publishes(Reply), tools(Summarizing), per_tenant)]
struct Assistant;

#[workflow(inputs(Ticket = Tenant("acme")), agents(Assistant), outputs(Reply))]
struct Desk;

fn main() {}

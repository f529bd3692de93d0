use flock::prelude::*;

#[flock_type]
struct Ticket;

#[decision]
struct Urgent;

#[agent(consumes(Ticket), decides(Urgent, threshold = 0.8, escalate = true))]
struct Desk;

fn main() {}

use flock::prelude::*;

#[flock_type]
struct Ticket {
    text: String,
}

#[flock_type]
struct Triage {
    quote: String,
}

fn examples() -> Vec<(Ticket, Triage)> {
    Vec::new()
}

#[agent(consumes(Ticket), publishes(Triage), examples = examples)]
async fn sorter(ticket: Ticket) -> Triage {
    Triage { quote: ticket.text }
}

fn main() {}

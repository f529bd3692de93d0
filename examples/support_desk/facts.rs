//! The agent that copies the facts out of a ticket. A check holds each to the ticket's own words.

use flock::prelude::*;

use super::desk::{MODEL, Ticket};

#[flock_type]
pub(crate) struct Facts {
    /// What is wrong, or what is asked about.
    #[flock(length(min = 1, max = 200))]
    pub(crate) problem: String,
    /// What the customer wants done.
    #[flock(length(min = 1, max = 200))]
    pub(crate) request: Option<String>,
    /// The order number.
    #[flock(length(min = 1, max = 30))]
    pub(crate) order: Option<String>,
    /// A sum of money.
    #[flock(length(min = 1, max = 30))]
    pub(crate) amount: Option<String>,
}

impl Facts {
    /// Those that the ticket has, each with the name of its field.
    pub(crate) fn quotations(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { problem, request, order, amount } = self;
        let optional = [("request", request), ("order", order), ("amount", amount)];
        let given = optional.into_iter().filter_map(|(name, quotation)| Some((name, quotation.as_deref()?)));
        [("problem", problem.as_str())].into_iter().chain(given)
    }
}

/// Copies the facts out of a support ticket, word for word.
#[agent(consumes(Ticket), publishes(Facts, check = is_quoted), examples = copied_facts)]
pub(crate) struct Clerk;

/// A small model that has not mended its quotation when it is first told seldom does later.
pub(crate) fn model() -> Llm {
    Llm::new(MODEL).max_reasks(1)
}

fn is_quoted(facts: &Facts, ticket: &Ticket) -> Result<(), String> {
    match facts.quotations().find(|(_, quotation)| find(ticket, quotation).is_none()) {
        Some((name, _)) => Err(format!("`{name}` is not in the ticket; copy its words exactly")),
        None => Ok(()),
    }
}

/// The ticket's own words for a quotation, which may have got a capital letter or a full stop on the way.
pub(crate) fn find<'a>(ticket: &'a Ticket, quotation: &str) -> Option<&'a str> {
    let words = quotation.trim().trim_end_matches('.').to_ascii_lowercase();
    let start = ticket.text.to_ascii_lowercase().find(&words).filter(|_| !words.is_empty())?;
    Some(&ticket.text[start..start + words.len()])
}

fn copied_facts() -> [(Ticket, Facts); 3] {
    let pair = |text: &str, problem: &str, others: [Option<&str>; 3]| {
        let [request, order, amount] = others.map(|quotation| quotation.map(str::to_owned));
        (Ticket { text: text.to_owned() }, Facts { problem: problem.to_owned(), request, order, amount })
    };
    [
        pair(
            "Hello, order 4471 came on Monday and the lid is cracked. Please send a new one. Thanks",
            "the lid is cracked",
            [Some("send a new one"), Some("4471"), None],
        ),
        pair(
            "You took $18 from me twice! This is not ok. Can I have it back?",
            "You took $18 from me twice",
            [Some("Can I have it back?"), None, Some("$18")],
        ),
        pair(
            "i was a happy customer for years but now i cant open my wish list, very annoying",
            "i cant open my wish list",
            [None, None, None],
        ),
    ]
}

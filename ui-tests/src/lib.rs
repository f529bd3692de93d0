//! A library that uses every option under strict lints, none of which generated code may raise.
#![deny(warnings, missing_docs, missing_debug_implementations, rust_2018_idioms, unused_qualifications, unused_results)]
#![deny(clippy::pedantic)]
#![forbid(unsafe_code)]

use flock::prelude::*;

/// What a customer wants.
#[flock_type(name = "shop.Order")]
#[derive(PartialEq)]
pub struct Order {
    /// Pairs it with its payment.
    #[flock(range(min = 1))]
    pub id: u64,
    /// What is ordered.
    #[flock(length(min = 1, max = 80), pattern = "^[a-z]", validate = in_stock)]
    pub item: String,
}

fn in_stock(item: &str) -> Result<(), &'static str> {
    if item == "unicorn" { Err("is out of stock") } else { Ok(()) }
}

/// How an order was paid.
#[flock_type]
#[serde(rename_all = "snake_case")]
pub struct Payment {
    /// The order.
    pub id: u64,
    /// The means.
    pub means: Means,
}

/// A way to pay.
#[flock_type]
pub enum Means {
    /// Notes and coins.
    Cash,
    /// The last digits of a card.
    Card(#[flock(length(min = 4, max = 4))] String),
}

/// One of the boxes of an order.
#[flock_type]
pub struct Parcel(pub u64);

/// How many parcels left together.
#[flock_type]
pub struct Van(pub usize);

/// Kept from other crates, though a public agent publishes it.
#[flock_type]
struct Note;

/// Packs each paid order into two parcels.
#[agent(
    consumes(Order, Payment, join(by = id, within = "1h"), where = |order: &Order| order.id > 0, from(external)),
    publishes(Parcel, fan_out = 1..=2, where = |parcel| parcel.0 > 0, tags("packed"), topic = "shop.packed"),
    visibility = Private(driver),
    best_of(2, score = Vec::len),
    retries = 1,
    timeout = "30s",
    max_concurrency = 4,
)]
pub async fn packer(order: &Order, payment: Artifact<Payment>) -> Vec<Parcel> {
    vec![Parcel(order.id), Parcel(payment.id)]
}

/// Loads a van.
#[agent(
    consumes(Parcel, batch(size = 2, timeout = "1m"), tags("packed")),
    publishes(Van, visibility = Public),
    labels("road"),
    per_tenant
)]
pub async fn driver(parcels: Vec<Parcel>) -> Van {
    Van(parcels.len())
}

/// Take a note.
#[agent(name = "notary", consumes(Van), consumes(Order, all(Payment, partial)), publishes(Note), engine = take_note)]
#[derive(Debug)]
pub struct Clerk;

async fn take_note(_request: EngineRequest) -> flock::Result<EngineReply> {
    Ok(EngineReply::new().with(Note))
}

#[agent(consumes(Note))]
async fn archive(_: Note) {}

/// From an order to a van.
#[workflow(inputs(Order, Payment), agents(packer, driver), outputs(Van))]
#[derive(Debug)]
pub struct Shop;

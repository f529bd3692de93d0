//! The workflow of this example and of `crash_safe`. It knows nothing of where it runs.

use std::time::Duration;

use flock::prelude::*;

#[flock_type]
pub(crate) struct Order {
    number: u64,
    quantities: Vec<u64>,
}

#[flock_type]
pub(crate) struct Payment {
    pub(crate) number: u64,
}

#[flock_type]
struct Line(u64);

#[flock_type]
struct Price(u64);

#[flock_type]
pub(crate) struct Invoice {
    number: u64,
    total: u64,
}

#[flock_type]
pub(crate) struct Booking(Vec<u64>);

/// Stands for a call to another service, which would get the run's id as its idempotency key.
async fn call_out(ctx: &Ctx) {
    println!("running {} {}", ctx.agent(), ctx.run_id());
    tokio::time::sleep(Duration::from_millis(2)).await;
}

#[agent(consumes(Order), publishes(Line, fan_out = 0..))]
async fn split(order: Order) -> Vec<Line> {
    order.quantities.into_iter().map(Line).collect()
}

#[agent(consumes(Line), publishes(Price))]
async fn price(line: &Line, ctx: Ctx) -> Price {
    call_out(&ctx).await;
    Price(line.0 * 7)
}

#[agent(consumes(Order, all(Price)), publishes(Invoice))]
async fn bill(order: &Order, prices: Vec<Price>, ctx: Ctx) -> Invoice {
    call_out(&ctx).await;
    Invoice { number: order.number, total: prices.iter().map(|price| price.0).sum() }
}

#[agent(consumes(Invoice, Payment, join(by = number), batch(size = 5)), publishes(Booking))]
async fn book(invoices: Vec<Invoice>, _payments: Vec<Payment>, ctx: Ctx) -> Booking {
    call_out(&ctx).await;
    Booking(invoices.iter().map(|invoice| invoice.number).collect())
}

#[workflow(inputs(Order, Payment), agents(split, price, bill, book), outputs(Booking))]
pub(crate) struct Shop;

impl Order {
    pub(crate) fn sample(number: u64) -> Self {
        Self { number, quantities: (0..number % 4).map(|line| number + line).collect() }
    }
}

/// Panics unless each of the first `count` samples has one right invoice, and is booked once.
pub(crate) fn check(count: u64, invoices: &[Artifact<Invoice>], bookings: &[Artifact<Booking>]) {
    let mut invoices: Vec<_> = invoices.iter().map(|it| (it.number, it.total)).collect();
    let mut booked: Vec<_> = bookings.iter().flat_map(|it| it.0.clone()).collect();
    invoices.sort_unstable();
    booked.sort_unstable();
    assert_eq!(invoices, Vec::from_iter((0..count).map(|n| (n, 7 * Order::sample(n).quantities.iter().sum::<u64>()))));
    assert_eq!(booked, Vec::from_iter(0..count));
}

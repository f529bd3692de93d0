//! Kill this at any moment and start it again: every order gets exactly one right invoice, and is booked once.
//!
//! ```text
//! cargo build --features sqlite --example crash_safe
//! until timeout -s KILL 0.$((RANDOM % 5 + 1)) target/debug/examples/crash_safe orders.db 200; do :; done
//! ```
//!
//! With the `postgres` feature it also takes a `postgres://` URL. A second process then stands by for the first.

use std::time::Duration;

use flock::BoxError;
use flock::prelude::*;

#[flock_type]
struct Order {
    number: u64,
    quantities: Vec<u64>,
}

#[flock_type]
struct Payment {
    number: u64,
}

#[flock_type]
struct Line(u64);

#[flock_type]
struct Price(u64);

#[flock_type]
struct Invoice {
    number: u64,
    total: u64,
}

#[flock_type]
struct Booking(Vec<u64>);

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
struct Shop;

fn order(number: u64) -> Order {
    Order { number, quantities: (0..number % 4).map(|line| number + line).collect() }
}

#[tokio::main]
async fn main() -> flock::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let place = arguments.next().unwrap_or("orders.db".to_owned());
    let count: u64 = arguments.next().map_or(Ok(200), |count| count.parse()).map_err(BoxError::from)?;
    let builder = match place.split_once("://") {
        #[cfg(feature = "postgres")]
        Some(_) => Shop::builder().store(flock::stores::Postgres::connect(&place).await?.standby(true)),
        _ => Shop::builder().store(flock::stores::Sqlite::open(&place).await?),
    };
    let flock = builder.build().await?;

    // The last order may be there without its payment. With an id, publishing it again changes nothing.
    let paid = flock.get_by_type::<Payment>().await?.len() as u64;
    for number in paid..count {
        flock.publish(order(number)).id(format!("order-{number}")).await?;
        flock.publish(Payment { number }).id(format!("payment-{number}")).await?;
        println!("accepted {number}");
    }
    let report = flock.shutdown().await?;

    let mut invoices: Vec<_> = flock.get_by_type::<Invoice>().await?.iter().map(|it| (it.number, it.total)).collect();
    let mut booked: Vec<_> = flock.get_by_type::<Booking>().await?.iter().flat_map(|it| it.0.clone()).collect();
    invoices.sort_unstable();
    booked.sort_unstable();
    assert_eq!(invoices, Vec::from_iter((0..count).map(|n| (n, 7 * order(n).quantities.iter().sum::<u64>()))));
    assert_eq!(booked, Vec::from_iter(0..count));
    println!("{count} orders, each with one right invoice and booked once; {report}");
    Ok(())
}

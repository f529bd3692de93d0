//! One workflow on several machines. Kill any process, Temporal's server too, and start it again: every order still
//! gets exactly one right invoice, and is booked once.
//!
//! ```text
//! temporal server start-dev --db-filename temporal.db &
//! export DATABASE_URL=postgres://user@localhost/flock
//! cargo run --features temporal --example distributed -- worker &
//! cargo run --features temporal --example distributed -- worker &
//! cargo run --features temporal --example distributed -- publish 200
//! ```

mod shop;

use flock::BoxError;
use flock::prelude::*;
use flock::stores::Postgres;
use flock::temporal::Temporal;

use self::shop::{Booking, Invoice, Order, Payment, Shop};

#[tokio::main]
async fn main() -> flock::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let url = std::env::var("DATABASE_URL").map_err(|_| BoxError::from("set DATABASE_URL to a postgres:// URL"))?;
    let builder = Shop::builder().store(Postgres::connect(&url).await?).max_concurrency(8);
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["worker"] => {
            let flock = builder.temporal(Temporal::new("shop")).build().await?;
            println!("working");
            tokio::signal::ctrl_c().await?;
            flock.shutdown().await?;
            Ok(())
        }
        ["publish", count] => {
            let flock = builder.temporal(Temporal::new("shop").client_only()).build().await?;
            publish(&flock, count.parse().map_err(BoxError::from)?).await
        }
        _ => Err(BoxError::from("say `worker`, or `publish` and a number of orders").into()),
    }
}

async fn publish(flock: &Flock<Shop>, count: u64) -> flock::Result<()> {
    // With an id, publishing an order again after a crash changes nothing.
    for number in 0..count {
        flock.publish(Order::sample(number)).id(format!("order-{number}")).await?;
        flock.publish(Payment { number }).id(format!("payment-{number}")).await?;
        println!("accepted {number}");
    }
    let report = flock.drain().await?;
    let (invoices, bookings) = (flock.get_by_type::<Invoice>().await?, flock.get_by_type::<Booking>().await?);
    shop::check(count, &invoices, &bookings);
    println!("{count} orders, each with one right invoice and booked once; {report}");
    Ok(())
}

//! Kill this at any moment and start it again: every order gets exactly one right invoice, and is booked once.
//!
//! ```text
//! cargo build --features sqlite --example crash_safe
//! until timeout -s KILL 0.$((RANDOM % 5 + 1)) target/debug/examples/crash_safe orders.db 200; do :; done
//! ```
//!
//! With the `postgres` feature it also takes a `postgres://` URL. A second process then stands by for the first.
//! With the `server` feature it posts every artifact to `WEBHOOK_URL`, if that is set.

#[path = "distributed/shop.rs"]
mod shop;

use flock::BoxError;

use self::shop::{Booking, Invoice, Order, Payment, Shop};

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
    #[cfg(feature = "server")]
    let builder = match std::env::var("WEBHOOK_URL") {
        Ok(url) => builder.component(flock::server::Webhook::new(&url)?),
        Err(_) => builder,
    };
    let flock = builder.build().await?;

    // The last order may be there without its payment. With an id, publishing it again changes nothing.
    let paid = flock.get_by_type::<Payment>().await?.len() as u64;
    for number in paid..count {
        flock.publish(Order::sample(number)).id(format!("order-{number}")).await?;
        flock.publish(Payment { number }).id(format!("payment-{number}")).await?;
        println!("accepted {number}");
    }
    let report = flock.shutdown().await?;

    shop::check(count, &flock.get_by_type::<Invoice>().await?, &flock.get_by_type::<Booking>().await?);
    println!("{count} orders, each with one right invoice and booked once; {report}");
    Ok(())
}

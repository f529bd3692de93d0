//! One run for many inputs: a batch fires when it is full or its timeout has passed, and `drain` flushes the rest.
//!
//! With `fan_out = each`, every input gets an output of its own, which goes back to that input's cascade. Any other
//! output is about the whole batch.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Reading {
    litres: u32,
}

#[flock_type]
struct Price {
    cents: u32,
}

#[flock_type]
struct Upload {
    readings: usize,
}

#[flock_type]
struct Bill {
    litres: u32,
    cents: u32,
}

#[agent(consumes(Reading, batch(size = 4, timeout = "5m")), publishes(Price, fan_out = each), publishes(Upload))]
async fn uploader(readings: Vec<Reading>) -> (Vec<Price>, Upload) {
    let prices = readings.iter().map(|reading| Price { cents: 3 * reading.litres }).collect();
    (prices, Upload { readings: readings.len() })
}

#[agent(consumes(Reading, Price), publishes(Bill))]
async fn biller(reading: &Reading, price: &Price) -> Bill {
    Bill { litres: reading.litres, cents: price.cents }
}

#[workflow(inputs(Reading), agents(uploader, biller), outputs(Upload, Bill))]
struct Meter;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Meter::builder().component(Console::new()).build().await?;
    flock.publish_many((1..=10).map(|litres| Reading { litres })).await?;

    let report = flock.run_until_idle().await?;
    for waiting in report.waiting() {
        println!("{waiting}");
    }
    assert_eq!(flock.get_by_type::<Bill>().await?.len(), 8);

    assert!(flock.drain().await?.waiting().is_empty());
    let mut uploads: Vec<_> = flock.get_by_type::<Upload>().await?.iter().map(|it| it.readings).collect();
    uploads.sort();
    assert_eq!(uploads, [2, 4, 4]);

    let bills = flock.get_by_type::<Bill>().await?;
    assert_eq!(bills.len(), 10);
    for bill in &bills {
        println!("{} litres cost {} cents", bill.litres, bill.cents);
        assert_eq!(bill.cents, 3 * bill.litres);
    }
    Ok(())
}

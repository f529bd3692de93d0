//! One run for many inputs: a batch fires when it is full or its timeout has passed, and `drain` flushes the rest.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Reading {
    litres: u32,
}

#[flock_type]
struct Upload {
    readings: usize,
    litres: u32,
}

#[agent(consumes(Reading, batch(size = 4, timeout = "5m")), publishes(Upload))]
async fn uploader(readings: Vec<Reading>) -> Upload {
    Upload { readings: readings.len(), litres: readings.iter().map(|reading| reading.litres).sum() }
}

#[workflow(inputs(Reading), agents(uploader), outputs(Upload))]
struct Meter;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Meter::builder().component(Console::new()).build().await?;
    flock.publish_many((1..=10).map(|litres| Reading { litres })).await?;

    let report = flock.run_until_idle().await?;
    println!("{}", report.waiting()[0]);
    assert_eq!(flock.get_by_type::<Upload>().await?.len(), 2);

    assert!(flock.drain().await?.waiting().is_empty());
    let mut uploads: Vec<_> = flock.get_by_type::<Upload>().await?.iter().map(|it| (it.readings, it.litres)).collect();
    uploads.sort();
    for (readings, litres) in &uploads {
        println!("uploaded {readings} readings, {litres} litres");
    }
    assert_eq!(uploads, [(2, 19), (4, 10), (4, 26)]);
    Ok(())
}

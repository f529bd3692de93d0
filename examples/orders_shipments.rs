//! Two streams that arrive apart and in any order, paired on a key by `join`.
//!
//! A half without a partner shows in the report, first as waiting and after 24 hours as expired.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Order {
    order_id: u32,
    item: String,
}

#[flock_type]
struct Shipment {
    order_id: u32,
    carrier: String,
}

#[flock_type]
struct Notice {
    text: String,
}

#[agent(consumes(Order, Shipment, join(by = order_id, within = "24h")), publishes(Notice))]
async fn notifier(order: &Order, shipment: &Shipment) -> Notice {
    Notice { text: format!("order {}: the {} comes by {}", order.order_id, order.item, shipment.carrier) }
}

#[workflow(inputs(Order, Shipment), agents(notifier), outputs(Notice))]
struct Shop;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Shop::builder().component(Console::new()).build().await?;
    flock.publish(Shipment { order_id: 3, carrier: "bicycle".into() }).await?;
    flock.publish(Order { order_id: 1, item: "kettle".into() }).await?;
    let unshipped = flock.publish(Order { order_id: 2, item: "piano".into() }).await?;
    flock.publish(Order { order_id: 3, item: "lamp".into() }).await?;
    flock.publish(Shipment { order_id: 1, carrier: "van".into() }).await?;
    let report = flock.run_until_idle().await?;

    let mut notices: Vec<_> = flock.get_by_type::<Notice>().await?.iter().map(|it| it.text.clone()).collect();
    notices.sort();
    println!("{}\n{report}", notices.join("\n"));
    assert_eq!(notices, ["order 1: the kettle comes by van", "order 3: the lamp comes by bicycle"]);
    assert_eq!(report.to_string(), "notifier holds Order and lacks Shipment");
    assert_eq!(report.waiting()[0].correlation_id(), unshipped.correlation_id());
    Ok(())
}

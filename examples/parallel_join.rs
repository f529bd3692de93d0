//! Two agents work on one input at the same time, and a third fires once both have answered.
//!
//! A gate pairs inside one cascade, so the flight of one trip never meets the hotel of another.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Trip {
    city: String,
    miles: u32,
    nights: u32,
}

#[flock_type]
struct Flight {
    price: u32,
}

#[flock_type]
struct Hotel {
    price: u32,
}

#[flock_type]
struct Quote {
    city: String,
    total: u32,
}

#[agent(consumes(Trip), publishes(Flight))]
async fn airline(trip: &Trip) -> Flight {
    Flight { price: trip.miles / 5 }
}

#[agent(consumes(Trip), publishes(Hotel))]
async fn innkeeper(trip: &Trip) -> Hotel {
    Hotel { price: trip.nights * 90 }
}

#[agent(consumes(Trip, Flight, Hotel), publishes(Quote))]
async fn travel_agent(trip: Trip, flight: &Flight, hotel: &Hotel) -> Quote {
    Quote { city: trip.city, total: flight.price + hotel.price }
}

#[workflow(inputs(Trip), agents(airline, innkeeper, travel_agent), outputs(Quote))]
struct Agency;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Agency::builder().component(Console::new()).build().await?;
    let (lisbon, osaka): (Quote, Quote) = tokio::try_join!(
        flock.call(Trip { city: "Lisbon".into(), miles: 1000, nights: 3 }),
        flock.call(Trip { city: "Osaka".into(), miles: 6000, nights: 10 }),
    )?;
    // The console has printed everything by then.
    flock.shutdown().await?;

    let lines = [lisbon, osaka].map(|quote| format!("{} costs {}", quote.city, quote.total));
    println!("{}", lines.join("\n"));
    assert_eq!(lines, ["Lisbon costs 470", "Osaka costs 2100"]);
    Ok(())
}

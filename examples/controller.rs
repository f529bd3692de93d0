//! Hand-off: a controller passes a draft to one specialist after another, until nothing is missing.

use flock::prelude::*;

#[flock_type]
struct Trip {
    city: String,
    flight: Option<String>,
    hotel: Option<String>,
}

#[flock_type]
struct Plan(Trip);

/// With `by = model`, the engine would choose from the doc comments of the three targets instead.
async fn next_specialist(Plan(trip): &Plan, _ctx: Ctx) -> &'static str {
    match (&trip.flight, &trip.hotel) {
        (None, _) => "flights",
        (_, None) => "hotels",
        _ => "finish",
    }
}

#[agent(consumes(Trip), publishes(Plan), hand_off(to(flights, hotels, finish), by = next_specialist))]
async fn controller(trip: Trip) -> Plan {
    Plan(trip)
}

/// Books a flight for a plan that has none.
#[agent(consumes(Plan), publishes(Trip))]
async fn flights(Plan(trip): Plan) -> Trip {
    Trip { flight: Some(format!("the morning flight to {}", trip.city)), ..trip }
}

/// Books a hotel for a plan that has none.
#[agent(consumes(Plan), publishes(Trip))]
async fn hotels(Plan(trip): Plan) -> Trip {
    Trip { hotel: Some(format!("a room in the old town of {}", trip.city)), ..trip }
}

#[flock_type]
struct Itinerary(String);

/// Writes the itinerary once flight and hotel are booked.
#[agent(consumes(Plan), publishes(Itinerary))]
async fn finish(Plan(trip): Plan) -> Itinerary {
    Itinerary([trip.flight, trip.hotel].into_iter().flatten().collect::<Vec<_>>().join(", then "))
}

#[workflow(inputs(Trip), agents(controller, flights, hotels, finish), outputs(Itinerary))]
struct Travel;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Travel::builder().build().await?;
    let itinerary: Itinerary = flock.call(Trip { city: "Lisbon".to_owned(), flight: None, hotel: None }).await?;

    let plans = flock.get_by_type::<Plan>().await?;
    let route: Vec<_> = plans.iter().filter_map(Artifact::handed_to).collect();
    println!("{}: {}", route.join(" -> "), itinerary.0);
    assert_eq!(route, ["flights", "hotels", "finish"]);
    Ok(())
}

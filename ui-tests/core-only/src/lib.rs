//! Some items leave it to the macros to find `flock-core`, and others name it through a re-export.
#![deny(warnings)]

mod customs;

use flock_core::{agent, flock_type, workflow};

pub use self::customs::{Broker, Customs, Duty};

mod vendored {
    pub(crate) use flock_core as blackboard;
}

/// Something to send.
#[flock_type]
pub struct Parcel {
    /// Its weight.
    pub grams: u32,
}

/// What sending it costs.
#[flock_type(crate = crate::vendored::blackboard)]
pub struct Postage {
    /// The price.
    #[flock(range(min = 1))]
    pub cents: u32,
}

/// Prices a parcel.
#[agent(crate = crate::vendored::blackboard, consumes(Parcel), publishes(Postage))]
pub async fn scales(parcel: &Parcel) -> Postage {
    Postage { cents: parcel.grams * 2 }
}

/// Price this parcel.
#[agent(consumes(Parcel), publishes(Postage))]
pub struct Guesser;

/// Prices parcels.
#[workflow(crate = crate::vendored::blackboard, inputs(Parcel), agents(scales), outputs(Postage))]
pub struct PostOffice;

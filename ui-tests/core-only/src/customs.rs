//! A workflow that shows only its inputs and outputs, and that uses another in each of the three ways.

use flock_core::{Ctx, agent, flock_type, workflow};

use crate::{Parcel, PostOffice, Postage};

#[flock_type]
struct Declared(u32);

/// What the customs take.
#[flock_type]
pub struct Duty(pub u32);

#[agent(consumes(Parcel), publishes(Postage), workflow = PostOffice)]
struct Counter;

#[agent(consumes(Parcel), publishes(Declared), calls(PostOffice), delegates)]
async fn inspector(parcel: &Parcel, ctx: Ctx) -> flock_core::Result<Declared> {
    let for_half: Postage = ctx.call(PostOffice, Parcel { grams: parcel.grams / 2 }).await?;
    Ok(Declared(for_half.cents))
}

#[agent(consumes(Postage, Declared), publishes(Duty))]
async fn cashier(postage: &Postage, declared: &Declared) -> Duty {
    Duty(postage.cents + declared.0)
}

/// Works out the duty on a parcel.
#[workflow(inputs(Parcel), agents(Counter, inspector, cashier), outputs(Duty))]
pub struct Customs;

/// Guess the duty on this parcel.
#[agent(consumes(Parcel), publishes(Duty), tools(PostOffice))]
pub struct Broker;

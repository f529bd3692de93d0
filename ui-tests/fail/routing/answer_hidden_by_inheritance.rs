use flock::prelude::*;

#[flock_type]
struct Claim {}

#[flock_type]
struct Record {}

/// Is the claim covered?
#[decision]
struct Covered;

#[agent(consumes(Claim, Record), decides(Covered), labels("care"))]
struct Assessor;

#[agent(consumes(Claim, when(Covered::YES)))]
async fn payer(_claim: &Claim) {}

#[workflow(inputs(Claim, Record = Labelled("care")), agents(Assessor, payer))]
struct Insurer;

fn main() {}

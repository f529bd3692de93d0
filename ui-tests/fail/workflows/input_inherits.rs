use flock::prelude::*;

#[flock_type]
struct Record {}

#[agent(consumes(Record))]
async fn nurse(_record: &Record) {}

#[workflow(inputs(Record = Inherit), agents(nurse))]
struct Clinic;

fn main() {}

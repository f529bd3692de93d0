use flock::prelude::*;

#[flock_type]
struct Visit {}

#[flock_type]
struct Record {}

#[flock_type]
struct Summary {}

#[agent(consumes(Visit), publishes(Record), visibility = Private("nurse"))]
struct Physician;

#[agent(consumes(Record), publishes(Summary))]
struct Nurse;

#[agent(consumes(Summary))]
async fn marketing(_summary: &Summary) {}

#[workflow(inputs(Visit), agents(Physician, Nurse, marketing))]
struct Clinic;

fn main() {}

use flock::prelude::*;

#[flock_type]
struct Draft;

#[flock_type]
struct Review;

#[agent(consumes(Draft), publishes(Review))]
struct Lawyer;

#[agent(consumes(Draft), publishes(Review))]
struct Editor;

#[workflow(inputs(Draft), agents(Lawyer, Editor), outputs(Review))]
struct Reviewing;

#[agent(consumes(Draft), publishes(Review), workflow = Reviewing)]
struct Reviewer;

fn main() {}

use flock::prelude::*;

#[flock_type]
struct Reading {}

#[flock_type]
struct Chart {}

#[flock_type]
struct Total {}

#[agent(consumes(Reading, batch(size = 10)), publishes(Chart))]
struct Plotter;

#[agent(consumes(Reading, batch(timeout = "1h")), publishes(Total))]
struct Adder;

#[agent(consumes(Chart, Total))]
struct Reporter;

#[workflow(inputs(Reading), agents(Plotter, Adder, Reporter))]
struct Meter;

fn main() {}

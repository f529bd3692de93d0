use flock::prelude::*;
use flock_ui_library::{Advising, Opinion, Text};

#[agent(consumes(Text), publishes(Opinion), workflow = Advising)]
struct Adviser;

#[workflow(inputs(Text), agents(Adviser), outputs(Opinion))]
struct Firm;

fn main() {}

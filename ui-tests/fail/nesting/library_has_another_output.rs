use flock::prelude::*;
use flock_ui_library::{Summarizing, Text};

#[flock_type]
struct Title;

#[agent(consumes(Text), publishes(Title), workflow = Summarizing)]
struct Headliner;

fn main() {}

use flock::prelude::*;
use flock_ui_library::{Summarizing, Summary};

#[flock_type]
struct Text;

#[agent(consumes(Text), publishes(Summary), workflow = Summarizing)]
struct Briefer;

fn main() {}

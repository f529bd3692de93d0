use flock::prelude::*;
use flock_ui_library::{Summarizing, Summary, Text};

#[flock_type]
struct Record;

#[agent(consumes(Record), publishes(Text), labels("care"))]
struct Nurse;

#[agent(consumes(Text), publishes(Summary), workflow = Summarizing, labels("care"))]
struct Briefer;

#[workflow(inputs(Record = Labelled("care")), agents(Nurse, Briefer), outputs(Summary))]
struct Clinic;

fn main() {}

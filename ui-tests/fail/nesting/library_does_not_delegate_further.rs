use flock::prelude::*;
use flock_ui_library::{Cataloguing, Summary, Text};

#[agent(consumes(Text), publishes(Summary), workflow = Cataloguing, delegates)]
struct Archivist;

#[workflow(inputs(Text = Private("archivist")), agents(Archivist), outputs(Summary))]
struct Archive;

fn main() {}

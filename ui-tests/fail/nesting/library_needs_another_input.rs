use flock::prelude::*;
use flock_ui_library::{Text, Translating, Translation};

#[agent(consumes(Text), publishes(Translation, fan_out = 2), workflow = Translating)]
struct Interpreter;

fn main() {}

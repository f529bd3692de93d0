use flock::prelude::*;
use flock_ui_library::{Glossary, Text, Translating, Translation};

#[agent(consumes(Text, Glossary), publishes(Translation), workflow = Translating)]
struct Interpreter;

fn main() {}

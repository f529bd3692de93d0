use flock::prelude::*;
use flock_ui_library::{Advising, Opinion, Text};

#[flock_type]
struct Post;

#[agent(consumes(Text), publishes(Opinion), workflow = Advising, labels("legal"))]
struct Adviser;

#[agent(consumes(Opinion), publishes(Post))]
struct Blogger;

#[workflow(inputs(Text), agents(Adviser, Blogger), outputs(Post))]
struct Firm;

fn main() {}

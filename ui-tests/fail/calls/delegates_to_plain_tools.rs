use flock::prelude::*;

#[flock_type]
struct Text(String);

#[flock_type]
struct Words(usize);

/// Counts the words of a text.
#[flock_tool]
async fn count(text: String) -> usize {
    text.split(' ').count()
}

#[agent(consumes(Text), publishes(Words), tools(count), delegates)]
struct Outer;

fn main() {}

use flock::prelude::*;

#[flock_type]
struct Task;

#[flock_type]
struct Report;

#[agent(consumes(Task), publishes(Report), mcp("files", allow("read_file"), approve("write_file")))]
struct Editor;

fn main() {}

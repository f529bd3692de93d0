use flock::prelude::*;

#[flock_type]
struct Task;

#[flock_type]
struct Report;

#[agent(consumes(Task), publishes(Report), mcp("files", approval_by = "admin"))]
struct Editor;

fn main() {}

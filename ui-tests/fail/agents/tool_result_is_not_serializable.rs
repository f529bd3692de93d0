use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

/// Opens a file.
#[flock_tool]
async fn open(path: &str) -> std::io::Result<std::fs::File> {
    std::fs::File::open(path)
}

fn main() {}

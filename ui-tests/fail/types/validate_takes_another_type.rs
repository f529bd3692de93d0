use flock::prelude::*;

fn even(_number: &u8) -> Result<(), String> {
    Ok(())
}

#[flock_type]
struct Review {
    #[flock(validate = even)]
    title: String,
}

fn main() {}

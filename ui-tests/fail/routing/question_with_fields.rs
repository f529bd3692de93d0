use flock::prelude::*;

#[decision]
enum Route {
    Billing(u32),
    Tech,
}

fn main() {}

use flock::prelude::*;

#[decision]
enum Route {
    Billing,
}

fn main() {}

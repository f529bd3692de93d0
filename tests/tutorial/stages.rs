//! The reader's program at the stage that `STAGE` names. One binary has them all, so that it links once.

include!(concat!(env!("OUT_DIR"), "/stages.rs"));

fn main() -> Result<(), flock::BoxError> {
    MAINS[std::env::var("STAGE")?.parse::<usize>()?]()
}

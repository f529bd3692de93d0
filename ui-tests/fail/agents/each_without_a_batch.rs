use flock::prelude::*;

#[flock_type]
struct Applicant(String);

#[flock_type]
struct Score(u8);

#[agent(consumes(Applicant), publishes(Score, fan_out = each))]
async fn rank(_applicant: &Applicant) -> Vec<Score> {
    vec![Score(1)]
}

fn main() {}

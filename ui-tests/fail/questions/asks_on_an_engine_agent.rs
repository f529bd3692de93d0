use flock::prelude::*;

#[flock_type]
struct Claim;

#[flock_type]
struct Proposal;

#[flock_type]
struct Verdict;

#[agent(consumes(Claim), asks(Proposal -> Verdict))]
struct Settle;

fn main() {}

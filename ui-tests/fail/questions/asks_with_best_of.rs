use flock::prelude::*;

#[flock_type]
struct Claim;

#[flock_type]
struct Proposal;

#[flock_type]
struct Verdict;

#[agent(consumes(Claim), publishes(Verdict), asks(Proposal -> Verdict), best_of(3, score = |_| 1))]
async fn settle(_claim: &Claim, ctx: Ctx) -> flock::Result<Verdict> {
    let verdict = ctx.ask(Proposal).await?;
    Ok(verdict.clone())
}

fn main() {}

use flock::prelude::*;

#[flock_type]
struct Claim;

#[flock_type]
struct Proposal;

#[flock_type]
struct Verdict;

#[agent(consumes(Claim), asks(Proposal -> Verdict))]
async fn settle(_claim: &Claim, ctx: Ctx) -> flock::Result<()> {
    let _answer: Claim = ctx.ask(Proposal).await?;
    Ok(())
}

fn main() {}

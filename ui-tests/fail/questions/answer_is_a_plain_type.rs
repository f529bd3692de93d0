use flock::prelude::*;

#[flock_type]
struct Claim;

#[flock_type]
struct Proposal;

struct Verdict;

#[agent(consumes(Claim), asks(Proposal -> Verdict))]
async fn settle(_claim: &Claim, ctx: Ctx) -> flock::Result<()> {
    ctx.ask(Proposal).await.map(drop)
}

fn main() {}

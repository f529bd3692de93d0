use flock::prelude::*;

#[flock_type]
struct Claim;

#[flock_type]
struct Proposal;

#[flock_type]
struct Verdict;

#[flock_type]
struct Doubt;

#[agent(consumes(Claim), asks(Doubt -> Verdict))]
async fn check(_claim: &Claim, ctx: Ctx) -> flock::Result<()> {
    ctx.ask(Doubt).await.map(drop)
}

#[agent(consumes(Claim), asks(Proposal -> Verdict))]
async fn settle(_claim: &Claim, ctx: Ctx) -> flock::Result<()> {
    let _verdict = ctx.ask(Doubt).await?;
    Ok(())
}

fn main() {}

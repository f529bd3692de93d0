use flock::prelude::*;

#[flock_type]
struct Claim;

#[flock_type]
struct Proposal;

#[agent(consumes(Claim))]
async fn settle(_claim: &Claim, ctx: &Ctx) -> flock::Result<()> {
    let _verdict = ctx.ask(Proposal).await?;
    Ok(())
}

fn main() {}

use flock::prelude::*;

#[flock_type]
struct Claim;

#[flock_type]
struct Proposal;

#[flock_type]
struct Verdict;

#[agent(consumes(Claim), asks(Proposal -> Verdict))]
async fn settle(_claim: &Claim, ctx: Ctx) -> flock::Result<()> {
    ctx.ask(Proposal).await.map(drop)
}

#[agent(consumes(Verdict))]
async fn archive(_verdict: &Verdict) {}

#[workflow(inputs(Claim), agents(settle, archive))]
struct Claims;

fn main() {}

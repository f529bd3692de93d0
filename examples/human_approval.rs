//! A person in the loop: each run asks about its proposal, and goes on once someone has answered.
//!
//! No task waits meanwhile. In a service, the answer is in the handler of the "approve" button.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Complaint {
    prices: Vec<u32>,
}

#[flock_type]
struct Proposal {
    refund: u32,
}

#[flock_type]
struct Verdict {
    approved: bool,
}

#[flock_type]
struct Refund {
    amount: u32,
}

#[flock_type]
struct Letter {
    refunds: Vec<u32>,
}

#[agent(consumes(Complaint), publishes(Proposal, fan_out = 1..))]
async fn support(complaint: &Complaint) -> Vec<Proposal> {
    complaint.prices.iter().map(|price| Proposal { refund: price / 2 }).collect()
}

#[agent(consumes(Proposal), publishes(Refund), asks(Proposal -> Verdict))]
async fn cashier(proposal: &Proposal, ctx: Ctx) -> flock::Result<Option<Refund>> {
    let verdict = ctx.ask(proposal.clone()).await?;
    Ok(verdict.approved.then_some(Refund { amount: proposal.refund }))
}

/// Waits until every proposal has its verdict.
#[agent(consumes(Complaint, all(Refund)), publishes(Letter))]
async fn clerk(_complaint: &Complaint, refunds: Vec<Refund>) -> Letter {
    Letter { refunds: refunds.iter().map(|refund| refund.amount).collect() }
}

#[workflow(inputs(Complaint), agents(support, cashier, clerk), outputs(Letter))]
struct Refunds;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Refunds::builder().component(Console::new()).build().await?;
    flock.publish(Complaint { prices: vec![18_000, 80, 30] }).correlation_id("case").await?;
    println!("{}", flock.wait("case").await?);

    for question in flock.inbox().await? {
        assert_eq!(flock.status("case").await?.state(), CascadeState::Waiting);
        let approved = question.subject().parse::<Proposal>()?.refund < 1_000;
        flock.answer(question.id(), Verdict { approved }).by("the manager").await?;
        // One answer counts, so a second click on a button changes nothing.
        println!("{}", flock.answer(question.id(), Verdict { approved: true }).await.expect_err("it is closed"));
        flock.wait("case").await?;
    }

    let letter = flock.get_by_type::<Letter>().await?.remove(0);
    println!("refunded {:?}", letter.refunds);
    assert_eq!(letter.refunds, [40, 15]);
    assert_eq!(flock.status("case").await?.state(), CascadeState::Completed);
    Ok(())
}

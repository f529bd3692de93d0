//! A person in the loop: a gate holds each proposal until someone outside replies to it with a verdict.
//!
//! No task waits meanwhile. In a service, the reply is in the handler of the "approve" button.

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

/// Takes refusals too: with `where = |v: &Verdict| v.approved`, a refused proposal would go on waiting.
#[agent(consumes(Proposal, Verdict), publishes(Refund))]
async fn cashier(proposal: &Proposal, verdict: &Verdict) -> Option<Refund> {
    verdict.approved.then_some(Refund { amount: proposal.refund })
}

/// Waits until every proposal has its verdict.
#[agent(consumes(Complaint, all(Refund)), publishes(Letter))]
async fn clerk(_complaint: &Complaint, refunds: Vec<Refund>) -> Letter {
    Letter { refunds: refunds.iter().map(|refund| refund.amount).collect() }
}

#[workflow(inputs(Complaint, Verdict), agents(support, cashier, clerk), outputs(Letter))]
struct Refunds;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Refunds::builder().component(Console::new()).build().await?;
    flock.publish(Complaint { prices: vec![18_000, 80, 30] }).correlation_id("case").await?;
    println!("{}", flock.wait("case").await?);

    // Three proposals are open, so a verdict must say which it is about.
    let vague = flock.publish(Verdict { approved: true }).correlation_id("case").await;
    println!("{}", vague.expect_err("it could mean any of them"));

    let proposals = flock.get_by_type::<Proposal>().await?;
    for (nth, approved) in [(2, true), (2, true), (0, false), (1, true)] {
        assert_eq!(flock.status("case").await?.state(), CascadeState::Waiting);
        let proposal = proposals[nth].id();
        // With an id, the second click on a button changes nothing.
        flock.publish(Verdict { approved }).reply_to(proposal).id(format!("{proposal}/verdict")).await?;
        flock.wait("case").await?;
    }

    let letter = flock.get_by_type::<Letter>().await?.remove(0);
    println!("refunded {:?}", letter.refunds);
    assert_eq!(letter.refunds, [40, 15]);
    assert_eq!(flock.status("case").await?.state(), CascadeState::Completed);
    Ok(())
}

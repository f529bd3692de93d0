//! A person in the loop: a gate holds a proposal until someone outside publishes a verdict into its cascade.
//!
//! No task waits meanwhile. In a service, the second publish is in the handler of the "approve" button.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Complaint {
    paid: u32,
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

#[agent(consumes(Complaint), publishes(Proposal))]
async fn support(complaint: &Complaint) -> Proposal {
    Proposal { refund: complaint.paid / 2 }
}

/// Takes refusals too: with `where = |v: &Verdict| v.approved`, a refused proposal would go on waiting.
#[agent(consumes(Proposal, Verdict), publishes(Refund))]
async fn cashier(proposal: &Proposal, verdict: &Verdict) -> Option<Refund> {
    verdict.approved.then_some(Refund { amount: proposal.refund })
}

#[workflow(inputs(Complaint, Verdict), agents(support, cashier), outputs(Refund))]
struct Refunds;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Refunds::builder().component(Console::new()).build().await?;
    for (case, paid) in [("case-1", 80), ("case-2", 9000)] {
        flock.publish(Complaint { paid }).correlation_id(case).await?;
        println!("{case}: {}", flock.wait(case).await?);
        assert_eq!(flock.status(case).await?.state(), CascadeState::Waiting);
    }

    for (case, approved) in [("case-2", false), ("case-1", true)] {
        // With an id, a second click on the button changes nothing.
        flock.publish(Verdict { approved }).correlation_id(case).id(format!("{case}/verdict")).await?;
        flock.wait(case).await?;
        assert_eq!(flock.status(case).await?.state(), CascadeState::Completed);
    }

    let refunds = flock.get_by_type::<Refund>().await?;
    let lines: Vec<_> = refunds.iter().map(|it| format!("{}: refunded {}", it.correlation_id(), it.amount)).collect();
    println!("{}", lines.join("\n"));
    assert_eq!(lines, ["case-1: refunded 40"]);
    Ok(())
}

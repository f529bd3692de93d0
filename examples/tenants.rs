//! One flock for many customers: a `per_tenant` agent serves them all, and never two in one run.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Usage {
    calls: u32,
}

#[flock_type]
struct Invoice {
    calls: u32,
}

#[flock_type]
struct LedgerEntry {
    calls: u32,
}

/// Each tenant fills a batch of its own, and the invoice belongs to that tenant.
#[agent(consumes(Usage, batch(size = 2)), publishes(Invoice), per_tenant)]
async fn biller(usage: Vec<Usage>) -> Invoice {
    Invoice { calls: usage.iter().map(|it| it.calls).sum() }
}

/// Works for one tenant, and sees no invoice of another.
#[agent(consumes(Invoice), publishes(LedgerEntry), tenant = "acme")]
async fn acme_bookkeeper(invoice: &Invoice) -> LedgerEntry {
    LedgerEntry { calls: invoice.calls }
}

#[workflow(inputs(Usage), agents(biller, acme_bookkeeper), outputs(Invoice, LedgerEntry))]
struct Billing;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Billing::builder().component(Console::new()).build().await?;
    for (tenant, calls) in [("acme", 1), ("globex", 100), ("acme", 2), ("globex", 200)] {
        flock.publish(Usage { calls }).visibility(Visibility::tenant(tenant)).await?;
    }
    flock.run_until_idle().await?;

    let invoices = flock.get_by_type::<Invoice>().await?;
    let mut lines: Vec<_> = invoices.iter().map(|it| format!("{} calls {}", it.calls, it.visibility())).collect();
    lines.sort();
    println!("{}", lines.join("\n"));
    assert_eq!(lines, ["3 calls for tenant acme", "300 calls for tenant globex"]);

    let ledger: Vec<_> = flock.get_by_type::<LedgerEntry>().await?.iter().map(|entry| entry.calls).collect();
    println!("acme's ledger has {ledger:?}");
    assert_eq!(ledger, [3]);
    Ok(())
}

//! What one child process runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::diamonds::{self, Variant};
use crate::sample::{Sample, peak_kb};
use crate::{Result, following, growth, inbox, nesting, peers, reading, scaling};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Workload {
    Flock(Variant, Jobs),
    GraphFlow(Jobs),
    Tokio(Jobs),
    FanOut(u64),
    Growth(growth::Case, growth::Store, u32),
    Nesting(nesting::Case, growth::Store, u32),
    Inbox(growth::Store, u32),
    Followers(u32),
    UsageOfEach(u32),
    Reading(usize),
    Latency,
    Crunch { threads: usize },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Jobs {
    pub(crate) count: u64,
    pub(crate) sleep_ms: u64,
}

impl Jobs {
    pub(crate) fn instant(count: u64) -> Self {
        Self { count, sleep_ms: 0 }
    }

    pub(crate) fn text() -> String {
        "x".repeat(200)
    }

    pub(crate) async fn work(self) {
        if self.sleep_ms > 0 {
            tokio::time::sleep(Duration::from_millis(self.sleep_ms)).await;
        }
    }

    pub(crate) fn expect_all(self, correct: usize) -> Result<()> {
        if correct as u64 == self.count {
            Ok(())
        } else {
            Err(format!("{correct} of {} results are right", self.count).into())
        }
    }
}

pub(crate) fn run_and_print(json: &str) -> Result<()> {
    let workload = serde_json::from_str(json)?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    match workload {
        Workload::Crunch { threads } => _ = runtime.worker_threads(threads),
        Workload::Reading(_) => _ = runtime.worker_threads(1),
        _ => {}
    }
    let mut p99 = Duration::ZERO;
    let elapsed = runtime.enable_all().build()?.block_on(async {
        match workload {
            Workload::Flock(variant, jobs) => diamonds::run(variant, jobs).await,
            Workload::GraphFlow(jobs) => peers::graph_flow(jobs).await,
            Workload::Tokio(jobs) => peers::by_hand(jobs).await,
            Workload::FanOut(width) => scaling::fan_out(width).await,
            Workload::Growth(case, store, size) => growth::run(case, store, size).await,
            Workload::Nesting(case, store, size) => nesting::run(case, store, size).await,
            Workload::Inbox(store, waiting) => inbox::first_page(store, waiting).await,
            Workload::Followers(count) => following::followers(count).await,
            Workload::UsageOfEach(count) => following::usage_of_each(count).await,
            Workload::Reading(stored) => reading::slowest_job(stored).await,
            Workload::Crunch { .. } => scaling::crunch().await,
            Workload::Latency => scaling::latencies().await.map(|sorted| {
                p99 = sorted[sorted.len() * 99 / 100];
                sorted[sorted.len() / 2]
            }),
        }
    })?;
    let sample = Sample { seconds: elapsed.as_secs_f64(), peak_kb: peak_kb()?, p99_seconds: p99.as_secs_f64() };
    println!("{}", serde_json::to_string(&sample)?);
    Ok(())
}

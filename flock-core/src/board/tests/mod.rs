//! Seeded properties of the board, over random workflows and completion orders.
//!
//! `FLOCK_SEEDS=1000..50000` searches further, and `FLOCK_SEEDS=17..18` with `--nocapture` prints one history.
#![allow(clippy::unwrap_used)]

mod choices;
mod events;
mod history;
mod model;
mod properties;
mod regressions;
mod scenarios;
#[cfg(feature = "cluster")]
mod snapshots;
mod workflow;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use fastrand::Rng;

use self::events::UNLIMITED;
use self::history::History;
use self::workflow::Workflow;
use super::Limits;

/// Checks a history for each seed. With `retention`, half of them have a tight one.
fn for_each_history(seeds: u64, retention: bool, mut check: impl FnMut(&History<'_>)) {
    let seeds = std::env::var("FLOCK_SEEDS").map_or(0..seeds, |range| {
        let (from, to) = range.split_once("..").expect("FLOCK_SEEDS is a range, such as 0..1000");
        from.parse().unwrap()..to.parse().unwrap()
    });
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let workflow = Workflow::random(&mut rng);
        let workflow = if seed % 4 < 2 { workflow } else { workflow.with_choices(&mut rng) };
        let max_wait = rng.bool().then_some(Duration::from_secs(5));
        let tight = Limits { max_waiting: Some(rng.usize(..12)), max_wait, ..UNLIMITED };
        let limits = if retention && seed % 2 == 1 { tight } else { UNLIMITED };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let history = History::play(&workflow, limits, rng);
            for (nth, step) in history.steps.iter().enumerate().filter(|_| seeds.end - seeds.start == 1) {
                println!("{nth} at {:?}: {:?}\n    {:?}", step.now, step.event, step.outcomes);
            }
            check(&history);
        }));
        if let Err(panic) = outcome {
            println!("seed {seed} fails, with these agents:\n{}", workflow.describe());
            resume_unwind(panic);
        }
    }
}

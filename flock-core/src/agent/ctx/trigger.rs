//! Tells a scheduled agent about the firing that started its run.

use std::time::SystemTime;

use super::Ctx;
use crate::spec::tick::Tick;

/// The firing of a `schedule(..)` that started a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trigger {
    iteration: u64,
    fire_time: SystemTime,
}

impl Trigger {
    /// How often the schedule has fired before, including in earlier processes on a durable store.
    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    /// When the firing was due.
    pub fn fire_time(&self) -> SystemTime {
        self.fire_time
    }
}

impl Ctx {
    /// The firing that started this run, if the agent has a `schedule(..)` and was not invoked.
    pub fn trigger(&self) -> Option<Trigger> {
        let tick = self.inputs().first()?.payload().downcast_ref::<Tick>()?;
        Some(Trigger { iteration: tick.iteration, fire_time: humantime::parse_rfc3339(&tick.fire_time).ok()? })
    }
}

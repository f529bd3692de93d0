//! Agents that fire by the clock. Each firing is an artifact in a new cascade, which only its agent's gate gets.

mod calendar;
mod timer;

use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::calendar::Calendar;
#[cfg(feature = "cluster")]
pub(crate) use self::timer::Timer;
pub(crate) use self::timer::{Progress, keep_time};
use crate::agent::spec::{GateSpec, SlotSpec, Take};
use crate::clock::Time;
use crate::types::TypeInfo;
use crate::{Ctx, FlockType};

/// The gate of every scheduled agent.
pub(crate) const GATE: &GateSpec =
    &GateSpec { slots: &[SlotSpec { info: Tick::INFO, take: Take::Count(1), filtered: false }], ..GateSpec::DEFAULT };

/// A firing of the agent's schedule.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tick {
    timer_name: String,
    /// How often it has fired before.
    iteration: u64,
    /// When it was due.
    fire_time: String,
}

impl FlockType for Tick {
    const NAME: &'static str = "TimerTick";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::TimerTick");
}

impl Tick {
    fn new(agent: &str, iteration: u64, due: Time) -> Self {
        Self {
            timer_name: agent.to_owned(),
            iteration,
            fire_time: humantime::format_rfc3339_micros(due.into()).to_string(),
        }
    }
}

/// The firing of a `schedule(..)` that started a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trigger {
    iteration: u64,
    fire_time: SystemTime,
}

impl Trigger {
    /// How often the schedule has fired before, also in earlier processes on a durable store.
    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    /// When it was due.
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

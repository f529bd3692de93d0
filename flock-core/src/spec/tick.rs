//! The input of a scheduled agent. Each firing is an artifact in a new cascade, and triggers only that agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FlockType;
use crate::base::clock::Time;
use crate::data::types::TypeInfo;
use crate::spec::{GateSpec, SlotSpec, Take};

/// The gate of every scheduled agent.
pub(crate) const GATE: &GateSpec =
    &GateSpec { slots: &[SlotSpec { info: Tick::INFO, take: Take::Count(1), filtered: false }], ..GateSpec::DEFAULT };

/// A firing of the agent's schedule.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tick {
    timer_name: String,
    /// How often it has fired before.
    pub(crate) iteration: u64,
    /// When it was due.
    pub(crate) fire_time: String,
}

impl FlockType for Tick {
    const NAME: &'static str = "TimerTick";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::TimerTick");
}

impl Tick {
    pub(crate) fn new(agent: &str, iteration: u64, due: Time) -> Self {
        Self {
            timer_name: agent.to_owned(),
            iteration,
            fire_time: humantime::format_rfc3339_micros(due.into()).to_string(),
        }
    }
}

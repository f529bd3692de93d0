//! Takes measurements, each in a process of its own so that peak memory is its own.

use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::workload::Workload;

pub(crate) const CHILD_FLAG: &str = "--workload";
const REPEATS: usize = 5;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub(crate) seconds: f64,
    pub(crate) peak_kb: f64,
    /// For the latency workload, whose `seconds` is the median.
    #[serde(default)]
    pub(crate) p99_seconds: f64,
}

/// Runs a command that prints a sample as its last line.
pub(crate) fn of_command(command: &mut Command) -> Result<Sample> {
    let output = command.output()?;
    let stdout = String::from_utf8(output.stdout)?;
    match stdout.lines().last().filter(|_| output.status.success()) {
        Some(line) => Ok(serde_json::from_str(line)?),
        None => Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

pub(crate) fn once(workload: Workload) -> Result<Sample> {
    of_command(Command::new(std::env::current_exe()?).args([CHILD_FLAG, &serde_json::to_string(&workload)?]))
}

/// The median of each workload. They take turns, so that a busy spell of the machine hits all alike.
pub(crate) fn medians<const N: usize>(workloads: [Workload; N]) -> Result<[Sample; N]> {
    let mut samples = workloads.map(|_| Vec::new());
    for _ in 0..REPEATS {
        for (workload, taken) in workloads.iter().zip(&mut samples) {
            taken.push(once(*workload)?);
        }
    }
    Ok(samples.map(|mut taken| {
        taken.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        taken[REPEATS / 2]
    }))
}

pub(crate) fn peak_kb() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")
        .map_err(|error| format!("peak memory is read from Linux's /proc: {error}"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("/proc/self/status has no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

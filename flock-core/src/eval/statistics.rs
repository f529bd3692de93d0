//! 95% confidence intervals. Each takes one number for each case, since the repeats of a case are not independent.

use std::f64::consts::FRAC_PI_2;
use std::fmt;

const CONFIDENCE: f64 = 0.95;
/// The normal distribution has [`CONFIDENCE`] within this many standard deviations.
const Z: f64 = 1.959_963_984_540_054;

/// A 95% confidence interval. It prints as `0.490 to 0.943`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// Its lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Interval {
    fn around(centre: f64, margin: f64) -> Self {
        Self { low: centre - margin, high: centre + margin }
    }

    pub(super) fn within(self, low: f64, high: f64) -> Self {
        Self { low: self.low.max(low), high: self.high.min(high) }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} to {:.3}", self.low, self.high)
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Wilson's interval for a share of `count` cases. If a case is the mean of repeats, it errs on the wide side.
pub(super) fn wilson(share: f64, count: usize) -> Interval {
    let count = count as f64;
    let centre = (share * count + Z * Z / 2.0) / (count + Z * Z);
    let margin = Z * (count * share * (1.0 - share) + Z * Z / 4.0).sqrt() / (count + Z * Z);
    let Interval { low, high } = Interval::around(centre, margin);
    // At a share of 0 or 1, rounding could leave the share itself outside.
    Interval { low: low.min(share), high: high.max(share) }.within(0.0, 1.0)
}

/// Student's interval for a mean. One value says nothing of the spread, and has none.
pub(super) fn student(values: &[f64]) -> Option<Interval> {
    let degrees = values.len().checked_sub(1).filter(|degrees| *degrees > 0)?;
    let variance = squared_deviations(values) / degrees as f64;
    Some(Interval::around(mean(values), t_quantile(degrees) * (variance / values.len() as f64).sqrt()))
}

/// Bonett and Price's interval for the difference of two shares of the same cases. It adds a case that was won and one
/// that was lost, so that a few cases that all agree do not look like certainty.
pub(super) fn paired_shares(differences: &[f64]) -> Interval {
    let padded = [differences, &[1.0, -1.0]].concat();
    let margin = Z * squared_deviations(&padded).sqrt() / padded.len() as f64;
    Interval::around(mean(&padded), margin).within(-1.0, 1.0)
}

fn squared_deviations(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// Student's distribution has [`CONFIDENCE`] within this distance of 0. It is found by bisection.
fn t_quantile(degrees: usize) -> f64 {
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..52 {
        let middle = f64::midpoint(low, high);
        if t_probability(middle, degrees) < CONFIDENCE { low = middle } else { high = middle }
    }
    low.tan() * (degrees as f64).sqrt()
}

/// The probability that |t| is below `tan(angle) * sqrt(degrees)`. For whole degrees that is a finite series.
fn t_probability(angle: f64, degrees: usize) -> f64 {
    let (sin, cos) = angle.sin_cos();
    let is_odd = degrees % 2 == 1;
    let mut term = if is_odd { cos } else { 1.0 };
    let mut sum = 0.0;
    for power in (degrees % 2..degrees - 1).step_by(2) {
        sum += term;
        term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { (angle + sin * sum) / FRAC_PI_2 } else { sin * sum }
}

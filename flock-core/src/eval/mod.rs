//! Measures an agent or a workflow on cases whose right answers are known.
//!
//! [`Flock::evaluate`](crate::Flock::evaluate) runs a [`Dataset`] and gives a [`Report`]. That can be compared with
//! another, or saved as a [`Baseline`]. A [`Threshold`] is fitted to one, and [`Flock::tune`](crate::Flock::tune)
//! chooses examples by them.

// `evaluation` and `json_evaluation` describe a `job` for a `subject`. The job runs each `trial` in a `sandbox`, and
// applies each `score`. `expectation` and `labels` find what the cases say about the outputs, for the `report`.
mod baseline;
mod comparison;
mod dataset;
mod evaluation;
mod expectation;
mod file;
mod job;
pub(crate) mod json_evaluation;
mod labels;
mod progress;
mod report;
mod sandbox;
mod score;
mod statistics;
mod subject;
mod text;
mod threshold;
mod trial;
mod tuning;

pub use self::baseline::Baseline;
pub use self::comparison::{ChangedCase, Comparison};
pub use self::dataset::{Case, CaseValue, Dataset};
pub use self::evaluation::Evaluation;
pub use self::progress::Progress;
pub use self::report::{CaseResult, ConfusionMatrix, Report, Trial};
pub use self::score::Score;
pub use self::statistics::Interval;
pub use self::subject::{AllAgents, AnyOutput, Evaluable, Gives};
pub use self::threshold::{Threshold, ThresholdOutcome};
pub use self::tuning::{Tune, Tuned, TunedExamples};

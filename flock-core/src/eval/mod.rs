//! Measures an agent or a workflow on cases whose right answers are known.

mod dataset;

pub use self::dataset::{Case, Dataset};

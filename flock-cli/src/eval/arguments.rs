//! The options of `eval`. The doc comments are the help.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::arguments::Decimal;

#[derive(Args)]
pub(crate) struct Eval {
    /// A .jsonl, .json, .yaml, .csv or .tsv file
    pub(super) cases: PathBuf,
    /// Evaluates this agent alone, and not the whole workflow. `--model` then replaces any model that it names
    #[arg(long, value_name = "NAME")]
    pub(super) agent: Option<String>,
    /// An agent that scores each output. There may be several
    #[arg(long = "judge", value_name = "NAME")]
    pub(super) judges: Vec<String>,
    /// The definition that has the judges, if they are not agents of this flock
    #[arg(long, value_name = "FILE", requires = "judges")]
    pub(super) judge_file: Option<PathBuf>,
    /// The model of the judges, whatever `--model` is
    #[arg(long, value_name = "MODEL", requires = "judges")]
    pub(super) judge_model: Option<String>,
    /// How often each case runs
    #[arg(long, default_value = "1", value_name = "TIMES")]
    pub(super) repeats: NonZeroUsize,
    /// Fails a case that takes longer, such as 90s. The default is 10 minutes
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub(super) timeout: Option<Duration>,
    /// Evaluates again with this model, and exits with 1 if it scores lower
    #[arg(long, value_name = "MODEL", group = "comparison", conflicts_with = "save")]
    pub(super) compare_model: Option<String>,
    /// Compares with scores that `--save` has written, and exits with 1 if one has dropped
    #[arg(long, value_name = "FILE", group = "comparison")]
    pub(super) baseline: Option<PathBuf>,
    /// By how much a mean may drop, such as 0.05. The default is 0
    #[arg(long, value_name = "DROP", requires = "comparison", value_parser = tolerance)]
    pub(super) tolerance: Option<f64>,
    /// Writes the scores as a baseline, unless they are a regression
    #[arg(long, value_name = "FILE")]
    pub(super) save: Option<PathBuf>,
    /// Prints the report as JSON, with every case
    #[arg(long)]
    pub(super) json: bool,
    /// The decimal mark of a table, where a number such as 1.234 could be read in two ways
    #[arg(long, value_enum, ignore_case = true, value_name = "MARK")]
    pub(super) decimal: Option<Decimal>,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|drop| (0.0..f64::INFINITY).contains(drop)).ok_or("it must be a number from 0 up")
}

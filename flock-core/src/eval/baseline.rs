//! The scores of an earlier evaluation, and their file.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use uuid::Uuid;

use super::expectation::json_of;
use super::job::JobCase;
use super::text::counted;
use super::trial::MAX_SCORE;
use super::{CaseResult, Report};
use crate::data::key::KeySchema;
use crate::{BoxError, Error, Result};

const VERSION: u64 = 1;

/// The scores of an earlier evaluation, to [`compare`](Report::compare) a report with.
#[derive(Clone, Debug)]
pub struct Baseline(pub(super) BaselineFile);

/// The names of its fields are a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BaselineFile {
    version: u64,
    /// What was evaluated. Like a score's `mean`, it is there for whoever reads the file.
    subject: String,
    pub(super) scores: Vec<SavedScore>,
    cases: Vec<SavedCase>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SavedScore {
    pub(super) name: String,
    mean: f64,
    /// Whether it was only ever 0 or 1.
    pub(super) is_share: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SavedCase {
    name: String,
    fingerprint: String,
    /// By name, each the mean of the case's repeats.
    pub(super) scores: BTreeMap<String, f64>,
}

impl Baseline {
    /// Reads a file that [`Report::save`] has written.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be read, is no saved report, or has a version that this Flock does not read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(BoxError::from);
        let file = text.and_then(|text| parse(&text));
        file.map(Self).map_err(|source| Error::File { action: "read the baseline", path: path.into(), source })
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(&self.0).map_err(BoxError::from);
        let written = text.and_then(|text| Ok(super::file::replace(path, &(text + "\n"))?));
        written.map_err(|source| Error::File { action: "write the baseline", path: path.into(), source })
    }

    /// The saved case for each of `cases`. It fails unless they are the same cases, with every score of the baseline.
    pub(super) fn align(&self, score_names: &[String], cases: &[CaseResult]) -> Result<Vec<&SavedCase>> {
        if let Some(SavedScore { name, .. }) = self.0.scores.iter().find(|score| !score_names.contains(&score.name)) {
            return Err(Error::InvalidArgument(format!(
                "the baseline has the score {name:?}, and this evaluation does not: add it, or save a new baseline"
            )));
        }
        // A dataset may have a case twice.
        let mut unmatched = HashMap::<_, VecDeque<_>>::default();
        for saved in &self.0.cases {
            unmatched.entry(&saved.fingerprint).or_default().push_back(saved);
        }
        let mut aligned = Vec::new();
        let mut added = Vec::new();
        for case in cases {
            match unmatched.get_mut(&case.fingerprint).and_then(VecDeque::pop_front) {
                Some(saved) => aligned.push(saved),
                None => added.push(&case.name),
            }
        }
        let mut removed: Vec<_> = unmatched.into_values().flatten().map(|saved| &saved.name).collect();
        removed.sort();

        let describe = |(names, what): (Vec<&String>, &str)| {
            names.first().map(|first| format!("{} {what}, such as {first:?}", counted(names.len(), "case")))
        };
        let sides = [(added, "new or changed"), (removed, "only in the baseline")];
        let differences: Vec<_> = sides.into_iter().filter_map(describe).collect();
        if differences.is_empty() {
            return Ok(aligned);
        }
        Err(Error::InvalidArgument(format!(
            "the baseline was measured on other cases ({}): evaluate the same ones, or save a new baseline",
            differences.join("; ")
        )))
    }
}

fn parse(text: &str) -> Result<BaselineFile, BoxError> {
    let file: BaselineFile = super::file::parse_versioned(text, VERSION, "a saved report")?;
    if file.scores.is_empty() || file.cases.is_empty() {
        return Err("it has no scores, or no cases".into());
    }
    let mut names = HashSet::default();
    for SavedScore { name, is_share, .. } in &file.scores {
        if !names.insert(name) {
            return Err(format!("it has the score {name:?} twice").into());
        }
        let range = 0.0..=if *is_share { 1.0 } else { MAX_SCORE };
        if let Some(case) = file.cases.iter().find(|case| !case.scores.get(name).is_some_and(|it| range.contains(it))) {
            return Err(format!("{:?} has no valid score {name:?}", case.name).into());
        }
    }
    Ok(file)
}

impl From<&Report> for Baseline {
    fn from(report: &Report) -> Self {
        let names = || report.score_names.iter().enumerate();
        let score = |(position, name): (usize, &String)| SavedScore {
            name: name.clone(),
            mean: report.mean(name).unwrap_or_default(),
            is_share: report.is_share(position),
        };
        let case = |case: &CaseResult| SavedCase {
            name: case.name.clone(),
            fingerprint: case.fingerprint.clone(),
            scores: names().map(|(position, name)| (name.clone(), case.mean(position))).collect(),
        };
        Self(BaselineFile {
            version: VERSION,
            subject: report.subject.clone(),
            scores: names().map(score).collect(),
            cases: report.cases.iter().map(case).collect(),
        })
    }
}

impl From<&Baseline> for Baseline {
    fn from(baseline: &Baseline) -> Self {
        baseline.clone()
    }
}

/// Hashes the input of a case and what it expects. Saved baselines have these hashes, so they must never change.
#[derive(Default)]
pub(super) struct Fingerprints {
    /// By type name. They say which lists are sets, whose order differs from one process to the next.
    schemas: HashMap<&'static str, KeySchema>,
}

impl Fingerprints {
    pub(super) fn of(&mut self, case: &JobCase) -> Result<String> {
        let mut parts = Vec::new();
        for input in &case.inputs {
            let schema = self.schemas.entry(input.info.name).or_insert_with(|| KeySchema::of_type(input.info.schema()));
            let canonical = schema.encode(json_of(input).map_err(Error::InvalidArgument)?);
            parts.push(serde_json::from_slice(&canonical.0).map_err(BoxError::from)?);
        }
        parts.push(case.canonical_expected.as_ref().unwrap_or(&case.expected).clone());
        // Without a schema, this puts all fields in alphabetical order.
        let canonical = KeySchema::of_type(Json::Bool(true)).encode(Json::Array(parts));
        Ok(Uuid::new_v5(&Uuid::NAMESPACE_OID, &canonical.0).simple().to_string())
    }
}

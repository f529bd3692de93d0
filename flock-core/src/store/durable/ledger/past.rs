//! Reads what earlier processes have left in the store, many cascades at a time.

use std::collections::HashMap;

use foldhash::HashSet;
use serde::Deserialize;

use super::backend::SOURCE;
use super::{Ledger, WITHDRAWN};
use crate::data::artifact::{ANSWER_TAG, EXTERNAL};
use crate::data::lineage::Members;
use crate::store::durable::read::to_strings;
use crate::store::durable::rows::{self, CANCELLED, EXPIRED, FAILED, MEMBER, SHARED, STAND_IN, SUCCEEDED, WITHHELD};
use crate::store::{Filter, Row, RunRecord, Table};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Failure, Result};

/// How many artifacts are read at once. Each may be large.
const ARTIFACTS_PER_PAGE: usize = 64;

/// What has happened in one cascade.
#[derive(Debug, Default)]
pub struct CascadePast {
    /// Its artifacts from outside, oldest first, without the answers to its runs' questions.
    pub publishes: Vec<PastPublish>,
    /// The ended runs whose first input it has, and those of their inner workflows.
    pub runs: Vec<PastRun>,
    /// The other cascades with which it shares a run, the stand-in cascades that it is a member of, or its members.
    pub partners: Vec<CorrelationId>,
    /// Whether [`Ledger::withdraw`] has cancelled it.
    pub is_withdrawn: bool,
}

/// An artifact from outside.
#[derive(Debug)]
pub struct PastPublish {
    /// Its id.
    pub id: ArtifactId,
    /// The name of its type.
    pub type_name: String,
    /// What [`Ledger::expect_publishes`] was given for it.
    pub note: Option<String>,
}

/// A run that has ended.
#[derive(Debug)]
pub struct PastRun {
    /// Its inputs.
    pub inputs: Vec<ArtifactId>,
    /// Its outputs.
    pub outputs: Vec<ArtifactId>,
    /// Whether the ledger's edition executed it.
    pub is_of_this_edition: bool,
}

/// Why a cascade did not come to a good end.
#[derive(Debug)]
pub enum PastProblem {
    /// A run failed, and no retry has mended it.
    Failed(Failure),
    /// This artifact expired at a gate or was withheld, as the sentence says.
    Unused(CorrelationId, ArtifactId, String),
    /// A person cancelled the cascade.
    Cancelled(CorrelationId),
}

/// A cursor over artifacts of the past, oldest first.
#[derive(Debug)]
pub struct PastArtifacts<'a> {
    ledger: &'a Ledger,
    /// `None` after the last page.
    filter: Option<Filter>,
}

impl PastArtifacts<'_> {
    /// The next few, or none at the end.
    pub async fn next(&mut self) -> Result<Vec<AnyArtifact>> {
        let store = &self.ledger.store;
        let artifacts = store.load_artifacts(self.next_rows().await?).await?;
        Ok(artifacts.into_iter().map(|artifact| store.parse_if_known(artifact)).collect())
    }

    async fn next_rows(&mut self) -> Result<Vec<Row>> {
        let Some(filter) = self.filter.take() else { return Ok(Vec::new()) };
        let page = self.ledger.store.select(Table::Artifacts, filter.clone()).await?;
        if let Some(last) = page.get(ARTIFACTS_PER_PAGE - 1) {
            self.filter = Some(Filter { positions: last.position + 1..filter.positions.end, ..filter });
        }
        Ok(page)
    }
}

/// Each method that takes cascades takes at most a few hundred.
impl Ledger {
    /// The artifacts of these cascades.
    pub fn artifacts_in(&self, cascades: &[CorrelationId]) -> PastArtifacts<'_> {
        self.artifacts_by(cascades, Vec::new())
    }

    fn artifacts_by(&self, cascades: &[CorrelationId], agents: Vec<String>) -> PastArtifacts<'_> {
        let filter = Filter { cascades: to_strings(cascades), agents, ..self.past_artifacts() };
        PastArtifacts { ledger: self, filter: (!cascades.is_empty()).then_some(filter) }
    }

    fn past_artifacts(&self) -> Filter {
        Filter { positions: 0..self.artifacts_end, limit: ARTIFACTS_PER_PAGE, own_board: true, ..Filter::default() }
    }

    async fn records_in(&self, cascades: &[CorrelationId], kinds: &[&str]) -> Result<Vec<Row>> {
        let filter =
            Filter { kinds: to_strings(kinds), positions: 0..self.records_end, own_board: true, ..Filter::default() };
        self.store.select_in_cascades(cascades, Table::Records, filter).await
    }

    /// The cascade and the name of the type of each of these artifacts that exists.
    pub async fn find(&self, ids: &[ArtifactId]) -> Result<HashMap<ArtifactId, (CorrelationId, String)>> {
        let mut found = HashMap::new();
        for ids in ids.chunks(ARTIFACTS_PER_PAGE) {
            let filter = Filter { ids: to_strings(ids), ..self.past_artifacts() };
            let rows = self.store.select(Table::Artifacts, filter).await?;
            found.extend(rows.into_iter().map(|row| (row.id.into(), (row.cascade.into(), row.kind))));
        }
        Ok(found)
    }

    /// The note that was committed with an artifact.
    pub async fn note_of(&self, artifact: &AnyArtifact) -> Result<Option<String>> {
        let filter = Filter {
            ids: to_strings([artifact.id()]),
            kinds: to_strings([SOURCE]),
            cascades: to_strings([artifact.correlation_id()]),
            own_board: true,
            ..Filter::default()
        };
        Ok(self.store.select(Table::Records, filter).await?.pop().map(|row| row.header))
    }

    /// The past of each of these cascades that has one.
    pub async fn pasts(&self, cascades: &[CorrelationId]) -> Result<HashMap<CorrelationId, CascadePast>> {
        let mut pasts = HashMap::<CorrelationId, CascadePast>::new();
        let mut notes = HashMap::new();
        let mut calls = HashSet::default();
        for row in self.records_in(cascades, &[SOURCE, SUCCEEDED, FAILED, SHARED, MEMBER, STAND_IN, CANCELLED]).await? {
            let past = pasts.entry(row.cascade.as_str().into()).or_default();
            match &*row.kind {
                SOURCE => _ = notes.insert(row.id, row.header),
                SHARED => match rows::header::<CorrelationId>(&row)? {
                    call if call.is_call() => _ = calls.insert(call),
                    partner => past.partners.push(partner),
                },
                MEMBER => past.partners.push(row.id.into()),
                STAND_IN => past.partners.extend_from_slice(rows::header::<Members>(&row)?.cascades()),
                CANCELLED => past.is_withdrawn |= row.id == WITHDRAWN,
                _ => {
                    let run = rows::to_run(&row)?;
                    past.partners.extend(run.lineage.cascades().skip(1).cloned());
                    past.runs.push(self.past_run(&run, &row));
                }
            }
        }
        for row in self.records_in(&Vec::from_iter(calls), &[SUCCEEDED, FAILED]).await? {
            let run = rows::to_run(&row)?;
            if let Some(past) = pasts.get_mut(run.lineage.outermost()) {
                past.runs.push(self.past_run(&run, &row));
            }
        }
        let mut publishes = self.artifacts_by(cascades, to_strings([EXTERNAL]));
        while publishes.filter.is_some() {
            for row in publishes.next_rows().await?.into_iter().filter(|row| !is_answer(row)) {
                let publish = PastPublish { note: notes.remove(&row.id), id: row.id.into(), type_name: row.kind };
                pasts.entry(row.cascade.into()).or_default().publishes.push(publish);
            }
        }
        Ok(pasts)
    }

    fn past_run(&self, run: &RunRecord, row: &Row) -> PastRun {
        let is_of_this_edition = row.payload == *self.backend.edition;
        PastRun { inputs: run.inputs().to_vec(), outputs: run.outputs().to_vec(), is_of_this_edition }
    }

    /// What went wrong in these cascades. A run of several counts for that of its first input.
    pub async fn problems_in(&self, cascades: &[CorrelationId]) -> Result<Vec<PastProblem>> {
        let mut problems = Vec::new();
        let mut ended_later = HashSet::default();
        for row in self.records_in(cascades, &[SUCCEEDED, FAILED, EXPIRED, WITHHELD, CANCELLED]).await?.iter().rev() {
            let cascade = CorrelationId::from(&row.cascade);
            let unused = |sentence| PastProblem::Unused(cascade.clone(), ArtifactId::from(&row.id), sentence);
            match &*row.kind {
                EXPIRED => problems.push(unused(rows::to_expiry(row)?.to_string())),
                WITHHELD => problems.push(unused(rows::to_withheld(row)?.to_string())),
                CANCELLED => problems.push(PastProblem::Cancelled(cascade)),
                kind => {
                    if ended_later.insert(&row.id) && kind == FAILED {
                        problems.extend(rows::to_run(row)?.failure.map(PastProblem::Failed));
                    }
                }
            }
        }
        problems.reverse();
        Ok(problems)
    }
}

fn is_answer(artifact: &Row) -> bool {
    #[derive(Deserialize)]
    struct Tagged {
        tags: Vec<String>,
    }
    rows::header(artifact).is_ok_and(|Tagged { tags }| tags.iter().any(|tag| tag == ANSWER_TAG))
}

//! Finds what an id, or the end of one, stands for.

use std::ops::ControlFlow;

use futures_util::TryStreamExt;
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::Access;
use crate::base::id::split_suffix;
use crate::data::record::RunRecord;
use crate::flock::tenant_ids::find_artifact;
use crate::store::{Endings, Query, RunQuery};
use crate::{AnyArtifact, CorrelationId, Result};

/// A shorter text must be a whole id.
const MIN_ENDING_CHARS: usize = 8;
const MAX_FOUND: usize = 20;

/// What an id names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IdKind {
    /// A cascade, which may be a rerun or a call.
    Cascade,
    /// An artifact.
    Artifact,
    /// A run, whether or not it has ended.
    Run,
}

/// Something that has an id. Both ids are as the caller writes them.
#[derive(Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct FoundId {
    /// What it is.
    pub kind: IdKind,
    /// Its whole id.
    pub id: String,
    /// The cascade that it is, or is in.
    pub correlation_id: String,
}

/// What has been found so far, once each.
#[derive(Default)]
struct Found(Vec<FoundId>);

impl Found {
    fn is_full(&self) -> bool {
        self.0.len() >= MAX_FOUND
    }

    fn add(&mut self, found: FoundId) {
        if !self.is_full() && !self.0.contains(&found) {
            self.0.push(found);
        }
    }
}

/// Whether `text` could be the end of a UUID.
fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// `text`, and if it `is_uuid` but for an `@rerun` or `@call`, the same in lower and in upper case.
fn spellings(text: &str, is_uuid: impl Fn(&str) -> bool) -> Vec<String> {
    let lower = text.to_ascii_lowercase();
    let mut spellings = vec![text.to_owned()];
    if is_uuid(split_suffix(&lower).0) {
        spellings.extend([lower, text.to_ascii_uppercase()]);
        spellings.sort_unstable();
        spellings.dedup();
    }
    spellings
}

impl Access {
    /// What the caller may see that has exactly this id. If there is none, those whose id ends so, which takes a scan.
    pub async fn find_id(&self, text: &str) -> Result<Vec<FoundId>> {
        let mut found = Found::default();
        let trimmed = text.trim();
        let mut ids = spellings(trimmed, |id| Uuid::try_parse(id).is_ok());
        // An id that somebody has chosen may itself have spaces around it.
        ids.extend((trimmed != text).then(|| text.to_owned()));
        for id in ids {
            self.add_exact(&id, &mut found).await?;
        }
        if found.0.is_empty() && trimmed.chars().count() >= MIN_ENDING_CHARS {
            self.add_by_ending(&spellings(trimmed, is_hex), &mut found).await?;
        }
        Ok(found.0)
    }

    async fn add_exact(&self, id: &str, found: &mut Found) -> Result<()> {
        let cascade = self.cascade_named(id).await?;
        if self.sees_cascade(&cascade).await? {
            found.add(self.found_cascade(&cascade));
        }
        let among = self.restrict(Query::new().without_values());
        if let Some(artifact) = find_artifact(&id.into(), self.tenant(), among, self.flock.runtime().store()).await? {
            found.add(self.found_artifact(&artifact));
        }
        if let Some(run) = self.run(&id.into()).await?.first() {
            found.add(self.found_run(&run.record));
        }
        Ok(())
    }

    async fn add_by_ending(&self, endings: &[String], found: &mut Found) -> Result<()> {
        let has_ending = |id: &str| endings.iter().any(|ending| id.ends_with(ending));
        let of_cascade = Endings { of_cascade: endings.to_vec(), ..Endings::default() };
        let of_id = Endings { of_id: endings.to_vec(), ..Endings::default() };
        for (kind, endings) in [(IdKind::Cascade, of_cascade), (IdKind::Artifact, of_id)] {
            let query = Query { endings: Some(Box::new(endings)), ..Query::new() };
            let mut artifacts = self.stream(query.with_inner().newest_first().without_values());
            while !found.is_full()
                && let Some(artifact) = artifacts.try_next().await?
            {
                let candidate = match kind {
                    IdKind::Cascade => self.found_cascade(artifact.correlation_id()),
                    _ => self.found_artifact(&artifact),
                };
                // The store has also matched a tenant's prefix, which would tell it that somebody else has the id.
                if has_ending(&candidate.id) {
                    found.add(candidate);
                }
            }
        }
        if found.is_full() || !endings.iter().all(|ending| is_hex(ending)) {
            return Ok(());
        }
        for run in self.list_under_way(&RunQuery::new()).await? {
            if run.record.id().with_text(has_ending) {
                found.add(self.found_run(&run.record));
            }
        }
        let runtime = self.flock.runtime();
        runtime.driver().inform_store(runtime).await?;
        let add_if_seen = |run: &RunRecord| {
            if self.sees(run.visibility()) {
                found.add(self.found_run(run));
            }
            if found.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        runtime.store().search_runs(endings, add_if_seen).await
    }

    fn found_cascade(&self, cascade: &CorrelationId) -> FoundId {
        FoundId { kind: IdKind::Cascade, id: self.cascade_name(cascade), correlation_id: self.cascade_name(cascade) }
    }

    fn found_artifact(&self, artifact: &AnyArtifact) -> FoundId {
        FoundId {
            kind: IdKind::Artifact,
            id: artifact.id().to_string(),
            ..self.found_cascade(artifact.correlation_id())
        }
    }

    fn found_run(&self, run: &RunRecord) -> FoundId {
        FoundId { kind: IdKind::Run, id: run.id().to_string(), ..self.found_cascade(run.correlation_id()) }
    }
}

//! Converts records to and from rows: runs and their state, expiries, cancellations and the like.
//!
//! The `*Header` structs are the JSON in [`Row::header`].

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{
    ABORTED, CANCELLED, EXPIRED, FAILED, MEMBER, SHARED, STAND_IN, STATE, STOPPED, SUCCEEDED, StoredToolCall,
    StoredVisibility, TURN, WITHHELD, header, is_default, record,
};
use crate::base::clock::Time;
use crate::board::CancelEffects;
use crate::data::artifact::Origin;
use crate::data::lineage::Lineage;
use crate::data::reads::Reads;
use crate::data::record::{RunMetadata, RunRecord};
use crate::data::report::Fault;
use crate::data::types::TypeInfo;
use crate::data::types::versions::{StoredJson, Versions};
use crate::store::{Row, StateEntry};
use crate::{
    AnyArtifact, ArtifactId, Expired, ExpiryReason, Failure, FailureKind, Fallback, Result, RunId, Usage, Withheld,
};

#[derive(Serialize, Deserialize)]
struct RunHeader {
    #[serde(rename = "trail")]
    lineage: Lineage,
    inputs: Vec<ArtifactId>,
    outputs: Vec<ArtifactId>,
    started_at: Time,
    attempts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    gate: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    reentry: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    failure: Option<(FailureKind, String)>,
    /// Whether the failure is permanent, which the caller of an inner workflow must know.
    #[serde(default, skip_serializing_if = "is_default")]
    permanent: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    fallback: Option<Box<Fallback>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<StoredToolCall>,
    #[serde(default, skip_serializing_if = "is_default")]
    usage: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    reasoning: String,
    #[serde(default, skip_serializing_if = "is_default")]
    visibility: StoredVisibility,
    /// Written even if it is empty, since a record without it may have read anything.
    #[serde(default = "Reads::anything")]
    reads: Reads,
    #[serde(default, skip_serializing_if = "is_default")]
    reused_from: Option<RunId>,
}

#[derive(Serialize, Deserialize)]
struct ExpiryHeader {
    #[serde(rename = "trail")]
    lineage: Lineage,
    type_name: String,
    reason: ExpiryReason,
    #[serde(default, skip_serializing_if = "is_default")]
    candidates: Vec<ArtifactId>,
}

#[derive(Serialize, Deserialize)]
struct WithheldHeader {
    #[serde(rename = "trail")]
    lineage: Lineage,
    type_name: String,
    visibility: StoredVisibility,
    consumers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StateHeader {
    WithVersions {
        visibility: StoredVisibility,
        versions: Versions,
    },
    /// The value holds no Flock type, or was stored before format 4.
    Plain(StoredVisibility),
}

/// Pushes `row`, after a [`SHARED`] link to it for each other cascade of `lineage`.
fn push_with_links(row: Row, lineage: &Lineage, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for other in lineage.cascades().skip(1) {
        let link = record(SHARED, other, Time::from_unix_micros(row.at), &lineage.cascade)?;
        rows.push(Row { id: row.id.clone(), ..link });
    }
    rows.push(row);
    Ok(())
}

/// Pushes the state that a run has written, and then its record.
pub(crate) fn push_run(run: &RunRecord, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    if let Some(metadata) = &run.metadata {
        for (key, StoredJson { json, versions }) in &metadata.state {
            let visibility = StoredVisibility::from(&metadata.state_visibility);
            let header = if is_default(versions) {
                StateHeader::Plain(visibility)
            } else {
                StateHeader::WithVersions { visibility, versions: versions.clone() }
            };
            let row = record(STATE, run.correlation_id(), run.finished_at, &header)?;
            rows.push(Row { id: key.clone(), agent: run.agent().to_owned(), payload: json.clone(), ..row });
        }
    }
    push_record_of_run(if run.failure.is_some() { FAILED } else { SUCCEEDED }, run, rows)
}

pub(crate) fn push_aborted_run(run: &RunRecord, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    push_record_of_run(ABORTED, run, rows)
}

fn push_record_of_run(kind: &str, run: &RunRecord, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    let header = RunHeader {
        lineage: Lineage::clone(&run.lineage),
        inputs: run.inputs().to_vec(),
        outputs: run.outputs().to_vec(),
        started_at: run.started_at,
        attempts: run.attempts,
        gate: run.gate,
        reentry: run.is_reentry,
        failure: run.failure().map(|failure| (failure.kind(), failure.message().to_owned())),
        permanent: run.lineage.is_inner() && run.failure().is_some_and(Failure::is_permanent),
        fallback: run.fallback().cloned().map(Box::new),
        tool_calls: run.tool_calls().iter().map(Into::into).collect(),
        usage: run.usage(),
        reasoning: run.reasoning().unwrap_or_default().to_owned(),
        visibility: run.visibility().into(),
        reads: run.metadata.as_ref().map(|metadata| metadata.reads.clone()).unwrap_or_default(),
        reused_from: run.reused_from().cloned(),
    };
    let row = record(kind, run.correlation_id(), run.finished_at, &header)?;
    push_with_links(Row { id: run.id().to_string(), agent: run.agent().to_owned(), ..row }, &run.lineage, rows)
}

/// Pushes the rows of each new stand-in cascade, which the `outputs` of a run name and its own `lineage` does not.
pub(crate) fn push_stand_ins<'a>(
    lineage: &Lineage,
    at: Time,
    outputs: impl Iterator<Item = &'a AnyArtifact>,
    rows: &mut Vec<Row>,
) -> serde_json::Result<()> {
    let mut known: HashSet<_> = lineage.stand_ins().map(|stand_in| stand_in.id()).collect();
    for stand_in in outputs.flat_map(|output| output.header().lineage.stand_ins()) {
        let Some(members) = stand_in.members() else { continue };
        if !known.insert(stand_in.id()) {
            continue;
        }
        rows.push(record(STAND_IN, stand_in.id(), at, &**members)?);
        for member in members.cascades() {
            rows.push(Row { id: stand_in.id().to_string(), ..record(MEMBER, member, at, &())? });
        }
    }
    Ok(())
}

pub(crate) fn push_cancel_effects(effects: &CancelEffects, at: Time, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for (kind, cascades) in [(CANCELLED, &effects.cancelled), (STOPPED, &effects.stopped)] {
        for cascade in cascades {
            rows.push(Row { id: effects.cause.to_string(), ..record(kind, cascade, at, &())? });
        }
    }
    Ok(())
}

pub(crate) fn to_run(row: &Row) -> Result<RunRecord> {
    let RunHeader {
        lineage,
        inputs,
        outputs,
        started_at,
        attempts,
        gate,
        reentry,
        failure,
        permanent,
        fallback,
        tool_calls,
        usage,
        reasoning,
        visibility,
        reads,
        reused_from,
    } = header(row)?;
    let origin = Arc::new(Origin { agent: row.agent.as_str().into(), inputs: inputs.into() });
    let lineage = Arc::new(lineage);
    let failure = failure.map(|(kind, text)| {
        let mut fault = Fault::new(kind, text);
        fault.is_permanent = permanent;
        Failure::new(origin.clone(), lineage.clone(), attempts, fault)
    });
    let visibility = visibility.into();
    let tool_calls = tool_calls.into_iter().map(Into::into).collect();
    let metadata = Some(Arc::new(RunMetadata {
        usage,
        reasoning,
        fallback,
        tool_calls,
        visibility,
        reads,
        reused_from,
        ..RunMetadata::default()
    }));
    Ok(RunRecord {
        origin,
        lineage,
        outputs: outputs.into(),
        started_at,
        finished_at: Time::from_unix_micros(row.at),
        attempts,
        gate,
        is_reentry: reentry,
        failure,
        metadata,
    })
}

pub(crate) fn push_expiry(expired: &Expired, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    let header = ExpiryHeader {
        lineage: Lineage::clone(&expired.lineage),
        type_name: expired.type_name.to_owned(),
        reason: expired.reason(),
        candidates: expired.candidates.clone(),
    };
    let row = record(EXPIRED, expired.correlation_id(), expired.at, &header)?;
    let row = Row { id: expired.artifact().to_string(), agent: expired.agent().to_owned(), ..row };
    push_with_links(row, &expired.lineage, rows)
}

pub(crate) fn to_expiry(row: &Row) -> Result<Expired> {
    let ExpiryHeader { lineage, type_name, reason, candidates } = header(row)?;
    Ok(Expired {
        agent: row.agent.as_str().into(),
        artifact: row.id.as_str().into(),
        type_name: TypeInfo::unparsed(&type_name).name,
        lineage: Arc::new(lineage),
        reason,
        candidates,
        at: Time::from_unix_micros(row.at),
    })
}

pub(crate) fn from_turn(publish: &AnyArtifact) -> serde_json::Result<Row> {
    let row = record(TURN, publish.correlation_id(), publish.header().created_at, &())?;
    Ok(Row { id: publish.id().to_string(), ..row })
}

pub(crate) fn push_withheld(records: &[Withheld], rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for withheld in records {
        let header = WithheldHeader {
            lineage: Lineage::clone(&withheld.lineage),
            type_name: withheld.type_name.to_owned(),
            visibility: withheld.visibility().into(),
            consumers: withheld.consumers.clone(),
        };
        let row = record(WITHHELD, withheld.correlation_id(), withheld.at, &header)?;
        let row = Row { id: withheld.artifact().to_string(), agent: withheld.produced_by.clone(), ..row };
        push_with_links(row, &withheld.lineage, rows)?;
    }
    Ok(())
}

pub(crate) fn to_withheld(row: &Row) -> Result<Withheld> {
    let WithheldHeader { lineage, type_name, visibility, consumers } = header(row)?;
    Ok(Withheld {
        artifact: row.id.as_str().into(),
        type_name: TypeInfo::unparsed(&type_name).name,
        produced_by: row.agent.clone(),
        visibility: visibility.into(),
        consumers,
        lineage: Arc::new(lineage),
        at: Time::from_unix_micros(row.at),
    })
}

pub(crate) fn to_state_entry(row: Row) -> Result<StateEntry> {
    let (visibility, versions) = match header(&row)? {
        StateHeader::WithVersions { visibility, versions } => (visibility, versions),
        StateHeader::Plain(visibility) => (visibility, Versions::default()),
    };
    Ok(StateEntry { visibility: visibility.into(), json: StoredJson { json: row.payload, versions } })
}

//! The rows of what has happened to artifacts: runs and their state, expiries, cancellations and the like.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{
    CANCELLED, EXPIRED, FAILED, MEMBER, SHARED, STAND_IN, STATE, STOPPED, SUCCEEDED, StoredVisibility, TURN, WITHHELD,
    header, is_default, record,
};
use crate::base::clock::Time;
use crate::board::CancelEffects;
use crate::data::artifact::Origin;
use crate::data::lineage::Lineage;
use crate::data::record::{RunMetadata, RunRecord};
use crate::data::report::Fault;
use crate::data::types::TypeInfo;
use crate::store::{Row, StateEntry};
use crate::{AnyArtifact, ArtifactId, Expired, ExpiryReason, Failure, FailureKind, Result, Usage, Withheld};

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
    #[serde(default, skip_serializing_if = "is_default")]
    usage: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    reasoning: String,
    #[serde(default, skip_serializing_if = "is_default")]
    visibility: StoredVisibility,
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

fn push_shared(row: Row, lineage: &Lineage, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for other in lineage.cascades().skip(1) {
        rows.push(Row {
            id: row.id.clone(),
            ..record(SHARED, other, Time::from_unix_micros(row.at), &lineage.cascade)?
        });
    }
    rows.push(row);
    Ok(())
}

pub(crate) fn push_run(run: &RunRecord, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for (metadata, (key, json)) in
        run.metadata.iter().flat_map(|metadata| metadata.state.iter().map(move |entry| (metadata, entry)))
    {
        let row =
            record(STATE, run.correlation_id(), run.finished_at, &StoredVisibility::from(&metadata.state_visibility))?;
        rows.push(Row { id: key.clone(), agent: run.agent().to_owned(), payload: json.clone(), ..row });
    }
    let header = RunHeader {
        lineage: Lineage::clone(&run.lineage),
        inputs: run.inputs().to_vec(),
        outputs: run.outputs().to_vec(),
        started_at: run.started_at,
        attempts: run.attempts,
        gate: run.gate,
        reentry: run.is_reentry,
        failure: run.failure().map(|failure| (failure.kind(), failure.message().to_owned())),
        usage: run.usage(),
        reasoning: run.reasoning().unwrap_or_default().to_owned(),
        visibility: run.visibility().into(),
    };
    let row =
        record(if run.failure.is_some() { FAILED } else { SUCCEEDED }, run.correlation_id(), run.finished_at, &header)?;
    push_shared(Row { id: run.id().to_string(), agent: run.agent().to_owned(), ..row }, &run.lineage, rows)
}

/// The stand-ins that begin with the outputs of a run.
pub(crate) fn push_stand_ins<'a>(
    run: &RunRecord,
    outputs: impl Iterator<Item = &'a AnyArtifact>,
    rows: &mut Vec<Row>,
) -> serde_json::Result<()> {
    let mut known: HashSet<_> = run.lineage.stand_ins().map(|tie| tie.id()).collect();
    for tie in outputs.flat_map(|output| output.header().lineage.stand_ins()) {
        let Some(members) = tie.members().filter(|_| known.insert(tie.id())) else { continue };
        rows.push(record(STAND_IN, tie.id(), run.finished_at, &**members)?);
        for member in members.cascades() {
            rows.push(Row { id: tie.id().to_string(), ..record(MEMBER, member, run.finished_at, &())? });
        }
    }
    Ok(())
}

pub(crate) fn push_cancel_effects(
    cancel_effects: &CancelEffects,
    at: Time,
    rows: &mut Vec<Row>,
) -> serde_json::Result<()> {
    for (kind, cascades) in [(CANCELLED, &cancel_effects.cancelled), (STOPPED, &cancel_effects.stopped)] {
        for cascade in cascades {
            rows.push(Row { id: cancel_effects.cause.to_string(), ..record(kind, cascade, at, &())? });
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
        usage,
        reasoning,
        visibility,
    } = header(row)?;
    let (origin, lineage) =
        (Arc::new(Origin { agent: row.agent.as_str().into(), inputs: inputs.into() }), Arc::new(lineage));
    let failure =
        failure.map(|(kind, text)| Failure::new(origin.clone(), lineage.clone(), attempts, Fault::new(kind, text)));
    let metadata =
        Some(Arc::new(RunMetadata { usage, reasoning, visibility: visibility.into(), ..RunMetadata::default() }));
    let (finished_at, outputs) = (Time::from_unix_micros(row.at), outputs.into());
    Ok(RunRecord {
        origin,
        lineage,
        outputs,
        started_at,
        finished_at,
        attempts,
        gate,
        is_reentry: reentry,
        failure,
        metadata,
    })
}

pub(crate) fn push_expiry(expired: &Expired, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    let (lineage, type_name) = (Lineage::clone(&expired.lineage), expired.type_name.to_owned());
    let header = ExpiryHeader { lineage, type_name, reason: expired.reason(), candidates: expired.candidates.clone() };
    let row = record(EXPIRED, expired.correlation_id(), expired.at, &header)?;
    push_shared(
        Row { id: expired.artifact().to_string(), agent: expired.agent().to_owned(), ..row },
        &expired.lineage,
        rows,
    )
}

pub(crate) fn to_expiry(row: &Row) -> Result<Expired> {
    let ExpiryHeader { lineage, type_name, reason, candidates } = header(row)?;
    let (agent, artifact, at) = (row.agent.as_str().into(), row.id.as_str().into(), Time::from_unix_micros(row.at));
    Ok(Expired {
        agent,
        artifact,
        type_name: TypeInfo::unparsed(&type_name).name,
        lineage: Arc::new(lineage),
        reason,
        candidates,
        at,
    })
}

pub(crate) fn of_turn(publish: &AnyArtifact) -> serde_json::Result<Row> {
    Ok(Row {
        id: publish.id().to_string(),
        ..record(TURN, publish.correlation_id(), publish.header().created_at, &())?
    })
}

pub(crate) fn push_withheld(all: &[Withheld], rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for withheld in all {
        let header = WithheldHeader {
            lineage: Lineage::clone(&withheld.lineage),
            type_name: withheld.type_name.to_owned(),
            visibility: withheld.visibility().into(),
            consumers: withheld.consumers.clone(),
        };
        let row = record(WITHHELD, withheld.correlation_id(), withheld.at, &header)?;
        let row = Row { id: withheld.artifact().to_string(), agent: withheld.produced_by.clone(), ..row };
        push_shared(row, &withheld.lineage, rows)?;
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

pub(crate) fn to_entry(row: Row) -> Result<StateEntry> {
    Ok(StateEntry { visibility: header::<StoredVisibility>(&row)?.into(), json: row.payload })
}

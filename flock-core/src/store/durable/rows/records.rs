//! The rows of what has happened to artifacts: runs and their state, expiries, cancellations and the like.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{
    CANCELLED, EXPIRED, FAILED, MEMBER, SHARED, STAND_IN, STATE, STOPPED, SUCCEEDED, TURN, WITHHELD, Who, header,
    is_default, record,
};
use crate::base::clock::Time;
use crate::board::Fallout;
use crate::data::artifact::Origin;
use crate::data::lineage::Trail;
use crate::data::record::{Notes, RunRecord};
use crate::data::report::Fault;
use crate::data::types::TypeInfo;
use crate::store::{Row, StateEntry};
use crate::{AnyArtifact, ArtifactId, Expired, ExpiryReason, Failure, FailureKind, Result, Usage, Withheld};

#[derive(Serialize, Deserialize)]
struct RunHeader {
    trail: Trail,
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
    visibility: Who,
}

#[derive(Serialize, Deserialize)]
struct ExpiryHeader {
    trail: Trail,
    type_name: String,
    reason: ExpiryReason,
    #[serde(default, skip_serializing_if = "is_default")]
    candidates: Vec<ArtifactId>,
}

#[derive(Serialize, Deserialize)]
struct WithheldHeader {
    trail: Trail,
    type_name: String,
    visibility: Who,
    consumers: Vec<String>,
}

fn push_shared(row: Row, trail: &Trail, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for other in trail.cascades().skip(1) {
        rows.push(Row { id: row.id.clone(), ..record(SHARED, other, Time::from_unix_micros(row.at), &trail.cascade)? });
    }
    rows.push(row);
    Ok(())
}

pub(crate) fn push_run(run: &RunRecord, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for (notes, (key, json)) in run.notes.iter().flat_map(|notes| notes.state.iter().map(move |entry| (notes, entry))) {
        let row = record(STATE, run.correlation_id(), run.finished_at, &Who::from(&notes.state_visibility))?;
        rows.push(Row { id: key.clone(), agent: run.agent().to_owned(), payload: json.clone(), ..row });
    }
    let header = RunHeader {
        trail: Trail::clone(&run.trail),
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
    push_shared(Row { id: run.id().to_string(), agent: run.agent().to_owned(), ..row }, &run.trail, rows)
}

/// The stand-ins that begin with the outputs of a run.
pub(crate) fn push_stand_ins<'a>(
    run: &RunRecord,
    outputs: impl Iterator<Item = &'a AnyArtifact>,
    rows: &mut Vec<Row>,
) -> serde_json::Result<()> {
    let mut known: HashSet<_> = run.trail.stand_ins().map(|tie| tie.id()).collect();
    for tie in outputs.flat_map(|output| output.header().trail.stand_ins()) {
        let Some(members) = tie.members().filter(|_| known.insert(tie.id())) else { continue };
        rows.push(record(STAND_IN, tie.id(), run.finished_at, &**members)?);
        for member in members.cascades() {
            rows.push(Row { id: tie.id().to_string(), ..record(MEMBER, member, run.finished_at, &())? });
        }
    }
    Ok(())
}

pub(crate) fn push_fallout(fallout: &Fallout, at: Time, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    for (kind, cascades) in [(CANCELLED, &fallout.cancelled), (STOPPED, &fallout.stopped)] {
        for cascade in cascades {
            rows.push(Row { id: fallout.cause.to_string(), ..record(kind, cascade, at, &())? });
        }
    }
    Ok(())
}

pub(crate) fn to_run(row: &Row) -> Result<RunRecord> {
    let RunHeader {
        trail,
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
    let (origin, trail) =
        (Arc::new(Origin { agent: row.agent.as_str().into(), inputs: inputs.into() }), Arc::new(trail));
    let failure =
        failure.map(|(kind, text)| Failure::new(origin.clone(), trail.clone(), attempts, Fault::new(kind, text)));
    let notes = Some(Arc::new(Notes { usage, reasoning, visibility: visibility.into(), ..Notes::default() }));
    let (finished_at, outputs) = (Time::from_unix_micros(row.at), outputs.into());
    Ok(RunRecord {
        origin,
        trail,
        outputs,
        started_at,
        finished_at,
        attempts,
        gate,
        is_reentry: reentry,
        failure,
        notes,
    })
}

pub(crate) fn push_expiry(expired: &Expired, rows: &mut Vec<Row>) -> serde_json::Result<()> {
    let (trail, type_name) = (Trail::clone(&expired.trail), expired.type_name.to_owned());
    let header = ExpiryHeader { trail, type_name, reason: expired.reason(), candidates: expired.candidates.clone() };
    let row = record(EXPIRED, expired.correlation_id(), expired.at, &header)?;
    push_shared(
        Row { id: expired.artifact().to_string(), agent: expired.agent().to_owned(), ..row },
        &expired.trail,
        rows,
    )
}

pub(crate) fn to_expiry(row: &Row) -> Result<Expired> {
    let ExpiryHeader { trail, type_name, reason, candidates } = header(row)?;
    let (agent, artifact, at) = (row.agent.as_str().into(), row.id.as_str().into(), Time::from_unix_micros(row.at));
    Ok(Expired {
        agent,
        artifact,
        type_name: TypeInfo::unparsed(&type_name).name,
        trail: Arc::new(trail),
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
            trail: Trail::clone(&withheld.trail),
            type_name: withheld.type_name.to_owned(),
            visibility: withheld.visibility().into(),
            consumers: withheld.consumers.clone(),
        };
        let row = record(WITHHELD, withheld.correlation_id(), withheld.at, &header)?;
        let row = Row { id: withheld.artifact().to_string(), agent: withheld.produced_by.clone(), ..row };
        push_shared(row, &withheld.trail, rows)?;
    }
    Ok(())
}

pub(crate) fn to_withheld(row: &Row) -> Result<Withheld> {
    let WithheldHeader { trail, type_name, visibility, consumers } = header(row)?;
    Ok(Withheld {
        artifact: row.id.as_str().into(),
        type_name: TypeInfo::unparsed(&type_name).name,
        produced_by: row.agent.clone(),
        visibility: visibility.into(),
        consumers,
        trail: Arc::new(trail),
        at: Time::from_unix_micros(row.at),
    })
}

pub(crate) fn to_entry(row: Row) -> Result<StateEntry> {
    Ok(StateEntry { visibility: header::<Who>(&row)?.into(), json: row.payload })
}

//! The stored format of artifacts and records. docs/stores.md describes it, and tests/fixtures has a file of it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::agent::spec::EXTERNAL;
use crate::artifact::{Handed, Header, Markings, Origin};
use crate::board::{Fallout, Trail};
use crate::clock::Time;
use crate::report::Fault;
use crate::store::{Notes, Row, RunRecord, StateEntry};
use crate::types::TypeInfo;
use crate::types::stored::Unparsed;
use crate::{
    AnyArtifact, ArtifactId, CorrelationId, Error, Expired, ExpiryReason, Failure, FailureKind, Result, Usage,
    Visibility, Withheld,
};

pub(crate) const SUCCEEDED: &str = "succeeded";
pub(crate) const FAILED: &str = "failed";
pub(crate) const EXPIRED: &str = "expired";
pub(crate) const WITHHELD: &str = "withheld";
/// That of a stand-in has the cascade that caused it as its id.
pub(crate) const CANCELLED: &str = "cancelled";
/// Says that the cancellation of the cascade with this id has stopped work that this cascade shared with it.
pub(crate) const STOPPED: &str = "stopped";
/// Its cascade is a stand-in, whose members the header lists.
pub(crate) const STAND_IN: &str = "stand_in";
/// Says that this cascade is among the members of the stand-in with this id.
pub(crate) const MEMBER: &str = "member";
/// Says that the publish with this id has found its cascade at rest.
pub(crate) const TURN: &str = "turn";
pub(crate) const STATE: &str = "state";
/// Says that the record with this id, in the cascade that the header names, counts towards this cascade too.
pub(crate) const SHARED: &str = "shared";

/// The outputs of a run repeat up to this many parents. Only the first has a longer list.
const FEW_PARENTS: usize = 8;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How a store keeps a resolved visibility.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Who {
    #[default]
    Public,
    Private(Vec<String>),
    Tenant(String),
    Labelled(Vec<String>),
    NotBefore(Time),
    All(Vec<Who>),
}

impl From<&Visibility> for Who {
    fn from(visibility: &Visibility) -> Self {
        match visibility {
            Visibility::Public => Self::Public,
            Visibility::Private(agents) => Self::Private(agents.clone()),
            Visibility::Tenant(tenant) => Self::Tenant(tenant.clone()),
            Visibility::Labelled(labels) => Self::Labelled(labels.clone()),
            Visibility::NotBefore(end) => Self::NotBefore((*end).into()),
            Visibility::All(parts) => Self::All(parts.iter().map(Self::from).collect()),
            Visibility::After(..) | Visibility::Inherit => Self::Private(Vec::new()),
        }
    }
}

#[doc(hidden)]
impl From<Who> for Visibility {
    fn from(stored: Who) -> Self {
        match stored {
            Who::Public => Self::Public,
            Who::Private(agents) => Self::Private(agents),
            Who::Tenant(tenant) => Self::Tenant(tenant),
            Who::Labelled(labels) => Self::Labelled(labels),
            Who::NotBefore(end) => Self::NotBefore(end.into()),
            Who::All(parts) => Self::All(parts.into_iter().map(Self::from).collect()),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct ArtifactHeader {
    version: u32,
    trail: Trail,
    #[serde(default, skip_serializing_if = "is_default")]
    parents: Vec<ArtifactId>,
    /// An output of the same run and cascade, which has the parents of both.
    #[serde(default, skip_serializing_if = "is_default")]
    sibling: Option<ArtifactId>,
    #[serde(default, skip_serializing_if = "is_default")]
    visibility: Who,
    #[serde(default, skip_serializing_if = "is_default")]
    tags: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    topic: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    handed: Option<Handed>,
    #[serde(default, skip_serializing_if = "is_default")]
    claimed_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    similarities: Vec<(u64, f32)>,
}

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

/// Those of one change.
pub(crate) fn of_artifacts<'a>(artifacts: impl Iterator<Item = &'a AnyArtifact>) -> serde_json::Result<Vec<Row>> {
    let mut first_outputs = HashMap::default();
    let to_row = |artifact: &'a AnyArtifact| {
        let origin = artifact.header().origin.as_ref().filter(|origin| origin.inputs.len() > FEW_PARENTS);
        let run_and_cascade = origin.map(|origin| (Arc::as_ptr(origin), artifact.correlation_id()));
        let first = run_and_cascade.map(|key| *first_outputs.entry(key).or_insert(artifact.id()));
        of_artifact(artifact, first.filter(|first| *first != artifact.id()))
    };
    artifacts.map(to_row).collect()
}

fn of_artifact(artifact: &AnyArtifact, sibling: Option<&ArtifactId>) -> serde_json::Result<Row> {
    let (version, payload) = artifact.to_stored()?;
    let Markings { visibility, tags, topic, handed, claimed_by, similarities, made_in: _ } = artifact.markings();
    let header = ArtifactHeader {
        version,
        trail: Trail::clone(&artifact.header().trail),
        parents: if sibling.is_some() { Vec::new() } else { artifact.parents().to_vec() },
        sibling: sibling.cloned(),
        visibility: Who::from(&visibility),
        tags,
        topic,
        handed,
        claimed_by,
        similarities,
    };
    let row = record(artifact.type_name(), artifact.correlation_id(), artifact.header().created_at, &header)?;
    Ok(Row { id: artifact.id().to_string(), agent: artifact.produced_by().to_owned(), payload, ..row })
}

/// An artifact as its own row has it: without the parents that a sibling keeps, or the members of its stand-ins.
pub(super) struct StoredArtifact {
    pub(super) header: Header,
    pub(super) value: Unparsed,
    pub(super) sibling: Option<ArtifactId>,
}

/// If even the header cannot be read, no agent may see it.
pub(super) fn to_artifact(row: Row) -> StoredArtifact {
    let (header, damage) = match serde_json::from_str::<ArtifactHeader>(&row.header) {
        Ok(header) => (header, None),
        Err(error) => {
            let (trail, visibility) = (Trail::new(row.cascade.as_str().into()), Who::Private(Vec::new()));
            let (parents, sibling, tags, topic, handed, claimed_by, similarities) = Default::default();
            let version = 1;
            let header = ArtifactHeader {
                version,
                trail,
                parents,
                sibling,
                visibility,
                tags,
                topic,
                handed,
                claimed_by,
                similarities,
            };
            (header, Some(format!("its header is damaged: {error}")))
        }
    };
    let ArtifactHeader { version, trail, parents, sibling, visibility, tags, topic, handed, claimed_by, similarities } =
        header;
    let markings =
        Markings { visibility: visibility.into(), tags, topic, handed, claimed_by, similarities, made_in: None };
    let header = Header {
        info: TypeInfo::unparsed(&row.kind),
        id: row.id.into(),
        created_at: Time::from_unix_micros(row.at),
        trail: Arc::new(trail),
        origin: (row.agent != EXTERNAL || !parents.is_empty())
            .then(|| Arc::new(Origin { agent: row.agent.into(), inputs: parents.into() })),
        markings: markings.shared(),
    };
    StoredArtifact { header, value: Unparsed { version, json: row.payload, damage }, sibling }
}

pub(crate) fn record(
    kind: &str,
    cascade: &CorrelationId,
    at: Time,
    header: &impl Serialize,
) -> serde_json::Result<Row> {
    let (kind, cascade, header) = (kind.to_owned(), cascade.to_string(), serde_json::to_string(header)?);
    Ok(Row { kind, cascade, at: at.unix_micros(), header, payload: "null".to_owned(), ..Row::default() })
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

pub(crate) fn header<T: DeserializeOwned>(row: &Row) -> Result<T> {
    let damaged = |error| format!("the record `{}` of the cascade `{}` is damaged: {error}", row.id, row.cascade);
    serde_json::from_str(&row.header).map_err(|error| Error::Store(damaged(error).into()))
}

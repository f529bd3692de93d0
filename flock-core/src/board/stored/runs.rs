//! The stored form of the runs under way, and of the other work that an `all(..)` waits for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::board::collect_sources::{SourceHandle, UpstreamWork};
use crate::board::runs::StartedRun;
use crate::board::{GateId, Seq};
use crate::data::lineage::Lineage;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredStartedRun {
    #[serde(rename = "trail")]
    lineage: Arc<Lineage>,
    source: StoredSource,
}

impl From<&StartedRun> for StoredStartedRun {
    fn from(StartedRun { lineage, source }: &StartedRun) -> Self {
        Self { lineage: lineage.clone(), source: source.into() }
    }
}

impl From<StoredStartedRun> for StartedRun {
    fn from(StoredStartedRun { lineage, source }: StoredStartedRun) -> Self {
        Self { lineage, source: source.into() }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredSource {
    seq: Seq,
    upstream: StoredUpstream,
}

#[derive(Serialize, Deserialize)]
enum StoredUpstream {
    Run(GateId),
    Armed(GateId),
    Input(GateId, usize),
}

impl From<&SourceHandle> for StoredSource {
    fn from(&SourceHandle { seq, upstream }: &SourceHandle) -> Self {
        let upstream = match upstream {
            UpstreamWork::Run(gate) => StoredUpstream::Run(gate),
            UpstreamWork::Armed(gate) => StoredUpstream::Armed(gate),
            UpstreamWork::Input(gate, slot) => StoredUpstream::Input(gate, slot),
        };
        Self { seq, upstream }
    }
}

impl From<StoredSource> for SourceHandle {
    fn from(StoredSource { seq, upstream }: StoredSource) -> Self {
        let upstream = match upstream {
            StoredUpstream::Run(gate) => UpstreamWork::Run(gate),
            StoredUpstream::Armed(gate) => UpstreamWork::Armed(gate),
            StoredUpstream::Input(gate, slot) => UpstreamWork::Input(gate, slot),
        };
        Self { seq, upstream }
    }
}

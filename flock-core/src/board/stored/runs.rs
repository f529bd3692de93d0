//! The stored form of the runs under way, and of the other work that an `all(..)` waits for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::board::gather::{Source, Upstream};
use crate::board::runs::Running;
use crate::board::{GateId, Seq};
use crate::data::lineage::Lineage;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredRunning {
    #[serde(rename = "trail")]
    lineage: Arc<Lineage>,
    source: StoredSource,
}

impl From<&Running> for StoredRunning {
    fn from(Running { lineage, source }: &Running) -> Self {
        Self { lineage: lineage.clone(), source: source.into() }
    }
}

impl From<StoredRunning> for Running {
    fn from(StoredRunning { lineage, source }: StoredRunning) -> Self {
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

impl From<&Source> for StoredSource {
    fn from(&Source { seq, upstream }: &Source) -> Self {
        let upstream = match upstream {
            Upstream::Run(gate) => StoredUpstream::Run(gate),
            Upstream::Armed(gate) => StoredUpstream::Armed(gate),
            Upstream::Input(gate, slot) => StoredUpstream::Input(gate, slot),
        };
        Self { seq, upstream }
    }
}

impl From<StoredSource> for Source {
    fn from(StoredSource { seq, upstream }: StoredSource) -> Self {
        let upstream = match upstream {
            StoredUpstream::Run(gate) => Upstream::Run(gate),
            StoredUpstream::Armed(gate) => Upstream::Armed(gate),
            StoredUpstream::Input(gate, slot) => Upstream::Input(gate, slot),
        };
        Self { seq, upstream }
    }
}

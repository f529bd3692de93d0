//! Adds the artifacts of another system to a store.

use std::sync::Arc;
use std::time::SystemTime;

use crate::board::Arrival;
use crate::data::artifact::{EXTERNAL, Header, Metadata, Origin};
use crate::data::lineage::Lineage;
use crate::data::record::{RunMetadata, RunRecord};
use crate::data::text_limit::check_text;
use crate::data::types::TypeInfo;
use crate::data::types::stored::Unparsed;
use crate::store::{Change, ChangeKind, Receipt};
use crate::{AnyArtifact, ArtifactId, Error, Flock, Result, Visibility};

/// An artifact of another system.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Foreign {
    pub id: String,
    pub type_name: String,
    pub json: String,
    pub produced_by: String,
    pub correlation_id: String,
    pub created_at: SystemTime,
    pub visibility: Visibility,
    pub tags: Vec<String>,
    /// Each agent that consumed it, and when.
    pub consumptions: Vec<(String, SystemTime)>,
}

impl Foreign {
    /// Why a store cannot take it.
    pub fn check(&self) -> Result<()> {
        let names = [&self.id, &self.type_name, &self.produced_by, &self.correlation_id].into_iter();
        let mut names = names.chain(&self.tags).chain(self.consumptions.iter().map(|(agent, _)| agent));
        names.try_for_each(|text| check_text("a name, an id or a tag", text)).map_err(Error::InvalidArgument)?;
        serde_json::from_str::<serde::de::IgnoredAny>(&self.json).map(drop).map_err(|error| Error::Other(error.into()))
    }

    fn into_change(self) -> Change {
        let (id, created_at) = (ArtifactId::from(self.id), self.created_at.into());
        let (lineage, visibility) = (
            Arc::new(Lineage::new(self.correlation_id.into())),
            self.visibility.resolve(created_at, &Visibility::Public),
        );
        let origin =
            |agent: &str, inputs: &[ArtifactId]| Arc::new(Origin { agent: agent.into(), inputs: inputs.into() });
        let runs = self.consumptions.iter().map(|(agent, at)| RunRecord {
            metadata: Some(Arc::new(RunMetadata { visibility: visibility.clone(), ..RunMetadata::default() })),
            ..RunRecord::new(origin(agent, std::slice::from_ref(&id)), lineage.clone(), (*at).into())
        });
        let runs = runs.collect();
        let origin = (self.produced_by != EXTERNAL).then(|| origin(&self.produced_by, &[]));
        let metadata = Metadata { visibility, tags: self.tags, ..Metadata::default() }.shared();
        let header = Header { info: TypeInfo::unparsed(&self.type_name), id, created_at, lineage, origin, metadata };
        let artifact = AnyArtifact::new(header, Unparsed { version: 1, json: self.json, damage: None });
        let arrival = Arrival { artifact, plain: false, embargo: None, matches: Default::default() };
        Change::new([arrival].into(), ChangeKind::Import(runs))
    }
}

/// Adds artifacts that trigger nothing, and gives how many of them were new.
pub async fn import<W>(flock: &Flock<W>, artifacts: Vec<Foreign>) -> Result<usize> {
    let (mut changes, mut new) = (Vec::from_iter(artifacts.into_iter().map(Foreign::into_change)), 0);
    let submitted = flock.runtime().with_room(flock.caller(), |locked| {
        Some(changes.drain(..).map(|change| locked.submit(change)).collect::<Vec<_>>())
    });
    for pending in submitted.await? {
        new += usize::from(matches!(pending.wait(flock.runtime()).await?, Receipt::Committed));
    }
    Ok(new)
}

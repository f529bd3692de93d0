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
pub struct ImportedArtifact {
    /// The artifact's id. If the store has this id already, the artifact is skipped.
    pub id: String,
    /// The name of the artifact's type, which the flock need not know.
    pub type_name: String,
    /// The payload, which is stored unparsed as version 1 of its type.
    pub json: String,
    /// The name of the agent that made the artifact, or `external` for an outside publish.
    pub produced_by: String,
    /// The id of the artifact's cascade.
    pub correlation_id: String,
    /// When the artifact was made.
    pub created_at: SystemTime,
    /// Who may see the artifact. An embargo counts from `created_at`.
    pub visibility: Visibility,
    /// The artifact's tags.
    pub tags: Vec<String>,
    /// Each agent that consumed the artifact, and when. Each becomes the record of a run.
    pub consumptions: Vec<(String, SystemTime)>,
}

impl ImportedArtifact {
    /// Fails if a store cannot take the artifact, because a name, an id or a tag is invalid or the JSON is malformed.
    pub fn check(&self) -> Result<()> {
        let names = [&self.id, &self.type_name, &self.produced_by, &self.correlation_id];
        let consumers = self.consumptions.iter().map(|(agent, _)| agent);
        for text in names.into_iter().chain(&self.tags).chain(consumers) {
            check_text("a name, an id or a tag", text).map_err(Error::InvalidArgument)?;
        }
        serde_json::from_str::<serde::de::IgnoredAny>(&self.json).map_err(|error| Error::Other(error.into()))?;
        Ok(())
    }

    fn into_change(self) -> Change {
        let id = ArtifactId::from(self.id);
        let created_at = self.created_at.into();
        let lineage = Arc::new(Lineage::new(self.correlation_id.into()));
        let visibility = self.visibility.resolve(created_at, &Visibility::Public);
        let origin_of =
            |agent: &str, inputs: &[ArtifactId]| Arc::new(Origin { agent: agent.into(), inputs: inputs.into() });

        let runs = self.consumptions.iter().map(|(agent, consumed_at)| RunRecord {
            metadata: Some(Arc::new(RunMetadata { visibility: visibility.clone(), ..RunMetadata::default() })),
            ..RunRecord::new(origin_of(agent, std::slice::from_ref(&id)), lineage.clone(), (*consumed_at).into())
        });
        let runs = runs.collect();

        let origin = (self.produced_by != EXTERNAL).then(|| origin_of(&self.produced_by, &[]));
        let metadata = Metadata { visibility, tags: self.tags, ..Metadata::default() }.into_shared();
        let header = Header { info: TypeInfo::unparsed(&self.type_name), id, created_at, lineage, origin, metadata };
        let artifact = AnyArtifact::new(header, Unparsed::of_json(self.json));
        let arrival = Arrival { artifact, is_uncorrelated: false, embargo: None, matches: Default::default() };
        Change::new([arrival].into(), ChangeKind::Import(runs))
    }
}

/// Stores artifacts without triggering any agent, and returns how many of them were new.
pub async fn import<W>(flock: &Flock<W>, artifacts: Vec<ImportedArtifact>) -> Result<usize> {
    let mut changes: Vec<_> = artifacts.into_iter().map(ImportedArtifact::into_change).collect();
    let submit_all = flock
        .runtime()
        .with_room(flock.caller(), |locked| changes.drain(..).map(|change| locked.submit(change)).collect::<Vec<_>>());
    let mut new_count = 0;
    for pending in submit_all.await? {
        if matches!(pending.wait(flock.runtime()).await?, Receipt::Committed) {
            new_count += 1;
        }
    }
    Ok(new_count)
}

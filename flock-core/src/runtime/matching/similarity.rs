//! Applies `semantic_match` to the gate matches of a change, before it is committed. So a restart embeds nothing again.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Matcher, Mismatch};
use crate::AnyArtifact;
use crate::agent::semantic::{Failed, text_of_artifact};
use crate::base::causes::panic_message;
use crate::base::const_text::hash_name;
use crate::board::{Arrival, GateMatch, MatchOutcome};
use crate::data::artifact::Header;
use crate::spec::SemanticSpec;
use crate::store::Change;

impl SemanticSpec {
    /// The key of a similarity in an artifact's metadata. It is part of the stored format.
    fn key(&self, query: &str) -> u64 {
        hash_name(&format!("{}\n{query}", self.field))
    }
}

/// Checks a `semantic_match` by what was measured when the artifact was published. `None` if that is not on record.
pub(crate) fn check_similarity(semantic: &SemanticSpec, artifact: &AnyArtifact) -> Option<Result<(), Mismatch>> {
    let measured = &artifact.header().metadata.as_ref()?.similarities;
    for &query in semantic.queries {
        let &(_, similarity) = measured.iter().find(|(key, _)| *key == semantic.key(query))?;
        if similarity < semantic.threshold {
            return Some(Err(Mismatch::Dissimilar { query, similarity, threshold: semantic.threshold }));
        }
    }
    Some(Ok(()))
}

impl Matcher {
    /// Only what a gate would otherwise accept is embedded.
    pub(crate) async fn score_similarity(&self, changes: Vec<&mut Change>) {
        let Some(embeddings) = &self.services.resources.embeddings else { return };
        let (mut arrivals, mut texts) = (Vec::new(), Vec::new());
        for Change { arrivals: new, decided_subject, .. } in changes {
            arrivals.extend(
                new.iter_mut().chain(decided_subject.as_mut().map(|decided_subject| &mut decided_subject.arrival)),
            );
        }
        for Arrival { artifact, matches, .. } in arrivals.iter_mut().map(|arrival| &mut **arrival) {
            for gate_match in matches {
                let Some(semantic) = self.semantic_for(gate_match) else { continue };
                match self.text_for(gate_match, artifact) {
                    Ok(text) => {
                        texts.extend([text].into_iter().chain(semantic.queries.iter().map(|&it| it.to_owned())))
                    }
                    Err(failed) => fault(gate_match, artifact, &failed),
                }
            }
        }
        let mut vectors = embeddings.of(texts).await.into_iter();
        for Arrival { artifact, matches, .. } in arrivals {
            let mut similarities = Vec::new();
            matches.retain(|gate_match| {
                let Some(semantic) = self.semantic_for(gate_match) else { return true };
                let own: Vec<_> = vectors.by_ref().take(1 + semantic.queries.len()).collect();
                match own.into_iter().collect::<Result<Vec<_>, _>>() {
                    Ok(own) => {
                        let measured = own[1..].iter().map(|query| query.similarity(&own[0]));
                        similarities
                            .extend(semantic.queries.iter().map(|query| semantic.key(query)).zip(measured.clone()));
                        { measured }.all(|similarity| similarity >= semantic.threshold)
                    }
                    Err(failed) => {
                        fault(gate_match, artifact, &failed);
                        true
                    }
                }
            });
            self.plan.note_lone_matches(artifact, matches);
            if !similarities.is_empty() {
                let mut metadata = artifact.metadata();
                metadata.similarities.extend(similarities);
                *artifact = artifact
                    .to_value()
                    .into_artifact(Header { metadata: metadata.shared(), ..artifact.header().clone() });
            }
        }
    }

    fn semantic_for(&self, gate_match: &GateMatch) -> Option<&'static SemanticSpec> {
        let semantic = self.plan.gates[gate_match.gate].spec.semantic;
        semantic.filter(|semantic| {
            semantic.slot == gate_match.slot && !matches!(gate_match.outcome(), MatchOutcome::Faulted(_))
        })
    }

    fn text_for(&self, gate_match: &GateMatch, artifact: &AnyArtifact) -> Result<String, Failed> {
        let agent = self.plan.gates[gate_match.gate].agent;
        let (fields, nth) =
            (&self.agents[agent].behavior.fields, gate_match.gate - self.plan.agents[agent].gates.start);
        let Some((_, field)) = fields.iter().find(|(gate, _)| *gate == nth) else {
            return Ok(text_of_artifact(artifact));
        };
        catch_unwind(AssertUnwindSafe(|| field(artifact.payload())))
            .map_err(|panic| format!("its `semantic_field` panicked: {}", panic_message(&*panic)).into())
    }
}

fn fault(gate_match: &mut GateMatch, artifact: &AnyArtifact, reason: &str) {
    let message = format!("its `semantic_match` has no answer for a {}, since {reason}", artifact.type_name());
    *gate_match = GateMatch::new(
        gate_match.gate,
        gate_match.slot,
        gate_match.tenant().cloned(),
        MatchOutcome::Faulted(message.into()),
    );
}

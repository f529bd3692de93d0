//! Applies `semantic_match` to the gate matches of a change, before it is committed. So a restart embeds nothing again.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Matcher, Mismatch};
use crate::AnyArtifact;
use crate::agent::semantic::{EmbedError, text_of_artifact};
use crate::base::causes::panic_message;
use crate::base::const_text::hash_name;
use crate::board::{Arrival, GateMatch, MatchOutcome};
use crate::data::artifact::Header;
use crate::spec::SemanticSpec;
use crate::store::Change;

impl SemanticSpec {
    /// The key of a similarity in an artifact's metadata. It is part of the stored format.
    fn similarity_key(&self, query: &str) -> u64 {
        hash_name(&format!("{}\n{query}", self.field))
    }
}

/// Checks a `semantic_match` by what was measured when the artifact was published. `None` if that is not on record.
pub(crate) fn check_similarity(semantic: &SemanticSpec, artifact: &AnyArtifact) -> Option<Result<(), Mismatch>> {
    let measured = &artifact.header().metadata.as_ref()?.similarities;
    for &query in semantic.queries {
        let &(_, similarity) = measured.iter().find(|(key, _)| *key == semantic.similarity_key(query))?;
        if similarity < semantic.threshold {
            return Some(Err(Mismatch::Dissimilar { query, similarity, threshold: semantic.threshold }));
        }
    }
    Some(Ok(()))
}

impl Matcher {
    /// Removes the gate matches whose `semantic_match` fails, and notes the similarities in the artifacts' metadata.
    ///
    /// Only what a gate would otherwise accept is embedded, and all of it in one call.
    pub(crate) async fn score_similarity(&self, changes: Vec<&mut Change>) {
        let Some(embeddings) = &self.services.resources.embeddings else { return };
        let mut arrivals = Vec::new();
        for change in changes {
            arrivals.extend(change.arrivals.iter_mut());
            if let Some(subject) = &mut change.decided_subject {
                arrivals.push(&mut subject.arrival);
            }
        }
        let mut texts = Vec::new();
        for arrival in &mut arrivals {
            self.add_texts_to_embed(arrival, &mut texts);
        }
        // The vectors come in the order of `texts`, so this second pass must visit the same gate matches.
        let mut vectors = embeddings.embed(texts).await.into_iter();
        for Arrival { artifact, matches, .. } in arrivals {
            let mut similarities = Vec::new();
            matches.retain(|gate_match| {
                let Some(semantic) = self.semantic_spec_of(gate_match) else { return true };
                // All are taken before any error is looked at, so that the next gate match starts at its own.
                let results: Vec<_> = vectors.by_ref().take(1 + semantic.queries.len()).collect();
                let embedded = match results.into_iter().collect::<Result<Vec<_>, _>>() {
                    Ok(embedded) => embedded,
                    Err(reason) => {
                        mark_faulted(gate_match, artifact, &reason);
                        return true;
                    }
                };
                let mut is_similar = true;
                for (query, query_vector) in semantic.queries.iter().zip(&embedded[1..]) {
                    let similarity = query_vector.similarity(&embedded[0]);
                    similarities.push((semantic.similarity_key(query), similarity));
                    is_similar &= similarity >= semantic.threshold;
                }
                is_similar
            });
            self.plan.set_publish_routes(artifact, matches);
            if !similarities.is_empty() {
                *artifact = with_similarities(artifact, similarities);
            }
        }
    }

    /// For each gate match with a `semantic_match`, adds the artifact's text and then the gate's queries.
    fn add_texts_to_embed(&self, arrival: &mut Arrival<AnyArtifact>, texts: &mut Vec<String>) {
        for gate_match in &mut arrival.matches {
            let Some(semantic) = self.semantic_spec_of(gate_match) else { continue };
            match self.text_to_embed(gate_match, &arrival.artifact) {
                Ok(text) => {
                    texts.push(text);
                    texts.extend(semantic.queries.iter().map(|&query| query.to_owned()));
                }
                Err(reason) => mark_faulted(gate_match, &arrival.artifact, &reason),
            }
        }
    }

    /// The `semantic_match` on the slot of a gate match. `None` if the match has already faulted.
    fn semantic_spec_of(&self, gate_match: &GateMatch) -> Option<&'static SemanticSpec> {
        let semantic = self.plan.gates[gate_match.gate].spec.semantic?;
        let is_faulted = matches!(gate_match.outcome(), MatchOutcome::Faulted(_));
        (semantic.slot == gate_match.slot && !is_faulted).then_some(semantic)
    }

    /// The gate's `semantic_field` of the artifact, or the text of the whole artifact if the gate names none.
    fn text_to_embed(&self, gate_match: &GateMatch, artifact: &AnyArtifact) -> Result<String, EmbedError> {
        let agent = self.plan.gates[gate_match.gate].agent;
        let gate_index = gate_match.gate - self.plan.agents[agent].gates.start;
        let fields = &self.agents[agent].behavior.semantic_fields;
        let Some((_, read_field)) = fields.iter().find(|(gate, _)| *gate == gate_index) else {
            return Ok(text_of_artifact(artifact));
        };
        catch_unwind(AssertUnwindSafe(|| read_field(artifact.payload())))
            .map_err(|panic| format!("its `semantic_field` panicked: {}", panic_message(&*panic)).into())
    }
}

fn with_similarities(artifact: &AnyArtifact, similarities: Vec<(u64, f32)>) -> AnyArtifact {
    let mut metadata = artifact.metadata();
    metadata.similarities.extend(similarities);
    artifact.to_value().into_artifact(Header { metadata: metadata.into_shared(), ..artifact.header().clone() })
}

fn mark_faulted(gate_match: &mut GateMatch, artifact: &AnyArtifact, reason: &str) {
    let message = format!("its `semantic_match` has no answer for a {}, since {reason}", artifact.type_name());
    let outcome = MatchOutcome::Faulted(message.into());
    *gate_match = GateMatch::new(gate_match.gate, gate_match.slot, gate_match.tenant().cloned(), outcome);
}

//! Applies `semantic_match` to the verdicts of a change, before it is committed. So a restart embeds nothing again.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::AnyArtifact;
use crate::agent::semantic::{Failed, text_of_artifact};
use crate::base::causes::panic_message;
use crate::base::const_text::hash_name;
use crate::board::{Arrival, Finding, Verdict};
use crate::data::artifact::Header;
use crate::runtime::{Refusal, Runtime};
use crate::spec::MeaningSpec;
use crate::store::Change;

impl MeaningSpec {
    /// The key of a similarity in an artifact's markings. It is part of the stored format.
    fn key(&self, query: &str) -> u64 {
        hash_name(&format!("{}\n{query}", self.field))
    }
}

/// Checks a `semantic_match` by what was measured when the artifact was published. `None` if that is not on record.
pub(crate) fn check_similarity(meaning: &MeaningSpec, artifact: &AnyArtifact) -> Option<Result<(), Refusal>> {
    let measured = &artifact.header().markings.as_ref()?.similarities;
    for &query in meaning.queries {
        let &(_, similarity) = measured.iter().find(|(key, _)| *key == meaning.key(query))?;
        if similarity < meaning.threshold {
            return Some(Err(Refusal::Dissimilar { query, similarity, threshold: meaning.threshold }));
        }
    }
    Some(Ok(()))
}

impl Runtime {
    /// Only what a gate would otherwise accept is embedded.
    pub(crate) async fn measure(&self, changes: Vec<&mut Change>) {
        let Some(embeddings) = &self.services.resources.embeddings else { return };
        let (mut arrivals, mut texts) = (Vec::new(), Vec::new());
        for Change { arrivals: new, offer, .. } in changes {
            arrivals.extend(new.iter_mut().chain(offer.as_mut().map(|offer| &mut offer.arrival)));
        }
        for Arrival { token, verdicts, .. } in arrivals.iter_mut().map(|arrival| &mut **arrival) {
            for verdict in verdicts {
                let Some(meaning) = self.meaning_for(verdict) else { continue };
                match self.text_for(verdict, token) {
                    Ok(text) => texts.extend([text].into_iter().chain(meaning.queries.iter().map(|&it| it.to_owned()))),
                    Err(failed) => fault(verdict, token, &failed),
                }
            }
        }
        let mut vectors = embeddings.of(texts).await.into_iter();
        for Arrival { token, verdicts, .. } in arrivals {
            let mut similarities = Vec::new();
            verdicts.retain(|verdict| {
                let Some(meaning) = self.meaning_for(verdict) else { return true };
                let own: Vec<_> = vectors.by_ref().take(1 + meaning.queries.len()).collect();
                match own.into_iter().collect::<Result<Vec<_>, _>>() {
                    Ok(own) => {
                        let measured = own[1..].iter().map(|query| query.similarity(&own[0]));
                        similarities
                            .extend(meaning.queries.iter().map(|query| meaning.key(query)).zip(measured.clone()));
                        { measured }.all(|similarity| similarity >= meaning.threshold)
                    }
                    Err(failed) => {
                        fault(verdict, token, &failed);
                        true
                    }
                }
            });
            self.plan.note_lone_verdicts(token, verdicts);
            if !similarities.is_empty() {
                let mut markings = token.markings();
                markings.similarities.extend(similarities);
                *token =
                    token.to_value().into_artifact(Header { markings: markings.shared(), ..token.header().clone() });
            }
        }
    }

    fn meaning_for(&self, verdict: &Verdict) -> Option<&'static MeaningSpec> {
        let meaning = self.plan.gates[verdict.gate].spec.meaning;
        meaning.filter(|meaning| meaning.slot == verdict.slot && !matches!(verdict.finding(), Finding::Faulted(_)))
    }

    fn text_for(&self, verdict: &Verdict, artifact: &AnyArtifact) -> Result<String, Failed> {
        let agent = self.plan.gates[verdict.gate].agent;
        let (fields, nth) =
            (&self.members[agent].agent.behavior.fields, verdict.gate - self.plan.agents[agent].gates.start);
        let Some((_, field)) = fields.iter().find(|(gate, _)| *gate == nth) else {
            return Ok(text_of_artifact(artifact));
        };
        catch_unwind(AssertUnwindSafe(|| field(artifact.payload())))
            .map_err(|panic| format!("its `semantic_field` panicked: {}", panic_message(&*panic)).into())
    }
}

fn fault(verdict: &mut Verdict, artifact: &AnyArtifact, reason: &str) {
    let message = format!("its `semantic_match` has no answer for a {}, since {reason}", artifact.type_name());
    *verdict = Verdict::new(verdict.gate, verdict.slot, verdict.tenant().cloned(), Finding::Faulted(message.into()));
}

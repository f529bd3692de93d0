//! `best_of`: makes several candidates at once, and keeps one by its score or by a vote.

use futures_util::future::join_all;

use super::candidate::run_candidate;
use super::outputs::Outputs;
use crate::agent::behavior::{BestOf, Ranking};
use crate::agent::ctx::PendingWrites;
use crate::data::key::{JoinKey, KeySchema};
use crate::data::report::Fault;
use crate::{Ctx, FailureKind};

/// A candidate that fails is left out, unless all do. Of equally good ones the first wins.
pub(super) async fn best_candidate(ctx: &Ctx, writes: &PendingWrites, best_of: &BestOf) -> Result<Outputs, Fault> {
    let (mut candidates, mut numbers, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    let contexts = Vec::from_iter((0..).take(best_of.candidates).map(|number| ctx.for_candidate(number)));
    for (number, outcome) in (0..).zip(join_all(contexts.iter().map(|ctx| run_candidate(ctx, writes))).await) {
        match outcome {
            Ok(outputs) => {
                candidates.push(outputs);
                numbers.push(number);
            }
            Err(fault) => faults.push(fault),
        }
    }
    let scores = match &best_of.ranking {
        Ranking::Score(score) => {
            let score = |outputs: &Outputs| score(outputs.values()).filter(|score| !score.is_nan());
            candidates.iter().map(|outputs| score(outputs).unwrap_or(f64::NEG_INFINITY)).collect()
        }
        Ranking::Vote => count_votes(ctx, &candidates)?,
    };
    let scored = scores.into_iter().zip(numbers.into_iter().zip(candidates));
    let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, best)| best);
    best.inspect(|(number, _)| ctx.show_candidate(*number)).map(|(_, outputs)| outputs).ok_or_else(|| {
        // What one candidate has found to be permanent holds for the next attempt too.
        let fault = faults.into_iter().min_by_key(|fault| !fault.is_permanent);
        fault.unwrap_or_else(|| Fault::new(FailureKind::Error, "`best_of` has no candidates".to_owned()))
    })
}

/// For each candidate, how many are equal to it.
fn count_votes(ctx: &Ctx, candidates: &[Outputs]) -> Result<Vec<f64>, Fault> {
    let schemas = Vec::from_iter(ctx.acting().declared.outputs.iter().map(|it| KeySchema::of_type(it.info.schema())));
    let ballots = candidates.iter().map(|outputs| ballot(outputs, &schemas)).collect::<Result<Vec<_>, _>>();
    let ballots = ballots.map_err(|error| Fault::of_error(FailureKind::InvalidOutput, error.into()))?;
    Ok(ballots.iter().map(|own| ballots.iter().filter(|other| *other == own).count() as f64).collect())
}

/// A candidate's outputs in a form that is the same for equal values, though their types need no `PartialEq`.
fn ballot(outputs: &Outputs, schemas: &[KeySchema]) -> serde_json::Result<Vec<(usize, JoinKey)>> {
    let entries = outputs.list.iter().map(|output| {
        let info = output.value.info;
        let mut json = info.methods.write_json(&*output.value.payload)?;
        // Two decisions hardly ever have the same probabilities.
        if info.question.is_some() {
            json = json["choice"].take();
        }
        Ok((output.position, schemas[output.position].encode(json)))
    });
    entries.collect()
}

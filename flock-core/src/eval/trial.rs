//! Runs one case once, and scores it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::time::Instant;

use super::job::JobCase;
use super::report::Trial;
use super::sandbox::{Outcome, Sandbox};
use super::score::{Scored, Scorer};
use super::subject::Subject;
use crate::base::causes::panic_message;
use crate::data::types::Value;
use crate::{Error, Result, Usage};

/// Above any real score, and so low that no sum of squares overflows.
pub(super) const MAX_SCORE: f64 = 1e100;

pub(super) struct TrialRunner<'a> {
    pub(super) sandbox: Sandbox,
    pub(super) subject: &'a Subject,
    pub(super) cases: &'a [JobCase],
    pub(super) scorers: &'a [Scorer<'a, usize>],
}

impl TrialRunner<'_> {
    pub(super) async fn run(&self, position: usize) -> Result<Trial> {
        let case = &self.cases[position];
        let started_at = Instant::now();
        let Outcome { outputs, failure, undone, usage } = self.sandbox.run(self.subject, case.inputs.clone()).await?;
        let mut trial = Trial {
            outputs,
            failure,
            scores: vec![0.0; self.scorers.len()],
            judge_failure: None,
            usage,
            judge_usage: Usage::default(),
            duration: started_at.elapsed(),
        };
        if trial.failure.is_some() {
            return Ok(trial);
        }

        // No judge is paid before every score has found its output.
        let mut all_scored = Vec::new();
        for scorer in self.scorers {
            match call_score(scorer, case, || (scorer.apply)(&position, &trial.outputs))? {
                Ok(scored) => all_scored.push(scored),
                Err(missing) => {
                    let cause = undone.map(|undone| format!(": {undone}")).unwrap_or_default();
                    return Ok(Trial { failure: Some(missing + &cause), ..trial });
                }
            }
        }
        for (index, (scorer, scored)) in self.scorers.iter().zip(all_scored).enumerate() {
            let score = match scored {
                Scored::Number(score) => score,
                Scored::AskJudge(inputs) => self.ask_judge(scorer, case, inputs, &mut trial).await?,
            };
            // A failed case scores 0, and must never beat one that has run.
            if !(0.0..=MAX_SCORE).contains(&score) {
                return Err(broken_score(
                    scorer,
                    case,
                    &format!("gave {score:?}, and must give a number from 0 to 1e100"),
                ));
            }
            trial.scores[index] = score;
        }
        Ok(trial)
    }

    async fn ask_judge(
        &self,
        scorer: &Scorer<'_, usize>,
        case: &JobCase,
        inputs: Vec<Value>,
        trial: &mut Trial,
    ) -> Result<f64> {
        let judge = scorer.judge.as_ref().expect("only a scorer that has a judge asks one");
        let Outcome { outputs, failure, usage, .. } = self.sandbox.invoke(&judge.agent, inputs).await?;
        trial.judge_usage += usage;
        let score = call_score(scorer, case, || failure.map_or_else(|| (judge.read_verdict)(&(), &outputs), Err))?;
        Ok(score.unwrap_or_else(|why| {
            trial.judge_failure.get_or_insert(format!("the judge of {:?}: {why}", scorer.name));
            0.0
        }))
    }
}

/// Calls the user's closure. Its panic says nothing about the output, so it ends the evaluation.
fn call_score<T>(scorer: &Scorer<'_, usize>, case: &JobCase, call: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call))
        .map_err(|panic| broken_score(scorer, case, &format!("panicked: {}", panic_message(&*panic))))
}

fn broken_score(scorer: &Scorer<'_, usize>, case: &JobCase, what: &str) -> Error {
    Error::InvalidArgument(format!("on {:?}, the score {:?} {what}", case.name, scorer.name))
}

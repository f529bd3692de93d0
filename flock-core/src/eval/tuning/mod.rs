//! `flock.tune(..)`: measures several sets of examples, and keeps the best.
//!
//! `pool` draws the sets, `tuned` is the result, and `examples` are the chosen ones with their file, which
//! has a `type_digest` of each type.

mod examples;
mod pool;
mod tuned;
mod type_digest;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;

pub use self::examples::TunedExamples;
use self::pool::Pool;
pub use self::tuned::Tuned;
use super::subject::Subject;
use super::{Dataset, Evaluation, Report, Score, Trial};
use crate::agent::registered::RegisteredAgent;
use crate::agent::{Agent, Signature};
use crate::data::types::Values;
use crate::{Error, Example, Flock, IntoAgent, IntoExampleOutput, Result};

impl<W> Flock<W> {
    /// Chooses an agent's examples from `train` when awaited, by their score on `validation`.
    ///
    /// It [evaluates](Self::evaluate) the agent as it is, and then with each of several sets of examples. The flock
    /// stays as it is: give the result to [`tuned_examples`](crate::FlockBuilder::tuned_examples).
    ///
    /// # Errors
    ///
    /// - Those of [`evaluate`](Self::evaluate).
    /// - [`Error::InvalidArgument`] if the cases of `train` cannot be examples for the agent, or if `max_examples` or
    ///   `candidates` is 0.
    /// - [`Error::Other`] if no set of examples could be scored.
    #[doc(alias("optimize", "prompt optimization"))]
    pub fn tune<'a, A, Kind, In, Label, Output>(
        &'a self,
        agent: A,
        train: &'a Dataset<In, Label>,
        validation: &'a Dataset<In, Label>,
    ) -> Tune<'a, In, Label, Output>
    where
        A: IntoAgent<Kind>,
        A::Declared: Signature<In, Output>,
        Label: IntoExampleOutput<Output>,
    {
        let agent = self.runtime().resolve_to_evaluate(Agent::new(agent));
        let evaluation = Evaluation::new(self.runtime(), Subject::agent(agent.clone()), validation);
        Tune { agent, evaluation, train, validation, max_examples: 8, candidates: 8, seed: 0 }
    }
}

/// A search for examples that runs when it is awaited.
///
/// The first score decides, and later ones break ties. Without any it has the score `match`.
#[must_use = "nothing is tuned until this is awaited"]
pub struct Tune<'a, In, Label, Output> {
    agent: Arc<RegisteredAgent>,
    /// Never runs itself. Each set of examples gets a copy.
    evaluation: Evaluation<'a, In, Label, Output>,
    train: &'a Dataset<In, Label>,
    validation: &'a Dataset<In, Label>,
    max_examples: usize,
    candidates: usize,
    seed: u64,
}

impl<'a, In: Sync, Label: Sync, Output: Values> Tune<'a, In, Label, Output> {
    /// Sets how many examples a set has at most, 8 by default.
    pub fn max_examples(self, max_examples: usize) -> Self {
        Self { max_examples, ..self }
    }

    /// Sets how many sets are drawn, 8 by default. Each costs one evaluation.
    pub fn candidates(self, candidates: usize) -> Self {
        Self { candidates, ..self }
    }

    /// Draws other sets. The same seed and cases always give the same ones.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// As [`Evaluation::repeats`].
    pub fn repeats(self, repeats: usize) -> Self {
        Self { evaluation: self.evaluation.repeats(repeats), ..self }
    }

    /// As [`Evaluation::concurrency`].
    pub fn concurrency(self, cases: usize) -> Self {
        Self { evaluation: self.evaluation.concurrency(cases), ..self }
    }

    /// As [`Evaluation::timeout`].
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { evaluation: self.evaluation.timeout(timeout), ..self }
    }

    /// As [`Evaluation::score`].
    pub fn score<S: Score>(
        self,
        name: impl Into<String>,
        score: impl Fn(&Label, &Output) -> S + Send + Sync + 'a,
    ) -> Self {
        Self { evaluation: self.evaluation.score(name, score), ..self }
    }

    /// As [`Evaluation::judge`].
    pub fn judge<A, Kind, Question: Values, Verdict: Values, S: Score>(
        self,
        name: impl Into<String>,
        agent: A,
        ask: impl Fn(&In, &Label, &Output) -> Question + Send + Sync + 'a,
        score: impl Fn(&Verdict) -> S + Send + Sync + 'a,
    ) -> Self
    where
        A: IntoAgent<Kind>,
        A::Declared: Signature<Question, Verdict>,
    {
        Self { evaluation: self.evaluation.judge(name, agent, ask, score), ..self }
    }
}

impl<'a, In, Label, Output> IntoFuture for Tune<'a, In, Label, Output>
where
    In: Values + Clone + Sync,
    Label: IntoExampleOutput<Output> + Clone + Serialize + Sync + 'static,
    Output: Values + 'a,
{
    type Output = Result<Tuned>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { agent, evaluation, train, validation, max_examples, candidates, seed } = self;
        Box::pin(async move {
            if max_examples == 0 || candidates == 0 {
                return Err(Error::InvalidArgument("`max_examples` and `candidates` must be at least 1".to_owned()));
            }
            let pool = Pool::new(&agent, to_examples(train), &to_examples(validation))?;
            let before = evaluation.of_subject(Subject::agent(agent.clone())).await?;
            let examples = TunedExamples::of(&agent);
            let mut tuned = Tuned::new(examples, before, pool.left_out());
            // A wrong key, a server that is down or a prompt that is too long must not read as "no examples help".
            let mut causes = Vec::new();
            for set in pool.draw_sets(max_examples, candidates, seed) {
                let candidate = Arc::new(agent.with_examples(set));
                let report = evaluation.of_subject(Subject::agent(candidate.clone())).await?;
                causes.push(why_nothing_was_scored(&report));
                tuned.consider(TunedExamples::of(&candidate), report);
            }
            match causes.into_iter().collect::<Option<Vec<_>>>().as_deref() {
                Some([cause, ..]) => Err(Error::Other(format!("no set of examples could be scored: {cause}").into())),
                _ => Ok(tuned),
            }
        })
    }
}

fn to_examples<In: Values + Clone, Label: IntoExampleOutput<Output> + Clone, Output: Values>(
    cases: &Dataset<In, Label>,
) -> Vec<Example> {
    cases.iter().map(|case| Example::new(case.input().clone(), case.expected().clone())).collect()
}

/// The first cause, if in every trial the run or a judge has failed.
fn why_nothing_was_scored(report: &Report) -> Option<String> {
    let causes: Vec<_> = report.trials().map(Trial::failure_of_run_or_judge).collect::<Option<_>>()?;
    causes.first().map(|cause| (*cause).to_owned())
}

impl<In, Label, Output> fmt::Debug for Tune<'_, In, Label, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tune").field("agent", self.agent.name()).finish_non_exhaustive()
    }
}

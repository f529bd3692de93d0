//! `flock.evaluate(..)`: the typed way to describe a [`Job`].

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::job::{Job, JobCase};
use super::score::{Score, Scores};
use super::subject::{Evaluable, Gives, Subject};
use super::{Case, Dataset, Progress, Report};
use crate::agent::{Agent, Signature};
use crate::data::key::join_key;
use crate::data::types::Values;
use crate::runtime::Runtime;
use crate::{Error, Flock, IntoAgent, Result};

impl<W> Flock<W> {
    /// Runs an agent or a workflow on each case when awaited, and reports how right it was.
    ///
    /// It has this flock's engines, states, examples, prices and budgets, and an empty blackboard for each case.
    /// Nothing is published here. An agent runs as in [`invoke`](Self::invoke), and a workflow gets each input as a
    /// publish.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// use flock::eval::Dataset;
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let cases = Dataset::from_iter([
    ///     (Text("to be or not".into()), Words(4)),
    ///     (Text("well-known".into()), Words(2)), // which `counter` gets wrong
    /// ]);
    /// let report = flock.evaluate(counter, &cases).await?;
    /// assert_eq!(report.mean("match"), Some(0.5));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// A case that fails is no error: it counts as wrong.
    ///
    /// - [`Error::InvalidArgument`] if there is no case, an input is invalid, a setting is 0, or a score panics or
    ///   gives no usable number. Without a score, also if what the cases expect fits no output.
    /// - [`Error::Misconfigured`] if the flock lacks something that an agent needs, such as an engine.
    /// - [`Error::Budget`] if the flock's [`budget`](crate::FlockBuilder::budget) is used up.
    #[doc(alias("evals", "benchmark", "llm as a judge"))]
    pub fn evaluate<'a, Kind, In, Expected, Output>(
        &'a self,
        subject: impl Evaluable<Kind, In, Output>,
        cases: &'a Dataset<In, Expected>,
    ) -> Evaluation<'a, In, Expected, Output> {
        Evaluation::new(self.runtime(), subject.into_subject(self), cases)
    }
}

/// An evaluation that runs when it is awaited.
///
/// Without a score or a judge it has the score `match`: whether the output is what the case expects.
#[must_use = "nothing is evaluated until this is awaited"]
pub struct Evaluation<'a, In, Expected, Output> {
    job: Job<'a>,
    cases: &'a [Case<In, Expected>],
    scores: Scores<'a, In, Expected>,
    output: PhantomData<fn() -> Output>,
}

impl<'a, In, Expected, Output> Evaluation<'a, In, Expected, Output> {
    pub(super) fn new(runtime: &'a Arc<Runtime>, subject: Subject, cases: &'a Dataset<In, Expected>) -> Self {
        let job = Job { notes: cases.notes(), ..Job::new(runtime, subject) };
        Self { job, cases: cases.cases(), scores: Scores::default(), output: PhantomData }
    }

    /// The same cases, scores and settings for another subject.
    pub(super) fn of_subject(&self, subject: Subject) -> Self {
        let Job { runtime, notes, repeats, concurrency, timeout, .. } = self.job;
        let job = Job { notes, repeats, concurrency, timeout, ..Job::new(runtime, subject) };
        Self { job, cases: self.cases, scores: self.scores.clone(), output: PhantomData }
    }

    /// Runs each case this often, once by default. A case's score is the mean of its repeats.
    pub fn repeats(mut self, repeats: usize) -> Self {
        self.job.repeats = repeats;
        self
    }

    /// Sets how many cases run at once, 8 by default. A lower `max_concurrency` of the flock or of an agent holds too.
    pub fn concurrency(mut self, cases: usize) -> Self {
        self.job.concurrency = cases;
        self
    }

    /// Fails a case that takes longer than this, 10 minutes by default. Each judge has as long again.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.job.timeout = timeout;
        self
    }

    /// Calls `report` each time that a case has run, in place of the line that a terminal gets on stderr.
    pub fn on_progress(mut self, report: impl FnMut(Progress) + Send + 'a) -> Self {
        self.job.on_progress = Some(Box::new(report));
        self
    }
}

impl<'a, In: Sync, Expected: Sync, Output> Evaluation<'a, In, Expected, Output> {
    /// Adds a score, which takes what the case expects and the output. It is not called for a case that has failed,
    /// whose score is 0.
    pub fn score<Got: Values, S: Score>(
        self,
        name: impl Into<String>,
        score: impl Fn(&Expected, &Got) -> S + Send + Sync + 'a,
    ) -> Self
    where
        Output: Gives<Got>,
    {
        self.score_with_input(name, move |_, expected, got| score(expected, got))
    }

    /// Like [`score`](Self::score), but the closure takes the case's input first.
    pub fn score_with_input<Got: Values, S: Score>(
        mut self,
        name: impl Into<String>,
        score: impl Fn(&In, &Expected, &Got) -> S + Send + Sync + 'a,
    ) -> Self
    where
        Output: Gives<Got>,
    {
        self.scores.add(name, score);
        self
    }

    /// Adds a score that an agent gives. `ask` makes its input from the case's input, what the case expects and the
    /// output, and `score` reads its verdict. The agent need not be in the flock.
    ///
    /// Where the judge fails, this score is 0 and the report says why.
    pub fn judge<A, Kind, Got, Question, Verdict, S>(
        mut self,
        name: impl Into<String>,
        agent: A,
        ask: impl Fn(&In, &Expected, &Got) -> Question + Send + Sync + 'a,
        score: impl Fn(&Verdict) -> S + Send + Sync + 'a,
    ) -> Self
    where
        A: IntoAgent<Kind>,
        A::Declared: Signature<Question, Verdict>,
        Output: Gives<Got>,
        Got: Values,
        Question: Values,
        Verdict: Values,
        S: Score,
    {
        self.scores.add_judge(name, self.job.runtime.resolve_to_evaluate(Agent::new(agent)), ask, score);
        self
    }
}

impl<'a, In, Expected, Output> IntoFuture for Evaluation<'a, In, Expected, Output>
where
    In: Values + Clone + Sync,
    Expected: Serialize + Sync + 'static,
{
    type Output = Result<Report>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { mut job, cases, scores, .. } = self;
        job.scorers = scores.bind(cases);
        job.expected_type = Some(TypeId::of::<Expected>());
        Box::pin(async move {
            job.cases = cases.iter().map(erase_types).collect::<Result<_>>()?;
            job.run().await
        })
    }
}

fn erase_types<In: Values + Clone, Expected: Serialize>(case: &Case<In, Expected>) -> Result<JobCase> {
    let name = case.name().to_owned();
    let mut inputs = Vec::new();
    case.input().clone().put(&mut inputs);
    // Through text, so that an `f32` has the digits that it has in an output.
    let expected = serde_json::to_string(case.expected()).and_then(|json| serde_json::from_str(&json));
    let expected =
        expected.map_err(|error| Error::InvalidArgument(format!("what {name:?} expects is not JSON: {error}")))?;
    let key = join_key(case.expected(), None).ok();
    let canonical_expected = key.and_then(|key| serde_json::from_slice(&key.0).ok());
    Ok(JobCase { name, inputs, expected, canonical_expected })
}

impl<In, Expected, Output> fmt::Debug for Evaluation<'_, In, Expected, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Evaluation");
        fields.field("subject", &self.job.subject.name()).field("cases", &self.cases.len()).finish_non_exhaustive()
    }
}

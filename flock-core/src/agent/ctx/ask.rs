//! `ctx.ask(..)`, a typed question for a person.
//!
//! The type of the answer depends on the agent, and a `Ctx` is the same type for all of them. So for an agent with
//! `asks(..)`, `#[agent]` brings a trait with an `ask` method into scope inside the fn. That method calls [`ask`].

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::Ctx;
use crate::agent::Declared;
use crate::agent::journal::PersonQuestion;
use crate::agent::workflow::NoInput;
use crate::data::types::Value;
use crate::spec::AskSpec;
use crate::{Error, Result};

/// Says that an agent asks the question `Q`, whose answer is an `A`. Only `#[agent]` implements it.
///
/// `A` is a parameter, not an associated type, so that a public agent may use private types.
#[diagnostic::on_unimplemented(
    message = "this agent does not declare the question `{Q}`",
    label = "not in the agent's `asks(..)`",
    note = "add `asks({Q} -> Answer)` to its `#[agent(..)]`, with the type of the answer"
)]
pub trait Asks<Q, A> {
    /// The position of the question in the agent's `asks`.
    const POSITION: usize;
}

/// With one impl of [`Asks`], rustc would infer `Q` from it and report "mismatched types" in place of its message.
#[diagnostic::do_not_recommend]
impl<D: Declared> Asks<NoInput, NoInput> for D {
    const POSITION: usize = 0;
}

/// Nothing implements this. [`Ctx::ask`] requires it, to give this message where no `asks(..)` applies.
#[diagnostic::on_unimplemented(
    message = "no `asks(..)` declares the question `{Self}` here",
    label = "the type of its answer is not known",
    note = "add `asks({Self} -> Answer)` to the `#[agent(..)]`, and call `ctx.ask(..)` in the agent's own fn"
)]
pub trait AskedOutsideAnAgent<A> {
    #[doc(hidden)]
    const SPEC: &'static AskSpec;
}

impl Ctx {
    /// Asks a person, and gives their answer. The agent declares both types, as in `asks(Proposal -> Verdict)`.
    ///
    /// The question goes into the flock's [`inbox`](crate::Flock::inbox). While the run waits it holds no task, and
    /// once the answer is there its fn executes again from the start. So put each effect before the question into a
    /// [`step`](Self::step).
    ///
    /// It can be called only inside the fn of that agent, where it takes `&self`. A helper fn can be handed the
    /// [`Ask`], or a closure that makes one.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
    /// use flock::prelude::*;
    ///
    /// #[flock_type]
    /// struct Refund(u32);
    ///
    /// #[flock_type]
    /// struct Proposal(u32);
    ///
    /// #[flock_type]
    /// struct Verdict(bool);
    ///
    /// #[flock_type]
    /// struct Payout(u32);
    ///
    /// #[agent(consumes(Refund), publishes(Payout), asks(Proposal -> Verdict))]
    /// async fn settle(refund: &Refund, ctx: Ctx) -> flock::Result<Option<Payout>> {
    ///     let Verdict(is_granted) = ctx.ask(Proposal(refund.0)).await?;
    ///     Ok(is_granted.then_some(Payout(refund.0)))
    /// }
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let flock = Flock::builder().agent(settle).build().await?;
    /// flock.publish(Refund(40)).await?;
    /// flock.run_until_idle().await?;
    ///
    /// let question = &flock.inbox().await?[0];
    /// flock.answer(question.id(), Verdict(true)).await?;
    /// flock.run_until_idle().await?;
    /// assert_eq!(flock.get_by_type::<Payout>().await?[0].0, 40);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::Invalid`] if the question breaks a field rule.
    /// - [`Error::Misconfigured`] if another agent calls this fn, and does not declare the question itself.
    /// - [`Error::Other`], marked as [`permanent`](crate::permanent), if the run cannot wait: it was
    ///   [invoked](crate::Flock::invoke), or its journal is full.
    #[doc(alias("human in the loop", "human-in-the-loop", "hitl", "interrupt"))]
    // Method lookup tries `&self` before `&mut self`, so the method that `#[agent]` generates wins over this one.
    pub fn ask<Q: AskedOutsideAnAgent<A>, A>(&mut self, question: Q) -> Ask<Q, A> {
        Ask { ctx: self.clone(), spec: Q::SPEC, question, answer: PhantomData }
    }
}

/// What `ctx.ask(..)` calls in the fn of the agent `D`.
pub fn ask<D: Declared + Asks<Q, A>, Q, A>(ctx: &Ctx, question: Q) -> Ask<Q, A> {
    Ask { ctx: ctx.clone(), spec: &D::SPEC.asks[D::POSITION], question, answer: PhantomData }
}

/// A question for a person, from [`Ctx::ask`]. Await it for the answer, however long that takes.
#[must_use = "nobody is asked until you `.await` this"]
pub struct Ask<Q, A> {
    ctx: Ctx,
    spec: &'static AskSpec,
    question: Q,
    answer: PhantomData<fn() -> A>,
}

// There is no `FlockType` bound, so that a type without `#[flock_type]` causes one error only, in the agent's spec.
impl<Q: Send + Sync + 'static, A: 'static> Ask<Q, A> {
    /// Waits for the answer, and gives `None` if nobody has answered after `limit`.
    ///
    /// # Errors
    ///
    /// Those of [`Ctx::ask`].
    pub async fn within(self, limit: Duration) -> Result<Option<A>> {
        self.answer(Some(limit)).await
    }

    async fn answer(self, within: Option<Duration>) -> Result<Option<A>> {
        let Self { ctx, spec, question, .. } = self;
        // One agent's fn may call another's.
        let is_same = |own: &AskSpec| own.question.is(spec.question) && own.answer.is(spec.answer);
        if !ctx.acting().declared.asks.iter().any(is_same) {
            let (agent, question, answer) = (ctx.agent(), spec.question.name, spec.answer.name);
            return Err(Error::Misconfigured(format!(
                "{agent} asks in a fn that it calls: add `asks({question} -> {answer})`"
            )));
        }
        let question = PersonQuestion {
            subject: Value { info: spec.question, payload: Box::new(question) },
            answer_type: spec.answer,
            answerers: spec.by.iter().map(|&name| name.to_owned()).collect(),
            within,
        };
        let Some(answer) = ctx.ask_person(question).await? else { return Ok(None) };
        answer.payload.downcast().map(|answer| Some(*answer)).map_err(|_| no_answer(spec))
    }
}

impl<Q: Send + Sync + 'static, A: 'static> IntoFuture for Ask<Q, A> {
    type Output = Result<A>;
    type IntoFuture = BoxFuture<'static, Result<A>>;

    fn into_future(self) -> Self::IntoFuture {
        let spec = self.spec;
        Box::pin(async move { self.answer(None).await?.ok_or_else(|| no_answer(spec)) })
    }
}

impl<Q, A> fmt::Debug for Ask<Q, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ask({} -> {})", self.spec.question.name, self.spec.answer.name)
    }
}

fn no_answer(spec: &AskSpec) -> Error {
    Error::Incompatible(format!("the question {} has ended without a {}", spec.question.name, spec.answer.name))
}

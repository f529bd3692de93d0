//! What `#[decision]` implements: a question, its options, and the conditions on its answer.

use std::fmt;
use std::marker::PhantomData;

use super::{Answer, Decision};
use crate::data::types::{FlockType, Payload, TypeInfo, typed};

/// Something that a decision model is asked. Implement it with `#[decision]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a question",
    label = "this type lacks `#[decision]`",
    note = "put `#[decision]` on an enum for a choice, or on a unit struct for a yes or no"
)]
pub trait Question: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const INFO: &'static QuestionInfo;

    /// The enum's variants, in the order of the options. A yes-or-no question has none.
    #[doc(hidden)]
    const VARIANTS: &'static [Self];

    /// The index of this variant among the options. `None` for the unit struct of a yes-or-no question.
    #[doc(hidden)]
    fn position(self) -> Option<usize>;
}

/// The form of a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuestionKind {
    /// One of several options.
    Choice,
    /// Its options are `yes` and `no`.
    YesNo,
    /// One of several levels, lowest first.
    Scale,
    /// A yes or no for each option.
    Checklist,
}

/// A [`Question`] as an engine sees it.
#[derive(Debug)]
pub struct QuestionInfo {
    pub(crate) name: &'static str,
    /// Where the question's type is defined.
    pub(super) path: &'static str,
    pub(crate) kind: QuestionKind,
    text: &'static str,
    pub(crate) options: &'static [(&'static str, &'static str)],
    /// Finds the answer in a type-erased `Decision` of this question.
    pub(crate) answer_in: fn(&Payload) -> &Answer,
    pub(crate) answer_in_mut: fn(&mut Payload) -> Option<&mut Answer>,
}

/// Describes `Q`, which is defined at `path`.
pub const fn question<Q: Question>(
    name: &'static str,
    path: &'static str,
    kind: QuestionKind,
    text: &'static str,
    options: &'static [(&'static str, &'static str)],
) -> QuestionInfo {
    QuestionInfo {
        name,
        path,
        kind,
        text,
        options,
        answer_in: |payload| &typed::<Decision<Q>>(payload).answer,
        answer_in_mut: |payload| Some(&mut payload.downcast_mut::<Decision<Q>>()?.answer),
    }
}

impl QuestionInfo {
    /// Its form.
    pub fn kind(&self) -> QuestionKind {
        self.kind
    }

    /// The doc comment of its type.
    pub fn text(&self) -> &str {
        self.text
    }

    /// The name of each option in snake case, with its doc comment, which may be empty.
    pub fn options(&self) -> &[(&str, &str)] {
        self.options
    }
}

/// A [`Condition`] without its question's type. A number is the position of an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ConditionKind {
    /// The option at this position was chosen, or on a checklist got a firm yes.
    Is(usize),
    AtLeast(usize),
    AtMost(usize),
    Passed,
    Failed,
    /// The question had no firm answer.
    Unsure,
    /// Never holds. The unit struct of a yes-or-no question converts to this, since it is not an answer.
    Never,
}

/// What an answer to `Q` may be, such as `Route::UNSURE`, `Urgent::YES` or `Severity::High.or_higher()`. A variant of
/// `Q` converts into one.
pub struct Condition<Q> {
    pub(super) test: ConditionKind,
    question: PhantomData<Q>,
}

/// Makes the constants of a question, such as `Route::UNSURE`.
pub const fn condition<Q>(test: ConditionKind) -> Condition<Q> {
    Condition { test, question: PhantomData }
}

impl<Q: Question> From<Q> for Condition<Q> {
    fn from(option: Q) -> Self {
        condition(option.position().map_or(ConditionKind::Never, ConditionKind::Is))
    }
}

impl<Q> Clone for Condition<Q> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Q> Copy for Condition<Q> {}

impl<Q: Question> fmt::Debug for Condition<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(Q::INFO.name).field(&self.test).finish()
    }
}

/// What may stand in `when(..)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an answer to a question",
    label = "expected an option of a `#[decision]`",
    note = "write one as in `when(Route::Billing)`, `when(Route::UNSURE)` or `when(Urgent::YES)`"
)]
pub trait Awaitable<Q>: Copy {}

#[diagnostic::do_not_recommend]
impl<Q: Question> Awaitable<Q> for Condition<Q> {}

/// One item of a `when(..)`.
pub struct Awaited<A, Q>(A, PhantomData<Q>);

/// Every use of an item goes through this one bound, so that a wrong item is one error.
pub const fn awaited<A: Awaitable<Q>, Q>(item: A) -> Awaited<A, Q> {
    Awaited(item, PhantomData)
}

impl<A: Copy, Q: Question> Awaited<A, Q> {
    /// The type of the artifact that answers the item's question.
    pub const fn answered_by(self) -> &'static TypeInfo {
        Decision::<Q>::INFO
    }

    /// The condition that the answer must meet.
    pub fn condition(self) -> Condition<Q>
    where
        A: Into<Condition<Q>>,
    {
        self.0.into()
    }
}

/// Erases the type of a `when(..)`'s alternatives. The one `Q` makes the compiler check that they share a question.
pub fn tests<Q>(alternatives: &[Condition<Q>]) -> Vec<ConditionKind> {
    alternatives.iter().map(|condition| condition.test).collect()
}

/// Nothing implements this. A question's `FlockType` impl requires it, so that using a question as an artifact gives
/// this message.
#[diagnostic::on_unimplemented(
    message = "`{Q}` is a question, and its answers are artifacts of the type `Decision<{Q}>`",
    label = "not an artifact",
    note = "ask it with `decides({Q})`, route on it with `when(..)`, or write `Decision<{Q}>` here"
)]
pub trait NoQuestion<Q> {
    /// Stands in for [`FlockType::INFO`].
    const INFO: &'static TypeInfo;
}

//! Decisions that are known to be right, as those of an example are.
//!
//! A label that is no firm answer to its question gives a refusal, which no example may have.

use super::question::{ConditionKind, condition};
use super::{Condition, Decision, Question, QuestionKind};

impl<Q: Question> Decision<Q> {
    /// On a checklist, an item is a yes to that item alone.
    pub(crate) fn labelled(label: Condition<Q>) -> Self {
        match label.test {
            ConditionKind::Is(_) => Self::new([(label, 1.0)]),
            ConditionKind::Passed => Self::labelled_items(Q::VARIANTS.to_vec()),
            _ => Self::refusal(),
        }
    }

    pub(crate) fn labelled_option(option: Q) -> Self {
        Self::labelled(option.into())
    }

    pub(crate) fn labelled_yes_or_no(is_yes: bool) -> Self {
        if Q::INFO.kind != QuestionKind::YesNo {
            return Self::refusal();
        }
        Self::labelled(condition(ConditionKind::Is(usize::from(!is_yes))))
    }

    /// `items` get a yes, and the other items of the checklist a no.
    pub(crate) fn labelled_items(items: Vec<Q>) -> Self {
        if Q::INFO.kind != QuestionKind::Checklist {
            return Self::refusal();
        }
        Self::new(items.into_iter().map(|item| (item, 1.0)))
    }
}

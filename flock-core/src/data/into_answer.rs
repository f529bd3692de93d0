//! What a person can answer a question with.

use crate::data::types::Value;
use crate::{Condition, Decision, FlockType, Question};

/// What [`Flock::answer`](crate::Flock::answer) takes: a value of a Flock type, or an option of a decision such as
/// `Route::Billing` or `Urgent::YES`. `Kind` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot answer a question",
    note = "an answer is a `#[flock_type]`, an `Approval`, or an option of a `#[decision]`"
)]
pub trait IntoAnswer<Kind> {
    #[doc(hidden)]
    fn into_value(self) -> Value;
}

#[diagnostic::do_not_recommend]
impl<T: FlockType> IntoAnswer<()> for T {
    fn into_value(self) -> Value {
        Value::new(self)
    }
}

#[diagnostic::do_not_recommend]
impl<Q: Question> IntoAnswer<Decision<Q>> for Q {
    fn into_value(self) -> Value {
        Value::new(Decision::certain(self.into()))
    }
}

#[diagnostic::do_not_recommend]
impl<Q: Question> IntoAnswer<Condition<Q>> for Condition<Q> {
    fn into_value(self) -> Value {
        Value::new(Decision::certain(self))
    }
}

//! How a user's typed pairs become examples.

use super::Example;
use crate::data::types::Values;
use crate::{Condition, Decision, FlockType, Question};

/// What an example may give as the right `Output` of an agent: that output itself, or a plain label for a decision.
///
/// | `Output` | Written as |
/// |---|---|
/// | `T`, `Option<T>` or `Vec<T>` | The same |
/// | A [`Decision`] of a choice or a scale | The option, such as `Route::Billing` |
/// | A `Decision` of a yes or no | A `bool`, or `Urgent::YES` |
/// | A `Decision` of a checklist | A `Vec` of the items that get a yes |
/// | A tuple | A tuple of these |
///
/// A label that is no firm answer to its question, such as `Route::UNSURE`, fails `build()`.
#[diagnostic::on_unimplemented(
    message = "this example's output is `{Self}`, but the agent gives `{Output}`",
    label = "expected `{Output}`",
    note = "for a decision, write its option, a `bool` for a yes or no, or a `Vec` of a checklist's items"
)]
pub trait IntoExampleOutput<Output> {
    /// The output that this stands for.
    fn into_example_output(self) -> Output;
}

macro_rules! into_example_output {
    ($($parameter:ident: $bound:ident, $label:ty => $output:ty, $convert:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$parameter: $bound> IntoExampleOutput<$output> for $label {
            fn into_example_output(self) -> $output {
                $convert(self)
            }
        }
    )*};
}

into_example_output! {
    T: FlockType, T => T, std::convert::identity;
    T: FlockType, Option<T> => Option<T>, std::convert::identity;
    T: FlockType, Vec<T> => Vec<T>, std::convert::identity;
    Q: Question, Q => Decision<Q>, Decision::labelled_option;
    Q: Question, Condition<Q> => Decision<Q>, Decision::labelled;
    Q: Question, bool => Decision<Q>, Decision::labelled_yes_or_no;
    Q: Question, Vec<Q> => Decision<Q>, Decision::labelled_items;
}

macro_rules! into_example_output_for_tuples {
    () => {
        into_example_output_for_tuples!(@impl);
    };
    ($label:ident $output:ident $($rest:ident)*) => {
        into_example_output_for_tuples!(@impl $label $output $($rest)*);
        into_example_output_for_tuples!($($rest)*);
    };
    (@impl $($label:ident $output:ident)*) => {
        #[allow(non_snake_case, clippy::unused_unit)]
        #[diagnostic::do_not_recommend]
        impl<$($output, $label: IntoExampleOutput<$output>),*> IntoExampleOutput<($($output,)*)> for ($($label,)*) {
            fn into_example_output(self) -> ($($output,)*) {
                let ($($label,)*) = self;
                ($($label.into_example_output(),)*)
            }
        }
    };
}

into_example_output_for_tuples! {
    L1 O1 L2 O2 L3 O3 L4 O4 L5 O5 L6 O6 L7 O7 L8 O8 L9 O9 L10 O10 L11 O11 L12 O12 L13 O13 L14 O14 L15 O15 L16 O16
}

/// What the fn of `examples = ..` returns.
#[diagnostic::on_unimplemented(
    message = "this gives `{Self}`, but the agent's examples are pairs of `{Input}` and `{Output}`",
    label = "expected a fn that returns `Vec<({Input}, {Output})>`",
    note = "several types are a tuple, and a decision is its option, a `bool`, or a `Vec` of a checklist's items"
)]
pub trait GivesExamples<Input, Output> {
    /// Erases the types of the pairs.
    fn into_examples(self) -> Vec<Example>;
}

#[diagnostic::do_not_recommend]
impl<Pairs, Input: Values, Output: Values> GivesExamples<Input, Output> for Pairs
where
    Pairs: IntoIterator<Item: Pair<Input, Output>>,
{
    fn into_examples(self) -> Vec<Example> {
        self.into_iter().map(Pair::into_example).collect()
    }
}

/// A trait, because `Item = (Input, _)` would give rustc's own "type mismatch" in place of the message above.
pub trait Pair<Input, Output> {
    /// Erases the types of the pair.
    fn into_example(self) -> Example;
}

#[diagnostic::do_not_recommend]
impl<Input: Values, Output: Values, Label: IntoExampleOutput<Output>> Pair<Input, Output> for (Input, Label) {
    fn into_example(self) -> Example {
        Example::new(self.0, self.1)
    }
}

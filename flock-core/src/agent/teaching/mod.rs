//! What an agent is taught beside its doc comment: examples, instructions, and checks of its outputs.
//!
//! `example` is one pair of inputs and outputs, and `pair` makes it from a user's typed values. `check` holds an output
//! to its inputs. `problems` finds the examples that an agent cannot use.

pub(crate) mod check;
mod example;
pub(crate) mod pair;
mod problems;

use std::sync::{Arc, OnceLock};

pub use self::example::Example;
pub(crate) use self::problems::{check_example, problems};

/// An agent's examples and instructions.
#[derive(Default)]
pub(crate) struct Teaching {
    /// Replaces the doc comment as the task.
    pub(crate) instructions: Option<Arc<str>>,
    /// The fn of `examples = ..`. It is called only once they are needed, since every `invoke` makes a `Teaching`.
    pub(crate) declared: Option<fn() -> Vec<Example>>,
    examples: OnceLock<Arc<[Example]>>,
}

impl Teaching {
    pub(crate) fn examples(&self) -> &Arc<[Example]> {
        self.examples.get_or_init(|| self.declared.map(|make| make().into()).unwrap_or_default())
    }

    /// Replaces the declared examples.
    pub(crate) fn set_examples(&mut self, examples: Arc<[Example]>) {
        self.examples = examples.into();
    }
}

//! Sets the examples and instructions of a builder's agents.

use std::sync::Arc;

use super::{AgentSelector, FlockBuilder};
use crate::agent::Signature;
use crate::data::types::Values;
use crate::{AgentName, Example, IntoAgent, IntoExampleOutput};

/// What was given to [`FlockBuilder::examples`] or [`FlockBuilder::instructions`].
#[derive(Clone)]
pub(crate) enum Lesson {
    Examples(Arc<[Example]>),
    Instructions(Arc<str>),
}

impl<W> FlockBuilder<W> {
    /// Sets the examples of an agent, in place of its own `examples = ..`.
    ///
    /// Each is a pair of what [`invoke`](crate::Flock::invoke) takes and gives, with a
    /// [plain label](IntoExampleOutput) for a decision. One that breaks a field rule or a `check` fails `build()`.
    #[doc(alias = "few-shot")]
    pub fn examples<A, Kind, Input, Output, Label>(
        mut self,
        agent: A,
        pairs: impl IntoIterator<Item = (Input, Label)>,
    ) -> Self
    where
        A: IntoAgent<Kind>,
        A::Declared: Signature<Input, Output>,
        Input: Values,
        Output: Values,
        Label: IntoExampleOutput<Output>,
    {
        let examples = pairs.into_iter().map(|(input, label)| Example::new(input, label));
        self.lessons.push((AgentSelector::of::<(Kind,)>(agent), Lesson::Examples(examples.collect())));
        self
    }

    /// Sets the task that an agent's engine is given, in place of the agent's doc comment.
    #[doc(alias = "system prompt")]
    pub fn instructions<Kind>(mut self, agent: impl AgentName<Kind>, text: impl Into<String>) -> Self {
        self.lessons.push((AgentSelector::of(agent), Lesson::Instructions(text.into().into())));
        self
    }

    /// Gives the lessons to the agents that they name, and returns the problems with those names. It may be repeated.
    pub(crate) fn assign_lessons(&mut self) -> Vec<String> {
        let mut problems = Vec::new();
        for (selector, lesson) in &self.lessons {
            let name = &selector.name;
            let is_known = selector.edit(&mut self.agents, |behavior| match lesson {
                Lesson::Examples(examples) => behavior.teaching.set_examples(examples.clone()),
                Lesson::Instructions(text) => behavior.teaching.instructions = Some(text.clone()),
            });
            if !is_known {
                let method = if matches!(lesson, Lesson::Examples(_)) { "examples" } else { "instructions" };
                problems
                    .push(format!("`{method}` names `{name}`, which is not in this flock: add it with `.agent(..)`"));
            }
        }
        problems
    }
}

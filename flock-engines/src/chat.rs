//! A request to a model and its result, whatever the provider.

use std::fmt;

use flock_core::{Document, Image};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::options::Options;
use crate::trace::CallTrace;

/// For a budget, until the provider has counted.
const BYTES_A_TOKEN: usize = 4;
const TOKENS_AN_IMAGE: usize = 1500;
/// A document's pages cannot be counted without parsing it.
const DOCUMENT_BYTES_A_TOKEN: usize = 50;
const USUAL_REPLY_TOKENS: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    System,
    User,
    Assistant,
}

impl Role {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}

/// The files of the examples' inputs and then of the run's, in the order of their placeholders.
#[derive(Clone, Default)]
pub(crate) struct Files {
    pub(crate) images: Vec<Image>,
    pub(crate) documents: Vec<Document>,
}

impl Files {
    pub(crate) fn count(&self) -> FileCount {
        FileCount { images: self.images.len(), documents: self.documents.len() }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct FileCount {
    images: usize,
    documents: usize,
}

/// The files that go with one turn.
#[derive(Default)]
pub(crate) struct Attached<'a> {
    pub(crate) images: &'a [Image],
    /// Each with the number that its placeholder has.
    pub(crate) documents: Vec<(&'a Document, usize)>,
}

#[derive(Default)]
pub(crate) struct Chat {
    /// The first is the system's. With `Layout::StableFirst` it is the same in every run of an agent.
    /// After the system's come two for each example, and then the run's inputs.
    pub(crate) turns: Vec<(Role, String)>,
    /// For each example, where its files end.
    pub(crate) examples: Vec<FileCount>,
    pub(crate) files: Files,
    pub(crate) tools: Vec<ToolOffer>,
    /// They follow the turns.
    pub(crate) rounds: Vec<Round>,
    /// In the model's dialect. `None` if the schema is in the prompt.
    pub(crate) output: Option<OutputSchema>,
    /// Whether the provider is to hold the model to JSON of any shape.
    pub(crate) wants_json: bool,
    /// The keys under which the reply may have outputs. No other member of it is streamed.
    pub(crate) answer_keys: Vec<String>,
    pub(crate) options: Options,
}

#[derive(Clone)]
pub(crate) struct OutputSchema {
    pub(crate) name: String,
    pub(crate) schema: Value,
}

#[derive(Clone)]
pub(crate) struct ToolOffer {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) parameters: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: Value,
}

/// A reply to a request that offered tools, and what answers it.
#[cfg_attr(not(feature = "hosted"), allow(dead_code))]
pub(crate) enum Round {
    Calls {
        /// In the provider's own form, with any signatures.
        reply: Value,
        results: Vec<(ToolCall, String)>,
    },
    /// A call that the model fumbled, and the request to make it again.
    Correction([(Role, String); 2]),
}

/// A reply that the model finished. One that was cut off or refused is an error. A run's journal holds its JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Completion {
    pub(crate) text: String,
    /// What a reasoning model sent beside its reply.
    pub(crate) reasoning: Option<String>,
    pub(crate) calls: Vec<ToolCall>,
    /// For [`Round::Calls`].
    pub(crate) verbatim: Value,
    /// Why the provider could not read what the model wrote, which may have been a tool call.
    pub(crate) fumble: Option<String>,
    /// The span of the request, which stays open until the reply has been judged.
    #[serde(skip)]
    pub(crate) trace: CallTrace,
}

impl Chat {
    /// About how many tokens the model will read and write.
    pub(crate) fn estimate(&self) -> (u64, u64) {
        let bytes = self.to_string().len() + self.texts_of_rounds().map(str::len).sum::<usize>();
        let documents =
            self.files.documents.iter().map(|it| TOKENS_AN_IMAGE + it.bytes().len() / DOCUMENT_BYTES_A_TOKEN);
        let input = estimate_tokens(bytes, &self.files.images) + documents.sum::<usize>() as u64;
        (input, self.options.max_tokens.unwrap_or(USUAL_REPLY_TOKENS).into())
    }

    fn system_turns(&self) -> usize {
        self.turns.iter().take_while(|(role, _)| *role == Role::System).count()
    }

    /// The run's inputs, and the corrections.
    pub(crate) fn turns_after_examples(&self) -> &[(Role, String)] {
        &self.turns[self.system_turns() + 2 * self.examples.len()..]
    }

    /// Each turn with its files.
    pub(crate) fn turns_with_files(&self) -> impl Iterator<Item = (Role, &str, Attached<'_>)> {
        let mut ends = self.examples.iter().copied().chain([self.files.count()]);
        let mut start = FileCount::default();
        self.turns.iter().map(move |(role, text)| {
            let end = if *role == Role::User { ends.next().unwrap_or(start) } else { start };
            let images = &self.files.images[start.images..end.images];
            let documents = self.files.documents[start.documents..end.documents].iter().zip(start.documents + 1..);
            start = end;
            (*role, text.as_str(), Attached { images, documents: documents.collect() })
        })
    }

    /// The position of the last example's input, if all up to there is the same in every run, and so worth a mark for
    /// a provider's cache. Its answer would be better, but OpenAI takes no mark on an assistant's turn.
    #[cfg(feature = "hosted")]
    pub(crate) fn last_stable_example(&self) -> Option<usize> {
        // A second turn of the system has what components have added.
        (self.system_turns() == 1 && !self.examples.is_empty()).then(|| 2 * self.examples.len() - 1)
    }

    /// The results of tools, and the corrections.
    pub(crate) fn texts_of_rounds(&self) -> impl Iterator<Item = &str> {
        self.rounds.iter().flat_map(|round| match round {
            Round::Calls { results, .. } => results.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>(),
            Round::Correction(turns) => turns.iter().map(|(_, text)| text.as_str()).collect(),
        })
    }
}

pub(crate) fn estimate_tokens(text_bytes: usize, images: &[Image]) -> u64 {
    (text_bytes / BYTES_A_TOKEN + images.len() * TOKENS_AN_IMAGE) as u64
}

/// All that shapes the reply, up to the first tool call.
impl fmt::Display for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.options.temperature.iter().try_for_each(|it| writeln!(f, "temperature: {it}"))?;
        self.options.max_tokens.iter().try_for_each(|it| writeln!(f, "max_tokens: {it}"))?;
        self.options.top_p.iter().try_for_each(|it| writeln!(f, "top_p: {it}"))?;
        self.options.seed.iter().try_for_each(|it| writeln!(f, "seed: {it}"))?;
        self.options.effort.iter().try_for_each(|it| writeln!(f, "reasoning_effort: {it:?}"))?;
        self.options.thinking_budget.iter().try_for_each(|it| writeln!(f, "thinking_budget: {it}"))?;
        for (role, text) in &self.turns {
            writeln!(f, "\n--- {}\n{text}", role.name())?;
        }
        for (image, n) in self.files.images.iter().zip(1..) {
            writeln!(f, "\n--- image {n}\n{image:?}")?;
        }
        for (document, n) in self.files.documents.iter().zip(1..) {
            writeln!(f, "\n--- document {n}\n{document:?}")?;
        }
        for ToolOffer { name, description, parameters } in &self.tools {
            writeln!(f, "\n--- tool {name}\n{description}\n{parameters}")?;
        }
        self.output.iter().try_for_each(|it| writeln!(f, "\n--- schema {}\n{}", it.name, it.schema))
    }
}

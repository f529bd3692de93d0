//! Workflows for other crates to use. Only they and the types at their ends are public.

use flock::prelude::*;

/// What to work on.
#[flock_type]
pub struct Text(pub String);

/// The words that a translation must keep.
#[flock_type]
pub struct Glossary(pub Vec<String>);

/// The first word of a text.
#[flock_type]
pub struct Summary(pub String);

/// One of two translations.
#[flock_type]
pub struct Translation(pub String);

/// What only the legal team may read.
#[flock_type]
pub struct Opinion(pub String);

#[flock_type]
struct Words(Vec<String>);

#[agent(consumes(Text), publishes(Words))]
async fn splitter(text: &Text) -> Words {
    Words(text.0.split_whitespace().map(str::to_owned).collect())
}

#[agent(consumes(Words), publishes(Summary))]
async fn summarizer(words: &Words) -> Summary {
    Summary(words.0.first().cloned().unwrap_or_default())
}

/// Its agents hold no rights.
#[workflow(inputs(Text), agents(splitter, summarizer), outputs(Summary))]
pub struct Summarizing;

#[agent(consumes(Words, Glossary), publishes(Translation, fan_out = 2))]
struct Translator;

/// It needs both its inputs, and fans out.
#[workflow(inputs(Text, Glossary), agents(splitter, Translator), outputs(Translation))]
pub struct Translating;

#[agent(consumes(Text), publishes(Opinion), visibility = Labelled("legal"))]
struct Counsel;

/// It restricts its output.
#[workflow(inputs(Text), agents(Counsel), outputs(Opinion))]
pub struct Advising;

#[agent(consumes(Text), publishes(Summary), workflow = Summarizing)]
struct Abstract;

/// It has a workflow inside, to which it delegates nothing.
#[workflow(inputs(Text), agents(Abstract), outputs(Summary))]
pub struct Cataloguing;

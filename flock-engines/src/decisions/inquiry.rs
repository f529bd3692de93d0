//! What a run asks a decision model, whatever its provider.

use std::collections::HashSet;

use flock_core::{BoxError, EngineReply, EngineRequest, Image, QuestionKind};
use serde_json::{Map, json};

use super::examples::Solved;
use crate::chat::Files;
use crate::{LlmError, prompt, schema};

pub(super) struct Inquiry<'a> {
    /// The agent's doc comment, and what components have added. It may be empty.
    pub(super) guidance: String,
    /// The inputs as text, in which an image is `[image 1]`.
    pub(super) subject: String,
    pub(super) images: Vec<Image>,
    pub(super) queries: Vec<Query<'a>>,
    pub(super) examples: Vec<Solved<'a>>,
}

/// One question on the wire. A checklist is one for each item.
pub(super) struct Query<'a> {
    /// No other query of the run has it.
    #[cfg_attr(not(feature = "hosted"), allow(dead_code))]
    pub(super) name: String,
    pub(super) text: String,
    pub(super) form: Form<'a>,
    /// Its position among the run's queries.
    pub(super) position: usize,
    /// The position of the output that it answers.
    pub(super) output: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Choice(Options<'a>),
    Scale(Options<'a>),
    YesNo,
    /// A yes or no about the item of this name.
    Item(&'a str),
}

/// Names with their criteria, which may be empty.
pub(super) type Options<'a> = &'a [(&'a str, &'a str)];

/// By the name of the option or the item. `None` is a refusal.
pub(super) type Probabilities<'a> = Option<Vec<(&'a str, f64)>>;

impl<'a> Inquiry<'a> {
    pub(super) fn of(request: &'a EngineRequest) -> Result<Self, BoxError> {
        let (mut queries, mut names) = (Vec::new(), HashSet::new());
        for (position, output) in request.contract().outputs().iter().enumerate() {
            let (Some(question), type_name) = (output.question(), output.type_name()) else { continue };
            let mut ask = |name: &str, text: String, form| {
                let name = schema::legal_name(name, |name| names.contains(name));
                names.insert(name.clone());
                queries.push(Query { name, text, form, position: queries.len(), output: position });
            };
            let text = Some(question.text().trim()).filter(|text| !text.is_empty()).unwrap_or(type_name);
            match question.kind() {
                QuestionKind::Choice => ask(type_name, text.to_owned(), Form::Choice(question.options())),
                QuestionKind::Scale => ask(type_name, text.to_owned(), Form::Scale(question.options())),
                QuestionKind::YesNo => ask(type_name, text.to_owned(), Form::YesNo),
                QuestionKind::Checklist => {
                    for item @ (name, _) in question.options() {
                        ask(&format!("{type_name}_{name}"), format!("{text}\n{}", describe(item)), Form::Item(name));
                    }
                }
                kind => {
                    let reason = format!("no provider takes a question of the kind {kind:?}");
                    return Err(LlmError::Schema { type_name: type_name.to_owned(), reason }.into());
                }
            }
        }
        let mut files = Files::default();
        let subject = prompt::input_sections(request.artifacts(), &mut files)?.join("\n\n");
        if !files.documents.is_empty() {
            return Err("an input has a `Document`, which no decision model reads; give it the text".into());
        }
        let examples = request.contract().examples().iter().map(|example| Solved::of(example, &queries));
        let examples = examples.collect::<Result<_, _>>()?;
        Ok(Self { guidance: prompt::guidance(request).join("\n"), subject, images: files.images, queries, examples })
    }

    /// The answers to the request, from the probabilities of every query.
    pub(super) fn reply(
        &self,
        request: &EngineRequest,
        found: &[Probabilities<'_>],
        model: &str,
    ) -> Result<EngineReply, BoxError> {
        let mut outputs = request.contract().outputs().iter().enumerate();
        outputs.try_fold(EngineReply::new(), |reply, (position, output)| {
            let own = self.queries.iter().zip(found).filter(|(query, _)| query.output == position).map(|it| it.1);
            let given = own.clone().flatten().flatten();
            let probabilities: Map<_, _> = given.map(|(name, it)| ((*name).to_owned(), json!(it))).collect();
            let refused = own.clone().any(Option::is_none);
            Ok(reply
                .with_json(output, &json!({ "probabilities": probabilities, "refused": refused, "model": model }))?)
        })
    }
}

/// Joins those that are not empty.
#[cfg(feature = "hosted")]
pub(super) fn paragraphs(texts: &[&str]) -> String {
    texts.iter().copied().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// An option in one text, for where a protocol has no place for its name.
pub(super) fn describe((name, criteria): &(&str, &str)) -> String {
    let name = name.replace('_', " ");
    if criteria.is_empty() { name } else { format!("{name}: {criteria}") }
}

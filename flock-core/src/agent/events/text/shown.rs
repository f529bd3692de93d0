//! Sends the events of a run's text, and remembers what a reader of them now shows.

use foldhash::HashMap;
use serde_json::Value as Json;

use super::Field;
use super::layout::push_key;
use crate::agent::groups::BatchGroups;
use crate::data::types::Value;
use crate::spec::Amount;
use crate::{ArtifactId, Ctx, Event, Visibility};

#[derive(Default)]
pub(super) struct Shown {
    fields: HashMap<Field, String>,
    has_tokens: bool,
    /// Who could see the first piece. A run's visibility only narrows, so they include the readers of all the others.
    widest: Option<Visibility>,
    /// The inputs of each group of a batch, once an output that is for each has had text.
    groups: Option<Vec<Vec<ArtifactId>>>,
}

impl Shown {
    pub(super) fn add_token(&mut self, ctx: &Ctx, text: &str) {
        self.has_tokens = true;
        self.note_piece(ctx);
        let token = || Event::Token {
            run_id: ctx.run_id(),
            agent: ctx.run.agent.name().to_string(),
            correlation_id: ctx.correlation_id().clone(),
            text: text.to_owned(),
            visibility: ctx.run.output_visibility(ctx.services.clock.now()),
        };
        // A follower has one item of such a batch, and the tokens have them all.
        let is_for_each = ctx.run.agent.declared.outputs.iter().any(|output| matches!(output.amount, Amount::Each));
        if is_for_each && ctx.run.inputs.len() > 1 { ctx.services.broadcast(token) } else { ctx.services.emit(token) }
    }

    fn note_piece(&mut self, ctx: &Ctx) {
        self.widest.get_or_insert_with(|| ctx.run.output_visibility(ctx.services.clock.now()));
    }

    /// Does nothing for a decision, or for a type that a fn has asked its engine for and does not publish.
    pub(super) fn add_text(&mut self, ctx: &Ctx, field: Field, text: &str) {
        let output = ctx.run.agent.declared.outputs.iter().find(|output| output.info.name == field.type_name);
        let Some(output) = output.filter(|output| output.info.question.is_none() && !text.is_empty()) else { return };
        self.note_piece(ctx);
        let group = match output.amount {
            Amount::Each => self.groups.get_or_insert_with(|| groups_of(ctx)).get(field.item),
            _ => None,
        };
        ctx.services.emit(|| Event::Text {
            run_id: ctx.run_id(),
            agent: ctx.run.agent.name().to_string(),
            correlation_id: ctx.correlation_id().clone(),
            type_name: field.type_name,
            item: field.item,
            group: group.cloned().unwrap_or_default(),
            path: field.path.clone(),
            text: text.to_owned(),
            visibility: ctx.run.output_visibility(ctx.services.clock.now()),
        });
        self.fields.entry(field).or_default().push_str(text);
    }

    /// Takes back all that was sent, if anything was.
    pub(super) fn reset(&mut self, ctx: &Ctx) {
        let Some(widest) = self.widest.take() else { return };
        self.has_tokens = false;
        self.fields.clear();
        ctx.services.emit(|| Event::TextReset {
            run_id: ctx.run_id(),
            agent: ctx.run.agent.name().to_string(),
            correlation_id: ctx.correlation_id().clone(),
            visibility: widest.clone(),
        });
    }

    /// Sends what is missing for the text to be that of the outputs, each of which comes with its item.
    pub(super) fn complete<'a>(&mut self, ctx: &Ctx, outputs: impl Iterator<Item = (usize, &'a Value)>) {
        if self.fields.is_empty() && !ctx.services.has_readers_of_text() {
            return;
        }
        let to_json = |(item, Value { info, payload }): (usize, &Value)| {
            Some((info.name, item, info.methods.write_json(&**payload).ok()?))
        };
        let outputs = Vec::from_iter(outputs.filter_map(to_json));
        let mut strings = Vec::new();
        for (type_name, item, json) in &outputs {
            add_strings(json, Field { type_name, item: *item, path: String::new() }, &mut strings);
        }

        let goes_on = |(field, text): &&(Field, &str)| self.fields.get(field).is_some_and(|it| text.starts_with(&**it));
        if strings.iter().filter(goes_on).count() < self.fields.len() {
            let had_tokens = self.has_tokens;
            self.reset(ctx);
            if had_tokens {
                self.add_token(ctx, &outputs.iter().map(|(.., json)| json.to_string()).collect::<String>());
            }
        }
        for (field, text) in strings {
            let shown = self.fields.get(&field).map_or(0, String::len);
            self.add_text(ctx, field, &text[shown..]);
        }
    }
}

fn groups_of(ctx: &Ctx) -> Vec<Vec<ArtifactId>> {
    let Ok(groups) = BatchGroups::of(ctx) else { return Vec::new() };
    (0..groups.len()).map(|group| groups.inputs_of(group).map(|input| input.id().clone()).collect()).collect()
}

/// Adds each string in the value at `field`, in the order in which they are written.
fn add_strings<'a>(json: &'a Json, field: Field, strings: &mut Vec<(Field, &'a str)>) {
    let member = |key: &str| {
        let mut member = field.clone();
        push_key(&mut member.path, key);
        member
    };
    match json {
        Json::String(text) => strings.push((field, text)),
        Json::Array(items) => {
            (0..)
                .zip(items)
                .for_each(|(index, item): (usize, _)| add_strings(item, member(&index.to_string()), strings));
        }
        Json::Object(members) => members.iter().for_each(|(key, value)| add_strings(value, member(key), strings)),
        Json::Null | Json::Bool(_) | Json::Number(_) => {}
    }
}

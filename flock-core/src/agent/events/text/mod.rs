//! The text of a run, while its engines write it.
//!
//! A run has one text, however many requests it makes at once. Within a candidate, the first request to write has the
//! *floor* until it ends, and the others go unheard. Of the candidates of `best_of`, the first to write is shown. When
//! the run has its outputs, `shown` sends whatever makes the text theirs, so nothing unheard is lost.
//!
//! `strings` finds the strings in a reply that is JSON, and `layout` says which fields they are.

mod layout;
mod shown;
mod strings;

use foldhash::{HashMap, HashSet};
use parking_lot::MutexGuard;

use self::layout::Layout;
use self::shown::Shown;
use self::strings::StringReader;
use crate::data::types::Value;
use crate::spec::Amount;
use crate::{Contract, Ctx, ExpectedOutput};

/// A string in one of a run's outputs.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Field {
    type_name: &'static str,
    item: usize,
    path: String,
}

#[derive(Default)]
pub(crate) struct RunText {
    shown: Shown,
    shown_candidate: Option<u32>,
    candidates: HashMap<u32, Candidate>,
    /// For each request that has not ended, whether it has missed the floor. It is then silent until it starts again.
    is_unheard: HashMap<Writer, bool>,
    last_writer: u64,
}

#[derive(Default)]
struct Candidate {
    floor: Option<Floor>,
    /// The types that it has written. To write one again replaces the text.
    types: HashSet<&'static str>,
    /// Its tokens while another candidate is shown, in case that it wins.
    unshown_tokens: String,
}

struct Floor {
    writer: Writer,
    strings: StringReader,
    layout: Layout,
}

/// A request to an engine, as one that may write the run's text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Writer(u64);

/// Ends a [`Writer`] when it is dropped. A thread of an engine may write on after that, and goes unheard.
pub(crate) struct OpenWriter {
    ctx: Ctx,
    pub(crate) writer: Writer,
}

impl Drop for OpenWriter {
    fn drop(&mut self) {
        let mut text = self.ctx.text();
        text.is_unheard.remove(&self.writer);
        text.candidate(&self.ctx).floor.take_if(|floor| floor.writer == self.writer);
    }
}

impl RunText {
    fn candidate(&mut self, ctx: &Ctx) -> &mut Candidate {
        self.candidates.entry(ctx.scope.candidate).or_default()
    }

    /// Takes back what the candidate has written.
    fn restart(&mut self, ctx: &Ctx) {
        self.candidates.remove(&ctx.scope.candidate);
        if self.shown_candidate == Some(ctx.scope.candidate) {
            self.shown.reset(ctx);
        }
    }

    fn restart_if_replaced_by(&mut self, ctx: &Ctx, contract: &Contract) {
        let Candidate { floor, types, .. } = self.candidate(ctx);
        if floor.is_none() && contract.outputs().iter().any(|output| types.contains(output.info.name)) {
            self.restart(ctx);
        }
    }

    /// `None` if the writer goes unheard, and else whether its candidate is the one that is shown.
    fn take_floor(&mut self, ctx: &Ctx, writer: Writer, contract: &Contract) -> Option<bool> {
        let holder = self.candidate(ctx).floor.as_ref().map(|floor| floor.writer);
        let is_unheard = self.is_unheard.get_mut(&writer)?;
        *is_unheard |= holder.is_some_and(|holder| holder != writer);
        if *is_unheard {
            return None;
        }
        if holder.is_none() {
            self.restart_if_replaced_by(ctx, contract);
            let candidate = self.candidate(ctx);
            candidate.types.extend(contract.outputs().iter().map(|output| output.info.name));
            candidate.floor = Some(Floor { writer, strings: StringReader::default(), layout: Layout::of(contract) });
        }
        Some(*self.shown_candidate.get_or_insert(ctx.scope.candidate) == ctx.scope.candidate)
    }
}

impl Writer {
    pub(crate) fn write_token(self, ctx: &Ctx, contract: &Contract, token: &str) {
        let text = &mut *ctx.text();
        let Some(is_shown) = text.take_floor(ctx, self, contract) else { return };
        if !is_shown {
            return text.candidate(ctx).unshown_tokens.push_str(token);
        }
        text.shown.add_token(ctx, token);
        let floor = text.candidates.get_mut(&ctx.scope.candidate).and_then(|candidate| candidate.floor.as_mut());
        let Some(Floor { strings, layout, .. }) = floor else { return };
        strings.read(token, |path, piece| {
            if let Some(field) = layout.field_at(path).filter(|field| has_known_item(ctx, field)) {
                text.shown.add_text(ctx, field, piece);
            }
        });
    }

    pub(crate) fn write_text(
        self,
        ctx: &Ctx,
        contract: &Contract,
        (output, item, path): (&ExpectedOutput, usize, &str),
        piece: &str,
    ) {
        let field = Field { type_name: output.info.name, item, path: path.to_owned() };
        let mut text = ctx.text();
        if text.take_floor(ctx, self, contract) == Some(true) && has_known_item(ctx, &field) {
            text.shown.add_text(ctx, field, piece);
        }
    }

    pub(crate) fn restart(self, ctx: &Ctx) {
        let mut text = ctx.text();
        text.is_unheard.entry(self).and_modify(|is_unheard| *is_unheard = false);
        if text.candidate(ctx).floor.as_ref().is_some_and(|floor| floor.writer == self) {
            text.restart(ctx);
        }
    }
}

/// Only a fn knows which input of its batch it has asked its engine about, so that text must wait for the outputs.
fn has_known_item(ctx: &Ctx, field: &Field) -> bool {
    let outputs = ctx.run.agent.declared.outputs;
    ctx.acting().behavior.body.is_none()
        || !outputs.iter().any(|output| output.amount == Amount::Each && output.info.name == field.type_name)
}

impl Ctx {
    fn text(&self) -> MutexGuard<'_, RunText> {
        self.run.extras().text.get_or_init(Box::default).lock()
    }

    /// `None` if the run has made no request to an engine.
    fn text_if_any(&self) -> Option<MutexGuard<'_, RunText>> {
        Some(self.run.extras().text.get()?.lock())
    }

    /// Lets a request write the run's text.
    pub(crate) fn open_writer(&self, contract: &Contract) -> OpenWriter {
        let mut text = self.text();
        text.restart_if_replaced_by(self, contract);
        text.last_writer += 1;
        let writer = Writer(text.last_writer);
        text.is_unheard.insert(writer, false);
        OpenWriter { ctx: self.clone(), writer }
    }

    /// Takes back the text of an attempt that has made no outputs.
    pub(crate) fn discard_text(&self) {
        if let Some(mut text) = self.text_if_any() {
            text.shown.reset(self);
            *text = RunText { last_writer: text.last_writer, ..RunText::default() };
        }
    }

    /// Shows the candidate that has won, in place of any other.
    pub(crate) fn show_candidate(&self, winner: u32) {
        let Some(mut text) = self.text_if_any() else { return };
        if text.shown_candidate.replace(winner) != Some(winner) {
            text.shown.reset(self);
            let tokens = text.candidates.remove(&winner).unwrap_or_default().unshown_tokens;
            if !tokens.is_empty() {
                text.shown.add_token(self, &tokens);
            }
        }
    }

    /// Makes the text that of the run's outputs, each of which comes with its item.
    pub(crate) fn complete_text<'a>(&self, outputs: impl Iterator<Item = (usize, &'a Value)>) {
        if let Some(mut text) = self.text_if_any() {
            text.is_unheard.clear();
            text.shown.complete(self, outputs);
        }
    }
}

//! The options that route by decision, meaning and hand-off.

use std::rc::Rc;

use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{BinOp, Error, Expr, Path, Result, Type, parse_quote_spanned};

use super::closure::{self, Predicate};
use super::engine::model;
use super::output::{Clause, Output};
use super::{Given, Key};
use crate::options::values::{AgentName, Text, Texts, number_up_to};
use crate::options::{self, Entry, places};
use crate::type_syntax::{name_span, spelling};

const DEFAULT_SEMANTIC_THRESHOLD: f64 = 0.4;

/// The options of `decides(..)`.
#[derive(Default)]
pub(in crate::agent) struct Decides {
    pub(in crate::agent) threshold: f64,
    /// `escalate`, with its model if it names one.
    pub(in crate::agent) escalate: Option<Option<Expr>>,
}

/// `decides(Route, Urgent, threshold = 0.8)`: an output for each question, and the options.
pub(super) fn decides(entry: &Entry<'_>) -> Result<(Vec<Output>, Decides)> {
    let (mut questions, mut decides) = (Vec::<Type>::new(), Decides::default());
    entry.nested("Route, threshold = 0.8", |input| {
        let question = |input: ParseStream<'_>| {
            let question = input.parse()?;
            if questions.iter().any(|earlier| spelling(earlier) == spelling(&question)) {
                return Err(Error::new_spanned(question, "this question is listed twice: keep one"));
            }
            questions.push(question);
            Ok(())
        };
        options::parse_mixed(input, &places::DECIDES, question, |entry| {
            match entry.name() {
                "threshold" => {
                    let wrong = "a threshold is a probability from 0 to 1, such as `0.8`";
                    decides.threshold = number_up_to(&entry.value("0.8")?, 1.0, wrong)?;
                }
                _ if entry.is_alone() => decides.escalate = Some(None),
                _ => decides.escalate = Some(Some(model(&entry)?)),
            }
            Ok(())
        })
    })?;
    if questions.is_empty() {
        return Err(entry.error("`decides(..)` names no question: start with one, as in `decides(Route, ..)`"));
    }
    let clause = Rc::new(Clause::default());
    let output = |question: &Type| Output {
        ty: parse_quote_spanned!(name_span(question)=> __flock::Decision<#question>),
        filters: Vec::new(),
        checks: Vec::new(),
        clause: clause.clone(),
    };
    Ok((questions.iter().map(output).collect(), decides))
}

/// One condition of a `when(..)`: `Route::Tech`, or `Route::Tech | Route::Billing`.
pub(in crate::agent) struct Condition {
    pub(in crate::agent) alternatives: Vec<Expr>,
}

impl Parse for Condition {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut condition = Self { alternatives: Vec::new() };
        condition.add(input.parse()?).map(|()| condition)
    }
}

impl Condition {
    fn add(&mut self, written: Expr) -> Result<()> {
        match written {
            Expr::Group(group) => self.add(*group.expr),
            Expr::Binary(either) if matches!(either.op, BinOp::BitOr(_)) => {
                self.add(*either.left).and_then(|()| self.add(*either.right))
            }
            Expr::Path(_) | Expr::MethodCall(_) => {
                self.alternatives.push(written);
                Ok(())
            }
            _ => Err(Error::new_spanned(
                written,
                "`when` takes answers such as `Route::Tech`: put commas between those that must all hold, and `|` \
                 between those of which one must",
            )),
        }
    }

    pub(in crate::agent) fn is_range(&self) -> bool {
        self.alternatives.iter().any(|it| matches!(it, Expr::MethodCall(_)))
    }

    pub(in crate::agent) fn source(&self) -> String {
        let spelt = self.alternatives.iter().map(|it| it.to_token_stream().to_string().replace([' ', '\n'], ""));
        spelt.collect::<Vec<_>>().join(" | ")
    }
}

/// `semantic_match` with its options.
pub(in crate::agent) struct Meaning {
    pub(in crate::agent) slot: usize,
    pub(in crate::agent) queries: Vec<Text>,
    pub(in crate::agent) threshold: f64,
    /// With its source.
    pub(in crate::agent) field: Option<(Key, String)>,
}

/// The three options as written.
#[derive(Default)]
pub(super) struct Semantic {
    queries: Option<Given<Texts>>,
    threshold: Option<Given<f64>>,
    field: Option<Given<Predicate>>,
}

impl Semantic {
    pub(super) fn read(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.name() {
            "semantic_match" => self.queries = Given::new(entry, entry.value("\"a problem with an invoice\"")?),
            "semantic_field" => self.field = Given::new(entry, entry.value("body")?),
            _ => {
                let wrong = "a threshold is a similarity from 0 to 1, such as `0.6`";
                self.threshold = Given::new(entry, number_up_to(&entry.value("0.6")?, 1.0, wrong)?);
            }
        }
        Ok(())
    }

    pub(super) fn into_semantic(self, types: &[&Type]) -> Result<Option<Meaning>> {
        let Some(queries) = self.queries else {
            let Some(option) = self.threshold.map(|it| it.option).or(self.field.map(|it| it.option)) else {
                return Ok(None);
            };
            return Err(Error::new(option.span(), format!("`{option}` needs a `semantic_match = \"..\"` beside it")));
        };
        let (slot, field) = match self.field.map(|field| field.value) {
            Some(Predicate { function, source }) => {
                (closure::target(&function, "semantic_field", types)?, Some((field(function)?, source)))
            }
            None if types.len() == 1 => (0, None),
            None => {
                let fix = format!("`semantic_field = |x: &{}| x`", spelling(types[0]));
                return Err(queries.error(format!("with several types, say which one this is for: add {fix}")));
            }
        };
        let threshold = self.threshold.map_or(DEFAULT_SEMANTIC_THRESHOLD, |it| it.value);
        Ok(Some(Meaning { slot, queries: queries.value.0, threshold, field }))
    }
}

fn field(written: Expr) -> Result<Key> {
    match written {
        Expr::Group(group) => field(*group.expr),
        Expr::Path(_) | Expr::Field(_) => Ok(Key::Field(written)),
        Expr::Closure(closure) if closure.inputs.len() == 1 && closure.asyncness.is_none() => Ok(Key::Closure(closure)),
        _ => Err(Error::new_spanned(written, "`semantic_field` takes a field such as `body`, or `|t| &t.body`")),
    }
}

/// `hand_off(to(billing, tech), by = pick)`
pub(in crate::agent) struct HandOff {
    pub(in crate::agent) targets: Vec<AgentName>,
    /// `None` for `by = model`.
    pub(in crate::agent) pick: Option<Path>,
}

impl HandOff {
    pub(super) fn read(entry: &Entry<'_>) -> Result<Self> {
        const EXAMPLE: &str = "to(billing, tech), by = pick";
        let (mut targets, mut by) = (Vec::<AgentName>::new(), None::<Path>);
        entry.nested(EXAMPLE, |input| {
            options::parse(input, &places::HAND_OFF, |entry| match entry.name() {
                "to" => entry.list("billing, tech").map(|given| targets = given),
                _ => entry.value("path::to::async_fn").map(|given| by = Some(given)),
            })
        })?;
        let Some(by) = by.filter(|_| !targets.is_empty()) else {
            return Err(
                entry.error(format!("`hand_off` takes targets and a chooser: `hand_off({EXAMPLE})`, or `by = model`"))
            );
        };
        if let Some(twice) = (1..targets.len()).find(|&at| targets[..at].iter().any(|it| it.0 == targets[at].0)) {
            return Err(entry.error(format!("`{}` is listed twice in `to(..)`: keep one", targets[twice].0)));
        }
        Ok(Self { targets, pick: Some(by).filter(|by| !by.is_ident("model")) })
    }
}

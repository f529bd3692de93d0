//! One `publishes(..)` clause.

use std::rc::Rc;

use proc_macro2::Span;
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Lit, LitStr, RangeLimits, Result, Type};

use super::artifact_type;
use super::closure::{self, Predicate};
use crate::options::values::{Text, whole_number};
use crate::options::{self, Entry, places};
use crate::visibility::Visibility;

const MAX_TOPIC_BYTES: usize = 512;

/// A published type.
pub(in crate::agent) struct Output {
    pub(in crate::agent) ty: Type,
    pub(in crate::agent) filters: Vec<Predicate>,
    pub(in crate::agent) checks: Vec<Predicate>,
    pub(in crate::agent) clause: Rc<Clause>,
}

/// What the types of one clause share.
#[derive(Default)]
pub(in crate::agent) struct Clause {
    pub(in crate::agent) fan_out: Option<FanOut>,
    pub(in crate::agent) visibility: Option<Visibility>,
    pub(in crate::agent) tags: Vec<Text>,
    pub(in crate::agent) topic: Option<Topic>,
}

pub(in crate::agent) enum Topic {
    Fixed(Text),
    /// A closure or a fn.
    Computed(Expr),
}

impl Topic {
    fn read(entry: &Entry<'_>) -> Result<Self> {
        const EXAMPLE: &str = "|review| format!(\"review.{}\", review.kind)";
        let written: Expr = entry.value("\"review.done\"")?;
        match syn::parse2::<LitStr>(written.to_token_stream()) {
            Ok(text) if text.value().len() > MAX_TOPIC_BYTES || text.value().contains('\0') => {
                Err(Error::new(text.span(), format!("a topic has at most {MAX_TOPIC_BYTES} bytes, and no NUL")))
            }
            Ok(text) => syn::parse2(text.into_token_stream()).map(Self::Fixed),
            Err(_) => closure::callable(written, entry, EXAMPLE).map(Self::Computed),
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::agent) enum FanOut {
    /// Both ends are included.
    Between { min: usize, max: Option<usize> },
    /// With the place of the word.
    Each(Span),
}

impl Output {
    pub(super) fn read(entry: &Entry<'_>) -> Result<Vec<Self>> {
        let (mut types, mut filters, mut clause) = (Vec::new(), Vec::new(), Clause::default());
        let mut checks = Vec::new();
        entry.nested("Review", |input| {
            let ty = |input: ParseStream<'_>| artifact_type(input, "add `fan_out = 0..`").map(|ty| types.push(ty));
            options::parse_mixed(input, &places::PUBLISHES, ty, |entry| {
                match entry.name() {
                    "where" => filters.push(Predicate::read(&entry)?),
                    "check" => checks.push(Predicate::read_check(&entry)?),
                    "fan_out" => clause.fan_out = Some(entry.value("3")?),
                    "visibility" => clause.visibility = Some(Visibility::read(&entry)?),
                    "tags" => clause.tags = entry.list("\"draft\"")?,
                    _ => clause.topic = Some(Topic::read(&entry)?),
                }
                Ok(())
            })
        })?;
        if types.is_empty() {
            return Err(entry.error("`publishes(..)` names no type: start with one, as in `publishes(Review, ..)`"));
        }
        let topic = if let Some(Topic::Computed(function)) = &clause.topic { Some(function) } else { None };
        if let (Some(function), [_, _, ..]) = (topic.or(checks.first().map(|check| &check.function)), &types[..]) {
            let message = "this sees one type, and the clause has several: give each its own `publishes(..)`";
            return Err(Error::new_spanned(function, message));
        }
        let clause = Rc::new(clause);
        let output =
            |ty: &Type| Self { ty: ty.clone(), filters: Vec::new(), checks: Vec::new(), clause: clause.clone() };
        let mut outputs: Vec<_> = types.iter().map(output).collect();
        outputs[0].checks = checks;
        for filter in filters {
            outputs[closure::target(&filter.function, "where", &Vec::from_iter(&types))?].filters.push(filter);
        }
        Ok(outputs)
    }
}

impl Parse for FanOut {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Self::of(&input.parse()?)
    }
}

impl FanOut {
    fn of(written: &Expr) -> Result<Self> {
        let (min, end) = match written {
            Expr::Group(group) => return Self::of(&group.expr),
            Expr::Path(word) if word.path.is_ident("each") => return Ok(Self::Each(word.span())),
            Expr::Range(range) => {
                let included = usize::from(matches!(range.limits, RangeLimits::Closed(_)));
                let end = range.end.as_deref().map(number).transpose()?;
                (range.start.as_deref().map_or(Ok(0), number)?, end.map(|end| end + included))
            }
            exact => number(exact).map(|count| (count, Some(count + 1)))?,
        };
        match end {
            Some(end) if end <= min => {
                Err(Error::new_spanned(written, "this range is empty: put the smaller number first, as in `3..=5`"))
            }
            Some(1) => Err(Error::new_spanned(written, "this would never publish anything: allow at least 1")),
            _ => Ok(Self::Between { min, max: end.map(|end| end - 1) }),
        }
    }
}

fn number(written: &Expr) -> Result<usize> {
    match written {
        Expr::Group(group) => number(&group.expr),
        Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) => Ok(whole_number(literal)? as usize),
        _ => Err(Error::new_spanned(
            written,
            "`fan_out` takes a number, a range or a word: `3`, `5..=20`, `0..` or `each`",
        )),
    }
}

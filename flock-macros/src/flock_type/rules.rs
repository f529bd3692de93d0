//! Reads `#[flock(..)]` on a field.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, ExprLit, ExprUnary, Ident, Lit, LitInt, LitStr, Meta, Result, UnOp};

use crate::options::values::optional;
use crate::options::{self, Entry, places};

#[derive(Default)]
pub(super) struct FieldOptions {
    pub(super) rules: Vec<Rule>,
    pub(super) opaque: Option<Ident>,
}

pub(super) enum Rule {
    Range(Bounds),
    Length(Bounds),
    Pattern(LitStr),
    Validate(Box<Expr>),
}

/// At least one of the two is set.
pub(super) struct Bounds {
    min: Option<Box<Expr>>,
    max: Option<Box<Expr>>,
}

pub(super) fn is_flock(attr: &Attribute) -> bool {
    attr.path().is_ident("flock")
}

/// Whether `attr` is a `cfg_attr` that has a `flock(..)`.
pub(super) fn is_conditional_flock(attr: &Attribute) -> bool {
    let Meta::List(list) = &attr.meta else { return false };
    list.path.is_ident("cfg_attr") && {
        let tokens: Vec<_> = list.tokens.clone().into_iter().collect();
        tokens.windows(2).any(|pair| matches!(pair, [TokenTree::Ident(name), TokenTree::Group(_)] if name == "flock"))
    }
}

impl FieldOptions {
    pub(super) fn of(attrs: &[Attribute]) -> Result<Self> {
        if let Some(attr) = attrs.iter().find(|attr| is_conditional_flock(attr)) {
            let message = "`flock(..)` cannot stand in `cfg_attr`: put `#[cfg(..)]` on two versions of the field";
            return Err(Error::new_spanned(attr, message));
        }
        // Read as one list, so that an option is also found repeated across attributes.
        let mut merged = TokenStream::new();
        for attr in attrs.iter().filter(|attr| is_flock(attr)) {
            let tokens = attr.meta.require_list().map(|list| &list.tokens).ok().filter(|tokens| !tokens.is_empty());
            let empty = || Error::new_spanned(attr, "this needs a rule, as in `#[flock(range(min = 1))]`");
            merged.extend(tokens.ok_or_else(empty)?.clone());
            if !matches!(merged.clone().into_iter().last(), Some(TokenTree::Punct(last)) if last.as_char() == ',') {
                merged.extend(quote!(,));
            }
        }
        let mut field = Self::default();
        let read = |input: ParseStream<'_>| options::parse(input, &places::FIELD, |entry| field.read(&entry));
        if !merged.is_empty() {
            syn::parse::Parser::parse2(read, merged)?;
        }
        Ok(field)
    }

    fn read(&mut self, entry: &Entry<'_>) -> Result<()> {
        let rule = match entry.name() {
            "range" => Rule::Range(Bounds::read(entry, &places::RANGE)?),
            "length" => Rule::Length(Bounds::read(entry, &places::LENGTH)?),
            "pattern" => Rule::Pattern(pattern(entry.value("\"^[A-Z]\"")?)?),
            "validate" => match entry.value("path::to::function")? {
                Expr::Lit(text) => return Err(Error::new_spanned(text, "write the path of the fn without quotes")),
                function => Rule::Validate(Box::new(function)),
            },
            _ => {
                self.opaque = Some(entry.ident.clone());
                return entry.flag();
            }
        };
        self.rules.push(rule);
        Ok(())
    }
}

fn pattern(source: LitStr) -> Result<LitStr> {
    let Err(error) = regex::Regex::new(&source.value()) else { return Ok(source) };
    // The lines before the last draw the pattern, which rustc shows anyway.
    let error = error.to_string();
    let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
    Err(Error::new(source.span(), format!("this is not a valid regular expression: {cause}")))
}

impl Bounds {
    fn read(entry: &Entry<'_>, place: &places::Place) -> Result<Self> {
        let mut bounds = Self { min: None, max: None };
        entry.nested("min = 1, max = 10", |input| {
            options::parse(input, place, |end| {
                let bound: Expr = end.value("10")?;
                let fits = |number: f64| entry.name() == "range" || (number >= 0.0 && number.fract() == 0.0);
                if literal(&bound).is_some_and(|number| !fits(number)) {
                    return Err(Error::new_spanned(bound, "a length is a whole number, 0 or more"));
                }
                if matches!(bound, Expr::Lit(_)) && literal(&bound).is_none() {
                    return Err(Error::new_spanned(bound, "a bound is a number or a constant, without quotes"));
                }
                *(if end.name() == "min" { &mut bounds.min } else { &mut bounds.max }) = Some(Box::new(bound));
                Ok(())
            })
        })?;
        match (&bounds.min, &bounds.max) {
            (Some(min), Some(max)) if literal(min).zip(literal(max)).is_some_and(|(min, max)| min > max) => {
                Err(Error::new_spanned(max, EMPTY))
            }
            _ => Ok(bounds),
        }
    }

    /// Has rustc compare the bounds where one is a constant, whose value a macro cannot see.
    pub(super) fn assertion(&self) -> Option<TokenStream> {
        let (min, max) = (self.min.as_deref()?, self.max.as_deref()?);
        literal(min).and(literal(max)).is_none().then(|| {
            let (min, max) = (widened(min), widened(max));
            let ordered = quote!((#min) as f64 <= (#max) as f64);
            let assertion = quote_spanned!(max.span()=> ::core::assert!(#ordered, #EMPTY));
            quote!(#[allow(trivial_numeric_casts, clippy::all)] const _: () = #assertion;)
        })
    }

    fn arguments(&self, convert: impl Fn(&Expr) -> TokenStream) -> TokenStream {
        let ends = [&self.min, &self.max].map(|end| optional(end.as_deref().map(&convert)));
        quote!(#(#ends),*)
    }
}

const EMPTY: &str = "`max` is below `min`, so no value could pass: swap them";

fn literal(bound: &Expr) -> Option<f64> {
    match bound {
        Expr::Lit(ExprLit { lit: Lit::Int(integer), .. }) => integer.base10_parse().ok(),
        Expr::Lit(ExprLit { lit: Lit::Float(float), .. }) => float.base10_parse().ok(),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => literal(expr).map(|number| -number),
        Expr::Group(group) => literal(&group.expr),
        _ => None,
    }
}

/// Keeps an integer literal from being an `i32`.
fn widened(bound: &Expr) -> TokenStream {
    match bound {
        Expr::Lit(ExprLit { lit: Lit::Int(integer), .. }) if integer.suffix().is_empty() => {
            let span = Span::call_site().located_at(integer.span());
            LitInt::new(&format!("{}i128", integer.base10_digits()), span).into_token_stream()
        }
        Expr::Unary(ExprUnary { op: op @ UnOp::Neg(_), expr, .. }) => {
            let magnitude = widened(expr);
            quote!(#op #magnitude)
        }
        Expr::Group(group) if literal(bound).is_some() => widened(&group.expr),
        _ => bound.into_token_stream(),
    }
}

impl Rule {
    /// The value in core that checks the rule and writes it into the schema. A `validate` fn has none.
    pub(super) fn value(&self, private: &TokenStream) -> Option<TokenStream> {
        match self {
            Self::Range(bounds) => {
                let ends = bounds.arguments(|bound| {
                    let bound = widened(bound);
                    quote!(#private::Numeric::number(#bound))
                });
                Some(quote!(#private::Range(#ends)))
            }
            Self::Length(bounds) => {
                let ends = bounds.arguments(ToTokens::to_token_stream);
                Some(quote!(#private::Length(#ends)))
            }
            Self::Pattern(source) => Some(quote!(#private::Pattern::new(#source))),
            Self::Validate(_) => None,
        }
    }
}

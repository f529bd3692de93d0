//! The kinds of value that options take, each checked as it is read.

use std::time::Duration;

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, Lit, LitInt, LitStr, Path, Result, Token, bracketed, token};

/// A string that is not blank.
pub(crate) struct Text(pub(crate) LitStr);

impl Parse for Text {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let text: LitStr = input.parse().map_err(|error| Error::new(error.span(), "expected a string in quotes"))?;
        if text.value().trim().is_empty() {
            return Err(Error::new(text.span(), "this string is empty: fill it in, or remove the option"));
        }
        Ok(Self(text))
    }
}

impl ToTokens for Text {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// One string, or several in brackets.
pub(crate) struct Texts(pub(crate) Vec<Text>);

impl Parse for Texts {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if !input.peek(token::Bracket) {
            return input.parse().map(|text| Self(vec![text]));
        }
        let list;
        bracketed!(list in input);
        let texts = list.parse_terminated(Text::parse, Token![,])?;
        if texts.is_empty() {
            return Err(list.error("this list is empty: fill it in, or remove the option"));
        }
        Ok(Self(texts.into_iter().collect()))
    }
}

/// A whole number above zero.
#[derive(Clone, Copy)]
pub(crate) struct Count(pub(crate) usize);

impl Parse for Count {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let literal: LitInt = input.parse()?;
        match whole_number(&literal)? {
            0 => Err(Error::new(literal.span(), "this cannot be 0: give at least 1")),
            count => Ok(Self(count as usize)),
        }
    }
}

impl ToTokens for Count {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// Reads a number that fits a `usize` on any target.
pub(crate) fn whole_number(literal: &LitInt) -> Result<u32> {
    if !matches!(literal.suffix(), "" | "u8" | "u16" | "u32" | "u64" | "usize") {
        let message = format!("this is not a plain number: drop the suffix, or write a duration as \"{literal}\"");
        return Err(Error::new(literal.span(), message));
    }
    literal.base10_parse().map_err(|_| Error::new(literal.span(), format!("this must be between 0 and {}", u32::MAX)))
}

/// Reads a number from 0 to `max`, with or without a point. `wrong` is the error for anything else.
pub(crate) fn number_up_to(literal: &Lit, max: f64, wrong: &str) -> Result<f64> {
    let number = match literal {
        Lit::Float(number) => number.base10_parse().ok(),
        Lit::Int(number) => number.base10_parse().ok(),
        _ => None,
    };
    number.filter(|number| (0.0..=max).contains(number)).ok_or_else(|| Error::new(literal.span(), wrong))
}

/// A duration above zero, such as `"1h 30m"`.
#[derive(Clone, Copy)]
pub(crate) struct Period(pub(crate) Duration);

impl Parse for Period {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let expected = |error: Error| Error::new(error.span(), "expected a duration in quotes, such as \"30s\"");
        let text: LitStr = input.parse().map_err(expected)?;
        let message = match humantime::parse_duration(&text.value()) {
            Ok(duration) if !duration.is_zero() => return Ok(Self(duration)),
            Ok(_) => "a duration cannot be zero: give at least \"1ms\"",
            Err(humantime::DurationError::NumberOverflow) => "this duration is too long, or finer than a nanosecond",
            Err(_) => {
                "this is not a duration: write a number and a unit, as in \"500ms\", \"30s\", \"1h 30m\" or \"7d\""
            }
        };
        Err(Error::new(text.span(), message))
    }
}

impl ToTokens for Period {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (seconds, nanoseconds) = (self.0.as_secs(), self.0.subsec_nanos());
        tokens.extend(quote!(::core::time::Duration::new(#seconds, #nanoseconds)));
    }
}

/// An agent's name, as a string or as the path of its fn or struct.
pub(crate) struct AgentName(pub(crate) String);

impl AgentName {
    pub(crate) fn of(ident: &Ident) -> Self {
        Self(ident.unraw().to_string().to_snake_case())
    }
}

impl Parse for AgentName {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if input.peek(LitStr) {
            return Ok(Self(input.parse::<Text>()?.0.value()));
        }
        let span = input.span();
        let last = input.parse::<Path>().ok().and_then(|path| path.segments.into_iter().next_back());
        let expected = || Error::new(span, "expected an agent's name, as in `reviewer` or \"reviewer\"");
        last.map(|segment| Self::of(&segment.ident)).ok_or_else(expected)
    }
}

impl ToTokens for AgentName {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// Writes an `Option` as the expression that makes it.
pub(crate) fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

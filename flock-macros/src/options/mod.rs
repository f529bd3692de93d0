//! The one parser of option lists: `name`, `name = value` and `name(..)`, with types or values between them.

pub(crate) mod places;
pub(crate) mod values;

use std::fmt::Display;

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, Result, Token, parenthesized, token};

use self::places::Place;

/// An option that is valid in its place, with the input just after its name.
pub(crate) struct Entry<'a> {
    pub(crate) ident: Ident,
    name: String,
    input: ParseStream<'a>,
}

impl<'a> Entry<'a> {
    pub(crate) fn new(ident: Ident, input: ParseStream<'a>) -> Self {
        Self { name: ident.to_string(), ident, input }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// An error on the option's name.
    pub(crate) fn error(&self, message: impl Display) -> Error {
        Error::new(self.ident.span(), message)
    }

    /// Reads `= value`. `example` is a value, for the error.
    pub(crate) fn value<T: Parse>(&self, example: &str) -> Result<T> {
        let expected = || format!("`{0}` takes a value, as in `{0} = {example}`", self.name);
        self.input.parse::<Token![=]>().map_err(|_| self.error(expected()))?;
        if at_end(self.input) {
            return Err(self.error(expected()));
        }
        let start = self.input.cursor();
        self.input.parse().map_err(|error| match error.to_string() {
            // The value is of another kind altogether. Any other error is more exact than ours.
            message if message.starts_with("expected") && self.input.cursor() == start => {
                Error::new(error.span(), expected())
            }
            _ => error,
        })
    }

    /// Reads `(..)` with `parse`. `example` is what may stand inside, for the error.
    pub(crate) fn nested<T>(&self, example: &str, parse: impl FnOnce(ParseStream<'_>) -> Result<T>) -> Result<T> {
        if !self.input.peek(token::Paren) {
            return Err(self.error(format!("`{0}` takes parentheses, as in `{0}({example})`", self.name)));
        }
        let content;
        parenthesized!(content in self.input);
        if content.is_empty() {
            return Err(self.error(format!("`{0}()` is empty: write `{0}({example})`, or remove it", self.name)));
        }
        parse(&content)
    }

    /// Reads `(a, b, ..)`, which is not empty.
    pub(crate) fn list<T: Parse>(&self, example: &str) -> Result<Vec<T>> {
        self.nested(example, |input| Ok(input.parse_terminated(T::parse, Token![,])?.into_iter().collect()))
    }

    /// Whether nothing follows the name.
    pub(crate) fn is_alone(&self) -> bool {
        at_end(self.input)
    }

    /// Checks that nothing follows the name.
    pub(crate) fn flag(&self) -> Result<()> {
        if self.is_alone() {
            return Ok(());
        }
        Err(self.error(format!("`{0}` takes no value: write `{0}` alone, or leave it out", self.name)))
    }
}

fn at_end(input: ParseStream<'_>) -> bool {
    input.is_empty() || input.peek(Token![,])
}

/// Reads a list of options. `each` sees only those of `place`, and reads what follows the name.
pub(crate) fn parse(input: ParseStream<'_>, place: &Place, each: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
    parse_list(input, place, None, each)
}

/// Like [`parse`], for a list that also has types or values, which `positional` reads.
pub(crate) fn parse_mixed(
    input: ParseStream<'_>,
    place: &Place,
    mut positional: impl FnMut(ParseStream<'_>) -> Result<()>,
    each: impl FnMut(Entry<'_>) -> Result<()>,
) -> Result<()> {
    parse_list(input, place, Some(&mut positional), each)
}

type Positional<'a> = &'a mut dyn FnMut(ParseStream<'_>) -> Result<()>;

fn parse_list(
    input: ParseStream<'_>,
    place: &Place,
    mut positional: Option<Positional<'_>>,
    mut each: impl FnMut(Entry<'_>) -> Result<()>,
) -> Result<()> {
    let mut seen = Vec::new();
    while !input.is_empty() {
        match &mut positional {
            Some(positional) if !is_option(input) => positional(input)?,
            _ => {
                let ident = Ident::parse_any(input).map_err(|error| Error::new(error.span(), expected(place)))?;
                let name = ident.to_string();
                admit(place, &name, &seen).map_err(|message| Error::new(ident.span(), message))?;
                seen.push(name.clone());
                each(Entry { ident, name, input })?;
            }
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(())
}

/// Tells an option from a type or a value.
fn is_option(input: ParseStream<'_>) -> bool {
    let ahead = input.fork();
    let Ok(name) = Ident::parse_any(&ahead).map(|ident| ident.to_string()) else { return false };
    let known = || places::EVERY.iter().any(|place| place.has(&name));
    ahead.peek(Token![=]) || ahead.peek(token::Paren) || (!ahead.peek(Token![::]) && known())
}

fn admit(place: &Place, name: &str, seen: &[String]) -> std::result::Result<(), String> {
    if place.once.contains(&name) && seen.iter().any(|earlier| earlier == name) {
        return Err(format!("`{name}` is given twice in {}: keep one", place.name));
    }
    if place.has(name) {
        return Ok(());
    }
    if name == "timeout" && place.name == places::CONSUMES.name {
        return Err(
            "a gate has no `timeout`: to fire without a type after some time, write `maybe(B), deadline = \"2d\"`; \
                    to limit a run, move `timeout` to `#[agent(..)]`"
                .to_owned(),
        );
    }
    let homes: Vec<_> = places::EVERY.iter().filter(|home| home.has(name)).map(|home| home.name).collect();
    if !homes.is_empty() {
        return Err(format!("`{name}` does not belong in {}: move it to {}", place.name, homes.join(" or ")));
    }
    Err(match closest(name, place.options()) {
        Some(meant) => format!("unknown option `{name}` in {}: did you mean `{meant}`?", place.name),
        None => format!("unknown option `{name}`: {}", expected(place)),
    })
}

fn expected(place: &Place) -> String {
    let options: Vec<_> = place.options().map(|option| format!("`{option}`")).collect();
    format!("{} takes {}", place.name, options.join(", "))
}

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let scored = candidates.into_iter().map(|known| (strsim::jaro_winkler(&name, &known.to_lowercase()), known));
    scored.filter(|(score, _)| *score > 0.82).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}

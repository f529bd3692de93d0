//! Reads what stands in `#[workflow(..)]`.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Path, Result, Token, Type};

use crate::options::{self, Entry, places};
use crate::visibility::Visibility;

#[derive(Default)]
pub(super) struct Options {
    pub(super) inputs: Vec<Input>,
    pub(super) agents: Vec<AgentPath>,
    pub(super) outputs: Vec<Type>,
    pub(super) crate_path: Option<Path>,
}

impl Options {
    /// Keeps what it read before an error, since the stand-in needs `crate`.
    pub(super) fn read(&mut self, attribute: TokenStream) -> Result<()> {
        let list = |input: ParseStream<'_>| options::parse(input, &places::WORKFLOW, |entry| self.read_entry(&entry));
        list.parse2(attribute)?;
        let missing = if self.inputs.is_empty() {
            "a workflow needs `inputs(..)`: list the types that are published to it from outside"
        } else if self.agents.is_empty() {
            "a workflow needs `agents(..)`: list its fns and structs that have `#[agent]`"
        } else {
            return Ok(());
        };
        Err(Error::new(Span::call_site(), missing))
    }

    fn read_entry(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.name() {
            "inputs" => self.inputs = distinct(entry, "Order")?,
            "agents" => self.agents = distinct(entry, "packer, shipper")?,
            "outputs" => self.outputs = distinct(entry, "Receipt")?,
            _ => self.crate_path = Some(entry.value("flock_core")?),
        }
        Ok(())
    }
}

fn distinct<T: Parse + ToTokens>(entry: &Entry<'_>, example: &str) -> Result<Vec<T>> {
    let (items, mut seen) = (entry.list::<T>(example)?, HashSet::new());
    for item in &items {
        let written = item.to_token_stream().to_string().replace(' ', "");
        if let Some(written) = seen.replace(written) {
            let message = format!("`{written}` is listed twice in `{}(..)`: keep one", entry.name());
            return Err(Error::new_spanned(item, message));
        }
    }
    Ok(items)
}

/// `Record`, or `Record = Labelled("care")`. Its tokens are those of the type alone.
pub(super) struct Input {
    ty: Type,
    pub(super) visibility: Visibility,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let ty = input.parse()?;
        let Some(equals) = input.parse::<Option<Token![=]>>()? else {
            return Ok(Self { ty, visibility: Visibility::Public });
        };
        if !input.peek(syn::Ident) {
            let message = "an input takes a visibility after `=`, as in `inputs(Record = Labelled(\"care\"))`";
            return Err(Error::new(if input.is_empty() { equals.span } else { input.span() }, message));
        }
        let span = input.span();
        let message = "an input has nothing to inherit from: give it another visibility, or leave that out";
        let visibility = input.parse::<Visibility>()?.of_input().ok_or_else(|| Error::new(span, message))?;
        Ok(Self { ty, visibility })
    }
}

impl ToTokens for Input {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.ty.to_tokens(tokens);
    }
}

pub(super) struct AgentPath(Path);

impl Parse for AgentPath {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let message = "`agents(..)` takes the names of agents, as in `agents(packer, shipping::Courier)`";
        let path = input.parse().map_err(|error| Error::new(error.span(), message))?;
        if input.peek(Token![.]) {
            let message = "`agents(..)` takes only the names of agents: add a copy with `.agent(..)` on the builder";
            return Err(input.error(message));
        }
        Ok(Self(path))
    }
}

impl ToTokens for AgentPath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

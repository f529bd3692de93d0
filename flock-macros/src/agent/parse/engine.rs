//! The options that an engine reads.

use syn::parse::ParseStream;
use syn::{Error, Expr, ExprLit, Lit, Path, Result};

use super::Given;
use crate::options::values::{Text, number_up_to};
use crate::options::{self, Entry, places};
use crate::tool::approval::Terms;

/// A string, or a constant that holds one.
pub(super) fn model(entry: &Entry<'_>) -> Result<Expr> {
    match entry.value("\"openai/gpt-4.1\"")? {
        Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) if name.value().trim().is_empty() => {
            Err(Error::new(name.span(), "the model has no name: write one, as in \"openai/gpt-4.1\""))
        }
        Expr::Lit(ExprLit { lit, .. }) if !matches!(lit, Lit::Str(_)) => {
            Err(Error::new(lit.span(), "expected the name of a model in quotes, such as \"openai/gpt-4.1\""))
        }
        model => Ok(model),
    }
}

pub(super) fn examples(entry: &Entry<'_>) -> Result<Path> {
    let written: Expr = entry.value("path::to::examples")?;
    let message = "`examples` takes the name of a fn that returns pairs, as in `examples = sorted_tickets`";
    syn::parse2(quote::quote!(#written)).map_err(|_| Error::new_spanned(written, message))
}

pub(super) fn temperature(entry: &Entry<'_>) -> Result<f64> {
    number_up_to(&entry.value("0.2")?, 2.0, "a temperature is a number from 0 to 2, such as `0.2`")
}

/// `mcp("files", allow("read_file", "write_file"), approve("write_file"))`
pub(in crate::agent) struct Server {
    pub(in crate::agent) name: Text,
    pub(in crate::agent) allowed: Vec<Text>,
    /// The tools whose calls wait for a person.
    pub(in crate::agent) approved: Vec<Text>,
    pub(in crate::agent) terms: Terms,
}

impl Server {
    pub(super) fn read(entry: &Entry<'_>, earlier: &[Given<Self>]) -> Result<Self> {
        const EXAMPLE: &str = "\"files\", allow(\"read_file\")";
        let (mut names, mut allowed) = (Vec::<Text>::new(), Vec::new());
        let (mut approved, mut terms) = (Vec::<Text>::new(), Terms::default());
        entry.nested(EXAMPLE, |input| {
            let name = |input: ParseStream<'_>| input.parse().map(|name| names.push(name));
            options::parse_mixed(input, &places::MCP, name, |entry| match entry.name() {
                "allow" => entry.list("\"read_file\"").map(|it| allowed = it),
                "approve" => entry.list("\"write_file\"").map(|it| approved = it),
                _ => terms.read(&entry),
            })
        })?;
        let Ok([name]) = <[Text; 1]>::try_from(names) else {
            return Err(entry.error(format!("`mcp` takes one server, as in `mcp({EXAMPLE})`: repeat it for another")));
        };
        if earlier.iter().any(|server| server.value.name.0.value() == name.0.value()) {
            return Err(Error::new(name.0.span(), "this server is named twice: keep one"));
        }
        if approved.is_empty() {
            terms.refuse_without("approve(..)")?;
        }
        let is_allowed =
            |tool: &Text| allowed.is_empty() || allowed.iter().any(|it: &Text| it.0.value() == tool.0.value());
        if let Some(tool) = approved.iter().find(|tool| !is_allowed(tool)) {
            return Err(Error::new(tool.0.span(), "the model does not get this tool: add it to `allow(..)`"));
        }
        Ok(Self { name, allowed, approved, terms })
    }
}

//! The closures of `where`, `check`, `by` and `score`, and which type of a clause each is for.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Pat, Result, Type};

use crate::options::Entry;
use crate::type_syntax::{last_segment, referent, spelling};

/// A `where = ..` or a `check = ..`: a closure, or the path of a fn.
pub(in crate::agent) struct Predicate {
    pub(in crate::agent) function: Expr,
    /// As the user wrote it, on one line.
    pub(in crate::agent) source: String,
}

impl Predicate {
    pub(super) fn read(entry: &Entry<'_>) -> Result<Self> {
        const EXAMPLE: &str = "|review| review.score > 8";
        let Self { function, source } = entry.value(EXAMPLE)?;
        Ok(Self { function: callable(function, entry, EXAMPLE)?, source })
    }

    /// How many parameters a check needs is known only once the gates are.
    pub(super) fn read_check(entry: &Entry<'_>) -> Result<Self> {
        let Self { mut function, source } = entry.value("is_quoted")?;
        while let Expr::Group(group) = function {
            function = *group.expr;
        }
        match &function {
            Expr::Path(_) => Ok(Self { function, source }),
            Expr::Closure(closure) if closure.asyncness.is_none() => Ok(Self { function, source }),
            _ => {
                let message = "`check` takes a fn or a closure that is not async, as in `check = is_quoted`";
                Err(Error::new_spanned(function, message))
            }
        }
    }
}

impl Parse for Predicate {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut cursor = input.cursor();
        let function = input.parse()?;
        let mut tokens = TokenStream::new();
        while let Some((token, rest)) = cursor.token_tree().filter(|_| cursor < input.cursor()) {
            tokens.extend([token]);
            cursor = rest;
        }
        Ok(Self { function, source: source(tokens) })
    }
}

/// Printing tokens loses their spacing, so this takes it from where they stand in the file.
fn source(tokens: TokenStream) -> String {
    let (mut text, mut previous_end) = (String::new(), None);
    for token in tokens {
        let span = token.span().unwrap();
        if previous_end != Some((span.line(), span.column())) {
            text.push(' ');
        }
        let is_group = matches!(token, proc_macro2::TokenTree::Group(_));
        let written = span.source_text().filter(|written| is_group && !written.contains('$'));
        text.push_str(&written.unwrap_or_else(|| token.to_string()));
        previous_end = Some((span.end().line(), span.end().column()));
    }
    text.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

pub(super) fn read(entry: &Entry<'_>, example: &str) -> Result<Expr> {
    callable(entry.value(example)?, entry, example)
}

/// Checks that `function` is a path, or a closure that can be called with one reference.
pub(super) fn callable(function: Expr, entry: &Entry<'_>, example: &str) -> Result<Expr> {
    let option = entry.name();
    match function {
        Expr::Group(group) => callable(*group.expr, entry, example),
        Expr::Path(_) => Ok(function),
        Expr::Closure(closure) if closure.asyncness.is_some() => {
            let message = format!("`{option}` cannot be async: do that work in an agent, and publish what it finds");
            Err(Error::new_spanned(closure.asyncness, message))
        }
        Expr::Closure(closure) if closure.inputs.len() != 1 => {
            let message = format!("`{option}` sees one value at a time, as in `{option} = {example}`");
            Err(Error::new_spanned(closure, message))
        }
        Expr::Closure(_) => match annotation(&function) {
            Some(ty) if referent(ty).is_none() => {
                Err(Error::new_spanned(ty, format!("`{option}` borrows the value: write `&{}`", spelling(ty))))
            }
            _ => Ok(function),
        },
        _ => Err(Error::new_spanned(function, format!("`{option}` takes a closure, as in `{option} = {example}`"))),
    }
}

/// The `&B` of `|b: &B| ..`.
pub(super) fn annotation(function: &Expr) -> Option<&Type> {
    match function {
        Expr::Closure(closure) => match closure.inputs.first()? {
            Pat::Type(typed) => Some(&typed.ty),
            _ => None,
        },
        _ => None,
    }
}

/// The position among the clause's `types` of the one that the closure of `option` is for.
pub(super) fn target(function: &Expr, option: &str, types: &[&Type]) -> Result<usize> {
    let Some(wanted) = annotation(function).and_then(referent) else {
        if let [first, _, ..] = types {
            let first = spelling(first);
            let message = format!("with several types, say which one this is for: `{option} = |x: &{first}| ..`");
            return Err(Error::new_spanned(function, message));
        }
        return Ok(0);
    };
    let name = |ty: &Type| last_segment(ty).map(|segment| segment.ident.to_string());
    let exact = types.iter().position(|ty| spelling(ty) == spelling(wanted));
    exact.or_else(|| types.iter().position(|ty| name(ty) == name(wanted))).ok_or_else(|| {
        let listed: Vec<_> = types.iter().map(|ty| format!("`{}`", spelling(ty))).collect();
        let (wanted_name, listed) = (spelling(wanted), listed.join(" or "));
        Error::new_spanned(wanted, format!("`{wanted_name}` is not in this clause: its `{option}` can be for {listed}"))
    })
}

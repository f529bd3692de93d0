//! Finds a `ctx.call(Inner, ..)` in an agent's fn whose workflow the attribute does not name.
//!
//! No trait can do this: `Ctx::call` must also work in helper fns and tools, and an inherent method wins over one that a
//! macro brings into scope. So this goes by spelling, and `Ctx::call` refuses at run time what it cannot see.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Error, FnArg, Ident, Pat, Path, Result, Token};

use crate::agent::parse::{Function, Options, Parameter};

pub(super) fn check(function: &Function<'_>, options: &Options) -> Result<()> {
    let Some(ctx) = name_of_ctx(function) else { return Ok(()) };
    let declared: Vec<_> = options.workflows().chain(options.tools.iter().flat_map(|it| &it.value)).collect();
    let mut called = Vec::new();
    find_calls(function.body.to_token_stream(), ctx, &mut called);
    for path in called {
        let Some(name) = last_name(&path).filter(|name| is_type_name(name)) else { continue };
        if !declared.iter().any(|known| last_name(known) == Some(name)) {
            let message =
                format!("this agent does not declare the workflow `{name}`: add it to `calls(..)` by this name");
            return Err(Error::new_spanned(&path, message));
        }
    }
    Ok(())
}

fn name_of_ctx<'a>(function: &Function<'a>) -> Option<&'a Ident> {
    let position = function.parameters.iter().position(|parameter| matches!(parameter, Parameter::Ctx { .. }))?;
    let FnArg::Typed(parameter) = &function.signature.inputs[position] else { return None };
    if let Pat::Ident(name) = &*parameter.pat { Some(&name.ident) } else { None }
}

/// It reads tokens and not syntax, so that it also looks into `join!(..)`.
fn find_calls(tokens: TokenStream, ctx: &Ident, called: &mut Vec<Path>) {
    let tokens = Vec::from_iter(tokens);
    let is_dot = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == '.');
    for (position, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        if let [before @ .., TokenTree::Ident(receiver), dot, TokenTree::Ident(method)] = &tokens[..position]
            && (receiver == ctx && is_dot(dot) && method == "call")
            && group.delimiter() == Delimiter::Parenthesis
            && !before.last().is_some_and(is_dot)
        {
            called.extend(first_argument.parse2(group.stream()));
        }
        find_calls(group.stream(), ctx, called);
    }
}

fn first_argument(input: ParseStream<'_>) -> Result<Path> {
    let path = input.parse()?;
    input.parse::<Token![,]>()?;
    input.parse::<TokenStream>()?;
    Ok(path)
}

fn last_name(path: &Path) -> Option<&Ident> {
    path.segments.last().map(|segment| &segment.ident)
}

/// A variable or a constant may hold any workflow.
fn is_type_name(name: &Ident) -> bool {
    let name = name.to_string();
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
}

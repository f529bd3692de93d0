//! `#[agent]`: `parse` reads the attribute and the item, `valid` checks them together, and `expand` writes the code.

mod expand;
mod parse;
mod valid;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Ident, Item, Result};

use self::parse::{Function, Options};
use crate::crate_path;
use crate::tagged_fn::{self, Role};

/// An agent whose declaration has no mistake that a macro can see.
struct Agent<'a> {
    ident: &'a Ident,
    attrs: &'a [syn::Attribute],
    options: &'a Options,
    /// `None` for a unit struct.
    function: Option<Function<'a>>,
}

pub(crate) fn expand(args: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut options = Options::default();
    let parsed = (|input: ParseStream<'_>| options.read(input)).parse2(args);
    let krate = crate_path::resolve(options.krate.clone());
    // rustc has reported a syntax error in the item already.
    let Ok(item) = syn::parse2::<Item>(tokens.clone()) else { return tokens };
    let (ident, attrs, declared) = match &item {
        Item::Struct(item) if item.generics.params.is_empty() => (&item.ident, &item.attrs, item.ident.clone()),
        Item::Fn(item) if item.sig.receiver().is_none() => {
            (&item.sig.ident, &item.attrs, tagged_fn::marker(&item.sig.ident))
        }
        _ => {
            let message = "`#[agent]` goes on an async fn without `self`, or on a unit struct such as `struct Critic;`";
            let error = Error::new(Span::call_site(), message).into_compile_error();
            return quote!(#tokens #error);
        }
    };
    let agent = parsed.and_then(|()| Agent::new(ident, attrs, &options, &item));
    let emitted = match &item {
        Item::Fn(item) => {
            let in_scope = match &agent {
                Ok(_) => (!options.asks.is_empty()).then(|| expand::ask_method(&declared, &krate)),
                Err(error) => Some(expand::ask_stub(&krate, error)),
            };
            tagged_fn::expand_with(item, &krate, Role::Agent, in_scope)
        }
        _ => tokens,
    };
    let implementation = match agent {
        Ok(agent) => expand::implement(&agent, &declared),
        Err(error) => expand::stub(&options.name_of(ident), &declared, error),
    };
    quote! {
        #emitted
        const _: () = {
            use #krate::__private as __flock;
            #implementation
        };
    }
}

impl<'a> Agent<'a> {
    fn new(ident: &'a Ident, attrs: &'a [syn::Attribute], options: &'a Options, item: &'a Item) -> Result<Self> {
        valid::item(item)?;
        let function = if let Item::Fn(item) = item { Some(Function::of(item, options)) } else { None };
        let agent = Self { ident, attrs, options, function };
        valid::agent(&agent)?;
        Ok(agent)
    }
}

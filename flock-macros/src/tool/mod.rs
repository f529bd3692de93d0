//! `#[flock_tool]`: the parameters become the fields of a hidden `#[flock_type]`, which gives schema and rules.

pub(crate) mod approval;
mod expand;
mod parse;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Error, FnArg, Item};

use self::parse::{Options, Tool};
use crate::crate_path;
use crate::tagged_fn::{self, Role};

pub(crate) fn expand(args: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut options = Options::default();
    let parsed = (|input: ParseStream<'_>| options.read(input)).parse2(args);
    let krate = crate_path::resolve(options.krate.clone());
    let item = match syn::parse2(tokens.clone()) {
        Ok(Item::Fn(item)) if item.sig.receiver().is_none() => item,
        Ok(_) => {
            let error = Error::new(Span::call_site(), "`#[flock_tool]` goes on an async fn without `self`");
            return tokens.into_iter().chain(error.into_compile_error()).collect();
        }
        // rustc has reported the syntax error already.
        Err(_) => return tokens,
    };
    let mut plain = item.clone();
    for parameter in &mut plain.sig.inputs {
        if let FnArg::Typed(parameter) = parameter {
            parameter.attrs.retain(|attr| !parse::is_for_the_field(attr));
        }
    }
    let (emitted, marker) = tagged_fn::expand(&plain, &krate, Role::Tool);
    let (items, body) = match parsed.and_then(|()| Tool::new(&item, &options)) {
        Ok(tool) => (expand::arguments(&tool, &krate), expand::tool(&tool)),
        Err(error) => (TokenStream::new(), error.into_compile_error()),
    };
    quote! {
        #emitted
        const _: () = {
            use #krate::__private as __flock;
            #items

            #[automatically_derived]
            impl __flock::DeclaredTool for #marker {
                fn tool() -> (__flock::Tool, ::std::vec::Vec<__flock::StateNeed>) {
                    #body
                }
            }
        };
    }
}

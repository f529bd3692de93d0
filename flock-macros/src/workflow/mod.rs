//! `#[workflow]`: lists a workflow's agents and types for the checks in `flock-core`, which do the thinking.

mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Fields, Item, ItemStruct, Result};

use self::parse::Options;

pub(crate) fn expand(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let parsed = match syn::parse2(item.clone()) {
        Ok(Item::Struct(parsed)) => parsed,
        _ => {
            let error = Error::new(proc_macro2::Span::call_site(), UNIT_STRUCT).into_compile_error();
            return quote!(#item #error);
        }
    };
    let mut options = Options::default();
    let generated = match options.read(attribute).and_then(|()| check_shape(&parsed)) {
        Ok(()) => expand::checked(&parsed, &options),
        Err(error) => [error.into_compile_error(), expand::stand_in(&parsed, &options)].into_iter().collect(),
    };
    quote!(#item #generated)
}

const UNIT_STRUCT: &str = "`#[workflow]` goes on a unit struct, as in `struct Review;`";

fn check_shape(item: &ItemStruct) -> Result<()> {
    if !item.generics.params.is_empty() {
        return Err(Error::new_spanned(&item.generics, "a workflow cannot be generic: remove these parameters"));
    }
    if !matches!(item.fields, Fields::Unit) {
        let message = format!(
            "a workflow has no fields: write `struct {};`, and give its agents data with `.state(..)` on the builder",
            item.ident
        );
        return Err(Error::new_spanned(&item.fields, message));
    }
    Ok(())
}

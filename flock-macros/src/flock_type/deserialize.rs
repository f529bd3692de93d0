//! The `Deserialize` of a Flock type: what serde derives, unless a store has the value in another version.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use serde_derive_internals::Derive;
use syn::{DeriveInput, Ident, Result, parse_quote};

use super::shadow::Shadow;

pub(crate) fn derive(input: DeriveInput) -> Result<TokenStream> {
    let mut shadow = Shadow::of(input)?;
    // For `#[serde(default)]`, serde would infer that the copy must have `Default`.
    if shadow.container(Derive::Deserialize)?.attrs.de_bound().is_none() {
        shadow.copy.attrs.push(parse_quote!(#[serde(bound(deserialize = ""))]));
    }
    let Shadow { original, copy: DeriveInput { ident: copy, .. }, private } = &shadow;
    let deserializer = Ident::new("deserializer", Span::mixed_site());
    let implementation = quote! {
        impl<'de> #private::serde::Deserialize<'de> for #original {
            fn deserialize<__D>(#deserializer: __D) -> ::core::result::Result<Self, __D::Error>
            where
                __D: #private::serde::Deserializer<'de>,
            {
                #private::deserialize_any_version(#deserializer, #copy::deserialize)
            }
        }
    };
    shadow.expand(Derive::Deserialize, &implementation)
}

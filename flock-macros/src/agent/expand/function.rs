//! Keeps an agent's fn a fn, and has its future carry the type that describes the agent.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, FnArg, Ident, ItemFn, Pat, Path, ReturnType, Safety};

use super::local;

/// Gives the items, and the name of the marker type among them.
pub(in crate::agent) fn function(item: &ItemFn, krate: &Path) -> (TokenStream, Ident) {
    let ItemFn { vis, sig, block, .. } = item;
    let ident = &sig.ident;
    let marker = format_ident!("__FlockAgent_{}", ident.unraw(), span = Span::call_site());
    let (outer_attrs, inner_attrs): (Vec<_>, Vec<_>) = item.attrs.iter().partition(|attr| is_for_callers(attr));
    let (names, types): (Vec<_>, Vec<_>) = (sig.inputs.iter().enumerate())
        .filter_map(|(index, it)| if let FnArg::Typed(it) = it { Some((name(&it.pat, index), &it.ty)) } else { None })
        .unzip();
    let output = match &sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => quote!(#ty),
    };
    // What `valid` refuses is put right here, so that it is the only error.
    let mut inner = syn::Signature { constness: None, safety: Safety::Default, ..sig.clone() };
    inner.asyncness.get_or_insert_default();
    let (fn_token, generics, where_clause) = (&sig.fn_token, &sig.generics, &sig.generics.where_clause);
    let items = quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, unreachable_pub)]
        #vis enum #marker {}

        #(#outer_attrs)*
        #vis #fn_token #ident #generics(#(#names: #types),*)
            -> #krate::__private::AgentFuture<#marker, impl ::core::future::Future<Output = #output>>
        #where_clause
        {
            #[allow(clippy::unused_async)]
            #(#inner_attrs)*
            #inner #block

            #krate::__private::AgentFuture::new(#ident(#(#names),*))
        }
    };
    (items, marker)
}

/// Other attributes, such as `#[tracing::instrument]`, belong on the async fn with the user's body.
fn is_for_callers(attr: &Attribute) -> bool {
    let for_callers = ["doc", "deprecated", "must_use", "allow", "expect", "warn", "deny", "forbid"];
    matches!(attr.style, syn::AttrStyle::Outer) && for_callers.iter().any(|name| attr.path().is_ident(name))
}

/// The user's own name where there is one, because rustdoc shows it.
fn name(pattern: &Pat, index: usize) -> Ident {
    match pattern {
        Pat::Ident(binding) => {
            let mut name = binding.ident.clone();
            name.set_span(Span::mixed_site());
            name
        }
        _ => local(&format!("argument{index}")),
    }
}

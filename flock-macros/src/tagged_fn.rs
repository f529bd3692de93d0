//! Keeps the fn of an agent or a tool a fn, and has its future carry the type that describes it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, Error, Expr, ExprLit, FnArg, Ident, ItemFn, Lit, Meta, Pat, Path, Result, ReturnType, Safety, Signature,
    Type,
};

use crate::type_syntax::{bare, referent};

/// Core implements its traits for fns and tuples up to this size.
pub(crate) const MAX_ARITY: usize = 16;

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Agent,
    Tool,
}

pub(crate) fn check(signature: &Signature, role: Role) -> Result<()> {
    let (it, noun) = match role {
        Role::Agent => ("an agent", "agent"),
        Role::Tool => ("a tool", "tool"),
    };
    let refuse = |tokens: &dyn ToTokens, rest: &str| Err(Error::new_spanned(tokens, format!("{it}{rest}")));
    if signature.asyncness.is_none() {
        return refuse(&signature.fn_token, "'s fn must be async: write `async fn`");
    }
    if let Safety::Unsafe(keyword) = &signature.safety {
        return refuse(keyword, "'s fn cannot be unsafe, because the flock calls it: remove `unsafe`");
    }
    if !signature.generics.params.is_empty() {
        return refuse(&signature.generics, " cannot be generic: name concrete types, and elide lifetimes");
    }
    for parameter in &signature.inputs {
        let FnArg::Typed(parameter) = parameter else { continue };
        if let Type::ImplTrait(ty) = bare(referent(&parameter.ty).unwrap_or(&parameter.ty)) {
            return refuse(ty, " cannot be generic: name a concrete type");
        }
    }
    match signature.inputs.iter().nth(MAX_ARITY) {
        Some(extra) => refuse(extra, &format!("'s fn takes at most {MAX_ARITY} parameters: split the {noun}")),
        None => Ok(()),
    }
}

/// Gives the items, and the name of the marker type among them.
pub(crate) fn expand(item: &ItemFn, krate: &Path, role: Role) -> (TokenStream, Ident) {
    (expand_with(item, krate, role, None), marker(&item.sig.ident))
}

/// The name of the type that describes the fn `ident`.
pub(crate) fn marker(ident: &Ident) -> Ident {
    format_ident!("__FlockAgent_{}", ident.unraw(), span = Span::call_site())
}

/// Gives the items. Only the body of the fn can see those of `in_scope`.
pub(crate) fn expand_with(item: &ItemFn, krate: &Path, role: Role, in_scope: Option<TokenStream>) -> TokenStream {
    let ItemFn { vis, sig, block, .. } = item;
    let ident = &sig.ident;
    let marker = marker(ident);
    let tag = match role {
        Role::Agent => quote!(#marker),
        Role::Tool => quote!(#krate::__private::ToolMarker<#marker>),
    };
    let (outer_attrs, inner_attrs): (Vec<_>, Vec<_>) = item.attrs.iter().partition(|attr| is_for_callers(attr));
    let (names, types): (Vec<_>, Vec<_>) = (sig.inputs.iter().enumerate())
        .filter_map(|(index, it)| if let FnArg::Typed(it) = it { Some((name(&it.pat, index), &it.ty)) } else { None })
        .unzip();
    let output = match &sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => quote!(#ty),
    };
    // What `check` refuses is put right here, so that it is the only error.
    let mut inner = Signature { constness: None, safety: Safety::Default, ..sig.clone() };
    inner.asyncness.get_or_insert_default();
    let (fn_token, generics, where_clause) = (&sig.fn_token, &sig.generics, &sig.generics.where_clause);
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, unreachable_pub)]
        #vis enum #marker {}

        #(#outer_attrs)*
        #vis #fn_token #ident #generics(#(#names: #types),*)
            -> #krate::__private::AgentFuture<#tag, impl ::core::future::Future<Output = #output>>
        #where_clause
        {
            #in_scope

            #[allow(clippy::unused_async)]
            #(#inner_attrs)*
            #inner #block

            #krate::__private::AgentFuture::new(#ident(#(#names),*))
        }
    }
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

/// A variable that the user's code cannot see.
pub(crate) fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// The doc comment as one string. A line may be a macro, as in `#[doc = include_str!("prompt.md")]`.
pub(crate) fn doc(attrs: &[Attribute]) -> TokenStream {
    let lines = attrs.iter().filter_map(|attr| match &attr.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => {
                let line = line.value();
                let line = line.strip_prefix(' ').unwrap_or(&line);
                quote!(#line)
            }
            computed => quote!(#computed),
        }),
        _ => None,
    });
    match &lines.collect::<Vec<_>>()[..] {
        [] => quote!(""),
        lines => quote!(::core::concat!(#(#lines, "\n"),*).trim_ascii()),
    }
}

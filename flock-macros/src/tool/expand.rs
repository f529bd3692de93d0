//! Writes a tool's type of arguments, and the expression that makes the tool.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Path, ReturnType, Type};

use super::parse::{Parameter, Source, Tool};
use crate::tagged_fn::{doc, local};
use crate::type_syntax::{arguments as type_arguments, bare, name_span, spelling};

pub(super) fn arguments(tool: &Tool<'_>, krate: &Path) -> TokenStream {
    let fields = tool.parameters.iter().filter_map(|parameter| {
        let Source::Model { name, ty, attrs } = &parameter.source else { return None };
        let owned = match bare(ty) {
            Type::Slice(syn::TypeSlice { elem, .. }) => quote!(::std::vec::Vec<#elem>),
            _ if spelling(ty) == "str" => quote!(::std::string::String),
            _ => quote!(#ty),
        };
        Some(quote!(#(#attrs)* #name: #owned))
    });
    quote! {
        #[#krate::flock_type(name = "arguments", crate = #krate)]
        struct __FlockArguments { #(#fields),* }
    }
}

pub(super) fn tool(tool: &Tool<'_>) -> TokenStream {
    let (ctx, given, value) = (local("ctx"), local("given"), local("value"));
    let arguments = tool.parameters.iter().map(|Parameter { borrowed, source }| {
        let borrow = borrowed.then(|| quote!(&));
        match source {
            Source::Ctx => quote!(#borrow ::core::clone::Clone::clone(&#ctx)),
            Source::State(ty) => quote!(#borrow __flock::take_state::<#ty>(&#ctx)?),
            Source::Model { name, .. } => quote!(#borrow #given.#name),
        }
    });
    let states =
        tool.parameters.iter().filter_map(|it| if let Source::State(ty) = it.source { Some(ty) } else { None });
    let (signature, name, description) = (&tool.item.sig, &tool.name, doc(&tool.item.attrs));
    let (success, check) = match &signature.output {
        ReturnType::Default => (quote!(()), None),
        ReturnType::Type(_, ty) => match type_arguments(ty, "Result")[..] {
            [success, ref failure @ ..] => {
                let span = failure.first().map_or(ty.span(), |failure| name_span(failure));
                (quote!(#success), Some(quote_spanned!(span=> .map_err(__flock::AgentError::boxed)?)))
            }
            [] => (quote!(#ty), None),
        },
    };
    let (ident, is_parallel) = (&signature.ident, tool.is_parallel);
    let steps = quote! {
        let #value = #ident(#(#arguments),*).await #check;
        <#success as __flock::ToolResult>::into_json(#value)
    };
    // A future that is not `Send` is reported at the fn's name.
    let call = quote_spanned!(ident.span()=> |#ctx, #given| ::std::boxed::Box::pin(async move { #steps }));
    let approval = tool.approval.expand();
    let takes_ctx = tool.parameters.iter().any(|parameter| matches!(parameter.source, Source::Ctx));
    quote! {
        (
            __flock::typed_tool::<__FlockArguments>(#name, #description, #takes_ctx, #call)
                .parallel(#is_parallel) #approval,
            ::std::vec![#(__flock::state_need::<#states>()),*],
        )
    }
}

//! The closure that calls an agent's fn with the inputs of a run, and collects what it returns.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Type};

use super::{Aliases, local, shown_at};
use crate::agent::Agent;
use crate::agent::parse::{Function, Input, Output, Parameter, Shape};
use crate::type_syntax::name_span;

pub(super) fn body(agent: &Agent<'_>, function: &Function<'_>, aliases: &Aliases<'_>) -> TokenStream {
    let (ctx, value, returned) = (local("ctx"), local("value"), local("returned"));
    let mut inputs = agent.options.inputs().into_iter();
    let arguments = function.parameters.iter().map(|parameter| match parameter {
        Parameter::Input(ty) => inputs.next().map(|input| argument(ty, &input, &ctx, aliases)).unwrap_or_default(),
        Parameter::Ctx { borrowed: true } => quote!(#ctx),
        Parameter::Ctx { borrowed: false } => quote!(::core::clone::Clone::clone(#ctx)),
        Parameter::State { borrowed, value } => {
            let borrow = borrowed.then(|| quote!(&));
            quote!(#borrow __flock::take_state::<#value>(#ctx)?)
        }
    });
    let ident = agent.ident;
    let check = function.failure.map(|failure| {
        let span = name_span(failure);
        let (error, inferred) = (shown_at(&local("error"), span), quote_spanned!(span=> _));
        quote!(let #value = #value.map_err(|#error| <#inferred as __flock::AgentError>::boxed(#error))?;)
    });
    let collect = collect(function, &agent.options.outputs, &value, &returned, aliases);
    let steps = quote! {
        let #value = #ident(#(#arguments),*).await;
        #check
        let mut #returned = <__flock::Returned as ::core::default::Default>::default();
        #collect
        ::core::result::Result::Ok(#returned)
    };
    // A future that is not `Send` is reported at the fn's name.
    quote_spanned!(ident.span()=> |#ctx| ::std::boxed::Box::pin(async move { #steps }))
}

fn argument(parameter: &Type, input: &Input<'_>, ctx: &Ident, aliases: &Aliases<'_>) -> TokenStream {
    let takes = takes(input, aliases);
    quote!(<#parameter as __flock::#takes>::take(#ctx.inputs())?)
}

/// The trait of a parameter for `input`.
pub(super) fn takes(input: &Input<'_>, aliases: &Aliases<'_>) -> TokenStream {
    let ty = aliases.of(input.ty);
    match (input.optional, input.shape) {
        (false, Shape::One) => quote!(TakesOne<'_, #ty>),
        (false, Shape::Array(count)) => quote!(TakesArray<'_, #ty, #count>),
        (false, Shape::List) => quote!(TakesList<'_, #ty>),
        (true, Shape::One) => quote!(MayTakeOne<'_, #ty>),
        (true, Shape::Array(count)) => quote!(MayTakeArray<'_, #ty, #count>),
        (true, Shape::List) => quote!(MayTakeList<'_, #ty>),
    }
}

/// Moves each part of `value` into `returned`.
fn collect(
    function: &Function<'_>,
    outputs: &[Output],
    value: &Ident,
    returned: &Ident,
    aliases: &Aliases<'_>,
) -> TokenStream {
    let (count, success) = (outputs.len(), function.success);
    let value = shown_at(value, success.map_or(value.span(), name_span));
    let members = function.members(count);
    let unpack = match (&members, count) {
        (None, 0) => quote!(<#success as __flock::GivesNothing>::finish(#value)?;),
        // With one span throughout, rustc sees that its complaints about the call and its result are the same.
        (None, _) => {
            quote_spanned!(value.span()=> let #value = <_ as __flock::GivesTuple<#count>>::into_tuple(#value)?;)
        }
        (Some(_), _) => TokenStream::new(),
    };
    let puts = outputs.iter().enumerate().map(|(index, output)| {
        let ty = aliases.of(&output.ty);
        let gives = if output.clause.fan_out.is_some() { quote!(GivesList) } else { quote!(GivesOne) };
        let member = (count > 1).then(|| syn::Index { index: index as u32, span: value.span() }).into_iter();
        let written = members.as_ref().map_or(quote_spanned!(success.span()=> _), |members| {
            let written = members[index];
            quote!(#written)
        });
        quote!(<#written as __flock::#gives<#ty>>::put(#value #(.#member)*, #index, &mut #returned)?;)
    });
    quote!(#unpack #(#puts)*)
}

//! The calls for `examples = ..` and `check = ..`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Pat, Path, parse_quote};

use super::{Aliases, body, local, shown_at, signature};
use crate::agent::Agent;
use crate::agent::parse::{Input, Predicate};

pub(super) fn examples(agent: &Agent<'_>, function: &Path, aliases: &Aliases<'_>) -> TokenStream {
    let (input, output) = (signature::input(agent, aliases), signature::output(agent, aliases));
    quote_spanned! {function.span()=>
        examples(|| <_ as __flock::GivesExamples<#input, #output>>::into_examples(#function()))
    }
}

/// One call for each check of the `position`-th output.
pub(super) fn checks(agent: &Agent<'_>, position: usize, aliases: &Aliases<'_>) -> Vec<TokenStream> {
    let output = &agent.options.outputs[position];
    let (ty, consumed) = (aliases.of(&output.ty), agent.options.inputs_checked_with(output));
    let check = |Predicate { function, source }: &Predicate| {
        let span = function.span();
        let (out, inputs) = (shown_at(&local("out"), span), shown_at(&local("inputs"), span));
        let arguments = consumed.iter().map(|input| {
            let takes = body::takes(input, aliases);
            quote_spanned!(span=> <_ as __flock::#takes>::take(#inputs)?)
        });
        let defaults = [quote!(&#ty)].into_iter().chain(consumed.iter().map(|input| borrowed(input, aliases)));
        let function = with_types(function, defaults);
        let inferred = consumed.iter().map(|_| quote_spanned!(span=> _));
        let check_fn = quote_spanned!(span=> __flock::CheckFn<'_, #ty, (#(#inferred,)*), _, _>);
        let call = quote_spanned!(span=> <_ as #check_fn>::call_check(#function, #out, (#(#arguments,)*)));
        let outcome = quote_spanned!(span=> __flock::CheckResult::into_outcome(#call));
        quote_spanned!(span=> check::<#ty>(#position, #source, |#out, #inputs| #outcome))
    };
    output.checks.iter().map(check).collect()
}

/// A parameter has several possible types, so rustc cannot infer those that a closure leaves out.
fn with_types(function: &Expr, defaults: impl Iterator<Item = TokenStream>) -> Expr {
    let Expr::Closure(mut closure) = function.clone() else { return function.clone() };
    for (parameter, ty) in closure.inputs.iter_mut().zip(defaults) {
        if !matches!(parameter, Pat::Type(_)) {
            *parameter = Pat::Type(parse_quote!(#parameter: #ty));
        }
    }
    Expr::Closure(closure)
}

fn borrowed(input: &Input<'_>, aliases: &Aliases<'_>) -> TokenStream {
    let ty = aliases.of(input.ty);
    signature::shaped(input, quote!(&#ty))
}

//! The typed input and output of an agent, as `invoke`, `best_of` and `examples` see them.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::Ident;

use super::Aliases;
use crate::agent::Agent;
use crate::agent::parse::{Input, Shape};
use crate::type_syntax::{inside, spelling};

/// An output type, or a member of one.
enum Part {
    Known(TokenStream),
    /// Written as an alias or as a mistake: it is `<written as gives<argument>>::Output`.
    Hidden {
        written: TokenStream,
        gives: TokenStream,
        argument: TokenStream,
    },
}

pub(super) fn implement(agent: &Agent<'_>, declared: &Ident, aliases: &Aliases<'_>) -> TokenStream {
    let input = input(agent, aliases);
    let (mut parameters, mut bounds) = (Vec::new(), Vec::new());
    let output = one_or_tuple(parts(agent, aliases).into_iter().map(|part| match part {
        Part::Known(ty) => ty,
        Part::Hidden { written, gives, argument } => {
            let parameter = format_ident!("__Output{}", parameters.len());
            // The binder keeps rustc from checking the bound here: a wrong type is reported once, in the body.
            bounds.push(quote!(for<'__unchecked> #written: __flock::#gives<#argument, Output = #parameter>));
            parameters.push(parameter.clone());
            quote!(#parameter)
        }
    }));
    quote! {
        #[automatically_derived]
        impl<#(#parameters),*> __flock::Signature<#input, #output> for #declared where #(#bounds),* {}
    }
}

pub(super) fn input(agent: &Agent<'_>, aliases: &Aliases<'_>) -> TokenStream {
    one_or_tuple(agent.options.inputs().iter().map(|input| shaped(input, aliases.of(input.ty).to_token_stream())))
}

/// The type that holds as many of `item` as the agent consumes.
pub(super) fn shaped(input: &Input<'_>, item: TokenStream) -> TokenStream {
    let present = match input.shape {
        Shape::One => item,
        Shape::Array(count) => quote!([#item; #count]),
        Shape::List => quote!(::std::vec::Vec<#item>),
    };
    if input.optional { quote!(::core::option::Option<#present>) } else { present }
}

pub(super) fn output(agent: &Agent<'_>, aliases: &Aliases<'_>) -> TokenStream {
    one_or_tuple(parts(agent, aliases).into_iter().map(|part| match part {
        Part::Known(ty) => ty,
        Part::Hidden { written, gives, argument } => quote!(<#written as __flock::#gives<#argument>>::Output),
    }))
}

fn parts(agent: &Agent<'_>, aliases: &Aliases<'_>) -> Vec<Part> {
    let outputs = &agent.options.outputs;
    let count = outputs.len();
    let members = agent.function.as_ref().map(|function| (function.members(count), function.success));
    if let (Some((None, success)), 2..) = (&members, count) {
        return vec![Part::Hidden { written: quote!(#success), gives: quote!(GivesTuple), argument: quote!(#count) }];
    }
    let members = members.and_then(|(members, _)| members);
    let parts = outputs.iter().enumerate().map(|(index, output)| {
        let (ty, name) = (aliases.of(&output.ty), spelling(&output.ty));
        match members.as_ref().map(|members| members[index]) {
            _ if output.clause.fan_out.is_some() => Part::Known(quote!(::std::vec::Vec<#ty>)),
            Some(written) if inside(written, "Option").is_some() => Part::Known(quote!(::core::option::Option<#ty>)),
            Some(written) if spelling(written) != name => {
                Part::Hidden { written: quote!(#written), gives: quote!(GivesOne), argument: quote!(#ty) }
            }
            _ => Part::Known(quote!(#ty)),
        }
    });
    parts.collect()
}

fn one_or_tuple(types: impl Iterator<Item = TokenStream>) -> TokenStream {
    match &types.collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        several => quote!((#(#several),*)),
    }
}

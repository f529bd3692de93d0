//! Gives `ctx.ask(..)` the types of the agent's `asks(..)`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Ident, Path};

use super::Aliases;
use crate::agent::Agent;

/// A trait that is in scope only in the agent's fn. The `Ctx` so keeps its type, and can be handed to other fns.
pub(in crate::agent) fn ask_method(declared: &Ident, krate: &Path) -> TokenStream {
    let signature = quote! {
        fn ask<__Q, __A>(&self, question: __Q) -> #krate::Ask<__Q, __A>
        where
            #declared: #krate::__private::Asks<__Q, __A>
    };
    quote! {
        #[allow(dead_code)]
        trait __FlockAsk {
            #signature;
        }

        impl __FlockAsk for #krate::Ctx {
            #signature {
                #krate::__private::ask::<#declared, __Q, __A>(self, question)
            }
        }
    }
}

/// Keeps a `ctx.ask(..)` from adding an error to that of the attribute, which rustc shows once though it stands twice.
pub(in crate::agent) fn ask_stub(krate: &Path, error: &Error) -> TokenStream {
    let error = error.into_iter().next().map(Error::into_compile_error);
    // rustc says nothing more about a type that has an error in it.
    quote! {
        trait __FlockAsk {
            fn ask<__Q>(&self, _question: __Q) -> [(); #error] {
                ::core::unreachable!()
            }
        }

        impl __FlockAsk for #krate::Ctx {}
    }
}

pub(super) fn implement(agent: &Agent<'_>, declared: &Ident, aliases: &Aliases<'_>) -> TokenStream {
    let impls = agent.options.asks.iter().enumerate().map(|(position, ask)| {
        let (question, answer) = (aliases.of(&ask.question), aliases.of(&ask.answer));
        quote! {
            #[diagnostic::do_not_recommend]
            impl __flock::Asks<#question, #answer> for #declared {
                const POSITION: ::core::primitive::usize = #position;
            }
        }
    });
    quote!(#(#impls)*)
}

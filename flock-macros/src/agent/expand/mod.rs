//! Writes the impls for an agent. They stand in a block in which `__flock` is core's hidden module.

mod ask;
mod behavior;
mod body;
mod callees;
mod signature;
mod spec;
mod teaching;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, Ident, Path, Type};

pub(super) use self::ask::{ask_method, ask_stub};
use super::Agent;
use crate::tagged_fn::local;
use crate::type_syntax::{name_span, spelling};

pub(super) fn implement(agent: &Agent<'_>, declared: &Ident) -> TokenStream {
    let consumed: Vec<_> = agent.options.inputs().iter().map(|input| input.ty).collect();
    let published: Vec<_> = agent.options.outputs.iter().map(|output| &output.ty).collect();
    let asked: Vec<_> = agent.options.asks.iter().map(|ask| &ask.question).collect();
    let answers = agent.options.asks.iter().map(|ask| &ask.answer);
    let aliases = Aliases::new(consumed.iter().chain(&published).chain(&asked).copied().chain(answers));
    let definitions = aliases.0.iter().map(|(_, alias, ty)| quote!(type #alias = #ty;));
    let distinct = [consumed, published, asked].map(|types| distinct(&types, &aliases));
    let spec = spec::spec(agent, &aliases);
    let behavior = behavior::behavior(agent, &aliases);
    let signature = signature::implement(agent, declared, &aliases);
    let questions = ask::implement(agent, declared, &aliases);
    let fallback = agent.options.fallback.as_ref().map(|backup| fallback(backup, declared));
    let callees = callees::constants(agent.options, declared);
    quote! {
        #(#definitions)*
        #(#distinct)*
        #fallback
        #callees

        #[automatically_derived]
        impl __flock::Declared for #declared {
            const SPEC: &'static __flock::AgentSpec<'static> = &#spec;

            fn behavior() -> __flock::Behavior {
                #behavior
            }
        }

        #signature
        #questions
    }
}

/// Names the backup once, for the spec and the behavior, and fails the build at its name if it does not fit.
fn fallback(backup: &Path, declared: &Ident) -> TokenStream {
    let span = backup.segments.last().map_or_else(Span::call_site, |segment| segment.ident.span());
    let check = quote!(const __FLOCK_CHECK: &__flock::WiringCheck =
        &__flock::WiringCheck::of_fallback(<#declared as __flock::Declared>::SPEC););
    quote_spanned! {span=>
        const __FLOCK_FALLBACK: __flock::WorkflowAgent = __flock::WorkflowAgent::of(&#backup);
        #check
        const _: () = __FLOCK_CHECK.agent(0);
    }
}

/// Reports `error`, and keeps the uses of the agent from adding errors of their own.
pub(super) fn stub(name: &str, declared: &Ident, error: Error) -> TokenStream {
    // In the place of a type, the error becomes one that rustc lets pass for any other.
    let error = error.into_iter().next().map(Error::into_compile_error);
    quote! {
        type Broken = #error;

        impl __flock::Declared for #declared {
            const SPEC: &'static __flock::AgentSpec<'static> =
                &__flock::AgentSpec { name: #name, broken: true, ..__flock::AgentSpec::DEFAULT };

            fn behavior() -> __flock::Behavior {
                ::core::default::Default::default()
            }
        }

        impl<Input> __flock::Signature<Input, Broken> for #declared {}
    }
}

/// A name for each type of the attribute, placed at its first mention. The user's tokens are so emitted once, and a
/// type that is misspelt or lacks `#[flock_type]` is one error.
struct Aliases<'a>(Vec<(String, Ident, &'a Type)>);

impl<'a> Aliases<'a> {
    fn new(types: impl Iterator<Item = &'a Type>) -> Self {
        let mut aliases = Vec::<(String, Ident, &Type)>::new();
        for ty in types {
            let name = spelling(ty);
            if !aliases.iter().any(|(earlier, ..)| *earlier == name) {
                aliases.push((name, format_ident!("__FlockType{}", aliases.len(), span = name_span(ty)), ty));
            }
        }
        Self(aliases)
    }

    fn of(&self, ty: &Type) -> &Ident {
        let name = spelling(ty);
        let found = self.0.iter().find(|(known, ..)| *known == name);
        &found.expect("every type of the attribute has an alias").1
    }
}

/// The macro tells types apart by their spelling, so this has rustc refuse one type under two names.
fn distinct(types: &[&Type], aliases: &Aliases<'_>) -> Option<TokenStream> {
    let impls =
        types.iter().map(|ty| aliases.of(ty)).map(|ty| quote_spanned!(ty.span()=> impl SpellEachTypeOneWay for #ty {}));
    (types.len() > 1).then(|| quote!(const _: () = { #[allow(dead_code)] trait SpellEachTypeOneWay {} #(#impls)* };))
}

/// A variable, with errors about it shown at `span`.
fn shown_at(variable: &Ident, span: Span) -> Ident {
    Ident::new(&variable.to_string(), variable.span().located_at(span))
}

//! Writes the impls of a workflow, and the `const` that fails the build if it is wired wrongly.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{ItemStruct, Path};

use super::parse::Options;
use crate::crate_path;
use crate::tagged_fn::doc;

pub(super) fn checked(item: &ItemStruct, options: &Options) -> TokenStream {
    let (flock, workflow) = (crate_path::resolve(options.crate_path.clone()), &item.ident);
    let Options { inputs, agents, outputs, .. } = options;
    let implementation = implement(item, options, &flock);
    let blames = blames("input", inputs).chain(blames("agent", agents)).chain(blames("output", outputs));
    quote! {
        #(
            #[diagnostic::do_not_recommend]
            impl #flock::Accepts<#inputs> for #workflow {}
        )*

        #[diagnostic::do_not_recommend]
        impl #flock::Accepts<#flock::__private::NoInput> for #workflow {}

        #(
            #[diagnostic::do_not_recommend]
            impl #flock::Yields<#outputs> for #workflow {}
        )*

        // These are `static`s, because only those may look into a workflow: see `WorkflowMembers`.
        const _: () = {
            #implementation

            static __FLOCK_SIZES: #flock::__private::Sizes =
                #flock::__private::check_sizes(<#workflow as #flock::Workflow>::SPEC);
            static __FLOCK_VERDICT: #flock::__private::WiringCheck = #flock::__private::WiringCheck::of::<
                { __FLOCK_SIZES.table },
                { __FLOCK_SIZES.flow },
                { __FLOCK_SIZES.nested },
            >(<#workflow as #flock::Workflow>::SPEC);
            static __FLOCK_IS_SOUND: bool = __FLOCK_SIZES.table > 0 && __FLOCK_VERDICT.has_passed();
            #(#blames;)*
        };
    }
}

/// A workflow with no agents and any input or output, so that its uses add no error to the one in its attribute.
pub(super) fn stand_in(item: &ItemStruct, options: &Options) -> TokenStream {
    let (flock, workflow) = (crate_path::resolve(options.crate_path.clone()), &item.ident);
    if !item.generics.params.is_empty() {
        return TokenStream::new();
    }
    let implementation = implement(item, &Options::default(), &flock);
    quote! {
        const _: () = {
            #implementation
            static __FLOCK_IS_SOUND: bool = false;
        };
        impl<__Input> #flock::Accepts<__Input> for #workflow {}
        impl<__Output> #flock::Yields<__Output> for #workflow {}
    }
}

/// It refers to a `__FLOCK_IS_SOUND`.
fn implement(item: &ItemStruct, options: &Options, flock: &Path) -> TokenStream {
    let (visibility, workflow, name) = (&item.vis, &item.ident, item.ident.unraw().to_string());
    let Options { inputs, agents, outputs, .. } = options;
    let doc = doc(&item.attrs);
    let visibilities = inputs.iter().map(|input| &input.visibility);
    let members = agents.iter().map(|agent| {
        let (first, last) = ends(agent);
        let borrowed = quote_spanned!(first=> &#agent);
        let arguments = quote_spanned!(last=> (#borrowed));
        quote_spanned!(first=> __FlockMember::of #arguments)
    });
    let count = agents.len();
    quote! {
        static __FLOCK_AGENTS: [#flock::__private::AgentSpec<'static>; #count] =
            #flock::__private::agent_specs::<#workflow, #count>();
        static __FLOCK_MEMBERS: #flock::__private::WorkflowMembers = #flock::__private::WorkflowMembers::new(
            &__FLOCK_AGENTS,
            ::core::concat!(::core::file!(), ":", ::core::line!(), ":", ::core::module_path!(), "::", #name),
            &__FLOCK_IS_SOUND,
        );

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #flock::Workflow for #workflow {
            const SPEC: &'static #flock::__private::WorkflowSpec = &#flock::__private::WorkflowSpec {
                name: #name,
                doc: #doc,
                inputs: &[#(<#inputs as #flock::FlockType>::INFO),*],
                input_visibilities: {
                    use #flock::__private as __flock;
                    &[#(#visibilities),*]
                },
                outputs: &[#(<#outputs as #flock::FlockType>::INFO),*],
                members: &__FLOCK_MEMBERS,
            };
            const AGENT_LIST: &'static [#flock::__private::WorkflowAgent] = {
                use #flock::__private::WorkflowAgent as __FlockMember;
                &[#(#members),*]
            };
        }

        impl #workflow {
            /// Starts to build a flock with the agents of this workflow.
            #visibility fn builder() -> #flock::FlockBuilder<Self> {
                #flock::__private::workflow_builder::<Self>()
            }
        }
    }
}

/// For each item, a call that spans exactly its tokens and panics if it is the one at fault.
fn blames<T: ToTokens>(method: &str, items: &[T]) -> impl Iterator<Item = TokenStream> {
    items.iter().enumerate().map(move |(position, item)| {
        let (first, last) = ends(item);
        let (method, position) = (Ident::new(method, first), Literal::usize_unsuffixed(position));
        let arguments = quote_spanned!(last=> (#position));
        quote_spanned!(first=> __FLOCK_VERDICT.#method #arguments)
    })
}

/// The spans of the first and last token. A stable compiler does not let a macro join them.
fn ends(item: &impl ToTokens) -> (Span, Span) {
    let mut spans = item.to_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

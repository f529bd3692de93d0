//! Names each workflow and tool of an agent once, for the spec and the behavior, so that a wrong one is one error.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Path};

use crate::agent::parse::Options;
use crate::agent::valid::{BEST_OF_CANNOT_WAIT, NOBODY_TO_DELEGATE_TO};

/// The `DeclaredWorkflow` constant of the entry of `Options::workflows` at `position`.
pub(super) fn workflow_constant(position: usize) -> Ident {
    format_ident!("__FLOCK_WORKFLOW_{position}")
}

/// The `ToolSource` constant of the entry of `tools(..)` at `position`.
pub(super) fn tool_constant(position: usize) -> Ident {
    format_ident!("__FLOCK_TOOL_{position}")
}

pub(super) fn constants(options: &Options, declared: &Ident) -> TokenStream {
    let workflows = options.workflows().enumerate().map(|(position, path)| {
        let constant = workflow_constant(position);
        quote!(const #constant: __flock::DeclaredWorkflow = __flock::DeclaredWorkflow::of::<#path>();)
    });
    let tools = tools(options).enumerate().map(|(position, path)| {
        let constant = tool_constant(position);
        quote_spanned!(path.span()=> const #constant: __flock::ToolSource = __flock::ToolSource::of(&#path);)
    });
    let checks = checks_of_tools(options);
    let contracts = entries(options).map(|(path, entry)| contract(path, &entry, declared));
    quote!(#(#workflows)* #(#tools)* #checks #(#contracts)*)
}

/// Each entry that may be a workflow, with an expression for its `Option<&WorkflowSpec>`.
fn entries(options: &Options) -> impl Iterator<Item = (&Path, TokenStream)> {
    let workflows = (0..).map(workflow_constant).map(|it| quote!(::core::option::Option::Some(#it.spec())));
    let of_tools = (0..).map(tool_constant).map(|it| quote!(#it.workflow()));
    options.workflows().zip(workflows).chain(tools(options).zip(of_tools))
}

/// Fails the build at the name of a workflow that does not fit the agent. Only a `static` may look into a workflow.
fn contract(path: &Path, entry: &TokenStream, declared: &Ident) -> TokenStream {
    let span = path.segments.last().map_or_else(Span::call_site, |segment| segment.ident.span());
    let arguments = quote!(<#declared as __flock::Declared>::SPEC, #entry);
    let call = quote_spanned!(span=> __flock::check_callee(#arguments));
    quote!(const _: () = { static __FLOCK_CONTRACT: () = #call; };)
}

/// The value of `AgentSpec::callees`, if the agent may have any.
pub(super) fn spec_field(options: &Options) -> Option<TokenStream> {
    let entries: Vec<_> = entries(options).map(|(_, entry)| entry).collect();
    let count = entries.len();
    (count > 0).then(|| {
        quote!({
            const __FLOCK_CALLEES: &__flock::WorkflowList<#count> = &__flock::WorkflowList::new([#(#entries),*]);
            __FLOCK_CALLEES.as_slice()
        })
    })
}

/// Fails the build at an option that needs a workflow among the tools, or that cannot stand beside one.
fn checks_of_tools(options: &Options) -> Option<TokenStream> {
    if options.tools.is_none() || options.workflows().next().is_some() {
        return None;
    }
    let constants = (0..tools(options).count()).map(tool_constant);
    let has_workflow = quote!(#(#constants.workflow().is_some())||*);
    let refuse = |option: &Ident, condition: TokenStream, message: &str| quote_spanned!(option.span()=> const _: () = __flock::refuse_if(#condition, #message););
    let best_of = options.best_of.iter().map(|it| refuse(&it.option, has_workflow.clone(), BEST_OF_CANNOT_WAIT));
    let delegates =
        options.delegates.iter().map(|it| refuse(&it.option, quote!(!(#has_workflow)), NOBODY_TO_DELEGATE_TO));
    Some(best_of.chain(delegates).collect())
}

/// The calls on `Behavior`.
pub(super) fn calls(options: &Options) -> impl Iterator<Item = TokenStream> {
    let method = if options.workflow.is_some() { quote!(workflow) } else { quote!(calls) };
    let workflows = (0..options.workflows().count()).map(workflow_constant).map(move |it| quote!(#method(#it)));
    workflows.chain((0..tools(options).count()).map(tool_constant).map(|it| quote!(tool(#it))))
}

fn tools(options: &Options) -> impl Iterator<Item = &Path> {
    options.tools.iter().flat_map(|tools| &tools.value)
}

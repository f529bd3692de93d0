//! Names each workflow and tool of an agent once, for the spec and the behavior, so that a wrong one is one error.

use proc_macro2::TokenStream;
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

pub(super) fn constants(options: &Options) -> TokenStream {
    let workflows = options.workflows().enumerate().map(|(position, path)| {
        let constant = workflow_constant(position);
        quote!(const #constant: __flock::DeclaredWorkflow = __flock::DeclaredWorkflow::of::<#path>();)
    });
    let tools = tools(options).enumerate().map(|(position, path)| {
        let constant = tool_constant(position);
        quote_spanned!(path.span()=> const #constant: __flock::ToolSource = __flock::ToolSource::of(&#path);)
    });
    let checks = checks_of_tools(options);
    quote!(#(#workflows)* #(#tools)* #checks)
}

/// Fails the build at an option that needs a workflow among the tools, or that cannot stand beside one.
fn checks_of_tools(options: &Options) -> Option<TokenStream> {
    if options.tools.is_none() || options.workflows().next().is_some() {
        return None;
    }
    let constants = (0..tools(options).count()).map(tool_constant);
    let has_workflow = quote!(#(#constants.is_workflow())||*);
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

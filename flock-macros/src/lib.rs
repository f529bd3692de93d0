//! The attribute macros of Flock. Use them through `flock::prelude` or `flock_core`.
//!
//! They are thin: each parses its `options`, checks what one item can show, and expands to a `const` description and
//! calls into `flock-core`, which has the logic and the checks of a whole workflow.
//!
//! Their pages are in `docs/`. The examples there need `flock`, so that crate runs them as its doctests: as a
//! dev-dependency of this one, it would be built a second time, for the host.

mod agent;
mod crate_path;
mod decision;
mod flock_type;
mod options;
mod tagged_fn;
mod tool;
mod type_syntax;
mod visibility;
mod workflow;

use proc_macro::TokenStream;

#[cfg_attr(not(doctest), doc = include_str!("../docs/flock_type.md"))]
#[proc_macro_attribute]
pub fn flock_type(args: TokenStream, item: TokenStream) -> TokenStream {
    flock_type::expand(args.into(), item.into()).into()
}

#[cfg_attr(not(doctest), doc = include_str!("../docs/agent.md"))]
#[proc_macro_attribute]
pub fn agent(args: TokenStream, item: TokenStream) -> TokenStream {
    agent::expand(args.into(), item.into()).into()
}

#[cfg_attr(not(doctest), doc = include_str!("../docs/decision.md"))]
#[proc_macro_attribute]
pub fn decision(args: TokenStream, item: TokenStream) -> TokenStream {
    decision::expand(args.into(), item.into()).into()
}

#[cfg_attr(not(doctest), doc = include_str!("../docs/flock_tool.md"))]
#[proc_macro_attribute]
pub fn flock_tool(args: TokenStream, item: TokenStream) -> TokenStream {
    tool::expand(args.into(), item.into()).into()
}

#[cfg_attr(not(doctest), doc = include_str!("../docs/workflow.md"))]
#[proc_macro_attribute]
pub fn workflow(attribute: TokenStream, item: TokenStream) -> TokenStream {
    workflow::expand(attribute.into(), item.into()).into()
}

/// What `#[flock_type]` derives in place of `Serialize`.
#[doc(hidden)]
#[proc_macro_derive(SerializeWithRules, attributes(flock, serde))]
pub fn serialize_with_rules(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(flock_type::derive_serialize).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// What `#[flock_type]` derives in place of `Deserialize`.
#[doc(hidden)]
#[proc_macro_derive(DeserializeWithVersions, attributes(flock, serde))]
pub fn deserialize_with_versions(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(flock_type::derive_deserialize).unwrap_or_else(syn::Error::into_compile_error).into()
}

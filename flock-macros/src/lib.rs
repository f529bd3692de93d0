//! The attribute macros of Flock. Use them through `flock::prelude` or `flock_core`.
#![allow(dead_code)]

mod crate_path;
mod options;
mod workflow;

use proc_macro::TokenStream;

/// Declares a workflow on a unit struct, and has `cargo build` check how it is wired.
///
/// | Option | Lists |
/// |---|---|
/// | `inputs(Order, ..)` | The types that may be published from outside |
/// | `agents(packer, shipping::Courier, ..)` | Fns and unit structs with `#[agent]`, from any module or crate |
/// | `outputs(Receipt, ..)` | Optional: the types that some agent must publish |
/// | `crate = path` | Optional: where Flock is, if the manifest does not tell |
///
/// The struct gets `builder()`, which starts a flock with these agents, and the `Workflow` trait.
#[proc_macro_attribute]
pub fn workflow(attribute: TokenStream, item: TokenStream) -> TokenStream {
    workflow::expand(attribute.into(), item.into()).into()
}

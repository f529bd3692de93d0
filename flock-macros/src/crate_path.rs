//! How generated code names Flock from inside the user's crate.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::Span;
use syn::{Ident, Path, parse_quote};

/// The path in `crate = ..`, or else the name under which the manifest has the facade or `flock-core`.
pub(crate) fn resolve(explicit: Option<Path>) -> Path {
    explicit.unwrap_or_else(|| {
        let name = library("flock-agents", "flock").or_else(|| library("flock-core", "flock_core"));
        let name = Ident::new(name.as_deref().unwrap_or("flock"), Span::call_site());
        parse_quote!(::#name)
    })
}

/// A dependency that is not renamed goes by the name of its library, which `crate_name` does not know.
fn library(package: &str, library: &str) -> Option<String> {
    match crate_name(package).ok()? {
        FoundCrate::Name(name) if name != package.replace('-', "_") => Some(name),
        FoundCrate::Name(_) | FoundCrate::Itself => Some(library.to_owned()),
    }
}

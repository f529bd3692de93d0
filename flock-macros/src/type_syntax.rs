//! What can be told about a type from how it is written.

use proc_macro2::Span;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{GenericArgument, PathArguments, PathSegment, Type};

/// Removes parentheses, and the invisible group around a `macro_rules!` argument.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

pub(crate) fn last_segment(ty: &Type) -> Option<&PathSegment> {
    if let Type::Path(path) = bare(ty) { path.path.segments.last() } else { None }
}

/// The type arguments of `ty`, if its last path segment is `name`.
pub(crate) fn arguments<'a>(ty: &'a Type, name: &str) -> Vec<&'a Type> {
    match last_segment(ty).filter(|segment| segment.ident == name).map(|segment| &segment.arguments) {
        Some(PathArguments::AngleBracketed(list)) => list
            .args
            .iter()
            .filter_map(|one| if let GenericArgument::Type(ty) = one { Some(ty) } else { None })
            .collect(),
        _ => Vec::new(),
    }
}

/// The `T` of `name<T, ..>`.
pub(crate) fn inside<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    arguments(ty, name).first().copied()
}

pub(crate) fn referent(ty: &Type) -> Option<&Type> {
    if let Type::Reference(reference) = bare(ty) { Some(&reference.elem) } else { None }
}

/// The type as text, for errors and for telling whether two mentions are the same.
pub(crate) fn spelling(ty: &Type) -> String {
    bare(ty).to_token_stream().to_string().replace("r#", "").replace(' ', "").replace("__flock::", "")
}

/// The one token that best stands for the type: a span cannot cover several on stable Rust.
pub(crate) fn name_span(ty: &Type) -> Span {
    last_segment(ty).map_or_else(|| ty.span(), |segment| segment.ident.span())
}

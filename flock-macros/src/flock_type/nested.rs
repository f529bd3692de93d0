//! Checks the types of the fields, so that the first error for one that lacks `#[flock_type]` names that fix.
//!
//! The errors of the derives still follow. Only a `where` clause on their impls would silence them, and rustc cannot
//! prove such a clause for a recursive type.

use std::collections::HashSet;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Data, DeriveInput, Field, Type};

use crate::type_syntax::{arguments, bare, last_segment, spelling};

/// Types that need no check.
const PRIMITIVES: [&str; 18] = [
    "String", "str", "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32",
    "u64", "u128", "usize",
];

/// Containers whose first type argument is the item.
const CONTAINERS: [&str; 9] = ["Option", "Vec", "VecDeque", "Box", "Arc", "Rc", "HashSet", "BTreeSet", "IndexSet"];

/// Containers whose first two type arguments are the key and the value.
const MAPS: [&str; 3] = ["HashMap", "BTreeMap", "IndexMap"];

/// Options of serde and schemars with which a field's own type may need no schema.
const EXEMPTING_OPTIONS: [&str; 9] = [
    "skip",
    "skip_serializing",
    "skip_deserializing",
    "with",
    "schema_with",
    "from",
    "try_from",
    "into",
    "transparent",
];

/// Statements that fail to compile for each nested type without a schema. Primitive fields give none.
pub(super) fn checks(input: &DeriveInput, private: &TokenStream) -> Option<TokenStream> {
    let mut checked = HashSet::new();
    let mut statements = TokenStream::new();
    for (field, variant_attrs) in fields(&input.data) {
        let attrs = input.attrs.iter().chain(variant_attrs).chain(&field.attrs);
        if attrs.clone().any(may_exempt) || may_be_generic(&field.ty, input) {
            continue;
        }
        let conditions = attrs.filter(|attr| attr.path().is_ident("cfg"));
        let conditions = quote!(#(#conditions)*);
        let whole = &field.ty;
        for part in parts(whole) {
            if checked.insert((spelling(part), conditions.to_string())) {
                statements.extend(quote!(#conditions let _ = #private::FieldType::<#whole>::requires::<#part>;));
            }
        }
    }
    (!statements.is_empty()).then(|| quote!(use #private::MissingSchema as _; #statements))
}

/// Each field, with the attributes of its variant.
fn fields(data: &Data) -> Vec<(&Field, &[Attribute])> {
    match data {
        Data::Struct(data) => data.fields.iter().map(|field| (field, &[][..])).collect(),
        Data::Enum(data) => (data.variants.iter())
            .flat_map(|variant| variant.fields.iter().map(|field| (field, &variant.attrs[..])))
            .collect(),
        Data::Union(_) => Vec::new(),
    }
}

/// Whether `attr` may free a field from needing a schema. A wrong yes costs only the better error.
fn may_exempt(attr: &Attribute) -> bool {
    let is_relevant = ["serde", "schemars", "cfg_attr"].iter().any(|name| attr.path().is_ident(name));
    // A `cfg` inside a `cfg_attr` may remove the field.
    let is_exempting = |word: &str| word == "cfg" || EXEMPTING_OPTIONS.contains(&word);
    is_relevant && mentions(attr.meta.to_token_stream(), &is_exempting)
}

/// Whether `ty` may depend on a parameter of `input`, whose bounds only the derives have.
fn may_be_generic(ty: &Type, input: &DeriveInput) -> bool {
    let generics = &input.generics;
    let is_generic = |word: &str| {
        // A macro may expand to a parameter.
        matches!(word, "Self" | "!")
            || generics.type_params().any(|parameter| parameter.ident == word)
            || generics.const_params().any(|parameter| parameter.ident == word)
    };
    !generics.params.is_empty() && mentions(ty.to_token_stream(), &is_generic)
}

/// Whether an identifier or a punctuation mark in `tokens`, at any depth, `is_wanted`.
fn mentions(tokens: TokenStream, is_wanted: &impl Fn(&str) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), is_wanted),
        TokenTree::Ident(_) | TokenTree::Punct(_) => is_wanted(&token.to_string()),
        TokenTree::Literal(_) => false,
    })
}

/// The named types in `ty` that may lack `#[flock_type]`, looking through the containers that are known by name.
fn parts(ty: &Type) -> Vec<&Type> {
    match bare(ty) {
        Type::Array(array) => return parts(&array.elem),
        Type::Slice(slice) => return parts(&slice.elem),
        Type::Tuple(tuple) => return tuple.elems.iter().flat_map(parts).collect(),
        _ => {}
    }
    let Some(segment) = last_segment(ty) else { return Vec::new() };
    let name = segment.ident.to_string();
    let held_types = match name.as_str() {
        name if PRIMITIVES.contains(&name) => 0,
        name if CONTAINERS.contains(&name) => 1,
        name if MAPS.contains(&name) => 2,
        _ => return vec![bare(ty)],
    };
    arguments(ty, &name).into_iter().take(held_types).flat_map(parts).collect()
}

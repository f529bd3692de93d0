//! A copy of the user's type for serde to derive on, so that the real type's impls can do something first.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use serde_derive_internals::ast::Container;
use serde_derive_internals::{Ctxt, Derive};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Data, DeriveInput, Error, Ident, LitStr, Meta, Path, Result, parse_quote};

use super::expand::fields_mut;
use super::rules::is_flock;

pub(super) struct Shadow {
    /// The name of the real type.
    pub(super) original: Ident,
    pub(super) copy: DeriveInput,
    /// The path of `__private`.
    pub(super) private: TokenStream,
}

impl Shadow {
    pub(super) fn of(mut input: DeriveInput) -> Result<Self> {
        let krate: Path = input.attrs.iter().find(|attr| is_flock(attr)).ok_or_else(by_hand)?.parse_args()?;
        let original = std::mem::replace(&mut input.ident, format_ident!("__FlockShadow"));
        let type_generics = input.generics.split_for_impl().1;
        ReplaceSelf(parse_quote!(#original #type_generics)).visit_data_mut(&mut input.data);
        if input.generics.params.is_empty() {
            for attr in fields_mut(&mut input.data).into_iter().flat_map(|field| &mut field.attrs) {
                if let Meta::List(list) = &mut attr.meta {
                    list.tokens = replace_self(list.tokens.clone(), &original, list.path.is_ident("serde"));
                }
            }
        }
        Ok(Self { original, copy: input, private: quote!(#krate::__private) })
    }

    /// The type as serde sees it.
    pub(super) fn container(&self, derive: Derive) -> Result<Container<'_>> {
        let context = Ctxt::new();
        let container = Container::from_ast(&context, &self.copy, derive, &self.copy.ident);
        context.check()?;
        container.ok_or_else(by_hand)
    }

    /// The copy with serde's derive, and `implementation`, which calls the fn that this gives it.
    pub(super) fn expand(&self, derive: Derive, implementation: &TokenStream) -> Result<TokenStream> {
        let container = self.container(derive)?;
        let (serde_trait, direction, name) = match derive {
            Derive::Serialize => (quote!(Serialize), quote!(serialize), container.attrs.name().serialize_name()),
            Derive::Deserialize => {
                (quote!(Deserialize), quote!(deserialize), container.attrs.name().deserialize_name())
            }
        };
        let original_name = self.original.unraw().to_string();
        let rename = (self.copy.ident == name.value).then(|| quote!(#[serde(rename(#direction = #original_name))]));
        let remote = self.original.to_string();
        let private = &self.private;
        let copy = for_serde_alone(self.copy.clone());
        Ok(quote! {
            #[allow(warnings, deprecated, clippy::all, clippy::pedantic)]
            const _: () = {
                #[derive(#private::serde::#serde_trait)]
                #[serde(remote = #remote)]
                #rename
                #copy

                #[automatically_derived]
                #implementation
            };
        })
    }
}

fn by_hand() -> Error {
    Error::new(Span::call_site(), "only `#[flock_type]` may use this derive")
}

/// In the copy, `Self` would mean the copy.
struct ReplaceSelf(Path);

impl VisitMut for ReplaceSelf {
    fn visit_path_mut(&mut self, path: &mut Path) {
        visit_mut::visit_path_mut(self, path);
        if let Some(first) = path.segments.first_mut().filter(|first| first.ident == "Self") {
            first.clone_from(&self.0.segments[0]);
        }
    }
}

/// The same in the tokens of an attribute. Serde's have their paths `in_strings`.
fn replace_self(tokens: TokenStream, name: &Ident, in_strings: bool) -> TokenStream {
    let replace = |token: TokenTree| match &token {
        TokenTree::Ident(ident) if ident == "Self" => name.clone().into(),
        TokenTree::Group(group) => {
            let mut replaced = Group::new(group.delimiter(), replace_self(group.stream(), name, in_strings));
            replaced.set_span(group.span());
            replaced.into()
        }
        TokenTree::Literal(literal) if in_strings => {
            let text = syn::parse2::<LitStr>(literal.to_token_stream()).map(|text| text.value()).unwrap_or_default();
            let Some(rest) = text.strip_prefix("Self::") else { return token };
            LitStr::new(&format!("{name}::{rest}"), literal.span()).token().into()
        }
        _ => token,
    };
    tokens.into_iter().map(replace).collect()
}

/// Keeps the attributes that serde reads, and the lints that the user allows.
fn for_serde_alone(mut input: DeriveInput) -> DeriveInput {
    let is_kept = |attr: &Attribute| ["serde", "repr", "allow"].iter().any(|name| attr.path().is_ident(name));
    input.vis = syn::Visibility::Inherited;
    input.attrs.retain(is_kept);
    fields_mut(&mut input.data).into_iter().for_each(|field| field.attrs.retain(is_kept));
    if let Data::Enum(data) = &mut input.data {
        for variant in &mut data.variants {
            variant.attrs.retain(is_kept);
            variant.discriminant = None;
        }
    }
    input
}

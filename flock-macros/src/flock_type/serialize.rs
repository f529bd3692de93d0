//! The `Serialize` of a type with rules: it enforces them, and then does what serde derives for a copy of the type.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use serde_derive_internals::ast::{self, Container, Style};
use serde_derive_internals::attr::TagType;
use serde_derive_internals::{Ctxt, Derive};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Data, DeriveInput, Error, Ident, LitStr, Member, Meta, Path, Result, Type, parse_quote};

use super::expand::fields_mut;
use super::rules::{FieldOptions, Rule, is_flock};

pub(crate) fn derive(mut input: DeriveInput) -> Result<TokenStream> {
    let by_hand = || Error::new(Span::call_site(), "only `#[flock_type]` may use this derive");
    let krate: Path = input.attrs.iter().find(|attr| is_flock(attr)).ok_or_else(by_hand)?.parse_args()?;
    let private = quote!(#krate::__private);
    let ident = input.ident.clone();
    let mut generics = input.generics.clone();
    let type_generics = generics.split_for_impl().1.to_token_stream();
    ReplaceSelf(parse_quote!(#ident #type_generics)).visit_data_mut(&mut input.data);
    if input.generics.params.is_empty() {
        for attr in fields_mut(&mut input.data).into_iter().flat_map(|field| &mut field.attrs) {
            if let Meta::List(list) = &mut attr.meta {
                list.tokens = replace_self(list.tokens.clone(), &ident, list.path.is_ident("serde"));
            }
        }
    }

    input.ident = format_ident!("__FlockShadow");
    let context = Ctxt::new();
    let container = Container::from_ast(&context, &input, Derive::Serialize, &input.ident);
    context.check()?;
    let container = container.ok_or_else(by_hand)?;

    let arms = arms(&container, &private)?;
    let bounds = match container.attrs.ser_bound() {
        Some(bounds) => bounds.to_vec(),
        None => generics
            .type_params()
            .map(|one| &one.ident)
            .map(|one| parse_quote!(#one: #private::serde::Serialize))
            .collect(),
    };
    generics.make_where_clause().predicates.extend(bounds);
    let (impl_generics, _, where_clause) = generics.split_for_impl();

    let (remote, name) = (ident.to_string(), ident.unraw().to_string());
    let renamed = input.ident != container.attrs.name().serialize_name().value;
    let rename = (!renamed).then(|| quote!(#[serde(rename(serialize = #name))]));
    keep_serde_attributes(&mut input);
    let shadow = &input.ident;
    let serializer = Ident::new("serializer", Span::mixed_site());
    Ok(quote! {
        #[allow(warnings, clippy::all, clippy::pedantic)]
        const _: () = {
            #[derive(#private::serde::Serialize)]
            #[serde(remote = #remote)]
            #rename
            #input

            #[automatically_derived]
            impl #impl_generics #private::serde::Serialize for #ident #type_generics #where_clause {
                fn serialize<__S>(&self, #serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error>
                where
                    __S: #private::serde::Serializer,
                {
                    #private::enforce::<__S::Error>(|| {
                        match self { #(#arms)* }
                        ::core::result::Result::Ok(())
                    })?;
                    #shadow::serialize(self, #serializer)
                }
            }
        };
    })
}

/// In the copy, `Self` would mean the copy.
struct ReplaceSelf(Type);

impl VisitMut for ReplaceSelf {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Path(path) if path.path.is_ident("Self") => *ty = self.0.clone(),
            _ => visit_mut::visit_type_mut(self, ty),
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

fn keep_serde_attributes(input: &mut DeriveInput) {
    let keep = |attrs: &mut Vec<Attribute>| attrs.retain(|attr| attr.path().is_ident("serde"));
    input.vis = syn::Visibility::Inherited;
    keep(&mut input.attrs);
    fields_mut(&mut input.data).into_iter().for_each(|field| keep(&mut field.attrs));
    if let Data::Enum(data) = &mut input.data {
        for variant in &mut data.variants {
            keep(&mut variant.attrs);
            variant.discriminant = None;
        }
    }
}

/// A match arm for the struct or for each variant, which checks its fields.
fn arms(container: &Container<'_>, private: &TokenStream) -> Result<Vec<TokenStream>> {
    match &container.data {
        ast::Data::Struct(style, fields) => {
            let style = if container.attrs.transparent() { Style::Newtype } else { *style };
            Ok(vec![arm(quote!(Self), "", style, fields, private)?])
        }
        ast::Data::Enum(variants) => (variants.iter())
            .map(|variant| {
                let prefix = match container.attrs.tag() {
                    _ if variant.attrs.untagged() => "",
                    TagType::External => &variant.attrs.name().serialize_name().value,
                    TagType::Adjacent { content, .. } => content,
                    TagType::Internal { .. } | TagType::None => "",
                };
                let ident = &variant.ident;
                arm(quote!(Self::#ident), prefix, variant.style, &variant.fields, private)
            })
            .collect(),
    }
}

fn arm(
    constructor: TokenStream,
    prefix: &str,
    style: Style,
    fields: &[ast::Field<'_>],
    private: &TokenStream,
) -> Result<TokenStream> {
    let (mut bindings, mut checks) = (Vec::new(), Vec::new());
    for (index, field) in fields.iter().enumerate() {
        let rules = FieldOptions::of(&field.original.attrs)?.rules;
        if rules.is_empty() {
            continue;
        }
        let (member, binding) = (&field.member, format_ident!("__field{index}", span = Span::mixed_site()));
        bindings.push(quote!(#member: #binding));
        let path = path(prefix, style, field);
        for rule in &rules {
            let check = check(rule, field.ty, &binding, private);
            checks.push(quote!(#private::at(#path, #check)?;));
        }
    }
    Ok(quote!(#constructor { #(#bindings,)* .. } => { #(#checks)* }))
}

/// Where the field is in the JSON of its type.
fn path(prefix: &str, style: Style, field: &ast::Field<'_>) -> String {
    let name = &field.attrs.name().serialize_name().value;
    match &field.member {
        _ if matches!(style, Style::Newtype) || field.attrs.flatten() => prefix.to_owned(),
        Member::Unnamed(position) => format!("{prefix}[{}]", position.index),
        Member::Named(_) if prefix.is_empty() => name.clone(),
        Member::Named(_) => format!("{prefix}.{name}"),
    }
}

fn check(rule: &Rule, ty: &Type, field: &Ident, private: &TokenStream) -> TokenStream {
    let value = rule.value(private);
    match rule {
        Rule::Range(bounds) | Rule::Length(bounds) => {
            let assertion = bounds.assertion();
            quote!({ #assertion #value.check::<#ty>(#field) })
        }
        Rule::Pattern(_) => quote!({ static __PATTERN: #private::Pattern = #value; __PATTERN.check::<#ty>(#field) }),
        Rule::Validate(function) => {
            let mut field = field.clone();
            field.set_span(field.span().located_at(ty.span()));
            let call = match &**function {
                syn::Expr::Closure(_) => quote_spanned!(function.span()=> #private::call(#field, #function)),
                _ => quote_spanned!(function.span()=> #function(#field)),
            };
            quote!(#private::custom(|| #private::ValidatorResult::into_checked(#call)))
        }
    }
}

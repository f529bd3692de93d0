//! The `Serialize` of a Flock type: it enforces the rules and notes the version, and then does what serde derives.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use serde_derive_internals::Derive;
use serde_derive_internals::ast::{self, Container, Style};
use serde_derive_internals::attr::TagType;
use syn::spanned::Spanned;
use syn::{DeriveInput, Ident, Member, Result, Type, parse_quote};

use super::rules::{FieldOptions, Rule, is_flock};
use super::shadow::Shadow;

pub(crate) fn derive(input: DeriveInput) -> Result<TokenStream> {
    let shadow = Shadow::of(input)?;
    let Shadow { original, copy: DeriveInput { ident: copy, generics, .. }, private } = &shadow;
    let container = shadow.container(Derive::Serialize)?;

    let arms = arms(&container, private)?;
    let has_rules = container.data.all_fields().any(|field| field.original.attrs.iter().any(is_flock));
    let enforce = has_rules.then(|| {
        quote! {
            #private::enforce::<__S::Error>(|| {
                match self { #(#arms)* }
                ::core::result::Result::Ok(())
            })?;
        }
    });
    // A generic type has no version.
    let note = generics.params.is_empty().then(|| quote!(let __serializing = #private::Serializing::begin(self);));

    let bounds = match container.attrs.ser_bound() {
        Some(bounds) => bounds.to_vec(),
        None => generics
            .type_params()
            .map(|one| &one.ident)
            .map(|one| parse_quote!(#one: #private::serde::Serialize))
            .collect(),
    };
    let mut generics = generics.clone();
    generics.make_where_clause().predicates.extend(bounds);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();

    let serializer = Ident::new("serializer", Span::mixed_site());
    let implementation = quote! {
        impl #impl_generics #private::serde::Serialize for #original #type_generics #where_clause {
            fn serialize<__S>(&self, #serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error>
            where
                __S: #private::serde::Serializer,
            {
                #enforce
                #note
                #copy::serialize(self, #serializer)
            }
        }
    };
    shadow.expand(Derive::Serialize, &implementation)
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

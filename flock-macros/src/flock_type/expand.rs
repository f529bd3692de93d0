//! Puts the derives on the user's type, and implements `FlockType`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{
    Attribute, Data, DeriveInput, Error, Field, Fields, Ident, LitStr, Meta, Path, Result, Variant, parse_quote,
};

use super::attr::{Options, is_named, take_derives};
use super::nested;
use super::rules::{FieldOptions, is_conditional_flock, is_flock};
use crate::{crate_path, type_syntax};

pub(crate) fn expand(args: TokenStream, item: TokenStream) -> TokenStream {
    let mut input = match syn::parse2::<DeriveInput>(item.clone()) {
        Ok(input) if !matches!(input.data, Data::Union(_)) => input,
        _ => return refuse(Error::new(Span::call_site(), "`#[flock_type]` goes on a struct or an enum"), &item),
    };
    let mut options = Options::default();
    let parsed = (|input: ParseStream<'_>| options.read(input)).parse2(args);
    let krate = crate_path::resolve(options.krate.clone());
    let private = quote!(#krate::__private);

    let described = describe_fields(&mut input, &options, &private);
    let has_rules = parsed.and_then(|()| validate(&input, &options)).and(described);
    let enforces = matches!(has_rules, Ok(true));
    strip_flock_attributes(&mut input, enforces);
    if let (Some(_), Err(error)) = (input.generics.lifetimes().next(), &has_rules) {
        return refuse(error.clone(), &input);
    }

    if options.derives("JsonSchema") {
        keep_variant_order(&mut input.data);
    }
    // A generic type has no version, and a remote derive implements no trait.
    let is_versioned =
        has_rules.is_ok() && input.generics.params.is_empty() && value_of(&input.attrs, "serde", "remote").is_none();
    let wraps = Wraps { serialize: enforces || is_versioned, deserialize: is_versioned };
    let derives = derives(&mut input, &options, &krate, wraps);
    let implementation = implement(&input, &options, &krate);
    let error = has_rules.err().map(Error::into_compile_error);
    // rustc checks bodies in order, so the impl's error for a nested type comes before those of the derives.
    quote!(#implementation #derives #input #error)
}

fn refuse(error: Error, item: &impl ToTokens) -> TokenStream {
    let error = error.into_compile_error();
    quote!(#item #error)
}

fn validate(input: &DeriveInput, options: &Options) -> Result<()> {
    if let Some(lifetime) = input.generics.lifetimes().next() {
        let message = "a Flock type owns its data: remove the lifetime, and use `String` for `&str`";
        return Err(Error::new_spanned(lifetime, message));
    }
    if let Some(name) = options.name.as_ref().filter(|_| !input.generics.params.is_empty()) {
        let message = "a generic type can only be a field, so it is never stored under a name: remove `name`";
        return Err(Error::new_spanned(name, message));
    }
    if options.version.is_some() && !input.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &input.generics,
            "a generic type can only be a field: give the `version` to its artifact",
        ));
    }
    let variants = if let Data::Enum(data) = &input.data { Some(&data.variants) } else { None };
    let mut outside_fields = input.attrs.iter().chain(variants.into_iter().flatten().flat_map(|one| &one.attrs));
    match outside_fields.find(|attr| is_flock(attr)) {
        Some(attr) => Err(Error::new_spanned(
            attr,
            "`#[flock(..)]` goes on a field: move it there, or write an option of the type in `#[flock_type(..)]`",
        )),
        None => Ok(()),
    }
}

pub(super) fn fields_mut(data: &mut Data) -> Vec<&mut Field> {
    match data {
        Data::Struct(data) => data.fields.iter_mut().collect(),
        Data::Enum(data) => data.variants.iter_mut().flat_map(|variant| &mut variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    }
}

/// Tells schemars what each `#[flock(..)]` says, and gives whether any field has a rule.
fn describe_fields(input: &mut DeriveInput, options: &Options, private: &TokenStream) -> Result<bool> {
    let (mut has_rules, mut first_error) = (false, None);
    for field in fields_mut(&mut input.data) {
        let FieldOptions { rules, opaque } = FieldOptions::of(&field.attrs).unwrap_or_else(|error| {
            first_error.get_or_insert(error);
            // The broken attribute may have said `opaque`, and its absence would be a second error.
            FieldOptions { rules: Vec::new(), opaque: Some(parse_quote!(opaque)) }
        });
        has_rules |= !rules.is_empty();
        if !options.derives("JsonSchema") {
            let message = "`opaque` shapes the derived schema, and this type has `no_derive(JsonSchema)`: remove one";
            first_error = first_error.or(opaque.map(|opaque| Error::new(opaque.span(), message)));
            continue;
        }
        if (opaque.is_some() || has_serde_module(&field.attrs)) && !has_own_schema(&field.attrs) {
            let any = match type_syntax::inside(&field.ty, "Option") {
                Some(_) => quote!(::core::option::Option<#private::serde_json::Value>).to_string(),
                None => quote!(#private::serde_json::Value).to_string(),
            };
            field.attrs.push(parse_quote!(#[schemars(with = #any)]));
        }
        for rule in rules.iter().filter_map(|rule| rule.value(private)) {
            field.attrs.push(parse_quote!(#[schemars(transform = #rule)]));
        }
    }
    if let Some(opt_out) = options.opt_outs("Serialize").next().filter(|_| has_rules) {
        let message = "field rules are enforced by the derived `Serialize`: remove this, or use `#[serde(into = ..)]`";
        first_error.get_or_insert(Error::new(opt_out.span(), message));
    }
    first_error.map_or(Ok(has_rules), Err)
}

/// schemars moves the unit variants that have no attribute of its own to the front. A model reads meaning into their
/// order, so each that would move gets an attribute that says nothing.
fn keep_variant_order(data: &mut Data) {
    let Data::Enum(data) = data else { return };
    let is_plain = |variant: &Variant| {
        let is_read = |attr: &Attribute| ["doc", "schemars", "deprecated"].iter().any(|it| attr.path().is_ident(it));
        matches!(variant.fields, Fields::Unit) && !variant.attrs.iter().any(is_read)
    };
    for variant in data.variants.iter_mut().skip_while(|variant| is_plain(variant)) {
        if is_plain(variant) {
            variant.attrs.push(parse_quote!(#[schemars(description = "")]));
        }
    }
}

/// The value of `key = ..` in an attribute called `name`.
fn value_of(attrs: &[Attribute], name: &str, key: &str) -> Option<TokenTree> {
    attrs.iter().find_map(|attr| match &attr.meta {
        Meta::List(list) if list.path.is_ident(name) => {
            let is_key = |token: &TokenTree| matches!(token, TokenTree::Ident(ident) if ident == key);
            list.tokens.clone().into_iter().skip_while(|token| !is_key(token)).nth(2)
        }
        _ => None,
    })
}

/// Whether `#[serde(with = "..")]` names a module, which schemars would take for a type.
fn has_serde_module(attrs: &[Attribute]) -> bool {
    let path = value_of(attrs, "serde", "with").and_then(|value| syn::parse2::<LitStr>(value.into()).ok());
    let last = path.and_then(|path| path.parse::<Path>().ok()?.segments.into_iter().next_back());
    last.is_some_and(|last| last.ident.unraw().to_string().starts_with(char::is_lowercase))
}

fn has_own_schema(attrs: &[Attribute]) -> bool {
    ["with", "schema_with"].iter().any(|key| value_of(attrs, "schemars", key).is_some())
}

/// Rules stay on their fields for the derive that enforces them, which sees the type after `#[cfg]` has applied.
fn strip_flock_attributes(input: &mut DeriveInput, keep_rules: bool) {
    let strip = |attrs: &mut Vec<Attribute>| attrs.retain(|attr| !is_flock(attr) && !is_conditional_flock(attr));
    strip(&mut input.attrs);
    if let Data::Enum(data) = &mut input.data {
        data.variants.iter_mut().for_each(|variant| strip(&mut variant.attrs));
    }
    if !keep_rules {
        fields_mut(&mut input.data).into_iter().for_each(|field| strip(&mut field.attrs));
    }
}

/// The derives of a Flock type, and `more`, for another of our attributes.
pub(crate) fn derive_with_serde(input: &mut DeriveInput, more: &[Path], krate: &Path) -> TokenStream {
    input.attrs.push(parse_quote!(#[derive(#(#more),*)]));
    derives(input, &Options::default(), krate, Wraps::default())
}

/// Where a type is defined. The position tells apart two types that are local to different fns of one module.
pub(crate) fn defined_at(ident: &Ident) -> TokenStream {
    let position = ident.span().unwrap();
    let rest = format!("::{}@{}:{}", ident.unraw(), position.line(), position.column());
    quote!(::core::concat!(::core::module_path!(), #rest))
}

/// Which of serde's derives are replaced by one of ours, which adds rules or versions.
#[derive(Clone, Copy, Default)]
struct Wraps {
    serialize: bool,
    deserialize: bool,
}

/// One `#[derive(..)]` with ours and the user's, and the attributes that tell ours where their crates are.
fn derives(input: &mut DeriveInput, options: &Options, krate: &Path, wraps: Wraps) -> TokenStream {
    let private = quote!(#krate::__private);
    let mut theirs = take_derives(&mut input.attrs);
    let mut ours = Vec::new();
    for (name, path) in [("Debug", quote!(::core::fmt::Debug)), ("Clone", quote!(::core::clone::Clone))] {
        if options.derives(name) && !theirs.iter().any(|path| is_named(path, name)) {
            ours.push(path);
        }
    }
    let serialize = if wraps.serialize { quote!(SerializeWithRules) } else { quote!(serde::Serialize) };
    let deserialize = if wraps.deserialize { quote!(DeserializeWithVersions) } else { quote!(serde::Deserialize) };
    let serde_family =
        [("Serialize", serialize), ("Deserialize", deserialize), ("JsonSchema", quote!(schemars::JsonSchema))];
    let mut helpers = TokenStream::new();
    for (name, path) in serde_family.iter().filter(|(name, _)| options.derives(name)) {
        // Ours wins, because the user's crate need not depend on serde or schemars.
        theirs.retain(|path| !is_named(path, name));
        ours.push(quote!(#private::#path));
    }
    if serde_family.iter().any(|(name, _)| options.derives(name)) && value_of(&input.attrs, "serde", "crate").is_none()
    {
        let serde = quote!(#private::serde).to_string();
        helpers.extend(quote!(#[serde(crate = #serde)]));
    }
    if options.derives("JsonSchema") && value_of(&input.attrs, "schemars", "crate").is_none() {
        let schemars = quote!(#private::schemars).to_string();
        helpers.extend(quote!(#[schemars(crate = #schemars)]));
    }
    if (wraps.serialize && options.derives("Serialize")) || (wraps.deserialize && options.derives("Deserialize")) {
        helpers.extend(quote!(#[flock(#krate)]));
    }
    quote!(#[derive(#(#ours,)* #(#theirs),*)] #helpers)
}

fn implement(input: &DeriveInput, options: &Options, krate: &Path) -> TokenStream {
    let ident = &input.ident;
    let bare_name = ident.unraw().to_string();
    let name = options.name.as_ref().map_or_else(|| bare_name.to_token_stream(), ToTokens::to_token_stream);
    let mut generics = input.generics.clone();
    let info = if generics.params.is_empty() {
        let path = defined_at(ident);
        let versioned = options.version.map(|version| version.0 as u32).map(|version| quote!(.versioned(#version)));
        quote!(&#krate::__private::TypeInfo::new::<Self>(#name, #path) #versioned)
    } else {
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static));
        predicates.push(parse_quote!((): #krate::__private::Concrete<Self>));
        quote!(<() as #krate::__private::Concrete<Self>>::INFO)
    };
    let migration = options.migrate.as_ref().filter(|_| options.version.is_some()).map(|upgrade| {
        let visitor = Ident::new("visitor", Span::mixed_site());
        quote! {
            fn __migration<__V>(#visitor: __V) -> ::core::option::Option<__V::Output>
            where
                __V: #krate::__private::MigrationVisitor<Self>,
            {
                ::core::option::Option::Some(#visitor.visit(#upgrade))
            }
        }
    });
    let checks = if options.derives("JsonSchema") { nested::checks(input, &quote!(#krate::__private)) } else { None };
    // The checks repeat the types of the fields, without any `#[allow(..)]` that the user gave those.
    let allow = checks.is_some().then(|| quote!(#[allow(unused_braces, unused_qualifications)]));
    let info = match checks {
        Some(checks) => quote!({ #checks #info }),
        None => info,
    };
    // Keeps every Flock type from being listed under each error. The error for a generic one comes from its impl.
    let unlisted = generics.params.is_empty().then(|| quote!(#[diagnostic::do_not_recommend]));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        #unlisted
        impl #impl_generics #krate::FlockType for #ident #type_generics #where_clause {
            const NAME: &'static ::core::primitive::str = #name;
            #allow
            const INFO: &'static #krate::__private::TypeInfo = #info;
            #migration
        }
    }
}

//! `#[decision]`: reads a question from an enum or a unit struct, and implements `Question`.

use heck::ToSnakeCase;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Data, DeriveInput, Error, Fields, Ident, Path, Result, Variant, parse_quote};

use crate::flock_type::{defined_at, derive_with_serde};
use crate::options::values::Text;
use crate::options::{self, places};
use crate::{crate_path, tagged_fn};

/// What every provider takes.
const MAX_OPTIONS: usize = 255;
const MAX_LEVELS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Choice,
    YesNo,
    Scale,
    Checklist,
}

#[derive(Default)]
struct Options {
    /// `scale` or `checklist`.
    form: Option<Ident>,
    name: Option<Text>,
    krate: Option<Path>,
}

impl Options {
    fn read(&mut self, input: ParseStream<'_>) -> Result<()> {
        options::parse(input, &places::DECISION, |entry| {
            match entry.name() {
                "name" => self.name = Some(entry.value("\"support.Route\"")?),
                "crate" => self.krate = Some(entry.value("path::to::flock")?),
                _ if self.form.is_some() => return Err(entry.error("a question is a scale or a checklist: keep one")),
                _ => self.form = Some(entry.flag().map(|()| entry.ident.clone())?),
            }
            Ok(())
        })
    }
}

pub(crate) fn expand(args: TokenStream, item: TokenStream) -> TokenStream {
    let mut input = match syn::parse2::<DeriveInput>(item.clone()) {
        Ok(input) if has_no_data(&input) => input,
        _ => {
            let message =
                "`#[decision]` goes on an enum whose variants have no fields, or on a unit struct for a yes or no";
            let error = Error::new(Span::call_site(), message).into_compile_error();
            return quote!(#item #error);
        }
    };
    let mut options = Options::default();
    let parsed = (|input: ParseStream<'_>| options.read(input)).parse2(args);
    let krate = crate_path::resolve(options.krate.clone());
    let variants = if let Data::Enum(data) = &input.data { Vec::from_iter(data.variants.clone()) } else { Vec::new() };
    let kind = match (&input.data, &options.form) {
        (Data::Struct(_), _) => Kind::YesNo,
        (_, None) => Kind::Choice,
        (_, Some(form)) if form == "scale" => Kind::Scale,
        (_, Some(_)) => Kind::Checklist,
    };
    let error =
        parsed.and_then(|()| check(&input.ident, kind, &variants, &options)).err().map(Error::into_compile_error);
    let (question, constants) = (implement(&input, kind, &variants, &options, &krate), constants(&input, kind, &krate));
    if let (Data::Enum(data), None) = (&mut input.data, &error) {
        for variant in &mut data.variants {
            let name = option_name(variant);
            variant.attrs.push(parse_quote!(#[serde(rename = #name)]));
        }
    }
    let standard = [quote!(marker::Copy), quote!(cmp::PartialEq), quote!(cmp::Eq), quote!(hash::Hash)];
    let derives = derive_with_serde(&mut input, &standard.map(|path| parse_quote!(::core::#path)), &krate);
    quote!(#derives #input #question #constants #error)
}

fn has_no_data(input: &DeriveInput) -> bool {
    input.generics.params.is_empty()
        && match &input.data {
            Data::Struct(data) => matches!(data.fields, Fields::Unit),
            Data::Enum(data) => data.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit)),
            Data::Union(_) => false,
        }
}

fn option_name(variant: &Variant) -> String {
    variant.ident.unraw().to_string().to_snake_case()
}

fn check(ident: &Ident, kind: Kind, variants: &[Variant], options: &Options) -> Result<()> {
    let refuse = |at: &Ident, message: String| Err(Error::new(at.span(), message));
    if let Some(cfg) = variants.iter().flat_map(|variant| &variant.attrs).find(|attr| attr.path().is_ident("cfg")) {
        return Err(Error::new_spanned(cfg, "a question has the same options in every build: put `cfg` on all of it"));
    }
    let mut names = std::collections::HashSet::new();
    if let Some(twin) = variants.iter().find(|variant| !names.insert(option_name(variant))) {
        return refuse(&twin.ident, format!("a model would see two options named `{}`: rename one", option_name(twin)));
    }
    match (kind, variants.len(), &options.form) {
        (Kind::YesNo, _, Some(form)) => refuse(form, format!("a {form} is an enum, and a unit struct is a yes or no")),
        (Kind::Choice, count, _) if !(2..=MAX_OPTIONS).contains(&count) => {
            refuse(ident, format!("a choice has 2 to {MAX_OPTIONS} options, and this has {count}"))
        }
        (Kind::Scale, count, _) if !(2..=MAX_LEVELS).contains(&count) => {
            refuse(ident, format!("a scale has 2 to {MAX_LEVELS} levels, and this has {count}"))
        }
        (Kind::Checklist, 0, _) => refuse(ident, "this checklist is empty: give it a variant for each item".to_owned()),
        _ => Ok(()),
    }
}

fn implement(input: &DeriveInput, kind: Kind, variants: &[Variant], options: &Options, krate: &Path) -> TokenStream {
    let (ident, private) = (&input.ident, quote!(#krate::__private));
    let name = options.name.as_ref().map_or_else(|| ident.unraw().to_string(), |name| name.0.value());
    let (path, text) = (defined_at(ident), tagged_fn::doc(&input.attrs));
    let (idents, positions): (Vec<_>, Vec<_>) = variants.iter().map(|variant| &variant.ident).zip(0_usize..).unzip();
    let described = variants.iter().map(|variant| {
        let (name, criteria) = (option_name(variant), tagged_fn::doc(&variant.attrs));
        quote!((#name, #criteria))
    });
    let (kind_name, described, position) = match kind {
        Kind::YesNo => ("YesNo", quote!(("yes", ""), ("no", "")), quote!(Self => ::core::option::Option::None)),
        _ => (
            if kind == Kind::Scale {
                "Scale"
            } else if kind == Kind::Choice {
                "Choice"
            } else {
                "Checklist"
            },
            quote!(#(#described),*),
            quote!(#(Self::#idents => ::core::option::Option::Some(#positions)),*),
        ),
    };
    let kind_name = format_ident!("{kind_name}");
    let awaitable = (kind != Kind::YesNo).then(|| {
        quote! {
            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #private::Awaitable<Self> for #ident {}
        }
    });
    let ranges = (kind == Kind::Scale).then(|| {
        let (vis, level) = (&input.vis, quote!(match self { #(Self::#idents => #positions),* }));
        quote! {
            #[allow(dead_code)]
            impl #ident {
                /// The score, rounded, is this level or a higher one, whatever the threshold.
                #vis const fn or_higher(self) -> #krate::Condition<Self> {
                    #private::condition(#private::ConditionKind::AtLeast(#level))
                }

                /// The score, rounded, is this level or a lower one, whatever the threshold.
                #vis const fn or_lower(self) -> #krate::Condition<Self> {
                    #private::condition(#private::ConditionKind::AtMost(#level))
                }
            }
        }
    });
    quote! {
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #krate::Question for #ident {
            const INFO: &'static #krate::QuestionInfo = &#private::question::<Self>(
                #name,
                #path,
                #krate::QuestionKind::#kind_name,
                if #text.is_empty() { #name } else { #text },
                const { &[#described] },
            );
            const VARIANTS: &'static [Self] = &[#(Self::#idents),*];

            fn position(self) -> ::core::option::Option<::core::primitive::usize> {
                match self { #position }
            }
        }

        // The binder keeps rustc from checking the bound before the question is used as an artifact.
        #[automatically_derived]
        impl #krate::FlockType for #ident where for<'__unchecked> (): #private::NoQuestion<#ident> {
            const NAME: &'static ::core::primitive::str = #name;
            const INFO: &'static #private::TypeInfo = <() as #private::NoQuestion<#ident>>::INFO;
        }

        #awaitable
        #ranges
    }
}

fn constants(input: &DeriveInput, kind: Kind, krate: &Path) -> TokenStream {
    let mut constants = vec![("UNSURE", quote!(Unsure), "No answer reached the threshold, or the model refused.")];
    match kind {
        Kind::YesNo => constants.extend([("YES", quote!(Is(0)), "A firm yes."), ("NO", quote!(Is(1)), "A firm no.")]),
        Kind::Checklist => constants.extend([
            ("PASSED", quote!(Passed), "Every item got a firm yes."),
            ("FAILED", quote!(Failed), "Some item got a firm no."),
        ]),
        Kind::Choice | Kind::Scale => {}
    }
    let DeriveInput { ident, vis, .. } = input;
    let constants = constants.iter().map(|(name, test, doc)| {
        let name = format_ident!("{name}");
        quote! {
            #[doc = #doc]
            #vis const #name: #krate::Condition<Self> =
                #krate::__private::condition(#krate::__private::ConditionKind::#test);
        }
    });
    quote!(#[allow(dead_code)] impl #ident { #(#constants)* })
}

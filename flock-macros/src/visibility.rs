//! The `visibility = ..` of an agent, and the visibility of a workflow's input.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, Result, Token};

use crate::options::values::{AgentName, Period, Text};
use crate::options::{self, Entry, places};

const KINDS: [&str; 6] = ["Public", "Private", "Tenant", "Labelled", "After", "Inherit"];

pub(crate) enum Visibility {
    Public,
    Private(Vec<AgentName>),
    Tenant(Text),
    Labelled(Vec<Text>),
    /// Without a `then`, it only adds an embargo.
    After(Period, Option<Box<Visibility>>),
    Inherit,
}

impl Visibility {
    pub(crate) fn read(entry: &Entry<'_>) -> Result<Self> {
        entry.value("Private(\"reviewer\")")
    }

    /// As an input has it, which has nothing to inherit from. `None` if it says `Inherit`.
    pub(crate) fn of_input(self) -> Option<Self> {
        match self {
            Self::Inherit => None,
            Self::After(delay, then) => {
                let then = then.map_or(Some(Self::Public), |then| then.of_input())?;
                Some(Self::After(delay, Some(Box::new(then))))
            }
            other => Some(other),
        }
    }
}

impl Parse for Visibility {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut ident: Ident = input.parse()?;
        if ident == "Visibility" && input.parse::<Option<Token![::]>>()?.is_some() {
            ident = input.parse()?;
        }
        let kind = Entry::new(ident, input);
        match kind.name() {
            "Public" => kind.flag().map(|()| Self::Public),
            "Inherit" => kind.flag().map(|()| Self::Inherit),
            "Private" => kind.list("\"reviewer\"").map(Self::Private),
            "Labelled" => kind.list("\"clearance:secret\"").map(Self::Labelled),
            "Tenant" => match <[Text; 1]>::try_from(kind.list("\"acme\"")?) {
                Ok([tenant]) => Ok(Self::Tenant(tenant)),
                Err(_) => Err(kind.error("an artifact belongs to one tenant, as in `Tenant(\"acme\")`")),
            },
            "After" => after(&kind),
            unknown => Err(kind.error(match options::closest(unknown, KINDS) {
                Some(meant) => format!("unknown visibility `{unknown}`: did you mean `{meant}`?"),
                None => format!("unknown visibility `{unknown}`: use one of {}", KINDS.join(", ")),
            })),
        }
    }
}

fn after(kind: &Entry<'_>) -> Result<Visibility> {
    const EXAMPLE: &str = "\"24h\", then = Public";
    let (mut delays, mut then) = (Vec::new(), None);
    kind.nested(EXAMPLE, |input| {
        let delay = |input: ParseStream<'_>| {
            let wrong = |error: Error| Error::new(error.span(), format!("write this as `After({EXAMPLE})`"));
            input.fork().parse::<syn::LitStr>().map_err(wrong)?;
            input.parse().map(|delay| delays.push(delay))
        };
        options::parse_mixed(input, &places::AFTER, delay, |entry| {
            Visibility::read(&entry).map(|it| then = Some(Box::new(it)))
        })
    })?;
    match delays[..] {
        [delay] => Ok(Visibility::After(delay, then)),
        _ => Err(kind.error(format!("`After` takes one duration, as in `After({EXAMPLE})`"))),
    }
}

impl ToTokens for Visibility {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let variant = match self {
            Self::Public => quote!(Public),
            Self::Private(agents) => quote!(Private(&[#(#agents),*])),
            Self::Tenant(tenant) => quote!(Tenant(#tenant)),
            Self::Labelled(labels) => quote!(Labelled(&[#(#labels),*])),
            Self::After(delay, then) => {
                let then = then.as_deref().unwrap_or(&Self::Inherit);
                quote!(After(#delay, &#then))
            }
            Self::Inherit => quote!(Inherit),
        };
        tokens.extend(quote!(__flock::VisibilitySpec::#variant));
    }
}

//! `approval`, `approval_within` and `approval_by`: which calls of a tool wait for a person.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprClosure, Ident, Pat, Result, Type};

use super::parse::{Parameter, Source};
use crate::options::Entry;
use crate::options::values::{Period, Texts};
use crate::tagged_fn::local;
use crate::type_syntax::{referent, spelling};

const EXAMPLE: &str = "|cents: &u32| *cents > 5_000";

/// `approval_within` and `approval_by`, which a tool and an `mcp(..)` both take.
#[derive(Default)]
pub(crate) struct Terms {
    within: Option<Period>,
    by: Option<Texts>,
    /// The first of the two that is given.
    option: Option<Ident>,
}

impl Terms {
    pub(crate) fn read(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.name() {
            "approval_within" => self.within = Some(entry.value("\"2d\"")?),
            _ => self.by = Some(entry.value("\"finance\"")?),
        }
        self.option.get_or_insert_with(|| entry.ident.clone());
        Ok(())
    }

    /// Fails if any is given. Call it if no call waits, as `needed` would have them.
    pub(crate) fn refuse_without(&self, needed: &str) -> Result<()> {
        let Some(option) = &self.option else { return Ok(()) };
        Err(Error::new(option.span(), format!("`{option}` applies to calls that wait for a person: add `{needed}`")))
    }

    /// The calls that add the terms to an `ApprovalRule`.
    pub(crate) fn expand(&self) -> TokenStream {
        let within = self.within.iter();
        let by = self.by.iter().map(|Texts(names)| quote!([#(#names),*]));
        quote!(#(.within(#within))* #(.by(#by))*)
    }
}

#[derive(Default)]
pub(super) struct Approval {
    calls: Calls,
    terms: Terms,
}

/// Which calls wait.
#[derive(Default)]
enum Calls {
    #[default]
    None,
    All,
    /// The closure names the arguments that it wants.
    When(ExprClosure),
}

impl Approval {
    pub(super) fn read(&mut self, entry: &Entry<'_>) -> Result<()> {
        if entry.name() != "approval" {
            return self.terms.read(entry);
        }
        self.calls = if entry.flag().is_ok() { Calls::All } else { Calls::When(closure(entry.value(EXAMPLE)?)?) };
        Ok(())
    }

    pub(super) fn check(&self, parameters: &[Parameter<'_>]) -> Result<()> {
        let closure = match &self.calls {
            Calls::None => return self.terms.refuse_without("approval"),
            Calls::All => return Ok(()),
            Calls::When(closure) => closure,
        };
        let names = parameters
            .iter()
            .filter_map(|it| if let Source::Model { name, .. } = it.source { Some(name) } else { None });
        let names: Vec<_> = names.collect();
        for input in &closure.inputs {
            let (name, ty) = name_and_type(input);
            if name.is_none_or(|name| !names.contains(&name)) {
                let listed: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
                let has = if listed.is_empty() { "none".to_owned() } else { listed.join(", ") };
                let message = format!("`approval` takes the tool's arguments by their names, and this tool has {has}");
                return Err(Error::new_spanned(input, message));
            }
            if let Some(ty) = ty.filter(|ty| referent(ty).is_none()) {
                return Err(Error::new_spanned(
                    ty,
                    format!("`approval` borrows an argument: write `&{}`", spelling(ty)),
                ));
            }
        }
        Ok(())
    }

    /// The call that adds the rule to a `Tool`, if there is one.
    pub(super) fn expand(&self) -> TokenStream {
        let rule = match &self.calls {
            Calls::None => return TokenStream::new(),
            Calls::All => quote!(__flock::ApprovalRule::always()),
            Calls::When(ExprClosure { inputs, body, .. }) => {
                let given = local("given");
                let names = inputs.iter().map(|input| name_and_type(input).0);
                let values = names.zip(inputs).map(|(name, input)| {
                    // An argument of another type is then an error at the parameter, and not at the whole attribute.
                    let given = Ident::new(&given.to_string(), given.span().located_at(input.span()));
                    quote_spanned!(input.span()=> &#given.#name)
                });
                let inputs = inputs.iter();
                quote!(__flock::approval_when::<__FlockArguments>(|#given| { #(let #inputs = #values;)* #body }))
            }
        };
        let terms = self.terms.expand();
        quote!(.approval(#rule #terms))
    }
}

fn closure(expression: Expr) -> Result<ExprClosure> {
    match expression {
        Expr::Group(group) => closure(*group.expr),
        Expr::Closure(closure) if closure.asyncness.is_none() => Ok(closure),
        other => Err(Error::new_spanned(
            other,
            format!("`approval` stands alone, or takes a plain closure such as `{EXAMPLE}`"),
        )),
    }
}

fn name_and_type(input: &Pat) -> (Option<&Ident>, Option<&Type>) {
    match input {
        Pat::Type(typed) => (name_and_type(&typed.pat).0, Some(&typed.ty)),
        Pat::Reference(reference) => name_and_type(&reference.pat),
        Pat::Ident(binding) => (Some(&binding.ident), None),
        _ => (None, None),
    }
}

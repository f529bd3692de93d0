//! `maybe(..)`, `first(..)` and `deadline` in a `consumes(..)`.

use syn::parse::ParseStream;
use syn::{Error, Ident, Result, Token, Type};

use super::gate::{Slot, Take};
use super::join::{Join, Window};
use super::{Given, artifact_type};
use crate::options::Entry;
use crate::options::values::Period;
use crate::type_syntax::{inside, referent, spelling};

/// The options as written. The two that name a type have its spelling.
#[derive(Default)]
pub(super) struct Choices {
    maybe: Option<Given<String>>,
    first: Option<Given<String>>,
    pub(super) deadline: Option<Given<Period>>,
}

impl Choices {
    /// Reads a `maybe(..)` or a `first(..)`. `leader` is the first slot of the gate so far.
    pub(super) fn read(&mut self, entry: &Entry<'_>, leader: Option<&Slot>) -> Result<(Type, Take)> {
        let option = entry.name();
        let ty = entry.nested("Review", |input| {
            let ty = artifact_type(input, "collect several with `all(..)`")?;
            input.parse::<Option<Token![,]>>()?;
            if input.is_empty() {
                return Ok(ty);
            }
            let name = spelling(&ty);
            Err(input
                .error(format!("`{option}` takes one type and nothing else: close it, as in `{option}({name}), ..`")))
        })?;
        let name = spelling(&ty);
        if !leader.is_some_and(|slot| matches!(slot.take, Take::Count(_))) {
            let fix = format!("start with that, as in `consumes(Order, {option}({name}))`");
            return Err(entry.error(format!("`{option}(..)` goes with a type that the gate always needs: {fix}")));
        }
        let (given, take) =
            if option == "maybe" { (&mut self.maybe, Take::Maybe) } else { (&mut self.first, Take::First) };
        if take == Take::First && given.is_some() {
            return Err(entry.error("a gate has one `first(..)`: give each race an agent, and pair what those publish"));
        }
        *given = Given::new(entry, name);
        Ok((ty, take))
    }

    /// Checks them against the rest of the gate. `mixing` is its `scope` or its `batch`.
    pub(super) fn check(&self, all: Option<&Ident>, join: Option<&Given<Join>>, mixing: Option<&Ident>) -> Result<()> {
        let others = [self.maybe.as_ref().map(|it| &it.option), all, join.map(|it| &it.option), mixing];
        if let (Some(_), Some(option)) = (&self.first, others.into_iter().flatten().next()) {
            let fix = format!("remove `{option}`, or move it to the agent that takes this one's output");
            return Err(Error::new(
                option.span(),
                format!("`first(..)` stands only beside plain types and filters: {fix}"),
            ));
        }
        let Some(maybe) = &self.maybe else {
            let message = "`deadline` says how long to wait for a `maybe(..)`, and this gate has none: write the type \
                           that may be missing as `maybe(B)`, or remove `deadline`";
            return self.deadline.as_ref().map_or(Ok(()), |deadline| Err(deadline.error(message)));
        };
        let name = &maybe.value;
        if let Some(option) = mixing {
            let message =
                format!("`maybe(..)` waits for the `{name}` of one request, and `{option}` mixes them: remove one");
            return Err(Error::new(option.span(), message));
        }
        match join {
            Some(_) if self.deadline.is_none() => Err(maybe.error(format!(
                "at a `join`, a `{name}` could come at any time: say how long to wait, as in `deadline = \"2d\"`"
            ))),
            Some(join) if matches!(join.value.window, Window::Count(_)) => Err(join
                .error("beside `maybe(..)`, the `within` of a join is a time: write `within = \"24h\"`, or remove it")),
            _ => Ok(()),
        }
    }
}

/// Fails if an `Option<..>` comes next, where a gate expects a type.
pub(super) fn refuse_option(input: ParseStream<'_>) -> Result<()> {
    let Ok(ty) = input.fork().parse::<Type>() else { return Ok(()) };
    let Some(inner) = inside(&ty, "Option") else { return Ok(()) };
    let name = spelling(referent(inner).unwrap_or(inner));
    let message = format!("for an input that may be missing, write `maybe({name})` here, and take `Option<&{name}>`");
    Err(Error::new_spanned(ty, message))
}

//! `join(by = .., within = ..)`

use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, ExprClosure, LitStr, Result, Type};

use super::{Given, closure};
use crate::options::values::{Count, Period};
use crate::options::{self, Entry, places};
use crate::type_syntax::spelling;

pub(super) struct Join {
    by: Vec<Expr>,
    pub(super) window: Window,
}

#[derive(Clone, Copy)]
pub(in crate::agent) enum Window {
    Unbounded,
    Time(Period),
    Count(Count),
}

/// How one type of a join gives its key.
pub(in crate::agent) enum Key {
    /// `order_id` or `order.id`
    Field(Expr),
    Closure(ExprClosure),
}

impl Parse for Window {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if input.peek(LitStr) { input.parse().map(Self::Time) } else { input.parse().map(Self::Count) }
    }
}

impl Join {
    pub(super) fn read(entry: &Entry<'_>) -> Result<Self> {
        let mut join = Self { by: Vec::new(), window: Window::Unbounded };
        entry.nested("by = order_id, within = \"24h\"", |input| {
            options::parse(input, &places::JOIN, |entry| {
                match entry.name() {
                    "by" => join.by.push(key(entry.value("order_id")?, &entry)?),
                    _ => join.window = entry.value("\"24h\"")?,
                }
                Ok(())
            })
        })?;
        if join.by.is_empty() {
            return Err(entry.error("`join` needs a key: add `by = order_id`, or `by = |x| ..`"));
        }
        Ok(join)
    }

    /// A key for each of the gate's `types`.
    pub(super) fn keys(join: &Given<Self>, types: &[&Type]) -> Result<Vec<Key>> {
        let mut chosen = vec![None; types.len()];
        for by in &join.value.by {
            let slots = match closure::annotation(by) {
                Some(_) => closure::target(by, "by", types).map(|slot| slot..slot + 1)?,
                None => 0..types.len(),
            };
            for slot in slots {
                if chosen[slot].replace(by).is_some() {
                    let name = spelling(types[slot]);
                    let message =
                        format!("`{name}` has a key already: for a key of two parts, write `by = |x| (x.a, x.b)`");
                    return Err(Error::new_spanned(by, message));
                }
            }
        }
        let key = |(by, ty): (Option<&Expr>, &&Type)| match by {
            Some(Expr::Closure(closure)) => Ok(Key::Closure(closure.clone())),
            Some(field) => Ok(Key::Field(field.clone())),
            None => Err(join.error(format!("`{0}` has no key in this join: add `by = |x: &{0}| ..`", spelling(ty)))),
        };
        chosen.into_iter().zip(types).map(key).collect()
    }
}

fn key(by: Expr, entry: &Entry<'_>) -> Result<Expr> {
    match by {
        Expr::Group(group) => key(*group.expr, entry),
        Expr::Closure(_) => closure::callable(by, entry, "|x| x.order_id"),
        _ if is_field(&by) => Ok(by),
        _ => Err(Error::new_spanned(by, "`by` takes a field without quotes, as in `by = order_id`, or `by = |x| ..`")),
    }
}

fn is_field(by: &Expr) -> bool {
    match by {
        Expr::Path(path) => path.path.get_ident().is_some(),
        Expr::Field(field) => is_field(&field.base),
        _ => false,
    }
}

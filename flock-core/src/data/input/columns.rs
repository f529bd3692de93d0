//! Which field the name of a column stands for.

use crate::data::schema::{Field, Kind, Presence, Shape};

/// What the columns of a table can fill.
#[derive(Default)]
pub(crate) struct Columns {
    pub(crate) fields: Vec<Field>,
    /// Further names, each with the position of its field.
    pub(crate) aliases: Vec<(String, usize)>,
}

impl Columns {
    /// The field that a column names, after those that hold that one. `address.city` is the field `city` of `address`.
    pub(crate) fn path_to(&self, name: &str) -> Option<Vec<&Field>> {
        path_to(name, &self.fields, &self.aliases)
    }
}

fn path_to<'a>(name: &str, fields: &'a [Field], aliases: &[(String, usize)]) -> Option<Vec<&'a Field>> {
    let named = || fields.iter().filter(|field| field.presence != Presence::Spread);
    let find = |name: &str| {
        let plain_name = plain(name);
        let is_alike = |other: &str| !plain_name.is_empty() && plain(other) == plain_name;
        let by_alias = || aliases.iter().find(|(alias, _)| is_alike(alias)).map(|&(_, position)| &fields[position]);
        let exact = named().find(|field| field.name == name);
        exact.or_else(|| named().find(|field| is_alike(&field.name))).or_else(by_alias)
    };
    // An alias may have two dots of its own, as `inputs.Order.address` has.
    let nested = name.match_indices('.').take(3).find_map(|(dot, _)| {
        let outer = find(&name[..dot])?;
        Some([vec![outer], path_to(&name[dot + 1..], fields_of(&outer.shape)?, &[])?].concat())
    });
    nested.or_else(|| Some(vec![find(name)?]))
}

/// The fields of a struct, or of an optional one.
pub(crate) fn fields_of(shape: &Shape) -> Option<&[Field]> {
    match Vec::from_iter(shape.branches().iter().filter(|branch| !branch.is_null()))[..] {
        [Shape { kind: Kind::Object(fields), .. }] => Some(fields),
        _ => None,
    }
}

/// `Order No.`, `order-no` and `orderNo` are all `orderno`. Other signs stay, since `price %` is not `price`.
pub(crate) fn plain(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || "_-.:?*\"\u{feff}".contains(c), "")
}

pub(crate) fn list(names: &[impl AsRef<str>]) -> String {
    let shown = names.iter().take(30).map(|name| format!("`{:.60}`", name.as_ref()));
    Vec::from_iter(shown).join(", ")
}

//! The columns of a table of cases, and where in a case each belongs. The keys of a flat JSON object are read alike.

use std::collections::{HashMap, HashSet};

use super::side::{Side, main_field};
use crate::data::input::columns::{Columns, fields_of, list, plain};
use crate::data::schema::{Field, Kind, Presence, Shape};

/// Where in a case a value belongs. A path is a list of keys.
#[derive(Clone)]
pub(super) enum Place {
    Name,
    Input(Vec<String>),
    Expected(Vec<String>),
}

#[derive(Default)]
pub(super) struct Places {
    pub(super) columns: Columns,
    /// One for each field of `columns`.
    places: Vec<Place>,
    /// The plain form of every name that a column has.
    taken: HashSet<String>,
    /// The plain form of each name that several types have, with the full names of its meanings.
    ambiguous: HashMap<String, Vec<String>>,
}

/// A value that one cell can hold: a field of a struct, or the whole of any other type.
struct Cell<'a> {
    path: Vec<String>,
    shape: &'a Shape,
    is_required: bool,
    /// Whether the name of its side alone, such as `input`, stands for it.
    is_main: bool,
}

impl Places {
    /// A name that both sides have goes to the input, and the other is then called `expected.name`.
    pub(super) fn new(input: &Side, expected: &Side) -> Self {
        let mut places = Self::default();
        let mut main_cells = Vec::new();
        for (side, place) in [(input, Place::Input as fn(_) -> _), (expected, Place::Expected)] {
            let cells = cells_of(side);
            let names = Vec::from_iter(cells.iter().map(|cell| names_of(cell, side)));
            for (cell, own) in cells.iter().zip(&names) {
                let is_unique = |name: &&String| names.iter().filter(|other| other.contains(name)).count() == 1;
                for name in own.iter().filter(|name| !is_unique(name)) {
                    places.ambiguous.entry(plain(name)).or_default().push(cell.path.join("."));
                }
                let place = place(cell.path.clone());
                // An empty cell must not pass for the expected text.
                let is_required = cell.is_required && !matches!(&place, Place::Expected(path) if path.is_empty());
                let position = places.add(own.iter().filter(is_unique), cell.shape, is_required, place);
                main_cells.extend(position.filter(|_| cell.is_main).map(|position| (position, side)));
            }
        }
        for (position, side) in main_cells {
            for name in side.keys.iter().copied().chain([&*side.type_name]) {
                places.add_alias(name, position);
            }
        }
        let text = Shape::of(Kind::Scalar("string"));
        // Unless it stands for one cell already, `expected` has a label, which shows where it belongs.
        if expected.is_partial {
            let names = Vec::from_iter(expected.keys.iter().map(|key| (*key).to_owned()));
            places.add(names.iter(), &text, false, Place::Expected(Vec::new()));
        }
        let names = ["name", "case", "case_name"].map(str::to_owned);
        places.add(names.iter(), &text, false, Place::Name);
        places
    }

    /// Adds a column under those of the `names` that are free, if any is, and gives its position.
    fn add<'a>(
        &mut self,
        mut names: impl Iterator<Item = &'a String>,
        shape: &Shape,
        is_required: bool,
        place: Place,
    ) -> Option<usize> {
        let name = names.find(|name| self.taken.insert(plain(name)))?.clone();
        let presence = if is_required { Presence::Required } else { Presence::Defaulted };
        let position = self.places.len();
        self.columns.fields.push(Field { name, shape: shape.clone(), presence });
        self.places.push(place);
        names.for_each(|alias| self.add_alias(alias, position));
        Some(position)
    }

    fn add_alias(&mut self, alias: &str, position: usize) {
        if self.taken.insert(plain(alias)) {
            self.columns.aliases.push((alias.to_owned(), position));
        }
    }

    /// Fails for a name that has no place because it could have several. It would otherwise go unscored.
    pub(super) fn check_not_ambiguous(&self, name: &str) -> Result<(), String> {
        match self.ambiguous.get(&plain(name)).filter(|_| self.of(name).is_none()) {
            Some(meanings) => Err(format!("several types have `{name}`: name it as one of {}", list(meanings))),
            None => Ok(()),
        }
    }

    /// Where the column of this name belongs.
    pub(super) fn of(&self, name: &str) -> Option<Place> {
        let fields = self.columns.path_to(name)?;
        let position = self.columns.fields.iter().position(|field| field.name == fields[0].name)?;
        let mut place = self.places[position].clone();
        if let Place::Input(path) | Place::Expected(path) = &mut place {
            path.extend(fields[1..].iter().map(|field| field.name.clone()));
        }
        Some(place)
    }
}

fn cells_of(side: &Side) -> Vec<Cell<'_>> {
    if !side.is_tuple {
        return cells_in(&side.schema.shape, Vec::new(), !side.is_optional());
    }
    let mut cells = Vec::new();
    for member in side.members() {
        cells.extend(cells_in(&member.shape, vec![member.name.clone()], member.presence == Presence::Required));
    }
    for cell in &mut cells {
        cell.is_main &= side.members().len() == 1;
    }
    cells
}

fn cells_in(shape: &Shape, path: Vec<String>, is_required: bool) -> Vec<Cell<'_>> {
    let Some(fields) = fields_of(shape) else {
        return Vec::from_iter((!shape.is_null()).then_some(Cell { path, shape, is_required, is_main: true }));
    };
    let main = main_field(fields).map(|field| &field.name);
    let named = fields.iter().filter(|field| field.presence != Presence::Spread);
    let cells = named.map(|field| Cell {
        path: [&path[..], std::slice::from_ref(&field.name)].concat(),
        shape: &field.shape,
        is_required: is_required && field.presence == Presence::Required,
        is_main: main == Some(&field.name),
    });
    cells.collect()
}

/// Shortest first: `text`, `Ticket.text`, `input.text`, `input.Ticket.text`.
fn names_of(cell: &Cell<'_>, side: &Side) -> Vec<String> {
    let bare = match &cell.path[..] {
        [] => return vec![side.keys[0].to_owned()],
        [field] if !side.is_tuple => vec![field.clone(), format!("{}.{field}", side.type_name)],
        [member] => vec![member.clone()],
        [.., field] => vec![field.clone(), cell.path.join(".")],
    };
    let prefixed = side.keys.iter().flat_map(|key| bare.iter().map(move |name| format!("{key}.{name}")));
    bare.iter().cloned().chain(prefixed).collect()
}

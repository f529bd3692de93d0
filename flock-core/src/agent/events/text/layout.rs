//! Says which field of which output a string in a streamed reply is.
//!
//! A reply is an object with a member for each output, named as its type. That member is a list if the output fans out.
//! A sole output may come without the object around it. Within a value, a model may write in the forms of [`Kind`].

use std::fmt::Write;

use super::Field;
use super::strings::Step;
use crate::data::schema::{self, Definition, Kind, Presence, Shape};
use crate::{Contract, ExpectedOutput};

pub(super) struct Layout {
    members: Vec<Member>,
    definitions: Vec<Definition>,
    /// Whether the first string had the object around it. A reply in both forms must not give its text twice.
    is_wrapped: Option<bool>,
}

struct Member {
    output: ExpectedOutput,
    /// The name of the type, as a provider accepts it.
    key: String,
    /// `None` if its schema cannot be read.
    shape: Option<Shape>,
}

impl Layout {
    pub(super) fn of(contract: &Contract) -> Self {
        let (mut members, mut definitions) = (Vec::<Member>::new(), Vec::new());
        for output in contract.outputs() {
            let key = schema::legal_name(output.type_name(), |key| members.iter().any(|member| member.key == key));
            let shape = schema::read(output.type_name(), &output.schema(), &mut definitions).ok();
            members.push(Member { output: output.clone(), key, shape });
        }
        Self { members, definitions, is_wrapped: None }
    }

    /// `None` if the outputs have no text at this place of the reply.
    pub(super) fn field_at(&mut self, path: &[Step]) -> Option<Field> {
        let wrapped = self.wrapped_field_at(path);
        let is_wrapped = wrapped.is_some();
        let field = match &self.members[..] {
            [only] => wrapped.or_else(|| self.field_in(only, path))?,
            _ => wrapped?,
        };
        (*self.is_wrapped.get_or_insert(is_wrapped) == is_wrapped).then_some(field)
    }

    fn wrapped_field_at(&self, path: &[Step]) -> Option<Field> {
        let [Step::Key { key, .. }, rest @ ..] = path else { return None };
        self.field_in(self.members.iter().find(|it| it.key == *key || it.output.type_name() == key)?, rest)
    }

    fn field_in(&self, Member { output, shape, .. }: &Member, path: &[Step]) -> Option<Field> {
        let (item, path) = match path {
            _ if output.count() == (1..=1) && !output.is_for_each() => (0, path),
            // With `fan_out = each`, a model says which input each item is for.
            [Step::Index(_), Step::Key { key, first: Some((label, number)), .. }, rest @ ..]
                if output.is_for_each() && label == "input" && key == "output" =>
            {
                (number.parse::<usize>().ok()?.checked_sub(1)?, rest)
            }
            [Step::Index(item), rest @ ..] => (*item, rest),
            _ => return None,
        };
        let path = self.pointer(shape.as_ref()?, path)?;
        (item < *output.count().end()).then_some(Field { type_name: output.info.name, item, path })
    }

    /// The JSON Pointer, in the type's own JSON, of the string that the model writes at `path`.
    fn pointer(&self, shape: &Shape, mut path: &[Step]) -> Option<String> {
        let mut pointer = String::new();
        let mut shapes = self.alternatives(vec![shape]);
        while let [step, rest @ ..] = path {
            let map_values = Vec::from_iter(shapes.iter().filter_map(|shape| match &shape.kind {
                Kind::Map(entry) => Some(&entry[1].shape),
                _ => None,
            }));
            if let (Step::Index(_), [Step::Key { key, first: Some((label, map_key)), .. }, rest @ ..]) = (step, rest)
                && (&**label, &**key) == ("key", "value")
                && !map_values.is_empty()
            {
                push_key(&mut pointer, map_key);
                (shapes, path) = (self.alternatives(map_values), rest);
                continue;
            }
            let members = Vec::from_iter(shapes.iter().filter_map(|shape| member(shape, step)));
            match step {
                _ if members.first()?.1 == Presence::Spread => {}
                Step::Key { key, .. } => push_key(&mut pointer, key),
                Step::Index(index) => _ = write!(pointer, "/{index}"),
            }
            (shapes, path) = (self.alternatives(members.into_iter().map(|(shape, _)| shape).collect()), rest);
        }
        // Where any value may stand, only the whole string tells whether it is JSON text.
        shapes.iter().any(|shape| matches!(shape.kind, Kind::Scalar("string") | Kind::Choice(_))).then_some(pointer)
    }

    /// All that may stand where one of `shapes` does, each once, without unions and references.
    fn alternatives<'a>(&'a self, mut shapes: Vec<&'a Shape>) -> Vec<&'a Shape> {
        let mut found = Vec::<&Shape>::new();
        while let Some(shape) = shapes.pop() {
            if found.iter().any(|known| std::ptr::eq(*known, shape)) {
                continue;
            }
            found.push(shape);
            match &shape.kind {
                Kind::Union(branches) => shapes.extend(branches),
                Kind::Recursive(position) => shapes.extend(self.definitions.get(*position).map(|it| &it.shape)),
                _ => {}
            }
        }
        found.retain(|shape| !matches!(shape.kind, Kind::Union(_) | Kind::Recursive(_)));
        found
    }
}

/// What stands one step into a value of this shape.
fn member<'a>(shape: &'a Shape, step: &Step) -> Option<(&'a Shape, Presence)> {
    let field = match (&shape.kind, step) {
        (Kind::List(item), Step::Index(_)) => return Some((item, Presence::Required)),
        (Kind::Map(entry), Step::Key { .. }) => &entry[1],
        (Kind::Tuple(fields), Step::Index(index)) => fields.get(*index)?,
        (Kind::Object(fields) | Kind::Tuple(fields), Step::Key { key, .. }) => {
            fields.iter().find(|field| field.name == *key)?
        }
        _ => return None,
    };
    Some((&field.shape, field.presence))
}

/// Adds a key to a JSON Pointer, as RFC 6901 escapes it.
pub(super) fn push_key(pointer: &mut String, key: &str) {
    pointer.push('/');
    pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
}

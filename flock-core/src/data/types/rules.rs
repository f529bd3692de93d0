//! The field rules of `#[flock(..)]`. Each checks a field, and as a `Transform` writes itself into the schema.
#![allow(clippy::missing_errors_doc, clippy::missing_panics_doc, reason = "not public API")]

use std::cmp::Ordering;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use regex::Regex;
use schemars::Schema;
use schemars::transform::Transform;
use serde_json::Value;

use super::fields::{Measured, Numbers, Strings};
use super::number::Number;
use super::validate::{Checked, Violation};

/// `range(min = .., max = ..)`, with both ends included.
#[derive(Debug)]
pub struct Range(pub Option<Number>, pub Option<Number>);

impl Range {
    /// Checks every number in `field`.
    pub fn check<F: Numbers>(&self, field: &F) -> Checked {
        let Self(min, max) = *self;
        field.each(&|number| {
            let satisfies = |bound: Option<Number>, is_allowed: fn(Ordering) -> bool| {
                bound.is_none_or(|bound| number.compare(bound).is_some_and(is_allowed))
            };
            if satisfies(min, Ordering::is_ge) && satisfies(max, Ordering::is_le) {
                return Ok(());
            }
            Err(Violation::new(format_args!("must be {}", describe_bounds(min, max))))
        })
    }
}

impl Transform for Range {
    fn transform(&mut self, schema: &mut Schema) {
        let Self(min, max) = *self;
        for_each_leaf(schema, &mut |leaf| {
            tighten(leaf, "minimum".into(), min.and_then(Number::to_json), Ordering::Greater);
            tighten(leaf, "maximum".into(), max.and_then(Number::to_json), Ordering::Less);
        });
    }
}

/// `length(min = .., max = ..)`, with both ends included.
#[derive(Debug)]
pub struct Length(pub Option<usize>, pub Option<usize>);

impl Length {
    /// Checks the length of `field`.
    pub fn check<F: Measured>(&self, field: &F) -> Checked {
        let Self(min, max) = *self;
        if field.length().is_none_or(|length| (min.unwrap_or(0)..=max.unwrap_or(usize::MAX)).contains(&length)) {
            return Ok(());
        }
        let plural = if max.or(min) == Some(1) { "" } else { "s" };
        Err(Violation::new(format_args!("must have {} {}{plural}", describe_bounds(min, max), F::UNIT)))
    }
}

impl Transform for Length {
    fn transform(&mut self, schema: &mut Schema) {
        let Self(min, max) = *self;
        for (json_type, suffix) in [("string", "Length"), ("array", "Items"), ("object", "Properties")] {
            let applies = match schema.get("type") {
                Some(Value::Array(types)) => types.iter().any(|name| name == json_type),
                Some(name) => name == json_type,
                None => true,
            };
            if applies {
                tighten(schema, format!("min{suffix}"), min.map(Into::into), Ordering::Greater);
                tighten(schema, format!("max{suffix}"), max.map(Into::into), Ordering::Less);
            }
        }
    }
}

/// `pattern = ".."`, which as in JSON Schema may match anywhere in the string.
#[derive(Debug)]
pub struct Pattern {
    source: &'static str,
    regex: OnceLock<Regex>,
}

impl Pattern {
    /// Takes a pattern that the macro has checked.
    pub const fn new(source: &'static str) -> Self {
        Self { source, regex: OnceLock::new() }
    }

    /// Checks every string in `field`.
    pub fn check<F: Strings>(&self, field: &F) -> Checked {
        let regex = self.regex.get_or_init(|| Regex::new(self.source).expect("the macro compiled this pattern"));
        field.each(&|text| {
            if regex.is_match(text) {
                return Ok(());
            }
            Err(Violation::new(format_args!("must match the pattern `{}`", self.source)))
        })
    }
}

impl Transform for Pattern {
    fn transform(&mut self, schema: &mut Schema) {
        for_each_leaf(schema, &mut |leaf| {
            leaf.insert("pattern".into(), self.source.into());
        });
    }
}

/// What a `validate` fn returns.
#[diagnostic::on_unimplemented(
    message = "a `validate` fn must return `Result<(), E>` with an error that prints, and this returns `{Self}`",
    note = "return `Ok(())` for a valid field, and otherwise something like `Err(\"must be even\")`"
)]
pub trait ValidatorResult {
    /// Turns an error into a violation whose rule is the error's text.
    fn into_checked(self) -> Checked;
}

#[diagnostic::do_not_recommend]
impl<E: Display> ValidatorResult for Result<(), E> {
    fn into_checked(self) -> Checked {
        self.map_err(Violation::new)
    }
}

/// Calls a `validate = ..` fn, and turns a panic into a violation.
pub fn custom(call: impl FnOnce() -> Checked) -> Checked {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(Violation::new("its `validate` fn panicked")))
}

/// Prepends the field's `path` to a violation.
#[inline]
pub fn at(path: &str, result: Checked) -> Checked {
    result.map_err(|violation| violation.in_field(path))
}

/// Such as "between 1 and 5" or "at least 1".
pub(crate) fn describe_bounds<N: Display>(min: Option<N>, max: Option<N>) -> String {
    match (min.map(|min| min.to_string()), max.map(|max| max.to_string())) {
        (Some(min), Some(max)) if min == max => format!("exactly {min}"),
        (Some(min), Some(max)) => format!("between {min} and {max}"),
        (Some(min), None) => format!("at least {min}"),
        (None, max) => format!("at most {}", max.unwrap_or_default()),
    }
}

/// Sets a bound, unless the schema already has a tighter one, as that of `u8` has for `max = 1000`. `tighter` is how a
/// tighter bound compares to a looser one.
fn tighten(schema: &mut Schema, keyword: String, bound: Option<serde_json::Number>, tighter: Ordering) {
    let Some(bound) = bound else { return };
    let existing = schema.get(&keyword).and_then(Value::as_f64);
    let is_existing_tighter = existing.is_some() && existing.partial_cmp(&bound.as_f64()) == Some(tighter);
    if !is_existing_tighter {
        schema.insert(keyword, bound.into());
    }
}

/// Visits the schema of the items of a list, however deep, or else `schema` itself.
fn for_each_leaf(schema: &mut Schema, visit: &mut dyn FnMut(&mut Schema)) {
    match schema.get_mut("items").and_then(|items| items.try_into().ok()) {
        Some(items) => for_each_leaf(items, visit),
        None => visit(schema),
    }
}

//! Finds what in a value breaks a field rule or cannot be JSON.
//!
//! [`validate`] serializes the value with a [`Walker`], which reaches into any container. The generated `Serialize` of
//! a type with rules first calls [`enforce`], which does nothing unless this thread is validating.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Serialize, ser};

use super::walker::Walker;

/// A value broke a field rule, or is not of the shape that its type declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValidationError {
    type_name: &'static str,
    path: String,
    rule: String,
}

impl ValidationError {
    pub(crate) fn new(type_name: &'static str, path: String, rule: String) -> Self {
        Self { type_name, path, rule }
    }

    /// The name of the type that was checked.
    pub fn type_name(&self) -> &str {
        self.type_name
    }

    /// The path to the field, such as `items[2].price`. It is empty for the value as a whole.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What the field must be.
    pub fn rule(&self) -> &str {
        &self.rule
    }
}

impl fmt::Display for ValidationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { type_name, path, rule } = self;
        if path.is_empty() {
            write!(f, "invalid {type_name}: {rule}")
        } else {
            write!(f, "invalid {type_name}: `{path}`: {rule}")
        }
    }
}

impl std::error::Error for ValidationError {}

/// The result of checking a rule.
pub(crate) type Checked = Result<(), Violation>;

/// A broken rule. Its path is built from the inside out as the error propagates. It is boxed to keep `Ok` results
/// small.
#[derive(Debug)]
pub struct Violation(Box<ViolationInner>);

#[derive(Debug)]
struct ViolationInner {
    path: String,
    rule: String,
}

impl Violation {
    #[cold]
    pub(crate) fn new(rule: impl fmt::Display) -> Self {
        Self(Box::new(ViolationInner { path: String::new(), rule: rule.to_string() }))
    }

    /// Prepends `field` to the path. An empty name adds nothing.
    #[cold]
    pub(crate) fn in_field(mut self, field: &str) -> Self {
        let inner = &self.0.path;
        let dot = if field.is_empty() || inner.is_empty() || inner.starts_with('[') { "" } else { "." };
        self.0.path = format!("{field}{dot}{inner}");
        self
    }

    /// Prepends `[index]` to the path.
    #[cold]
    pub(crate) fn in_item(self, index: usize) -> Self {
        self.in_field(&format!("[{index}]"))
    }

    pub(crate) fn into_error(self, type_name: &'static str) -> ValidationError {
        ValidationError::new(type_name, self.0.path, self.0.rule)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", self.0.path, self.0.rule)
    }
}

impl std::error::Error for Violation {}

impl ser::Error for Violation {
    /// A `Serialize` impl can give its serializer only text, so this parses the path and the rule that `Display` wrote.
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        match message.strip_prefix('`').and_then(|rest| rest.split_once("`: ")) {
            Some((path, rule)) => Self::new(rule).in_field(path),
            None => Self::new(message),
        }
    }
}

thread_local! {
    /// Whether this thread is serializing a value in order to validate it.
    static IS_VALIDATING: Cell<bool> = const { Cell::new(false) };
}

/// Checks a type's own rules, if it is being serialized in order to validate it.
#[inline]
pub fn enforce<E: ser::Error>(rules: impl FnOnce() -> Checked) -> Result<(), E> {
    // The flag is off while the rules run, because a user's `validate` fn may serialize for its own purposes.
    if !IS_VALIDATING.replace(false) {
        return Ok(());
    }
    let result = rules();
    IS_VALIDATING.set(true);
    result.map_err(E::custom)
}

pub(crate) fn validate<T: Serialize>(type_name: &'static str, value: &T) -> Result<(), ValidationError> {
    let was_validating = IS_VALIDATING.replace(true);
    let result = catch_unwind(AssertUnwindSafe(|| value.serialize(Walker::ROOT)));
    IS_VALIDATING.set(was_validating);
    let result = result.unwrap_or_else(|_| Err(Violation::new("its `Serialize` panicked")));
    result.map_err(|violation| violation.into_error(type_name))
}

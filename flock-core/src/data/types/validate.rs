//! Finds what in a value breaks a field rule or cannot be JSON.
//!
//! [`Walker`] goes through the value's `Serialize`, which reaches into any container. A type with rules has a
//! `Serialize` that starts with [`enforce`], and that does nothing unless a walk is under way on this thread.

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

/// What a rule found.
pub(crate) type Checked = Result<(), Violation>;

/// A broken rule on its way out of a value, gathering its path. It is boxed to keep a passing verdict small.
#[derive(Debug)]
pub struct Violation(Box<MatchOutcome>);

#[derive(Debug)]
struct MatchOutcome {
    path: String,
    rule: String,
}

impl Violation {
    #[cold]
    pub(crate) fn new(rule: impl fmt::Display) -> Self {
        Self(Box::new(MatchOutcome { path: String::new(), rule: rule.to_string() }))
    }

    #[cold]
    pub(crate) fn in_field(mut self, field: &str) -> Self {
        let inner = &self.0.path;
        let dot = if field.is_empty() || inner.is_empty() || inner.starts_with('[') { "" } else { "." };
        self.0.path = format!("{field}{dot}{inner}");
        self
    }

    #[cold]
    pub(crate) fn in_item(self, index: usize) -> Self {
        self.in_field(&format!("[{index}]"))
    }

    pub(crate) fn of(self, type_name: &'static str) -> ValidationError {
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
    /// A `Serialize` impl can hand its serializer only text, so this reads back what `Display` wrote.
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        match message.strip_prefix('`').and_then(|rest| rest.split_once("`: ")) {
            Some((path, rule)) => Self::new(rule).in_field(path),
            None => Self::new(message),
        }
    }
}

thread_local! {
    static WALKING: Cell<bool> = const { Cell::new(false) };
}

/// Checks a type's own rules, if it is being serialized in order to validate it.
#[inline]
pub fn enforce<E: ser::Error>(rules: impl FnOnce() -> Checked) -> Result<(), E> {
    // Off meanwhile, because a `validate` fn may serialize for ends of its own.
    if !WALKING.replace(false) {
        return Ok(());
    }
    let verdict = rules();
    WALKING.set(true);
    verdict.map_err(E::custom)
}

pub(crate) fn validate<T: Serialize>(type_name: &'static str, value: &T) -> Result<(), ValidationError> {
    let outer = WALKING.replace(true);
    let verdict = catch_unwind(AssertUnwindSafe(|| value.serialize(Walker::ROOT)));
    WALKING.set(outer);
    let verdict = verdict.unwrap_or_else(|_| Err(Violation::new("its `Serialize` panicked")));
    verdict.map_err(|violation| violation.of(type_name))
}

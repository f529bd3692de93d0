//! The state of a cascade, in the words of Python Flock's status route.

use flock_core::CascadeState;

/// Python Flock's clients know no `waiting`, and poll until the state is not this one.
pub(crate) const ACTIVE: &str = "active";

/// `None` stands for an unknown cascade, which is a state and not a 404.
pub(crate) fn state_name(state: Option<CascadeState>) -> &'static str {
    match state {
        None => "not_found",
        Some(CascadeState::Cancelled) => "cancelled",
        Some(CascadeState::Failed) => "failed",
        Some(CascadeState::Completed) => "completed",
        Some(_) => ACTIVE,
    }
}

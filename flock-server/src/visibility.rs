//! Reads the parts and the embargo of a stored visibility.

use std::time::SystemTime;

use flock_core::Visibility;

/// The parts of an `All`, or else the visibility itself.
pub(crate) fn parts(visibility: &Visibility) -> &[Visibility] {
    if let Visibility::All(parts) = visibility { parts } else { std::slice::from_ref(visibility) }
}

/// When the embargo ends, if there is one.
pub(crate) fn embargo(visibility: &Visibility) -> Option<SystemTime> {
    parts(visibility).iter().find_map(|part| if let Visibility::NotBefore(end) = part { Some(*end) } else { None })
}

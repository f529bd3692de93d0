//! For Flock's other crates.

mod access;
mod import;
mod operating;

pub use self::access::{Access, Activity, Submission};
pub use self::import::{Foreign, import};
pub use self::operating::Operating;

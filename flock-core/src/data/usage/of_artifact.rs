//! What the work on one artifact has used.

use serde::Serialize;

use super::Usage;

/// The model calls of all the runs that descend from one artifact, from [`Flock::usage_of`](crate::Flock::usage_of).
///
/// A run is *shared* if it took one of these descendants together with other artifacts of the same type, as a batch or
/// an `all(..)` does. So is all that follows from its outputs, except from those that it made with `fan_out = each`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ArtifactUsage {
    pub(crate) own: Usage,
    pub(crate) shared: Usage,
}

impl ArtifactUsage {
    /// What the runs have used that are not shared. A run that pairs different types is each input's own.
    pub fn own(&self) -> Usage {
        self.own
    }

    /// What the shared runs have used, undivided. Each artifact that shares a run has all of it here.
    pub fn shared(&self) -> Usage {
        self.shared
    }

    /// Both together.
    pub fn total(&self) -> Usage {
        [self.own, self.shared].into_iter().sum()
    }
}

//! Reads the key `skills` of a flock, which names the folder of its skills.

use std::path::Path;

use super::cursor::Cursor;
use crate::Skills;

/// A relative path begins at `base`.
#[cfg(feature = "skills")]
pub(super) fn read(cursor: &Cursor<'_>, base: &Path) -> Option<Skills> {
    cursor.ok_or_report(Skills::open(base.join(cursor.name()?)))
}

#[cfg(not(feature = "skills"))]
pub(super) fn read(cursor: &Cursor<'_>, _: &Path) -> Option<Skills> {
    cursor.report_if(cursor.is_set(), "this needs the feature `skills` of flock-agents");
    None
}

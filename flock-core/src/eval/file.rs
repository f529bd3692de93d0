//! Reads and writes the files that evaluation and tuning keep.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::text::printable;
use crate::BoxError;

/// Parses JSON whose `version` must be this one. `kind` says what it should be, such as "a saved report".
pub(super) fn parse_versioned<T: DeserializeOwned>(text: &str, version: u64, kind: &str) -> Result<T, BoxError> {
    // An editor on Windows may have added a byte order mark.
    let json: Json = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    match json["version"].as_u64() {
        Some(own) if own == version => {}
        Some(other) => return Err(format!("it has version {other}, and this Flock reads version {version}").into()),
        None => return Err(format!("it has no `version` that is a whole number, so it is not {kind}").into()),
    }
    Ok(serde_path_to_error::deserialize(json).map_err(|error| printable(&error.to_string()))?)
}

/// A crash leaves the old file or the new one, whole.
pub(super) fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    // A link stays a link, and a file keeps its permissions.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let partial = path.with_added_extension(format!("{:08x}.partial", fastrand::u32(..)));
    let mut file = File::create_new(&partial)?;
    let mut write = || {
        if let Ok(old) = fs::metadata(&path) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&partial, &path)
    };
    write().inspect_err(|_| _ = fs::remove_file(&partial))
}

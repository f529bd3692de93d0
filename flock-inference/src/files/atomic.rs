//! Atomic writes to the model cache, which several processes may share.

use std::fs::{self, File};
use std::path::Path;

use crate::LocalError;

const TEMP_SUFFIX: &str = ".flock-incomplete";

/// Writes a temporary file and renames it, so `path` appears only once `write` has succeeded and its bytes are on disk.
pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<(), LocalError>,
) -> Result<(), LocalError> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(LocalError::io(folder))?;
    remove_abandoned_temp_files(folder);
    // Created like any other file: tempfile's own permissions would hide a shared cache from other users.
    let mut temp_file = tempfile::Builder::new()
        .suffix(TEMP_SUFFIX)
        .make_in(folder, |path| File::create_new(path))
        .map_err(LocalError::io(folder))?;
    // Failing to lock is harmless: on a file system without locks, no file is ever taken for abandoned.
    temp_file.as_file().lock().ok();
    write(temp_file.as_file_mut())?;
    temp_file.as_file().sync_all().map_err(LocalError::io(path))?;
    temp_file.persist(path).map(drop).map_err(|error| LocalError::file(path, error))
}

/// Removes the temporary files, perhaps gigabytes, that killed processes left behind.
fn remove_abandoned_temp_files(folder: &Path) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries.flatten() {
        let path = entry.path();
        if path.to_string_lossy().ends_with(TEMP_SUFFIX) && File::open(&path).is_ok_and(is_abandoned) {
            fs::remove_file(path).ok();
        }
    }
}

/// A live writer locks its file before it writes, so a file with content and no lock has no writer.
fn is_abandoned(file: File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.len() > 0) && file.try_lock().is_ok()
}

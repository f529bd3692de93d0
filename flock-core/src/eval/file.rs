//! Writes a file so that a crash leaves the old one or the new one, whole.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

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

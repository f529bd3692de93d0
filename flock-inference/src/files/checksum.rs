//! Checks a downloaded file against its etag.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::blocking::Cancellation;
use crate::{LocalError, progress};

/// The etag of a file in large-file storage is its SHA-256. That of a small file is a shorter Git object name.
pub(super) fn is_sha256(etag: &str) -> bool {
    etag.len() == 64 && etag.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads the file back from disk, so that the bytes of earlier runs count too.
pub(super) fn sha256(path: &Path, label: &str, cancellation: &Cancellation) -> Result<String, LocalError> {
    let mut file = File::open(path).map_err(LocalError::io(path))?;
    let bar = progress::bytes(format!("checking {label}"), file.metadata().map_err(LocalError::io(path))?.len());
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 20];
    while let count @ 1.. = file.read(&mut buffer).map_err(LocalError::io(path))? {
        cancellation.check()?;
        hasher.update(&buffer[..count]);
        bar.inc(count as u64);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

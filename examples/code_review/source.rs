//! Reads the files to review.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::workflow::SourceFile;

/// About 100,000 tokens, which is near what most hosted models can read.
pub(crate) const MAX_BYTES: usize = 400_000;

const SAMPLE: &str = r#"def add(a, b):
    return a - b


def find_user(db, name):
    return db.execute("SELECT * FROM users WHERE name = '" + name + "'")
"#;

pub(crate) fn sample() -> SourceFile {
    SourceFile { extension: Some("py".to_owned()), code: SAMPLE.to_owned() }
}

pub(crate) fn read(path: &Path) -> Result<SourceFile, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read it: {error}"))? > MAX_BYTES {
        return Err(format!("the file is larger than {MAX_BYTES} bytes; split it up"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err("the file is binary, or not UTF-8; save source code as UTF-8".to_owned());
    }
    if text.trim().is_empty() {
        return Err("the file is empty".to_owned());
    }
    let extension = path.extension().map(|extension| extension.to_string_lossy().into_owned());
    Ok(SourceFile { extension, code: text.replace("\r\n", "\n").replace('\r', "\n") })
}

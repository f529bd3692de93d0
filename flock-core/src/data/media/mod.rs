//! Files as fields of an artifact, and what their types share: a `data:` URL in JSON, and a placeholder in a prompt.

mod document;
mod image;

use std::cell::RefCell;
use std::io::Read;
use std::path::Path;
use std::thread::LocalKey;

use base64::Engine as _;
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serializer};

pub use self::document::Document;
pub use self::image::Image;
use crate::{AnyArtifact, BoxError, Error, Result};

/// In Base64 this stays within the 32 MB of a request to Anthropic.
const MAX_BYTES: usize = 20 << 20;

/// While one is `Some`, a file of its type adds itself there and serializes as a placeholder. This finds files by type
/// in any container, and leaves alone a string that only looks like one.
type Extracted<T> = LocalKey<RefCell<Option<Vec<T>>>>;

thread_local! {
    static IMAGES: RefCell<Option<Vec<Image>>> = const { RefCell::new(None) };
    static DOCUMENTS: RefCell<Option<Vec<Document>>> = const { RefCell::new(None) };
}

impl AnyArtifact {
    /// The value as JSON, with a placeholder such as `[image 1]` for each [`Image`]. The images are appended to
    /// `images`, and a placeholder's number is the position there, from 1.
    ///
    /// # Errors
    ///
    /// Those of [`to_json`](Self::to_json).
    pub fn to_json_with_images(&self, images: &mut Vec<Image>) -> Result<serde_json::Value> {
        extracting(&IMAGES, images, || self.to_json())
    }

    /// Like [`to_json_with_images`](Self::to_json_with_images), and with a placeholder such as `[document 1]` for each
    /// [`Document`] too.
    ///
    /// # Errors
    ///
    /// Those of [`to_json`](Self::to_json).
    pub fn to_json_with_files(
        &self,
        images: &mut Vec<Image>,
        documents: &mut Vec<Document>,
    ) -> Result<serde_json::Value> {
        extracting(&DOCUMENTS, documents, || self.to_json_with_images(images))
    }
}

fn extracting<T, R>(extracted: &'static Extracted<T>, files: &mut Vec<T>, work: impl FnOnce() -> R) -> R {
    struct ReturnOnDrop<'a, T: 'static>(&'static Extracted<T>, &'a mut Vec<T>);

    impl<T> Drop for ReturnOnDrop<'_, T> {
        fn drop(&mut self) {
            *self.1 = self.0.take().unwrap_or_default();
        }
    }

    extracted.set(Some(std::mem::take(files)));
    let _guard = ReturnOnDrop(extracted, files);
    work()
}

/// Adds the file to those that are being extracted, if any are, and gives its number.
fn extract<T: Clone>(extracted: &'static Extracted<T>, file: &T) -> Option<usize> {
    extracted.with_borrow_mut(|files| {
        let files = files.as_mut()?;
        files.push(file.clone());
        Some(files.len())
    })
}

fn check_size(what: &str, bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_BYTES { Err(Error::TooLarge { what: what.to_owned(), max_bytes: MAX_BYTES }) } else { Ok(()) }
}

fn open<T>(path: &Path, from_bytes: fn(Vec<u8>) -> Result<T>) -> Result<T> {
    let read = || -> Result<T, BoxError> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(from_bytes(bytes)?)
    };
    read().map_err(|source| Error::File { action: "use", path: path.to_owned(), source })
}

fn write_data_url<S: Serializer>(media_type: &str, bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("data:{media_type};base64,{}", Base64Display::new(bytes, &STANDARD)))
}

/// `expected` is the error for any other string.
fn read_data_url<'de, D: Deserializer<'de>>(deserializer: D, expected: &str) -> Result<Vec<u8>, D::Error> {
    let url = String::deserialize(deserializer)?;
    let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (_, data) = data.ok_or_else(|| D::Error::custom(expected))?;
    STANDARD.decode(data).map_err(D::Error::custom)
}

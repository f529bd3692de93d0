//! A PDF file as a field of an artifact.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{DOCUMENTS, check_size, extract, open, read_data_url, write_data_url};
use crate::{Error, Result};

const MEDIA_TYPE: &str = "application/pdf";
const HEADER: &[u8] = b"%PDF-";
/// Mail and web servers put a few bytes before the header, and readers of PDF look this far for it.
const HEADER_WITHIN: usize = 1024;

/// A PDF file of at most 20 MB, which a model that reads documents gets as it is. In JSON it is a `data:` URL. Cloning
/// it is cheap.
#[derive(Clone, PartialEq, Eq)]
pub struct Document {
    bytes: Arc<[u8]>,
}

impl Document {
    /// Takes the contents of a PDF file.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] above 20 MB, and [`Error::InvalidArgument`] if the bytes do not begin as a PDF file does.
    pub fn from_bytes(bytes: impl Into<Arc<[u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        check_size("a document", &bytes)?;
        if !bytes.windows(HEADER.len()).take(HEADER_WITHIN).any(|window| window == HEADER) {
            return Err(Error::InvalidArgument("this is not a PDF file".to_owned()));
        }
        Ok(Self { bytes })
    }

    /// Reads a PDF file. This blocks the thread.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be read, or if [`from_bytes`](Self::from_bytes) refuses its contents.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        open(path.as_ref(), Self::from_bytes)
    }

    /// `application/pdf`.
    pub fn media_type(&self) -> &str {
        MEDIA_TYPE
    }

    /// The contents of the file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The contents in Base64.
    pub fn to_base64(&self) -> String {
        STANDARD.encode(&self.bytes)
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match extract(&DOCUMENTS, self) {
            Some(number) => serializer.collect_str(&format_args!("[document {number}]")),
            None => write_data_url(MEDIA_TYPE, &self.bytes, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = read_data_url(deserializer, "a document is a URL such as `data:application/pdf;base64,..`")?;
        Self::from_bytes(bytes).map_err(D::Error::custom)
    }
}

impl JsonSchema for Document {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Document".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({ "type": "string", "format": "data-url", "contentMediaType": MEDIA_TYPE })
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({MEDIA_TYPE}, {} bytes)", self.bytes.len())
    }
}

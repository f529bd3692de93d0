//! A picture as a field of an artifact.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{IMAGES, check_size, extract, open, read_data_url, write_data_url};
use crate::{Error, Result};

const MEDIA_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// A PNG, JPEG, GIF or WebP picture of at most 20 MB, which a vision model gets as an image. In JSON it is a `data:`
/// URL. Cloning it is cheap.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    media_type: &'static str,
    bytes: Arc<[u8]>,
}

impl Image {
    /// Takes the contents of an image file.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] above 20 MB, and [`Error::InvalidArgument`] if the bytes are not those of a PNG, JPEG, GIF
    /// or WebP file.
    pub fn from_bytes(bytes: impl Into<Arc<[u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        check_size("an image", &bytes)?;
        match infer::get(&bytes).map(|kind| kind.mime_type()).filter(|found| MEDIA_TYPES.contains(found)) {
            Some(media_type) => Ok(Self { media_type, bytes }),
            None => Err(Error::InvalidArgument("this is not a PNG, JPEG, GIF or WebP image".to_owned())),
        }
    }

    /// Reads an image file. This blocks the thread.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be read, or if [`from_bytes`](Self::from_bytes) refuses its contents.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        open(path.as_ref(), Self::from_bytes)
    }

    /// Such as `image/png`.
    pub fn media_type(&self) -> &str {
        self.media_type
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

impl Serialize for Image {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match extract(&IMAGES, self) {
            Some(number) => serializer.collect_str(&format_args!("[image {number}]")),
            None => write_data_url(self.media_type, &self.bytes, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Image {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = read_data_url(deserializer, "an image is a URL such as `data:image/png;base64,..`")?;
        Self::from_bytes(bytes).map_err(D::Error::custom)
    }
}

impl JsonSchema for Image {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Image".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({ "type": "string", "format": "data-url", "contentMediaType": "image/*" })
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({}, {} bytes)", self.media_type, self.bytes.len())
    }
}

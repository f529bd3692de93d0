//! A picture as a field of an artifact.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base64::Engine as _;
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{AnyArtifact, BoxError, Error, Result};

const MAX_BYTES: usize = 20 << 20;
const MEDIA_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

thread_local! {
    /// Set while `to_json_with_images` runs. An `Image` then adds itself here and serializes as a placeholder. This
    /// finds images by type in any container, and leaves alone a string that only looks like one.
    static EXTRACTED_IMAGES: RefCell<Option<Vec<Image>>> = const { RefCell::new(None) };
}

/// A PNG, JPEG, GIF or WebP picture of at most 20 MB, which a vision model gets as an image. In JSON it is a `data:`
/// URL. Cloning it is cheap.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    media_type: &'static str,
    bytes: Arc<[u8]>,
}

impl Image {
    /// Takes the contents of an image file.
    pub fn from_bytes(bytes: impl Into<Arc<[u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        if bytes.len() > MAX_BYTES {
            return Err(Error::TooLarge { what: "an image".to_owned(), max_bytes: MAX_BYTES });
        }
        match infer::get(&bytes).map(|kind| kind.mime_type()).filter(|found| MEDIA_TYPES.contains(found)) {
            Some(media_type) => Ok(Self { media_type, bytes }),
            None => Err(Error::InvalidArgument("this is not a PNG, JPEG, GIF or WebP image".to_owned())),
        }
    }

    /// Reads an image file. This blocks the thread.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        use std::io::Read;
        let read = || -> Result<Self, BoxError> {
            let mut bytes = Vec::new();
            std::fs::File::open(&path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Ok(Self::from_bytes(bytes)?)
        };
        read().map_err(|source| Error::File { action: "use", path: path.as_ref().to_owned(), source })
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

impl AnyArtifact {
    /// The value as JSON, with a placeholder such as `[image 1]` for each [`Image`]. The images are appended to
    /// `images`, and a placeholder's number is the position there, from 1.
    pub fn to_json_with_images(&self, images: &mut Vec<Image>) -> Result<serde_json::Value> {
        struct ReturnImagesOnDrop<'a>(&'a mut Vec<Image>);

        impl Drop for ReturnImagesOnDrop<'_> {
            fn drop(&mut self) {
                *self.0 = EXTRACTED_IMAGES.take().unwrap_or_default();
            }
        }

        EXTRACTED_IMAGES.set(Some(std::mem::take(images)));
        let _guard = ReturnImagesOnDrop(images);
        self.to_json()
    }
}

impl Serialize for Image {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let position = EXTRACTED_IMAGES.with_borrow_mut(|extracted| {
            let images = extracted.as_mut()?;
            images.push(self.clone());
            Some(images.len())
        });
        match position {
            Some(position) => serializer.collect_str(&format_args!("[image {position}]")),
            None => {
                let data = Base64Display::new(&self.bytes, &STANDARD);
                serializer.collect_str(&format_args!("data:{};base64,{data}", self.media_type))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Image {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::Error as _;
        let url = String::deserialize(deserializer)?;
        let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let (_, data) = data.ok_or_else(|| D::Error::custom("an image is a URL such as `data:image/png;base64,..`"))?;
        let bytes = STANDARD.decode(data).map_err(D::Error::custom)?;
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

//! Makes small copies of images, and keeps the latest.

use std::io::Cursor;
use std::num::NonZeroUsize;

use axum::body::Bytes;
use flock_core::{AnyArtifact, BoxError, Image};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::previews::{CacheKey, cache_key};

/// The longer side, in pixels.
const SIZE: u32 = 256;
const MAX_KEPT: NonZeroUsize = NonZeroUsize::new(500).unwrap();
/// A small file can describe a huge picture. This is a photo of 85 megapixels.
const MAX_DECODED_BYTES: u64 = 256 << 20;

/// Only one picture is decoded at a time, which bounds the memory and leaves the other cores to the flock.
static DECODING: Semaphore = Semaphore::const_new(1);

#[derive(Clone)]
pub(crate) struct Thumbnail {
    pub(crate) media_type: &'static str,
    pub(crate) bytes: Bytes,
}

pub(crate) struct Thumbnails(Mutex<LruCache<CacheKey, Thumbnail>>);

impl Default for Thumbnails {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_KEPT)))
    }
}

impl Thumbnails {
    /// The artifact need not have its value.
    pub(crate) fn kept(&self, artifact: &AnyArtifact) -> Option<Thumbnail> {
        self.0.lock().get(&cache_key(artifact)).cloned()
    }

    /// Of the artifact's first image. `None` if it has none.
    pub(crate) async fn make(&self, artifact: &AnyArtifact) -> Result<Option<Thumbnail>, BoxError> {
        let mut images = Vec::new();
        artifact.to_json_with_files(&mut images, &mut Vec::new())?;
        let Some(first) = images.into_iter().next() else { return Ok(None) };
        let turn = DECODING.acquire().await?;
        let thumbnail = tokio::task::spawn_blocking(move || (shrink(&first), drop(turn)).0).await??;
        self.0.lock().put(cache_key(artifact), thumbnail.clone());
        Ok(Some(thumbnail))
    }
}

fn shrink(image: &Image) -> ImageResult<Thumbnail> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::new(Cursor::new(image.bytes())).with_guessed_format()?;
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    // Phones store a photo as the sensor has read it, and say how to turn it.
    let orientation = decoder.orientation()?;
    let whole = DynamicImage::from_decoder(decoder)?;
    let mut small = whole.thumbnail(SIZE.min(whole.width()), SIZE.min(whole.height()));
    small.apply_orientation(orientation);

    let (format, small) = match small.color().has_alpha() {
        true => (ImageFormat::Png, DynamicImage::from(small.into_rgba8())),
        false => (ImageFormat::Jpeg, DynamicImage::from(small.into_rgb8())),
    };
    let mut bytes = Cursor::new(Vec::new());
    small.write_to(&mut bytes, format)?;
    Ok(Thumbnail { media_type: format.to_mime_type(), bytes: bytes.into_inner().into() })
}

//! Batches the texts of all callers for the embedder, and caches the vectors.
//!
//! There is no background task. Callers queue their texts, and whichever caller holds the embedder's lock embeds the
//! front of the queue for everybody.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use lru::LruCache;
use parking_lot::{Mutex, MutexGuard};
use uuid::Uuid;

use super::{DynEmbedder, Embedder};
use crate::base::causes::{panic_message, with_causes};
use crate::base::unwind::catch_panics;

const MAX_BATCH_TEXTS: usize = 64;
const CACHED_TEXTS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();
/// The limit for one batch. It is long because the first call may download a model.
const TIMEOUT: Duration = Duration::from_secs(600);

/// An embedding of unit length. It is empty for an empty text or a zero vector, and is then similar to nothing.
#[derive(Clone, Default)]
pub(crate) struct Vector(Arc<[f32]>);

/// The message that says why a text could not be embedded.
pub(crate) type EmbedError = Arc<str>;

impl Vector {
    fn new(numbers: &[f32]) -> Self {
        let length = numbers.iter().map(|number| f64::from(*number).powi(2)).sum::<f64>().sqrt();
        if length > 0.0 {
            Self(numbers.iter().map(|number| (f64::from(*number) / length) as f32).collect())
        } else {
            Self::default()
        }
    }

    /// The cosine similarity, rounded to six decimal places so that equal texts reach a threshold of 1.
    pub(crate) fn similarity(&self, other: &Self) -> f32 {
        let product = self.0.iter().zip(&*other.0).fold(0.0, |sum, (a, b)| sum + f64::from(*a) * f64::from(*b));
        ((product * 1e6).round() / 1e6) as f32
    }
}

/// One caller's request to embed one text.
struct EmbedJob {
    text: String,
    /// A hash of `text`.
    digest: Uuid,
    outcome: OnceLock<Result<Vector, EmbedError>>,
}

impl EmbedJob {
    fn new(text: String) -> Self {
        let outcome = if text.is_empty() { Ok(Vector::default()).into() } else { OnceLock::new() };
        Self { digest: Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()), text, outcome }
    }

    fn is_finished(&self) -> bool {
        self.outcome.get().is_some()
    }
}

struct QueueAndCache {
    /// The callers own the jobs, so those of a cancelled caller vanish from the queue.
    queue: VecDeque<Weak<EmbedJob>>,
    /// Vectors by the digest of their text.
    cache: LruCache<Uuid, Vector>,
}

impl QueueAndCache {
    fn finish_from_cache(&mut self, job: &EmbedJob) {
        if let Some(vector) = self.cache.get(&job.digest) {
            _ = job.outcome.set(Ok(vector.clone()));
        }
    }

    fn finish(&mut self, job: &EmbedJob, outcome: Result<Vector, EmbedError>) {
        if let Ok(vector) = &outcome {
            self.cache.put(job.digest, vector.clone());
        }
        _ = job.outcome.set(outcome);
    }

    /// The first unfinished jobs, grouped by text. They stay queued, in case the caller that embeds them is cancelled.
    fn next_batch(&mut self) -> Vec<Vec<Arc<EmbedJob>>> {
        let is_obsolete = |job: &mut Weak<EmbedJob>| job.upgrade().is_none_or(|job| job.is_finished());
        while self.queue.pop_front_if(is_obsolete).is_some() {}
        let mut batch = Vec::<Vec<Arc<EmbedJob>>>::new();
        for position in 0..self.queue.len() {
            let Some(job) = self.queue[position].upgrade() else { continue };
            self.finish_from_cache(&job);
            if job.is_finished() {
                continue;
            }
            match batch.iter().position(|same_text| same_text[0].digest == job.digest) {
                Some(group) => batch[group].push(job),
                None if batch.len() == MAX_BATCH_TEXTS => break,
                None => batch.push(vec![job]),
            }
        }
        batch
    }
}

/// A flock's embedder, with its queue and cache.
pub(crate) struct Embeddings {
    embedder: Box<dyn DynEmbedder>,
    state: Mutex<QueueAndCache>,
    /// Held while the embedder is called, so that there is one call at a time.
    embedder_lock: tokio::sync::Mutex<()>,
    /// The length of the first vector, which all later ones must have.
    dimensions: OnceLock<usize>,
}

impl Embeddings {
    pub(crate) fn new(embedder: impl Embedder) -> Self {
        let state = Mutex::new(QueueAndCache { queue: VecDeque::new(), cache: LruCache::new(CACHED_TEXTS) });
        Self {
            embedder: Box::new(embedder),
            state,
            embedder_lock: tokio::sync::Mutex::new(()),
            dimensions: OnceLock::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, QueueAndCache> {
        self.state.lock()
    }

    /// Embeds `texts`, and returns one result for each, in the same order.
    pub(crate) async fn embed(&self, texts: Vec<String>) -> Vec<Result<Vector, EmbedError>> {
        let jobs: Vec<_> = texts.into_iter().map(|text| Arc::new(EmbedJob::new(text))).collect();
        for job in &jobs {
            let mut state = self.state();
            state.finish_from_cache(job);
            if !job.is_finished() {
                state.queue.push_back(Arc::downgrade(job));
            }
        }
        for job in &jobs {
            while !job.is_finished() {
                let _guard = self.embedder_lock.lock().await;
                // The previous holder of the lock may have finished the job.
                if !job.is_finished() {
                    self.embed_next_batch().await;
                }
            }
        }
        jobs.iter().filter_map(|job| job.outcome.get().cloned()).collect()
    }

    async fn embed_next_batch(&self) {
        let batch = self.state().next_batch();
        if !batch.is_empty() && tokio::time::timeout(TIMEOUT, self.embed_batch(&batch)).await.is_err() {
            for same_text in &batch {
                self.finish_all(same_text, Err("the embedder gave no answer in ten minutes".into()));
            }
        }
    }

    async fn embed_batch(&self, batch: &[Vec<Arc<EmbedJob>>]) {
        match self.call(batch).await {
            Ok(vectors) => {
                for (same_text, vector) in batch.iter().zip(vectors) {
                    self.finish_all(same_text, Ok(vector));
                }
            }
            Err(error) if batch.len() == 1 => self.finish_all(&batch[0], Err(error)),
            // Retry each text alone: one bad text must not fail the others, nor be quoted in their errors.
            Err(_) => {
                for batch_of_one in batch.chunks(1) {
                    let outcome = self.call(batch_of_one).await.map(|mut vectors| vectors.swap_remove(0));
                    self.finish_all(&batch_of_one[0], outcome);
                }
            }
        }
    }

    fn finish_all(&self, same_text: &[Arc<EmbedJob>], outcome: Result<Vector, EmbedError>) {
        for job in same_text {
            self.state().finish(job, outcome.clone());
        }
    }

    /// Calls the embedder once, and checks that it returned one valid vector for each text.
    async fn call(&self, batch: &[Vec<Arc<EmbedJob>>]) -> Result<Vec<Vector>, EmbedError> {
        let texts = batch.iter().map(|same_text| same_text[0].text.clone()).collect();
        let vectors = match catch_panics(async { self.embedder.embed(texts).await }).await {
            Ok(Ok(vectors)) => vectors,
            Ok(Err(error)) => return Err(format!("the embedder failed: {}", with_causes(&*error)).into()),
            Err(panic) => return Err(format!("the embedder panicked: {}", panic_message(&*panic)).into()),
        };
        if vectors.len() != batch.len() {
            return Err(format!("the embedder gave {} vectors for {} texts", vectors.len(), batch.len()).into());
        }
        let checked = |numbers: &Vec<f32>| {
            if numbers.is_empty() || !numbers.iter().all(|number| number.is_finite()) {
                return Err("the embedder gave a vector that is empty or not finite".into());
            }
            match (numbers.len(), *self.dimensions.get_or_init(|| numbers.len())) {
                (length, first) if length == first => Ok(Vector::new(numbers)),
                (length, first) => {
                    Err(format!("the embedder gave a vector of {length} numbers after one of {first}").into())
                }
            }
        };
        vectors.iter().map(checked).collect()
    }
}

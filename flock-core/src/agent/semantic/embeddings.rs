//! Gathers the texts of all callers into batches, and embeds each text once.
//!
//! There is no task. Callers queue their texts and take turns, and whoever has the turn serves the front of the queue.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use lru::LruCache;
use parking_lot::{Mutex, MutexGuard};
use uuid::Uuid;

use super::{DynEmbedder, Embedder};
use crate::base::causes::{panic_message, with_causes};

const BATCH: usize = 64;
const CACHED_TEXTS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();
/// The first call may download a model.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Of length 1, or empty for a text that has no direction.
#[derive(Clone, Default)]
pub(crate) struct Vector(Arc<[f32]>);

/// Why there is no vector.
pub(crate) type Failed = Arc<str>;

impl Vector {
    fn new(numbers: &[f32]) -> Self {
        let length = numbers.iter().map(|it| f64::from(*it).powi(2)).sum::<f64>().sqrt();
        Self(numbers.iter().filter(|_| length > 0.0).map(|it| (f64::from(*it) / length) as f32).collect())
    }

    /// The cosine, to six places, so that equal texts reach a threshold of 1.
    pub(crate) fn similarity(&self, other: &Self) -> f32 {
        let product = self.0.iter().zip(&*other.0).fold(0.0, |sum, (a, b)| sum + f64::from(*a) * f64::from(*b));
        ((product * 1e6).round() / 1e6) as f32
    }
}

struct Job {
    text: String,
    digest: Uuid,
    outcome: OnceLock<Result<Vector, Failed>>,
}

struct Shared {
    /// A caller that gives up takes its jobs with it.
    queue: VecDeque<Weak<Job>>,
    /// By the digest of their text.
    cache: LruCache<Uuid, Vector>,
}

impl Shared {
    fn recall(&mut self, job: &Job) {
        if let Some(vector) = self.cache.get(&job.digest) {
            _ = job.outcome.set(Ok(vector.clone()));
        }
    }

    fn finish(&mut self, job: &Job, outcome: Result<Vector, Failed>) {
        if let Ok(vector) = &outcome {
            self.cache.put(job.digest, vector.clone());
        }
        _ = job.outcome.set(outcome);
    }

    /// The jobs stay queued, in case the caller that has the turn gives up. Those of one text stand together.
    fn next_batch(&mut self) -> Vec<Vec<Arc<Job>>> {
        while self.queue.pop_front_if(|job| job.upgrade().is_none_or(|job| job.outcome.get().is_some())).is_some() {}
        let mut batch = Vec::<Vec<Arc<Job>>>::new();
        for position in 0..self.queue.len() {
            let Some(job) = self.queue[position].upgrade() else { continue };
            self.recall(&job);
            match batch.iter().position(|twins| twins[0].digest == job.digest) {
                _ if job.outcome.get().is_some() => {}
                Some(twins) => batch[twins].push(job),
                None if batch.len() == BATCH => break,
                None => batch.push(vec![job]),
            }
        }
        batch
    }
}

pub(crate) struct Embeddings {
    embedder: Box<dyn DynEmbedder>,
    shared: Mutex<Shared>,
    turn: tokio::sync::Mutex<()>,
    dimensions: OnceLock<usize>,
}

impl Embeddings {
    pub(crate) fn new(embedder: impl Embedder) -> Self {
        let shared = Mutex::new(Shared { queue: VecDeque::new(), cache: LruCache::new(CACHED_TEXTS) });
        Self { embedder: Box::new(embedder), shared, turn: tokio::sync::Mutex::new(()), dimensions: OnceLock::new() }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock()
    }

    /// In the order of the texts.
    pub(crate) async fn of(&self, texts: Vec<String>) -> Vec<Result<Vector, Failed>> {
        let job = |text: String| {
            let outcome = if text.is_empty() { Ok(Vector::default()).into() } else { OnceLock::new() };
            Arc::new(Job { digest: Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()), text, outcome })
        };
        let jobs: Vec<_> = texts.into_iter().map(job).collect();
        for job in &jobs {
            let mut shared = self.shared();
            shared.recall(job);
            shared.queue.extend(job.outcome.get().is_none().then(|| Arc::downgrade(job)));
        }
        for job in &jobs {
            while job.outcome.get().is_none() {
                let _turn = self.turn.lock().await;
                if job.outcome.get().is_none() {
                    self.serve().await;
                }
            }
        }
        jobs.iter().filter_map(|job| job.outcome.get().cloned()).collect()
    }

    async fn serve(&self) {
        let batch = self.shared().next_batch();
        let finish = |twins: &[Arc<Job>], outcome: Result<Vector, Failed>| {
            twins.iter().for_each(|job| self.shared().finish(job, outcome.clone()));
        };
        let work = async {
            match self.call(&batch).await {
                Ok(vectors) => batch.iter().zip(vectors).for_each(|(twins, vector)| finish(twins, Ok(vector))),
                Err(failed) if batch.len() == 1 => finish(&batch[0], Err(failed)),
                // One text must not fail the others, nor may their errors quote it.
                Err(_) => {
                    for twins in batch.chunks(1) {
                        finish(&twins[0], self.call(twins).await.map(|mut vectors| vectors.swap_remove(0)));
                    }
                }
            }
        };
        if !batch.is_empty() && tokio::time::timeout(TIMEOUT, work).await.is_err() {
            batch.iter().for_each(|twins| finish(twins, Err("the embedder gave no answer in ten minutes".into())));
        }
    }

    async fn call(&self, batch: &[Vec<Arc<Job>>]) -> Result<Vec<Vector>, Failed> {
        let texts = batch.iter().map(|twins| twins[0].text.clone()).collect();
        let vectors = match AssertUnwindSafe(async { self.embedder.embed(texts).await }).catch_unwind().await {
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
                (now, first) if now == first => Ok(Vector::new(numbers)),
                (now, first) => Err(format!("the embedder gave a vector of {now} numbers after one of {first}").into()),
            }
        };
        vectors.iter().map(checked).collect()
    }
}

//! Follows a flock at work: outputs go to standard output, and failures and progress to standard error.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flock_core::store::{Query, RunRecord};
use flock_core::unstable::Access;
use flock_core::{AnyArtifact, CorrelationId, Flock, FlockComponent};
use lru::LruCache;
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::terminal::tell;

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

#[derive(Clone)]
pub(crate) struct Monitor(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) records: AtomicUsize,
    pub(crate) bad_records: AtomicUsize,
    pub(crate) known_records: AtomicUsize,
    runs: AtomicUsize,
    failures: AtomicUsize,
    outputs: AtomicUsize,
    since: Instant,
    output_types: std::sync::OnceLock<Vec<&'static str>>,
    /// The line that began each recent cascade.
    lines: Mutex<LruCache<CorrelationId, Option<usize>>>,
    /// `None` is the end.
    stdout: mpsc::Sender<Option<String>>,
}

/// The id of a record's artifact tells its line, also to a later process.
pub(crate) fn record_id(line: usize, digest: impl std::fmt::Display) -> String {
    format!("line-{line}-{digest}")
}

fn line_in(artifact: &AnyArtifact) -> Option<usize> {
    artifact.id().to_string().strip_prefix("line-")?.split_once('-')?.0.parse().ok()
}

impl Monitor {
    /// With the end of the thread that writes, which comes early if it cannot.
    pub(crate) fn start() -> (Self, oneshot::Receiver<io::Result<()>>) {
        let ((stdout, lines), (end, ended)) = (mpsc::channel(1024), oneshot::channel());
        std::thread::spawn(move || end.send(write(lines)));
        let (records, bad_records, known_records, runs, failures, outputs, output_types) = Default::default();
        let (since, lines) = (Instant::now(), Mutex::new(LruCache::new(REMEMBERED)));
        let shared =
            Shared { records, bad_records, known_records, runs, failures, outputs, since, output_types, lines, stdout };
        (Self(Arc::new(shared)), ended)
    }

    pub(crate) async fn close(&self) {
        _ = self.0.stdout.send(None).await;
    }

    fn lines(&self) -> MutexGuard<'_, LruCache<CorrelationId, Option<usize>>> {
        self.0.lines.lock()
    }

    async fn line_of(&self, flock: &Flock, cascade: &CorrelationId) -> Option<usize> {
        if let Some(known) = self.lines().get(cascade) {
            return *known;
        }
        let line = flock.query(Query::new().correlation_id(cascade).limit(1)).await.ok()?.first().and_then(line_in);
        self.lines().put(cascade.clone(), line);
        line
    }

    /// Tells of a problem in a cascade, with what finds it in the input and in the store.
    pub(crate) async fn complain(&self, flock: &Flock, cascade: &CorrelationId, problem: String) {
        let line = self.line_of(flock, cascade).await.map(|line| format!("line {line}: ")).unwrap_or_default();
        tell(format_args!("{line}{problem} (cascade {cascade})"));
    }

    pub(crate) async fn note_failure(&self, flock: &Flock, failure: &flock_core::Failure) {
        self.0.failures.fetch_add(1, Relaxed);
        self.complain(flock, failure.correlation_id(), failure.to_string()).await;
    }

    pub(crate) fn has_problems(&self) -> bool {
        self.0.bad_records.load(Relaxed) + self.0.failures.load(Relaxed) > 0
    }

    pub(crate) fn figures(&self, flock: &Flock) -> String {
        let Shared { records, bad_records, known_records, runs, failures, outputs, since, .. } = &*self.0;
        let counts = [
            (records, "records"),
            (known_records, "of them done before"),
            (bad_records, "refused"),
            (runs, "runs"),
            (failures, "failed"),
        ];
        let counts = counts.iter().map(|(count, name)| (name, count.load(Relaxed))).filter(|(_, count)| *count > 0);
        let counts = String::from_iter(counts.map(|(name, count)| format!("{name} {count}, ")));
        let usage = if flock.usage().calls() > 0 { format!("; {}", flock.usage()) } else { String::new() };
        format!("{counts}outputs {} in {:.1} s{usage}", outputs.load(Relaxed), since.elapsed().as_secs_f64())
    }

    /// Never ends. A log gets a line now and then, and a terminal has one that changes.
    pub(crate) async fn show_progress(&self, flock: &Flock) {
        let is_terminal = io::stderr().is_terminal();
        loop {
            tokio::time::sleep(Duration::from_millis(if is_terminal { 250 } else { 10_000 })).await;
            // Outputs on the same screen would be written into that line.
            if is_terminal && !io::stdout().is_terminal() {
                _ = write!(io::stderr(), "\r\x1b[K\x1b[?7l{}\x1b[?7h", self.figures(flock));
            } else if !is_terminal || self.0.since.elapsed().as_millis() % 10_000 < 250 {
                tell(self.figures(flock));
            }
        }
    }
}

impl FlockComponent for Monitor {
    async fn artifact_published(&self, flock: &Flock, artifact: &AnyArtifact) {
        let cascade = artifact.correlation_id();
        if artifact.produced_by() == "external" {
            self.lines().get_or_insert(cascade.clone(), || line_in(artifact));
            return;
        }
        let types = self.0.output_types.get_or_init(|| crate::describe::outputs(&Access::unrestricted(flock.clone())));
        if !types.contains(&artifact.type_name()) {
            return;
        }
        let (line, payload) = (self.line_of(flock, cascade).await, artifact.to_json().unwrap_or_default());
        let (kind, id) = (artifact.type_name(), artifact.id());
        let output = json!({ "type": kind, "payload": payload, "line": line, "id": id, "correlation_id": cascade });
        self.0.outputs.fetch_add(1, Relaxed);
        _ = self.0.stdout.send(Some(format!("{output}\n"))).await;
    }

    async fn run_finished(&self, flock: &Flock, run: &RunRecord) {
        self.0.runs.fetch_add(1, Relaxed);
        if let Some(failure) = run.failure() {
            self.note_failure(flock, failure).await;
        }
    }
}

fn write(mut lines: mpsc::Receiver<Option<String>>) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout());
    while let Some(Some(line)) = lines.blocking_recv() {
        stdout.write_all(line.as_bytes())?;
        if lines.is_empty() {
            stdout.flush()?;
        }
    }
    stdout.flush()
}

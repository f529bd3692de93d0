//! Follows a flock at work: outputs go to standard output, and failures and progress to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flock_core::store::RunRecord;
use flock_core::unstable::Access;
use flock_core::{AnyArtifact, BudgetExceeded, CorrelationId, Error, Failure, Flock, FlockComponent, Report};
use serde_json::json;
use tokio::sync::oneshot;

use super::channel::{Receiver, Sender, channel};
use super::lines::Lines;
use crate::reuse::split_cascade;
use crate::terminal::tell;

/// How many of the inputs that are left over at the end get a line of their own.
const SHOWN: usize = 20;

#[derive(Clone)]
pub(super) struct Monitor(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) records: AtomicUsize,
    pub(super) known_records: AtomicUsize,
    pub(super) lines: Lines,
    bad_records: AtomicUsize,
    runs: AtomicUsize,
    reused_runs: AtomicUsize,
    failures: AtomicUsize,
    outputs: AtomicUsize,
    /// Those that are open at the end.
    questions: AtomicUsize,
    has_used_up_budget: AtomicBool,
    has_problems: AtomicBool,
    since: Instant,
    output_types: Vec<&'static str>,
    /// `None` is the end.
    stdout: Sender<Option<String>>,
}

impl Monitor {
    /// With the end of the thread that writes, which comes early if it cannot.
    pub(super) fn start(output_types: Vec<&'static str>, lines: Lines) -> (Self, oneshot::Receiver<io::Result<()>>) {
        let (stdout, outputs) = channel();
        let (end, ended) = oneshot::channel();
        std::thread::spawn(move || end.send(write(outputs)));
        let shared = Shared {
            records: 0.into(),
            known_records: 0.into(),
            lines,
            bad_records: 0.into(),
            runs: 0.into(),
            reused_runs: 0.into(),
            failures: 0.into(),
            outputs: 0.into(),
            questions: 0.into(),
            has_used_up_budget: false.into(),
            has_problems: false.into(),
            since: Instant::now(),
            output_types,
            stdout,
        };
        (Self(Arc::new(shared)), ended)
    }

    pub(super) async fn close(&self) {
        self.0.stdout.send(None, 0).await;
    }

    pub(super) fn is_output(&self, artifact: &AnyArtifact) -> bool {
        artifact.produced_by() != "external"
            && !artifact.is_question()
            && !artifact.is_inner()
            && self.0.output_types.contains(&artifact.type_name())
    }

    pub(super) async fn print(&self, artifact: &AnyArtifact, line: Option<usize>) {
        let output = json!({
            "type": artifact.type_name(),
            "payload": artifact.to_json().unwrap_or_default(),
            "line": line,
            "id": artifact.id(),
            "correlation_id": split_cascade(artifact.correlation_id()).0,
        });
        let text = format!("{output}\n");
        let size = text.len();
        self.0.outputs.fetch_add(1, Relaxed);
        self.0.stdout.send(Some(text), size).await;
    }

    pub(super) fn refuse(&self, line: usize, why: impl Display) {
        self.0.bad_records.fetch_add(1, Relaxed);
        self.0.has_problems.store(true, Relaxed);
        tell(format_args!("line {line}: {why}"));
    }

    /// Tells of a problem, with what finds it in the input and in the store.
    pub(super) fn complain(&self, line: Option<usize>, cascade: &CorrelationId, problem: impl Display) {
        self.0.has_problems.store(true, Relaxed);
        let line = line.map(|line| format!("line {line}: ")).unwrap_or_default();
        tell(format_args!("{line}{problem} (cascade {cascade})"));
    }

    pub(super) async fn note_failure(&self, flock: &Flock, failure: &Failure) {
        self.0.failures.fetch_add(1, Relaxed);
        let exceeded = failure.error().and_then(|error| error.downcast_ref::<BudgetExceeded>());
        self.0.has_used_up_budget.fetch_or(exceeded.is_some_and(|it| it.correlation_id().is_none()), Relaxed);
        self.complain(self.0.lines.of_first(flock, failure.inputs()).await, failure.correlation_id(), failure);
    }

    /// Tells what waits, has expired or is withheld at the end.
    pub(super) async fn note_leftovers(&self, flock: &Flock, report: &Report) {
        self.0.questions.store(report.waiting().iter().filter(|it| it.is_for_person()).count(), Relaxed);
        let access = Access::unrestricted(flock.clone());
        let one = std::slice::from_ref;
        let waiting = report.waiting().iter().map(|it| (it.artifacts(), it.correlation_id(), it.to_string()));
        let expired = report.expired().iter().map(|it| (one(it.artifact()), it.correlation_id(), it.to_string()));
        let withheld = report.withheld().iter().map(|it| (one(it.artifact()), it.correlation_id(), it.to_string()));
        for (artifacts, cascade, sentence) in waiting.chain(expired).chain(withheld).take(SHOWN) {
            let outermost = access.outermost_of(cascade).await.unwrap_or_else(|_| cascade.clone());
            self.complain(self.0.lines.of_first(flock, artifacts).await, &outermost, sentence);
        }
        let count = report.waiting().len() + report.expired().len() + report.withheld().len();
        if count > SHOWN {
            tell(format_args!("and at least {} more that wait, have expired or are withheld", count - SHOWN));
        }
        if report.undelivered() > 0 {
            self.0.has_problems.store(true, Relaxed);
            tell(format_args!("Webhooks that were not delivered: {}", report.undelivered()));
        }
        if let Some(why) = report.halted() {
            self.0.has_problems.store(true, Relaxed);
            tell(Error::Halted(why.to_owned()));
        }
    }

    pub(super) fn has_open_questions(&self) -> bool {
        self.0.questions.load(Relaxed) > 0
    }

    /// Says what to do about the work that only a person can move.
    pub(super) fn advise(&self, is_durable: bool, way_on: &str) {
        if is_durable && self.0.has_used_up_budget.load(Relaxed) {
            tell("The flock's budget counts all that has run on this store. `reset-budget` and then `retry` go on.");
        }
        if self.has_open_questions() && is_durable {
            tell(format_args!(
                "`inbox` lists the questions, and `answer` answers one. {way_on} then goes on from here."
            ));
        } else if self.has_open_questions() {
            tell("Without a store the questions end with this process. To answer them, run it again with `--store`.");
        }
    }

    pub(super) fn has_problems(&self) -> bool {
        self.0.has_problems.load(Relaxed)
    }

    pub(super) fn figures(&self, flock: &Flock) -> String {
        let Shared {
            records, bad_records, known_records, runs, reused_runs, failures, questions, outputs, since, ..
        } = &*self.0;
        let counts = [
            (records, "records"),
            (known_records, "of them done before"),
            (bad_records, "refused"),
            (runs, "runs"),
            (reused_runs, "reused"),
            (failures, "failed"),
            (questions, "open questions"),
        ];
        let counts = counts.iter().map(|(count, name)| (name, count.load(Relaxed))).filter(|(_, count)| *count > 0);
        let counts = String::from_iter(counts.map(|(name, count)| format!("{name} {count}, ")));
        let usage = if flock.usage().calls() > 0 { format!("; {}", flock.usage()) } else { String::new() };
        format!("{counts}outputs {} in {:.1} s{usage}", outputs.load(Relaxed), since.elapsed().as_secs_f64())
    }

    /// Never ends. A log gets a line now and then, and a terminal has one that changes.
    pub(super) async fn show_progress(&self, flock: &Flock) {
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
        let line = self.0.lines.of(flock, artifact).await;
        if self.is_output(artifact) {
            self.print(artifact, line).await;
        }
    }

    async fn run_finished(&self, flock: &Flock, run: &RunRecord) {
        let count = if run.reused_from().is_some() { &self.0.reused_runs } else { &self.0.runs };
        count.fetch_add(1, Relaxed);
        // The failure of an inner run is its caller's to pass on.
        if let Some(failure) = run.failure().filter(|_| run.called_by().is_none()) {
            self.note_failure(flock, failure).await;
        }
    }
}

fn write(mut outputs: Receiver<Option<String>>) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout());
    while let Some(Some(output)) = outputs.blocking_receive() {
        stdout.write_all(output.as_bytes())?;
        if outputs.is_empty() {
            stdout.flush()?;
        }
    }
    stdout.flush()
}

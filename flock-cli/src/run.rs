//! `run` and `retry`: give the flock work, and stay until it is done or something stops it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use flock_core::store::Query;
use flock_core::unstable::spec::TypeInfo;
use flock_core::unstable::{Access, OperatorBuilder, Submission};
use flock_core::{AnyArtifact, BoxError, Error, FlockComponent, Report};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::arguments::Run;
use crate::monitor::{Monitor, record_id};
use crate::records::{self, Layout, Record};
use crate::terminal::{INTERRUPTED, tell};
use crate::{Exit, describe, inspect};

/// How many records go into one commit.
const CHUNK: usize = 256;
const SHOWN: usize = 20;

struct Job {
    access: Access,
    monitor: Monitor,
    /// What is older was done by an earlier process.
    since: SystemTime,
}

pub(crate) async fn run(Run { input, type_name, envelopes }: Run, flock: OperatorBuilder) -> Exit {
    let path = input.filter(|path| path.as_os_str() != "-");
    let source: Box<dyn Read + Send> = match &path {
        Some(path) => Box::new(File::open(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?),
        None => Box::new(io::stdin()),
    };
    let is_json = path.is_some_and(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")));
    supervise(flock, async |job| {
        let info = match (type_name, &describe::inputs(&job.access)[..]) {
            (Some(name), _) => Some(job.access.input_named(&name)?),
            (None, &[only]) if !envelopes => Some(only),
            (None, _) => None,
        };
        let layout = Layout { is_json, records_are_arrays: info.is_some_and(|info| info.schema()["type"] == "array") };
        let (sender, received) = mpsc::channel(CHUNK);
        // A thread of its own, since the runtime would wait for a blocking task that waits for a keyboard.
        let reader = std::thread::spawn(move || {
            records::read(source, layout, &mut |record| sender.blocking_send(record).is_ok())
        });
        job.feed(received, info).await?;
        if job.monitor.0.records.load(Relaxed) == 0 {
            tell("The input has no records.");
        }
        Ok(reader.join().unwrap_or(Ok(())).map_err(|error| format!("cannot read the input: {error}"))?)
    })
    .await
}

pub(crate) async fn retry(cascade: Option<String>, flock: OperatorBuilder) -> Exit {
    supervise(flock, async |Job { access, monitor, .. }| {
        for failure in inspect::open_failures(access.flock(), cascade).await? {
            match access.flock().retry(&failure).await {
                Ok(()) | Err(Error::Cancelled(_)) => {}
                Err(error @ Error::NotRetryable { .. }) => {
                    tell(error);
                    monitor.note_failure(access.flock(), &failure).await;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    })
    .await
}

async fn supervise(flock: OperatorBuilder, give_work: impl AsyncFnOnce(&Job) -> Result<(), BoxError>) -> Exit {
    if flock.is_on_temporal() {
        return Err("this command works a flock off in one process; on Temporal, use `serve` and its REST API".into());
    }
    let ((monitor, mut written), since, is_durable) = (Monitor::start(), SystemTime::now(), flock.is_durable());
    let flock = flock.0.component(monitor.clone()).build().await?;
    let (job, interruption) =
        (Job { access: Access::unrestricted(flock.clone()), monitor, since }, flock_server::unstable::termination()?);
    let work = async {
        // What was read before a fault of the input is still worked off.
        let given = give_work(&job).await;
        let is_clean =
            job.tell_leftovers(&flock.shutdown().await.unwrap_or_else(|failed| failed.report().clone())).await;
        given.map(|()| is_clean && !job.monitor.has_problems())
    };
    let is_clean = tokio::select! {
        is_clean = work => Some(is_clean),
        () = interruption => None,
        () = job.monitor.show_progress(&flock) => None,
        written = &mut written => return Err(written?.err().unwrap_or(io::ErrorKind::BrokenPipe.into()).into()),
    };
    let (figures, monitor) = (job.monitor.figures(&flock), job.monitor.clone());
    drop((job, flock));
    let flushed = async { tokio::join!(monitor.close(), written).1 };
    let Some(is_clean) = is_clean else {
        _ = tokio::time::timeout(Duration::from_secs(2), flushed).await;
        let advice =
            if is_durable { "The same command goes on from here" } else { "With `--store`, it could go on later" };
        tell(format_args!("Stopped: {figures}. {advice}."));
        return Ok(INTERRUPTED.into());
    };
    flushed.await??;
    tell(format_args!("Done: {figures}"));
    Ok(if is_clean? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with \"type\" and \"payload\"")]
struct Envelope {
    r#type: String,
    payload: Value,
    correlation_id: Option<String>,
    reply_to: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    topic: Option<String>,
    /// These two are in an output, which so can be the input of another flock.
    #[serde(default, rename = "id")]
    _id: Value,
    #[serde(default, rename = "line")]
    _line: Value,
}

impl Job {
    async fn feed(
        &self,
        mut received: mpsc::Receiver<Record>,
        info: Option<&'static TypeInfo>,
    ) -> Result<(), BoxError> {
        let (mut chunk, counts) = (Vec::new(), &self.monitor.0);
        let refuse = |line: usize, why: &dyn std::fmt::Display| {
            counts.bad_records.fetch_add(1, Relaxed);
            tell(format_args!("line {line}: {why}"));
        };
        while received.recv_many(&mut chunk, CHUNK).await > 0 {
            let (mut lines, mut publishes, mut known) = (Vec::new(), Vec::new(), Vec::new());
            for Record { line, json } in chunk.drain(..) {
                let nth = counts.records.fetch_add(1, Relaxed);
                match json.and_then(|json| self.read(json, info, line, nth)) {
                    Ok(publish) => (lines.push(line), publishes.push(publish)).0,
                    Err(why) => refuse(line, &why),
                }
            }
            for (line, outcome) in lines.into_iter().zip(self.access.publish_all(publishes).await?) {
                match outcome {
                    Ok(artifact) if artifact.created_at() < self.since => known.push(artifact),
                    Ok(_) => {}
                    Err(error) => refuse(line, &error),
                }
            }
            counts.known_records.fetch_add(known.len(), Relaxed);
            stream::iter(known).map(|record| self.recall(record)).buffer_unordered(8).try_collect::<()>().await?;
        }
        Ok(())
    }

    /// The id follows from the record and its place, so publishing it again changes nothing.
    fn read(
        &self,
        json: Value,
        info: Option<&'static TypeInfo>,
        line: usize,
        nth: usize,
    ) -> Result<(&'static TypeInfo, Value, Submission), String> {
        let text = format!("{nth} {} {json}", info.map_or("", TypeInfo::name));
        let id = Some(record_id(line, Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()).simple()).into());
        if let Some(info) = info {
            return Ok((info, json, Submission { id, ..Submission::default() }));
        }
        let hint = |error| format!("{error}; without `--type`, a record is {{\"type\": .., \"payload\": ..}}");
        let Envelope { r#type, payload, correlation_id, reply_to, tags, topic, .. } =
            Envelope::deserialize(json).map_err(hint)?;
        let (correlation_id, reply_to) = (correlation_id.map(Into::into), reply_to.map(Into::into));
        let submission = Submission { id, correlation_id, reply_to, tags, topic, ..Submission::default() };
        Ok((self.access.input_named(&r#type).map_err(|error| error.to_string())?, payload, submission))
    }

    /// Tells again what an earlier process made of a record, so that the output of this one is whole.
    async fn recall(&self, record: AnyArtifact) -> Result<(), Error> {
        let (flock, cascade) = (self.access.flock(), record.correlation_id());
        let artifacts = flock.query(Query::new().correlation_id(cascade).until(self.since)).await?;
        // Several records may share a cascade.
        if artifacts.first().is_none_or(|first| first.id() != record.id()) {
            return Ok(());
        }
        for artifact in &artifacts {
            self.monitor.artifact_published(flock, artifact).await;
        }
        if artifacts.iter().any(|artifact| artifact.downcast::<flock_core::WorkflowError>().is_some()) {
            let status = flock.status(cascade).await?;
            let old: HashSet<_> =
                status.runs().iter().filter(|run| run.finished_at() < self.since).map(|run| run.id()).collect();
            for failure in
                status.failures().iter().filter(|it| it.correlation_id() == cascade && old.contains(&it.run_id()))
            {
                self.monitor.note_failure(flock, failure).await;
            }
        }
        Ok(())
    }

    /// True if there are none.
    async fn tell_leftovers(&self, report: &Report) -> bool {
        let waiting = report.waiting().iter().map(|it| (it.correlation_id(), it.to_string()));
        let expired = report.expired().iter().map(|it| (it.correlation_id(), it.to_string()));
        let withheld = report.withheld().iter().map(|it| (it.correlation_id(), it.to_string()));
        for (cascade, sentence) in waiting.chain(expired).chain(withheld).take(SHOWN) {
            self.monitor.complain(self.access.flock(), cascade, sentence).await;
        }
        let count = report.waiting().len() + report.expired().len() + report.withheld().len();
        if count > SHOWN {
            tell(format_args!("and at least {} more that wait, have expired or are withheld", count - SHOWN));
        }
        report.halted().into_iter().for_each(|why| tell(Error::Halted(why.to_owned())));
        count == 0 && report.halted().is_none()
    }
}

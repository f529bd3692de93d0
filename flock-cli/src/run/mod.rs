//! `run`, `retry` and `rerun`: give the flock work, and stay until it is done or something stops it.
//!
//! Records come from a `source`, are made publishes in `parse`, and go to the flock in `feed`, no faster than `memory`
//! allows. The `monitor` prints the outputs, each with one of the `lines`.

mod channel;
mod feed;
mod lines;
mod memory;
mod monitor;
mod parse;
mod rerun;
mod source;

use std::fs::File;
use std::io::{self, Read};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use flock_core::unstable::input::{Format, Layout, Record};
use flock_core::unstable::{Access, OperatorBuilder};
use flock_core::{BoxError, Error};
use parking_lot::Mutex;

use self::feed::Feed;
use self::lines::{Lines, RecordLines};
use self::memory::MemoryLimit;
use self::monitor::Monitor;
use self::parse::Parser;
pub(crate) use self::parse::Publish;
pub(crate) use self::rerun::{Rerun, rerun};
use self::source::{Source, Spool};
use crate::arguments::Run;
use crate::reuse::LookAhead;
use crate::terminal::{INTERRUPTED, tell};
use crate::{Exit, inspect};

/// After Ctrl-C, how long the runs that are executing get to end, and then their outputs to be written.
const TIME_TO_STOP: Duration = Duration::from_secs(2);

const SAME_COMMAND: &str = "The same command";

pub(crate) async fn run(Run { input, type_name, envelopes, format, decimal }: Run, mut flock: OperatorBuilder) -> Exit {
    let path = input.filter(|path| path.as_os_str() != "-");
    let input: Box<dyn Read + Send> = match &path {
        Some(path) => Box::new(File::open(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?),
        None => Box::new(io::stdin()),
    };
    refuse_temporal(&flock)?;
    let outline = Access::unrestricted(flock.outline()?);
    let info = match (type_name, &outline.inputs()[..]) {
        (Some(name), _) => Some(outline.input_named(&name)?),
        (None, &[only]) if !envelopes => Some(only),
        (None, _) => None,
    };
    let format = format.map(Format::from).or_else(|| Format::of_file(path.as_ref()?));
    let mut source = Source::open(input, Layout { format, decimal: decimal.map(Into::into), info });
    let mut parser = Parser::new(outline.clone(), info);

    let mut reuse = None;
    if let Some(ledger) = flock.keep_ledger()? {
        let mut ahead = LookAhead::begin(ledger, &outline, path.as_deref(), info.is_none()).await?;
        if ahead.is_needed() {
            source = read_ahead(source, &mut parser, &mut ahead).await?;
        }
        reuse = Some(ahead.end().await?);
    }
    let lines = match &mut reuse {
        Some(reuse) => RecordLines::Today(Mutex::new(std::mem::take(&mut reuse.known_lines).into_iter().collect())),
        None => RecordLines::InIds,
    };

    let memory = MemoryLimit::new(flock.concurrency(), flock.is_durable());
    if flock.has_fn_with_ctx() {
        memory.note_that_past_is_read();
    }
    let flock = OperatorBuilder(flock.0.component(memory.clone()));
    supervise(flock, lines, SAME_COMMAND, async |access, monitor| {
        Feed { access, monitor, memory: &memory }.all(source, parser, reuse).await
    })
    .await
}

/// Shows `ahead` the whole input, and gives a source that has it again.
async fn read_ahead(mut source: Source, parser: &mut Parser, ahead: &mut LookAhead) -> Result<Source, BoxError> {
    let unspooled = |error| format!("cannot keep the input in a temporary file: {error}");
    let mut spool = Spool::new().map_err(unspooled)?;
    loop {
        let records = source.next().await;
        if records.is_empty() {
            break;
        }
        for record in records {
            spool.push(&record).map_err(unspooled)?;
            let Record { line, json, .. } = record;
            match json.and_then(|json| parser.parse(line, json)) {
                Ok(publish) => ahead.see(&publish),
                Err(_) => ahead.see_fault(),
            }
        }
    }
    let end = source.end();
    if end.is_err() {
        ahead.see_fault();
    }
    Ok(spool.replay(end).map_err(unspooled)?)
}

pub(crate) async fn retry(cascade: Option<String>, mut flock: OperatorBuilder) -> Exit {
    refuse_temporal(&flock)?;
    let lines = flock.keep_ledger()?.map_or(RecordLines::InIds, |ledger| RecordLines::Noted(Arc::new(ledger)));
    supervise(flock, lines, SAME_COMMAND, async |access, monitor| {
        let flock = access.flock();
        let cascades = match cascade {
            Some(name) => inspect::cascades_named(flock, &name).await?,
            None => inspect::failed_cascades(flock).await?,
        };
        for failure in inspect::open_failures(flock, cascades.clone()).await? {
            match flock.retry(&failure).await {
                Ok(()) | Err(Error::Cancelled(_)) => {}
                Err(error @ Error::NotRetryable { .. }) => {
                    tell(error);
                    monitor.note_failure(flock, &failure).await;
                }
                Err(error) => return Err(error.into()),
            }
        }
        for cascade in &cascades {
            access.continue_rerun(cascade).await?;
        }
        Ok(())
    })
    .await
}

pub(crate) fn refuse_temporal(flock: &OperatorBuilder) -> Result<(), &'static str> {
    match flock.is_on_temporal() {
        true => Err("this command works on a flock in one process; on Temporal, use `serve` and its REST API"),
        false => Ok(()),
    }
}

/// `way_on` names the command that goes on with what this leaves unfinished.
async fn supervise(
    flock: OperatorBuilder,
    lines: RecordLines,
    way_on: &str,
    give_work: impl AsyncFnOnce(&Access, &Monitor) -> Result<(), BoxError>,
) -> Exit {
    let output_types = Access::unrestricted(flock.outline()?).outputs().iter().map(|info| info.name()).collect();
    let (monitor, mut written) = Monitor::start(output_types, Lines::new(lines));
    let is_durable = flock.is_durable();
    let access = Access::unrestricted(flock.0.component(monitor.clone()).build().await?);
    let flock = access.flock();
    let interruption = flock_server::unstable::termination()?;
    let work = async {
        // What was read before a fault of the input is still worked off.
        let given = give_work(&access, &monitor).await;
        monitor.note_leftovers(flock, &flock.shutdown().await.unwrap_or_else(|failed| failed.report().clone())).await;
        given.map(|()| !monitor.has_problems())
    };
    let mut unwritten = None;
    let is_clean = tokio::select! {
        is_clean = work => Some(is_clean),
        () = interruption => None,
        () = monitor.show_progress(flock) => None,
        end = &mut written => {
            unwritten = Some(end?.err().unwrap_or(io::ErrorKind::BrokenPipe.into()));
            None
        }
    };
    if is_clean.is_none() {
        // Merely to drop the flock would count as a crash of the runs that are executing.
        _ = flock.shutdown_within(if is_durable { TIME_TO_STOP } else { Duration::ZERO }).await;
    }
    if let Some(error) = unwritten {
        return Err(error.into());
    }
    let figures = monitor.figures(flock);
    drop(access);
    let flushed = async { tokio::join!(monitor.close(), written).1 };
    let Some(is_clean) = is_clean else {
        _ = tokio::time::timeout(TIME_TO_STOP, flushed).await;
        let advice =
            if is_durable { &format!("{way_on} goes on from here") } else { "With `--store`, it could go on later" };
        tell(format_args!("Stopped: {figures}. {advice}."));
        return Ok(INTERRUPTED.into());
    };
    flushed.await??;
    monitor.advise(is_durable, way_on);
    tell(format_args!("{}: {figures}", if monitor.has_open_questions() { "Waiting for a person" } else { "Done" }));
    Ok(if is_clean? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

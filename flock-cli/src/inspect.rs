//! The commands that read a store, which another process may be driving.

use std::collections::{BTreeMap, BTreeSet};

use flock_core::store::{Query, RunQuery};
use flock_core::unstable::operating::unfinished_runs;
use flock_core::unstable::{Access, OperatorBuilder};
use flock_core::{CascadeStatus, CorrelationId, Error, Failure, Flock, Reason, RerunOf, Result};

use crate::Exit;
use crate::reuse::nth_cascade;
use crate::terminal::{plain, print, table};

const SHOWN: usize = 20;

/// How many cascades in a row `prune` may have removed among those that stand for one correlation id.
const MAX_GAP: u32 = 32;

/// The cascade of this id and those in which `run` has begun it anew, oldest first. It fails if there is none.
pub(crate) async fn cascades_named(flock: &Flock, name: &str) -> Result<Vec<CorrelationId>> {
    let mut cascades = Vec::new();
    let mut last_found = 0;
    let mut nth = 1;
    while nth <= last_found + MAX_GAP {
        let cascade = nth_cascade(name, nth);
        if !flock.query(Query::new().correlation_id(&cascade).limit(1)).await?.is_empty() {
            cascades.push(cascade);
            last_found = nth;
        }
        nth += 1;
    }
    if cascades.is_empty() { Err(Error::UnknownCascade(name.into())) } else { Ok(cascades) }
}

pub(crate) async fn failed_cascades(flock: &Flock) -> Result<Vec<CorrelationId>> {
    let runs = flock.runs(RunQuery::new().failed()).await?;
    Ok(BTreeSet::from_iter(runs.iter().map(|run| run.correlation_id().clone())).into_iter().collect())
}

/// The failures that no retry has mended.
pub(crate) async fn open_failures(flock: &Flock, cascades: Vec<CorrelationId>) -> Result<Vec<Failure>> {
    let (mut failures, mut seen) = (Vec::new(), BTreeSet::new());
    for cascade in cascades {
        failures.extend(flock.status(cascade).await?.failures().iter().filter(|it| seen.insert(it.run_id())).cloned());
    }
    Ok(failures)
}

fn section(title: &str, rows: Vec<Vec<String>>) -> String {
    let more = rows.len().checked_sub(SHOWN + 1).map(|more| format!("and {} more\n", more + 1)).unwrap_or_default();
    if rows.is_empty() { String::new() } else { format!("\n{title}\n{}{more}", table(&rows[..rows.len().min(SHOWN)])) }
}

pub(crate) async fn status(cascade: Option<String>, flock: OperatorBuilder) -> Exit {
    let access = Access::unrestricted(flock.inspect().await?);
    let Some(name) = cascade else { return print(describe_status(&access, None).await?) };
    let cascades = cascades_named(access.flock(), &name).await?;
    let mut parts = Vec::new();
    for cascade in &cascades {
        let title = if cascades == [name.as_str()] { String::new() } else { format!("Cascade {}\n", plain(cascade)) };
        parts.push(title + &describe_status(&access, Some(cascade)).await?);
    }
    print(parts.join("\n"))
}

async fn describe_status(access: &Access, cascade: Option<&CorrelationId>) -> Result<String> {
    let mut calls = Vec::new();
    let (headline, artifacts, waiting, withheld) = match cascade {
        Some(id) => {
            let status = access.flock().status(id).await?;
            calls = calls_in(access, id, &status);
            let artifacts = access.query(Query::new().correlation_id(id)).await?;
            let rows =
                artifacts.iter().map(|it| vec![it.id().to_string(), it.type_name().into(), it.produced_by().into()]);
            let usage = if status.usage().calls() > 0 { format!("; {}", status.usage()) } else { String::new() };
            let stopped_by = status.stopped_by().iter().map(|id| format!("; cancelling {id} stopped some of it"));
            let stopped: String = stopped_by.collect();
            let (state, ended, unfinished) = (status.state(), status.runs().len(), status.active_runs());
            let reused = status.runs().iter().filter(|run| run.reused_from().is_some()).count();
            let reused = if reused > 0 { format!(", reused {reused}") } else { String::new() };
            let rerun = status.rerun_of().map(describe_progress_of_rerun).unwrap_or_default();
            (
                format!("{state:?}: runs ended {ended}{reused}, unfinished {unfinished}{usage}{stopped}{rerun}"),
                rows.collect(),
                status.waiting().to_vec(),
                status.withheld().iter().map(|it| vec![it.to_string()]).collect(),
            )
        }
        None => {
            let (summary, activity) = (access.flock().summary(Query::new()).await?, access.activity().await?);
            let rows = summary.by_type.into_iter().map(|(name, count)| vec![name, count.to_string()]);
            let unfinished: usize = activity.iter().map(|it| it.queued).sum();
            let waiting = activity.into_iter().flat_map(|it| it.waiting).collect();
            (format!("Artifacts {}, unfinished runs {unfinished}", summary.total), rows.collect(), waiting, Vec::new())
        }
    };
    let unfinished = if cascade.is_none() { unfinished_runs(access.flock()).await? } else { Vec::new() };
    let unfinished = unfinished.into_iter().map(|(cascade, agent)| vec![cascade.to_string(), agent]).collect();
    let cascades = match cascade {
        Some(id) => vec![id.clone()],
        None => failed_cascades(access.flock()).await?,
    };
    let failures = open_failures(access.flock(), cascades).await?;
    let failures = failures.iter().map(|it| vec![it.correlation_id().to_string(), it.to_string()]).collect();
    let mut waiting_rows = Vec::new();
    for waiting in &waiting {
        waiting_rows.push(vec![access.outermost_of(waiting.correlation_id()).await?.to_string(), waiting.to_string()]);
    }
    Ok(headline
        + "\n"
        + &section("Artifacts", artifacts)
        + &section("Calls", calls)
        + &section("Unfinished", unfinished)
        + &section("Failed", failures)
        + &section("Waiting", waiting_rows)
        + &section("Withheld", withheld))
}

/// A row for each call of an inner workflow in which a run has ended or waits. `status` takes its id too.
fn calls_in(access: &Access, cascade: &CorrelationId, status: &CascadeStatus) -> Vec<Vec<String>> {
    let ended = status.runs().iter().map(|run| (run.correlation_id(), run.agent()));
    let waiting = status.waiting().iter().map(|waiting| (waiting.correlation_id(), waiting.agent()));
    let inner = ended.chain(waiting).filter(|(call, _)| *call != cascade);
    let callers: BTreeMap<_, _> = inner.filter_map(|(call, agent)| Some((call, access.caller_of(agent)?))).collect();
    callers.into_iter().map(|(call, caller)| vec![call.to_string(), format!("by {caller}")]).collect()
}

/// Such as "a rerun of c from sorter".
pub(crate) fn describe_rerun(rerun: &RerunOf) -> String {
    fn list(before: &str, items: &[impl ToString], after: &str) -> String {
        let items: Vec<_> = items.iter().map(ToString::to_string).collect();
        if items.is_empty() { String::new() } else { format!("{before}{}{after}", items.join(", ")) }
    }
    let from = list(" from ", rerun.agents(), "");
    let replaced = list(" with ", rerun.replaced(), " replaced");
    let left_out = list("; left out and awaited anew: ", rerun.left_out(), "");
    plain(format!("a rerun of {}{from}{replaced}{left_out}", rerun.cascade()))
}

fn describe_progress_of_rerun(rerun: &RerunOf) -> String {
    match rerun.publishes_left() {
        0 => format!("\nIt is {}", describe_rerun(rerun)),
        left => format!("\nIt is {}; publishes left for `retry` with its id: {left}", describe_rerun(rerun)),
    }
}

pub(crate) async fn explain(artifact: &str, agent: Option<String>, flock: OperatorBuilder) -> Exit {
    let (access, mut lines) = (Access::unrestricted(flock.inspect().await?), Vec::new());
    for name in agent.as_deref().map_or_else(|| access.agents().map(|it| it.name).collect(), |name| vec![name]) {
        let explanation = access.flock().explain(name, artifact).await?;
        if agent.is_some() || !matches!(explanation.reasons(), [Reason::NotConsumed]) {
            lines.push(plain(explanation));
        }
    }
    print(if lines.is_empty() { "no agent consumes its type".to_owned() } else { lines.join("\n") })
}

//! The commands that read a store, which another process may be driving.

use std::collections::BTreeSet;

use flock_core::store::{Query, RunQuery};
use flock_core::unstable::{Access, OperatorBuilder};
use flock_core::{CorrelationId, Failure, Flock, Reason, Result};

use crate::Exit;
use crate::terminal::{plain, print, table};

const SHOWN: usize = 20;

/// The failures that no retry has mended.
pub(crate) async fn open_failures(flock: &Flock, cascade: Option<String>) -> Result<Vec<Failure>> {
    let cascades: BTreeSet<CorrelationId> = match cascade {
        Some(id) => [id.into()].into(),
        None => flock.runs(RunQuery::new().failed()).await?.iter().map(|run| run.correlation_id().clone()).collect(),
    };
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
    let (headline, artifacts, waiting, withheld) = match &cascade {
        Some(id) => {
            let status = access.flock().status(id).await?;
            let artifacts = access.query(Query::new().correlation_id(id)).await?;
            let rows =
                artifacts.iter().map(|it| vec![it.id().to_string(), it.type_name().into(), it.produced_by().into()]);
            let usage = if status.usage().calls() > 0 { format!("; {}", status.usage()) } else { String::new() };
            let stopped_by = status.stopped_by().iter().map(|id| format!("; cancelling {id} stopped some of it"));
            let stopped: String = stopped_by.collect();
            let (state, ended, unfinished) = (status.state(), status.runs().len(), status.active_runs());
            (
                format!("{state:?}: runs ended {ended}, unfinished {unfinished}{usage}{stopped}"),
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
    let failures = open_failures(access.flock(), cascade).await?;
    let failures = failures.iter().map(|it| vec![it.correlation_id().to_string(), it.to_string()]).collect();
    let waiting = waiting.iter().map(|it| vec![it.correlation_id().to_string(), it.to_string()]).collect();
    print(
        headline
            + "\n"
            + &section("Artifacts", artifacts)
            + &section("Failed", failures)
            + &section("Waiting", waiting)
            + &section("Withheld", withheld),
    )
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

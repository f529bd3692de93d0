//! Rate, errors, durations and dependencies, of the spans that the caller may see.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, SystemTime};

use axum::Json;
use flock_otel::unstable::Timing;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{blocking, period, recorded};
use crate::extract::{Caller, Params};
use crate::python::time::Moment;
use crate::routes::Reply;

const MAX_BUCKETS: u64 = 120;
const DAY: u64 = 86_400;
const BUCKET_SECONDS: [u64; 9] = [1, 5, 15, 60, 300, 900, 3600, 6 * 3600, DAY];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StatsParams {
    /// Only spans that started at this ISO 8601 time or later.
    from: Option<String>,
    /// Only spans that started at this time or earlier. One without a fraction includes its whole second.
    to: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct TraceStats {
    spans: usize,
    traces: usize,
    /// How many spans failed, mended or not. One that was cancelled has not.
    errors: usize,
    /// The most frequent first.
    operations: Vec<OperationStats>,
    bucket_seconds: u64,
    /// From the first span to the last, with the empty buckets between.
    series: Vec<Bucket>,
    dependencies: Vec<Dependency>,
}

#[derive(Serialize, JsonSchema)]
struct OperationStats {
    name: String,
    kind: String,
    agent: Option<String>,
    #[serde(flatten)]
    figures: Figures,
    p99_ms: f64,
}

#[derive(Serialize, JsonSchema)]
struct Bucket {
    at: Moment,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize, JsonSchema)]
struct Figures {
    count: usize,
    errors: usize,
    /// Those of the `errors` that are a refused publish, or a run that was not retried.
    failures: usize,
    p50_ms: f64,
    p95_ms: f64,
}

/// An agent that fed another, or called a model or a tool. A publish is `external`.
#[derive(Serialize, JsonSchema)]
struct Dependency {
    from: String,
    /// `publish` or `run`.
    from_kind: String,
    to: String,
    /// `run`, `model` or `tool`. The same name may be that of an agent, a model and a tool.
    to_kind: String,
    count: usize,
    errors: usize,
    /// Those of the `errors` that are a run that was not retried.
    failures: usize,
}

pub(crate) async fn read(caller: Caller, Params(params): Params<StatsParams>) -> Reply<TraceStats> {
    let (period, traces) = (period(&params.from, &params.to)?, recorded(&caller)?);
    Ok(Json(blocking(move || Ok(summarize(traces.timings(period)?))).await?))
}

fn summarize(mut spans: Vec<Timing>) -> TraceStats {
    // Every group is then sorted too.
    spans.sort_by(|a, b| a.duration_ms.total_cmp(&b.duration_ms));
    let operation = |((name, kind, agent), spans): ((&String, &String, &Option<String>), Vec<_>)| OperationStats {
        name: name.clone(),
        kind: kind.clone(),
        agent: agent.clone(),
        figures: figures(&spans),
        p99_ms: percentile(&spans, 99),
    };
    let mut operations =
        Vec::from_iter(group(&spans, |it| [(&it.name, &it.kind, &it.agent)]).into_iter().map(operation));
    operations.sort_by_key(|operation| std::cmp::Reverse(operation.figures.count));
    let (bucket_seconds, series) = series(&spans);
    TraceStats {
        spans: spans.len(),
        traces: spans.iter().map(|span| &span.trace_id).collect::<HashSet<_>>().len(),
        errors: spans.iter().filter(|span| span.has_error).count(),
        operations,
        bucket_seconds,
        series,
        dependencies: dependencies(&spans),
    }
}

fn group<'a, Keys>(spans: &'a [Timing], keys: impl Fn(&'a Timing) -> Keys) -> BTreeMap<Keys::Item, Vec<&'a Timing>>
where
    Keys: IntoIterator<Item: Ord>,
{
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for span in spans {
        keys(span).into_iter().for_each(|key| groups.entry(key).or_default().push(span));
    }
    groups
}

/// By nearest rank.
fn percentile(sorted: &[&Timing], percent: usize) -> f64 {
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).map_or(0.0, |span| span.duration_ms)
}

fn figures(sorted: &[&Timing]) -> Figures {
    let errors = sorted.iter().filter(|span| span.has_error).count();
    let failures = sorted.iter().filter(|span| span.is_failure).count();
    Figures { count: sorted.len(), errors, failures, p50_ms: percentile(sorted, 50), p95_ms: percentile(sorted, 95) }
}

fn series(spans: &[Timing]) -> (u64, Vec<Bucket>) {
    let second = |span: &Timing| span.started_at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let Some((first, last)) = spans.iter().map(second).min().zip(spans.iter().map(second).max()) else {
        return (BUCKET_SECONDS[0], Vec::new());
    };
    let least = (last - first).div_ceil(MAX_BUCKETS);
    let width = BUCKET_SECONDS.into_iter().find(|width| *width >= least).unwrap_or(least.next_multiple_of(DAY));
    let groups = group(spans, |span| [second(span) / width]);
    let bucket = |nth: u64| Bucket {
        at: Moment(SystemTime::UNIX_EPOCH + Duration::from_secs(nth * width)),
        figures: figures(groups.get(&nth).map_or(&[], Vec::as_slice)),
    };
    (width, (first / width..=last / width).map(bucket).collect())
}

fn dependencies(spans: &[Timing]) -> Vec<Dependency> {
    let nodes: HashMap<_, _> = spans.iter().filter_map(|span| Some((&span.span_id, node(span)?))).collect();
    let edges = group(spans, |span| {
        let sources = span.parent_id.iter().chain(&span.links).filter_map(|id| nodes.get(id).copied());
        sources.filter_map(|from| Some((from, node(span)?))).collect::<BTreeSet<_>>()
    });
    let dependency = |(((from, from_kind), (to, to_kind)), spans): ((Node<'_>, Node<'_>), Vec<_>)| {
        let Figures { count, errors, failures, .. } = figures(&spans);
        let [from, from_kind, to, to_kind] = [from, from_kind, to, to_kind].map(str::to_owned);
        Dependency { from, from_kind, to, to_kind, count, errors, failures }
    };
    edges.into_iter().map(dependency).collect()
}

/// A name and a kind.
type Node<'a> = (&'a str, &'a str);

fn node(span: &Timing) -> Option<Node<'_>> {
    match &*span.kind {
        "publish" => Some(("external", "publish")),
        "attempt" | "custom" => None,
        kind => Some((span.name.split_once(' ')?.1, kind)),
    }
}

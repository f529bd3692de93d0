//! Counters in the text format of Prometheus, of what the caller may see.

use std::fmt::Display;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::Refusal;
use crate::extract::Caller;
use crate::python;
use crate::server::Shared;
use crate::tally::{BUCKETS, Counts};

#[derive(Default)]
struct Page(String);

impl Page {
    fn family<V: Display>(
        &mut self,
        (name, kind, help): (&str, &str, &str),
        samples: impl IntoIterator<Item = (String, V)>,
    ) {
        self.0 += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        samples.into_iter().for_each(|(suffix, value)| self.0 += &format!("{name}{suffix} {value}\n"));
    }
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let pairs: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
    format!("{{{}}}", pairs.join(","))
}

pub(super) async fn read(caller: Caller, State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse, Refusal> {
    let activity = caller.activity().await?;
    let counts = shared.tally.seen_by(&caller);
    let mut page = Page::default();
    let of = |agent: &str, name, value: &str| labels(&[("agent", agent), (name, value)]);

    for counter in python::metrics::counters(&counts) {
        page.family((counter.name, "counter", counter.help), [(String::new(), counter.value)]);
    }

    let Counts { by_type, by_agent } = counts;
    let artifacts = by_type.iter().map(|(name, count)| (labels(&[("type", name)]), count));
    page.family(("flock_artifacts_total", "counter", "Artifacts published, by type."), artifacts);
    let runs = by_agent.iter().flat_map(|(agent, runs)| {
        // The caller may handle it, and is otherwise counted as failed itself.
        let failed = if caller.caller_of(agent).is_some() { "failed_inside" } else { "failed" };
        [(of(agent, "outcome", "succeeded"), runs.succeeded), (of(agent, "outcome", failed), runs.failed)]
    });
    page.family(("flock_runs_total", "counter", "Runs that have ended, by agent and outcome."), runs);
    let durations = by_agent.iter().flat_map(|(agent, runs)| {
        let (count, own) = ((runs.succeeded + runs.failed) as f64, labels(&[("agent", agent)]));
        let buckets = BUCKETS.iter().zip(runs.within).map(|(end, within)| (end.to_string(), within as f64));
        let buckets = buckets.chain([("+Inf".to_owned(), count)]);
        let buckets = buckets.map(move |(end, within)| (format!("_bucket{}", of(agent, "le", &end)), within));
        buckets.chain([(format!("_sum{own}"), runs.seconds), (format!("_count{own}"), count)])
    });
    page.family(("flock_run_duration_seconds", "histogram", "The time of a run, with its retries."), durations);
    let metered = || by_agent.iter().filter(|(_, runs)| runs.usage.calls() > 0);
    let calls = metered().map(|(agent, runs)| (labels(&[("agent", agent)]), runs.usage.calls()));
    page.family(("flock_model_calls_total", "counter", "Calls to models."), calls);
    let uncounted = metered().map(|(agent, runs)| (labels(&[("agent", agent)]), runs.usage.uncounted_calls()));
    page.family(("flock_model_uncounted_calls_total", "counter", "Calls whose tokens are not known."), uncounted);
    let tokens = metered().flat_map(|(agent, runs)| {
        let known = [("input", runs.usage.input_tokens()), ("output", runs.usage.output_tokens())];
        known.into_iter().filter_map(move |(direction, count)| Some((of(agent, "direction", direction), count?)))
    });
    page.family(("flock_model_tokens_total", "counter", "Tokens of the counted calls."), tokens);

    let now: Vec<_> = caller.agents().map(|agent| labels(&[("agent", agent.name)])).zip(activity).collect();
    page.family(
        ("flock_runs_running", "gauge", "Runs that execute."),
        now.iter().map(|it| (it.0.clone(), it.1.running)),
    );
    page.family(("flock_runs_queued", "gauge", "Runs in the queue."), now.iter().map(|it| (it.0.clone(), it.1.queued)));
    let held = now.iter().map(|it| (it.0.clone(), it.1.waiting.iter().map(|it| it.artifacts().len()).sum::<usize>()));
    page.family(("flock_inputs_waiting", "gauge", "Inputs that gates hold."), held);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.0))
}

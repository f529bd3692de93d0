//! The rows that are measured at run time.

use std::process::Command;

use crate::diamonds::Variant;
use crate::sample::{Sample, medians, of_command, once};
use crate::workload::Jobs;
use crate::workload::Workload::{Crunch, FanOut, Flock, GraphFlow, Latency, Tokio};
use crate::{Result, row};

const COUNT: u64 = 100_000;

pub(crate) fn rate(count: u64, seconds: f64) -> String {
    format!("{:.0} a second", count as f64 / seconds)
}

pub(crate) fn times(sample: Sample, base: Sample) -> String {
    format!("{:.3} s against {:.3} s", sample.seconds, base.seconds)
}

pub(crate) fn ratio(ratio: f64) -> String {
    format!("{ratio:.2} ×")
}

pub(crate) fn run() -> Result<()> {
    let (jobs, none) = (Jobs::instant(COUNT), Jobs::instant(1));
    let [flock, many, with_events, graph_flow, tokio, empty] = medians([
        Flock(Variant::OneByOne, jobs),
        Flock(Variant::Many, jobs),
        Flock(Variant::WithEvents, jobs),
        GraphFlow(jobs),
        Tokio(jobs),
        Flock(Variant::OneByOne, none),
    ])?;
    let against_peers = |it: Sample| {
        format!("{} graph-flow, {} tokio", ratio(graph_flow.seconds / it.seconds), ratio(tokio.seconds / it.seconds))
    };
    row("100,000 diamonds, `publish`", &rate(COUNT, flock.seconds), &against_peers(flock));
    row("100,000 diamonds, `publish_many`", &rate(COUNT, many.seconds), &against_peers(many));
    let against_unread = format!("{} the rate without", ratio(flock.seconds / with_events.seconds));
    row("100,000 diamonds, `publish`, with a reader of `events()`", &rate(COUNT, with_events.seconds), &against_unread);
    row("100,000 diamonds on graph-flow", &rate(COUNT, graph_flow.seconds), "");
    row("100,000 diamonds on tokio by hand", &rate(COUNT, tokio.seconds), "");
    python_peers(COUNT as f64 / flock.seconds)?;

    let memory = |it: Sample| format!("{:.2} KB", (it.peak_kb - empty.peak_kb) / COUNT as f64);
    let peers = format!("graph-flow {}, tokio {}", memory(graph_flow), memory(tokio));
    row("Memory a diamond, history kept", &memory(flock), &peers);

    let [call, by_hand, few_calls] = medians([
        Flock(Variant::Call, jobs),
        Flock(Variant::PublishAndWait, jobs),
        Flock(Variant::Call, Jobs::instant(COUNT / 10)),
    ])?;
    let work = "100,000 diamonds at once by `call`, against `publish`, `wait` and a query";
    row(work, &times(call, by_hand), &ratio(call.seconds / by_hand.seconds));
    let work = "100,000 calls at once, against 10,000";
    row(work, &times(call, few_calls), &ratio(call.seconds / few_calls.seconds));

    let sleepy = Jobs { count: 1000, sleep_ms: 200 };
    let [flock, tokio] = medians([Flock(Variant::OneByOne, sleepy), Tokio(sleepy)])?;
    row(
        "1,000 diamonds with 200 ms agents, against tokio",
        &times(flock, tokio),
        &ratio(flock.seconds / tokio.seconds),
    );

    let [latency] = medians([Latency])?;
    let measured = format!("median {:.0} µs, p99 {:.0} µs", latency.seconds * 1e6, latency.p99_seconds * 1e6);
    row("Publish to start, on an idle flock", &measured, "");

    let [two, one] = medians([Crunch { threads: 2 }, Crunch { threads: 1 }])?;
    row("CPU-heavy agents on 2 threads, against 1", &times(two, one), &ratio(two.seconds / one.seconds));
    Ok(())
}

fn python_peers(flock_rate: f64) -> Result<()> {
    for (name, module, script) in
        [("Python Flock", "flock", "on_flock.py"), ("LangGraph", "langgraph", "on_langgraph.py")]
    {
        let work = format!("1,000 diamonds on {name}");
        match python_sample(module, script, &["1000"])?.map(|sample| sample.seconds) {
            Some(seconds) => {
                row(&work, &rate(1000, seconds), &format!("Flock is {:.0} ×", flock_rate * seconds / 1000.0))
            }
            None => row(&work, "not installed", ""),
        }
    }
    Ok(())
}

/// `PYTHON` names the interpreter. `None` if it cannot import the module.
pub(crate) fn python(module: &str, script: &str) -> Option<Command> {
    let python = || Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
    let finds = format!("import importlib.util, sys; sys.exit(not importlib.util.find_spec({module:?}))");
    let mut command = python();
    command.args(["-B", &format!("{}/python/{script}", env!("CARGO_MANIFEST_DIR"))]);
    python().args(["-c", &finds]).status().is_ok_and(|status| status.success()).then_some(command)
}

pub(crate) fn python_sample(module: &str, script: &str, arguments: &[&str]) -> Result<Option<Sample>> {
    python(module, script).map(|mut python| of_command(python.args(arguments))).transpose()
}

pub(crate) fn scale() -> Result<()> {
    let diamonds = |variant, count| Flock(variant, Jobs::instant(count));
    let [base, million, agents, keys] = medians([
        diamonds(Variant::OneByOne, COUNT),
        diamonds(Variant::OneByOne, 10 * COUNT),
        diamonds(Variant::UnrelatedAgents, COUNT),
        diamonds(Variant::WaitingKeys, COUNT),
    ])?;
    let each = format!("{:.1} µs against {:.1} µs", million.seconds, base.seconds * 10.0);
    row("Time a diamond, at 1,000,000 against 100,000", &each, &ratio(million.seconds / base.seconds / 10.0));
    row("With 1,000 unrelated agents", &times(agents, base), &ratio(agents.seconds / base.seconds));
    row("With 100,000 join keys waiting", &times(keys, base), &ratio(keys.seconds / base.seconds));

    let [wide, narrow] = medians([FanOut(COUNT), FanOut(COUNT / 10)])?;
    row(
        "A fan-out of 100,000, paired and gathered, against 10,000",
        &times(wide, narrow),
        &ratio(wide.seconds / narrow.seconds),
    );

    let (long, short) =
        (once(diamonds(Variant::Retention, 50 * COUNT))?, once(diamonds(Variant::Retention, 10 * COUNT))?);
    let peaks = format!("{:.0} MB against {:.0} MB", long.peak_kb / 1024.0, short.peak_kb / 1024.0);
    row("Peak memory with retention, at 5,000,000 against 1,000,000", &peaks, &ratio(long.peak_kb / short.peak_kb));
    Ok(())
}

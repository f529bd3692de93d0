//! The states that earlier Flocks have carried across continue-as-new still go on to the same runs and messages.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{every_kind_of_gate, layout, limits};
use crate::base::clock::Time;
use crate::base::const_text::hash_name;
use crate::board::Limits;
use crate::cluster::messages::{CommandPage, RunJob, RunResult};
use crate::cluster::payload::Packed;
use crate::cluster::shard_state::ShardState;
use crate::cluster::wiring::WiringLayout;
use crate::spec::wiring::fixtures::{agent, all, gate, on, output, slot, step};
use crate::spec::{AgentSpec, BatchSpec, GateSpec, Pairing, Window};

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(path)
}

fn launch_all(shard_state: &mut ShardState) -> Vec<(u64, RunJob)> {
    std::iter::from_fn(|| shard_state.launch_next()).collect()
}

/// The first line of a file in `temporal-carried-2`.
#[derive(Deserialize)]
struct Recording {
    is_isolated: bool,
    state: Packed,
}

/// Each further line: what the shard was told next, and what the Flock that wrote the state did then.
#[derive(Deserialize)]
struct RecordedStep {
    input: Value,
    runs: Vec<String>,
    /// A digest of the JSON of all that the shard put out.
    digest: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ShardInput {
    #[serde(rename = "page")]
    CommandPage(CommandPage),
    #[serde(rename = "landed")]
    RunResult(u64, RunResult),
    Tick(Time),
}

fn check_step(
    shard_state: &mut ShardState,
    layout: &WiringLayout,
    agents: &[AgentSpec<'_>],
    step: &RecordedStep,
    context: &str,
) {
    let input = ShardInput::deserialize(&step.input).unwrap();
    assert_eq!(serde_json::to_string(&input).unwrap(), step.input.to_string(), "{context}");
    match input {
        ShardInput::CommandPage(page) => shard_state.apply_page(page),
        ShardInput::RunResult(number, result) => shard_state.finish_run(number, result),
        ShardInput::Tick(now) => shard_state.tick(now.into()),
    }
    let aborted = shard_state.take_aborted();
    let jobs = launch_all(shard_state);
    let describe = |(number, job): &(u64, RunJob)| {
        let inputs = Vec::from_iter(job.input_ids().map(ToString::to_string));
        format!("{number}: {}({})", agents[layout.agent_of(job)].name, inputs.join(", "))
    };
    assert_eq!(Vec::from_iter(jobs.iter().map(describe)), step.runs, "{context}");
    let messages = serde_json::to_string(&(aborted, jobs, shard_state.take_update(), shard_state.views(None))).unwrap();
    assert_eq!(format!("{:016x}", hash_name(&messages)), step.digest, "{context}: {messages}");
}

/// Together the recordings have every kind of waiting input, group, timer and pending message.
#[test]
fn recorded_states_go_on_to_the_same_runs_and_the_same_bytes() {
    let agents = every_kind_of_gate();
    let files = Vec::from_iter(fixture("temporal-carried-2").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(files.len() >= 10, "{files:?}");
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let (first_line, steps) = text.split_once('\n').unwrap();
        let Recording { is_isolated, state } = serde_json::from_str(first_line).unwrap();
        let layout = layout(&agents, limits(is_isolated));
        let repacked = ShardState::unpack(&layout, &state).unwrap().pack().unwrap();
        for (form, state) in [("as recorded", state), ("repacked", repacked)] {
            let mut shard_state = ShardState::unpack(&layout, &state).unwrap();
            for (nth, step) in steps.lines().enumerate() {
                let context = format!("{file:?} {form}, line {}", nth + 2);
                check_step(&mut shard_state, &layout, &agents, &serde_json::from_str(step).unwrap(), &context);
            }
        }
    }
}

/// The gates of the flock that made the recorded histories.
fn agents_of_histories() -> Vec<AgentSpec<'static>> {
    let join = Pairing::Join(Window::Time(Duration::from_secs(2)));
    let batch = BatchSpec { size: Some(4), timeout: Some(Duration::from_secs(1)) };
    vec![
        agent("pair", &[gate(&[slot("B"), slot("C")])], &[output("Echo")]),
        agent("join", &[GateSpec { pairing: join, ..gate(&[slot("A"), slot("D")]) }], &[]),
        step("late", "A", "Secret"),
        agent("batch", &[GateSpec { batch: Some(batch), ..on("B") }], &[]),
        step("spread", "A", "B"),
        step("double", "B", "C"),
        agent("sum", &[gate(&[slot("A"), all("C")])], &[output("D")]),
    ]
}

/// A history that continues another begins by fetching the carried state, so that is its first activity's result.
fn carried_into(history: &str) -> Packed {
    let history: Value = serde_json::from_slice(&std::fs::read(fixture(history)).unwrap()).unwrap();
    let result = "/attributes/ActivityTaskCompletedEventAttributes/result/payloads/0/data";
    let data = history["events"].as_array().unwrap().iter().find_map(|event| event.pointer(result)).unwrap();
    serde_json::from_slice(&BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap()).unwrap()
}

#[test]
fn the_states_in_recorded_histories_go_on_to_their_runs() {
    let agents = agents_of_histories();
    let layout = layout(&agents, Limits::default());
    for (history, expected) in [
        ("temporal-1/cascade-1.json", "pair/2 pair/2 pair/2 sum/8"),
        ("temporal-2/cascade-1.json", "pair/2 pair/2 pair/2 pair/2 batch/4 pair/2 sum/8"),
    ] {
        let mut shard_state = ShardState::unpack(&layout, &carried_into(history)).unwrap();
        let mut runs = Vec::new();
        for (number, job) in launch_all(&mut shard_state) {
            assert!(!shard_state.is_empty(), "{history}");
            runs.push(format!("{}/{}", agents[layout.agent_of(&job)].name, job.inputs.len()));
            let result = json!({ "at": 0, "failed": false, "arrivals": [], "is_cancelled": false });
            shard_state.finish_run(number, serde_json::from_value(result).unwrap());
        }
        assert_eq!(runs.join(" "), expected, "{history}");
        assert!(shard_state.is_empty(), "{history}");
    }
}

#[test]
fn a_state_of_a_later_version_is_refused_whatever_its_shape() {
    let layout = layout(&every_kind_of_gate(), limits(false));
    let mut same_shape: Value = ShardState::new(&layout, "cascade/w").pack().unwrap().unpack().unwrap();
    let later = same_shape["version"].as_u64().unwrap() + 1;
    same_shape["version"] = later.into();
    for state in [same_shape, json!({ "board": "of another shape", "version": later })] {
        let error = ShardState::unpack(&layout, &Packed::new(&state).unwrap()).err().unwrap().to_string();
        assert!(error.contains("a newer Flock") && error.contains(&format!("in version {later}")), "{error}");
    }
}

//! Tests each check with the mistake that it finds, and with the most similar wiring that is correct.

mod batches;
mod contract;
mod cycles;
mod flow;
mod index;
mod names;
mod nested_flow;
mod supply;

use super::fixtures::workflow;
use super::problems;
use crate::spec::AgentSpec;

/// The problems of a workflow with these inputs.
fn check(inputs: &[&'static str], agents: &[AgentSpec<'_>]) -> Vec<String> {
    problems(agents, Some(&workflow(inputs, &[])))
}

/// Asserts that there is one problem for each of `parts`, and that it has those words.
#[track_caller]
fn expect(problems: Vec<String>, parts: &[&str]) {
    assert_eq!(problems.len(), parts.len(), "{problems:#?}");
    for (problem, part) in problems.iter().zip(parts) {
        assert!(problem.contains(part), "{problem:?} lacks {part:?}");
    }
}

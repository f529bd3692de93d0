//! Runs a workflow's wiring checks during `cargo build`, and turns the first problem into a compile error.
#![allow(clippy::missing_panics_doc, reason = "these panics are compile errors")]

use crate::agent::workflow::Workflow;
use crate::spec::wiring::{self, ProblemSite, Sizes};
use crate::spec::{AgentSpec, WorkflowSpec};

/// The size of the message buffer, in bytes. A longer message is truncated.
const MESSAGE_LEN: usize = 2048;

/// The descriptions of the agents of a workflow that has that many.
pub const fn agent_specs<W: Workflow, const AGENTS: usize>() -> [AgentSpec<'static>; AGENTS] {
    let mut specs = [AgentSpec::DEFAULT; AGENTS];
    each!((position, agent) in W::AGENT_LIST => { specs[position] = *agent.spec });
    specs
}

/// The parameters of [`WiringCheck::of`]. All are zero if another mistake keeps the workflow from being checked.
pub const fn check_sizes(workflow: &WorkflowSpec) -> Sizes {
    match wiring::sizes(workflow) {
        Some(sizes) => sizes,
        None => Sizes::NONE,
    }
}

/// Fails the build, at the tokens of its caller, if `agent` cannot use `callee`. A mistake inside `callee` has its own
/// error, and may be the cause.
#[track_caller]
pub const fn check_callee(agent: &AgentSpec<'_>, callee: Option<&WorkflowSpec>) {
    if let Some(callee) = callee
        && *callee.members.is_sound
    {
        let mut text = [0; MESSAGE_LEN];
        let (site, len) = wiring::contract_problem(agent, callee, &mut text);
        WiringCheck { site, text, len }.agent(0);
    }
}

/// The first problem of a workflow, if it has one.
///
/// `#[workflow]` calls [`input`](Self::input), [`agent`](Self::agent) or [`output`](Self::output) once for each of
/// its tokens, with that token's span, and the call for the token at fault panics. The compiler leaves
/// `#[track_caller]` frames out of its error, so the user sees that token and nothing of this file.
#[derive(Debug)]
pub struct WiringCheck {
    /// The input, agent or output at fault.
    site: Option<ProblemSite>,
    /// The message, in the first `len` bytes.
    text: [u8; MESSAGE_LEN],
    len: usize,
}

impl WiringCheck {
    /// Checks the wiring of `workflow`, unless one of its agents or inner workflows already has a compile error.
    pub const fn of<const TABLE: usize, const FLOW: usize, const NESTED: usize>(workflow: &WorkflowSpec) -> Self {
        let mut text = [0; MESSAGE_LEN];
        let (site, len) = match TABLE {
            0 => wiring::recursion_problem(workflow, &mut text),
            _ => wiring::first_problem::<TABLE, FLOW, NESTED>(workflow, &mut text),
        };
        Self { site, text, len }
    }

    /// Whether it has found nothing.
    pub const fn has_passed(&self) -> bool {
        self.site.is_none()
    }

    /// Checks that the fallback of `agent` fits it. A problem is with the agent at position 0.
    pub const fn of_fallback(agent: &AgentSpec<'_>) -> Self {
        let mut text = [0; MESSAGE_LEN];
        let (site, len) = wiring::fallback_problem(agent, &mut text);
        Self { site, text, len }
    }

    /// Panics if the problem is with the entry of `inputs(..)` at `position`.
    #[track_caller]
    pub const fn input(&self, position: usize) {
        if matches!(self.site, Some(ProblemSite::Input(at)) if at == position) {
            panic!("{}", self.message());
        }
    }

    /// Panics if the problem is with the entry of `agents(..)` at `position`.
    #[track_caller]
    pub const fn agent(&self, position: usize) {
        if matches!(self.site, Some(ProblemSite::Agent(at)) if at == position) {
            panic!("{}", self.message());
        }
    }

    /// Panics if the problem is with the entry of `outputs(..)` at `position`.
    #[track_caller]
    pub const fn output(&self, position: usize) {
        if matches!(self.site, Some(ProblemSite::Output(at)) if at == position) {
            panic!("{}", self.message());
        }
    }

    const fn message(&self) -> &str {
        let mut len = self.len;
        // A truncated message may end inside a character.
        loop {
            match std::str::from_utf8(self.text.split_at(len).0) {
                Ok(message) => return message,
                Err(error) => len = error.valid_up_to(),
            }
        }
    }
}

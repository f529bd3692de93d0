//! Runs a workflow's wiring checks during `cargo build`, and turns the first problem into a compile error.

use crate::agent::workflow::Workflow;
use crate::spec::AgentSpec;
use crate::spec::wiring::{self, ProblemSite};

/// The size of the message buffer, in bytes. A longer message is truncated.
const MESSAGE_LEN: usize = 2048;

const fn specs<W: Workflow, const AGENTS: usize>() -> [AgentSpec<'static>; AGENTS] {
    let mut specs = [AgentSpec::DEFAULT; AGENTS];
    each!((position, agent) in W::AGENT_LIST => { specs[position] = *agent.spec });
    specs
}

/// The `SCRATCH` that [`WiringCheck::of`] needs for a workflow with that many agents.
pub const fn scratch_len<W: Workflow, const AGENTS: usize>() -> usize {
    wiring::scratch_len(&specs::<W, AGENTS>(), W::SPEC)
}

/// The `FLOW` that [`WiringCheck::of`] needs for a workflow with that many agents.
pub const fn flow_len<W: Workflow, const AGENTS: usize>() -> usize {
    wiring::flow_len(&specs::<W, AGENTS>(), W::SPEC)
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
    /// Checks the wiring of `W`, unless one of its agents already has a compile error.
    pub const fn of<W: Workflow, const AGENTS: usize, const SCRATCH: usize, const FLOW: usize>() -> Self {
        let agents = specs::<W, AGENTS>();
        let mut text = [0; MESSAGE_LEN];
        each!(agent in &agents => {
            if agent.broken || (agent.fallback.is_some() && wiring::fallback_problem(agent, &mut []).0.is_some()) {
                return Self { site: None, text, len: 0 };
            }
        });
        let (site, len) = wiring::first_problem::<SCRATCH, FLOW>(&agents, W::SPEC, &mut text);
        Self { site, text, len }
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

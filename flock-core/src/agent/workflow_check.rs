//! Runs the checks during `cargo build`, and turns the first problem into a compile error.

use crate::agent::workflow::Workflow;
use crate::spec::AgentSpec;
use crate::spec::wiring::{self, Site};

/// A longer message is cut short.
const MESSAGE_LEN: usize = 2048;

const fn specs<W: Workflow, const AGENTS: usize>() -> [AgentSpec<'static>; AGENTS] {
    let mut specs = [AgentSpec::DEFAULT; AGENTS];
    each!((position, member) in W::AGENT_LIST => { specs[position] = *member.spec });
    specs
}

/// The `SCRATCH` that [`WiringCheck::of`] needs for a workflow with that many agents.
pub const fn scratch_len<W: Workflow, const AGENTS: usize>() -> usize {
    wiring::scratch_len(&specs::<W, AGENTS>(), W::SPEC)
}

/// Likewise its `FLOW`.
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
    site: Option<Site>,
    text: [u8; MESSAGE_LEN],
    len: usize,
}

impl WiringCheck {
    /// Checks `W`.
    pub const fn of<W: Workflow, const AGENTS: usize, const SCRATCH: usize, const FLOW: usize>() -> Self {
        let (agents, mut text) = (specs::<W, AGENTS>(), [0; MESSAGE_LEN]);
        each!(agent in &agents => {
            if agent.broken {
                return Self { site: None, text, len: 0 };
            }
        });
        let (site, len) = wiring::first_problem::<SCRATCH, FLOW>(&agents, W::SPEC, &mut text);
        Self { site, text, len }
    }

    /// Panics if the problem is with this one of `inputs(..)`.
    #[track_caller]
    pub const fn input(&self, position: usize) {
        if matches!(self.site, Some(Site::Input(at)) if at == position) {
            panic!("{}", self.message());
        }
    }

    /// Panics if the problem is with this one of `agents(..)`.
    #[track_caller]
    pub const fn agent(&self, position: usize) {
        if matches!(self.site, Some(Site::Agent(at)) if at == position) {
            panic!("{}", self.message());
        }
    }

    /// Panics if the problem is with this one of `outputs(..)`.
    #[track_caller]
    pub const fn output(&self, position: usize) {
        if matches!(self.site, Some(Site::Output(at)) if at == position) {
            panic!("{}", self.message());
        }
    }

    const fn message(&self) -> &str {
        let mut len = self.len;
        // A message that was cut short may end inside a character.
        loop {
            match std::str::from_utf8(self.text.split_at(len).0) {
                Ok(message) => return message,
                Err(error) => len = error.valid_up_to(),
            }
        }
    }
}

//! A flock as a caller from outside the process uses it: by names and JSON, and limited to what that caller may see.
//!
//! The server and the command line are built on this. It is not public API. This file has the caller's identity and the
//! flock's description.
//!
//! | File | Has |
//! |---|---|
//! | `reading`, `ids` | The queries; what an id stands for |
//! | `activity`, `runs` | Counts of runs; lists of them, with their states |
//! | `writing`, `calling`, `rerun` | Publish, invoke and cancel; calls; reruns |
//! | `inbox`, `missing_inputs` | The questions for people; what gates lack of them |
//! | `boundary`, `nesting`, `samples` | The flock's inputs and outputs; inner workflows; a valid value of a type |

mod activity;
mod boundary;
mod calling;
mod ids;
mod inbox;
mod missing_inputs;
mod nesting;
mod reading;
mod rerun;
mod runs;
mod samples;
mod writing;

use std::sync::{Arc, Weak};

pub use self::activity::Activity;
pub use self::calling::StartedCall;
pub use self::ids::{FoundId, IdKind};
pub use self::missing_inputs::MissingInput;
pub use self::nesting::{AgentTree, CallSite, WorkflowTree};
pub use self::runs::ListedRun;
pub use self::writing::Submission;
use crate::agent::events::Observer;
use crate::agent::trace::{Recorder, Span};
use crate::data::types::TypeInfo;
use crate::data::visibility::ReaderIdentity;
use crate::spec::{AgentSpec, ApprovalSpec, WorkflowSpec};
use crate::{CorrelationId, Flock, Result, Visibility};

/// One caller's access to a flock. Embargoes are checked against the time at which the `Access` was made.
#[derive(Clone, Debug)]
pub struct Access {
    flock: Flock,
    /// The caller's identity. With `None`, the caller sees everything.
    reader: Option<ReaderIdentity>,
}

impl Access {
    /// Access for an operator, who sees everything.
    pub fn unrestricted(flock: Flock) -> Self {
        Self { flock, reader: None }
    }

    /// Access for a caller who sees what an agent of this name, these labels and this tenant would.
    pub fn restricted(flock: Flock, name: &str, labels: &[String], tenant: Option<&str>) -> Self {
        let now = flock.runtime().clock.now();
        let reader = ReaderIdentity::of_caller(name, labels, tenant, now);
        Self { flock, reader: Some(reader) }
    }

    /// The flock itself, which sees everything.
    pub fn flock(&self) -> &Flock {
        &self.flock
    }

    /// Whether the caller sees everything.
    pub fn is_unrestricted(&self) -> bool {
        self.reader.is_none()
    }

    /// Whether the caller may see what has this visibility.
    pub fn sees(&self, visibility: &Visibility) -> bool {
        self.reader.as_ref().is_none_or(|reader| reader.sees(visibility))
    }

    /// The id of a cascade as the caller writes it: without its own tenant's prefix.
    pub fn cascade_name(&self, cascade: &CorrelationId) -> String {
        cascade.name_for(self.tenant())
    }

    fn tenant(&self) -> Option<&str> {
        self.reader.as_ref()?.tenant.as_deref()
    }

    /// Fails if the flock takes no more publishes.
    pub fn check_open(&self) -> Result<()> {
        self.flock.runtime().locked(|locked| locked.check_open())
    }

    /// Tells `observer` of every commit from now on, until the observer is dropped.
    pub fn observe(&self, observer: Weak<dyn Observer>) {
        self.flock.runtime().observe(observer);
    }

    /// The recorder of the flock's spans, if tracing is on.
    pub fn recorder(&self) -> Option<Arc<dyn Recorder>> {
        Some(self.flock.runtime().services.resources.tracer.as_ref()?.recorder.clone())
    }

    /// The spans that this process has open, whatever the caller may see. `with_payloads` says which need those.
    pub fn spans_under_way(&self, with_payloads: impl Fn(&Span) -> bool) -> Vec<Span> {
        let runtime = self.flock.runtime();
        let tracer = runtime.services.resources.tracer.as_ref();
        tracer.map(|tracer| tracer.spans_under_way(runtime.clock.now(), with_payloads)).unwrap_or_default()
    }

    /// The flock's workflow, or `None` for a flock that was composed at run time.
    pub fn workflow(&self) -> Option<&'static WorkflowSpec> {
        self.flock.runtime().settings.workflow
    }

    /// The flock's agents in the order in which they were added, and then those of its inner workflows.
    pub fn agents(&self) -> impl Iterator<Item = AgentSpec<'_>> {
        self.flock.runtime().agents.iter().map(|agent| agent.spec())
    }

    /// The tools of an agent whose calls wait for a person.
    pub fn approvals_of(&self, agent: &str) -> Vec<ApprovalSpec> {
        self.flock.runtime().agent(agent).map(|agent| agent.approvals()).unwrap_or_default()
    }

    /// Whether the type is a question or an answer, and no agent consumes or publishes it.
    pub fn is_only_for_inbox(&self, info: &TypeInfo) -> bool {
        self.flock.is_only_for_inbox(info)
    }

    /// Every type that the flock knows, once.
    pub fn types(&self) -> Vec<&'static TypeInfo> {
        self.flock.types()
    }

    /// The type of exactly this name.
    pub fn type_named(&self, name: &str) -> Option<&'static TypeInfo> {
        self.flock.type_named(name)
    }

    /// Like [`type_named`](Self::type_named), for a type that may be published.
    pub fn input_named(&self, name: &str) -> Result<&'static TypeInfo> {
        self.flock.input_named(name)
    }

    /// Whether this type may be published from outside.
    pub fn is_input(&self, info: &TypeInfo) -> bool {
        self.flock.is_input(info)
    }
}

//! A flock as a caller from outside the process has it: by names and JSON, and through that caller's visibility.
//!
//! The server and the command line are built on this. It is not public API.

mod in_order;
mod reading;
mod writing;

use std::sync::{Arc, Weak};

use foldhash::HashSet;

pub use self::reading::Activity;
pub use self::writing::Submission;
use super::Flock;
use crate::agent::spec::AgentSpec;
use crate::events::Observer;
use crate::trace::Recorder;
use crate::types::TypeInfo;
use crate::visibility::Reader;
use crate::workflow::WorkflowSpec;
use crate::{CorrelationId, Error, FlockType, Result, Visibility, WorkflowError};

/// One caller's access to a flock. Embargoes are judged by the moment at which it was made.
#[derive(Clone, Debug)]
pub struct Access {
    flock: Flock,
    /// `None` sees everything.
    reader: Option<Reader>,
}

impl Access {
    /// For whoever operates the flock.
    pub fn unrestricted(flock: Flock) -> Self {
        Self { flock, reader: None }
    }

    /// For a caller who sees what an agent of this name, these labels and this tenant would.
    pub fn restricted(flock: Flock, name: &str, labels: &[String], tenant: Option<&str>) -> Self {
        let now = flock.runtime().clock.now();
        let reader = Reader { name: name.to_owned(), labels: labels.to_vec(), tenant: tenant.map(str::to_owned), now };
        Self { flock, reader: Some(reader) }
    }

    /// The flock itself, which sees everything.
    pub fn flock(&self) -> &Flock {
        &self.flock
    }

    /// Whether it sees everything.
    pub fn is_unrestricted(&self) -> bool {
        self.reader.is_none()
    }

    /// Whether the caller may see what has this visibility.
    pub fn sees(&self, visibility: &Visibility) -> bool {
        self.reader.as_ref().is_none_or(|reader| reader.sees(visibility))
    }

    /// The id of a cascade as the caller writes it.
    pub fn name_of(&self, cascade: &CorrelationId) -> String {
        cascade.name_for(self.tenant())
    }

    fn tenant(&self) -> Option<&str> {
        self.reader.as_ref()?.tenant.as_deref()
    }

    /// Fails if the flock takes no more publishes.
    pub fn check_open(&self) -> Result<()> {
        self.flock.runtime().locked(|locked| locked.check_open())
    }

    /// Tells `observer` of every commit from now on, for as long as it lives.
    pub fn observe(&self, observer: Weak<dyn Observer>) {
        self.flock.runtime().locked(|locked| locked.state.events.observers.push(observer));
    }

    /// What takes the flock's spans, if tracing is on.
    pub fn recorder(&self) -> Option<Arc<dyn Recorder>> {
        Some(self.flock.runtime().settings.tracer.as_ref()?.recorder.clone())
    }

    /// `None` for a flock that was composed at run time.
    pub fn workflow(&self) -> Option<&'static WorkflowSpec> {
        self.flock.runtime().settings.workflow
    }

    /// In the order in which they were added.
    pub fn agents(&self) -> impl Iterator<Item = AgentSpec<'_>> {
        self.flock.runtime().members.iter().map(|member| member.agent.spec())
    }

    /// Every type that the flock knows, once.
    pub fn types(&self) -> Vec<&'static TypeInfo> {
        let mut seen = HashSet::default();
        self.mentioned_types().filter(|info| seen.insert(info.name)).collect()
    }

    /// The type of this name. Failing that, `Order` finds `shop.Order` and `__main__.Order` finds `Order`, if only one
    /// type fits.
    pub fn type_named(&self, name: &str) -> Option<&'static TypeInfo> {
        let qualifies = |long: &str, bare: &str| long.rsplit_once('.').is_some_and(|(_, last)| last == bare);
        self.mentioned_types().find(|info| info.name == name).or_else(|| {
            let mut fitting = self.types();
            fitting.retain(|info| qualifies(info.name, name) || qualifies(name, info.name));
            fitting.pop().filter(|_| fitting.is_empty())
        })
    }

    /// Like [`type_named`](Self::type_named), for a type that may be published.
    pub fn input_named(&self, name: &str) -> Result<&'static TypeInfo> {
        self.type_named(name).filter(|info| self.is_input(info)).ok_or_else(|| {
            let inputs: Vec<_> = self.types().into_iter().filter(|it| self.is_input(it)).map(|it| it.name).collect();
            Error::Refused(format!("`{name}` is not an input of this flock, which takes {}", inputs.join(", ")))
        })
    }

    /// Whether it may be published from outside. Failures and decisions are the flock's own word.
    pub fn is_input(&self, info: &TypeInfo) -> bool {
        match self.workflow() {
            Some(workflow) => workflow.inputs.iter().any(|input| input.name == info.name),
            None => info.question.is_none() && info.name != WorkflowError::NAME,
        }
    }

    fn mentioned_types(&self) -> impl Iterator<Item = &'static TypeInfo> {
        let of_agents = self.agents().flat_map(|agent| {
            let consumed = agent.gates.iter().flat_map(|gate| gate.slots).map(|slot| slot.info);
            consumed.chain(agent.outputs.iter().map(|output| output.info))
        });
        let inputs = self.workflow().into_iter().flat_map(|workflow| workflow.inputs).copied();
        inputs.chain(of_agents).chain([WorkflowError::INFO])
    }
}

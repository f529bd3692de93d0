//! Layer 6: an agent's code, and everything that the code can use while it runs. Nothing here starts a run or changes
//! the board.
//!
//! An agent is a *spec*, its `const` description, and a *behavior*, the user's code. This file has the traits that find
//! both from the Rust item that carries `#[agent]`.
//!
//! | Modules | Job |
//! |---|---|
//! | `behavior`, `closures`, `params`, `returns`, `hand_off` | What the code that `#[agent]` generates calls |
//! | `teaching` | Examples, instructions, and checks of outputs |
//! | `workflow`, `workflow_check` | What the code that `#[workflow]` generates calls |
//! | `callee`, `workflow_tool` | The workflows that an agent uses |
//! | `registered`, `inner_workflow`, `services` | The agents and shared resources of a built flock |
//! | `run`, `ctx`, `groups` | One run, and the agent's handle to it |
//! | `cache_scope` | Which runs may share an engine's cache of prompts |
//! | `journal`, `tool_approval` | What a run has done, and how it waits for people |
//! | `engine`, `tool`, `context`, `semantic`, `component` | Traits that users implement to extend an agent |
//! | `skills` | Folders of instructions that a model loads through tools |
//! | `budget`, `trace`, `events` | Limiting and observing runs |

pub(crate) mod behavior;
pub(crate) mod budget;
pub(crate) mod cache_scope;
pub(crate) mod callee;
pub(crate) mod closures;
pub(crate) mod component;
pub(crate) mod context;
pub(crate) mod ctx;
pub(crate) mod engine;
pub(crate) mod events;
pub(crate) mod groups;
pub(crate) mod hand_off;
pub(crate) mod inner_workflow;
pub(crate) mod journal;
pub(crate) mod params;
pub(crate) mod registered;
pub(crate) mod returns;
pub(crate) mod run;
pub(crate) mod semantic;
pub(crate) mod services;
pub(crate) mod skills;
pub(crate) mod teaching;
pub(crate) mod tool;
pub(crate) mod tool_approval;
pub(crate) mod trace;
pub(crate) mod workflow;
pub(crate) mod workflow_check;
mod workflow_tool;

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use self::behavior::Behavior;
use crate::spec::AgentSpec;

/// The type that describes an agent: its unit struct, or a hidden marker type of its fn. Only `#[agent]` implements it.
pub trait Declared: 'static {
    /// The options of the attribute, as data.
    #[doc(hidden)]
    const SPEC: &'static AgentSpec<'static>;

    /// The agent's fn, and the closures in the attribute.
    #[doc(hidden)]
    fn behavior() -> Behavior;
}

/// Says what [`invoke`](crate::Flock::invoke) takes and gives for an agent. Only `#[agent]` implements it.
///
/// The two are parameters, not associated types, so that a public agent may use private types.
pub trait Signature<Input, Output>: Declared {}

/// An agent: a unit struct or an async fn with `#[agent]`.
///
/// `Kind` only keeps the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "this is not an agent",
    label = "this lacks `#[agent(..)]`",
    note = "put `#[agent(consumes(..), publishes(..))]` on an async fn or a unit struct"
)]
pub trait IntoAgent<Kind>: Sized {
    /// The type that describes the agent.
    type Declared: Declared;

    #[doc(hidden)]
    fn into_name(self) -> Arc<str> {
        Self::Declared::SPEC.name.into()
    }

    /// A copy of this agent under another name, to register the same agent several times.
    fn named(self, name: impl Into<String>) -> Named<Self::Declared> {
        Named { name: name.into().into(), declared: PhantomData }
    }
}

#[diagnostic::do_not_recommend]
impl<D: Declared> IntoAgent<()> for D {
    type Declared = D;
}

macro_rules! agent_for_fn {
    ($($parameter:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, D, Fut, $($parameter),*> IntoAgent<fn(D, Fut, $($parameter),*)> for F
        where
            F: Fn($($parameter),*) -> AgentFuture<D, Fut>,
            D: Declared,
        {
            type Declared = D;
        }
    };
}

for_each_arity!(agent_for_fn);

/// An agent under another name, from [`IntoAgent::named`].
pub struct Named<D> {
    name: Arc<str>,
    declared: PhantomData<fn() -> D>,
}

#[diagnostic::do_not_recommend]
impl<D: Declared> IntoAgent<Named<()>> for Named<D> {
    type Declared = D;

    fn into_name(self) -> Arc<str> {
        self.name
    }
}

impl<D> Clone for Named<D> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), declared: PhantomData }
    }
}

impl<D> fmt::Debug for Named<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Named").field(&self.name).finish()
    }
}

/// An agent, or its name: what [`explain`](crate::Flock::explain) takes.
///
/// `Kind` only keeps the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "this is neither an agent nor the name of one",
    note = "pass an async fn or a unit struct that has `#[agent(..)]`, or a `&str`"
)]
pub trait AgentName<Kind> {
    #[doc(hidden)]
    fn agent_name(self) -> Arc<str>;

    /// That of the agent's [`Declared`] type, unless this is only a name.
    #[doc(hidden)]
    fn agent_type(&self) -> Option<TypeId> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<A: IntoAgent<Kind>, Kind> AgentName<(Kind,)> for A {
    fn agent_name(self) -> Arc<str> {
        self.into_name()
    }

    fn agent_type(&self) -> Option<TypeId> {
        Some(TypeId::of::<A::Declared>())
    }
}

#[diagnostic::do_not_recommend]
impl<S: AsRef<str> + ?Sized> AgentName<()> for &S {
    fn agent_name(self) -> Arc<str> {
        self.as_ref().into()
    }
}

pin_project_lite::pin_project! {
    /// What an agent fn returns: its own future, tagged with the type that describes the agent.
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct AgentFuture<D, Fut> {
        #[pin]
        future: Fut,
        declared: PhantomData<fn() -> D>,
    }
}

impl<D, Fut> AgentFuture<D, Fut> {
    /// Tags `future` with `D`.
    pub fn new(future: Fut) -> Self {
        Self { future, declared: PhantomData }
    }
}

impl<D, Fut: Future> Future for AgentFuture<D, Fut> {
    type Output = Fut::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().future.poll(context)
    }
}

/// An agent with its Rust type erased.
pub struct Agent {
    pub(crate) name: Arc<str>,
    /// Identifies the agent's [`Declared`] type, which renamed copies share.
    pub(crate) type_id: TypeId,
    pub(crate) declared: &'static AgentSpec<'static>,
    pub(crate) behavior: Behavior,
}

impl Agent {
    /// Erases the type of `agent`.
    pub fn new<A: IntoAgent<Kind>, Kind>(agent: A) -> Self {
        Self {
            name: agent.into_name(),
            type_id: TypeId::of::<A::Declared>(),
            declared: A::Declared::SPEC,
            behavior: A::Declared::behavior(),
        }
    }

    /// The agent, and then its fallback if it has one.
    pub(crate) fn with_backup(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.behavior.backup.as_deref())
    }

    /// Calls `edit` on the agent, and then on its fallback if it has one.
    pub(crate) fn edit_with_backup(&mut self, mut edit: impl FnMut(&mut Self)) {
        edit(self);
        if let Some(backup) = &mut self.behavior.backup {
            edit(backup);
        }
    }

    /// The declared spec, with the name that this copy is registered under.
    pub(crate) fn spec(&self) -> AgentSpec<'_> {
        AgentSpec { name: &self.name, ..*self.declared }
    }
}

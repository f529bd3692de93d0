//! An agent's declaration as plain `const` data, which the wiring checks read during `cargo build`.
//!
//! `#[agent]` writes these as struct literals, so the fields are public. They are not part of the API.
#![allow(missing_docs)]

use std::time::Duration;

use crate::data::decision::question::Test;
use crate::data::types::TypeInfo;
use crate::data::visibility::Viewer;
use crate::{AnyArtifact, Visibility};

#[derive(Clone, Copy, Debug)]
pub struct AgentSpec<'a> {
    /// Borrowed, because a copy made by `named` has its name only at run time.
    pub name: &'a str,
    pub doc: &'static str,
    pub gates: &'static [GateSpec],
    /// In place of gates.
    pub schedule: Option<ScheduleSpec>,
    /// One for each published type, in declared order.
    pub outputs: &'static [OutputSpec],
    /// Set by `decides(..)`: the outputs are then answers about the first input.
    pub threshold: Option<f64>,
    pub labels: &'static [&'static str],
    pub tenancy: Tenancy,
    pub model: Option<&'static str>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub retries: u32,
    pub timeout: Option<Duration>,
    pub max_concurrency: Option<usize>,
    pub prevent_self_trigger: bool,
    /// Stands in for an agent whose attribute had an error, so that no second error follows from it.
    pub broken: bool,
}

impl AgentSpec<'static> {
    pub const DEFAULT: Self = Self {
        name: "",
        doc: "",
        gates: &[],
        schedule: None,
        outputs: &[],
        threshold: None,
        labels: &[],
        tenancy: Tenancy::None,
        model: None,
        temperature: None,
        max_tokens: None,
        retries: 0,
        timeout: None,
        max_concurrency: None,
        prevent_self_trigger: true,
        broken: false,
    };
}

impl<'a> AgentSpec<'a> {
    /// The agent as visibility sees it. `serving` is the tenant that a `per_tenant` agent works for at this moment.
    pub(crate) fn viewer(self, serving: Option<&'a str>) -> Viewer<'a> {
        let tenant = match self.tenancy {
            Tenancy::None => None,
            Tenancy::One(tenant) => Some(tenant),
            Tenancy::Each => serving,
        };
        Viewer { name: self.name, labels: self.labels, tenant }
    }

    /// Whether an output has `fan_out = each`.
    pub(crate) const fn answers_each(&self) -> bool {
        let mut found = false;
        each!(output in self.outputs => { found |= matches!(output.amount, Amount::Each) });
        found
    }

    /// Whether a gate has a `when(..)`.
    pub(crate) fn awaits_answers(&self) -> bool {
        self.gates.iter().any(|gate| !gate.when.is_empty())
    }

    /// Whether some output of a run of this gate descends from its own inputs, and not from a whole batch.
    pub(crate) const fn keeps_lineage(&self, gate: &GateSpec) -> bool {
        gate.batch.is_none() || self.answers_each()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Tenancy {
    None,
    One(&'static str),
    /// `per_tenant`
    Each,
}

#[derive(Clone, Copy, Debug)]
pub struct ScheduleSpec {
    pub when: When,
    /// As it was written, for the graph.
    pub source: &'static str,
    pub after: Option<Duration>,
    pub max_repeats: Option<u64>,
    pub missed: Missed,
    pub may_overlap: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum When {
    Every(Duration),
    Once {
        unix_micros: i64,
    },
    /// A time of day is one too.
    Cron {
        pattern: &'static str,
        zone: &'static str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missed {
    Skip,
    Once,
    All,
}

/// One `consumes(..)` clause.
#[derive(Clone, Copy, Debug)]
pub struct GateSpec {
    /// One for each distinct type, in order of first mention. At least one is not `all(..)`.
    pub slots: &'static [SlotSpec],
    /// Agent names or `external`. Empty takes any producer.
    pub from: &'static [&'static str],
    /// Empty takes any artifact.
    pub tags: &'static [&'static str],
    /// Topic patterns. Empty takes any artifact.
    pub watch: &'static [&'static str],
    /// All must hold. A gate that has any takes one type, and only once it is decided.
    pub when: &'static [WhenSpec],
    pub semantic: Option<&'static SemanticSpec>,
    pub pairing: Pairing,
    pub batch: Option<BatchSpec>,
}

impl GateSpec {
    pub const DEFAULT: Self = Self {
        slots: &[],
        from: &[],
        tags: &[],
        watch: &[],
        when: &[],
        semantic: None,
        pairing: Pairing::Cascade,
        batch: None,
    };
}

/// One condition of a `when(..)`.
#[derive(Clone, Copy, Debug)]
pub struct WhenSpec {
    /// The type of its answers.
    pub question: &'static TypeInfo,
    pub alternatives: fn() -> Vec<Test>,
    /// It has an `or_higher()` or `or_lower()`.
    pub is_range: bool,
    /// As it was written.
    pub source: &'static str,
}

/// A `semantic_match` with its options.
#[derive(Clone, Copy, Debug)]
pub struct SemanticSpec {
    pub slot: usize,
    /// All must match.
    pub queries: &'static [&'static str],
    pub threshold: f32,
    /// The `semantic_field` as it was written, or empty.
    pub field: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct SlotSpec {
    pub info: &'static TypeInfo,
    pub take: Take,
    /// Whether a `where` applies to this type.
    pub filtered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Take {
    /// `A` is 1, and `A, A, A` is 3.
    Count(usize),
    /// `all(A)` or `all(A, partial)`
    All { partial: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    Cascade,
    /// `scope = global`
    Global,
    Join(Window),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Unbounded,
    Time(Duration),
    Count(u64),
}

/// At least one of the two is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchSpec {
    pub size: Option<usize>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub struct OutputSpec {
    pub info: &'static TypeInfo,
    pub amount: Amount,
    /// Whether a `where` may drop items.
    pub filtered: bool,
    /// The clause's own, else the agent's, else `Inherit`.
    pub visibility: VisibilitySpec,
    pub tags: &'static [&'static str],
    pub topic: Topic,
    /// The targets of a `hand_off`. Empty triggers whoever consumes it.
    pub hand_off: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
pub enum Topic {
    Fixed(Option<&'static str>),
    /// By a closure.
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    One,
    /// A fn that may decline: its return type has an `Option`, or hides behind an alias that might.
    Optional,
    /// Both ends are included; an open range ends at `usize::MAX`.
    FanOut {
        min: usize,
        max: usize,
    },
    /// `fan_out = each`: one for each input or group of a batch, in their order.
    Each,
}

impl Amount {
    /// Over all runs. For `Each`, the batch of a run narrows them.
    pub(crate) const fn bounds(self) -> (usize, usize) {
        match self {
            Self::One => (1, 1),
            Self::Optional => (0, 1),
            Self::FanOut { min, max } => (min, max),
            Self::Each => (1, usize::MAX),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum VisibilitySpec {
    Public,
    Private(&'static [&'static str]),
    Tenant(&'static str),
    Labelled(&'static [&'static str]),
    After(Duration, &'static VisibilitySpec),
    Inherit,
}

impl VisibilitySpec {
    /// Whether an output with it sheds what its run has read, at once or after an embargo.
    pub(crate) fn is_release(self) -> bool {
        match self {
            Self::Inherit => false,
            Self::After(_, then) => then.is_release(),
            _ => true,
        }
    }
}

#[doc(hidden)]
impl From<VisibilitySpec> for Visibility {
    fn from(spec: VisibilitySpec) -> Self {
        match spec {
            VisibilitySpec::Public => Self::Public,
            VisibilitySpec::Private(agents) => Self::private(agents.iter().copied()),
            VisibilitySpec::Tenant(tenant) => Self::tenant(tenant),
            VisibilitySpec::Labelled(labels) => Self::labelled(labels.iter().copied()),
            VisibilitySpec::After(delay, then) => Self::after(delay, (*then).into()),
            VisibilitySpec::Inherit => Self::Inherit,
        }
    }
}

impl GateSpec {
    /// Whether one of its `when(..)` names the question that this artifact answers.
    pub(crate) fn awaits(&self, answer: &AnyArtifact) -> bool {
        self.when.iter().any(|when| when.question.name == answer.type_name())
    }
}

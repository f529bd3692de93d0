//! An agent's declaration as plain `const` data, which the wiring checks read during `cargo build`.
//!
//! `#[agent]` writes these as struct literals, so the fields are public. They are not part of the API.
#![allow(missing_docs)]

use std::time::Duration;

use super::WorkflowSpec;
use crate::data::decision::question::ConditionKind;
use crate::data::types::TypeInfo;
use crate::data::visibility::Viewer;
use crate::{AnyArtifact, Visibility};

/// The options of one `#[agent(..)]`.
#[derive(Clone, Copy, Debug)]
pub struct AgentSpec<'a> {
    /// Borrowed, because a copy made by `named` has its name only at run time.
    pub name: &'a str,
    /// The agent's doc comment.
    pub doc: &'static str,
    /// One for each `consumes(..)`. The agent runs whenever any one of them fires.
    pub gates: &'static [GateSpec],
    /// A scheduled agent has no gates.
    pub schedule: Option<ScheduleSpec>,
    /// One for each published type, in declared order.
    pub outputs: &'static [OutputSpec],
    /// The questions that the agent may ask a person, in declared order.
    pub asks: &'static [AskSpec],
    /// `Some` for an agent with `decides(..)`, whose outputs are answers about its first input. The value is the
    /// probability that an answer needs to count.
    pub threshold: Option<f64>,
    /// The `escalate` of `decides(..)`.
    pub escalation: Option<EscalationSpec>,
    /// The labels that the agent holds, which let it see `Labelled` artifacts.
    pub labels: &'a [&'static str],
    pub tenancy: Tenancy,
    /// The workflows of `workflow = ..`, `calls(..)` and `tools(..)`, each once.
    pub callees: &'static [&'static WorkflowSpec],
    /// Whether it has `workflow = ..`, which is then the only one of `callees`.
    pub has_workflow_body: bool,
    /// Whether the agents of its inner workflows also read with its name, labels and tenancy.
    pub delegates: bool,
    pub model: Option<&'static str>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// How many further attempts may follow a failed one.
    pub retries: u32,
    pub timeout: Option<Duration>,
    /// The agent that takes over a run once this one has failed for good. It has no fallback of its own.
    pub fallback: Option<&'static AgentSpec<'static>>,
    /// How many runs of this agent may execute at once.
    pub max_concurrency: Option<usize>,
    /// Whether the agent's gates ignore its own outputs.
    pub prevent_self_trigger: bool,
    /// Set on the placeholder for an agent whose attribute did not compile. The wiring checks are then skipped, so that
    /// one mistake causes one error.
    pub broken: bool,
}

impl AgentSpec<'static> {
    pub const DEFAULT: Self = Self {
        name: "",
        doc: "",
        gates: &[],
        schedule: None,
        outputs: &[],
        asks: &[],
        threshold: None,
        escalation: None,
        labels: &[],
        tenancy: Tenancy::None,
        callees: &[],
        has_workflow_body: false,
        delegates: false,
        model: None,
        temperature: None,
        max_tokens: None,
        retries: 0,
        timeout: None,
        fallback: None,
        max_concurrency: None,
        prevent_self_trigger: true,
        broken: false,
    };
}

impl<'a> AgentSpec<'a> {
    /// The identity that visibility is checked against. `serving` is the tenant that a `per_tenant` agent currently
    /// works for.
    pub(crate) fn viewer(self, serving: Option<&'a str>) -> Viewer<'a> {
        let tenant = match self.tenancy {
            Tenancy::None => None,
            Tenancy::One(tenant) => Some(tenant),
            Tenancy::Each => serving,
        };
        Viewer { name: self.name, labels: self.labels, tenant, delegators: &[] }
    }

    /// The types of its gates, and then those of its outputs. A type may repeat.
    pub(crate) fn consumed_and_published(&self) -> impl Iterator<Item = &'static TypeInfo> + use<> {
        let consumed = self.gates.iter().flat_map(|gate| gate.slots).map(|slot| slot.info);
        consumed.chain(self.outputs.iter().map(|output| output.info))
    }

    /// The questions that its runs may ask: its own, and then those of its fallback.
    pub(crate) fn questions(&self) -> impl Iterator<Item = &'static AskSpec> + use<> {
        self.asks.iter().chain(self.asks_of_fallback())
    }

    pub(crate) const fn asks_of_fallback(&self) -> &'static [AskSpec] {
        match self.fallback {
            Some(backup) => backup.asks,
            None => &[],
        }
    }

    /// The types of the artifacts that its runs make: its outputs, its questions and their answers. They may repeat.
    pub(crate) fn made_types(&self) -> impl Iterator<Item = &'static TypeInfo> + use<> {
        let asked = self.questions().flat_map(|ask| [ask.question, ask.answer]);
        self.outputs.iter().map(|output| output.info).chain(asked)
    }

    /// Whether an output has `fan_out = each`.
    pub(crate) const fn has_fan_out_each(&self) -> bool {
        let mut found = false;
        each!(output in self.outputs => { found |= matches!(output.amount, Amount::Each) });
        found
    }

    /// Whether a gate has a `when(..)`.
    pub(crate) fn has_when_conditions(&self) -> bool {
        self.gates.iter().any(|gate| !gate.when.is_empty())
    }

    /// Whether some output of a run of `gate` descends from individual inputs, and not from a whole batch.
    pub(crate) const fn keeps_lineage(&self, gate: &GateSpec) -> bool {
        gate.batch.is_none() || self.has_fan_out_each()
    }
}

/// Who gets the questions that an agent is unsure of.
#[derive(Clone, Copy, Debug)]
pub struct EscalationSpec {
    /// `None` leaves the choice to the builder's `escalation_model`.
    pub model: Option<&'static str>,
}

/// Which tenants' artifacts an agent may see.
#[derive(Clone, Copy, Debug)]
pub enum Tenancy {
    None,
    /// `tenant = ".."`
    One(&'static str),
    /// `per_tenant`: every tenant, but one at a time.
    Each,
}

/// A `schedule(..)` clause.
#[derive(Clone, Copy, Debug)]
pub struct ScheduleSpec {
    pub when: When,
    /// The source text of the schedule, which the graph shows.
    pub source: &'static str,
    /// The delay from the start to the first firing of an interval, or to when a cron pattern starts to apply.
    pub after: Option<Duration>,
    /// How many times the schedule fires at most.
    pub max_repeats: Option<u64>,
    pub missed: Missed,
    /// Whether the schedule fires while the cascade of its previous firing still has runs in flight.
    pub may_overlap: bool,
}

/// The times at which a schedule fires.
#[derive(Clone, Copy, Debug)]
pub enum When {
    Every(Duration),
    Once {
        unix_micros: i64,
    },
    /// A cron pattern in an IANA time zone. A daily time of day is expressed as one too.
    Cron {
        pattern: &'static str,
        zone: &'static str,
    },
}

/// Which overdue firings a schedule makes up for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missed {
    Skip,
    /// Only the latest.
    Once,
    All,
}

/// One `consumes(..)` clause.
#[derive(Clone, Copy, Debug)]
pub struct GateSpec {
    /// One for each distinct type, in order of first mention. At least one is a [`Take::Count`], and beside a
    /// `maybe(..)` or a `first(..)` the first one is.
    pub slots: &'static [SlotSpec],
    /// The accepted producers: agent names or `external`. Empty accepts any producer.
    pub from: &'static [&'static str],
    /// An artifact must have one of these tags. Empty accepts any artifact.
    pub tags: &'static [&'static str],
    /// Topic patterns, of which one must match. Empty accepts any artifact.
    pub watch: &'static [&'static str],
    /// Conditions on decisions, all of which must hold. A gate with conditions consumes a single type, and accepts an
    /// artifact only once the questions about it are answered.
    pub when: &'static [WhenSpec],
    pub semantic: Option<&'static SemanticSpec>,
    pub pairing: Pairing,
    pub batch: Option<BatchSpec>,
    /// How long a group waits for its `maybe(..)`s.
    pub deadline: Option<Duration>,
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
        deadline: None,
    };

    /// Whether a slot has a type of this name.
    pub(crate) const fn takes(&self, info: &TypeInfo) -> bool {
        let mut found = false;
        each!(slot in self.slots => { found |= slot.info.name_hash == info.name_hash });
        found
    }

    /// Whether a `when(..)` condition of this gate tests the question that `answer` answers.
    pub(crate) fn tests_answer(&self, answer: &AnyArtifact) -> bool {
        self.when.iter().any(|when| when.question.name == answer.type_name())
    }
}

/// One condition of a `when(..)`.
#[derive(Clone, Copy, Debug)]
pub struct WhenSpec {
    /// The type of the answers that the condition tests.
    pub question: &'static TypeInfo,
    /// Builds the tests that are separated by `|`, of which one must pass.
    pub alternatives: fn() -> Vec<ConditionKind>,
    /// Whether the condition has an `or_higher()` or `or_lower()`.
    pub is_range: bool,
    /// The source text of the condition, for errors and the graph.
    pub source: &'static str,
}

/// A `semantic_match` with its options.
#[derive(Clone, Copy, Debug)]
pub struct SemanticSpec {
    /// The position in the gate of the slot whose artifacts are compared.
    pub slot: usize,
    /// All must match.
    pub queries: &'static [&'static str],
    /// The lowest similarity that matches.
    pub threshold: f32,
    /// The `semantic_field` as it was written, or empty.
    pub field: &'static str,
}

/// One consumed type of a gate.
#[derive(Clone, Copy, Debug)]
pub struct SlotSpec {
    pub info: &'static TypeInfo,
    pub take: Take,
    /// Whether a `where` applies to this type.
    pub filtered: bool,
}

/// How many artifacts a slot takes for one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Take {
    /// `A` is 1, and `A, A, A` is 3.
    Count(usize),
    /// `all(A)`, or `all(A, partial)`, which fires even after an upstream failure.
    All { partial: bool },
    /// `maybe(A)`: one if it comes.
    Maybe,
    /// `first(A)`: the first that comes.
    First,
}

/// Which artifacts a gate may combine into the inputs of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// Related artifacts of one cascade. This is the default.
    Cascade,
    /// `scope = global`: artifacts of any cascades.
    Global,
    /// `join(by = ..)`: artifacts with equal keys.
    Join(Window),
}

/// The `within` of a join: how long an input waits for its partners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Unbounded,
    Time(Duration),
    /// Until the gate has accepted this many more artifacts.
    Count(u64),
}

/// A `batch(..)`, which fires when it is full or its timeout passes. At least one of the two is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchSpec {
    pub size: Option<usize>,
    pub timeout: Option<Duration>,
}

/// One published type of an agent.
#[derive(Clone, Copy, Debug)]
pub struct OutputSpec {
    pub info: &'static TypeInfo,
    pub amount: Amount,
    /// Whether a `where` may drop items.
    pub filtered: bool,
    /// The visibility in `publishes(..)`, or else the agent's default, or else `Inherit`.
    pub visibility: VisibilitySpec,
    pub tags: &'static [&'static str],
    pub topic: Topic,
    /// The agents that a `hand_off` may choose from. If empty, the output goes to every consumer.
    pub hand_off: &'static [&'static str],
}

/// One question of an `asks(..)`. Neither it nor its answer triggers a gate.
#[derive(Clone, Copy, Debug)]
pub struct AskSpec {
    pub question: &'static TypeInfo,
    pub answer: &'static TypeInfo,
    /// An answerer must have one of these as its name or as a label. If empty, anyone who sees the question may answer.
    pub by: &'static [&'static str],
}

/// The topic of an output.
#[derive(Clone, Copy, Debug)]
pub enum Topic {
    /// The same topic for every artifact, or no topic.
    Fixed(Option<&'static str>),
    /// A closure computes the topic of each artifact.
    Computed,
}

/// How many artifacts of one output a run publishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    One,
    /// Zero or one: the return type of the fn has an `Option`, or is an alias that might hide one.
    Optional,
    /// Both ends are included; an open range ends at `usize::MAX`.
    FanOut {
        min: usize,
        max: usize,
    },
    /// `fan_out = each`: one for each input or group of a batch, in their order.
    Each,
}

impl OutputSpec {
    /// Fails with words such as "3 of Task, and must have at least 5" unless `count` is within `bounds`.
    #[inline]
    pub(crate) fn check_count(&self, count: usize, bounds: (usize, usize), verb: &str) -> Result<(), String> {
        let wanted = match bounds {
            (min, max) if (min..=max).contains(&count) => return Ok(()),
            (groups, _) if self.amount == Amount::Each => format!("exactly {groups}, one for each input or group"),
            (min, max) if min == max => format!("exactly {min}"),
            (min, usize::MAX) => format!("at least {min}"),
            (min, max) => format!("{min} to {max}"),
        };
        Err(format!("{count} of {}, and must {verb} {wanted}", self.info.name))
    }
}

impl Amount {
    /// The fewest and the most artifacts that any run may publish. For `Each`, the size of a batch gives the exact
    /// number.
    pub(crate) const fn bounds(self) -> (usize, usize) {
        match self {
            Self::One => (1, 1),
            Self::Optional => (0, 1),
            Self::FanOut { min, max } => (min, max),
            Self::Each => (1, usize::MAX),
        }
    }
}

/// The `const` form of [`Visibility`].
#[derive(Clone, Copy, Debug)]
pub enum VisibilitySpec {
    Public,
    Private(&'static [&'static str]),
    Tenant(&'static str),
    Labelled(&'static [&'static str]),
    /// An embargo, and the visibility that applies once it has ended.
    After(Duration, &'static VisibilitySpec),
    Inherit,
}

impl VisibilitySpec {
    /// Whether an output with this visibility drops the restrictions of what its run has read, at once or after an
    /// embargo.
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

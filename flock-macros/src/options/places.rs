//! Every list of options, in one table, so that an error can say where a misplaced option belongs.

/// A list in which options stand.
pub(crate) struct Place {
    /// How errors name it.
    pub(super) name: &'static str,
    pub(super) once: &'static [&'static str],
    pub(super) repeatable: &'static [&'static str],
}

impl Place {
    const fn new(name: &'static str, once: &'static [&'static str]) -> Self {
        Self { name, once, repeatable: &[] }
    }

    pub(super) fn options(&self) -> impl Iterator<Item = &'static str> {
        self.repeatable.iter().chain(self.once).copied()
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.options().any(|known| known == option)
    }
}

pub(crate) const FLOCK_TYPE: Place =
    Place::new("`#[flock_type(..)]`", &["name", "version", "migrate", "no_derive", "crate"]);
pub(crate) const FIELD: Place = Place {
    repeatable: &["validate"],
    ..Place::new("`#[flock(..)]` on a field", &["range", "length", "pattern", "opaque"])
};
pub(crate) const RANGE: Place = Place::new("`range(..)`", &["min", "max"]);
pub(crate) const LENGTH: Place = Place::new("`length(..)`", &["min", "max"]);

pub(crate) const AGENT: Place = Place {
    name: "`#[agent(..)]`",
    repeatable: &["consumes", "publishes", "asks", "mcp"],
    once: &[
        "schedule",
        "decides",
        "hand_off",
        "workflow",
        "calls",
        "delegates",
        "name",
        "visibility",
        "labels",
        "tenant",
        "per_tenant",
        "model",
        "engine",
        "temperature",
        "max_tokens",
        "context",
        "examples",
        "tools",
        "skills",
        "components",
        "best_of",
        "retries",
        "timeout",
        "fallback",
        "max_concurrency",
        "prevent_self_trigger",
        "crate",
    ],
};
pub(crate) const CONSUMES: Place = Place {
    name: "`consumes(..)`",
    repeatable: &["all", "maybe", "first", "where"],
    once: &[
        "from",
        "tags",
        "join",
        "batch",
        "scope",
        "deadline",
        "watch",
        "when",
        "semantic_match",
        "semantic_threshold",
        "semantic_field",
    ],
};
pub(crate) const PUBLISHES: Place = Place {
    repeatable: &["where", "check"],
    ..Place::new("`publishes(..)`", &["fan_out", "visibility", "tags", "topic"])
};
pub(crate) const ALL: Place = Place::new("`all(..)`", &["partial"]);
pub(crate) const JOIN: Place = Place { repeatable: &["by"], ..Place::new("`join(..)`", &["within"]) };
pub(crate) const BATCH: Place = Place::new("`batch(..)`", &["size", "timeout"]);
pub(crate) const BEST_OF: Place = Place::new("`best_of(..)`", &["score", "vote"]);
pub(crate) const SCHEDULE: Place =
    Place::new("`schedule(..)`", &["every", "at", "cron", "timezone", "after", "max_repeats", "missed", "overlap"]);
pub(crate) const DECIDES: Place = Place::new("`decides(..)`", &["threshold", "escalate"]);
pub(crate) const HAND_OFF: Place = Place::new("`hand_off(..)`", &["to", "by"]);
pub(crate) const ASKS: Place = Place::new("`asks(..)`", &["by"]);
pub(crate) const MCP: Place = Place::new("`mcp(..)`", &["allow", "approve", "approval_within", "approval_by"]);
pub(crate) const AFTER: Place = Place::new("`After(..)`", &["then"]);

pub(crate) const DECISION: Place = Place::new("`#[decision(..)]`", &["scale", "checklist", "name", "crate"]);
pub(crate) const FLOCK_TOOL: Place =
    Place::new("`#[flock_tool(..)]`", &["name", "parallel", "approval", "approval_within", "approval_by", "crate"]);
pub(crate) const WORKFLOW: Place = Place::new("`#[workflow(..)]`", &["inputs", "agents", "outputs", "crate"]);

pub(super) const EVERY: &[Place] = &[
    AGENT, CONSUMES, PUBLISHES, ALL, JOIN, BATCH, BEST_OF, SCHEDULE, DECIDES, HAND_OFF, ASKS, MCP, AFTER, FLOCK_TYPE,
    FIELD, RANGE, LENGTH, WORKFLOW,
];

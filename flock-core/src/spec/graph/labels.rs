//! The text on the nodes and edges of a graph, one line for each option.

use humantime::format_duration;

use crate::Visibility;
use crate::spec::{
    AgentSpec, Amount, AskSpec, BatchSpec, GateSpec, OutputSpec, Pairing, SemanticSpec, SlotSpec, Take, Tenancy, Topic,
    VisibilitySpec, Window,
};

/// The label of an agent's node: its name, and then its options.
pub fn of_agent(agent: &AgentSpec<'_>) -> Vec<String> {
    let tenancy = match agent.tenancy {
        Tenancy::None => None,
        Tenancy::One(tenant) => Some(format!("tenant {tenant}")),
        Tenancy::Each => Some("per tenant".to_owned()),
    };
    let decides = agent
        .threshold
        .map(|threshold| if threshold > 0.0 { format!("decides from {threshold}") } else { "decides".to_owned() });
    let lines = [
        Some(agent.name.to_owned()),
        agent.schedule.map(|schedule| schedule.source.to_owned()),
        decides,
        agent.escalation.map(|it| format!("if unsure, asks {}", it.model.unwrap_or("a stronger model"))),
        listed("labels", agent.labels, ", "),
        tenancy,
        agent.delegates.then(|| "delegates".to_owned()),
        agent.fallback.map(|backup| format!("falls back on {}", backup.name)),
    ];
    lines.into_iter().flatten().collect()
}

/// The label of the edge into a slot. `number` tells an agent's gates apart, if it has several.
pub fn of_slot(number: Option<usize>, gate: &GateSpec, slot: &SlotSpec) -> Vec<String> {
    let take = match slot.take {
        Take::Count(1) => None,
        Take::Count(count) => Some(format!("{count} at a time")),
        Take::All { partial: false } => Some("all".to_owned()),
        Take::All { partial: true } => Some("all, even after a failure".to_owned()),
        Take::Maybe => Some(match gate.deadline {
            Some(deadline) => format!("maybe, within {}", format_duration(deadline)),
            None => "maybe".to_owned(),
        }),
        Take::First => Some("the first".to_owned()),
    };
    let pairing = match gate.pairing {
        Pairing::Cascade => None,
        Pairing::Global => Some("across cascades".to_owned()),
        Pairing::Join(Window::Unbounded) => Some("join".to_owned()),
        Pairing::Join(Window::Time(time)) => Some(format!("join within {}", format_duration(time))),
        Pairing::Join(Window::Count(count)) => Some(format!("join within {count} artifacts")),
    };
    let others: Vec<_> =
        gate.slots.iter().map(|other| other.info.name).filter(|name| *name != slot.info.name).collect();
    let semantic = gate.semantic.filter(|semantic| gate.slots[semantic.slot].info.name == slot.info.name);
    let conditions: Vec<_> = gate.when.iter().map(|when| when.source).collect();
    let lines = [
        number.map(|number| format!("gate {number}")),
        take,
        listed("with", &others, ", "),
        pairing,
        gate.batch.map(batch),
        slot.filtered.then(|| "filtered".to_owned()),
        listed("from", gate.from, " or "),
        listed("tagged", gate.tags, " or "),
        listed("watch", gate.watch, " or "),
        listed("when", &conditions, " and "),
        semantic.and_then(semantic_match),
    ];
    lines.into_iter().flatten().collect()
}

/// The label of the edge of an output: how many artifacts a run publishes, and who gets them.
pub fn of_output(output: &OutputSpec) -> Vec<String> {
    let amount = match output.amount {
        Amount::One => None,
        Amount::Optional => Some("optional".to_owned()),
        Amount::Each => Some("one for each".to_owned()),
        Amount::FanOut { min, max } if min == max => Some(format!("fan out {min}")),
        Amount::FanOut { min, max: usize::MAX } => Some(format!("fan out {min} or more")),
        Amount::FanOut { min, max } => Some(format!("fan out {min} to {max}")),
    };
    let topic = match output.topic {
        Topic::Fixed(topic) => topic.map(|topic| format!("topic {topic}")),
        Topic::Computed => Some("with a topic".to_owned()),
    };
    let audience = match output.visibility {
        VisibilitySpec::Inherit => None,
        declared if declared.is_release() => Some(format!("release, {}", visibility(declared))),
        embargo => Some(visibility(embargo)),
    };
    let lines = [
        amount,
        output.filtered.then(|| "filtered".to_owned()),
        audience,
        listed("tagged", output.tags, ", "),
        topic,
        listed("handed to", output.hand_off, " or "),
    ];
    lines.into_iter().flatten().collect()
}

/// The label of the node for whoever answers a question.
pub(super) fn of_answerer(ask: &AskSpec) -> Vec<String> {
    ["a person".to_owned()].into_iter().chain(listed("named or labelled", ask.by, " or ")).collect()
}

pub(super) fn visibility(spec: VisibilitySpec) -> String {
    match spec {
        VisibilitySpec::After(delay, then) => format!("after {}, {}", format_duration(delay), visibility(*then)),
        _ => Visibility::from(spec).to_string(),
    }
}

fn semantic_match(semantic: &SemanticSpec) -> Option<String> {
    let queries = listed("like", semantic.queries, " and ")?;
    Some(format!("{queries}, from {}", semantic.threshold))
}

fn batch(batch: BatchSpec) -> String {
    let size = batch.size.map(|size| format!("of {size}"));
    let timeout = batch.timeout.map(|timeout| format!("after {}", format_duration(timeout)));
    format!("batch {}", size.into_iter().chain(timeout).collect::<Vec<_>>().join(" or "))
}

/// `prefix` followed by the joined `names`, or `None` if there are no names.
fn listed(prefix: &str, names: &[&str], separator: &str) -> Option<String> {
    (!names.is_empty()).then(|| format!("{prefix} {}", names.join(separator)))
}

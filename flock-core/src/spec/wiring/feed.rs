//! Whether what one agent publishes can reach a gate of another, as far as their declarations tell.

use crate::base::const_text::{contains, str_eq};
use crate::data::artifact::EXTERNAL;
use crate::data::topic::may_watch;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, Pairing, SlotSpec, Take, Tenancy, Topic, VisibilitySpec};

/// Why an output cannot reach a slot. The variants are in the order of the checks, so a later one is a nearer miss.
#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    OtherType,
    /// The gate's `from(..)` does not name the producer.
    OtherProducer,
    /// The output's `hand_off` does not name the consumer.
    HandedElsewhere,
    /// The consumer is the producer, and has `prevent_self_trigger`.
    OwnOutput,
    /// The output has none of the gate's tags.
    Untagged,
    /// The output's topic matches none of the gate's `watch(..)` patterns.
    Unwatched,
    /// The output's declared visibility excludes the consumer.
    Hidden,
}

/// The first reason why `output` of `producer` can never reach `slot` of `gate` of `consumer`, if there is one.
pub(super) const fn obstacle(
    producer: &AgentSpec<'_>,
    output: &OutputSpec,
    consumer: &AgentSpec<'_>,
    gate: &GateSpec,
    slot: &SlotSpec,
) -> Option<Obstacle> {
    if output.info.name_hash != slot.info.name_hash {
        Some(Obstacle::OtherType)
    } else if matches!(gate.from, [_, ..]) && !contains(gate.from, producer.name) {
        Some(Obstacle::OtherProducer)
    } else if matches!(output.hand_off, [_, ..]) && !contains(output.hand_off, consumer.name) {
        Some(Obstacle::HandedElsewhere)
    } else if consumer.prevent_self_trigger && str_eq(producer.name, consumer.name) {
        Some(Obstacle::OwnOutput)
    } else if matches!(gate.tags, [_, ..]) && !overlap(gate.tags, output.tags) {
        Some(Obstacle::Untagged)
    } else if matches!((gate.watch, output.topic), ([_, ..], Topic::Fixed(topic)) if !may_watch(gate.watch, topic)) {
        Some(Obstacle::Unwatched)
    } else if !may_see(consumer, &output.visibility) {
        Some(Obstacle::Hidden)
    } else {
        None
    }
}

/// Whether an artifact from `output` of `producer` can ever be accepted by `slot` of `gate` of `consumer`.
pub(crate) const fn can_feed(
    producer: &AgentSpec<'_>,
    output: &OutputSpec,
    consumer: &AgentSpec<'_>,
    gate: &GateSpec,
    slot: &SlotSpec,
) -> bool {
    obstacle(producer, output, consumer, gate, slot).is_none()
}

/// Whether `gate` takes an outside publish, which may carry any tags and any visibility.
pub(crate) const fn takes_external(gate: &GateSpec) -> bool {
    gate.from.is_empty() || contains(gate.from, EXTERNAL)
}

/// Whether every artifact that `gate` is offered starts a run.
pub(super) const fn always_fires(gate: &GateSpec) -> bool {
    matches!(
        gate,
        GateSpec {
            slots: [SlotSpec { take: Take::Count(1), filtered: false, .. }],
            pairing: Pairing::Cascade | Pairing::Global,
            batch: None,
            watch: [],
            when: [],
            semantic: None,
            ..
        }
    )
}

/// Whether every run makes an artifact of `output`.
pub(super) const fn always_publishes(output: &OutputSpec) -> bool {
    matches!(output, OutputSpec { filtered: false, hand_off: [], .. }) && output.amount.bounds().0 > 0
}

/// Whether the tenant that a `per_tenant` producer adds to `output` can never hide it from `consumer`.
pub(super) const fn tenant_never_hides(
    producer: &AgentSpec<'_>,
    output: &OutputSpec,
    consumer: &AgentSpec<'_>,
) -> bool {
    match (producer.tenancy, consumer.tenancy) {
        (Tenancy::Each, Tenancy::Each) => !matches!(audience(&output.visibility), VisibilitySpec::Tenant(_)),
        (Tenancy::Each, _) => false,
        _ => true,
    }
}

/// The visibility that applies once every embargo has ended.
pub(super) const fn audience(mut visibility: &VisibilitySpec) -> &VisibilitySpec {
    while let VisibilitySpec::After(_, then) = visibility {
        visibility = then;
    }
    visibility
}

/// Whether `visibility` itself excludes some agents permanently.
pub(super) const fn is_restricted(visibility: &VisibilitySpec) -> bool {
    match visibility {
        VisibilitySpec::Public | VisibilitySpec::Inherit => false,
        VisibilitySpec::After(_, then) => is_restricted(then),
        _ => true,
    }
}

/// Whether `visibility` ever admits `agent`. `Inherit` counts as visible here; `flow` works out what is inherited.
pub(super) const fn may_see(agent: &AgentSpec<'_>, visibility: &VisibilitySpec) -> bool {
    match *visibility {
        VisibilitySpec::Public | VisibilitySpec::Inherit => true,
        VisibilitySpec::After(_, then) => may_see(agent, then),
        VisibilitySpec::Private(names) => contains(names, agent.name),
        VisibilitySpec::Labelled(labels) => missing_label(agent, labels).is_none(),
        VisibilitySpec::Tenant(owner) => match agent.tenancy {
            Tenancy::None => false,
            Tenancy::One(tenant) => str_eq(tenant, owner),
            Tenancy::Each => true,
        },
    }
}

/// The first of `labels` that `agent` does not hold.
pub(super) const fn missing_label(agent: &AgentSpec<'_>, labels: &[&'static str]) -> Option<&'static str> {
    each!(label in labels => {
        if !contains(agent.labels, label) {
            return Some(label);
        }
    });
    None
}

const fn overlap(left: &[&str], right: &[&str]) -> bool {
    each!(name in left => {
        if contains(right, name) {
            return true;
        }
    });
    false
}

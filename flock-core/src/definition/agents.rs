//! One entry of the table `agents`.

use std::any::TypeId;
use std::sync::Arc;

use super::entry::Entry;
use super::types::Types;
use super::{Definition, Registry, gates, outputs, visibility};
use crate::Context;
use crate::agent::Agent;
use crate::agent::behavior::Behavior;
use crate::data::artifact::EXTERNAL;
use crate::spec::calendar::Calendar;
use crate::spec::{AgentSpec, Missed, ScheduleSpec, Tenancy, VisibilitySpec, When};

pub(super) fn read(name: &str, entry: &Entry<'_>, types: &Types, registry: &Registry) -> Option<Agent> {
    entry.refuse_if(name == EXTERNAL, "`external` stands for publishes from outside: give the agent another name");
    crate::data::text_limit::check_text("the name of an agent", name).err().and_then(|error| entry.fail::<()>(error));
    if entry.get("registered").is_set() {
        entry.refuse_if(entry.entries().len() > 1, "a registered agent has its options in Rust: remove the other keys");
        return Some(Agent {
            name: name.into(),
            ..entry.get("registered").find("registered agent", &registry.agents)?.agent()
        });
    }
    #[rustfmt::skip]
    let [
        description, consumes, schedule, publishes, visibility, labels, tenant, per_tenant, model, temperature,
        max_tokens, engine, tools, mcp, context, components, retries, timeout, max_concurrency, prevent_self_trigger, _,
    ] = entry.keys([
        "description", "consumes", "schedule", "publishes", "visibility", "labels", "tenant", "per_tenant", "model",
        "temperature", "max_tokens", "engine", "tools", "mcp", "context", "components", "retries", "timeout",
        "max_concurrency", "prevent_self_trigger", "registered",
    ]);
    entry.refuse_if(consumes.is_set() == schedule.is_set(), "an agent needs either `consumes` or `schedule`");
    visibility.refuse_if(visibility.is_set() && !publishes.is_set(), "this applies to outputs, and the agent has none");
    let tenancy = match (tenant.name(), per_tenant.flag()) {
        (tenant, None | Some(false)) => tenant.map_or(Tenancy::None, Tenancy::One),
        (tenant, Some(true)) => {
            per_tenant
                .refuse_if(tenant.is_some() || schedule.is_set(), "this cannot stand beside `tenant` or `schedule`");
            Tenancy::Each
        }
    };
    temperature
        .refuse_if(temperature.json.as_f64().is_some_and(|it| !(0.0..=2.0).contains(&it)), "it must be from 0 to 2");

    let contexts: [(_, fn() -> _); 4] =
        [("past", Context::past), ("cascade", Context::cascade), ("board", Context::board), ("none", Context::none)];
    let find = |entry: &Entry<'_>| entry.find("registered agent component", &registry.agent_components);
    let mut behavior = Behavior {
        engine: engine.find("registered engine", &registry.engines),
        context: context.choice(&contexts).map(|make| Arc::new(make()) as _),
        components: components.items().iter().filter_map(find).collect(),
        servers: mcp.names().iter().map(|server| (*server, &[][..])).collect(),
        ..Behavior::default()
    };
    for (tool, states) in tools.items().iter().filter_map(|it| it.find("registered tool", &registry.tools)) {
        behavior.tools.push(tool);
        behavior.states.extend(states);
    }
    let default = visibility::of_output(&visibility).unwrap_or(VisibilitySpec::Inherit);
    let gates = gates::read(&consumes, types, &mut behavior).leak();
    let takes_only_batches = !schedule.is_set() && gates.iter().all(|gate| gate.batch.is_some());
    let declared = AgentSpec {
        name: name.to_owned().leak(),
        doc: description.text().unwrap_or_default().trim(),
        gates,
        schedule: schedule.is_set().then(|| read_schedule(&schedule)).flatten(),
        outputs: outputs::read(&publishes, default, takes_only_batches, types, &mut behavior).leak(),
        labels: labels.names(),
        tenancy,
        model: model.name(),
        temperature: temperature.read("a number"),
        max_tokens: max_tokens.count().map(|count| count as u32),
        retries: retries.read("a whole number from 0").unwrap_or(0),
        timeout: timeout.duration(),
        max_concurrency: max_concurrency.count(),
        prevent_self_trigger: prevent_self_trigger.flag().unwrap_or(true),
        ..AgentSpec::DEFAULT
    };
    Some(Agent {
        name: name.into(),
        type_id: TypeId::of::<Definition>(),
        declared: Box::leak(Box::new(declared)),
        behavior,
    })
}

fn read_schedule(entry: &Entry<'_>) -> Option<ScheduleSpec> {
    let [every, cron, timezone, after, max_repeats, missed, overlap] =
        entry.keys(["every", "cron", "timezone", "after", "max_repeats", "missed", "overlap"]);
    timezone.refuse_if(timezone.is_set() && !cron.is_set(), "a time zone is for `cron`");
    let when = match (every.is_set(), cron.is_set()) {
        (true, false) => When::Every(every.duration()?),
        (false, true) => When::Cron { pattern: cron.text()?, zone: timezone.text().unwrap_or("UTC") },
        _ => return entry.fail("a schedule needs either `every` or `cron`"),
    };
    let first = Calendar::new(when).map(|calendar| calendar.first(std::time::SystemTime::now().into(), None));
    first.and_then(|first| first.ok_or("it would never fire".to_owned())).err().and_then(|why| entry.fail::<()>(why));
    let (key, time) = if every.is_set() { ("every", every.json) } else { ("cron", cron.json) };
    let missed = missed.choice(&[("once", Missed::Once), ("skip", Missed::Skip), ("all", Missed::All)]);
    Some(ScheduleSpec {
        when,
        source: format!("{key} = {time}").leak(),
        after: after.duration(),
        max_repeats: max_repeats.count().map(|count| count as u64),
        missed: missed.unwrap_or(Missed::Once),
        may_overlap: overlap.choice(&[("skip", false), ("allow", true)]).unwrap_or(false),
    })
}

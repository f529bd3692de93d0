//! Reads one entry of the table `agents`.

use std::any::TypeId;
use std::sync::Arc;
use std::time::SystemTime;

use super::cursor::Cursor;
use super::types::Types;
use super::{Definition, Registry, gates, outputs, visibility};
use crate::Context;
use crate::agent::Agent;
use crate::agent::behavior::Behavior;
use crate::data::artifact::EXTERNAL;
use crate::data::text_limit::check_text;
use crate::spec::calendar::Calendar;
use crate::spec::{AgentSpec, Missed, ScheduleSpec, Tenancy, VisibilitySpec, When};

pub(super) fn read(name: &str, cursor: &Cursor<'_>, types: &Types, registry: &Registry) -> Option<Agent> {
    cursor.report_if(name == EXTERNAL, "`external` stands for publishes from outside: give the agent another name");
    if let Err(error) = check_text("the name of an agent", name) {
        cursor.report(error);
    }
    let registered = cursor.get("registered");
    if registered.is_set() {
        cursor
            .report_if(cursor.entries().len() > 1, "a registered agent has its options in Rust: remove the other keys");
        let agent = registered.look_up("registered agent", &registry.agents)?.agent();
        return Some(Agent { name: name.into(), ..agent });
    }
    #[rustfmt::skip]
    let [
        description, consumes, schedule, publishes, visibility, labels, tenant, per_tenant, model, temperature,
        max_tokens, engine, tools, mcp, context, components, retries, timeout, max_concurrency, prevent_self_trigger, _,
    ] = cursor.fields([
        "description", "consumes", "schedule", "publishes", "visibility", "labels", "tenant", "per_tenant", "model",
        "temperature", "max_tokens", "engine", "tools", "mcp", "context", "components", "retries", "timeout",
        "max_concurrency", "prevent_self_trigger", "registered",
    ]);
    cursor.report_if(consumes.is_set() == schedule.is_set(), "an agent needs either `consumes` or `schedule`");
    visibility.report_if(visibility.is_set() && !publishes.is_set(), "this applies to outputs, and the agent has none");
    let tenancy = match (tenant.name(), per_tenant.flag()) {
        (tenant, None | Some(false)) => tenant.map_or(Tenancy::None, Tenancy::One),
        (tenant, Some(true)) => {
            let has_conflict = tenant.is_some() || schedule.is_set();
            per_tenant.report_if(has_conflict, "this cannot stand beside `tenant` or `schedule`");
            Tenancy::Each
        }
    };
    let is_out_of_range = temperature.json.as_f64().is_some_and(|value| !(0.0..=2.0).contains(&value));
    temperature.report_if(is_out_of_range, "it must be from 0 to 2");

    let contexts: [(_, fn() -> _); 4] =
        [("past", Context::past), ("cascade", Context::cascade), ("board", Context::board), ("none", Context::none)];
    let look_up_component = |item: &Cursor<'_>| item.look_up("registered agent component", &registry.agent_components);
    let mut behavior = Behavior {
        engine: engine.look_up("registered engine", &registry.engines),
        context: context.choice(&contexts).map(|make| Arc::new(make()) as _),
        components: components.items().iter().filter_map(look_up_component).collect(),
        servers: mcp.names().iter().map(|server| (*server, &[][..])).collect(),
        ..Behavior::default()
    };
    for (tool, states) in tools.items().iter().filter_map(|item| item.look_up("registered tool", &registry.tools)) {
        behavior.tools.push(tool);
        behavior.states.extend(states);
    }
    let default_visibility = visibility::of_output(&visibility).unwrap_or(VisibilitySpec::Inherit);
    let gates = gates::read(&consumes, types, &mut behavior).leak();
    let takes_only_batches = !schedule.is_set() && gates.iter().all(|gate| gate.batch.is_some());
    let declared = AgentSpec {
        name: name.to_owned().leak(),
        doc: description.text().unwrap_or_default().trim(),
        gates,
        schedule: if schedule.is_set() { read_schedule(&schedule) } else { None },
        outputs: outputs::read(&publishes, default_visibility, takes_only_batches, types, &mut behavior).leak(),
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

fn read_schedule(cursor: &Cursor<'_>) -> Option<ScheduleSpec> {
    let [every, cron, timezone, after, max_repeats, missed, overlap] =
        cursor.fields(["every", "cron", "timezone", "after", "max_repeats", "missed", "overlap"]);
    timezone.report_if(timezone.is_set() && !cron.is_set(), "a time zone is for `cron`");
    let when = match (every.is_set(), cron.is_set()) {
        (true, false) => When::Every(every.duration()?),
        (false, true) => When::Cron { pattern: cron.text()?, zone: timezone.text().unwrap_or("UTC") },
        _ => return cursor.fail("a schedule needs either `every` or `cron`"),
    };
    if let Some(calendar) = cursor.ok_or_report(Calendar::new(when)) {
        let first_firing = calendar.first(SystemTime::now().into(), None);
        cursor.report_if(first_firing.is_none(), "it would never fire");
    }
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

//! Reads one entry of the table `agents`.

use std::any::TypeId;
use std::time::SystemTime;

use super::cursor::Cursor;
use super::types::Types;
use super::{Definition, Registry, decisions, examples, gates, outputs, visibility, work};
use crate::agent::Agent;
use crate::agent::behavior::Behavior;
use crate::data::artifact::EXTERNAL;
use crate::data::text_limit::check_text;
use crate::spec::calendar::Calendar;
use crate::spec::{AgentSpec, Missed, ScheduleSpec, VisibilitySpec, When};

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
    const KEYS: [&str; 10] = [
        "consumes", "schedule", "publishes", "decides", "visibility", "fallback", "max_concurrency",
        "prevent_self_trigger", "examples", "registered",
    ];
    cursor.report_other_keys(&[&KEYS[..], &work::KEYS].concat());
    let [consumes, schedule, publishes, decides, visibility, fallback, max_concurrency, prevent_self_trigger, ..] =
        KEYS.map(|key| cursor.get(key));
    cursor.report_if(consumes.is_set() == schedule.is_set(), "an agent needs either `consumes` or `schedule`");
    visibility.report_if(visibility.is_set() && !publishes.is_set(), "this applies to outputs, and the agent has none");

    let (work, mut behavior) = work::read(cursor, registry);
    let known_problems = cursor.problems.borrow().len();
    let default_visibility = visibility::of_output(&visibility).unwrap_or(VisibilitySpec::Inherit);
    let gates = gates::read(&consumes, types, &mut behavior).leak();
    let takes_only_batches = !schedule.is_set() && gates.iter().all(|gate| gate.batch.is_some());
    let mut declared = AgentSpec {
        name: name.to_owned().leak(),
        gates,
        schedule: if schedule.is_set() { read_schedule(&schedule) } else { None },
        outputs: outputs::read(&publishes, default_visibility, takes_only_batches, types, &mut behavior).leak(),
        max_concurrency: max_concurrency.count(),
        prevent_self_trigger: prevent_self_trigger.flag().unwrap_or(true),
        ..work
    };
    if decides.is_set() {
        publishes.report_if(publishes.is_set(), "the outputs of an agent that decides are its answers: remove this");
        decisions::read(&decides, types, &mut declared);
    }
    // With a gate or an output unread, every example would seem wrong too.
    if cursor.get("examples").is_set() && cursor.problems.borrow().len() == known_problems {
        examples::read(&cursor.get("examples"), &declared, &mut behavior, registry);
    }
    let has_outputs = publishes.is_set() || decides.is_set();
    work::check_fits_outputs(cursor, &declared, has_outputs);
    behavior.backup = read_fallback(&fallback, &declared, has_outputs, registry).map(Box::new);
    if let Some(backup) = behavior.backup.as_mut().filter(|it| fallback.json.is_object() && it.behavior.body.is_none())
    {
        backup.behavior.teaching.set_examples(behavior.teaching.examples().clone());
    }
    declared.fallback = behavior.backup.as_ref().map(|backup| backup.declared);
    behavior.table = Some(cursor.json.clone());
    Some(defined_agent(declared, behavior))
}

fn defined_agent(declared: AgentSpec<'static>, behavior: Behavior) -> Agent {
    let type_id = TypeId::of::<Definition>();
    let declared = AgentSpec {
        callees: Vec::from_iter(behavior.callees.iter().map(|callee| callee.workflow)).leak(),
        has_workflow_body: behavior.has_workflow_body(),
        ..declared
    };
    Agent { name: declared.name.into(), type_id, declared: Box::leak(Box::new(declared)), behavior }
}

/// Reads the name of a registered agent, or a table that says how else to do the work of `first`.
fn read_fallback(
    cursor: &Cursor<'_>,
    first: &AgentSpec<'static>,
    has_outputs: bool,
    registry: &Registry,
) -> Option<Agent> {
    if !cursor.json.is_object() {
        return Some(cursor.look_up("registered agent", &registry.agents)?.agent());
    }
    cursor.report_other_keys(&work::KEYS);
    let (work, behavior) = work::read(cursor, registry);
    let declared = AgentSpec {
        name: format!("{}_fallback", first.name).leak(),
        doc: if cursor.get("description").is_set() { work.doc } else { first.doc },
        gates: first.gates,
        schedule: first.schedule,
        outputs: first.outputs,
        threshold: first.threshold,
        ..work
    };
    work::check_fits_outputs(cursor, &declared, has_outputs);
    Some(defined_agent(declared, behavior))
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

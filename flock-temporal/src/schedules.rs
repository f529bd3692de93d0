//! The Temporal schedule of each scheduled agent. It may start its workflow too often: the flock decides what is due.

use std::time::{Duration, SystemTime};

use flock_core::BoxError;
use flock_core::unstable::cluster::ActiveSchedule;
use flock_core::unstable::spec::When;
use temporalio_client::Client;
use temporalio_client::schedules::{
    CreateScheduleOptions, ScheduleAction, ScheduleCalendarSpec, ScheduleError, ScheduleIntervalSpec,
    ScheduleOverlapPolicy, ScheduleSpec,
};
use temporalio_client::tonic::Code;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

use crate::activities::Activities;
use crate::workflow::on_store;

/// A time that comes once is the first of a period that nobody will see end.
const AN_AGE: Duration = Duration::from_secs(200 * 365 * 24 * 3600);

#[workflow]
#[derive(Default)]
pub(crate) struct Tick;

#[workflow_methods]
impl Tick {
    #[run(name = "flock.tick")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, name: String) -> WorkflowResult<()> {
        Ok(ctx.execute_activity(Activities::fire, name, on_store(Duration::from_secs(30))).await?)
    }
}

pub(crate) fn id(queue: &str, name: &str) -> String {
    format!("{queue}/{name}")
}

pub(crate) async fn create(client: &Client, queue: &str, timetable: ActiveSchedule) -> Result<(), BoxError> {
    let (id, is_due) = (id(queue, &timetable.name), timetable.next <= SystemTime::now() + Duration::from_millis(800));
    let options = CreateScheduleOptions::builder()
        .spec(spec(&timetable))
        .action(ScheduleAction::start_workflow(Tick::run, timetable.name, queue, &id))
        .overlap_policy(ScheduleOverlapPolicy::BufferOne)
        .trigger_immediately(is_due);
    match client.create_schedule(&id, options.build()).await {
        Err(ScheduleError::Rpc(status)) if status.code() == Code::AlreadyExists => Ok(()),
        outcome => outcome.map(drop).map_err(|error| format!("Temporal refuses the schedule `{id}`: {error}").into()),
    }
}

pub(crate) async fn delete(client: &Client, id: String) {
    if let Err(error) = client.get_schedule_handle(id).delete(Default::default()).await {
        tracing::debug!(%error, "a schedule that has ended is still there");
    }
}

fn spec(&ActiveSchedule { when, next, .. }: &ActiveSchedule) -> ScheduleSpec {
    let every = |period: Duration| {
        let phase = next.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() % period.as_secs().max(1);
        ScheduleSpec::builder()
            .intervals(vec![ScheduleIntervalSpec::new(period, Some(Duration::from_secs(phase)))])
            .build()
    };
    match when {
        When::Every(period) => every(period.min(AN_AGE)),
        When::Once { .. } => every(AN_AGE),
        When::Cron { pattern, zone } => {
            let mut spec = match Vec::from_iter(pattern.split_whitespace())[..] {
                [minute, hour, _, _, _] => daily("0", minute, hour),
                [second, minute, hour, ..] => daily(second, minute, hour),
                _ => ScheduleSpec::builder().cron_strings(vec![pattern.to_lowercase()]).build(),
            };
            zone.clone_into(&mut spec.timezone_name);
            spec
        }
    }
}

/// On every day, because Temporal has no `L`, `W` or `#`, and reads two day fields as "both" where cron has "either".
fn daily(second: &str, minute: &str, hour: &str) -> ScheduleSpec {
    ScheduleSpec::from_calendar(ScheduleCalendarSpec::builder().second(second).minute(minute).hour(hour).build())
}

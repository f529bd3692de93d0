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
use crate::workflow::store_activity_options;

/// A schedule that fires once is an interval with this period.
const ENDLESS_PERIOD: Duration = Duration::from_secs(200 * 365 * 24 * 3600);

/// A new schedule whose first firing is this close is triggered at once, since Temporal might not start it in time.
const TRIGGER_WITHIN: Duration = Duration::from_millis(800);
const FIRE_TIMEOUT: Duration = Duration::from_secs(30);

/// The workflow that a Temporal schedule starts. Its input is the schedule's name.
#[workflow]
#[derive(Default)]
pub(crate) struct ScheduleWorkflow;

#[workflow_methods]
impl ScheduleWorkflow {
    #[run(name = "flock.tick")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, name: String) -> WorkflowResult<()> {
        Ok(ctx.execute_activity(Activities::fire_schedule, name, store_activity_options(FIRE_TIMEOUT)).await?)
    }
}

pub(crate) fn id(queue: &str, name: &str) -> String {
    format!("{queue}/{name}")
}

/// Creates the Temporal schedule, unless it exists.
pub(crate) async fn create(client: &Client, queue: &str, schedule: ActiveSchedule) -> Result<(), BoxError> {
    let id = id(queue, &schedule.name);
    let is_due = schedule.next <= SystemTime::now() + TRIGGER_WITHIN;
    let options = CreateScheduleOptions::builder()
        .spec(spec(&schedule))
        .action(ScheduleAction::start_workflow(ScheduleWorkflow::run, schedule.name, queue, &id))
        .overlap_policy(ScheduleOverlapPolicy::BufferOne)
        .trigger_immediately(is_due);
    match client.create_schedule(&id, options.build()).await {
        Ok(_) => Ok(()),
        Err(ScheduleError::Rpc(status)) if status.code() == Code::AlreadyExists => Ok(()),
        Err(error) => Err(format!("Temporal refuses the schedule `{id}`: {error}").into()),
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
        When::Every(period) => every(period.min(ENDLESS_PERIOD)),
        When::Once { .. } => every(ENDLESS_PERIOD),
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

/// These times on every day. The flock checks the day itself, because Temporal has no `L`, `W` or `#`, and reads the
/// two day fields as "both" where cron has "either".
fn daily(second: &str, minute: &str, hour: &str) -> ScheduleSpec {
    ScheduleSpec::from_calendar(ScheduleCalendarSpec::builder().second(second).minute(minute).hour(hour).build())
}

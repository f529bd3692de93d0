//! The default context is the run's own past.

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{AnyArtifact, BoxError, Context, FlockBuilder, WorkflowError};

use crate::scene::*;

#[flock_type]
struct Note(String);

#[flock_type]
struct Ward(u32);

#[flock_type]
struct Patient(String);

#[flock_type]
struct Chart(String);

#[flock_type]
struct Consent(String);

#[flock_type]
struct Message(String);

/// What was asked, and the context in which it was answered.
#[flock_type]
struct Seen(String, Vec<String>);

fn name(artifact: &AnyArtifact) -> String {
    match artifact.to_json().unwrap() {
        serde_json::Value::String(text) => text,
        serde_json::Value::Array(seen) => format!("re:{}", seen[0].as_str().unwrap()),
        _ => artifact.type_name().to_owned(),
    }
}

async fn lists(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let context = request.context().await?.iter().map(name).collect();
    Ok(EngineReply::new().with(Seen(name(&request.artifacts()[0]), context)))
}

async fn seen(flock: &Flock, cascade: &str) -> Vec<String> {
    _ = flock.wait(cascade).await;
    let all = flock.query(Query::new().of::<Seen>().correlation_id(cascade)).await.unwrap();
    let line = |it: &AnyArtifact| it.downcast::<Seen>().map(|it| format!("{}: {}", it.0, it.1.join(" "))).unwrap();
    let mut lines: Vec<_> = all.iter().map(line).collect();
    lines.sort();
    lines
}

async fn say(flock: &Flock, text: &str) {
    flock.publish(Message(text.into())).correlation_id("chat").await.unwrap();
    _ = flock.wait("chat").await;
}

#[agent(consumes(Message), publishes(Seen))]
struct Desk;

#[agent(consumes(Message))]
async fn crm(_: &Message) -> Result<(), &'static str> {
    Err("the password is s3cret")
}

#[agent(consumes(Ward), publishes(Patient, fan_out = 0..))]
async fn admit(ward: &Ward) -> Vec<Patient> {
    (0..ward.0).map(|nth| Patient(format!("p{nth}"))).collect()
}

#[agent(consumes(Patient), publishes(Chart))]
async fn nurse(patient: &Patient) -> Chart {
    Chart(format!("chart-{}", patient.0))
}

#[agent(consumes(Patient, Consent), publishes(Seen))]
struct Surgeon;

pub(crate) fn clinic() -> FlockBuilder {
    Flock::builder().agent(Desk).agent(crm).agent(admit).agent(nurse).agent(Surgeon).engine(lists)
}

pub(crate) async fn check_chat(flock: &Flock) {
    for text in ["one", "two"] {
        say(flock, text).await;
    }
    // Neither sees the other, whichever ends first.
    flock.publish_many(["x", "y"].map(|text| Message(text.into()))).correlation_id("chat").await.unwrap();
    let earlier = "one re:one two re:two";
    assert_eq!(
        seen(flock, "chat").await,
        ["one: ", "two: one re:one", &format!("x: {earlier}"), &format!("y: {earlier}")]
    );
}

/// The patients and their charts are at rest when the consents come.
pub(crate) async fn check_branches(flock: &Flock, patients: u32) -> Vec<String> {
    flock.publish(Note("rules".into())).correlation_id("ward").await.unwrap();
    flock.publish(Ward(patients)).correlation_id("ward").await.unwrap();
    flock.wait("ward").await.unwrap();
    for patient in &flock.get_by_type::<Patient>().await.unwrap()[..2] {
        flock.publish(Consent("yes".into())).reply_to(patient.id()).await.unwrap();
        flock.wait("ward").await.unwrap();
    }
    seen(flock, "ward").await
}

pub(crate) const OWN_BRANCHES: [&str; 2] = ["p0: rules Ward chart-p0", "p1: rules Ward chart-p1"];

fn in_both_stores(builder: fn() -> FlockBuilder) -> [FlockBuilder; 2] {
    [builder(), builder().store(MemoryBackend::new())]
}

#[tokio::test]
async fn a_chat_has_its_earlier_turns_and_no_error() {
    for builder in in_both_stores(clinic) {
        check_chat(&builder.build().await.unwrap()).await;
    }
}

#[tokio::test]
async fn other_branches_are_left_out_even_when_they_are_at_rest() {
    for builder in in_both_stores(clinic) {
        assert_eq!(check_branches(&builder.build().await.unwrap(), 3).await, OWN_BRANCHES);
    }
}

#[tokio::test]
async fn what_came_before_a_wide_fan_out_is_still_found() {
    let seen = check_branches(&clinic().build().await.unwrap(), 600).await;
    assert_eq!(seen, ["p0: rules Ward", "p1: rules Ward"]);
}

#[tokio::test(start_paused = true)]
async fn the_work_of_this_turn_is_left_out_unless_the_run_descends_from_it() {
    #[agent(consumes(Chart), publishes(Seen))]
    struct Doctor;
    #[agent(consumes(Ward), publishes(Note))]
    async fn gossip(_: &Ward) -> Note {
        Note("rumour".into())
    }
    let builder = || Flock::builder().agent(gossip).agent(admit).agent(nurse).agent(Doctor).engine(lists);

    for builder in in_both_stores(builder) {
        let flock = builder.build().await.unwrap();
        flock.publish(Ward(2)).correlation_id("ward").await.unwrap();
        assert_eq!(seen(&flock, "ward").await, ["chart-p0: Ward p0", "chart-p1: Ward p1"]);
    }
    let flock = builder().context(Context::cascade()).build().await.unwrap();
    flock.publish(Ward(2)).correlation_id("ward").await.unwrap();
    assert!(seen(&flock, "ward").await[0].contains("rumour p0 p1"));
}

#[tokio::test(start_paused = true)]
async fn a_publish_into_a_busy_cascade_and_a_run_after_a_restart_keep_the_last_rest() {
    #[agent(consumes(Message, where = |it| it.0 == "slow"))]
    async fn dawdler(_: &Message) {
        sleep_ms(1000).await;
    }
    let backend = MemoryBackend::new();
    let builder = || Flock::builder().agent(Desk).agent(dawdler).store(backend.clone());

    say(&builder().engine(lists).build().await.unwrap(), "one").await;
    let hangs = async |_: EngineRequest| std::future::pending::<flock::Result<EngineReply>>().await;
    let dying = builder().engine(hangs).build().await.unwrap();
    for text in ["slow", "eager"] {
        dying.publish(Message(text.into())).correlation_id("chat").await.unwrap();
    }
    drop(dying);
    let flock = builder().engine(lists).build().await.unwrap();
    assert_eq!(seen(&flock, "chat").await, ["eager: one re:one", "one: ", "slow: one re:one"]);
}

#[tokio::test]
async fn a_repeated_publish_does_not_take_the_turn_of_the_next() {
    for builder in in_both_stores(clinic) {
        let flock = builder.build().await.unwrap();
        let publish = |text: &str| flock.publish(Message(text.into())).id(text).correlation_id("chat").into_future();
        publish("one").await.unwrap();
        _ = flock.wait("chat").await;
        tokio::try_join!(publish("one"), publish("two")).unwrap();
        assert_eq!(seen(&flock, "chat").await, ["one: ", "two: one re:one"]);
    }
}

#[tokio::test]
async fn it_has_the_newest_twenty_and_errors_only_by_name() {
    let flock = clinic().build().await.unwrap();
    for nth in 10..40 {
        say(&flock, &nth.to_string()).await;
    }
    let expected: Vec<_> = (29..39).map(|nth| format!("{nth} re:{nth}")).collect();
    assert_eq!(seen(&flock, "chat").await[29], format!("39: {}", expected.join(" ")));

    let flock = clinic().context(Context::past().of::<WorkflowError>()).build().await.unwrap();
    for text in ["one", "two"] {
        say(&flock, text).await;
    }
    assert_eq!(seen(&flock, "chat").await, ["one: ", "two: WorkflowError"]);
}

#[tokio::test(start_paused = true)]
async fn a_scheduled_run_has_the_board_without_its_errors() {
    #[agent(schedule(every = "1h", after = "1s"), publishes(Seen))]
    struct Monitor;
    let engine = async |request: EngineRequest| {
        let context = request.context().await?.iter().map(name).collect();
        Ok::<_, BoxError>(EngineReply::new().with(Seen(String::new(), context)))
    };
    let flock = Flock::builder().agent(Monitor).agent(crm).engine(engine).build().await.unwrap();
    say(&flock, "one").await;
    sleep_ms(2000).await;
    assert_eq!(flock.get_by_type::<Seen>().await.unwrap()[0].1, ["one"]);
}

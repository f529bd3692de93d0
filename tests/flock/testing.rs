//! The test kit.

use std::collections::{BTreeMap, BTreeSet};

use flock::prelude::*;
use flock::testing::{Invented, Recorder, Replay, Scripted};
use flock::{BoxError, Charge, Document, Engine, Image, TokenDetails};

use crate::scene::*;

#[agent(consumes(A), publishes(B, fan_out = 2), publishes(C), retries = 1)]
struct Planner;

#[tokio::test(start_paused = true)]
async fn a_script_is_played_in_order_until_it_runs_out() {
    let script = Scripted::new().fail(Planner, "overloaded").reply(Planner, (vec![b(1), b(2)], C { k: 0, v: 3 }));
    let flock = Flock::builder().agent(Planner).engine(script.clone()).build().await.unwrap();
    assert_eq!(flock.invoke(Planner, a(7)).await.unwrap(), (vec![b(1), b(2)], C { k: 0, v: 3 }));
    assert_eq!(script.requests(Planner)[1][0].downcast::<A>().unwrap().v, 7);
    let error = flock.invoke(Planner, a(0)).await.unwrap_err();
    assert!(error.to_string().ends_with("the script has no reply for request 4 of `planner`"), "{error}");
}

#[tokio::test]
async fn a_replaced_agent_keeps_its_gates_and_needs_no_state() {
    #[agent(consumes(A, where = |a| a.v > 0), consumes(B, A), publishes(C))]
    async fn charge(_: &A, _: Option<&B>, _: State<String>) -> C {
        panic!("this would move real money")
    }

    let stand_in = |(a, b): (A, Option<B>)| async move { Ok(C { k: a.v, v: b.map_or(0, |b| b.v) }) };
    let flock = Flock::builder().agent(charge).replace(charge, stand_in).build().await.unwrap();
    flock.publish_many([a(0), a(1)]).await.unwrap();
    flock.publish(b(5)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let made: BTreeSet<_> = flock.get_by_type::<C>().await.unwrap().iter().map(|c| (c.k, c.v)).collect();
    assert_eq!(made, [(0, 5), (1, 0)].into());
}

#[flock_type]
#[serde(tag = "kind")]
enum Expression {
    Sum { left: Box<Expression>, right: Box<Expression> },
    Number { value: i8 },
}

#[flock_type]
struct Awkward {
    #[flock(pattern = r"^[A-Z]{2}-\d{3}(x|y)?$")]
    code: String,
    #[flock(length(min = 30, max = 31))]
    long: String,
    #[flock(range(min = -9, max = -7))]
    negative: i64,
    #[flock(range(min = 0.25, max = 0.5))]
    share: f32,
    #[flock(validate = |n: &u32| if n % 7 == 0 { Ok(()) } else { Err("must be a multiple of 7") })]
    weeks: u32,
    #[flock(length(min = 2))]
    by_number: BTreeMap<u8, (bool, Option<char>)>,
    #[serde(flatten)]
    expression: Expression,
    picture: Image,
    contract: Document,
    id: uuid::Uuid,
    link: url::Url,
    when: jiff::Timestamp,
}

#[agent(consumes(A), publishes(Awkward, fan_out = 2..=4))]
struct Dreamer;

#[tokio::test]
async fn invented_values_are_valid_and_follow_from_seed_and_input() {
    let dream = async |seed, v| {
        let flock = Flock::builder().engine(Invented::new(seed)).build().await.unwrap();
        format!("{:?}", flock.invoke(Dreamer, a(v)).await.unwrap())
    };
    let mut dreams = BTreeSet::new();
    for n in 0..40 {
        dreams.insert(dream(n / 2, n as u32 % 2).await);
    }
    assert_eq!(dreams.len(), 40);
    assert!(dreams.contains(&dream(3, 1).await));
}

#[flock_type]
struct Question(String);

/// Answers.
#[agent(consumes(Question), publishes(B))]
struct Oracle;

/// Answers in verse.
#[agent(consumes(Question), publishes(B), name = "oracle")]
struct Reworded;

async fn counts_letters(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let (mut call, mut details) = (request.reserve_call("test/m", 1, 1).await?, TokenDetails::default());
    details.cached = 3;
    call.charge(Charge::Tokens { input: 5, output: 2 });
    call.itemize(details);
    Ok(EngineReply::new().with(b(request.input::<Question>()?.0.len() as u32)))
}

#[tokio::test]
async fn a_recording_replays_outputs_and_usage_and_says_what_changed() {
    async fn on(engine: impl Engine) -> Flock {
        Flock::builder().engine(engine).build().await.unwrap()
    }
    let (folder, question) = (tempfile::tempdir().unwrap(), || Question("hunter2".into()));
    let path = folder.path().join("replies.jsonl");
    on(Recorder::create(&path, counts_letters).unwrap()).await.invoke(Oracle, question()).await.unwrap();
    let recorded = std::fs::read_to_string(&path).unwrap();
    assert!(!recorded.contains("hunter2"), "{recorded}");

    std::fs::write(&path, format!("\u{feff}{}\r\n", recorded.replace('\n', "\r\n"))).unwrap();
    let flock = on(Replay::open(&path).unwrap()).await;
    assert_eq!(flock.invoke(Oracle, question()).await.unwrap(), b(7));
    assert_eq!((flock.usage().input_tokens(), flock.usage().cached_tokens()), (Some(5), 3));
    let error = flock.invoke(Oracle, Question("?".into())).await.unwrap_err().to_string();
    assert!(error.ends_with("replies.jsonl in its inputs; record it again"), "{error}");
    let error = flock.invoke(Reworded, question()).await.unwrap_err().to_string();
    assert!(error.contains("in its instructions;"), "{error}");

    std::fs::write(&path, format!("{recorded}{}", &recorded[..40])).unwrap();
    assert!(Replay::open(&path).unwrap_err().to_string().contains("line 2"));
}

#[tokio::test]
async fn a_recording_of_format_1_replays() {
    #[flock_type]
    #[derive(PartialEq)]
    enum Severity {
        Low,
        /// Customers notice.
        Medium,
        High,
        Other(String),
        Unknown,
    }
    #[flock_type]
    struct Incident {
        earlier: Option<Severity>,
    }
    /// Rates an incident.
    #[agent(consumes(Incident), publishes(Severity))]
    struct Rater;

    let replay = Replay::open(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/recording-1.jsonl")).unwrap();
    let flock = Flock::builder().engine(replay).build().await.unwrap();
    assert_eq!(flock.invoke(Rater, Incident { earlier: None }).await.unwrap(), Severity::High);
    assert_eq!(flock.usage().input_tokens(), Some(5));
}

//! Tools that wait for approval, called by an engine that follows a script.

use flock::prelude::*;
use flock::{Approval, BoxError, Engine, Event, ToolCall, ToolOutcome};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::*;

/// Pays money out.
#[flock_tool(approval = |cents: &u32| *cents > 100, approval_within = "2h", approval_by = "finance")]
async fn pay(cents: u32, #[serde(default)] is_urgent: bool, ctx: Ctx, effects: State<Effects>) -> String {
    effects.add(format!("pay {cents} {is_urgent}"));
    ctx.set("paid", &cents).unwrap();
    "paid".to_owned()
}

#[agent(consumes(Claim), publishes(Payout), tools(pay), retries = 1)]
struct Clerk;

/// Calls the agent's tool with each of these, and notes its turns and the results. It pays out their number.
fn scripted(calls: Vec<Value>, effects: &Effects) -> impl Engine + Clone {
    let effects = effects.clone();
    move |request: EngineRequest| {
        let (calls, effects) = (calls.clone(), effects.clone());
        async move {
            let tool = request.tools().await?.remove(0);
            let mut results = Vec::new();
            for (turn, arguments) in calls.iter().enumerate() {
                let ask_model = async {
                    effects.add(format!("turn {turn}"));
                    Ok::<_, BoxError>(arguments.clone())
                };
                let arguments = request.turn(&format!("{results:?}{}", calls.len()), ask_model).await?;
                results.push(tool.call(request.ctx(), arguments).await.unwrap_or_else(|it| it.to_string().into()));
            }
            effects.add(Value::from(results));
            Ok::<_, BoxError>(EngineReply::new().with(Payout(request.ctx().get("paid").await?.unwrap_or(0))))
        }
    }
}

async fn open_desk(office: &Office, cents: &[u32]) -> Flock {
    let calls = cents.iter().map(|cents| json!({ "cents": cents })).collect();
    office.open(Flock::builder().agent(Clerk).engine(scripted(calls, &office.effects))).await
}

fn shown(item: &InboxItem) -> Value {
    item.subject().downcast::<ToolCall>().unwrap().arguments.clone()
}

#[tokio::test(start_paused = true)]
async fn each_call_waits_for_its_own_approval_and_the_record_lists_them_all() {
    let office = Office::default();
    let flock = open_desk(&office, &[50, 900, 900, 900]).await;
    flock.publish(Claim(0)).correlation_id("c").await.unwrap();
    let first = only_question(&flock).await;
    assert_eq!(shown(&first), json!({ "cents": 900, "is_urgent": false }));
    assert_eq!(first.answerers(), ["finance"]);
    flock.answer(first.id(), Approval::granted()).by("ada").await.unwrap();
    let second = only_question(&flock).await;
    crash(flock).await;

    let flock = open_desk(&office, &[50, 900, 900, 900]).await;
    flock.answer(second.id(), Approval::denied("once is enough")).await.unwrap();
    only_question(&flock).await;
    sleep(3 * HOUR).await;
    assert_eq!(payouts(&flock).await, [900]);
    let results = json!([
        "paid",
        "paid",
        "this call was not made, because a person denied it: once is enough",
        "this call was not made, because nobody approved it in time"
    ]);
    let effects = ["turn 0", "pay 50 false", "turn 1", "pay 900 false", "turn 2", "turn 3", &results.to_string()];
    assert_eq!(office.effects.list(), effects);

    let status = flock.status("c").await.unwrap();
    let calls = status.runs()[0].tool_calls();
    let outcomes = [ToolOutcome::Succeeded, ToolOutcome::Succeeded, ToolOutcome::Denied, ToolOutcome::Expired];
    assert_eq!(Vec::from_iter(calls.iter().map(|call| call.outcome())), outcomes);
    assert_eq!((calls[1].tool(), calls[1].arguments()), ("pay", &json!({ "cents": 900 })));
    assert_eq!((calls[1].question(), calls[1].answered_by()), (Some(first.id()), Some("ada")));
    assert_eq!(std::collections::HashSet::<_>::from_iter(calls.iter().map(|call| call.id())).len(), 4);
    assert_eq!(office.unfinished().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_old_approval_never_covers_other_arguments() {
    let office = Office::default();
    let flock = open_desk(&office, &[900]).await;
    flock.publish(Claim(0)).await.unwrap();
    let old = only_question(&flock).await;
    crash(flock).await;

    let flock = open_desk(&office, &[901, 1]).await;
    flock.answer(old.id(), Approval::granted()).await.unwrap();
    assert_eq!(shown(&only_question(&flock).await)["cents"], 901);
    assert_eq!(office.effects.list(), ["turn 0", "turn 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_default_is_shown_anew_and_a_denial_outlasts_its_rule() {
    mod urgent {
        use super::*;

        fn yes() -> bool {
            true
        }

        /// Pays money out.
        #[flock_tool(approval)]
        async fn pay(cents: u32, #[serde(default = "yes")] is_urgent: bool, effects: State<Effects>) {
            effects.add(format!("pay {cents} {is_urgent}"));
        }

        #[agent(consumes(Claim), publishes(Payout), tools(pay))]
        pub(super) struct Clerk;
    }

    mod trusting {
        use super::*;

        /// Pays money out.
        #[flock_tool]
        async fn pay(cents: u32, #[serde(default)] is_urgent: bool, effects: State<Effects>) {
            effects.add(format!("pay {cents} {is_urgent}"));
        }

        #[agent(consumes(Claim), publishes(Payout), tools(pay))]
        pub(super) struct Clerk;
    }

    for (changed, answer) in [
        (Flock::builder().agent(urgent::Clerk), Approval::granted()),
        (Flock::builder().agent(trusting::Clerk), Approval::denied("no")),
    ] {
        let office = Office::default();
        let flock = open_desk(&office, &[900]).await;
        flock.publish(Claim(0)).await.unwrap();
        let old = only_question(&flock).await;
        crash(flock).await;

        let flock = office.open(changed.engine(scripted(vec![json!({ "cents": 900 })], &office.effects))).await;
        flock.answer(old.id(), answer.clone()).await.unwrap();
        let asked_anew = Vec::from_iter(inbox_once_idle(&flock).await.iter().map(shown));
        let expected = Vec::from_iter(answer.is_granted().then(|| json!({ "cents": 900, "is_urgent": true })));
        assert_eq!(asked_anew, expected);
        assert!(office.effects.list().iter().all(|effect| !effect.starts_with("pay")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_crash_cuts_short_is_repeated_with_its_id_and_its_approval() {
    /// Sends money, slowly.
    #[flock_tool(approval)]
    async fn wire(ctx: Ctx, effects: State<Effects>) {
        effects.add(ctx.call_id());
        sleep(HOUR).await;
    }

    #[agent(consumes(Claim), publishes(Payout), tools(wire))]
    struct Banker;

    let office = Office::default();
    let builder = || Flock::builder().agent(Banker).engine(scripted(vec![json!({})], &Effects::default()));
    let flock = office.open(builder()).await;
    flock.publish(Claim(0)).correlation_id("c").await.unwrap();
    flock.answer(only_question(&flock).await.id(), Approval::granted()).await.unwrap();
    sleep(HOUR / 2).await;
    crash(flock).await;

    let flock = office.open(builder()).await;
    assert_eq!(payouts(&flock).await, [0]);
    let status = flock.status("c").await.unwrap();
    assert_eq!(office.effects.list(), [status.runs()[0].tool_calls()[0].id(); 2]);
}

#[tokio::test(start_paused = true)]
async fn invalid_arguments_go_back_to_the_model_and_events_announce_every_call() {
    let effects = Effects::default();
    let engine = scripted(vec![json!({ "cents": "many" }), json!({ "cents": 900 })], &effects);
    let flock = Flock::builder().agent(Clerk).engine(engine).state(effects).build().await.unwrap();
    let mut events = flock.events();
    flock.publish(Claim(0)).await.unwrap();
    flock.answer(only_question(&flock).await.id(), Approval::granted()).await.unwrap();
    let mut seen = Vec::new();
    loop {
        match events.next().await.unwrap() {
            Event::ToolCall { call, .. } => seen.push(format!("{:?}", call.outcome())),
            Event::RunWaiting { .. } => seen.push("waiting".to_owned()),
            Event::RunFinished(_) => break,
            _ => {}
        }
    }
    assert_eq!(seen, ["Failed", "waiting", "Started", "Succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_cannot_wait_fails_and_makes_no_call() {
    #[agent(consumes(Claim), publishes(Payout), tools(pay), best_of(2, vote))]
    struct Committee;

    let office = Office::default();
    let error = open_desk(&office, &[900]).await.invoke(Clerk, Claim(0)).await.unwrap_err().to_string();
    assert!(error.contains("must wait for a person, which `invoke` cannot"), "{error}");
    assert_eq!(office.effects.list(), ["turn 0"]);

    let builder = Flock::builder().agent(Committee).engine(scripted(Vec::new(), &office.effects));
    let error = builder.state(office.effects).build().await.unwrap_err().to_string();
    assert!(error.contains("`committee` has `best_of`"), "{error}");
}

//! `/runs` says where each run stands.

use super::*;
use crate::shop::order;

#[tokio::test(start_paused = true)]
async fn a_failure_stands_where_its_run_does() {
    for store in Store::all() {
        let mut shop = Workshop::open(store).await;
        shop.publish("c", Mood::Fail).await;
        let path = format!("runs/{}", listed(&shop.api, "runs", "/id").await);
        let tries = async |api: &Client| [listed(api, &path, "/state").await, listed(api, &path, "/superseded").await];
        assert_eq!(tries(&shop.api).await, ["failed", "false"]);

        shop.retry("c", Mood::Fail).await;
        assert_eq!(tries(&shop.api).await, ["failed failed", "false true"]);
        assert_eq!(counts(&shop.api).await, "worker: 1 failed");
        assert_eq!(shop.api.get("correlations/c/status").await.ok()["error_count"], 1);

        shop.retry("c", Mood::Hang).await;
        assert_eq!(tries(&shop.api).await, ["running running running", "false true true"]);
        assert_eq!(counts(&shop.api).await, "worker: 1 running");

        shop.cancel("c").await;
        shop.publish("d", Mood::Fail).await;
        shop.retry("d", Mood::Fail).await;
        shop.retry("d", Mood::Succeed).await;
        for _ in 0..2 {
            assert_eq!(tries(&shop.api).await, ["cancelled cancelled cancelled", "false true true"]);
            assert_eq!(listed(&shop.api, "runs", "/state").await, "succeeded mended mended cancelled cancelled");
            assert_eq!(listed(&shop.api, "runs?failed=true&correlation_id=d", "/state").await, "mended mended");
            assert_eq!(counts(&shop.api).await, "worker: 1 succeeded, 2 mended, 1 cancelled");
            shop.restart().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_in_a_cancelled_cascade_is_not_open() {
    for (store, is_counted_first) in Store::all().into_iter().chain(Store::all()).zip([true, false].into_iter().cycle())
    {
        let shop = Workshop::open(store).await;
        shop.publish("c", Mood::Fail).await;
        shop.publish("c", Mood::Hang).await;
        if is_counted_first {
            assert_eq!(counts(&shop.api).await, "worker: 1 running, 1 failed");
        }
        shop.cancel("c").await;
        assert_eq!(counts(&shop.api).await, "worker: 2 cancelled");
        let runs = items(&shop.api, "runs?state=cancelled&correlation_id=c").await;
        assert!(runs[0]["failure"].is_null() && runs[1]["failure"].is_object(), "{runs}");
        shop.api.post("correlations/c/retry", json!({})).await.refused(409, "cancelled");
    }
}

#[tokio::test(start_paused = true)]
async fn runs_under_way_come_first_and_keep_their_ids_when_they_are_cancelled() {
    for store in Store::all() {
        let mut shop = Workshop::open(store).await;
        shop.publish("c", Mood::Succeed).await;
        let (running, queued) = (shop.publish("c", Mood::Hang).await, shop.publish("c", Mood::Hang).await);
        for scope in ["agent=worker", "correlation_id=c", ""] {
            let page = async |page| listed(&shop.api, &format!("runs?{ALL_STATES}&{scope}&{page}"), "/state").await;
            assert_eq!(page("").await, "running queued succeeded");
            assert_eq!([page("offset=1&limit=1").await, page("offset=2").await], ["queued", "succeeded"]);
        }
        for other in ["agent=nobody", "correlation_id=d", "failed=true", "to=2000-01-01T00:00:00"] {
            assert_eq!(items(&shop.api, &format!("runs?{ALL_STATES}&{other}")).await, json!([]), "{other}");
        }
        let before = items(&shop.api, "runs?state=queued&state=running").await;
        assert_eq!(each(&before, "/inputs/0"), format!("{running} {queued}"));
        assert_eq!(each(&before, "/finished_at"), "null null");
        assert!(before[0]["started_at"].is_string() && before[1]["started_at"].is_null(), "{before}");

        shop.cancel("c").await;
        shop.restart().await;
        for (before, attempts) in before.as_array().unwrap().iter().zip([1, 0]) {
            let after = items(&shop.api, &format!("runs/{}", text(&before["id"]))).await;
            assert_eq!(each(&after, "/state"), "cancelled");
            assert_eq!((&after[0]["inputs"], &after[0]["started_at"]), (&before["inputs"], &before["started_at"]));
            assert!(after[0]["finished_at"].is_string() && after[0]["attempts"] == attempts, "{after}");
        }
        assert_eq!(listed(&shop.api, "runs", "/state").await, "succeeded");
        assert_eq!(shop.flock.status("c").await.unwrap().runs().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_loser_of_a_race_is_cancelled_unless_its_end_was_committed() {
    #[flock_type]
    struct Race {
        lead: u64,
    }
    #[agent(consumes(Race), publishes(Done))]
    async fn hare(_: &Race) -> Done {
        Done {}
    }
    #[agent(consumes(Race), publishes(Done))]
    async fn tortoise(race: &Race) -> Done {
        if race.lead > 0 {
            tokio::time::sleep(Duration::from_secs(race.lead)).await;
        }
        Done {}
    }
    #[agent(consumes(Race, first(Done)))]
    async fn umpire(_: &Race, _: &Done) {}

    for store in Store::all() {
        let (flock, api) = store.open(Flock::builder().agent(hare).agent(tortoise).agent(umpire)).await;
        flock.publish(Race { lead: 60 }).await.unwrap();
        settle().await;
        assert_eq!(counts(&api).await, "hare: 1 succeeded; tortoise: 1 cancelled; umpire: 1 succeeded");

        flock.publish(Race { lead: 0 }).correlation_id("tie").await.unwrap();
        settle().await;
        let runs = items(&api, &format!("runs?correlation_id=tie&{ALL_STATES}")).await;
        assert_eq!(runs.as_array().unwrap().len(), 3, "{runs}");
        // This store has both ends in one commit.
        if matches!(store, Store::Rows(_)) {
            assert_eq!(each(&runs, "/state"), "succeeded succeeded succeeded");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn callers_wait_with_their_inner_runs_and_make_good_their_failures() {
    for store in Store::all() {
        let (_, api) = store.open(crate::nesting::mall_builder()).await;
        let basket = |items: u32| json!({ "type": "Basket", "payload": items, "correlation_id": items.to_string() });
        let acme = api.token("acme");
        acme.sync(basket(7)).await;
        let expected = "buyer: 1 suspended; buyer/Shop/pricer: 1 suspended; buyer/Shop/pricer/net: 1 suspended";
        assert_eq!((&*counts(&acme).await, &*counts(&api).await), (expected, ""));
        let waiting = items(&acme, "runs?state=waiting&correlation_id=7").await;
        let inner = Value::from_iter(waiting.as_array().unwrap().iter().filter_map(|run| run.get("inner")).cloned());
        assert_eq!(each(&inner, "/outermost_correlation_id"), "7 7");
        acme.post("correlations/7/cancel", json!({})).await.ok();
        assert_eq!(counts(&acme).await, expected.replace("suspended", "cancelled"));
        assert_eq!(listed(&acme, "runs?state=cancelled&correlation_id=7", "/attempts").await, "1 1 1");

        // The buyer handles the first of these.
        api.sync(basket(13)).await;
        api.sync(basket(14)).await;
        assert_eq!(listed(&api, "runs?correlation_id=13", "/state").await, "succeeded mended mended");
        assert_eq!(listed(&api, "runs?state=failed&correlation_id=14", "/state").await, "failed failed failed");
        assert_eq!(listed(&api, "runs?state=failed", "/agent").await, "buyer");
        assert!(counts(&api).await.ends_with("buyer/Shop/pricer/net: 1 failed, 1 mended"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_preview_leaves_out_what_may_be_long() {
    let shop = Workshop::open(Store::Memory).await;
    shop.publish("c", Mood::Fail).await;
    assert_eq!(listed(&shop.api, "runs", "/failure/message").await, "é".repeat(1000));
    assert_eq!(listed(&shop.api, "runs?preview=true", "/failure/message").await, "é".repeat(300) + "…");
    shop.api.get("runs?state=done").await.refused(422, "state");

    let root = Store::Memory.open(crate::inbox::desk()).await.1.token("root");
    let question = root.sync(order("tea", 1)).await["questions"][0]["id"].take();
    root.post(&format!("inbox/{}/answer", text(&question)), json!({ "payload": { "granted": true } })).await.ok();
    settle().await;
    assert_eq!(listed(&root, "runs", "/tool_calls/0/arguments/cents").await, "900");
    let call = items(&root, "runs?preview=true").await[0]["tool_calls"][0].take();
    assert_eq!((text(&call["tool"]), &call["arguments"]), ("refund", &Value::Null));
}

//! `/ids` finds whatever the dashboard shows an id of.

use super::*;

async fn find(caller: &Client, text: &str) -> Value {
    let encoded = percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC);
    items(caller, &format!("ids/{encoded}")).await
}

fn only(kind: &str, id: &str, cascade: &str) -> Value {
    json!([{ "kind": kind, "id": id, "correlation_id": cascade }])
}

/// As the dashboard shows a generated id.
fn short(id: &str) -> &str {
    &id[28..]
}

#[tokio::test(start_paused = true)]
async fn a_generated_id_is_found_whole_and_short_in_either_case() {
    for store in Store::all() {
        let mut shop = Workshop::open(store).await;
        let job = shop.post(&shop.api, Mood::Fail, "artifacts", json!({ "type": "Job" })).await;
        let cascade = text(&job["correlation_id"]);
        shop.retry(cascade, Mood::Succeed).await;
        let run = listed(&shop.api, "runs?limit=1", "/id").await;
        let rerun = shop.post(&shop.api, Mood::Succeed, &format!("correlations/{cascade}/rerun"), json!({})).await;
        let rerun = text(&rerun["correlation_id"]);
        shop.restart().await;
        shop.publish("stopped", Mood::Hang).await;
        shop.cancel("stopped").await;
        shop.publish("busy", Mood::Hang).await;

        for (kind, id, cascade) in [
            ("cascade", cascade, cascade),
            ("cascade", rerun, rerun),
            ("artifact", text(&job["id"]), cascade),
            ("run", &run, cascade),
            ("run", &listed(&shop.api, "runs?state=cancelled", "/id").await, "stopped"),
            ("run", &listed(&shop.api, "runs?state=running", "/id").await, "busy"),
        ] {
            for typed in [id, short(id), &id.to_uppercase(), &format!(" {}\n", short(id).to_uppercase())] {
                assert_eq!(find(&shop.api, typed).await, only(kind, id, cascade), "{typed}");
            }
            assert_eq!(find(&shop.api, &id[id.len() - 7..]).await, json!([]));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_ids_of_an_inner_workflow_are_found() {
    for store in Store::all() {
        let (_, api) = store.open(crate::nesting::mall_builder()).await;
        api.sync(json!({ "type": "Basket", "payload": 7 })).await;
        let run = items(&api, "runs?state=waiting&agent=buyer/Shop/pricer").await[0].take();
        let call = text(&run["correlation_id"]);
        for (kind, id) in [("cascade", call), ("run", text(&run["id"])), ("artifact", text(&run["inputs"][0]))] {
            assert_eq!([find(&api, id).await, find(&api, short(id)).await], [(); 2].map(|()| only(kind, id, call)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_chosen_id_is_text_and_an_exact_match_comes_alone() {
    for store in Store::all() {
        let shop = Workshop::open(store).await;
        let upper = "0193FE2A-7C1E-7A40-8B1C-0D2F3E4A5B6C";
        for cascade in ["order-100", "big-order-100", "a'%_ Über/✓ \\", upper] {
            shop.publish(cascade, Mood::Succeed).await;
        }
        shop.flock.publish(Job {}).id("c").correlation_id("c").await.unwrap();
        for (typed, ids) in [
            ("order-100", "order-100"),
            ("rder-100", "big-order-100 order-100"),
            ("ORDER-100", ""),
            ("%_ Über/✓ \\", "a'%_ Über/✓ \\\\"),
            ("________", ""),
            ("order-100\0", ""),
            (" ", ""),
            (&upper.to_lowercase(), upper),
            ("3e4a5b6c", upper),
        ] {
            assert_eq!(each(&find(&shop.api, typed).await, "/id"), ids, "{typed}");
        }
        assert_eq!(each(&find(&shop.api, "c").await, "/kind"), "cascade artifact");
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_hidden_is_not_found_and_crowds_out_nothing() {
    for store in Store::all() {
        let shop = Workshop::open(store).await;
        let (acme, globex) = (shop.api.token("acme"), shop.api.token("globex"));
        let job = shop.publish_as(&acme, "the-invoice", Mood::Succeed).await;
        let ended = listed(&acme, "runs", "/id").await;
        shop.publish_as(&globex, "the-invoice", Mood::Succeed).await;
        for nth in 0..30 {
            shop.publish_as(&acme, &format!("{nth}-invoice"), Mood::Hang).await;
        }
        assert_eq!(find(&acme, "-invoice").await.as_array().unwrap().len(), 20);
        for typed in ["the-invoice", "-invoice"] {
            assert_eq!(find(&globex, typed).await, only("cascade", "the-invoice", "the-invoice"));
            assert_eq!(find(&shop.api, typed).await, json!([]));
        }
        let stored = "~globex~the-invoice";
        assert_eq!(find(&shop.api.token("root"), stored).await, only("cascade", stored, stored));

        let running = listed(&acme, "runs?state=running", "/id").await;
        for typed in [&job, &ended, &running].into_iter().flat_map(|id| [&**id, short(id)]) {
            assert_eq!(find(&acme, typed).await.as_array().unwrap().len(), 1);
            assert_eq!(find(&globex, typed).await, json!([]));
        }
        for typed in [stored, "~the-invoice", "1-invoice"] {
            assert_eq!(find(&globex, typed).await, json!([]), "{typed}");
        }
        for run in [ended, running] {
            acme.get(&format!("runs/{run}")).await.ok();
            let (hidden, unknown) = (globex.get(&format!("runs/{run}")).await, globex.get("runs/none").await);
            assert_eq!((hidden.status, hidden.text), (404, unknown.text));
        }
    }
}

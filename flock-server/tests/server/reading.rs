use std::time::Duration;

use flock_core::store::MemoryBackend;
use flock_core::{BoxError, Charge, EngineReply, EngineRequest, Flock, TokenDetails, agent};
use flock_server::Server;
use serde_json::{Value, json};

use crate::shop::*;

#[tokio::test(start_paused = true)]
async fn lists_and_summaries_take_the_filters_of_python_flock() {
    for builder in [builder(), builder().store(MemoryBackend::new())] {
        let api = Client::new(Server::new(builder.build().await.unwrap()).router());
        let mut orders = Vec::new();
        for (item, tags) in [("a", json!(["x"])), ("b", json!(["x", "y"])), ("c", json!([]))] {
            orders.push(api.sync(with(order(item, 1), json!({ "tags": tags }))).await["artifacts"][0].clone());
            tokio::time::sleep(Duration::from_secs(60)).await;
        }
        let (second, at) = (&orders[1], text(&orders[1]["created_at"]));
        for (filter, items, total) in [
            ("tag=x".to_owned(), "a b", json!(2)),
            ("tag=x&tag=y".to_owned(), "b", json!(1)),
            ("limit=1&offset=1&visibility=Public&visibility=Tenant".to_owned(), "b", json!(3)),
            ("visibility=Private".to_owned(), "", json!(0)),
            (format!("from={}&to={}", at.replace('+', "%2B"), &at[..26]), "b", json!(1)),
            (format!("correlation_id={}", text(&second["correlation_id"])), "b", json!(1)),
            (format!("after={}&newest_first=True&skip_total=1", text(&second["id"])), "a", Value::Null),
        ] {
            let page = api.get(&format!("artifacts?type=Order&type=Unknown&{filter}")).await.ok();
            assert_eq!(
                (&*each(&page["items"], "/payload/item"), &page["pagination"]["total"]),
                (items, &total),
                "{filter}"
            );
        }
        let first = &api.get("artifacts?embed_meta=true&produced_by=external").await.ok()["items"][0];
        assert_eq!(
            (&first["consumed_by"], &first["consumptions"][0]["artifact_id"]),
            (&json!(["billing"]), &first["id"])
        );

        let summary = &api.get("artifacts/summary").await.ok()["summary"];
        let expected = json!({
            "total": 6, "by_type": { "Invoice": 3, "shop.Order": 3 }, "by_producer": { "billing": 3, "external": 3 },
            "by_visibility": { "Public": 6 }, "tag_counts": { "x": 2, "y": 1 }, "earliest_created_at": orders[0]["created_at"],
            "latest_created_at": orders[2]["created_at"], "is_full_window": true, "window_span_label": "2 minutes",
        });
        assert_eq!(*summary, expected);
        let history = json!({ "produced": { "total": 3, "by_type": { "Invoice": 3 } }, "consumed": { "total": 3, "by_type": { "shop.Order": 3 } } });
        assert_eq!(api.get("agents/billing/history-summary").await.ok()["summary"], history);
        let runs = api.get("runs?agent=billing&limit=1&offset=1").await.ok();
        assert_eq!(each(&runs["items"], "/inputs/0"), text(&second["id"]));
    }
}

#[tokio::test]
async fn a_bad_query_names_its_parameter() {
    let api = Client::new(Server::new(shop().await).router());
    for (path, status, cause) in [
        ("artifacts?limit=0", 422, "1 to 500"),
        ("runs?limit=501", 422, "1 to 500"),
        ("artifacts?offset=-1", 422, r#"["query","offset"]"#),
        ("artifacts/summary?limit=1", 422, "unknown field `limit`"),
        ("artifacts?from=yesterday", 400, "`from` is no ISO 8601 time"),
        ("artifacts?after=nothing", 404, "artifact not found"),
        ("artifacts/%FF", 422, "UTF-8"),
    ] {
        api.get(path).await.refused(status, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiting_cascade_is_explained_and_can_be_cancelled() {
    let api = Client::new(Server::new(shop().await).router());
    let outcome = api.sync(with(order("tea", 2), json!({ "correlation_id": "c" }))).await;
    let (invoice, sentence) = (text(&outcome["artifacts"][1]["id"]), "shipping holds Invoice and lacks Payment");
    let status = api.get("correlations/c/status").await.ok();
    assert_eq!((text(&status["state"]), text(&status["waiting"][0]["text"])), ("active", sentence));
    assert_eq!(api.get("activity").await.ok()["agents"][2]["waiting"][0]["lacks"], json!({ "Payment": 1 }));
    assert_eq!(
        each(&api.get(&format!("artifacts/{invoice}/lineage")).await.ok()["items"], "/type"),
        "Invoice shop.Order"
    );
    let explained = api.get(&format!("artifacts/{invoice}/explain")).await.ok();
    assert_eq!(
        (&*each(&explained["explanations"], "/agent"), text(&explained["explanations"][1]["text"])),
        ("auditor shipping", sentence)
    );
    api.get(&format!("artifacts/{invoice}/explain?agent=nobody")).await.refused(404, "no agent named");

    assert_eq!(api.send("POST", "correlations/c/cancel", ()).await.ok()["state"], "cancelled");
    api.post("artifacts", json!({ "type": "Payment", "correlation_id": "c" })).await.refused(409, "was cancelled");
    assert_eq!(api.get("correlations/other/status").await.ok()["state"], "not_found");
    api.send("POST", "correlations/other/cancel", ()).await.refused(404, "no cascade");
}

#[tokio::test(start_paused = true)]
async fn a_failed_cascade_says_so_until_a_retry_mends_it() {
    let flock = shop().await;
    let api = Client::new(Server::new(flock.clone()).router());
    api.sync(with(order("flaky", 1), json!({ "correlation_id": "c" }))).await;
    let status = api.get("correlations/c/status").await.ok();
    assert_eq!((text(&status["state"]), &status["error_count"]), ("failed", &json!(1)));
    api.post("correlations/c/retry", json!({ "run_id": "other" })).await.refused(409, "no such failed run");
    assert_eq!(api.send("POST", "correlations/c/retry", ()).await.ok()["retried"][0], status["failures"][0]["run_id"]);
    flock.run_until_idle().await.unwrap();
    assert_eq!(api.get("correlations/c/status").await.ok()["state"], "completed");
    assert_eq!(each(&api.get("runs?failed=true").await.ok()["items"], "/failure/message"), "cannot price flaky");

    let metrics = api.get("/metrics").await.text;
    for line in [
        "blackboard_artifacts_published 3",
        r#"flock_runs_total{agent="billing",outcome="failed"} 1"#,
        r#"flock_run_duration_seconds_bucket{agent="billing",le="+Inf"} 2"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "{metrics}");
    }
}

#[tokio::test(start_paused = true)]
async fn usage_shows_the_known_tokens_beside_the_uncounted_calls() {
    #[agent(consumes(Order), engine = call_twice)]
    struct Reader;

    async fn call_twice(request: EngineRequest) -> Result<EngineReply, BoxError> {
        request.reserve_call("test/m", 1, 1).await?.charge(Charge::Unknown);
        let (mut call, mut details) = (request.reserve_call("test/m", 1, 1).await?, TokenDetails::default());
        (details.cached, details.cache_write, details.reasoning) = (60, 10, 5);
        call.charge(Charge::Tokens { input: 100, output: 20 });
        call.itemize(details);
        Ok(EngineReply::new())
    }

    let api = Client::new(Server::new(Flock::builder().agent(Reader).build().await.unwrap()).router());
    api.sync(order("tea", 1)).await;
    let expected = json!({
        "calls": 2, "uncounted_calls": 1, "input_tokens": 100, "cached_tokens": 60, "cache_write_tokens": 10,
        "output_tokens": 20, "reasoning_tokens": 5, "cost": null,
    });
    assert_eq!(api.get("runs").await.ok()["items"][0]["usage"], expected);
    let metrics = api.get("/metrics").await.text;
    for line in [
        r#"flock_model_uncounted_calls_total{agent="reader"} 1"#,
        r#"flock_model_tokens_total{agent="reader",direction="input"} 100"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "{metrics}");
    }
}

#[tokio::test]
async fn the_openapi_document_has_each_types_own_schema_and_no_loose_reference() {
    fn check(value: &Value, document: &Value) {
        if let Some(target) = value["$ref"].as_str() {
            assert!(document.pointer(&target[1..]).is_some(), "{target}");
        }
        let children =
            value.as_object().into_iter().flat_map(|it| it.values()).chain(value.as_array().into_iter().flatten());
        children.for_each(|child| check(child, document));
    }

    let api = Client::new(Server::new(shop().await).router());
    let document = api.get("/openapi.json").await.ok();
    check(&document, &document);
    let schemas = &document["components"]["schemas"];
    assert_eq!(each(&schemas["Publication"]["oneOf"], "/title"), "shop.Order Payment");
    assert_eq!(schemas["payload.shop.Order"]["properties"]["quantity"]["maximum"], 100);
    assert!(schemas["payload.Payment"].to_string().contains(r##""$ref":"#/components/schemas/payload.Payment""##));
    assert_eq!(each(&api.get("types").await.ok()["types"], "/is_input"), "true true false false false false");
}

#[tokio::test(start_paused = true)]
async fn a_run_and_its_agent_show_the_fallback() {
    #[agent(consumes(Order), fallback = by_hand)]
    async fn scanner(_order: &Order) -> Result<(), &'static str> {
        Err("it is jammed")
    }

    #[agent(consumes(Order))]
    async fn by_hand(_order: &Order) {}

    let api = Client::new(Server::new(Flock::builder().agent(scanner).build().await.unwrap()).router());
    api.sync(order("tea", 1)).await;
    let run = &api.get("runs").await.ok()["items"][0];
    let expected = json!({ "agent": "by_hand", "attempts": 1, "kind": "error", "message": "it is jammed" });
    assert_eq!((&run["fallback"], &run["failure"]), (&expected, &Value::Null));
    assert_eq!(api.get("agents").await.ok()["agents"][0]["notes"], json!(["falls back on by_hand"]));
}

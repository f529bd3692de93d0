use flock_core::store::MemoryBackend;
use flock_core::{Flock, agent};
use flock_server::Server;
use serde_json::json;

use crate::shop::*;

#[tokio::test(start_paused = true)]
async fn a_publish_gives_its_ids_and_keeps_every_field() {
    let api = Client::new(staffed(shop().await).router());
    let visibility = json!({ "kind": "After", "ttl": "PT24H", "then": { "kind": "Private", "agents": ["x"] } });
    let options = json!({ "tags": ["b", "a"], "partition_key": "eu", "topic": "t", "correlation_id": "c 1", "visibility": visibility });
    let accepted = api.post("artifacts", with(order("tea", 1), options)).await.ok();
    assert_eq!((text(&accepted["status"]), text(&accepted["correlation_id"])), ("accepted", "c 1"));

    let stored = api.token("root").get(&format!("artifacts/{}", text(&accepted["id"]))).await.ok();
    let expected = json!({
        "id": accepted["id"], "type": "shop.Order", "payload": { "item": "tea", "quantity": 1 }, "produced_by": "external",
        "visibility": with(visibility, json!({ "ttl": "P1D" })), "visibility_kind": "After", "created_at": stored["created_at"],
        "correlation_id": "c 1", "partition_key": "eu", "tags": ["a", "b"], "version": 1, "parents": [], "topic": "t",
        "handed_to": null, "answered_by": null,
    });
    assert_eq!(stored, expected);
    assert!(text(&stored["created_at"]).ends_with("+00:00") && text(&stored["created_at"]).len() == 32);
    for name in ["Order", "__main__.Payment"] {
        api.post("artifacts", with(order("tea", 1), json!({ "type": name }))).await.ok();
    }
}

#[tokio::test]
async fn without_authentication_anyone_publishes_to_a_tenant_and_nobody_reads_it() {
    let api = Client::new(Server::new(shop().await).router());
    let hidden = json!({ "visibility": { "kind": "Tenant", "tenant_id": "acme" }, "correlation_id": "c" });
    for _ in 0..2 {
        assert_eq!(api.sync(with(order("tea", 1), hidden.clone())).await["artifacts"], json!([]));
    }
}

#[tokio::test]
async fn a_bad_publish_is_refused_with_its_cause_and_stores_nothing() {
    let api = Client::new(Server::new(shop().await).max_body_bytes(2000).router());
    let visible = |visibility| json!({ "visibility": visibility });
    for (change, status, cause) in [
        (json!({ "type": "Nothing" }), 400, "no type named"),
        (json!({ "type": "Invoice", "payload": { "total": 1 } }), 400, "not an input of the workflow `Shop`"),
        (json!({ "payload": { "item": "tea", "quantity": 0 } }), 400, r#""field":"quantity""#),
        (json!({ "payload": { "item": 1, "quantity": 1 } }), 400, r#""field":"item""#),
        (visible(json!({ "kind": "public" })), 400, "unknown variant"),
        (visible(json!({ "kind": "Public", "agents": ["x"] })), 400, "unknown field"),
        (visible(json!({ "kind": "Private", "agents": [] })), 400, "`agents` takes 1 to"),
        (visible(json!({ "kind": "After", "ttl": "-P1D" })), 400, "`ttl`"),
        (json!({ "correlation_id": "" }), 400, "1 to 512 bytes"),
        (json!({ "webhook": {} }), 422, r#""loc":["body","webhook"]"#),
        (json!({ "tags": [1] }), 422, r#""loc":["body","tags","[0]"]"#),
        (json!({ "topic": "x".repeat(2000) }), 413, "2000 bytes"),
    ] {
        api.post("artifacts", with(order("tea", 1), change)).await.refused(status, cause);
    }
    let deep = format!(r#"{{"type":"Payment","payload":{}"#, "[".repeat(1000));
    for (body, cause) in [("", "missing field `type`"), ("[]", "JSON object"), ("{", "EOF"), (&deep, "127 levels")] {
        api.send("POST", "artifacts", body.to_owned()).await.refused(422, cause);
    }
    api.post("artifacts/sync", with(order("tea", 1), json!({ "timeout": 0.5 }))).await.refused(422, "1 to 300");
    assert_eq!(api.get("artifacts").await.ok()["pagination"]["total"], 0);
}

#[tokio::test]
async fn a_flock_without_a_workflow_takes_any_type_but_its_own_errors() {
    #[agent(consumes(Invoice))]
    async fn file(_: &Invoice) {}

    let api = Client::new(Server::new(Flock::builder().agent(file).build().await.unwrap()).router());
    api.post("artifacts", json!({ "type": "Invoice", "payload": { "total": 1 } })).await.ok();
    api.post("artifacts", json!({ "type": "WorkflowError" })).await.refused(400, "only the flock itself");
}

#[tokio::test(start_paused = true)]
async fn sync_waits_for_its_own_cascade_alone_and_tells_its_state() {
    let api = Client::new(Server::new(shop().await).router());
    let slow = api.sync(with(order("slow", 1), json!({ "timeout": 2 }))).await;
    assert_eq!(
        (&slow["completed"], text(&slow["state"]), &slow["duration_ms"]),
        (&json!(false), "active", &json!(2000))
    );
    let quick = api.sync(order("tea", 1)).await;
    assert_eq!((&quick["completed"], &quick["duration_ms"]), (&json!(true), &json!(0)));
    assert_eq!(each(&quick["artifacts"], "/type"), "shop.Order Invoice");
    assert_eq!(api.sync(order("flaky", 1)).await["state"], "failed");

    let unpaid = api.sync(order("tea", 2)).await;
    assert_eq!((&unpaid["completed"], text(&unpaid["state"])), (&json!(false), "waiting"));
    let payment = json!({ "type": "Payment", "correlation_id": unpaid["correlation_id"], "filters": { "produced_by": ["shipping"] } });
    assert_eq!(each(&api.sync(payment).await["artifacts"], "/type"), "Parcel");
}

#[tokio::test(start_paused = true)]
async fn sync_gives_what_descends_from_its_publish_in_whichever_cascade() {
    #[agent(consumes(Order, batch(size = 2)), publishes(Invoice))]
    async fn bill(orders: Vec<Order>) -> Invoice {
        serde_json::from_value(json!({ "total": orders.iter().map(|it| it.quantity).sum::<u32>() })).unwrap()
    }
    #[agent(consumes(Payment, Invoice, scope = global), publishes(WorkDone))]
    async fn settle(_: &Payment, _: &Invoice) -> WorkDone {
        WorkDone
    }
    #[agent(consumes(WorkDone), publishes(Booked, visibility = Labelled("finance")))]
    async fn book(_: &WorkDone) -> Booked {
        Booked
    }
    #[flock_core::flock_type]
    struct WorkDone;
    #[flock_core::flock_type]
    struct Booked;

    for is_durable in [false, true] {
        let builder = Flock::builder().agent(bill).agent(settle).agent(book);
        let builder = if is_durable { builder.store(MemoryBackend::new()) } else { builder };
        let api = Client::new(staffed(builder.build().await.unwrap()).router());
        api.post("artifacts", json!({ "type": "Payment", "correlation_id": "paid" })).await.ok();
        api.post("artifacts", with(order("tea", 1), json!({ "correlation_id": "first" }))).await.ok();
        let outcome = api.sync(with(order("tea", 2), json!({ "correlation_id": "second" }))).await;
        assert_eq!(each(&outcome["artifacts"], "/type"), "shop.Order Invoice WorkDone");
        assert_eq!(each(&outcome["artifacts"], "/correlation_id"), "second first paid");

        api.post("artifacts", json!({ "type": "Payment" })).await.ok();
        api.post("artifacts", with(order("tea", 3), json!({ "correlation_id": "second" }))).await.ok();
        let outcome = api.token("books").sync(with(order("tea", 4), json!({ "correlation_id": "second" }))).await;
        assert_eq!(each(&outcome["artifacts"], "/type"), "shop.Order Invoice WorkDone Booked");
        assert_eq!(outcome["artifacts"][1]["payload"]["total"], 7);
    }
}

#[tokio::test(start_paused = true)]
async fn a_status_names_the_cancelled_partner_to_whoever_may_know_it() {
    #[agent(consumes(Order, Payment, scope = global), per_tenant)]
    async fn ship(_: &Order, _: &Payment) {
        std::future::pending().await
    }

    let api = Client::new(staffed(Flock::builder().agent(ship).build().await.unwrap()).router());
    api.token("acme").post("artifacts", with(order("tea", 1), json!({ "correlation_id": "order" }))).await.ok();
    api.post("artifacts", json!({ "type": "Payment", "correlation_id": "payment" })).await.ok();
    api.token("acme").post("correlations/order/cancel", json!({})).await.ok();
    for (caller, partners) in [("acme", json!(["order"])), ("globex", json!([]))] {
        let status = api.token(caller).get("correlations/payment/status").await.ok();
        assert_eq!((text(&status["state"]), &status["stopped_by"]), ("cancelled", &partners));
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_replays_the_first_reply_and_publishes_once_also_after_a_restart() {
    let backend = MemoryBackend::new();
    let start = async || Client::new(staffed(builder().store(backend.clone()).build().await.unwrap()).router());
    let api = start().await.header("x-idempotency-key", "k");
    api.post("artifacts/sync", order("slow", 0)).await.refused(400, "quantity");
    let (first, second) = tokio::join!(api.sync(order("slow", 1)), api.sync(order("slow", 1)));
    assert_eq!((&first, &first["duration_ms"]), (&second, &json!(20_000)));
    assert_eq!(api.sync(order("slow", 1)).await, first);
    api.post("artifacts/sync", order("tea", 1)).await.refused(409, "another request");
    api.post("artifacts", order("slow", 1)).await.refused(409, "another request");
    assert_ne!(api.token("acme").sync(order("slow", 1)).await["id"], first["id"]);
    drop(api);

    let api = start().await.header("idempotency-key", "k");
    api.post("artifacts/sync", order("tea", 1)).await.refused(409, "another request");
    assert_eq!(api.sync(order("slow", 1)).await["artifacts"], first["artifacts"]);
    assert_eq!(api.token("root").get("artifacts?type=Order").await.ok()["pagination"]["total"], 2);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_is_429_and_a_closed_flock_503() {
    let flock = builder().max_concurrency(1).max_pending(1).build().await.unwrap();
    let api = Client::new(Server::new(flock.clone()).router());
    for _ in 0..2 {
        api.sync(with(order("slow", 1), json!({ "timeout": 1 }))).await;
    }
    let full = api.post("artifacts", order("tea", 1)).await;
    assert_eq!((full.status, full.headers["retry-after"].to_str().unwrap()), (429, "1"));
    assert_eq!(api.get("/health").await.ok(), json!({ "status": "ok" }));
    flock.shutdown().await.unwrap();
    api.post("artifacts", order("tea", 1)).await.refused(503, "shut down");
    api.get("/health").await.refused(503, "shut down");
}

#[tokio::test(start_paused = true)]
async fn a_reply_finds_its_artifact_and_tells_nothing_of_those_that_are_hidden() {
    #[agent(consumes(Order), publishes(Invoice, visibility = Inherit), labels("finance"))]
    async fn pricing(_: &Order) -> Invoice {
        serde_json::from_value(json!({ "total": 1 })).unwrap()
    }
    #[agent(consumes(Invoice, Payment), labels("finance"))]
    async fn settling(_: &Invoice, _: &Payment) {}

    let api = Client::new(staffed(Flock::builder().agent(pricing).agent(settling).build().await.unwrap()).router());
    let (books, mut invoices) = (api.token("books"), Vec::new());
    for visibility in [json!({ "kind": "Public" }), json!({ "kind": "Labelled", "required_labels": ["finance"] })] {
        let outcome =
            books.sync(with(order("tea", 1), json!({ "correlation_id": "c", "visibility": visibility }))).await;
        invoices.push(text(&outcome["artifacts"][1]["id"]).to_owned());
    }
    let payment = |more| with(json!({ "type": "Payment" }), more);

    let vague = api.post("artifacts", payment(json!({ "correlation_id": "c" }))).await;
    vague.refused(409, &format!("several inputs (`{}`); say which it answers with `reply_to`", invoices[0]));
    api.post("artifacts", payment(json!({ "reply_to": invoices[1] }))).await.refused(404, "artifact not found");

    let outcome = books.sync(payment(json!({ "reply_to": invoices[1] }))).await;
    let reply = &outcome["artifacts"][0];
    assert_eq!((text(&reply["correlation_id"]), text(&reply["visibility_kind"])), ("c", "Labelled"));
    assert_eq!(reply["parents"], json!([invoices[1]]));
    let explained = books.get(&format!("artifacts/{}/explain", invoices[1])).await.ok();
    assert_eq!(each(&explained["explanations"], "/fired"), "true");
}

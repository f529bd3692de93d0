//! Runs that wait for a person.

use std::time::Duration;

use flock_core::CascadeState::{Cancelled, Completed, Waiting};
use flock_core::store::Query;
use flock_core::{Approval, Ctx, Decision, Flock, Result, agent, decision, flock_type, workflow};
use flock_server::Server;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::client::*;
use super::office::{office, states};
use crate::shop::{self, text, with};

fn draft(text: &str) -> Value {
    json!({ "value": text })
}

async fn open_question(flock: &Flock) -> String {
    let inbox = flock.inbox().await.unwrap();
    assert_eq!(inbox.len(), 1);
    inbox[0].id().to_string()
}

async fn answer_in_the_inbox(flock: &Flock, router: &axum::Router, payload: Value) {
    let path = format!("inbox/{}/answer", open_question(flock).await);
    shop::Client::new(router.clone()).token("root").post(&path, json!({ "payload": payload })).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_question_is_a_flat_form_and_its_answer_lets_the_call_go_on() {
    for revision in REVISIONS {
        let (flock, router) = office().await;
        let client = Client::new(&router, revision, Some("acme")).await;
        let filled = accept(json!({ "stars": 4, "tone": "Warm", "also": ["Cold"], "pages": "[1, 2]" }));
        let (result, forms) = client.call_and_fill("draft", draft("Dear all"), &[filled]).await;
        assert_eq!(outputs(&result)["Note"], json!(["4 Some(Warm) [Cold] [1, 2]"]));
        assert_eq!(states(&flock).await, [Completed]);

        assert!(text(&forms[0]["message"]).starts_with("editor asks about this Draft:\n\"Dear all\"\nHow good is it?"));
        let schema = &forms[0]["requestedSchema"];
        let stars = json!({ "type": "integer", "description": "More is better.", "minimum": 0, "maximum": 5 });
        assert_eq!(schema["required"], json!(["stars"]));
        assert_eq!(schema["properties"]["stars"], stars);
        assert_eq!(schema["properties"]["tone"]["enum"].as_array().unwrap().len(), 2);
        assert_eq!(schema["properties"]["also"]["items"]["enum"], schema["properties"]["tone"]["enum"]);
        assert_eq!(schema["properties"]["pages"]["type"], "string");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_answer_is_asked_for_again_with_the_reason() {
    for revision in REVISIONS {
        let (_flock, router) = office().await;
        let client = Client::new(&router, revision, None).await;
        let tries = [json!({ "stars": 9 }), json!({ "stars": 1, "pages": "1, 2" }), json!({ "stars": 2, "pages": "" })];
        let (result, forms) = client.call_and_fill("draft", draft("a"), &tries.map(accept)).await;
        assert_eq!(outputs(&result)["Note"], json!(["2 None [] []"]));
        assert!(text(&forms[1]["message"]).starts_with("That answer was not taken: invalid Verdict: `stars`"));
        assert!(text(&forms[2]["message"]).starts_with("That answer was not taken: `pages` must be JSON"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_keeps_answering_wrongly_is_not_asked_for_ever() {
    let (flock, router) = office().await;
    let client = Client::new(&router, WITH_SESSIONS, None).await;
    let (result, _) = client.call_and_fill("draft", draft("a"), &vec![accept(json!({})); 10]).await;
    tool_error(&result, &open_question(&flock).await);
}

#[tokio::test(start_paused = true)]
async fn several_questions_each_get_their_own_answer() {
    for revision in REVISIONS {
        let (_flock, router) = office().await;
        let client = Client::new(&router, revision, None).await;
        let signatures = [true, false].map(|value| accept(json!({ "value": value })));
        let (result, forms) = client.call_and_fill("draft", draft("in turn"), &signatures).await;
        assert_eq!(outputs(&result)["Note"], json!(["true false"]));
        assert_eq!(forms[0]["requestedSchema"]["properties"], json!({ "value": { "type": "boolean" } }));

        let (result, forms) = client.call_and_fill("draft", draft("at once"), &signatures).await;
        let expected = if text(&forms[0]["message"]).contains("first") { "(true, false)" } else { "(false, true)" };
        assert_eq!(outputs(&result)["Note"], json!([expected]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_call_is_granted_or_denied_in_the_name_of_the_caller() {
    for revision in REVISIONS {
        let (flock, router) = office().await;
        let client = Client::new(&router, revision, Some("books")).await;
        for (response, note) in [
            (accept(json!({ "granted": true })), "900"),
            (accept(json!({ "granted": false, "reason": "too much" })), "too much"),
            (json!({ "action": "decline" }), "declined"),
        ] {
            let (result, forms) = client.call_and_fill("complaint", json!({}), &[response]).await;
            assert_eq!(forms[0]["message"], "clerk wants to call the tool refund with:\n{\n  \"cents\": 900\n}");
            assert!(text(&outputs(&result)["Note"][0]).contains(note), "{result}");
        }
        let answers = flock.get_by_type::<Approval>().await.unwrap();
        assert_eq!(Vec::from_iter(answers.iter().map(|it| it.is_granted())), [true, false, false]);
        let answers = flock.query(Query::new().of::<Approval>()).await.unwrap();
        assert!(answers.iter().all(|answer| answer.answered_by() == Some("books")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_form_that_is_declined_or_dismissed_leaves_its_question_in_the_inbox() {
    for revision in REVISIONS {
        for (name, arguments, action, payload) in [
            ("draft", draft("a"), "decline", json!({ "stars": 1 })),
            ("draft", draft("a"), "cancel", json!({ "stars": 1 })),
            ("complaint", json!({}), "cancel", json!({ "granted": true })),
        ] {
            let (flock, router) = office().await;
            let client = Client::new(&router, revision, Some("books")).await;
            let started = Instant::now();
            let (result, _) = client.call_and_fill(name, arguments, &[json!({ "action": action })]).await;
            assert!(started.elapsed() < Duration::from_secs(1));
            tool_error(&result, &open_question(&flock).await);

            sleep(Duration::from_secs(3600)).await;
            answer_in_the_inbox(&flock, &router, payload).await;
            flock.run_until_idle().await.unwrap();
            assert_eq!(states(&flock).await, [Completed]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_that_the_client_cannot_be_asked_waits_for_the_inbox() {
    for revision in REVISIONS {
        for (token, capabilities) in [
            (Some("books"), json!({})),
            (Some("books"), json!({ "elicitation": { "url": {} } })),
            (None, json!({ "elicitation": { "form": {} } })),
        ] {
            let (flock, router) = office().await;
            let client = Client::with_capabilities(&router, revision, token, capabilities).await;
            let mut reply = client.start_call("complaint", json!({}));
            sleep(Duration::from_secs(10)).await;
            answer_in_the_inbox(&flock, &router, json!({ "granted": true })).await;
            assert_eq!(outputs(&reply.next_of_note().await["result"])["Note"], json!(["900"]));

            let started = Instant::now();
            let result = client.call("complaint", json!({})).await;
            assert!(started.elapsed() < Duration::from_secs(60));
            tool_error(&result, &open_question(&flock).await);
            sleep(Duration::from_secs(3600)).await;
            assert_eq!(states(&flock).await, [Completed, Waiting]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_that_the_caller_may_not_see_is_not_shown() {
    #[flock_type]
    struct Claim {}
    #[flock_type]
    struct Secret(String);
    #[flock_type]
    struct Nod(bool);
    #[agent(consumes(Claim), publishes(Secret, visibility = Labelled("finance")))]
    async fn digger(_: &Claim) -> Secret {
        Secret("hunter2".into())
    }
    #[agent(consumes(Secret), labels("finance"), asks(Secret -> Nod))]
    async fn whisperer(secret: &Secret, ctx: Ctx) -> Result<()> {
        ctx.ask(secret.clone()).await.map(drop)
    }

    for revision in REVISIONS {
        let flock = Flock::builder().agent(digger).agent(whisperer).build().await.unwrap();
        let router = shop::staffed(flock.clone()).mcp("/mcp").router();
        let mut reply = Client::new(&router, revision, None).await.start_call("claim", json!({}));
        let mut messages = vec![reply.next().await];
        while messages.last().unwrap()["result"].is_null() {
            messages.push(reply.next().await);
        }
        tool_error(&messages.last().unwrap()["result"], "waits for a person");
        let all = Value::from(messages).to_string();
        let question = open_question(&flock).await;
        assert!(["hunter2", "whisperer", &question].iter().all(|hidden| !all.contains(hidden)), "{all}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_of_an_inner_workflow_is_asked_too() {
    #[flock_type]
    struct Deal(String);
    #[flock_type]
    struct Nod(bool);
    #[flock_type]
    struct Signed(bool);
    #[agent(consumes(Deal), publishes(Signed), asks(Deal -> Nod))]
    async fn notary(deal: &Deal, ctx: Ctx) -> Result<Signed> {
        Ok(Signed(ctx.ask(deal.clone()).await?.0))
    }
    #[workflow(inputs(Deal), agents(notary), outputs(Signed))]
    struct Signing;
    #[agent(consumes(Deal), publishes(Signed), workflow = Signing)]
    struct Legal;
    #[workflow(inputs(Deal), agents(Legal), outputs(Signed))]
    struct Sales;

    for revision in REVISIONS {
        let router = shop::staffed(Sales::builder().build().await.unwrap()).mcp("/mcp").router();
        let client = Client::new(&router, revision, None).await;
        let started = Instant::now();
        let (result, forms) = client.call_and_fill("deal", draft("a"), &[accept(json!({ "value": true }))]).await;
        assert_eq!(*outputs(&result), json!({ "Signed": [true] }));
        assert!(text(&forms[0]["message"]).starts_with("legal/notary asks"));
        assert!(started.elapsed() < Duration::from_secs(1));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unsure_decision_is_a_choice_among_its_options() {
    #[flock_type]
    struct Mail(String);
    #[flock_type]
    struct Fix(String);
    #[decision]
    enum Team {
        Billing,
        Tech,
    }
    #[agent(consumes(Mail), decides(Team, threshold = 0.8))]
    async fn triage(_: &Mail) -> Decision<Team> {
        Decision::new([(Team::Billing, 0.5)])
    }
    #[agent(consumes(Mail, when(Team::Tech)), publishes(Fix))]
    async fn tech(mail: &Mail) -> Fix {
        Fix(mail.0.clone())
    }

    for revision in REVISIONS {
        let flock = Flock::builder().agent(triage).agent(tech).build().await.unwrap();
        let client = Client::new(&shop::staffed(flock).mcp("/mcp").router(), revision, None).await;
        let (result, forms) = client.call_and_fill("mail", draft("a"), &[accept(json!({ "choice": "tech" }))]).await;
        let fields = json!({ "choice": { "type": "string", "enum": ["billing", "tech"] } });
        assert_eq!(forms[0]["requestedSchema"]["properties"], fields);
        assert_eq!(outputs(&result)["Fix"], json!(["a"]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_form_is_withdrawn_once_its_question_is_closed() {
    let (flock, router) = office().await;
    let client = Client::new(&router, WITH_SESSIONS, None).await;
    for (text, note) in [("a", "3 None [] []"), ("in a hurry", "None")] {
        let mut reply = client.start_call("draft", draft(text));
        let form = reply.next_of_note().await;
        assert_eq!(form["method"], "elicitation/create");
        let mut notifications = client.send(client.http("GET"), ()).await.into_body().into_data_stream();
        if text == "a" {
            answer_in_the_inbox(&flock, &router, json!({ "stars": 3 })).await;
        }
        assert_eq!(outputs(&reply.next_of_note().await["result"])["Note"], json!([note]));

        let withdrawal = format!(r#""method":"notifications/cancelled","params":{{"requestId":{}"#, form["id"]);
        let mut is_withdrawn = false;
        for _ in 0..5 {
            let chunk = futures_util::StreamExt::next(&mut notifications).await.unwrap().unwrap();
            is_withdrawn |= String::from_utf8_lossy(&chunk).contains(&withdrawal);
        }
        assert!(is_withdrawn);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_cancelled_while_its_form_is_open_withdraws_the_question() {
    let (flock, router) = office().await;
    let client = Client::new(&router, WITH_SESSIONS, None).await;
    let mut reply = client.start_call("draft", draft("a"));
    reply.next_of_note().await;
    client.post(json!({ "method": "notifications/cancelled", "params": { "requestId": reply.id } })).await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!(states(&flock).await, [Cancelled]);
    assert!(flock.inbox().await.unwrap().is_empty());
}

/// The parameters with which a stateless call goes on, with four stars for its question.
async fn second_round(client: &Client) -> Value {
    let first = client.start_call("draft", draft("a")).next_of_note().await;
    let keys = first["result"]["inputRequests"].as_object().unwrap().keys();
    let responses = Value::from_iter(keys.map(|key| (key, accept(json!({ "stars": 4 })))));
    let state = &first["result"]["requestState"];
    json!({ "name": "draft", "arguments": draft("a"), "inputResponses": responses, "requestState": state })
}

#[tokio::test(start_paused = true)]
async fn the_state_of_a_call_is_good_only_for_its_caller_and_its_request() {
    let (flock, router) = office().await;
    let client = Client::new(&router, STATELESS, Some("books")).await;
    let again = second_round(&client).await;
    for (token, change) in [
        (None, json!({})),
        (Some("root"), json!({})),
        (Some("books"), json!({ "arguments": draft("b") })),
        (Some("books"), json!({ "name": "complaint", "arguments": {} })),
        (Some("books"), json!({ "requestState": "made up" })),
    ] {
        let refused = Client { token, ..client.clone() }.request("tools/call", with(again.clone(), change)).await;
        assert_eq!(refused["error"]["code"], -32602, "{refused}");
    }
    assert_eq!(states(&flock).await, [Waiting]);

    // Another server of the same flock knows it, and a request that is repeated gets the same result.
    let router = shop::staffed(flock.clone()).mcp("/mcp").router();
    for _ in 0..2 {
        let reply = Client { router: router.clone(), ..client.clone() }.request("tools/call", again.clone()).await;
        assert_eq!(outputs(&reply["result"])["Note"], json!(["4 None [] []"]));
    }
    assert_eq!(states(&flock).await, [Completed]);
}

#[tokio::test(start_paused = true)]
async fn a_response_counts_only_for_an_open_question_of_its_own_call() {
    let (flock, router) = office().await;
    let client = Client::new(&router, STATELESS, None).await;
    let first = second_round(&client).await;
    let second = second_round(&client).await;
    let mixed = with(first.clone(), json!({ "inputResponses": second["inputResponses"] }));
    assert_eq!(client.request("tools/call", mixed).await["result"]["resultType"], "input_required");
    assert_eq!(states(&flock).await, [Waiting, Waiting]);

    client.request("tools/call", second).await;
    answer_in_the_inbox(&flock, &router, json!({ "stars": 1 })).await;
    assert_eq!(outputs(&client.request("tools/call", first).await["result"])["Note"], json!(["1 None [] []"]));
}

#[tokio::test(start_paused = true)]
async fn outputs_and_failures_from_before_a_question_count_after_it() {
    #[flock_type]
    struct Job(String);
    #[flock_type]
    struct Nod(bool);
    #[flock_type]
    struct Receipt(String);
    #[agent(consumes(Job), publishes(Receipt))]
    async fn early(job: &Job) -> Result<Receipt, String> {
        if job.0 == "bad" { Err("no".into()) } else { Ok(Receipt("early".into())) }
    }
    #[agent(consumes(Job), publishes(Receipt), asks(Job -> Nod))]
    async fn late(job: &Job, ctx: Ctx) -> Result<Receipt> {
        ctx.ask(job.clone()).await.map(|_| Receipt("late".into()))
    }

    for revision in REVISIONS {
        let flock = Flock::builder().agent(early).agent(late).build().await.unwrap();
        let client = Client::new(&shop::staffed(flock).mcp("/mcp").router(), revision, None).await;
        let nod = [accept(json!({ "value": true }))];
        let (result, _) = client.call_and_fill("job", draft("good"), &nod).await;
        assert_eq!(*outputs(&result), json!({ "Receipt": ["early", "late"] }));
        tool_error(&client.call_and_fill("job", draft("bad"), &nod).await.0, "early failed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_goes_on_although_its_input_has_a_default_that_differs_each_time() {
    #[flock_type]
    struct Plea {
        #[serde(default = "next_number")]
        number: u32,
    }
    fn next_number() -> u32 {
        static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
    }
    #[flock_type]
    struct Ruling {
        is_granted: bool,
    }
    #[flock_type]
    struct Outcome(bool);
    #[agent(consumes(Plea), publishes(Outcome), asks(Plea -> Ruling))]
    async fn judge(plea: &Plea, ctx: Ctx) -> Result<Outcome> {
        let ruling: Ruling = ctx.ask(plea.clone()).await?;
        Ok(Outcome(ruling.is_granted))
    }
    let router = Server::new(Flock::builder().agent(judge).build().await.unwrap()).mcp("/mcp").router();
    let client = Client::new(&router, STATELESS, None).await;
    let (result, _) = client.call_and_fill("plea", json!({}), &[accept(json!({ "is_granted": true }))]).await;
    assert_eq!(outputs(&result)["Outcome"], json!([true]));
}

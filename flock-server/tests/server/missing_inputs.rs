//! What gates lack from outside, as items that people answer.

use std::time::Duration;

use flock_core::store::MemoryBackend;
use flock_core::{Flock, FlockBuilder, agent, flock_type};
use serde_json::{Value, json};

use crate::shop::*;

#[flock_type]
struct Claim(Vec<u32>);

#[flock_type]
struct Proposal(u32);

#[flock_type]
struct Risk(u32);

#[flock_type]
struct Signoff {
    #[flock(range(max = 10_000))]
    cents: u32,
}

#[flock_type]
struct Refund(String);

#[agent(consumes(Claim), publishes(Proposal, fan_out = 1..), per_tenant)]
async fn support(claim: Claim) -> Vec<Proposal> {
    claim.0.into_iter().map(Proposal).collect()
}

/// It takes as many seconds as the proposal has cents, so its outputs come in another order.
#[agent(consumes(Proposal), publishes(Risk))]
async fn assessor(proposal: &Proposal) -> Risk {
    tokio::time::sleep(Duration::from_secs(proposal.0.into())).await;
    Risk(proposal.0)
}

#[agent(consumes(Proposal, Signoff), publishes(Refund), per_tenant)]
async fn cashier(proposal: &Proposal, signoff: &Signoff) -> Refund {
    Refund(format!("{}:{}", proposal.0, signoff.cents))
}

struct Office {
    flock: Flock,
    api: Client,
}

impl Office {
    async fn open(builder: FlockBuilder) -> Self {
        let flock = builder.build().await.unwrap();
        Self { api: Client::new(staffed(flock.clone()).router()), flock }
    }

    async fn with_claim(builder: FlockBuilder, cents: &[u32]) -> Self {
        let office = Self::open(builder.agent(support)).await;
        office.flock.publish(Claim(cents.to_vec())).await.unwrap();
        office
    }

    async fn items(&self) -> Vec<Value> {
        self.flock.run_until_idle().await.unwrap();
        self.api.get("missing-inputs").await.ok()["items"].as_array().unwrap().clone()
    }

    async fn item_on(&self, payload: u32) -> Value {
        self.items().await.into_iter().find(|item| item["subject"]["payload"] == payload).unwrap()
    }

    async fn sign(&self, token: &str, item: &Value, cents: u32) -> Answer {
        let route = format!("missing-inputs/{}/answer", text(&item["id"]));
        self.api.token(token).post(&route, json!({ "payload": { "cents": cents } })).await
    }

    async fn refunds(&self) -> Vec<String> {
        self.flock.run_until_idle().await.unwrap();
        self.flock.get_by_type::<Refund>().await.unwrap().iter().map(|refund| refund.0.clone()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_goes_to_its_item_alone() {
    let office = Office::with_claim(Flock::builder().agent(cashier), &[9000, 15, 70]).await;
    let item = office.item_on(15).await;
    assert_eq!((&item["agents"], text(&item["answer_type"])), (&json!(["cashier"]), "Signoff"));
    assert_eq!(office.api.get(&format!("missing-inputs/{}", text(&item["id"]))).await.ok(), item);

    let refused = office.sign("books", &item, 10_001).await;
    assert_eq!((refused.status, text(&refused.json["field"])), (400, "cents"));
    assert_eq!(office.sign("books", &item, 1).await.ok()["answered_by"], "books");
    assert_eq!(office.refunds().await, ["15:1"]);
    assert_eq!(office.items().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn of_answers_at_once_one_counts_also_after_a_restart() {
    let store = MemoryBackend::new();
    let builder = || Flock::builder().agent(cashier).store(store.clone());
    let before = Office::with_claim(builder(), &[15, 70]).await;
    let item = before.item_on(15).await;
    let (one, other) = tokio::join!(before.sign("books", &item, 1), before.sign("root", &item, 2));
    let mut statuses = [one.status, other.status];
    statuses.sort();
    assert_eq!(statuses, [200, 409]);
    let open = before.item_on(70).await;
    before.flock.shutdown().await.unwrap();

    let after = Office::open(builder().agent(support)).await;
    after.sign("root", &item, 3).await.refused(409, "answered already");
    after.api.get(&format!("missing-inputs/{}", text(&item["id"]))).await.refused(409, "answered already");
    after.sign("root", &open, 4).await.ok();
    assert_eq!(after.refunds().await, [if one.status == 200 { "15:1" } else { "15:2" }, "70:4"]);
    assert_eq!(after.flock.get_by_type::<Signoff>().await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_item_comes_with_all_of_its_branch_once_the_agents_are_done() {
    #[agent(consumes(Proposal, Risk, Signoff), publishes(Refund))]
    async fn careful(proposal: &Proposal, risk: &Risk, signoff: &Signoff) -> Refund {
        Refund(format!("{}:{}:{}", proposal.0, risk.0, signoff.cents))
    }

    let office = Office::with_claim(Flock::builder().agent(assessor).agent(careful), &[30, 10, 20]).await;
    tokio::time::sleep(Duration::from_secs(15)).await;
    assert_eq!(each(&office.api.get("missing-inputs").await.ok()["items"], "/subject/payload"), "10");
    let items = json!(office.items().await);
    assert_eq!((&*each(&items, "/subject/payload"), &*each(&items, "/others/0/payload")), ("10 20 30", "10 20 30"));
    office.sign("root", &items[1], 5).await.ok();
    assert_eq!(office.refunds().await, ["20:20:5"]);
}

#[tokio::test(start_paused = true)]
async fn a_surplus_reply_hides_no_other_item() {
    let office = Office::with_claim(Flock::builder().agent(cashier), &[15, 70]).await;
    let item = office.item_on(15).await;
    for cents in [1, 2] {
        office.flock.publish(Signoff { cents }).reply_to(text(&item["subject"]["id"])).await.unwrap();
    }
    assert_eq!(each(&json!(office.items().await), "/subject/payload"), "70");
    office.sign("root", &item, 3).await.refused(404, "no question");
}

#[tokio::test(start_paused = true)]
async fn a_gate_that_takes_two_has_an_item_for_each_in_turn() {
    #[agent(consumes(Proposal, Signoff, Signoff), publishes(Refund))]
    async fn four_eyes(proposal: &Proposal, [one, other]: [Signoff; 2]) -> Refund {
        Refund(format!("{}:{}:{}", proposal.0, one.cents, other.cents))
    }

    let office = Office::with_claim(Flock::builder().agent(four_eyes), &[15, 70]).await;
    office.sign("books", &office.item_on(70).await, 1).await.ok();
    assert_eq!(office.item_on(15).await["others"], json!([]));
    let second = office.item_on(70).await;
    assert_eq!(each(&second["others"], "/answered_by"), "books");
    office.sign("root", &second, 2).await.ok();
    assert_eq!(office.refunds().await, ["70:1:2"]);
}

#[tokio::test(start_paused = true)]
async fn gates_share_an_item_which_an_answer_for_either_closes() {
    #[agent(consumes(Proposal, Signoff, where = |it: &Signoff| it.cents > 9), publishes(Refund))]
    async fn payer(_: &Proposal, _: &Signoff) -> Refund {
        Refund("paid".into())
    }

    #[agent(consumes(Proposal, Signoff, where = |it: &Signoff| it.cents == 0), publishes(Refund))]
    async fn denier(_: &Proposal, _: &Signoff) -> Refund {
        Refund("denied".into())
    }

    let office = Office::with_claim(Flock::builder().agent(payer).agent(denier), &[15]).await;
    let [item] = &office.items().await[..] else { panic!("not one item") };
    assert_eq!(item["agents"], json!(["payer", "denier"]));
    office.sign("root", item, 5).await.refused(400, "no agent would take");
    office.sign("root", item, 0).await.ok();
    assert_eq!((office.refunds().await, office.items().await), (vec!["denied".into()], vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_answer_at_a_join_needs_the_key_and_gets_the_tag() {
    #[agent(consumes(Proposal, Signoff, tags("open"), join(by = |it: &Proposal| it.0, by = |it: &Signoff| it.cents)), publishes(Refund))]
    async fn matcher(proposal: &Proposal, _: &Signoff) -> Refund {
        Refund(proposal.0.to_string())
    }

    let office = Office::open(Flock::builder().agent(matcher)).await;
    office.flock.publish_many([Proposal(15), Proposal(70)]).tags(["open", "other"]).await.unwrap();
    let item = office.item_on(15).await;
    office.sign("root", &item, 70).await.refused(400, "another join key");
    assert_eq!(office.sign("root", &item, 15).await.ok()["tags"], json!(["open"]));
    assert_eq!(office.refunds().await, ["15"]);
}

#[tokio::test(start_paused = true)]
async fn an_optional_input_can_be_given_until_its_deadline() {
    #[agent(consumes(Proposal, maybe(Signoff), deadline = "1h"), publishes(Refund))]
    async fn patient(proposal: &Proposal, signoff: Option<&Signoff>) -> Refund {
        Refund(format!("{}:{:?}", proposal.0, signoff.map(|it| it.cents)))
    }

    let office = Office::with_claim(Flock::builder().agent(patient), &[15, 70]).await;
    let (early, late) = (office.item_on(70).await, office.item_on(15).await);
    assert!(early["deadline"].is_string());
    office.sign("root", &early, 1).await.ok();
    tokio::time::sleep(Duration::from_secs(3601)).await;
    office.sign("root", &late, 2).await.refused(404, "no question");
    assert_eq!(office.refunds().await, ["70:Some(1)", "15:None"]);
}

#[tokio::test(start_paused = true)]
async fn pages_reach_every_item_once_while_others_are_answered() {
    let office = Office::with_claim(Flock::builder().agent(cashier), &Vec::from_iter(0..25)).await;
    office.flock.run_until_idle().await.unwrap();
    let (mut seen, mut after) = (Vec::new(), String::new());
    loop {
        let page = office.api.get(&format!("missing-inputs?limit=4{after}")).await.ok();
        seen.extend(page["items"].as_array().unwrap().iter().map(|it| it["subject"]["payload"].as_u64().unwrap()));
        office.sign("root", &page["items"][0], 1).await.ok();
        let Some(next) = page["next"].as_str() else { break };
        after = format!("&after={next}");
    }
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..25));
    office.api.get("missing-inputs?after=tomorrow").await.refused(422, "after");
}

#[tokio::test(start_paused = true)]
async fn an_item_is_its_tenants_alone() {
    let office = Office::open(Flock::builder().agent(support).agent(cashier)).await;
    let (acme, globex) = (office.api.token("acme"), office.api.token("globex"));
    acme.sync(json!({ "type": "Claim", "payload": [15] })).await;
    let item = &acme.get("missing-inputs").await.ok()["items"][0];
    assert_eq!(globex.get("missing-inputs").await.ok()["items"], json!([]));
    office.sign("globex", item, 1).await.refused(404, "no question");
    assert_eq!(office.sign("acme", item, 2).await.ok()["visibility"]["tenant_id"], "acme");
    office.sign("globex", item, 1).await.refused(404, "no question");
    assert_eq!(office.refunds().await, ["15:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_plain_publish_and_its_answers_stay_one_group() {
    #[agent(consumes(Proposal, Signoff, Signoff), publishes(Refund))]
    async fn four_eyes(proposal: &Proposal, [one, other]: [Signoff; 2]) -> Refund {
        Refund(format!("{}:{}:{}", proposal.0, one.cents, other.cents))
    }

    let office = Office::open(Flock::builder().agent(four_eyes)).await;
    office.flock.publish_many([Proposal(15), Proposal(70)]).await.unwrap();
    office.sign("books", &office.item_on(70).await, 1).await.ok();
    assert_eq!(each(&json!(office.items().await), "/answer_type"), "Signoff Signoff");
    office.sign("root", &office.item_on(70).await, 2).await.ok();
    assert_eq!(office.refunds().await, ["70:1:2"]);
    assert_eq!(each(&json!(office.items().await), "/subject/payload"), "15");
}

#[tokio::test(start_paused = true)]
async fn answers_in_other_cascades_hide_no_item_of_a_global_gate() {
    #[agent(consumes(Proposal, Signoff, Signoff, scope = global), publishes(Refund))]
    async fn four_eyes(proposal: &Proposal, [one, other]: [Signoff; 2]) -> Refund {
        Refund(format!("{}:{}:{}", proposal.0, one.cents, other.cents))
    }

    let office = Office::with_claim(Flock::builder().agent(four_eyes), &[15]).await;
    office.flock.publish(Claim(vec![70])).await.unwrap();
    for (proposal, cents) in [(15, 1), (70, 2), (70, 3), (15, 4)] {
        office.sign("root", &office.item_on(proposal).await, cents).await.ok();
    }
    assert_eq!(office.refunds().await, ["70:2:3", "15:1:4"]);
}

#[tokio::test(start_paused = true)]
async fn the_partners_of_a_join_are_one_item() {
    #[agent(
        consumes(
            Proposal,
            Risk,
            Signoff,
            join(by = |it: &Proposal| it.0, by = |it: &Risk| it.0, by = |it: &Signoff| it.cents)
        ),
        publishes(Refund)
    )]
    async fn matcher(proposal: &Proposal, _: &Risk, _: &Signoff) -> Refund {
        Refund(proposal.0.to_string())
    }

    let office = Office::with_claim(Flock::builder().agent(matcher), &[15]).await;
    office.flock.publish(Risk(15)).correlation_id("elsewhere").await.unwrap();
    let [item] = &office.items().await[..] else { panic!("not one item") };
    assert_eq!(each(&item["others"], "/type"), "Risk");
    assert_eq!(office.api.get("missing-inputs?correlation_id=elsewhere").await.ok()["items"][0], *item);
    office.sign("root", item, 15).await.ok();
    assert_eq!(office.refunds().await, ["15"]);
}

#[tokio::test(start_paused = true)]
async fn an_item_has_what_its_gate_has_collected_for_it() {
    #[agent(consumes(Proposal, Signoff, all(Risk)), publishes(Refund))]
    async fn thorough(proposal: &Proposal, _: &Signoff, risks: Vec<Risk>) -> Refund {
        Refund(format!("{}:{}", proposal.0, risks[0].0))
    }

    let cents = Vec::from_iter((1..=20).rev());
    let office = Office::with_claim(Flock::builder().agent(assessor).agent(thorough), &cents).await;
    let items = office.items().await;
    assert_eq!(items.len(), 20);
    for item in &items {
        assert_eq!(each(&item["others"], "/payload"), item["subject"]["payload"].to_string());
    }
    office.sign("root", &office.item_on(7).await, 1).await.ok();
    assert_eq!(office.refunds().await, ["7:7"]);
}

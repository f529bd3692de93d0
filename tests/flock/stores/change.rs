//! A program that has changed since its store was written.

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{Error, FlockBuilder};

use crate::scene::*;

#[flock_type(name = "Order")]
struct OrderV1 {
    item: String,
}

#[flock_type(name = "Order", version = 2, migrate = |old: OrderV1| OrderV2 { items: vec![old.item] })]
struct OrderV2 {
    items: Vec<String>,
}

#[flock_type(version = 3, migrate = from_v2)]
struct Order {
    #[flock(length(min = 1))]
    text: String,
}

fn from_v2(old: OrderV2) -> Order {
    Order { text: old.items.join("+") }
}

#[agent(consumes(OrderV1, A), name = "clerk")]
async fn old_clerk(_: &OrderV1, _: &A) {}

#[agent(consumes(Order, A), publishes(B))]
async fn clerk(order: &Order, _: &A) -> B {
    b(order.text.len() as u32)
}

async fn with_old_orders() -> MemoryBackend {
    let backend = MemoryBackend::new();
    let old = Flock::builder().agent(old_clerk).store(backend.clone()).build().await.unwrap();
    for (name, item) in [("bad", ""), ("good", "tea")] {
        old.publish(OrderV1 { item: item.into() }).id(name).correlation_id(name).await.unwrap();
    }
    backend
}

#[tokio::test]
async fn old_values_are_migrated_and_one_that_does_not_load_blocks_nothing_else() {
    let backend = with_old_orders().await;
    let flock = Flock::builder().agent(clerk).store(backend.clone()).build().await.unwrap();
    flock.publish(a(0)).correlation_id("good").await.unwrap();
    let unreadable = "the stored Order `bad` cannot be read: invalid Order: `text`: must have at least 1 character";
    let report = flock.run_until_idle().await.unwrap();
    assert_eq!(
        sentences(report.waiting()),
        [format!("clerk holds Order in the store, and cannot go on: {unreadable}")]
    );
    assert_eq!(flock.get_by_type::<B>().await.unwrap()[0].v, 3);
    assert_eq!(flock.get_by_type::<Order>().await.unwrap_err().to_string(), unreadable);
    let stored = flock.query(Query::new().of::<Order>()).await.unwrap();
    assert_eq!(stored.iter().map(|it| it.parse::<Order>().is_ok()).collect::<Vec<_>>(), [false, true]);

    flock.publish(Order { text: "new".into() }).await.unwrap();
    let error = Flock::reader(backend).unwrap().get_by_type::<OrderV1>().await.unwrap_err();
    assert!(
        matches!(error, Error::Unreadable { .. }) && error.to_string().ends_with("needs a newer program"),
        "{error}"
    );
}

#[tokio::test]
async fn work_for_an_agent_that_is_gone_or_changed_is_reported_and_kept_until_it_is_cancelled() {
    let backend = with_old_orders().await;
    let waiting = async |builder: FlockBuilder| {
        let flock = builder.engine(flock::testing::Scripted::new()).store(backend.clone()).build().await.unwrap();
        (flock.run_until_idle().await.unwrap().waiting().to_vec(), flock)
    };
    for (builder, why) in [
        (Flock::builder(), "this flock has no agent named `clerk`"),
        (agents! { Clerk(consumes(OrderV1, B)) }, "it no longer has the gate `A, Order`"),
    ] {
        let (waiting, flock) = waiting(builder).await;
        assert_eq!(sentences(&waiting), vec![format!("clerk holds Order in the store, and cannot go on: {why}"); 2]);
        assert_eq!(flock.status("good").await.unwrap().state(), CascadeState::Waiting);
    }
    let (_, without) = waiting(Flock::builder()).await;
    without.cancel("bad").await.unwrap();
    let (back, _) = waiting(Flock::builder().agent(old_clerk)).await;
    assert_eq!((sentences(&back), back[0].is_stranded()), (vec!["clerk holds Order and lacks A".to_owned()], false));
}

#[tokio::test]
async fn an_agent_that_has_lost_its_label_does_not_get_what_it_held() {
    let backend = MemoryBackend::new();
    let before = Scene::new(agents! { Spy(consumes(A, B), labels("top")) }.store(backend.clone())).await;
    before.flock.publish(a(0)).correlation_id("w").visibility(Visibility::labelled(["top"])).await.unwrap();
    let after = Scene::new(agents! { Spy(consumes(A, B)) }.store(backend)).await;
    after.publish("b1@w").await;
    assert!(after.idle().await.waiting()[0].to_string().ends_with("it may no longer see this A"));
    assert_eq!(after.fired("spy").await, [""; 0]);
}

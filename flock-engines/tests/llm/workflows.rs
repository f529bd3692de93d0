//! A model that calls a workflow as a tool.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use flock_core::store::MemoryBackend;
use flock_core::{Approval, Flock, State, ToolOutcome, agent, flock_tool, flock_type, workflow};
use serde_json::json;

use crate::formats::{MODELS, Said};
use crate::mock::Mock;
use crate::{Ticket, Triage, VALID, expected, ticket};

type Orders = Arc<AtomicU32>;

#[flock_type]
struct Need(#[flock(length(min = 1))] String);

#[flock_type]
struct Purchase {
    receipt: String,
}

/// Orders printers.
#[flock_tool(approval)]
async fn order(count: u32, orders: State<Orders>) -> u32 {
    orders.fetch_add(count, Ordering::SeqCst) + count
}

#[agent(consumes(Need), publishes(Purchase), tools(order))]
struct Buyer;

/// Buys what is needed.
#[workflow(inputs(Need), agents(Buyer), outputs(Purchase))]
struct Purchasing;

#[agent(consumes(Ticket), publishes(Triage), tools(Purchasing))]
struct Desk;

#[tokio::test]
async fn an_approval_inside_the_workflow_outlasts_a_restart_and_no_turn_is_repeated() {
    for model in MODELS {
        let mock = Mock::saying([
            Said::default().call("a", "purchasing", json!({ "value": "" })),
            Said::default().call("b", "purchasing", json!({ "value": "a printer" })),
            Said::default().call("c", "order", json!({ "count": 2 })),
            Said::text(r#"{"receipt": "No. 7"}"#),
            Said::text(VALID),
        ])
        .await;
        let (store, orders) = (MemoryBackend::new(), Orders::default());
        let build = || Flock::builder().agent(Desk).engine(mock.llm(model)).state(orders.clone()).store(store.clone());

        let flock = build().build().await.unwrap();
        flock.publish(ticket()).correlation_id("c").await.unwrap();
        flock.run_until_idle().await.unwrap();
        assert_eq!((mock.requests().len(), orders.load(Ordering::SeqCst)), (3, 0), "{model}");
        flock.shutdown().await.unwrap();

        let flock = build().build().await.unwrap();
        let [item] = flock.inbox().correlation_id("c").await.unwrap().try_into().unwrap();
        assert_eq!(item.agent(), "desk/Purchasing/buyer");
        flock.answer(item.id(), Approval::granted()).await.unwrap();
        flock.run_until_idle().await.unwrap();
        assert_eq!(*flock.get_by_type::<Triage>().await.unwrap()[0], expected());
        assert_eq!(orders.load(Ordering::SeqCst), 2);

        let [first, .., last] = <[_; 5]>::try_from(mock.requests()).unwrap();
        assert!(first.body.to_string().contains("Buys what is needed."), "{model}");
        let sent = last.body.to_string();
        assert!(sent.contains("invalid Need") && sent.contains("No. 7"), "{model}: {sent}");
        let status = flock.status("c").await.unwrap();
        let run = status.runs().iter().find(|run| run.agent() == "desk").unwrap();
        let outcomes = Vec::from_iter(run.tool_calls().iter().map(|call| call.outcome()));
        assert_eq!(outcomes, [ToolOutcome::Failed, ToolOutcome::Succeeded]);
    }
}

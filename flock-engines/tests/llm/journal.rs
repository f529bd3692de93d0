//! What a wait, a restart and a retry do not ask a model again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use flock_core::store::MemoryBackend;
use flock_core::{Approval, BoxError, Context, Flock, State, Tool, ToolServer, agent, flock_tool};
use flock_engines::Llm;
use serde_json::{Value, json};

use crate::formats::{MODELS, Said};
use crate::mock::{Mock, calling, counted, openai};
use crate::{Ticket, Triage, VALID, expected, ticket};

type Orders = Arc<AtomicU32>;

/// Orders a printer.
#[flock_tool(approval = |count| *count > 1)]
async fn order(count: u32, orders: State<Orders>) -> String {
    format!("{} in all", orders.fetch_add(count, Ordering::SeqCst) + count)
}

// Its context has the question and the answer once it goes on.
#[agent(consumes(Ticket), publishes(Triage), tools(order), retries = 1, context = Context::cascade())]
struct Buyer;

/// Starts a new flock for each approval, and gives the last one and the printers that were ordered.
async fn approve_all(llm: impl Fn() -> Llm) -> (Flock, u32) {
    let (store, orders) = (MemoryBackend::new(), Orders::default());
    loop {
        let builder = Flock::builder().agent(Buyer).engine(llm()).state(orders.clone()).store(store.clone());
        let flock = builder.build().await.unwrap();
        flock.publish(ticket()).id("ticket").correlation_id("c").await.unwrap();
        for item in flock.inbox().await.unwrap() {
            flock.answer(item.id(), Approval::granted()).await.unwrap();
        }
        if flock.run_until_idle().await.unwrap().waiting().is_empty() {
            assert_eq!(*flock.get_by_type::<Triage>().await.unwrap()[0], expected());
            return (flock, orders.load(Ordering::SeqCst));
        }
        flock.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn a_conversation_goes_on_after_a_restart_as_if_it_had_not_stopped() {
    for model in MODELS {
        let ordering = |id, count| Said::default().call(id, "order", json!({ "count": count }));
        let mock = Mock::saying([ordering("a", 1), ordering("b", 5), Said::text(VALID)]).await;
        assert_eq!(approve_all(|| mock.llm(model)).await.1, 6, "{model}");
        let [_, _, last] = mock.requests().try_into().unwrap();
        let sent = last.body.to_string();
        assert!(sent.contains("1 in all") && sent.contains("6 in all"), "{model}: {sent}");
    }
}

#[tokio::test]
async fn a_retry_asks_anew_from_the_invalid_answer_and_keeps_the_tool_results() {
    let invalid = || counted(openai("{}", "stop"));
    let first = counted(calling(&[("order", r#"{"count": 1}"#), ("order", r#"{"count": 1}"#)]));
    let mock = Mock::in_turn([first, invalid(), invalid(), counted(openai(VALID, "stop"))]).await;
    let (flock, orders) = approve_all(|| mock.llm("openai/m").max_reasks(0)).await;
    let requests = mock.requests();
    assert_eq!((orders, requests.len()), (2, 4));
    assert_eq!(requests[3].body, requests[1].body);
    let status = flock.status("c").await.unwrap();
    assert_eq!((status.runs()[0].attempts(), status.usage().input_tokens()), (2, Some(400)));
}

#[tokio::test]
async fn a_run_that_has_turned_to_a_fallback_model_stays_with_it() {
    let down = Mock::sending(503, json!({ "error": { "message": "overloaded" } })).await;
    let spare = Mock::in_turn([calling(&[("order", r#"{"count": 5}"#)]), openai(VALID, "stop")]).await;
    let (_, orders) = approve_all(|| down.llm("openai/m").max_retries(0).fallback(spare.llm("openai/n"))).await;
    assert_eq!((orders, down.requests().len(), spare.requests().len()), (5, 1, 2));
}

struct Files(Orders);

impl ToolServer for Files {
    async fn tools(&self) -> Result<Vec<Tool>, BoxError> {
        let tool = |name| {
            let calls = self.0.clone();
            let call = move |_, _| std::future::ready(Ok(Value::from(calls.fetch_add(1, Ordering::SeqCst))));
            Tool::new(name, "", json!({ "type": "object" }), call)
        };
        Ok(vec![tool("read_file"), tool("write_file")])
    }
}

#[tokio::test]
async fn only_the_named_tools_of_a_server_wait_and_a_wrong_name_fails_the_run() {
    #[agent(consumes(Ticket), publishes(Triage), mcp("files", approve("write_file"), approval_by = "admin"))]
    struct Editor;
    #[agent(consumes(Ticket), publishes(Triage), mcp("files", approve("write")))]
    struct Misspelt;

    let mock = Mock::in_turn([calling(&[("read_file", "{}"), ("write_file", "{}")]), openai(VALID, "stop")]).await;
    let calls = Orders::default();
    let builder = Flock::builder().agent(Editor).engine(mock.llm("openai/m"));
    let flock = builder.mcp("files", Files(calls.clone())).build().await.unwrap();
    let error = flock.invoke(Misspelt, ticket()).await.unwrap_err().to_string();
    assert!(error.contains("has no tool `write`"), "{error}");

    flock.publish(ticket()).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let [item] = flock.inbox().await.unwrap().try_into().unwrap();
    assert_eq!(item.subject().to_json().unwrap(), json!({ "tool": "write_file", "arguments": {} }));
    assert_eq!(item.answerers(), ["admin"]);
    flock.answer(item.id(), Approval::denied("it is read-only")).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(calls.load(Ordering::SeqCst), 1);
    assert!(mock.requests()[1].body.to_string().contains("a person denied it: it is read-only"));
}

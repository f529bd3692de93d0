//! The error of a `check` goes back to the model.

use flock_core::{Ctx, Flock, agent};
use flock_engines::LlmError;
use serde_json::json;

use crate::mock::{KEY, Mock};
use crate::production::sorting_with;
use crate::{Ticket, Triage, cause};

fn is_quoted(triage: &Triage, ticket: &Ticket) -> Result<(), String> {
    if ticket.text.contains(&triage.title) { Ok(()) } else { Err(format!("{:?} is not in the ticket", triage.title)) }
}

#[agent(consumes(Ticket), publishes(Triage, check = is_quoted))]
struct Quoter;

fn ticket(text: &str) -> Ticket {
    Ticket { text: text.into() }
}

fn titled(title: &str) -> String {
    json!({ "title": title, "urgency": 1 }).to_string()
}

fn last_turn(mock: &Mock) -> String {
    let request = mock.requests().pop().unwrap();
    request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn the_model_is_told_and_asked_again_also_by_a_fn_and_by_a_fallback() {
    #[agent(consumes(Ticket), publishes(Triage, check = is_quoted))]
    async fn by_hand(ticket: &Ticket, ctx: Ctx) -> flock_core::Result<Triage> {
        ctx.generate(ticket).await
    }

    #[agent(consumes(Ticket), publishes(Triage, check = is_quoted), fallback = crate::Sorter)]
    async fn broken(_: &Ticket) -> Result<Triage, &'static str> {
        Err("down")
    }

    for agent in 0..3 {
        let mock = Mock::replying(&[&titled("fire"), &titled("jam")]).await;
        let flock = sorting_with(mock.llm("openai/m")).await;
        let triage = match agent {
            0 => flock.invoke(Quoter, ticket("a jam")),
            1 => flock.invoke(by_hand, ticket("a jam")),
            _ => flock.invoke(broken, ticket("a jam")),
        };
        assert_eq!(triage.await.unwrap().title, "jam");
        assert!(last_turn(&mock).contains(r#"invalid desk.Triage: "fire" is not in the ticket"#), "{agent}");
    }
}

#[tokio::test]
async fn an_item_is_held_to_its_own_input_even_after_a_wrong_one() {
    #[agent(consumes(Ticket, batch(size = 3)), publishes(Triage, fan_out = each, check = is_quoted))]
    struct Bulk;

    let reply = |titles: [&str; 3]| {
        let items =
            titles.iter().zip(1..).map(|(title, n)| format!(r#"{{"input": {n}, "output": {}}}"#, titled(title)));
        format!("[{}]", items.collect::<Vec<_>>().join(","))
    };
    let mock = Mock::replying(&[&reply(["b", "b", "c"]), &reply(["a", "b", "c"])]).await;
    let flock = sorting_with(mock.llm("openai/m")).await;
    assert_eq!(flock.invoke(Bulk, Vec::from(["a", "b", "c"].map(ticket))).await.unwrap().len(), 3);
    let told = last_turn(&mock);
    assert!(told.contains("the item for input 1: ") && told.matches("is not in").count() == 1, "{told}");
}

#[tokio::test]
async fn a_model_that_never_passes_fails_the_run_without_showing_the_key() {
    let mock = Mock::replying(&[&titled(KEY)]).await;
    let flock = Flock::builder().engine(mock.llm("openai/m")).build().await.unwrap();
    let error = flock.invoke(Quoter, ticket("a jam")).await.unwrap_err();
    assert!(matches!(cause(&error), LlmError::InvalidReply { attempts: 3, .. }), "{error}");
    assert!(error.to_string().contains("is not in the ticket") && !format!("{error} {error:?}").contains(KEY));
}

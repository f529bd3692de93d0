//! The flock holds every output to its `check`, whoever has made it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flock::prelude::*;
use flock::testing::{Invented, Scripted};
use flock::{AgentComponent, BoxError, FailureKind, Payloads};
use serde_json::json;

use super::{Quote, Ticket, is_quoted, quote, ticket};

#[agent(consumes(Ticket), publishes(Quote, check = is_quoted), retries = 1)]
struct Quoter;

#[agent(consumes(Ticket, batch(size = 2)), publishes(Quote, fan_out = each, check = is_quoted))]
struct Bulk;

fn assert_refused<T: std::fmt::Debug>(outcome: flock::Result<T>, rule: &str) {
    let Err(flock::Error::Invoke(failure)) = outcome else { panic!("it gave {outcome:?}") };
    assert!(failure.kind() == FailureKind::InvalidOutput && failure.to_string().ends_with(rule), "{failure}");
}

#[tokio::test(start_paused = true)]
async fn an_engine_that_never_looks_is_held_to_it_in_every_attempt() {
    let script = ["b", "a", "b", "c"].iter().fold(Scripted::new(), |script, text| script.reply(Quoter, quote(text)));
    let flock = Flock::builder().engine(script).build().await.unwrap();
    assert_eq!(flock.invoke(Quoter, ticket("a")).await.unwrap(), quote("a"));
    assert_refused(flock.invoke(Quoter, ticket("a")).await, "invalid Quote: quote the ticket");
}

#[tokio::test]
async fn an_engine_hears_of_it_from_with_json_for_the_item_that_it_adds() {
    let engine = |request: EngineRequest| async move {
        let output = &request.contract().outputs()[0];
        let first = EngineReply::new().with_json(output, &json!("a"))?;
        assert_eq!(first.clone().with_json(output, &json!("a")).unwrap_err().rule(), "quote the ticket");
        first.with_json(output, &json!("b"))
    };
    let flock = Flock::builder().engine(engine).build().await.unwrap();
    assert_eq!(flock.invoke(Bulk, vec![ticket("a"), ticket("b")]).await.unwrap(), [quote("a"), quote("b")]);
}

#[tokio::test]
async fn a_check_takes_its_inputs_as_a_fn_would_and_sees_each_item_of_a_fan_out() {
    #[flock_type]
    struct Limit(usize);

    fn is_from_any(quote: &Quote, tickets: Vec<Artifact<Ticket>>, _: Option<Limit>) -> Result<(), &'static str> {
        tickets.iter().any(|ticket| ticket.0.contains(&quote.0)).then_some(()).ok_or("it has no source")
    }

    #[agent(
        consumes(Ticket, batch(size = 2)),
        consumes(Limit),
        publishes(Quote, fan_out = 1.., check = |quote, tickets, limit| is_short(quote, limit, tickets.is_some()))
    )]
    async fn echo(tickets: Option<Vec<Ticket>>, _: Option<Limit>) -> Vec<Quote> {
        tickets.into_iter().flatten().map(|ticket| quote(&ticket.0)).collect()
    }

    fn is_short(quote: &Quote, limit: Option<&Limit>, has_tickets: bool) -> Result<(), String> {
        let limit = limit.map_or(1, |limit| limit.0);
        if has_tickets && quote.0.len() <= limit { Ok(()) } else { Err(format!("keep to {limit}")) }
    }

    #[agent(consumes(Ticket, batch(size = 2)), consumes(Ticket, Limit), publishes(Quote, check = is_from_any))]
    async fn fixed(_: Vec<Ticket>, _: Option<Limit>) -> Quote {
        quote("b")
    }

    let flock = Flock::builder().build().await.unwrap();
    let tickets = || Some(vec![ticket("a"), ticket("bb")]);
    assert_eq!(flock.invoke(echo, (tickets(), Some(Limit(2)))).await.unwrap().len(), 2);
    assert_refused(flock.invoke(echo, (tickets(), None)).await, "keep to 1");
    assert_eq!(flock.invoke(fixed, (tickets().unwrap(), None)).await.unwrap(), quote("b"));
    assert_refused(flock.invoke(fixed, (vec![ticket("a")], None)).await, "it has no source");
}

#[tokio::test]
async fn a_candidate_that_fails_it_cannot_win_and_a_panic_in_it_is_a_refusal() {
    #[agent(
        consumes(Ticket),
        publishes(Quote, check = |quote, ticket| is_quoted(&Quote(ticket.0[..quote.0.len()].into()), ticket)),
        best_of(3, score = |quote| quote.0.len()),
    )]
    async fn longer(_: &Ticket, calls: State<AtomicUsize>) -> Quote {
        quote(&"a".repeat(2 + calls.fetch_add(1, SeqCst) % 3))
    }

    let flock = Flock::builder().state(AtomicUsize::new(0)).build().await.unwrap();
    assert_eq!(flock.invoke(longer, ticket("aaa")).await.unwrap(), quote("aaa"));
    assert_refused(flock.invoke(longer, ticket("a")).await, "its `check` panicked");
}

#[tokio::test]
async fn neither_a_fallback_nor_a_component_gets_around_it() {
    struct Shout;

    impl AgentComponent for Shout {
        async fn post_evaluate(&self, _: &Ctx, outputs: &mut Payloads) -> Result<(), BoxError> {
            outputs.of::<Quote>().for_each(|quote| quote.0.push('!'));
            Ok(())
        }
    }

    #[agent(consumes(Ticket), publishes(Quote))]
    async fn canned(_: &Ticket) -> Quote {
        quote("a")
    }

    #[agent(consumes(Ticket), publishes(Quote, check = is_quoted), fallback = canned)]
    async fn guess(_: &Ticket) -> Quote {
        quote("b")
    }

    let flock = Flock::builder().build().await.unwrap();
    assert_eq!(flock.invoke(guess, ticket("a")).await.unwrap(), quote("a"));
    assert!(flock.invoke(guess, ticket("c")).await.is_err());
    let flock = Flock::builder().agent_component(Shout).build().await.unwrap();
    assert!(flock.invoke(guess, ticket("a b")).await.is_err());
}

#[tokio::test]
async fn its_error_is_as_hidden_as_the_output_that_it_may_quote() {
    #[agent(consumes(Ticket), publishes(Quote, check = |quote, _| Err(quote.0.clone())), visibility = Labelled("care"))]
    struct Discreet;

    let rewording = |request: EngineRequest| async move {
        let reply = EngineReply::new().with_json(&request.contract().outputs()[0], &json!("a diagnosis"));
        reply.map_err(|error| format!("I was told: {error}"))
    };
    for builder in [
        Flock::builder().engine(Scripted::new().reply(Discreet, quote("a diagnosis"))),
        Flock::builder().engine(rewording),
    ] {
        let flock = builder.agent(Discreet).build().await.unwrap();
        flock.publish(ticket("a")).await.unwrap();
        _ = flock.run_until_idle().await;
        let errors = flock.get_by_type::<flock::WorkflowError>().await.unwrap();
        assert!(errors[0].error_message.ends_with("the error is hidden like its outputs"), "{:?}", *errors[0]);
    }
}

#[tokio::test]
async fn invented_outputs_quote_their_inputs() {
    let flock = Flock::builder().engine(Invented::default()).build().await.unwrap();
    assert_eq!(flock.invoke(Bulk, vec![ticket("x"), ticket("y")]).await.unwrap(), [quote("x"), quote("y")]);
}

//! Which examples and instructions an engine gets, and which fail the build.

use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::testing::Invented;
use flock::{Decision, FlockBuilder};

use super::{Asked, Quote, Ticket, is_quoted, problems, quote, ticket};

fn quotations() -> Vec<(Ticket, Quote)> {
    vec![(ticket("paid twice"), quote("twice"))]
}

/// Quotes a ticket.
#[agent(consumes(Ticket), publishes(Quote, check = is_quoted), examples = quotations)]
struct Quoter;

#[decision]
enum Route {
    Billing,
    Tech,
}

#[decision]
struct Urgent;

#[flock_type]
struct Keyword(String);

#[tokio::test]
async fn the_builder_replaces_the_examples_and_the_task_of_one_copy() {
    let asked = Asked::default();
    let copy = Quoter.named("copy");
    let builder = Flock::builder().engine(asked.engine()).examples(copy.clone(), [(ticket("a b"), quote("b"))]);
    let flock = builder.instructions("copy", "Be brief.").agent(Quoter).agent(copy.clone()).build().await.unwrap();
    flock.invoke(Quoter, ticket("x")).await.unwrap();
    flock.invoke(copy, ticket("x")).await.unwrap();
    assert_eq!(asked.examples(), [["paid twice -> twice"], ["a b -> b"]]);
    let tasks = Vec::from_iter(asked.0.lock().unwrap().iter().map(|it| it.description().trim().to_owned()));
    assert_eq!(tasks, ["Quotes a ticket.", "Be brief."]);
}

#[tokio::test]
async fn a_stronger_model_gets_the_labels_of_the_questions_that_it_is_asked() {
    fn labels() -> [(Ticket, (Route, bool)); 1] {
        [(ticket("down"), (Route::Tech, true))]
    }

    #[agent(consumes(Ticket), decides(Route, Urgent, threshold = 0.9, escalate), examples = labels)]
    struct Router;

    let unsure_of_urgency = |request: EngineRequest| async move {
        assert!(request.contract().examples()[0].outputs()[0].downcast::<Decision<Route>>().unwrap().is(Route::Tech));
        let reply = EngineReply::new().with(Decision::new([(Route::Billing, 1.0)]));
        Ok::<_, String>(reply.with(Decision::new([(Urgent::YES, 0.5)])))
    };
    let asked = Asked::default();
    let builder = Flock::builder().agent(Router).decision_model(unsure_of_urgency).escalation_model(asked.engine());
    builder.build().await.unwrap().invoke(Router, ticket("x")).await.unwrap();
    assert_eq!(asked.examples(), [["down -> yes"]]);
}

#[tokio::test]
async fn a_fn_shows_them_where_it_generates_what_it_publishes_and_a_hand_off_has_none() {
    #[agent(consumes(Ticket), publishes(Quote), examples = quotations, hand_off(to(reader), by = model))]
    async fn in_two_steps(ticket: &Ticket, ctx: Ctx) -> flock::Result<Quote> {
        let keyword: Keyword = ctx.generate(ticket).await?;
        ctx.generate(&(ticket, &keyword)).await
    }

    #[agent(consumes(Quote))]
    async fn reader(_: &Quote) {}

    let asked = Asked::default();
    let flock = Flock::builder().agent(in_two_steps).agent(reader).engine(asked.engine()).build().await.unwrap();
    flock.publish(ticket("x")).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(asked.examples(), [vec![], vec!["paid twice -> twice"], vec![]]);
}

#[tokio::test]
async fn a_fallback_has_its_own() {
    #[agent(consumes(Ticket), publishes(Quote), fallback = Quoter)]
    async fn broken(_: &Ticket) -> Result<Quote, &'static str> {
        Err("down")
    }

    let asked = Asked::default();
    let builder = Flock::builder().agent(broken).engine(asked.engine()).examples(Quoter, [(ticket("a"), quote("a"))]);
    builder.build().await.unwrap().invoke(broken, ticket("x")).await.unwrap();
    assert_eq!(asked.examples(), [["a -> a"]]);
}

#[tokio::test]
async fn what_cannot_be_used_or_would_teach_a_mistake_fails_the_build() {
    #[agent(consumes(Ticket), publishes(Quote))]
    async fn plain(ticket: &Ticket) -> Quote {
        quote(&ticket.0)
    }

    #[agent(consumes(Ticket, batch(size = 2)), publishes(Quote, fan_out = each, check = is_quoted))]
    struct Bulk;

    #[agent(consumes(Ticket), decides(Route))]
    struct Router;

    let with = |pairs: Vec<_>| Flock::builder().agent(Quoter).examples(Quoter, pairs);
    let bulk = |quotes| Flock::builder().agent(Bulk).examples(Bulk, [(vec![ticket("a"), ticket("b")], quotes)]);
    let router = || Flock::builder().agent(Router);
    let unlabelled = "example 1 of `router`: its answer to Route must be one of its options";
    let cases: [(FlockBuilder, &str); 11] = [
        (Flock::builder().examples(Quoter, quotations()), "`examples` names `quoter`, which is not in this flock"),
        (Flock::builder().instructions("nobody", "Hi"), "`instructions` names `nobody`, which is not in this flock"),
        (
            Flock::builder().agent(plain).examples(plain, quotations()),
            "`plain` has examples, but is a fn that takes no",
        ),
        (
            Flock::builder().agent(plain).instructions(plain, "Hi"),
            "`plain` has instructions, but is a fn that takes no",
        ),
        (with(vec![(ticket(""), quote(""))]), "example 1 of `quoter`: invalid Ticket: "),
        (
            with([quotations(), vec![(ticket("a"), quote("b"))]].concat()),
            "example 2 of `quoter`: invalid Quote: quote the ticket",
        ),
        (bulk(vec![quote("a")]), "example 1 of `bulk`: it has 1 of Quote, and must have exactly 2"),
        (bulk(vec![quote("b"), quote("a")]), "example 1 of `bulk`: invalid Quote: quote the ticket"),
        (router().examples(Router, [(ticket("a"), true)]), unlabelled),
        (router().examples(Router, [(ticket("a"), Route::UNSURE)]), unlabelled),
        (router().examples(Quoter.named("router"), quotations()), "example 1 of `router`: the agent does not publish"),
    ];
    for (builder, wanted) in cases {
        let problems = problems(builder).await;
        assert!(problems.len() == 1 && problems[0].starts_with(wanted), "{problems:?}");
    }
}

#[tokio::test]
async fn an_agent_that_is_only_invoked_has_its_examples_checked_too() {
    fn invented() -> Vec<(Ticket, Quote)> {
        vec![(ticket("a"), quote("b"))]
    }

    #[agent(consumes(Ticket), publishes(Quote, check = is_quoted), examples = invented)]
    struct Misled;

    let flock = Flock::builder().engine(Invented::default()).build().await.unwrap();
    let error = flock.invoke(Misled, ticket("x")).await.unwrap_err();
    assert!(error.to_string().contains("example 1 of `misled`: invalid Quote"), "{error}");
}

#[tokio::test]
async fn a_waiting_run_keeps_its_reply_only_while_the_examples_and_instructions_are_the_same() {
    #[agent(consumes(Ticket), publishes(Quote), asks(Quote -> Keyword), examples = quotations)]
    async fn careful(ticket: &Ticket, ctx: Ctx) -> flock::Result<Quote> {
        let generated = ctx.generate(ticket).await?;
        ctx.ask(quote("may I?")).await?;
        Ok(generated)
    }

    type Change = fn(FlockBuilder) -> FlockBuilder;
    let changes: [(Change, usize); 3] = [
        (|builder| builder.examples(careful, quotations()), 1),
        (|builder| builder.examples(careful, [(ticket("a"), quote("a"))]), 2),
        (|builder| builder.instructions(careful, "Be brief."), 2),
    ];
    for (change, requests) in changes {
        let (asked, store) = (Asked::default(), MemoryBackend::new());
        let builder = || Flock::builder().agent(careful).engine(asked.engine()).store(store.clone());
        let flock = builder().build().await.unwrap();
        flock.publish(ticket("x")).await.unwrap();
        flock.run_until_idle().await.unwrap();
        flock.shutdown().await.unwrap();

        let flock = change(builder()).build().await.unwrap();
        let inbox = flock.inbox().await.unwrap();
        flock.answer(inbox.into_iter().next().unwrap().id(), Keyword("yes".into())).await.unwrap();
        flock.run_until_idle().await.unwrap();
        assert_eq!(asked.examples().len(), requests);
    }
}

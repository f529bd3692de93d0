//! Chats, and what follows from an agent by way of context or state.

use flock::{BoxError, Context};

use super::*;

#[flock_type]
pub(super) struct Message(pub(super) String);

#[flock_type]
struct Label(String);

/// Gives the agent's context and then its inputs, and how often the agent has executed.
async fn echo(log: Log, request: EngineRequest) -> Result<EngineReply, BoxError> {
    sleep_ms(10).await;
    let context = request.context().await?;
    let texts = context.iter().chain(request.artifacts()).map(|it| it.to_json().unwrap().as_str().unwrap().to_owned());
    let count = log.add(if request.contract().agent() == "assistant" { "assistant" } else { "other" });
    let text = format!("{count}({})", Vec::from_iter(texts).join(" "));
    Ok(EngineReply::new().with_json(&request.contract().outputs()[0], &text.into())?)
}

#[agent(consumes(Message), publishes(Reply), context = Context::past().of::<Message>().of::<Reply>())]
pub(super) struct Assistant;

#[agent(consumes(Message), publishes(Facts))]
pub(super) async fn counter(_: &Message, ctx: Ctx) -> flock::Result<Facts> {
    let count = ctx.get::<u32>("count").await?.unwrap_or(0) + 1;
    ctx.set("count", &count)?;
    Ok(Facts(count.to_string()))
}

pub(super) fn chat(log: &Log) -> FlockBuilder {
    let log = log.clone();
    Flock::builder().agent(Assistant).agent(counter).engine(move |request| echo(log.clone(), request))
}

pub(super) async fn talk(flock: &Flock) -> Vec<Artifact<Message>> {
    let mut messages = Vec::new();
    for text in ["a", "b", "c"] {
        messages.push(say(flock, Message(text.into())).await);
    }
    messages
}

#[tokio::test(start_paused = true)]
async fn each_turn_of_a_chat_sees_the_turns_of_the_rerun_and_the_chat_can_go_on() {
    let flock = chat(&Log::default()).build().await.unwrap();
    talk(&flock).await;
    let again = flock.rerun("c").from(Assistant).await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["4(a)", "5(a 4(a) b)", "6(a 4(a) b 5(a 4(a) b) c)"]);
    assert_eq!(executed(&flock, &again).await, ["assistant"; 3]);

    flock.publish(Message("d".into())).correlation_id(&again).await.unwrap();
    assert_eq!(settled::<Facts>(&flock, &again).await[3].0, "4");
}

#[tokio::test(start_paused = true)]
async fn later_turns_follow_from_a_replaced_message_and_earlier_ones_do_not() {
    let flock = chat(&Log::default()).build().await.unwrap();
    let messages = talk(&flock).await;
    let again = flock.rerun("c").replace(messages[1].id(), Message("x".into())).await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["1(a)", "4(a 1(a) x)", "5(a 1(a) x 4(a 1(a) x) c)"]);
    assert_eq!(executed(&flock, &again).await, ["assistant", "assistant", "counter", "counter"]);
}

#[tokio::test(start_paused = true)]
async fn an_agent_follows_from_another_only_where_its_context_has_that_ones_types() {
    #[agent(consumes(Message), publishes(Label))]
    struct Labeller;

    let flock = chat(&Log::default()).agent(Labeller).build().await.unwrap();
    talk(&flock).await;
    let again = flock.rerun("c").from(counter).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["counter", "counter", "counter", "labeller", "labeller"]);
}

#[tokio::test(start_paused = true)]
async fn the_values_of_one_publish_many_stay_one_turn() {
    let flock = chat(&Log::default()).build().await.unwrap();
    flock.publish_many(["a", "b"].map(|text| Message(text.into()))).correlation_id("c").await.unwrap();
    flock.wait("c").await.unwrap();
    let again = flock.rerun("c").await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["3(a)", "4(b)"]);
}

/// What a run that comes after `source`, and has nothing of it as an input, has made of its `Ctx` in a rerun.
async fn read_in_rerun(reader: FlockBuilder) -> String {
    /// It sets no state the first time.
    #[agent(consumes(Ticket), publishes(Facts))]
    async fn source(_: &Ticket, ctx: Ctx, log: State<Log>) -> flock::Result<Facts> {
        let count = log.add("source");
        ctx.set("always", &count)?;
        if count > 1 {
            ctx.set("later", &count)?;
        }
        Ok(Facts(count.to_string()))
    }

    let flock = reader.agent(source).state(Log::default()).build().await.unwrap();
    // With this beginning, the next message is a new request and no answer.
    say(&flock, Message(String::new())).await;
    say(&flock, Ticket("t".into())).await;
    say(&flock, Message("m".into())).await;
    let again = flock.rerun("c").from(source).await.unwrap();
    let reply = settled::<Reply>(&flock, &again).await.remove(0);
    if reply.reused_from().is_some() { "reused".to_owned() } else { reply.0.clone() }
}

#[tokio::test(start_paused = true)]
async fn a_run_follows_from_what_it_has_looked_for_and_from_nothing_else() {
    macro_rules! reads {
        ($ctx:ident => $read:expr) => {{
            #[agent(consumes(Message, where = |it| !it.0.is_empty()), publishes(Reply))]
            async fn reader(_: &Message, $ctx: Ctx) -> flock::Result<Reply> {
                Ok(Reply(format!("{:?}", $read)))
            }
            read_in_rerun(Flock::builder().agent(reader)).await
        }};
    }

    assert_eq!(reads!(ctx => ctx.get::<u32>("always").await?), "Some(2)");
    assert_eq!(reads!(ctx => ctx.get::<u32>("later").await?), "Some(2)");
    assert_eq!(reads!(ctx => ctx.get::<u32>("never").await?), "reused");
    assert_eq!(reads!(ctx => ctx.history().await?.len()), "1");
    assert_eq!(reads!(ctx => ctx.query(Query::new().of::<Facts>()).await?.len()), "2");
    assert_eq!(reads!(ctx => ctx.query(Query::new().of::<Ticket>()).await?.len()), "reused");
    assert_eq!(reads!(ctx => ctx.query(Query::new().correlation_id("elsewhere")).await?.len()), "reused");
    assert_eq!(reads!(ctx => ctx.round()), "reused");
}

#[tokio::test(start_paused = true)]
async fn a_read_inside_a_step_counts_although_the_run_has_waited_since() {
    #[agent(consumes(Message, where = |it| !it.0.is_empty()), publishes(Reply), asks(Label -> Label))]
    async fn reader(_: &Message, ctx: Ctx) -> flock::Result<Reply> {
        let count = ctx.step("read", ctx.get::<u32>("count")).await?;
        ctx.ask(Label("go on?".into())).within(HOUR).await?;
        Ok(Reply(format!("{count:?}")))
    }

    #[agent(consumes(Ticket))]
    async fn source(_: &Ticket, ctx: Ctx) -> flock::Result<()> {
        ctx.set("count", &1)
    }

    let flock = Flock::builder().agent(reader).agent(source).build().await.unwrap();
    say(&flock, Message(String::new())).await;
    say(&flock, Ticket("t".into())).await;
    say(&flock, Message("m".into())).await;
    tokio::time::sleep(2 * HOUR).await;
    let again = flock.rerun("c").from(source).await.unwrap();
    tokio::time::sleep(2 * HOUR).await;
    assert_eq!(executed(&flock, &again).await, ["reader", "source"]);
}

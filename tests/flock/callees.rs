//! How an agent declares and uses an inner workflow: as its body, from its fn, as a tool, and in a definition.

mod definitions;
mod tools;

use flock::FlockBuilder;
use flock::prelude::*;

/// Something to read.
#[flock_type]
struct Text(#[flock(length(min = 1))] String);

#[flock_type]
struct Word(String);

#[flock_type]
struct Shout(String);

#[agent(consumes(Text), publishes(Word, fan_out = 0..))]
async fn split(text: &Text) -> Result<Vec<Word>, &'static str> {
    if text.0 == "?" {
        Err("that is no text")
    } else {
        Ok(text.0.split_whitespace().map(|it| Word(it.into())).collect())
    }
}

#[agent(consumes(Text, where = |text| text.0.ends_with('!')), publishes(Shout))]
async fn shout(text: &Text) -> Shout {
    Shout(text.0.to_uppercase())
}

/// Takes a text apart.
#[workflow(inputs(Text), agents(split, shout), outputs(Word, Shout))]
struct Reading;

#[flock_type]
struct Left(u32);

#[flock_type]
struct Right {
    value: u32,
}

#[flock_type]
struct Sum(u32);

#[agent(consumes(Left, Right), publishes(Sum))]
async fn add(left: &Left, right: &Right) -> Sum {
    Sum(left.0 + right.value)
}

#[workflow(inputs(Left, Right), agents(add), outputs(Sum))]
struct Adding;

#[flock_type]
struct Note(String);

/// Publishes `input`, and gives the JSON of each `T` that comes of it.
async fn made<T: FlockType>(builder: FlockBuilder, input: impl FlockType) -> Result<Vec<String>, String> {
    let flock = builder.build().await.map_err(|error| error.to_string())?;
    flock.publish(input).await.unwrap();
    flock.run_until_idle().await.map_err(|error| error.to_string())?;
    let found = flock.get_by_type::<T>().await.unwrap();
    Ok(found.into_iter().map(|it| flock::AnyArtifact::from(it).to_json().unwrap().to_string()).collect())
}

fn only<Kind>(agent: impl flock::IntoAgent<Kind>) -> FlockBuilder {
    Flock::builder().agent(agent)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl ToString>, expected: &str) {
    let error = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(error.contains(expected), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_body_gives_back_the_types_that_it_publishes_in_the_numbers_that_it_declares() {
    #[agent(consumes(Text), publishes(Word, fan_out = 1..=2), workflow = Reading)]
    struct Few;
    #[agent(consumes(Text), publishes(Shout, fan_out = 0..=1), workflow = Reading)]
    struct Perhaps;
    #[agent(consumes(Text), publishes(Shout), workflow = Reading)]
    struct Always;

    let text = |text: &str| Text(text.into());
    assert_eq!(made::<Word>(only(Few), text("a b!")).await.unwrap(), [r#""a""#, r#""b!""#]);
    assert!(made::<Shout>(only(Few), text("a b!")).await.unwrap().is_empty());
    assert_fails(made::<Word>(only(Few), text("a b c")).await, "it made 3 of Word, and must make 1 to 2");
    assert_eq!(made::<Shout>(only(Perhaps), text("a!")).await.unwrap(), [r#""A!""#]);
    assert!(made::<Shout>(only(Perhaps), text("a")).await.unwrap().is_empty());
    assert_fails(made::<Shout>(only(Always), text("a")).await, "it made 0 of Shout, and must make exactly 1");
}

#[tokio::test(start_paused = true)]
async fn a_body_gets_all_the_inputs_of_its_run() {
    #[agent(consumes(Left), publishes(Right))]
    async fn double(left: &Left) -> Right {
        Right { value: left.0 * 2 }
    }
    #[agent(consumes(Left, Right), publishes(Sum), workflow = Adding)]
    struct Adder;

    assert_eq!(made::<Sum>(only(double).agent(Adder), Left(5)).await.unwrap(), ["15"]);
}

#[tokio::test(start_paused = true)]
async fn a_call_takes_one_input_or_several_and_gives_what_its_type_asks_for() {
    #[agent(consumes(Note), publishes(Text), calls(Reading, Adding))]
    async fn caller(note: &Note, ctx: &Ctx) -> flock::Result<Text> {
        let (words, loud): (Vec<Word>, Option<Shout>) = ctx.call(Reading, Text(note.0.clone())).await?;
        let sum: Sum = ctx.call(Adding, (Left(words.len() as u32), Right { value: 10 })).await?;
        let shouts: Vec<Shout> = ctx.call(Reading, vec![Text("a!".into()), Text("b!".into())]).await?;
        Ok(Text(format!("{} {} {}", sum.0, loud.is_some(), shouts.len())))
    }

    assert_eq!(made::<Text>(only(caller), Note("a b c".into())).await.unwrap(), [r#""13 false 2""#]);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_call_fails_with_its_cause() {
    #[agent(consumes(Note), publishes(Word), calls(Reading))]
    async fn caller(note: &Note, ctx: Ctx) -> flock::Result<Word> {
        ctx.call(Reading, Vec::from_iter(note.0.split_terminator('|').map(|text| Text(text.into())))).await
    }

    let call = |note: &str| made::<Word>(only(caller), Note(note.into()));
    assert_fails(call("a b").await, "the call gave 2 of Word");
    assert_fails(call("?").await, "that is no text");
    assert_fails(call("|").await, "Text");
    assert_fails(call("").await, "a call of the workflow `Reading` needs at least one input");
}

#[tokio::test(start_paused = true)]
async fn a_helper_fn_may_call_only_what_its_agent_declares() {
    async fn first_word(ctx: &Ctx, text: &Text) -> flock::Result<Word> {
        ctx.call(Reading, text.clone()).await
    }
    #[agent(consumes(Text), publishes(Word), calls(Reading))]
    async fn declared(text: &Text, ctx: Ctx) -> flock::Result<Word> {
        first_word(&ctx, text).await
    }
    #[agent(consumes(Text), publishes(Word), calls(Adding))]
    async fn forgetful(text: &Text, ctx: Ctx) -> flock::Result<Word> {
        first_word(&ctx, text).await
    }

    assert_eq!(made::<Word>(only(declared), Text("a".into())).await.unwrap(), [r#""a""#]);
    let refused = made::<Word>(only(forgetful), Text("a".into())).await;
    assert_fails(refused, "forgetful calls the workflow `Reading`: add `calls(Reading)`");
}

#[tokio::test]
async fn two_workflows_of_one_name_cannot_serve_one_agent() {
    mod other {
        #[flock::workflow(inputs(super::Text), agents(super::split), outputs(super::Word))]
        pub(super) struct Reading;
    }
    #[agent(consumes(Note), calls(Reading, other::Reading))]
    async fn caller(_: &Note, _ctx: Ctx) {}

    assert_fails(only(caller).build().await, "the agent `caller` uses two workflows named `Reading`");
}

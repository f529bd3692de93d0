//! A pipeline: each agent consumes what the one before it publishes, and none knows of another.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Text {
    #[flock(length(min = 1))]
    body: String,
}

#[flock_type]
struct Words {
    words: Vec<String>,
}

#[flock_type]
struct Headline {
    text: String,
}

#[agent(consumes(Text), publishes(Words))]
async fn splitter(text: &Text) -> Words {
    Words { words: text.body.split_whitespace().map(String::from).collect() }
}

#[agent(consumes(Words), publishes(Headline))]
async fn headliner(Words { mut words }: Words) -> Headline {
    words.retain(|word| word.chars().count() > 3);
    Headline { text: words.join(" ").to_uppercase() }
}

#[workflow(inputs(Text), agents(splitter, headliner), outputs(Headline))]
struct Newsdesk;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Newsdesk::builder().component(Console::new()).build().await?;
    flock.publish(Text { body: "the geese return to the harbour".into() }).await?;
    flock.run_until_idle().await?;

    let headline = flock.get_by_type::<Headline>().await?.remove(0);
    println!("{}", headline.text);
    assert_eq!(headline.text, "GEESE RETURN HARBOUR");

    let lineage = flock.lineage(headline.id()).await?;
    for artifact in &lineage {
        println!("  {} from {}", artifact.type_name(), artifact.produced_by());
    }
    assert_eq!(lineage.iter().map(|it| it.produced_by()).collect::<Vec<_>>(), ["headliner", "splitter", "external"]);
    Ok(())
}

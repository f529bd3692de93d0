//! A loop: the critic sends a draft back until it is good enough.
//!
//! The critic's optional outputs are the way out. If it never took that way, the circuit breaker would end the loop.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Brief {
    notes: String,
    max_words: usize,
}

#[flock_type]
struct Draft {
    words: Vec<String>,
}

#[flock_type]
struct Critique {
    draft: Draft,
    cut: String,
}

#[flock_type]
struct Slogan {
    text: String,
}

/// Either gate starts the writer, so each input is an `Option`.
#[agent(consumes(Brief), consumes(Critique), publishes(Draft))]
async fn writer(brief: Option<&Brief>, critique: Option<Critique>) -> Draft {
    match critique {
        Some(Critique { draft, cut }) => Draft { words: draft.words.into_iter().filter(|word| *word != cut).collect() },
        None => Draft { words: brief.iter().flat_map(|it| it.notes.split_whitespace()).map(String::from).collect() },
    }
}

#[agent(consumes(Draft), publishes(Critique, Slogan))]
async fn critic(draft: Draft, ctx: Ctx) -> flock::Result<(Option<Critique>, Option<Slogan>)> {
    // Read up the lineage, since a gate would give the brief to the first round only.
    let too_long = ctx.ancestor::<Brief>().await?.is_some_and(|brief| draft.words.len() > brief.max_words);
    let longest = draft.words.iter().max_by_key(|word| word.len()).cloned();
    Ok(match longest.filter(|_| too_long) {
        Some(cut) => (Some(Critique { draft, cut }), None),
        None => (None, Some(Slogan { text: draft.words.join(" ") })),
    })
}

#[workflow(inputs(Brief), agents(writer, critic), outputs(Slogan))]
struct Studio;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Studio::builder().component(Console::new()).max_agent_iterations(10).build().await?;
    let brief = Brief { notes: "unbelievably fresh artisanal bread daily".into(), max_words: 3 };
    let slogan: Slogan = flock.call(brief).await?;
    // The console has printed everything by then, and the blackboard can still be read.
    flock.shutdown().await?;

    let critiques = flock.get_by_type::<Critique>().await?;
    for critique in &critiques {
        println!("\"{}\": cut \"{}\"", critique.draft.words.join(" "), critique.cut);
    }
    println!("\"{}\": accepted", slogan.text);
    assert_eq!((critiques.len(), slogan.text.as_str()), (2, "fresh bread daily"));
    Ok(())
}

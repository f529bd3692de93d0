//! What `asks(..)` declares, and where `ctx.ask(..)` compiles.
#![deny(warnings)]
#![allow(clippy::unwrap_used)]

use std::sync::{Arc, Mutex};

use flock::prelude::*;
use flock_ui_core_only::{Parcel, Postage};

#[flock_type]
struct Doubt;

#[flock_type]
struct Verdict(bool);

type Asked = Arc<Mutex<Vec<String>>>;

fn borrows(ctx: &Ctx) -> u32 {
    ctx.attempt()
}

fn takes(ctx: Ctx) -> u32 {
    ctx.attempt()
}

#[agent(consumes(Parcel), asks(Parcel -> Verdict, Doubt -> Postage, by = ["customs", "ana"]))]
async fn customs(parcel: &Parcel, ctx: Ctx, asked: State<Asked>) {
    let first: flock::Ask<Parcel, Verdict> = ctx.ask(parcel.clone());
    let copy = ctx.clone();
    let later = move || copy.ask(Doubt);
    asked.lock().unwrap().extend([format!("{first:?}"), format!("{:?}", later())]);
    assert_eq!(borrows(&ctx), takes(ctx));
}

#[agent(consumes(Parcel), asks(Parcel -> Postage), asks(Doubt -> Postage, by = "finance"))]
async fn counter(parcel: &Parcel, context: &Ctx, asked: State<Asked>) {
    asked.lock().unwrap().push(format!("{:?}", context.ask(parcel.clone())));
}

#[workflow(inputs(Parcel), agents(customs, counter))]
struct Border;

#[tokio::test]
async fn each_agent_has_its_own_answer_type_and_a_plain_ctx() {
    let asked = Asked::default();
    let flock = Border::builder().state(asked.clone()).build().await.unwrap();
    flock.invoke(customs, Parcel { grams: 1 }).await.unwrap();
    flock.invoke(counter, Parcel { grams: 1 }).await.unwrap();
    assert_eq!(*asked.lock().unwrap(), ["Ask(Parcel -> Verdict)", "Ask(Doubt -> Postage)", "Ask(Parcel -> Postage)"]);
}

#[test]
fn the_graph_shows_who_is_asked() {
    let graph = Border::graph().to_mermaid();
    for line in [
        r#"n2{{"a person<br>named or labelled customs or ana"}}"#,
        r#"n1 -.->|"asks Parcel"| n2"#,
        r#"n2 -.->|"Verdict"| n1"#,
        r#"n5{{"a person"}}"#,
        r#"n6{{"a person<br>named or labelled finance"}}"#,
    ] {
        assert!(graph.contains(line), "{line} is not in {graph}");
    }
}

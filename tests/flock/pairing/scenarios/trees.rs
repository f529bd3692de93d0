//! What `all(..)` collects of many branches, and when their growth is stopped.

use flock::FailureKind;
use flock::prelude::*;

use super::stage::*;
use crate::pairing::Home;
use crate::scene::agents;

pub(crate) async fn a_root_collects_what_its_own_kind_has_made_in_order(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            D(consumes(Item, where = |it| it.0.len() < 6), publishes(Item, fan_out = 2), prevent_self_trigger = false)
            Leaf(consumes(Item, where = |it| it.0.len() >= 6), publishes(Note))
            Sum(consumes(Item, all(Note), from(external, leaf)), publishes(Total))
        }
    })
    .await;
    stage.publish(Item("t".into())).await;
    let leaves = "leaf(d(d(t)0)0) leaf(d(d(t)0)1) leaf(d(d(t)1)0) leaf(d(d(t)1)1)";
    assert_eq!(stage.made_by("sum").await, [format!("sum(t {leaves})")]);
}

pub(crate) async fn a_message_collects_nothing_of_an_earlier_one(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Find(consumes(Brief, where = |it| it.0.ends_with('?')), publishes(Note))
            Say(consumes(Brief, all(Note)), publishes(Total))
        }
    })
    .await;
    for message in ["a?", "thanks"] {
        stage.publish(Brief(message.into())).await;
    }
    assert_eq!(stage.made_by("say").await, ["say(a? find(a?))", "say(thanks)"]);
}

pub(crate) async fn the_total_waits_at_a_gate_that_takes_only_publishes(home: &mut impl Home) {
    let mut stage = Stage::new(
        home,
        || agents!(Pay(consumes(Brief, Verdict), publishes(Paid)) Sum(consumes(Brief, all(Paid)), publishes(Total))),
    )
    .await;
    stage.flock().publish(brief()).await.unwrap();
    assert_eq!(stage.made_by("sum").await, [""; 0]);
    stage.reply("b", "yes").await;
    assert_eq!(stage.made_by("sum").await, ["sum(b pay(b yes))"]);
}

pub(crate) async fn a_total_does_not_wait_for_the_answer_to_another_request(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Pay(consumes(Brief, Verdict), publishes(Paid))
            Sum(consumes(Brief, all(Paid)), publishes(Total))
        }
    })
    .await;
    for request in ["x", "y"] {
        stage.publish(Brief(request.into())).await;
    }
    stage.reply("x", "yes").await;
    assert_eq!(stage.made_by("sum").await, ["sum(x pay(x yes))"]);
    stage.reply("y", "no").await;
    assert_eq!(stage.made_by("sum").await[1], "sum(y pay(y no))");
}

pub(crate) async fn all_gives_its_items_by_index_and_then_by_agent(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Split(consumes(Brief), publishes(Item, fan_out = 3))
            Z(consumes(Item), publishes(Review)) A(consumes(Item), publishes(Review))
            Sum(consumes(Brief, all(Review)), publishes(Total))
        }
    })
    .await;
    stage.publish(brief()).await;
    let reviews = [0, 1, 2].map(|item| format!("z(split(b){item}) a(split(b){item})"));
    assert_eq!(stage.made_by("sum").await, [format!("sum(b {})", reviews.join(" "))]);
}

pub(crate) async fn the_breaker_lets_a_wide_crawl_pass_and_stops_an_endless_tree(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        let builder = agents! {
            Fetch(consumes(Item), publishes(Draft))
            Links(consumes(Draft, where = |page| page.0 == "fetch(root)"), publishes(Item, fan_out = 12))
            Grow(consumes(Note, where = |_| true), publishes(Note, fan_out = 2), prevent_self_trigger = false)
        };
        builder.max_agent_iterations(4)
    })
    .await;
    stage.publish(Item("root".into())).await;
    assert_eq!(stage.made_by("fetch").await.len(), 13);
    assert_eq!(stage.flock().status("case").await.unwrap().state(), CascadeState::Completed);

    stage.publish(Note("seed".into())).await;
    stage.rest().await;
    let status = stage.flock().status("case").await.unwrap();
    assert!(status.failures().iter().all(|failure| failure.kind() == FailureKind::Breaker));
    assert!((1..=8).contains(&status.failures().len()), "{status:?}");
}

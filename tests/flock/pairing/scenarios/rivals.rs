//! What descends from rivals stays apart, and all else pairs.

use flock::prelude::*;

use super::stage::*;
use crate::pairing::Home;
use crate::scene::agents;

pub(crate) async fn two_writers_keep_their_own_reviews(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Ann(consumes(Brief), publishes(Draft)) Bob(consumes(Brief), publishes(Draft))
            S(consumes(Draft), publishes(Style)) F(consumes(Draft), publishes(Facts))
            Edit(consumes(Style, Facts), publishes(Review))
            Own(consumes(Draft, all(Style)), publishes(Note))
            Both(consumes(Brief, all(Draft)), publishes(Total))
            Two(consumes(Draft, Draft), publishes(Paid))
        }
    })
    .await;
    stage.publish(brief()).await;
    assert_eq!(stage.made_by("edit").await, ["edit(s(ann(b)) f(ann(b)))", "edit(s(bob(b)) f(bob(b)))"]);
    assert_eq!(stage.made_by("own").await, ["own(ann(b) s(ann(b)))", "own(bob(b) s(bob(b)))"]);
    assert_eq!(stage.made_by("both").await, ["both(b ann(b) bob(b))"]);
    assert_eq!(stage.made_by("two").await.len(), 1);
}

fn round(text: &str) -> usize {
    text.matches("revise").count() + 1
}

/// The loop does not wait for the fact check, and has none of round 1.
pub(crate) async fn reviews_pair_with_their_own_round(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            S(consumes(Draft), publishes(Style))
            F(consumes(Draft, where = |draft| round(&draft.0) > 1), publishes(Facts))
            Revise(consumes(Style, where = |style| round(&style.0) < 3), publishes(Draft))
            Edit(consumes(Style, Facts), publishes(Review))
            Last(consumes(Draft, Style, where = |draft: &Draft| round(&draft.0) == 3), publishes(Total))
        }
    })
    .await;
    stage.publish(Draft("d".into())).await;
    let (second, third) = ("revise(s(d))", "revise(s(revise(s(d))))");
    assert_eq!(stage.made_by("edit").await, [second, third].map(|draft| format!("edit(s({draft}) f({draft}))")));
    assert_eq!(stage.made_by("last").await, [format!("last({third} s({third}))")]);
}

/// The loop is entered by a report, and ends with one that brings no further code.
pub(crate) async fn the_last_round_pairs_with_what_it_was_made_from(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Revise(consumes(Review, where = |it| round(&it.0) < 3), publishes(Draft))
            Test(consumes(Draft), publishes(Review))
            Ship(consumes(Draft, Review, where = |it: &Review| round(&it.0) == 3), publishes(Total))
        }
    })
    .await;
    stage.publish(Review("bug".into())).await;
    let code = "revise(test(revise(bug)))";
    assert_eq!(stage.made_by("ship").await, [format!("ship({code} test({code}))")]);
}

pub(crate) async fn two_debaters_answer_each_others_last_round(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Open(consumes(Brief), publishes(Style, Facts))
            S(consumes(Style, Facts, where = |it: &Style| it.0.len() < 200), publishes(Style), prevent_self_trigger = false)
            F(consumes(Style, Facts, where = |it: &Style| it.0.len() < 200), publishes(Facts), prevent_self_trigger = false)
            Edit(consumes(Style, Facts), publishes(Review))
        }
    })
    .await;
    stage.publish(brief()).await;
    assert_eq!(stage.made_by("edit").await.len(), 6);
}

pub(crate) async fn a_type_on_two_ways_makes_no_rivals(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Translate(consumes(Draft, from(external)), publishes(Draft))
            Tag(consumes(Draft, from(external)), publishes(Facts))
            File(consumes(Draft, Facts, where = |draft: &Draft| draft.0.len() > 1), publishes(Total))
            Ann(consumes(Brief), publishes(Note)) Bob(consumes(Brief), publishes(Note))
            Pro(consumes(Note, from(ann)), publishes(Style)) Con(consumes(Note, from(bob)), publishes(Review))
            Judge(consumes(Style, Review), publishes(Paid))
        }
    })
    .await;
    for draft in ["1", "2"] {
        stage.publish(Draft(draft.into())).await;
    }
    stage.publish(brief()).await;
    assert_eq!(stage.made_by("file").await, ["file(translate(1) tag(1))", "file(translate(2) tag(2))"]);
    assert_eq!(stage.made_by("judge").await, ["judge(pro(ann(b)) con(bob(b)))"]);
}

pub(crate) async fn an_intent_never_meets_another_message(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Intent(consumes(Brief, where = |it| it.0 != "unread"), publishes(Note))
            Respond(consumes(Brief, Note, where = |it: &Brief| it.0 != "spam"), publishes(Total))
        }
    })
    .await;
    for message in ["unread", "spam", "hello"] {
        stage.publish(Brief(message.into())).await;
        stage.rest().await;
    }
    assert_eq!(stage.made_by("respond").await, ["respond(hello intent(hello))"]);
}

pub(crate) async fn each_output_of_a_batch_goes_back_to_its_own_branch(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Split(consumes(Brief), publishes(Item, fan_out = 2))
            Each(consumes(Item, batch(size = 4)), publishes(Review, fan_out = each))
            Write(consumes(Item, Review), publishes(Note))
        }
    })
    .await;
    for who in ["x", "y"] {
        stage.flock().publish(Brief(who.into())).correlation_id(who).await.unwrap();
    }
    let items = ["split(x)0", "split(x)1", "split(y)0", "split(y)1"];
    assert_eq!(stage.made_by("write").await, items.map(|item| format!("write({item} each({item}))")));
    for review in stage.flock().get_by_type::<Review>().await.unwrap() {
        assert!(review.0.contains(&format!("({})", review.correlation_id())), "{review:?}");
        assert_eq!(review.parents(), [stage.id_of(&review.0[5..review.0.len() - 1]).await]);
    }
}

//! What a publish from outside pairs with.

use flock::FlockBuilder;
use flock::prelude::*;

use super::stage::*;
use crate::pairing::Home;
use crate::scene::agents;

pub(crate) async fn a_later_answer_pairs_with_what_came_of_the_first(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            First(consumes(Brief, Verdict, where = |it: &Verdict| it.0 == "manager"), publishes(Item))
            Second(consumes(Item, Verdict, where = |it: &Verdict| it.0 == "finance"), publishes(Paid))
            Revise(consumes(Draft, Note), publishes(Draft), prevent_self_trigger = false)
        }
    })
    .await;
    stage.publish(brief()).await;
    stage.publish(Draft("d".into())).await;
    for (by, note) in [("manager", "1"), ("finance", "2"), ("nobody", "3"), ("nobody", "4")] {
        stage.publish(Verdict(by.into())).await;
        stage.publish(Note(note.into())).await;
    }
    assert_eq!(stage.made_by("second").await, ["second(first(b manager) finance)"]);
    assert_eq!(stage.made_by("revise").await[3], "revise(revise(revise(revise(d 1) 2) 3) 4)");
}

pub(crate) async fn feedback_takes_turns_in_the_order_in_which_it_reaches_the_gate(home: &mut impl Home) {
    let builder = || agents!(Revise(consumes(Draft, Note), publishes(Draft), prevent_self_trigger = false));
    let mut stage = Stage::new(home, builder).await;
    let later = Visibility::after(std::time::Duration::from_secs(2), Visibility::Public);
    stage.flock().publish(Note("1".into())).correlation_id("case").visibility(later).await.unwrap();
    stage.publish(Note("2".into())).await;
    stage.publish(Draft("d".into())).await;
    stage.flock().wait("case").await.unwrap();
    assert_eq!(stage.made_by("revise").await.len(), 2);
}

fn payroll() -> FlockBuilder {
    agents! {
        Split(consumes(Brief), publishes(Draft, fan_out = 3))
        Check(consumes(Draft), publishes(Item))
        Pay(consumes(Item, Verdict), publishes(Paid))
        Sum(consumes(Brief, all(Paid)), publishes(Total))
    }
}

pub(crate) async fn replies_find_their_item_and_the_total_waits_for_them(home: &mut impl Home) {
    let mut stage = Stage::new(home, payroll).await;
    stage.publish(brief()).await;
    // The last is a reply to what the item was made from.
    for (to, verdict) in
        [("check(split(b)2)", "2"), ("check(split(b)2)", "again"), ("check(split(b)0)", "0"), ("split(b)1", "1")]
    {
        let report = stage.rest().await.to_string();
        assert!(report.contains("waits for pay, which lacks a publish"), "{report}");
        stage.reply(to, verdict).await;
    }
    let paid = [0, 1, 2].map(|item| format!("pay(check(split(b){item}) {item})"));
    assert_eq!(stage.made_by("sum").await, [format!("sum(b {})", paid.join(" "))]);
    assert_eq!(stage.rest().await.to_string(), "pay holds Verdict and lacks Item");
}

pub(crate) async fn a_verdict_that_could_mean_several_things_pays_nothing(home: &mut impl Home) {
    let mut stage = Stage::new(home, payroll).await;
    stage.publish(Verdict("early".into())).await;
    stage.publish(brief()).await;
    stage.dropped_for(&stage.id_of("early").await).await;

    stage.reply("check(split(b)0)", "0").await;
    stage.rest().await;
    let mut open = [stage.id_of("check(split(b)1)").await, stage.id_of("check(split(b)2)").await];
    open.sort_by_key(ToString::to_string);
    assert_eq!(stage.candidates_of("vague").await, open);

    stage.reply("check(split(b)2)", "2").await;
    assert_eq!(stage.made_by("pay").await.len(), 2);
    stage.publish(Verdict("the last".into())).await;
    assert_eq!(stage.made_by("pay").await[1], "pay(check(split(b)1) the last)");
}

pub(crate) async fn a_second_click_does_not_answer_the_next_request(home: &mut impl Home) {
    let mut stage = Stage::new(home, || agents!(Pay(consumes(Brief, Verdict), publishes(Paid)))).await;
    for request in ["15", "9000"] {
        stage.publish(Brief(request.into())).await;
    }
    for click in ["yes", "yes again"] {
        stage.reply("15", click).await;
    }
    assert_eq!(stage.made_by("pay").await, ["pay(15 yes)"]);
}

pub(crate) async fn a_reply_means_what_comes_of_the_artifact_that_it_names(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Invoice(consumes(Brief), publishes(Draft)) Refund(consumes(Brief), publishes(Note))
            Show(consumes(Draft), publishes(Style))
            Owe(consumes(Draft, Facts), publishes(Item)) Give(consumes(Note), publishes(Item))
            Pay(consumes(Item, Verdict), publishes(Paid))
        }
    })
    .await;
    stage.publish(brief()).await;
    stage.rest().await;
    stage.reply("show(invoice(b))", "yes").await;
    assert_eq!(stage.made_by("pay").await, [""; 0]);
    stage.publish(Facts("f".into())).await;
    assert_eq!(stage.made_by("pay").await, ["pay(owe(invoice(b) f) yes)"]);
}

pub(crate) async fn a_reply_to_an_item_answers_the_total_that_collected_it(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents! {
            Split(consumes(Brief), publishes(Item, fan_out = 2))
            Sum(consumes(Brief, all(Item)), publishes(Total))
            Pay(consumes(Total, Verdict), publishes(Paid))
        }
    })
    .await;
    for request in ["x", "y"] {
        stage.publish(Brief(request.into())).await;
    }
    stage.rest().await;
    stage.reply("split(y)0", "yes").await;
    assert_eq!(stage.made_by("pay").await, ["pay(sum(y split(y)0 split(y)1) yes)"]);
}

pub(crate) async fn a_reply_finds_its_item_at_a_global_gate(home: &mut impl Home) {
    let mut stage = Stage::new(home, || agents!(Pay(consumes(Item, Verdict, scope = global), publishes(Paid)))).await;
    for item in ["9000", "15"] {
        stage.flock().publish(Item(item.into())).await.unwrap();
    }
    stage.reply("15", "yes").await;
    assert_eq!(stage.made_by("pay").await, ["pay(15 yes)"]);
}

pub(crate) async fn a_digest_can_be_answered_after_its_first_member_is_cancelled(home: &mut impl Home) {
    let mut stage = Stage::new(home, || {
        agents!(Digest(consumes(Item, batch(size = 2)), publishes(Note)) Pay(consumes(Note, Verdict), publishes(Paid)))
    })
    .await;
    for item in ["x", "y"] {
        stage.flock().publish(Item(item.into())).correlation_id(item).await.unwrap();
    }
    stage.rest().await;
    stage.flock().cancel("x").await.unwrap();
    stage.reply("digest(x y)", "yes").await;
    assert_eq!(stage.made_by("pay").await, ["pay(digest(x y) yes)"]);
}

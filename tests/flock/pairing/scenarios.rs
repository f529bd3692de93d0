//! Each rule of pairing as a user meets it. Every scenario runs in memory, across restarts, and on Temporal.

use flock::prelude::*;
use flock::store::Query;
use flock::{AnyArtifact, ArtifactId, BoxError, Error, ExpiryReason, FailureKind, FlockBuilder, Report};

use super::homes::{Home, InMemory, Restarting};
use crate::scene::{agents, sleep_ms};

macro_rules! texts {
    ($($name:ident)*) => {$(
        #[flock_type]
        struct $name(String);
    )*};
}

texts!(Brief Draft Style Facts Review Note Item Verdict Paid Total);

fn text(artifact: &AnyArtifact) -> String {
    artifact.to_json().unwrap().as_str().unwrap().to_owned()
}

/// An output says who made it of what, as in `style(ann(b))`. An item of a fan-out has its number after that.
///
/// Runs that start together end in an order that differs from agent to agent.
async fn quote_inputs(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let (agent, inputs) = (request.contract().agent(), Vec::from_iter(request.artifacts().iter().map(text)));
    let made = format!("{agent}({})", inputs.join(" "));
    sleep_ms(made.bytes().fold(0, |sum, byte| (sum * 31 + u64::from(byte)) % 37) + 1).await;
    let mut reply = EngineReply::new();
    for output in request.contract().outputs() {
        let values = match *output.count().start() {
            _ if agent == "each" => inputs.iter().map(|input| format!("each({input})")).collect(),
            0 | 1 => vec![made.clone()],
            count => (0..count).map(|item| format!("{made}{item}")).collect(),
        };
        for value in values {
            reply = reply.with_json(output, &value.into())?;
        }
    }
    Ok(reply)
}

struct Stage<'a, H> {
    home: &'a mut H,
    builder: fn() -> FlockBuilder,
    flock: Option<Flock>,
}

impl<'a, H: Home> Stage<'a, H> {
    async fn new(home: &'a mut H, builder: fn() -> FlockBuilder) -> Self {
        let flock = Some(home.open(builder().engine(quote_inputs)).await);
        Self { home, builder, flock }
    }

    fn flock(&self) -> &Flock {
        self.flock.as_ref().unwrap()
    }

    async fn publish(&self, value: impl FlockType) {
        self.flock().publish(value).correlation_id("case").await.unwrap();
    }

    async fn rest(&mut self) -> Report {
        for pause in [0, 20, 20, 45] {
            sleep_ms(pause).await;
            let flock = self.flock.take().unwrap();
            self.flock = Some(self.home.perhaps_restart(flock, (self.builder)().engine(quote_inputs)).await);
        }
        self.flock().run_until_idle().await.unwrap_or_else(|failed| failed.report().clone())
    }

    /// Sorted, once all is at rest.
    async fn made_by(&mut self, agent: &str) -> Vec<String> {
        self.rest().await;
        let mut texts: Vec<_> =
            self.flock().query(Query::new().produced_by(agent)).await.unwrap().iter().map(text).collect();
        texts.sort_unstable();
        texts
    }

    async fn id_of(&self, wanted: &str) -> ArtifactId {
        self.flock().query(Query::new()).await.unwrap().iter().find(|it| text(it) == wanted).unwrap().id().clone()
    }

    async fn reply(&self, to: &str, verdict: &str) {
        self.flock().publish(Verdict(verdict.into())).reply_to(self.id_of(to).await).await.unwrap();
    }

    /// What a verdict that names nothing could have meant, whether it is refused or dropped.
    async fn candidates_of(&mut self, verdict: &str) -> Vec<ArtifactId> {
        let mut candidates = match self.flock().publish(Verdict(verdict.into())).correlation_id("case").await {
            Err(Error::Ambiguous { candidates, .. }) => candidates,
            published => self.dropped_for(published.unwrap().id()).await,
        };
        candidates.sort_by_key(ToString::to_string);
        candidates
    }

    async fn dropped_for(&mut self, verdict: &ArtifactId) -> Vec<ArtifactId> {
        self.rest().await;
        let explanation = self.flock().explain("pay", verdict).await.unwrap();
        let [flock::Reason::Expired(expired)] = explanation.reasons() else { panic!("{explanation}") };
        assert_eq!(expired.reason(), ExpiryReason::Ambiguous);
        assert!(expired.to_string().contains(&format!("`{}`", expired.candidates()[1])), "{expired}");
        assert!(expired.to_string().ends_with("say which it answers with `reply_to`"), "{expired}");
        expired.candidates().to_vec()
    }
}

fn brief() -> Brief {
    Brief("b".into())
}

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

/// Calls a macro with the name of every scenario.
macro_rules! for_each_scenario {
    ($tests:ident) => {
        $tests! {
            two_writers_keep_their_own_reviews
            reviews_pair_with_their_own_round
            two_debaters_answer_each_others_last_round
            a_type_on_two_ways_makes_no_rivals
            an_intent_never_meets_another_message
            a_later_answer_pairs_with_what_came_of_the_first
            replies_find_their_item_and_the_total_waits_for_them
            a_verdict_that_could_mean_several_things_pays_nothing
            a_second_click_does_not_answer_the_next_request
            a_reply_means_what_comes_of_the_artifact_that_it_names
            a_reply_finds_its_item_at_a_global_gate
            a_digest_can_be_answered_after_its_first_member_is_cancelled
            the_last_round_pairs_with_what_it_was_made_from
            a_root_collects_what_its_own_kind_has_made_in_order
            a_message_collects_nothing_of_an_earlier_one
            feedback_takes_turns_in_the_order_in_which_it_reaches_the_gate
            the_total_waits_at_a_gate_that_takes_only_publishes
            all_gives_its_items_by_index_and_then_by_agent
            each_output_of_a_batch_goes_back_to_its_own_branch
            the_breaker_lets_a_wide_crawl_pass_and_stops_an_endless_tree
        }
    };
}

pub(crate) use for_each_scenario;

macro_rules! in_one_process {
    ($($name:ident)*) => {$(
        mod $name {
            #[tokio::test(start_paused = true)]
            async fn in_memory() {
                super::$name(&mut super::InMemory).await;
            }

            #[tokio::test(start_paused = true)]
            async fn across_restarts() {
                super::$name(&mut super::Restarting::default()).await;
            }
        }
    )*};
}

for_each_scenario!(in_one_process);

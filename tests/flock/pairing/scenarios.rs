//! Each rule of pairing as a user meets it. Every scenario runs in memory, across restarts, and on Temporal.

mod answers;
mod rivals;
mod stage;
mod trees;

pub(crate) use self::answers::*;
pub(crate) use self::rivals::*;
pub(crate) use self::trees::*;
use super::homes::{InMemory, Restarting};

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
            a_reply_to_an_item_answers_the_total_that_collected_it
            a_reply_finds_its_item_at_a_global_gate
            a_digest_can_be_answered_after_its_first_member_is_cancelled
            the_last_round_pairs_with_what_it_was_made_from
            a_root_collects_what_its_own_kind_has_made_in_order
            a_message_collects_nothing_of_an_earlier_one
            feedback_takes_turns_in_the_order_in_which_it_reaches_the_gate
            the_total_waits_at_a_gate_that_takes_only_publishes
            a_total_does_not_wait_for_the_answer_to_another_request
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

//! A board that is stored and read back, at any step, goes on exactly as one that is not.

use std::cell::RefCell;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::events::{Artifact, Driver, Facts};
use super::for_each_history;
use super::history::History;
use crate::board::stored::StoredBoard;
use crate::board::{Board, Effect, Start};

thread_local! {
    /// The artifacts of the history under test, by id. A snapshot has only their ids.
    static ARTIFACTS: RefCell<Vec<Artifact>> = const { RefCell::new(Vec::new()) };
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.id.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Facts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        usize::deserialize(deserializer).map(|id| ARTIFACTS.with_borrow(|artifacts| Self::clone(&artifacts[id])))
    }
}

fn store_and_read_back(board: &mut Board<Artifact>) {
    let bytes = rmp_serde::to_vec_named(&StoredBoard::from(&*board)).unwrap();
    let stored: StoredBoard<Artifact> = rmp_serde::from_slice(&bytes).unwrap();
    // A snapshot leaves out the stand-ins and who was spared for them, since a board on Temporal has none.
    let spared = std::mem::take(&mut board.parked.spared);
    *board = Board { stand_ins: std::mem::take(&mut board.stand_ins), ..stored.into_board(board.plan.clone()) };
    board.parked.spared = spared;
}

/// All of an effect but the key of its run, because a slot map that was read back fills its gaps in another order.
fn describe(effect: &Effect<Artifact>) -> String {
    let ids = |artifacts: &[Artifact]| Vec::from_iter(artifacts.iter().map(|artifact| artifact.id));
    match effect {
        Effect::Start(Start {
            key: _,
            agent,
            gate,
            inputs,
            lineage,
            tenant,
            forced_failure,
            is_reentry,
            is_claimed,
        }) => {
            format!("start {:?}", (agent, gate, ids(inputs), lineage, tenant, forced_failure, is_reentry, is_claimed))
        }
        Effect::Abort(_) => "abort".to_owned(),
        Effect::Expired { gate, artifact, reason, candidates } => {
            format!("expired {:?}", (gate, artifact.id, reason, ids(candidates)))
        }
        Effect::Lost(loss) => format!("{loss:?}"),
        Effect::Dropped(gate, artifact) => format!("dropped {:?}", (gate, artifact.id)),
        Effect::Settled(cascade) => format!("settled {cascade}"),
        Effect::StandInSettled(stand_in) => format!("stand-in settled {stand_in}"),
        Effect::Returned { .. } | Effect::Abandoned(_) => unreachable!("no agent here calls a workflow"),
        Effect::CancelEffects(cancel_effects) => {
            format!("fallout {:?}", (&cancel_effects.cause, &cancel_effects.cancelled, &cancel_effects.stopped))
        }
    }
}

#[test]
fn a_snapshot_before_every_step_changes_no_effect() {
    for_each_history(30, true, |History { workflow, limits, steps, artifacts, .. }| {
        ARTIFACTS.set(artifacts.clone());
        let mut original = Driver::new(workflow, *limits);
        let mut restored = Driver::new(workflow, *limits);
        let effects = |driver: &Driver<'_>| Vec::from_iter(driver.board.effects.iter().map(describe));
        for (nth, step) in steps.iter().enumerate() {
            store_and_read_back(&mut restored.board);
            original.feed(step.now, &step.event);
            restored.feed(step.now, &step.event);
            assert_eq!(effects(&restored), effects(&original), "effects of step {nth}");
            assert_eq!(restored.take_outcomes(), original.take_outcomes(), "outcomes of step {nth}");
            assert_eq!(restored.waiting(), step.waiting, "waiting after step {nth}");
            assert_eq!(restored.board.next_deadline(), original.board.next_deadline(), "deadline after step {nth}");
        }
    });
}

//! Random workflows run again. The oracle has only the names of artifacts, their parents, and a component that sees
//! which runs execute.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use flock::prelude::*;
use flock::store::{MemoryBackend, Query, RunRecord};
use flock::{AgentComponent, AnyArtifact, BoxError, CorrelationId, Error, FlockBuilder, Payloads, RunId};

use super::homes::Home;
use super::properties::{has_race, seeds};
use super::wiring::{ANSWER, EXTERNAL};
use super::world::{World, name_of};

#[derive(Clone, Default)]
struct Executed(Arc<Mutex<HashSet<RunId>>>);

impl AgentComponent for Executed {
    async fn pre_consume(&self, ctx: &Ctx, _: &mut Payloads) -> Result<(), BoxError> {
        self.0.lock().unwrap().insert(ctx.run_id());
        Ok(())
    }
}

#[derive(Default)]
struct Watched {
    store: MemoryBackend,
    executed: Executed,
}

impl Home for Watched {
    async fn open(&mut self, builder: FlockBuilder) -> Flock {
        builder.store(self.store.clone()).agent_component(self.executed.clone()).build().await.unwrap()
    }
}

/// A cascade that has come to rest.
struct Cascade {
    /// Oldest first, and without errors.
    artifacts: Vec<AnyArtifact>,
    runs: Vec<RunRecord>,
}

impl Cascade {
    async fn read(flock: &Flock, id: &CorrelationId) -> Self {
        let mut artifacts = flock.query(Query::new().correlation_id(id)).await.unwrap();
        artifacts.retain(|artifact| artifact.type_name() != "WorkflowError");
        Self { artifacts, runs: flock.status(id).await.unwrap().runs().to_vec() }
    }

    fn names(&self) -> BTreeSet<String> {
        self.artifacts.iter().map(name_of).collect()
    }

    /// The agent of a run, and the names of its inputs.
    fn describe(&self, run: &RunRecord) -> (String, BTreeSet<String>) {
        let inputs = self.artifacts.iter().filter(|artifact| run.inputs().contains(artifact.id()));
        (run.agent().to_owned(), inputs.map(name_of).collect())
    }
}

/// A run executes if and only if it is the agent's, follows from one that has executed, or has no like in `old`.
fn only_descendants_execute(old: &Cascade, new: &Cascade, agent: &str, executed: &HashSet<RunId>) -> usize {
    let succeeded: HashSet<_> =
        old.runs.iter().filter(|it| it.failure().is_none()).map(|it| old.describe(it)).collect();
    let mut made_anew = HashSet::new();
    for run in &new.runs {
        let must_execute = run.agent() == agent
            || run.inputs().iter().any(|input| made_anew.contains(input))
            || !succeeded.contains(&new.describe(run));
        assert_eq!(executed.contains(&run.id()), must_execute, "{:?}", new.describe(run));
        assert_eq!(run.reused_from().is_none(), must_execute);
        made_anew.extend(run.outputs().iter().filter(|_| must_execute));
    }
    new.runs.iter().filter(|run| !executed.contains(&run.id())).count()
}

/// An answer that came after work of an agent meets only what has been reused.
fn no_answer_meets_what_is_made_anew(old: &Cascade, new: &Cascade, executed: &HashSet<RunId>) {
    let positions: HashMap<_, _> = old.artifacts.iter().map(name_of).zip(0..).collect();
    let outputs = new.runs.iter().filter(|run| executed.contains(&run.id())).flat_map(RunRecord::outputs);
    let made_anew: HashSet<_> = outputs.collect();
    for run in &new.runs {
        let inputs = || new.artifacts.iter().filter(|artifact| run.inputs().contains(artifact.id()));
        for answer in inputs().filter(|input| input.type_name() == ANSWER && input.produced_by() == EXTERNAL) {
            let came_before = |input: &&AnyArtifact| {
                positions.get(&name_of(input)).is_some_and(|position| *position < positions[&name_of(answer)])
            };
            let stale = inputs().filter(came_before).find(|input| made_anew.contains(input.id()));
            assert!(stale.is_none(), "{} has met {stale:?}", name_of(answer));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rerun_gives_the_same_outputs_and_exactly_the_descendants_execute() {
    let (mut compared, mut reused, mut left_out) = (0, 0, 0);
    for seed in seeds(0..60) {
        println!("seed {seed}");
        let (world, mut home) = (World::new(seed), Watched::default());
        let (graphs, _) = world.play(&mut home, None).await;
        let flock = home.open(world.with_timing(1).builder()).await;
        let old = Cascade::read(&flock, &"x".into()).await;
        let Some(agent) = Rng::with_seed(seed).choice(&old.runs).map(RunRecord::agent) else { continue };
        let again = match flock.rerun("x").from(agent).await {
            Err(Error::NotRerunnable { .. }) if old.runs.iter().any(|run| run.correlation_ids().count() > 1) => {
                continue;
            }
            again => again.unwrap(),
        };
        _ = flock.drain().await;
        _ = flock.wait(&again).await;
        _ = flock.drain().await;

        let new = Cascade::read(&flock, &again).await;
        let executed = home.executed.0.lock().unwrap().clone();
        assert_eq!(Cascade::read(&flock, &"x".into()).await.runs.len(), old.runs.len());
        no_answer_meets_what_is_made_anew(&old, &new, &executed);
        let publishes = |cascade: &Cascade| cascade.artifacts.iter().filter(|it| it.produced_by() == EXTERNAL).count();
        let has_every_publish = publishes(&new) == publishes(&old);
        left_out += usize::from(!has_every_publish);
        if !has_race(&graphs[graphs.len() - 1]) {
            reused += only_descendants_execute(&old, &new, agent, &executed);
            assert!(!has_every_publish || new.names() == old.names(), "the outputs differ");
            compared += usize::from(has_every_publish);
        }
    }
    assert!(compared > 8 && reused > 300 && left_out > 8, "{compared}, {reused}, {left_out}");
}

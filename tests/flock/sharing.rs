//! Work that belongs to several cascades. Each scenario plays in memory, across restarts, and on Temporal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{Error, Event, FlockBuilder};
use tokio::sync::Semaphore;

use crate::scene::*;
use crate::temporal::Place;

enum Venue {
    Memory,
    Restarting(MemoryBackend),
    Temporal(Place),
}

/// Lets a test act while a run is under way.
struct Brake {
    entered: Semaphore,
    released: Semaphore,
    is_broken: AtomicBool,
}

impl Brake {
    async fn pass(&self) {
        self.entered.add_permits(1);
        drop(self.released.acquire().await);
    }
}

struct Stage {
    venue: Venue,
    agents: fn() -> FlockBuilder,
    brake: Arc<Brake>,
    scene: Scene,
}

impl Stage {
    async fn new(venue: Venue, agents: fn() -> FlockBuilder) -> Self {
        let brake = Arc::new(Brake { entered: Semaphore::new(0), released: Semaphore::new(0), is_broken: true.into() });
        let scene = Self::open(&venue, agents().state(brake.clone())).await;
        Self { venue, agents, brake, scene }
    }

    async fn open(venue: &Venue, builder: FlockBuilder) -> Scene {
        match venue {
            Venue::Memory => Scene::new(builder).await,
            Venue::Restarting(backend) => Scene::new(builder.store(backend.clone())).await,
            Venue::Temporal(place) => Scene::new(place.on(builder).await).await,
        }
    }

    fn flock(&self) -> &Flock {
        &self.scene.flock
    }

    /// Comes to rest, and goes on in a new flock where the store allows it.
    async fn rest(&mut self) {
        _ = self.flock().run_until_idle().await;
        if !matches!(self.venue, Venue::Memory) {
            self.scene = Self::open(&self.venue, (self.agents)().state(self.brake.clone())).await;
        }
    }

    async fn play(&mut self, script: &str) {
        self.scene.publish(script).await;
        self.rest().await;
    }

    async fn cancel(&mut self, cascade: &str) {
        self.flock().cancel(cascade).await.unwrap();
        self.rest().await;
    }

    /// Returns while the run that `script` starts is under way.
    async fn begin(&self, script: &str) {
        self.scene.publish(script).await;
        self.brake.entered.acquire().await.unwrap().forget();
    }

    /// The state of each cascade, and after a slash whose cancellation has stopped some of its work.
    async fn states(&self, cascades: &str) -> String {
        let mut states = Vec::new();
        for cascade in cascades.split(' ') {
            let status = self.flock().status(cascade).await.unwrap();
            let causes: String = status.stopped_by().iter().map(|cause| format!("/{cause}")).collect();
            states.push(format!("{:?}{causes}", status.state()));
        }
        states.join(" ")
    }

    async fn count<T: FlockType>(&self) -> usize {
        self.flock().get_by_type::<T>().await.unwrap().len()
    }
}

/// `a1@w1 a2@w2` and so on.
fn one_each(letter: char, count: usize) -> String {
    Vec::from_iter((1..=count).map(|nth| format!("{letter}{nth}@w{nth}"))).join(" ")
}

#[agent(consumes(A, B, join(by = k)), publishes(C))]
async fn pack(a: &A, _: &B, brake: State<Arc<Brake>>) -> C {
    brake.pass().await;
    C { k: a.k, v: 0 }
}

async fn either_cascade_stops_a_running_join(venue: Venue) {
    let mut stage = Stage::new(venue, || agents!(Ship(consumes(C), publishes(D))).agent(pack)).await;
    stage.begin("a1@order1:1 b1@payment1:1").await;
    stage.cancel("order1").await;
    stage.begin("a2@order2:2 b2@payment2:2").await;
    stage.cancel("payment2").await;
    assert_eq!(stage.states("order1 payment1").await, "Cancelled Cancelled/order1");
    assert_eq!(stage.states("order2 payment2").await, "Cancelled/payment2 Cancelled");
    assert_eq!(stage.count::<C>().await, 0);

    stage.brake.released.add_permits(1);
    stage.play("a3@order2:3").await;
    assert_eq!(stage.states("order2").await, "Waiting/payment2");
    stage.play("b3@payment1:3").await;
    assert_eq!(stage.count::<D>().await, 1);
    assert!(matches!(stage.flock().publish(b(0)).correlation_id("payment2").await, Err(Error::Cancelled(_))));
}

async fn what_waits_behind_a_global_gate_is_dropped_and_the_partners_own_work_goes_on(venue: Venue) {
    let agents =
        || agents!(Meet(consumes(A, B, scope = global), publishes(C)) Ship(consumes(C, D)) Own(consumes(A, D)));
    let mut stage = Stage::new(venue, agents).await;
    stage.play("a1@w1 b1@w2").await;
    assert_eq!(stage.states("w1 w2").await, "Waiting Waiting");
    stage.cancel("w2").await;
    assert_eq!(sentences(stage.flock().status("w1").await.unwrap().waiting()), ["own holds A and lacks D"]);
    stage.play("d1@w1").await;
    let status = stage.flock().status("w1").await.unwrap();
    assert_eq!(Vec::from_iter(status.runs().iter().map(|run| run.agent())), ["meet", "own"]);
    assert_eq!(status.stopped_by(), ["w2"]);
}

async fn plain_publishes_that_have_paired_fall_together(venue: Venue) {
    let mut stage = Stage::new(venue, || agents!(Meet(consumes(A, B), publishes(C)) Ship(consumes(C, D)))).await;
    stage.play("a1 b1").await;
    let published = stage.flock().query(Query::new().ids(["a1", "b1"])).await.unwrap();
    let [first, second] = [0, 1].map(|nth| published[nth].correlation_id().to_string());
    stage.cancel(&second).await;
    assert_eq!(stage.states(&first).await, format!("Cancelled/{second}"));
    assert!(stage.scene.idle().await.waiting().is_empty());
}

async fn any_of_many_partners_stops_what_they_made(venue: Venue) {
    let agents = || {
        agents! {
            Meet(consumes(A, B, B, B, B, B, B, B, B, B, B, scope = global), publishes(C))
            Ship(consumes(C, D))
        }
    };
    let mut stage = Stage::new(venue, agents).await;
    stage.play(&format!("a1@home {}", one_each('b', 10))).await;
    assert_eq!(stage.states("home w1 w10").await, "Waiting Waiting Waiting");
    stage.cancel("w7").await;
    assert_eq!(stage.states("home w1 w7 w10").await, "Cancelled/w7 Cancelled/w7 Cancelled Cancelled/w7");
    assert!(stage.scene.idle().await.waiting().is_empty());
}

async fn what_follows_a_batch_goes_on_until_its_last_member_is_cancelled(venue: Venue) {
    let agents = || {
        agents! {
            Bundle(consumes(A, batch(size = 3)), publishes(B))
            Again(consumes(B, batch(size = 2)), publishes(C))
            Ship(consumes(C, D))
        }
    };
    let mut stage = Stage::new(venue, agents).await;
    stage.play(&one_each('a', 6)).await;
    for (nth, cascade) in ["w1", "w2", "w3", "w5", "w6"].into_iter().enumerate() {
        stage.cancel(cascade).await;
        let status = stage.flock().status("w4").await.unwrap();
        assert_eq!(sentences(status.waiting()), ["ship holds C and lacks D"], "after {nth} others");
        assert_eq!((status.state(), status.stopped_by()), (CascadeState::Waiting, &[][..]));
    }
    stage.cancel("w4").await;
    assert!(stage.scene.idle().await.waiting().is_empty());
}

#[agent(consumes(A, B, join(by = k), batch(size = 2)), publishes(C))]
async fn pack_two(_: Vec<A>, _: Vec<B>, brake: State<Arc<Brake>>) -> C {
    brake.pass().await;
    C { k: 0, v: 0 }
}

async fn a_joined_member_of_a_batch_goes_with_either_cascade(venue: Venue) {
    let mut stage = Stage::new(venue, || agents!(Ship(consumes(C, D))).agent(pack_two)).await;
    stage.begin("a1@o1:1 b1@p1:1 a2@o2:2 b2@p2:2").await;
    stage.flock().cancel("p1").await.unwrap();
    stage.cancel("o2").await;
    assert_eq!(stage.states("o1 p2").await, "Cancelled/p1 Cancelled/o2");
    assert_eq!(stage.count::<C>().await, 0);

    stage.brake.released.add_permits(1);
    stage.play("a3@o3:3 b3@p3:3 a4@o4:4 b4@p4:4").await;
    stage.cancel("p3").await;
    assert_eq!(stage.states("o3 o4 p4").await, "Waiting/p3 Waiting Waiting");
    stage.cancel("o4").await;
    assert_eq!(stage.states("o3 p4").await, "Cancelled/p3 Cancelled/o4");
}

#[agent(consumes(A, batch(size = 3)), publishes(B, fan_out = each))]
async fn answer(all: Vec<A>, brake: State<Arc<Brake>>) -> Vec<B> {
    brake.pass().await;
    all.iter().map(|a| B { k: a.k, v: 0 }).collect()
}

async fn the_answer_for_a_cancelled_member_does_not_land(venue: Venue) {
    let mut stage = Stage::new(venue, || agents!(Deliver(consumes(B), publishes(C))).agent(answer)).await;
    stage.begin("a1@w1:1 a2@w2:2 a3@w3:3").await;
    stage.flock().cancel("w1").await.unwrap();
    stage.flock().cancel("w3").await.unwrap();
    stage.brake.released.add_permits(1);
    stage.rest().await;
    let made = stage.flock().query(Query::new().of::<B>().of::<C>()).await.unwrap();
    assert_eq!(Vec::from_iter(made.iter().map(|it| it.correlation_id().to_string())), ["w2", "w2"]);
    assert_eq!(stage.flock().status("w2").await.unwrap().runs()[0].outputs(), [made[0].id().clone()]);
    assert_eq!(stage.states("w1 w2").await, "Cancelled Completed");
}

#[agent(consumes(B), publishes(C))]
async fn save(b: &B, brake: State<Arc<Brake>>) -> Result<C, &'static str> {
    brake.pass().await;
    if brake.is_broken.load(Ordering::SeqCst) { Err("the disk is full") } else { Ok(C { k: b.k, v: 0 }) }
}

fn bundled() -> FlockBuilder {
    agents!(Bundle(consumes(A, batch(size = 10)), publishes(B, fan_out = 2))).agent(save)
}

async fn every_member_of_a_batch_sees_what_follows_it(venue: Venue) {
    let mut stage = Stage::new(venue, bundled).await;
    let members = BTreeSet::from_iter((1..=10).map(|nth| format!("w{nth}")));
    stage.begin(&one_each('a', 10)).await;
    stage.brake.entered.acquire().await.unwrap().forget();
    for member in ["w1", "w10"] {
        let status = stage.flock().status(member).await.unwrap();
        assert_eq!((status.state(), status.active_runs()), (CascadeState::Active, 2), "{member}");
    }
    let release = async { stage.brake.released.add_permits(2) };
    let (waited, ()) = tokio::join!(stage.flock().wait("w7"), release);
    assert_eq!(waited.unwrap_err().report().failures().len(), 2);

    stage.rest().await;
    let status = stage.flock().status("w5").await.unwrap();
    assert_eq!((status.state(), status.runs().len()), (CascadeState::Failed, 3));
    for run in status.runs() {
        let cascades = sentences(&Vec::from_iter(run.correlation_ids()));
        assert_eq!((cascades.len(), &*cascades[0]), (10, "w1"));
        assert_eq!(BTreeSet::from_iter(cascades), members);
    }
    for output in stage.flock().get_by_type::<B>().await.unwrap() {
        assert_eq!(sentences(output.parents()), Vec::from_iter((1..=10).map(|nth| format!("a{nth}"))));
    }

    stage.brake.is_broken.store(false, Ordering::SeqCst);
    for failure in status.failures() {
        stage.flock().retry(failure).await.unwrap();
    }
    stage.flock().wait("w9").await.unwrap();
    assert_eq!(stage.states("w1 w9").await, "Completed Completed");
}

async fn events_name_every_member_and_nothing_else(venue: Venue) {
    let stage =
        Stage::new(venue, || agents!(Bundle(consumes(A, batch(size = 3)), publishes(B)) Ship(consumes(B, C)))).await;
    let mut events = stage.flock().events();
    stage.scene.publish(&one_each('a', 3)).await;
    stage.scene.idle().await;
    for cascade in ["w1", "w2", "w3"] {
        stage.flock().cancel(cascade).await.unwrap();
    }
    stage.scene.idle().await;
    stage.flock().shutdown().await.unwrap();
    let mut cancelled = Vec::new();
    let mut settled = BTreeSet::new();
    while let Some(event) = events.next().await {
        match event {
            Event::Cancelled(id) => cancelled.push(id.to_string()),
            Event::Settled(id) => _ = settled.insert(id.to_string()),
            _ => {}
        }
    }
    assert_eq!(cancelled, ["w1", "w2", "w3"]);
    assert!(settled.iter().all(|id| cancelled.contains(id)), "{settled:?}");
    // On Temporal, events come late and may end before these.
    assert!(settled.len() == 3 || matches!(stage.venue, Venue::Temporal(_)), "{settled:?}");
}

async fn a_new_round_takes_the_place_of_the_last_partner(venue: Venue) {
    let agents = || agents!(Add(consumes(A, B, scope = global), publishes(A), prevent_self_trigger = false));
    let mut stage = Stage::new(venue, agents).await;
    for word in ["a1@total", "b1@w1", "b2@w2"] {
        stage.play(word).await;
    }
    assert_eq!(stage.states("total w1 w2").await, "Waiting Completed Waiting");
    stage.cancel("w1").await;
    stage.play("b3@w3").await;
    assert_eq!(stage.count::<A>().await, 4);
    stage.cancel("w3").await;
    assert_eq!(stage.states("total w2").await, "Cancelled/w3 Completed");
}

async fn a_batch_in_a_loop_keeps_the_members_of_every_round(venue: Venue) {
    let agents = || agents!(Fold(consumes(A, batch(size = 2)), publishes(A), prevent_self_trigger = false));
    let mut stage = Stage::new(venue, agents).await;
    for word in one_each('a', 4).split(' ') {
        stage.play(word).await;
    }
    for cascade in ["w1", "w3", "w4"] {
        stage.cancel(cascade).await;
    }
    let status = stage.flock().status("w2").await.unwrap();
    assert_eq!((status.state(), status.runs().len()), (CascadeState::Waiting, 3));
    stage.cancel("w2").await;
    assert!(stage.scene.idle().await.waiting().is_empty());
}

async fn prune_keeps_the_members_of_a_batch_while_its_output_waits(venue: Venue) {
    let agents = || agents!(Bundle(consumes(A, batch(size = 3)), publishes(B)) Ship(consumes(B, C)));
    let mut stage = Stage::new(venue, agents).await;
    let tomorrow = std::time::SystemTime::now() + std::time::Duration::from_secs(86_400);
    stage.play(&one_each('a', 3)).await;
    assert_eq!(stage.flock().prune(tomorrow).await.unwrap(), 0);
    stage.play("c1@w1").await;
    assert_eq!(stage.flock().prune(tomorrow).await.unwrap(), 3);

    stage.play("d1@w2").await;
    assert!(stage.flock().status("w2").await.unwrap().runs().is_empty());
}

macro_rules! everywhere {
    ($($scenario:ident)*) => {
        mod in_memory {
            $(#[tokio::test(start_paused = true)]
            async fn $scenario() {
                super::$scenario(super::Venue::Memory).await;
            })*
        }

        mod across_restarts {
            $(#[tokio::test(start_paused = true)]
            async fn $scenario() {
                super::$scenario(super::Venue::Restarting(Default::default())).await;
            })*
        }

        mod on_temporal {
            $(#[tokio::test]
            #[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
            async fn $scenario() {
                super::$scenario(super::Venue::Temporal(super::Place::new().await)).await;
            })*
        }
    };
}

everywhere! {
    either_cascade_stops_a_running_join
    what_waits_behind_a_global_gate_is_dropped_and_the_partners_own_work_goes_on
    plain_publishes_that_have_paired_fall_together
    any_of_many_partners_stops_what_they_made
    what_follows_a_batch_goes_on_until_its_last_member_is_cancelled
    a_joined_member_of_a_batch_goes_with_either_cascade
    the_answer_for_a_cancelled_member_does_not_land
    every_member_of_a_batch_sees_what_follows_it
    events_name_every_member_and_nothing_else
    a_new_round_takes_the_place_of_the_last_partner
    a_batch_in_a_loop_keeps_the_members_of_every_round
    prune_keeps_the_members_of_a_batch_while_its_output_waits
}

#[agent(consumes(A, batch(size = 2)), publishes(B))]
async fn bundle(_: Vec<A>) -> B {
    b(0)
}

#[tokio::test(start_paused = true)]
async fn retention_keeps_what_failed_behind_a_batch_for_a_member_that_still_waits() {
    let agents = || agents!(Hold(consumes(D, D))).agent(save).agent(bundle).retention(flock::Retention::at_most(20));
    let stage = Stage::new(Venue::Memory, agents).await;
    stage.brake.released.add_permits(1);
    stage.scene.publish("d1@kept a1@first a2@kept").await;
    for _ in 0..100 {
        _ = stage.flock().run_until_idle().await;
        stage.flock().publish_many([a(0), a(0)]).await.unwrap();
    }
    assert_eq!(stage.states("kept").await, "Failed");
    assert!(stage.count::<A>().await < 30);
}

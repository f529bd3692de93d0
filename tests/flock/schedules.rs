//! Agents that fire by the clock.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::{FlockBuilder, Trigger};

use crate::scene::*;

type Firings = Arc<Mutex<Vec<Trigger>>>;

/// Each run takes `run_ms`.
async fn noting(builder: FlockBuilder, firings: &Firings, run_ms: u64) -> Flock {
    let firings = firings.clone();
    let engine = move |request: EngineRequest| {
        firings.lock().unwrap().extend(request.ctx().trigger());
        async move {
            sleep_ms(run_ms).await;
            flock::Result::<_>::Ok(EngineReply::new())
        }
    };
    builder.engine(engine).build().await.unwrap()
}

/// The second at which each firing was due, counted from the first. Their iterations must count up from 0.
fn seconds(firings: &Firings) -> Vec<u64> {
    let firings = firings.lock().unwrap();
    assert!(firings.iter().map(Trigger::iteration).eq(0..firings.len() as u64), "{firings:?}");
    firings.iter().map(|it| it.fire_time().duration_since(firings[0].fire_time()).unwrap().as_secs()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_interval_keeps_its_delay_its_limit_and_its_policy_on_overlap() {
    for (builder, expected) in [
        (agents! { Timer(schedule(every = "10s", overlap = allow)) }, vec![0, 10, 20, 30, 40]),
        (agents! { Timer(schedule(every = "10s")) }, vec![0, 20, 40]),
        (agents! { Timer(schedule(every = "20s", after = "1s")) }, vec![0, 20, 40]),
        (agents! { Timer(schedule(every = "1s", max_repeats = 2)) }, vec![0, 16]),
        (agents! { Timer(schedule(at = "2020-01-01T00:00:00+01:00")) }, vec![0]),
        (agents! { Timer(schedule(at = "2020-01-01T00:00:00Z", missed = skip)) }, vec![]),
    ] {
        let firings = Firings::default();
        let _flock = noting(builder, &firings, 15_500).await;
        sleep_ms(55_000).await;
        assert_eq!(seconds(&firings), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_goes_on_counting_and_treats_missed_firings_as_told() {
    let builders: [(fn() -> FlockBuilder, _); 3] = [
        (|| agents! { Timer(schedule(every = "10s")) }, vec![0, 30, 40]),
        (|| agents! { Timer(schedule(every = "10s", missed = skip)) }, vec![0, 40]),
        (|| agents! { Timer(schedule(every = "10s", missed = all)) }, vec![0, 10, 20, 30, 40]),
    ];
    for (builder, expected) in builders {
        let (firings, backend) = (Firings::default(), MemoryBackend::new());
        for (up, down) in [(6, 0), (6, 33), (10, 0)] {
            let flock = noting(builder().store(backend.clone()), &firings, 0).await;
            sleep_ms(up * 1000).await;
            drop(flock);
            sleep_ms(down * 1000).await;
        }
        assert_eq!(seconds(&firings), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_of_day_is_in_its_zone_and_each_firing_is_a_cascade_that_sees_the_board() {
    #[agent(schedule(at = "17:00", timezone = "Asia/Kolkata"), publishes(B))]
    struct Evening;

    async fn reports(request: EngineRequest) -> flock::Result<EngineReply> {
        let due = request.ctx().trigger().unwrap().fire_time().duration_since(SystemTime::UNIX_EPOCH).unwrap();
        let seen = request.context().await?.iter().filter(|it| it.type_name() == "A").count();
        Ok(EngineReply::new().with(B { k: seen as u32, v: (due.as_secs() % 86_400) as u32 }))
    }

    let flock = Flock::builder().agent(Evening).engine(reports).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    tokio::time::sleep(Duration::from_secs(2 * 86_400)).await;
    flock.shutdown().await.unwrap();
    let [first, second] = flock.get_by_type::<B>().await.unwrap().try_into().unwrap();
    assert_eq!((&*first, &*second), (&B { k: 1, v: 11 * 3600 + 1800 }, &*first));
    assert_ne!(first.correlation_id(), second.correlation_id());
    sleep_ms(1).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn what_comes_of_a_scheduled_run_pairs_at_a_gate() {
    #[agent(schedule(every = "10s", max_repeats = 2), publishes(A))]
    async fn timer() -> A {
        a(0)
    }

    let scene = Scene::new(agents!(X(consumes(A), publishes(B)) Y(consumes(A, B))).agent(timer)).await;
    sleep_ms(30_000).await;
    assert_eq!(scene.fired("y").await.len(), 2);
}

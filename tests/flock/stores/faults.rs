//! A store that is slow, that fails, and that loses its answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use flock::prelude::*;
use flock::store::{Backend, Batch, Filter, MemoryBackend, Row, Table, Work};
use flock::{BoxError, Error};

use crate::scene::*;

#[derive(Default)]
pub(crate) struct Faults {
    is_down: AtomicBool,
    goes_down_after_writing: AtomicBool,
    writes: AtomicUsize,
    /// If set, a read holds this for a while, and a write needs it too.
    connection: Option<tokio::sync::Mutex<()>>,
    /// After this many writes, the next never ends.
    hangs_after: Option<usize>,
    pub(crate) hangs: tokio::sync::Notify,
}

impl Faults {
    pub(crate) fn hanging_after(writes: usize) -> Arc<Self> {
        Arc::new(Self { hangs_after: Some(writes), ..Self::default() })
    }
}

pub(crate) struct Faulty(pub(crate) MemoryBackend, pub(crate) Arc<Faults>);

impl Faulty {
    async fn connect(&self) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        Some(self.1.connection.as_ref()?.lock().await)
    }

    fn check(&self) -> Result<(), BoxError> {
        if self.1.is_down.load(Ordering::Relaxed) { Err("the disk is full".into()) } else { Ok(()) }
    }
}

impl Backend for Faulty {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        self.0.lead().await
    }

    fn resign(&self) {}

    async fn write(&self, batch: Batch) -> Result<(), BoxError> {
        let _connection = self.connect().await;
        sleep_ms(10).await;
        self.check()?;
        if self.1.hangs_after == Some(self.1.writes.fetch_add(1, Ordering::Relaxed)) {
            self.1.hangs.notify_one();
            return std::future::pending().await;
        }
        self.0.write(batch).await?;
        self.1.is_down.fetch_or(self.1.goes_down_after_writing.swap(false, Ordering::Relaxed), Ordering::Relaxed);
        self.check()
    }

    async fn last_batch(&self) -> Result<i64, BoxError> {
        self.check()?;
        self.0.last_batch().await
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        if let Some(_connection) = self.connect().await {
            sleep_ms(1).await;
        }
        self.0.select(table, filter).await
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        self.0.work().await
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        self.0.remove(cascades).await
    }
}

#[agent(consumes(A), publishes(B))]
async fn copy(input: &A) -> B {
    sleep_ms(input.v.into()).await;
    b(input.v)
}

async fn on(rows: &MemoryBackend) -> (Flock, Arc<Faults>) {
    let faults = Arc::new(Faults::default());
    (Flock::builder().agent(copy).store(Faulty(rows.clone(), faults.clone())).build().await.unwrap(), faults)
}

async fn copies(flock: &Flock) -> usize {
    flock.run_until_idle().await.unwrap();
    flock.get_by_type::<B>().await.unwrap().len()
}

#[tokio::test(start_paused = true)]
async fn commits_are_grouped() {
    let (flock, faults) = on(&MemoryBackend::new()).await;
    flock.publish_many((0..200).map(|_| a(0))).await.unwrap();
    assert_eq!(copies(&flock).await, 200);
    assert!(faults.writes.load(Ordering::Relaxed) <= 3);
}

#[tokio::test(start_paused = true)]
async fn a_crash_right_after_a_cancellation_still_stops_the_join_and_tells_the_partner() {
    #[agent(consumes(A, B, join(by = k)))]
    async fn pack(_: &A, _: &B) {
        std::future::pending().await
    }
    let rows = MemoryBackend::new();
    let faults = Arc::new(Faults::default());
    let scene = Scene::new(Flock::builder().agent(pack).store(Faulty(rows.clone(), faults.clone()))).await;
    scene.publish("a1@order b1@payment").await;
    // A write takes 10 ms, so this has the cancellation on record and nothing that follows from it.
    tokio::time::timeout(std::time::Duration::from_millis(15), scene.flock.cancel("order")).await.unwrap_err();
    drop(scene);
    assert_eq!(faults.writes.load(Ordering::Relaxed), 3);

    let flock = Flock::builder().agent(pack).store(Faulty(rows, faults)).build().await.unwrap();
    let status = flock.status("payment").await.unwrap();
    assert_eq!((status.state(), status.stopped_by()), (CascadeState::Cancelled, &["order".into()][..]));
}

#[tokio::test(start_paused = true)]
async fn while_the_store_fails_publishes_are_refused_and_finished_work_lands_once() {
    for loses_only_the_answer in [false, true] {
        let (flock, faults) = on(&MemoryBackend::new()).await;
        flock.publish(a(100)).await.unwrap();
        if loses_only_the_answer { &faults.goes_down_after_writing } else { &faults.is_down }
            .store(true, Ordering::Relaxed);
        sleep_ms(1000).await;
        let refused = flock.publish(a(0)).await.unwrap_err();
        assert!(matches!(refused, Error::Store(_)) && refused.to_string().contains("the disk is full"), "{refused}");
        faults.is_down.store(false, Ordering::Relaxed);
        assert_eq!(copies(&flock).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_publish_that_landed_without_its_answer_or_its_caller_still_runs() {
    let (flock, faults) = on(&MemoryBackend::new()).await;
    faults.goes_down_after_writing.store(true, Ordering::Relaxed);
    flock.publish(a(0)).await.unwrap_err();
    faults.is_down.store(false, Ordering::Relaxed);
    tokio::time::timeout(std::time::Duration::from_millis(5), flock.publish(a(0))).await.unwrap_err();
    assert_eq!(copies(&flock).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_flock_halts_if_its_store_stays_down_or_is_taken_over_and_the_next_one_resumes() {
    let rows = MemoryBackend::new();
    let (first, faults) = on(&rows).await;
    first.publish(a(100)).await.unwrap();
    faults.is_down.store(true, Ordering::Relaxed);
    let halted = "the flock has halted, because the store failed: the disk is full";
    assert_eq!(first.run_until_idle().await.unwrap_err().to_string(), halted);
    assert_eq!(first.publish(a(0)).await.unwrap_err().to_string(), halted);

    let ((second, _), (third, _)) = (on(&rows).await, on(&rows).await);
    assert!(second.run_until_idle().await.unwrap_err().report().halted().unwrap().contains("taken over"));
    assert_eq!(copies(&third).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_ends_while_its_cancellation_commits_lands_nothing() {
    let (flock, _) = on(&MemoryBackend::new()).await;
    flock.publish(a(5)).correlation_id("w").await.unwrap();
    flock.cancel("w").await.unwrap();
    assert_eq!(copies(&flock).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_landed_without_its_answer_or_its_caller_is_not_made_twice() {
    #[agent(consumes(A), publishes(B))]
    async fn fails_once(_: &A, calls: State<AtomicUsize>) -> Result<B, &'static str> {
        let is_first = calls.fetch_add(1, Ordering::Relaxed) == 0;
        sleep_ms(60_000).await;
        if is_first { Err("not yet") } else { Ok(b(0)) }
    }
    for loses_the_answer in [false, true] {
        let faults = Arc::new(Faults::default());
        let store = Faulty(MemoryBackend::new(), faults.clone());
        let flock = Flock::builder().agent(fails_once).state(AtomicUsize::new(0)).store(store).build().await.unwrap();
        flock.publish(a(0)).await.unwrap();
        let failure = flock.run_until_idle().await.unwrap_err().report().failures()[0].clone();

        if loses_the_answer {
            faults.goes_down_after_writing.store(true, Ordering::Relaxed);
            assert!(matches!(flock.retry(&failure).await, Err(Error::Store(_))));
            faults.is_down.store(false, Ordering::Relaxed);
        } else {
            tokio::time::timeout(std::time::Duration::from_millis(5), flock.retry(&failure)).await.unwrap_err();
        }
        let second = flock.retry(&failure).await;
        assert!(matches!(second, Err(Error::NotRetryable { .. })), "{second:?}");
        assert_eq!(copies(&flock).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn health_follows_the_store_without_any_publish_and_costs_few_writes() {
    let (flock, faults) = on(&MemoryBackend::new()).await;
    let router = flock::server::Server::new(flock.clone()).router();
    let health = async || {
        let request = axum::http::Request::get("/health").body(String::new()).unwrap();
        tower::ServiceExt::oneshot(router.clone(), request).await.unwrap().status()
    };
    for _ in 0..100 {
        assert_eq!(health().await, 200);
    }
    assert_eq!(faults.writes.load(Ordering::Relaxed), 1);

    faults.is_down.store(true, Ordering::Relaxed);
    sleep_ms(1000).await;
    assert_eq!(health().await, 503);
    assert!(flock.check_health().await.unwrap_err().to_string().contains("the disk is full"));
    faults.is_down.store(false, Ordering::Relaxed);
    assert_eq!(health().await, 200);

    faults.is_down.store(true, Ordering::Relaxed);
    flock.publish(a(0)).await.unwrap_err();
    assert_eq!(health().await, 503, "a failed commit counts at once");
}

#[tokio::test(start_paused = true)]
async fn a_suspect_of_a_crash_can_read_a_store_that_has_one_connection() {
    #[agent(consumes(A), publishes(B))]
    async fn recall(_: &A, ctx: Ctx) -> flock::Result<B> {
        sleep_ms(1000).await;
        Ok(b(ctx.get("v").await?.unwrap_or(7)))
    }
    let rows = MemoryBackend::new();
    let restart = async || {
        let faults = Arc::new(Faults { connection: Some(Default::default()), ..Faults::default() });
        Flock::builder().agent(recall).store(Faulty(rows.clone(), faults)).build().await.unwrap()
    };
    restart().await.publish(a(0)).await.unwrap();
    let killed = restart().await;
    sleep_ms(100).await;
    drop(killed);
    let flock = restart().await;
    assert_eq!(tokio::time::timeout(std::time::Duration::from_secs(60), copies(&flock)).await, Ok(1));
}

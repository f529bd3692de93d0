//! What is sent when. The receiver is in this process, so that the clock can be paused.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use flock_core::store::{Backend, MemoryBackend};
use flock_core::unstable::outbox::{Message, Receiver, SendError, Subscription};
use flock_core::{Flock, FlockBuilder, FlockComponent, Retention, Visibility, agent, flock_type};
use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
/// The receiver always fails on this note.
const INDIGESTIBLE: u32 = 666;

#[flock_type]
struct Note(u32);

#[derive(Default)]
struct Inbox {
    is_down: AtomicBool,
    attempts: Mutex<usize>,
    /// The cascade, sequence number and value of each note that it has taken.
    taken: Mutex<Vec<(String, u64, u32)>>,
}

impl Inbox {
    fn taken(&self) -> Vec<(u64, u32)> {
        self.taken.lock().unwrap().iter().map(|(_, sequence, note)| (*sequence, *note)).collect()
    }
}

impl Receiver for Inbox {
    fn send<'a>(&'a self, message: Message<'a>) -> BoxFuture<'a, Result<(), SendError>> {
        Box::pin(async move {
            *self.attempts.lock().unwrap() += 1;
            let note = message.artifact.to_json().unwrap().as_u64().unwrap() as u32;
            if self.is_down.load(Relaxed) || note == INDIGESTIBLE {
                return Err(SendError::Temporary("503".to_owned()));
            }
            self.taken.lock().unwrap().push((message.correlation_id, message.sequence, note));
            // A flock that dies now has not heard the answer.
            sleep(Duration::from_millis(20)).await;
            Ok(())
        })
    }
}

/// For an anonymous receiver, or with labels for one that has them.
struct Hook(Arc<Inbox>, &'static [&'static str]);

impl FlockComponent for Hook {
    fn subscription(&self) -> Option<Subscription> {
        let labels: Vec<_> = self.1.iter().map(|label| label.to_string()).collect();
        Some(Subscription::new("hook".to_owned(), Vec::new(), self.0.clone()).restricted("", &labels, None))
    }
}

fn hooked(inbox: &Arc<Inbox>) -> FlockBuilder {
    Flock::builder().component(Hook(inbox.clone(), &[]))
}

fn down() -> Arc<Inbox> {
    Arc::new(Inbox { is_down: true.into(), ..Inbox::default() })
}

/// The same flock in memory and on a durable store.
fn on_both_stores() -> [(FlockBuilder, Arc<Inbox>); 2] {
    let [first, second] = [Arc::default(), Arc::default()];
    [(hooked(&first), first), (hooked(&second).store(MemoryBackend::new()), second)]
}

#[tokio::test(start_paused = true)]
async fn an_idle_flock_has_delivered_everything_also_after_a_short_outage() {
    for (builder, inbox) in on_both_stores() {
        let flock = builder.build().await.unwrap();
        inbox.is_down.store(true, Relaxed);
        flock.publish_many((0..50).map(Note)).await.unwrap();
        let comes_back = async {
            sleep(3 * SECOND).await;
            inbox.is_down.store(false, Relaxed);
        };
        let (report, ()) = tokio::join!(flock.run_until_idle(), comes_back);
        assert_eq!((report.unwrap().undelivered(), inbox.taken().len()), (0, 50));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_receiver_holds_up_no_publish_is_not_flooded_and_gets_all_when_it_is_back() {
    let inbox = down();
    let flock = hooked(&inbox).max_pending(10).build().await.unwrap();
    let start = Instant::now();
    flock.publish_many((1000..4000).map(Note)).await.unwrap();
    assert_eq!(start.elapsed(), Duration::ZERO);
    assert_eq!(flock.run_until_idle().await.unwrap().to_string(), "3000 webhooks are undelivered");
    assert!(start.elapsed() < 6 * SECOND, "{:?}", start.elapsed());

    sleep(60 * SECOND).await;
    assert!(*inbox.attempts.lock().unwrap() < 66 * 40);
    inbox.is_down.store(false, Relaxed);
    sleep(120 * SECOND).await;
    assert_eq!((inbox.taken().len(), flock.shutdown().await.unwrap().undelivered()), (3000, 0));
}

#[tokio::test(start_paused = true)]
async fn an_artifact_that_keeps_failing_holds_up_only_its_own_cascade() {
    for (builder, inbox) in on_both_stores() {
        let flock = builder.build().await.unwrap();
        flock.publish_many([Note(1), Note(INDIGESTIBLE), Note(2)]).correlation_id("stuck").await.unwrap();
        flock.publish_many((0..20).map(|_| Note(INDIGESTIBLE))).await.unwrap();
        sleep(HOUR).await;

        let start = Instant::now();
        flock.publish_many([Note(3), Note(4)]).correlation_id("free").await.unwrap();
        assert_eq!(flock.run_until_idle().await.unwrap().undelivered(), 22);
        assert!(start.elapsed() < SECOND);
        assert_eq!(inbox.taken(), [(1, 1), (1, 3), (2, 4)]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_embargoed_artifact_is_sent_when_it_is_released_and_holds_up_nothing() {
    for (builder, inbox) in on_both_stores() {
        let flock = builder.build().await.unwrap();
        for (note, then) in [(1, Visibility::Public), (2, Visibility::labelled(["staff"]))] {
            flock.publish(Note(note)).correlation_id("c").visibility(Visibility::after(HOUR, then)).await.unwrap();
        }
        flock.publish(Note(3)).correlation_id("c").await.unwrap();
        sleep(HOUR - SECOND).await;
        assert_eq!((flock.run_until_idle().await.unwrap().undelivered(), inbox.taken()), (1, vec![(1, 3)]));
        sleep(SECOND).await;
        flock.shutdown().await.unwrap();
        assert_eq!(inbox.taken(), [(1, 3), (2, 1)]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_undelivered_outlasts_retention_and_prune() {
    let far_future = SystemTime::now() + 1000 * HOUR;
    for (builder, inbox) in on_both_stores() {
        inbox.is_down.store(true, Relaxed);
        let flock = builder.retention(Retention::at_most(2)).build().await.unwrap();
        flock.publish_many((0..10).map(Note)).await.unwrap();
        flock.run_until_idle().await.unwrap();
        flock.prune(far_future).await.unwrap();
        inbox.is_down.store(false, Relaxed);
        sleep(HOUR).await;
        assert_eq!(inbox.taken().len(), 10);
    }
}

#[tokio::test(start_paused = true)]
async fn the_sequence_of_a_cascade_in_memory_outlasts_thousands_of_others() {
    let inbox = Arc::default();
    let flock = hooked(&inbox).build().await.unwrap();
    flock.publish(Note(1)).correlation_id("old").await.unwrap();
    flock.publish_many((1000..4000).map(Note)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.publish(Note(2)).correlation_id("old").await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(inbox.taken().last(), Some(&(2, 2)));
}

#[tokio::test(start_paused = true)]
async fn an_embargoed_artifact_goes_on_with_the_sequence_of_a_cascade_that_retention_has_dropped() {
    let inbox = Arc::default();
    let flock = hooked(&inbox).retention(Retention::at_most(10)).build().await.unwrap();
    flock.publish(Note(1)).correlation_id("old").await.unwrap();
    flock.publish(Note(2)).correlation_id("old").visibility(Visibility::after(HOUR, Visibility::Public)).await.unwrap();
    flock.publish_many((1000..4000).map(Note)).await.unwrap();
    sleep(2 * HOUR).await;
    assert_eq!(inbox.taken().last(), Some(&(2, 2)));
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_has_lost_a_right_does_not_get_what_was_stored_for_it() {
    let (rows, inbox) = (MemoryBackend::new(), down());
    let trusted =
        Flock::builder().component(Hook(inbox.clone(), &["staff"])).store(rows.clone()).build().await.unwrap();
    trusted.publish(Note(1)).correlation_id("c").visibility(Visibility::labelled(["staff"])).await.unwrap();
    trusted.publish(Note(2)).correlation_id("c").await.unwrap();
    assert_eq!(trusted.shutdown().await.unwrap().undelivered(), 2);

    inbox.is_down.store(false, Relaxed);
    hooked(&inbox).store(rows).build().await.unwrap().shutdown().await.unwrap();
    assert_eq!(inbox.taken(), [(1, 2)]);
}

#[tokio::test(start_paused = true)]
async fn through_crashes_and_outages_each_artifact_keeps_one_number_and_they_count_up() {
    #[agent(consumes(Note, where = |note| note.0 < 100), publishes(Note), prevent_self_trigger = false)]
    async fn echo(note: &Note) -> Note {
        Note(note.0 + 100)
    }
    for seed in 0..30 {
        let (mut random, rows, inbox) = (fastrand::Rng::with_seed(seed), MemoryBackend::new(), Arc::default());
        let restart = async || hooked(&inbox).agent(echo).store(rows.clone()).build().await.unwrap();
        let mut flock = restart().await;
        for note in 0..40 {
            let embargo = Visibility::after(Duration::from_millis(random.u64(..200)), Visibility::Public);
            let visibility = if random.u8(..4) == 0 { embargo } else { Visibility::Public };
            flock.publish(Note(note)).correlation_id(random.u8(..3).to_string()).visibility(visibility).await.unwrap();
            inbox.is_down.store(random.u8(..5) == 0, Relaxed);
            sleep(Duration::from_millis(random.u64(..50))).await;
            if random.u8(..3) == 0 {
                drop(flock);
                flock = restart().await;
            }
        }
        inbox.is_down.store(false, Relaxed);
        sleep(HOUR).await;

        let mut by_cascade = HashMap::<_, Vec<(u64, u32)>>::new();
        for (cascade, sequence, note) in inbox.taken.lock().unwrap().drain(..) {
            by_cascade.entry(cascade).or_default().push((sequence, note));
        }
        let mut notes = Vec::new();
        for mut taken in by_cascade.into_values() {
            taken.dedup();
            assert!(taken.iter().map(|(sequence, _)| *sequence).eq(1..=taken.len() as u64), "seed {seed}: {taken:?}");
            notes.extend(taken.iter().map(|(_, note)| *note));
        }
        notes.sort_unstable();
        assert!(notes.into_iter().eq((0..40).chain(100..140)), "seed {seed}");
        assert_eq!(rows.work().await.unwrap(), []);
    }
}

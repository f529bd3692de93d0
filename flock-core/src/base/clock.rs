//! Wall-clock time, which a test with a paused tokio clock can move.

use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// The wall clock is read this often at most, since a quick run would notice the cost.
const READ_INTERVAL_MICROS: u64 = 10_000;
/// A smaller difference from the wall clock is left alone, so that time does not jitter.
pub(crate) const SMALLEST_JUMP_MICROS: u64 = 50_000;
/// A sleep does not notice a jump, so a long one is made of such pieces.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Microseconds since the Unix epoch. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) struct Time(u64);

impl Time {
    /// The end of the year 9999, the last moment that RFC 3339 can write.
    const MAX: Self = Self(253_402_300_799_000_000);

    pub(crate) fn after(self, delay: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(delay.as_micros()).unwrap_or(u64::MAX))).min(Self::MAX)
    }

    pub(crate) fn before(self, age: Duration) -> Self {
        Self(self.0.saturating_sub(u64::try_from(age.as_micros()).unwrap_or(u64::MAX)))
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }

    pub(crate) fn from_unix_micros(micros: i64) -> Self {
        Self(u64::try_from(micros).unwrap_or_default()).min(Self::MAX)
    }

    pub(crate) fn unix_micros(self) -> i64 {
        self.min(Self::MAX).0 as i64
    }

    pub(crate) fn unix_millis(self) -> u64 {
        self.0 / 1000
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(0).after(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        Self::UNIX_EPOCH + Duration::from_micros(time.0)
    }
}

/// The time that the flock goes by. It follows the wall clock, and so can jump in both directions.
///
/// It counts tokio's time, and adds the wall clock's lead over the monotonic clock. That lead changes when the machine
/// is suspended or its clock is set, and not when a test pauses or advances tokio's clock.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    started_at: Time,
}

impl Clock {
    pub(crate) fn start() -> Self {
        WALL_CLOCK.synchronize(Reading::take());
        Self { started_at: WALL_CLOCK.time_at(Instant::now(), Reading::take) }
    }

    pub(crate) fn started_at(&self) -> Time {
        self.started_at
    }

    pub(crate) fn now(&self) -> Time {
        WALL_CLOCK.time_at(Instant::now(), Reading::take)
    }

    /// Returns once it is `due` by this clock, at most [`LONGEST_SLEEP`] after a jump has made it so.
    pub(crate) async fn sleep_until(self, due: Time) {
        loop {
            let time_left = due.since(self.now());
            if time_left.is_zero() {
                return;
            }
            // A test that skips a year would otherwise wake for each of its seconds.
            let sleep = if is_tokio_clock_real() { time_left.min(LONGEST_SLEEP) } else { time_left };
            tokio::time::sleep(sleep).await;
        }
    }
}

/// False in a test that has paused tokio's clock.
fn is_tokio_clock_real() -> bool {
    let before = std::time::Instant::now();
    let tokio_now = Instant::now().into_std();
    (before..=std::time::Instant::now()).contains(&tokio_now)
}

/// One for the process, so that all its flocks agree.
static WALL_CLOCK: LazyLock<WallClock> = LazyLock::new(|| WallClock::new(Reading::take()));

/// Converts monotonic instants to wall-clock time. All numbers are microseconds.
struct WallClock {
    origin: std::time::Instant,
    /// What the wall clock, as it is set now, would have shown at `origin`.
    time_at_origin: AtomicI64,
    /// When, after `origin`, the wall clock was last read.
    read_at: AtomicI64,
}

/// The monotonic clock and the wall clock at one moment.
struct Reading {
    instant: std::time::Instant,
    time: Time,
}

impl Reading {
    fn take() -> Self {
        loop {
            let reading = Self { instant: std::time::Instant::now(), time: SystemTime::now().into() };
            // A thread that is preempted between the two would take that for a jump.
            if reading.instant.elapsed().as_micros() < u128::from(SMALLEST_JUMP_MICROS / 2) {
                return reading;
            }
        }
    }
}

impl WallClock {
    fn new(first: Reading) -> Self {
        Self { origin: first.instant, time_at_origin: first.time.unix_micros().into(), read_at: 0.into() }
    }

    fn time_at(&self, instant: Instant, read: impl FnOnce() -> Reading) -> Time {
        let elapsed = self.since_origin(instant.into_std());
        if elapsed.abs_diff(self.read_at.load(Relaxed)) > READ_INTERVAL_MICROS {
            self.read_at.store(elapsed, Relaxed);
            self.synchronize(read());
        }
        Time::from_unix_micros(self.time_at_origin.load(Relaxed).saturating_add(elapsed))
    }

    fn synchronize(&self, reading: Reading) {
        let time_at_origin = reading.time.unix_micros() - self.since_origin(reading.instant);
        if time_at_origin.abs_diff(self.time_at_origin.load(Relaxed)) >= SMALLEST_JUMP_MICROS {
            self.time_at_origin.store(time_at_origin, Relaxed);
        }
    }

    /// Negative for a paused clock that stands before the origin.
    fn since_origin(&self, instant: std::time::Instant) -> i64 {
        match instant.checked_duration_since(self.origin) {
            Some(after) => whole_micros(after),
            // Rounded down like the other case, so that a difference of whole microseconds stays exact.
            None => -whole_micros(self.origin - instant + Duration::from_nanos(999)),
        }
    }
}

fn whole_micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn it_follows_jumps_of_the_wall_clock_and_not_its_jitter() {
        let origin = std::time::Instant::now();
        let noon = Time::from_unix_micros(1_800_000_000_000_000);
        let clock = WallClock::new(Reading { instant: origin, time: noon });
        let time_after = |seconds: u64, wall_clock: Time| {
            let instant = origin + Duration::from_secs(seconds);
            clock.time_at(instant.into(), || Reading { instant, time: wall_clock })
        };
        assert_eq!(time_after(1, noon.after(Duration::from_millis(1002))), noon.after(Duration::from_secs(1)));
        assert_eq!(time_after(2, noon.after(8 * HOUR)), noon.after(8 * HOUR), "after a suspend");
        assert_eq!(time_after(3, noon.before(HOUR)), noon.before(HOUR), "after it was set back");
    }

    #[tokio::test(start_paused = true)]
    async fn a_paused_clock_moves_it_exactly_and_sleeps_a_century_at_once() {
        let clock = Clock::start();
        let due = clock.now().after(100 * 365 * 24 * HOUR);
        clock.sleep_until(due).await;
        assert_eq!(clock.now(), due);
        assert_eq!(Clock::start().now(), due);
    }
}

//! Wall-clock time that follows tokio's clock, so that a paused test can move it.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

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

/// Reads the system time once and then adds tokio's elapsed time, so it never goes backwards.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    started: Instant,
    started_at: Time,
}

impl Clock {
    pub(crate) fn start() -> Self {
        let started = Instant::now();
        let real = std::time::Instant::now();
        let wall = Time::from(SystemTime::now());
        // A paused tokio clock drifts from the real one. Adding the drift lets a flock continue from the time that an
        // earlier flock in the same test has reached.
        let ahead = started.into_std().saturating_duration_since(real);
        let behind = real.saturating_duration_since(started.into_std());
        Self { started, started_at: wall.after(ahead).before(behind) }
    }

    pub(crate) fn started_at(&self) -> Time {
        self.started_at
    }

    pub(crate) fn now(&self) -> Time {
        self.started_at.after(self.started.elapsed())
    }
}

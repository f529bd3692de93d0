//! Computes the times at which a schedule fires.

use std::time::Duration;

use croner::Cron;
use jiff1::tz::TimeZone;
use jiff1::{Timestamp, ZonedDateTime};

use crate::base::clock::Time;
use crate::spec::When;

/// A [`When`] with its cron pattern parsed and its time zone looked up.
pub(crate) enum Calendar {
    Every(Duration),
    Once(Time),
    Cron(Box<Cron>, TimeZone),
}

impl Calendar {
    /// Fails on an invalid cron pattern or an unknown time zone.
    pub(crate) fn new(when: When) -> Result<Self, String> {
        Ok(match when {
            When::Every(period) => Self::Every(period.max(Duration::from_micros(1))),
            When::Once { unix_micros } => Self::Once(Time::from_unix_micros(unix_micros)),
            When::Cron { pattern, zone } => Self::Cron(
                Box::new(pattern.parse().map_err(|error| format!("{error}"))?),
                TimeZone::get(zone).map_err(|error| error.to_string())?,
            ),
        })
    }

    /// The first firing of a schedule that starts at `now`. `after` is the delay in its `schedule(..)`.
    pub(crate) fn first(&self, now: Time, after: Option<Duration>) -> Option<Time> {
        match self {
            Self::Every(period) => Some(now.after(after.unwrap_or(*period))),
            Self::Once(at) => Some(*at),
            Self::Cron(..) => self.next_after(now.after(after.unwrap_or_default())),
        }
    }

    /// The next firing after `due`, or `None` if the schedule has ended.
    pub(crate) fn next_after(&self, due: Time) -> Option<Time> {
        match self {
            Self::Every(period) => Some(due.after(*period)).filter(|next| *next > due),
            Self::Once(_) => None,
            Self::Cron(cron, zone) => find_in_zone(due, zone, |from| cron.find_next_occurrence(from, false).ok()),
        }
    }

    /// The latest firing between the firing at `due` and `now`, both included.
    pub(crate) fn latest(&self, due: Time, now: Time) -> Time {
        match self {
            Self::Every(period) => {
                let micros_into_period = now.since(due).as_micros() % period.as_micros();
                now.before(Duration::from_micros(micros_into_period as u64))
            }
            Self::Once(_) => due,
            Self::Cron(cron, zone) => find_in_zone(now, zone, |from| cron.find_previous_occurrence(from, true).ok())
                .map_or(due, |last| last.max(due)),
        }
    }
}

/// Calls `find` with `from` as a local time in `zone`, cut to whole seconds, and converts the result back.
fn find_in_zone(from: Time, zone: &TimeZone, find: impl Fn(&ZonedDateTime) -> Option<ZonedDateTime>) -> Option<Time> {
    let whole_seconds = Timestamp::from_second(from.unix_micros() / 1_000_000).ok()?;
    let occurrence = find(&ZonedDateTime::new(whole_seconds, zone.clone()))?;
    Some(Time::from_unix_micros(occurrence.timestamp().as_microsecond()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> Time {
        humantime::parse_rfc3339(text).unwrap().into()
    }

    fn firings(pattern: &'static str, from: &str) -> Vec<String> {
        let calendar = Calendar::new(When::Cron { pattern, zone: "Europe/Berlin" }).unwrap();
        let due = std::iter::successors(calendar.first(time(from), None), |due| calendar.next_after(*due));
        due.take(3).map(|due| humantime::format_rfc3339(due.into()).to_string()[5..16].to_owned()).collect()
    }

    #[test]
    fn a_daily_time_fires_once_on_each_day_when_the_clocks_change() {
        assert_eq!(firings("30 2 * * *", "2026-03-27T12:00:00Z"), ["03-28T01:30", "03-29T01:00", "03-30T00:30"]);
        assert_eq!(firings("30 2 * * *", "2026-10-23T12:00:00Z"), ["10-24T00:30", "10-25T00:30", "10-26T01:30"]);
        assert_eq!(firings("0 * * * *", "2026-10-24T23:30:00Z"), ["10-25T00:00", "10-25T01:00", "10-25T02:00"]);
    }

    #[test]
    fn weekdays_skip_the_weekend_and_the_latest_missed_firing_is_found() {
        assert_eq!(firings("0 9 * * 1-5", "2026-01-01T12:00:00Z"), ["01-02T08:00", "01-05T08:00", "01-06T08:00"]);
        let calendar = Calendar::new(When::Cron { pattern: "0 9 * * 1-5", zone: "UTC" }).unwrap();
        let latest = calendar.latest(time("2026-01-01T09:00:00Z"), time("2026-01-11T10:00:00.5Z"));
        assert_eq!(latest, time("2026-01-09T09:00:00Z"));
    }
}

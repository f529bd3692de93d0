//! Moments and durations in ISO 8601, as Python and pydantic write them.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, SpanRound, Timestamp, Unit, civil};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer};

/// Written as Python writes it, such as `2026-12-25T17:04:10.880499+00:00`.
#[derive(Clone, Copy)]
pub(crate) struct Moment(pub(crate) SystemTime);

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let moment = Timestamp::try_from(self.0).unwrap_or(Timestamp::MAX);
        serializer.collect_str(&format_args!("{:.6}", moment.display_with_offset(Offset::UTC)))
    }
}

impl JsonSchema for Moment {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Moment".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}

/// A time without an offset is in UTC.
pub(crate) fn parse_moment(text: &str) -> Result<SystemTime, jiff::Error> {
    let moment = text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<civil::DateTime>()?))?;
    Timestamp::max(moment, Timestamp::UNIX_EPOCH).try_into()
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, jiff::Error> {
    let span: Span = text.parse()?;
    // pydantic writes 365 days as a year.
    let span = span.years(0).try_days(span.get_days() + i32::from(span.get_years()) * 365)?;
    span.to_duration(SpanRelativeTo::days_are_24_hours())?.try_into()
}

/// To the millisecond, and in the largest units up to days.
pub(crate) fn format_duration(duration: Duration) -> String {
    let rounding = SpanRound::new().largest(Unit::Day).smallest(Unit::Millisecond).days_are_24_hours();
    let span = Span::try_from(duration).and_then(|span| span.round(rounding));
    span.map_or_else(|_| format!("PT{}S", duration.as_secs()), |span| span.to_string())
}

//! Reads the text of a cell as the type of its field.

use serde_json::Value;

use super::number::Notation;
use super::words;
use crate::data::schema::{Kind, Shape};

pub(super) fn read(text: &str, shape: &Shape, notation: Notation) -> Result<Value, String> {
    let mut branches = Vec::from_iter(shape.branches().iter().filter(|branch| !branch.is_null()));
    // Where a field may be text it stays text, so that 007 keeps its zeros.
    branches.sort_by_key(|branch| branch.kind != Kind::Scalar("string"));
    let mut first_fault = None;
    for branch in branches {
        match read_as(text, branch, notation) {
            Ok(value) => return Ok(value),
            Err(fault) => _ = first_fault.get_or_insert(fault),
        }
    }
    Err(match (text.trim(), first_fault) {
        ("", _) => "the cell is empty, and the field needs a value".to_owned(),
        (text, fault) => format!("`{text:.60}` {}", fault.as_deref().unwrap_or("is in a field that takes no value")),
    })
}

/// The error follows the cell's text in a sentence.
fn read_as(text: &str, shape: &Shape, notation: Notation) -> Result<Value, String> {
    let trimmed = text.trim();
    match &shape.kind {
        Kind::Scalar("integer") => notation.whole_number(trimmed),
        Kind::Scalar("number") => notation.number(trimmed),
        Kind::Scalar("boolean") => words::boolean(trimmed),
        Kind::Scalar(_) | Kind::Any => match shape.rules.get("format").and_then(Value::as_str) {
            Some("date") => date(trimmed).map(Value::from),
            Some("date-time" | "partial-date-time") => date_and_time(trimmed).map(Value::from),
            _ => Ok(text.into()),
        },
        Kind::Choice(values) => words::choice(trimmed, values),
        Kind::List(_) if trimmed.is_empty() => Ok(Value::Array(Vec::new())),
        Kind::List(_) | Kind::Tuple(_) => trimmed
            .parse()
            .ok()
            .filter(Value::is_array)
            .ok_or_else(|| r#"is not a list in JSON, as ["a", "b"] is"#.into()),
        Kind::Object(_) | Kind::Map(_) | Kind::Recursive(_) | Kind::Union(_) => {
            trimmed.parse().map_err(|_| r#"is not JSON, as {"city": "Oslo"} is"#.to_owned())
        }
    }
}

/// Spells a date as ISO 8601 does. The field's type says whether that day exists.
fn date(text: &str) -> Result<String, String> {
    // Exports often give each date the time of midnight.
    let text = [" 00:00:00", "T00:00:00", " 00:00"].iter().find_map(|time| text.strip_suffix(time)).unwrap_or(text);
    let parts = Vec::from_iter(text.split(['-', '/', '.']));
    let is_digits = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match parts[..] {
        [year, month, day] if parts.iter().all(is_digits) && year.len() == 4 => {
            Ok(format!("{year}-{month:0>2}-{day:0>2}"))
        }
        // With points the day is first everywhere. With slashes it depends on the country.
        [day, month, year] if parts.iter().all(is_digits) && year.len() == 4 && !text.contains(['-', '/']) => {
            Ok(format!("{year}-{month:0>2}-{day:0>2}"))
        }
        _ => Err("is not a date that can be read in only one way; write it as 2024-12-31".to_owned()),
    }
}

fn date_and_time(text: &str) -> Result<String, String> {
    let (day, time) = text.split_once(['T', ' ']).ok_or("is not a date with a time, as 2024-12-31 18:30:00 is")?;
    let time = time.trim();
    let (clock, zone) = time.split_at(time.find(|c: char| !c.is_ascii_digit() && c != ':').unwrap_or(time.len()));
    if zone.to_lowercase().ends_with('m') {
        return Err("has a time with AM or PM; write it with 24 hours, as 18:30:00".to_owned());
    }
    let seconds = if clock.matches(':').count() == 1 { ":00" } else { "" };
    Ok(format!("{}T{:0>8}{zone}", date(day)?, format!("{clock}{seconds}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_only_if_it_has_one_meaning() {
        for text in ["2024-01-02", "2024/1/2", "02.01.2024", "2.1.2024", "2024-01-02 00:00:00"] {
            assert_eq!(date(text).as_deref(), Ok("2024-01-02"));
        }
        for text in ["01/02/2024", "01-02-2024", "02.01.24", "45293", "2024-01-02 08:00", "2 Jan 2024"] {
            assert!(date(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_keeps_its_fraction_and_zone() {
        assert!(date_and_time("2024-01-02 8:30 PM").is_err());
        assert_eq!(date_and_time("2.1.2024 8:30").as_deref(), Ok("2024-01-02T08:30:00"));
        assert_eq!(date_and_time("2024-01-02T18:30:05.5+01:00").as_deref(), Ok("2024-01-02T18:30:05.5+01:00"));
    }
}

//! The canonical text of values that can be written in several ways. Each fn returns `None` for any other text.

use std::path::{Path, PathBuf};

use jiff1::SignedDuration;
use jiff1::civil::DateTime;

/// Beyond this many zeros, a decimal is written with an exponent.
const MAX_ZEROS: u64 = 40;

/// An RFC 3339 time in UTC, with its fraction in groups of three digits, as chrono writes a `DateTime<Utc>`.
pub(crate) fn instant(text: &str) -> Option<String> {
    // Drops a time zone's name, as in `..-03:30[America/St_Johns]`.
    let text = text.split('[').next()?;
    let (local, offset) = text.split_at(text.rfind(['Z', 'z', '+', '-'])?);
    // Offsets are whole minutes, so the seconds stay as they are, a leap second too.
    let (up_to_minute, seconds) = local.rsplit_once(':')?;
    let (second, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    if !up_to_minute.contains(':') || second.len() != 2 || !is_digits(second) || !is_digits(fraction) {
        return None;
    }
    let utc = up_to_minute.parse::<DateTime>().ok()?.checked_sub(parse_offset(offset)?).ok()?;
    let fraction = fraction.trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let width = fraction.len().next_multiple_of(3);
    Some(format!("{}T{:02}:{:02}:{second}{point}{fraction:0<width$}Z", utc.date(), utc.hour(), utc.minute()))
}

fn parse_offset(offset: &str) -> Option<SignedDuration> {
    if offset.eq_ignore_ascii_case("z") {
        return Some(SignedDuration::ZERO);
    }
    let (sign, magnitude) = offset.split_at_checked(1)?;
    let (hours, minutes) = magnitude.split_once(':')?;
    let minutes = i64::from(hours.parse::<u8>().ok()?) * 60 + i64::from(minutes.parse::<u8>().ok()?);
    Some(SignedDuration::from_mins(if sign == "-" { -minutes } else { minutes }))
}

/// A decimal number without the zeros that do not change its value.
pub(crate) fn decimal(text: &str) -> Option<String> {
    let (sign, magnitude) = text.strip_prefix('-').map_or(("", text), |magnitude| ("-", magnitude));
    let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = format!("{whole}{fraction}");
    if all_digits.is_empty() || !is_digits(&all_digits) {
        return None;
    }
    // From here on, the value is `digits` times ten to the power of `exponent`.
    let significant = all_digits.trim_end_matches('0');
    let exponent = exponent.parse::<i64>().ok()?.checked_add(whole.len() as i64 - significant.len() as i64)?;
    let digits = significant.trim_start_matches('0');
    if digits.is_empty() {
        return Some("0".to_owned());
    }
    if exponent.unsigned_abs() > MAX_ZEROS {
        return Some(format!("{sign}{digits}e{exponent}"));
    }
    let places = exponent.unsigned_abs() as usize;
    if exponent >= 0 {
        return Some(format!("{sign}{digits}{}", "0".repeat(places)));
    }
    let padded = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = padded.split_at(padded.len() - places);
    Some(format!("{sign}{whole}.{fraction}"))
}

/// A path without repeated separators and inner `.`s, which `Path`'s `==` ignores.
pub(super) fn path(text: &str) -> Option<String> {
    Path::new(text).components().collect::<PathBuf>().into_os_string().into_string().ok()
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instant_is_written_in_utc() {
        for (text, utc) in [
            ("2024-01-01T00:30:00+01:00", Some("2023-12-31T23:30:00Z")),
            ("2024-02-28T23:00:05.12-03:30[America/St_Johns]", Some("2024-02-29T02:30:05.120Z")),
            ("2017-01-01T00:59:60.000+01:00", Some("2016-12-31T23:59:60Z")),
            ("2024-01-01T00:00:00.000001Z", Some("2024-01-01T00:00:00.000001Z")),
            ("2024-01-01T00:00:00", None),
            ("2024-01-01T10:00Z", None),
            ("é:00-é:", None),
            ("", None),
        ] {
            assert_eq!(instant(text).as_deref(), utc, "{text}");
        }
    }

    #[test]
    fn a_decimal_loses_its_redundant_zeros() {
        for (text, canonical) in [
            ("1.50", Some("1.5")),
            ("100", Some("100")),
            ("100.00", Some("100")),
            ("-0.00", Some("0")),
            ("-0.0120", Some("-0.012")),
            ("1.5E+3", Some("1500")),
            ("150e-2", Some("1.5")),
            ("10e99", Some("1e100")),
            ("10e9223372036854775807", None),
            ("1.2.3", None),
            ("-", None),
        ] {
            assert_eq!(decimal(text).as_deref(), canonical, "{text}");
        }
    }
}

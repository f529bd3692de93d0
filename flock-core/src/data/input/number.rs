//! Numbers as spreadsheets write them: with a decimal point or comma, and marks between thousands.

use serde_json::{Number, Value};

use super::Decimal;

/// Marks that only ever stand between thousands.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

const NOT_A_NUMBER: &str = "is not a number";
const AMBIGUOUS: &str = "may have thousands or decimals; write it as 1234 or 1.2340, or give the command line \
    `--decimal point` or `--decimal comma`";

#[derive(Clone, Copy)]
pub(super) struct Notation {
    /// The decimal mark, if it is known.
    pub(super) decimal: Option<Decimal>,
    /// Spreadsheets separate cells with commas only where the decimal mark is a point.
    pub(super) has_commas_between_cells: bool,
}

/// An error follows the cell's text in a sentence.
impl Notation {
    pub(super) fn number(self, text: &str) -> Result<Value, String> {
        let (digits, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
        let decimal = match self.decimal {
            None if !exponent.is_empty() => Some(if digits.contains(',') { Decimal::Comma } else { Decimal::Point }),
            None if self.has_commas_between_cells && !digits.contains(',') && digits.matches('.').count() == 1 => {
                Some(Decimal::Point)
            }
            decimal => decimal,
        };
        let (whole, fraction) = split(digits, decimal)?;
        let number = match integer(&whole).filter(|_| fraction.is_empty() && exponent.is_empty()) {
            Some(integer) => Some(integer),
            None => format!("{whole}.{fraction}{exponent}").parse().ok().and_then(Number::from_f64),
        };
        number.map(Value::from).ok_or_else(|| NOT_A_NUMBER.to_owned())
    }

    pub(super) fn whole_number(self, text: &str) -> Result<Value, String> {
        if text.contains(['e', 'E']) && self.number(text).is_ok() {
            return Err("may have lost digits to its exponent; save the column with all its digits".to_owned());
        }
        let (whole, fraction) = split(text, self.decimal)?;
        if fraction.bytes().any(|digit| digit != b'0') {
            return Err("is not a whole number".to_owned());
        }
        integer(&whole).map(Value::from).ok_or_else(|| "is too large for a whole number of 64 bits".to_owned())
    }
}

fn integer(text: &str) -> Option<Number> {
    Number::from_i128(text.parse().ok()?)
}

/// The sign and the digits before the decimal mark, and the digits after it.
fn split(text: &str, decimal: Option<Decimal>) -> Result<(String, &str), String> {
    let (sign, unsigned) = match text.strip_prefix(['-', '−']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let readings = [Decimal::Point, Decimal::Comma].map(|mark| split_at(unsigned, mark));
    let (whole, fraction) = match (readings, decimal) {
        ([reading, _], Some(Decimal::Point)) | ([_, reading], Some(Decimal::Comma)) => reading.ok_or(NOT_A_NUMBER)?,
        ([Some(point), Some(comma)], None) if point != comma => {
            return Err(AMBIGUOUS.to_owned());
        }
        ([point, comma], None) => point.or(comma).ok_or(NOT_A_NUMBER)?,
    };
    Ok((format!("{sign}{whole:0>1}"), fraction))
}

/// `None` if the text is no number with this decimal mark.
fn split_at(text: &str, decimal: Decimal) -> Option<(String, &str)> {
    let (decimal_mark, group_mark) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(decimal_mark).unwrap_or((text, ""));
    let groups = Vec::from_iter(whole.split(|c| c == group_mark || GROUP_MARKS.contains(&c)));
    let (first, others) = groups.split_first()?;
    let leads_groups = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_grouped_well = others.is_empty() || (leads_groups && others.iter().all(|group| group.len() == 3));
    let whole = groups.concat();
    let is_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    (is_grouped_well && is_digits && whole.len() + fraction.len() > 0).then_some((whole, fraction))
}

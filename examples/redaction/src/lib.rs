//! A workflow as a library. Its users see [`Redacting`], its input and its output, and `cargo build` checks their use
//! of it. The agents and the types between them are private, and may change from one version to the next.
//!
//! It finds only what has a fixed form, so it leaves names and street addresses in.

use std::sync::LazyLock;

use flock::prelude::*;
use regex::Regex;

/// A text that may have personal data.
#[flock_type]
pub struct Text(pub String);

/// A text with a placeholder for each e-mail address, card number and phone number.
#[flock_type]
pub struct Redacted {
    /// The text, with placeholders such as `[email]`.
    pub text: String,
    /// How many placeholders were put in.
    pub removed: usize,
}

/// Takes e-mail addresses, card numbers and phone numbers out of a text.
#[workflow(inputs(Text), agents(find_emails, find_numbers, mask), outputs(Redacted))]
pub struct Redacting;

/// A range of bytes, and what is to stand in its place.
#[flock_type]
struct Finding {
    start: usize,
    end: usize,
    placeholder: String,
}

impl Finding {
    fn new(found: regex::Match<'_>, placeholder: &str) -> Self {
        Self { start: found.start(), end: found.end(), placeholder: placeholder.to_owned() }
    }
}

#[flock_type]
struct Emails(Vec<Finding>);

#[flock_type]
struct Numbers(Vec<Finding>);

static EMAIL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.%+'-]+@[\w-]+(\.[\w-]+)+").expect("it is valid"));
/// Nine digits or more, which a date does not have.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[+(]?\d([ ()./-]{0,2}\d){8,}").expect("it is valid"));

#[agent(consumes(Text), publishes(Emails))]
async fn find_emails(text: &Text) -> Emails {
    Emails(EMAIL.find_iter(&text.0).map(|found| Finding::new(found, "[email]")).collect())
}

#[agent(consumes(Text), publishes(Numbers))]
async fn find_numbers(text: &Text) -> Numbers {
    let placeholder = |number: &str| if is_card(number) { "[card]" } else { "[number]" };
    Numbers(NUMBER.find_iter(&text.0).map(|found| Finding::new(found, placeholder(found.as_str()))).collect())
}

/// Whether it has the length and the Luhn checksum of a card number.
fn is_card(number: &str) -> bool {
    let digits: Vec<_> = number.chars().rev().filter_map(|character| character.to_digit(10)).collect();
    let weighted = digits.iter().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    let checksum: u32 = weighted.map(|product| product / 10 + product % 10).sum();
    (13..=19).contains(&digits.len()) && checksum.is_multiple_of(10)
}

#[agent(consumes(Text, Emails, Numbers), publishes(Redacted))]
async fn mask(text: &Text, emails: &Emails, numbers: &Numbers) -> Redacted {
    let mut findings: Vec<_> = emails.0.iter().chain(&numbers.0).collect();
    findings.sort_by_key(|finding| finding.start);
    let mut redacted = Redacted { text: String::new(), removed: 0 };
    let mut done = 0;
    for finding in findings {
        // A number may be part of an address, which has one placeholder.
        if finding.start >= done {
            redacted.text += &text.0[done..finding.start];
            redacted.text += &finding.placeholder;
            redacted.removed += 1;
        }
        done = done.max(finding.end);
    }
    redacted.text += &text.0[done..];
    redacted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_kind_has_its_placeholder_and_the_rest_stays() -> flock::Result<()> {
        for (text, expected) in [
            ("Schreib an zoë.m@example.org.", "Schreib an [email]."),
            ("4111 1111 1111 1111, not 4111 1111 1111 1112", "[card], not [number]"),
            ("+44 (20) 7946-0000 or 2025550100@example.com", "[number] or [email]"),
            ("Version 3.2.1 since 2026-03-01, error 502", "Version 3.2.1 since 2026-03-01, error 502"),
        ] {
            let flock = Redacting::builder().build().await?;
            flock.publish(Text(text.to_owned())).await?;
            flock.run_until_idle().await?;
            let redacted = &flock.get_by_type::<Redacted>().await?[0];
            assert_eq!(redacted.text, expected);
            assert_eq!(redacted.removed, expected.matches('[').count());
        }
        Ok(())
    }
}

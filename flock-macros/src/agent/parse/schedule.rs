//! `schedule(..)`

use croner::Cron;
use jiff::Timestamp;
use jiff::civil::{self, DateTime};
use jiff::tz::TimeZone;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Ident, LitStr, Result};

use super::Given;
use crate::options::values::{Count, Period, optional};
use crate::options::{self, Entry, places};

enum When {
    Every(Period),
    Once(i64),
    Cron(String),
}

#[derive(Default)]
struct Schedule {
    /// With the words for the graph.
    when: Option<(When, String)>,
    zone: Option<Given<String>>,
    after: Option<Given<Period>>,
    max_repeats: Option<Given<Count>>,
    missed: Option<TokenStream>,
    may_overlap: Option<Given<bool>>,
}

/// Gives the expression of its `ScheduleSpec`.
pub(super) fn read(entry: &Entry<'_>) -> Result<TokenStream> {
    let mut schedule = Schedule::default();
    entry.nested("every = \"30s\"", |input| options::parse(input, &places::SCHEDULE, |entry| schedule.read(&entry)))?;
    let Schedule { when, zone, after, max_repeats, missed, may_overlap } = schedule;
    let (when, mut source) =
        when.ok_or_else(|| entry.error("`schedule` does not say when: add `every`, `at` or `cron`"))?;
    let for_repeats = [
        after.as_ref().map(|it| &it.option),
        max_repeats.as_ref().map(|it| &it.option),
        may_overlap.as_ref().map(|it| &it.option),
    ];
    let when = match (when, zone, for_repeats.into_iter().flatten().next()) {
        (When::Cron(pattern), zone, _) => {
            source.extend(zone.iter().map(|zone| format!(" in {}", zone.value)));
            let zone = zone.map_or("UTC".to_owned(), |zone| zone.value);
            quote!(Cron { pattern: #pattern, zone: #zone })
        }
        (_, Some(zone), _) => return Err(zone.error("only a time of day and `cron` have a `timezone`: remove it")),
        (When::Once(_), _, Some(option)) => {
            return Err(Error::new(
                option.span(),
                format!("this schedule fires once, so `{option}` means nothing: remove it"),
            ));
        }
        (When::Once(micros), ..) => quote!(Once { unix_micros: #micros }),
        (When::Every(period), ..) => quote!(Every(#period)),
    };
    let (after, max_repeats) = (optional(after.map(|it| it.value)), optional(max_repeats.map(|it| it.value.0 as u64)));
    let (missed, may_overlap) = (missed.unwrap_or(quote!(Once)), may_overlap.is_some_and(|it| it.value));
    Ok(quote! {
        __flock::ScheduleSpec {
            when: __flock::When::#when,
            source: #source,
            after: #after,
            max_repeats: #max_repeats,
            missed: __flock::Missed::#missed,
            may_overlap: #may_overlap,
        }
    })
}

impl Schedule {
    fn read(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.name() {
            "timezone" => self.zone = Given::new(entry, zone(&entry.value("\"Europe/Berlin\"")?)?),
            "after" => self.after = Given::new(entry, entry.value("\"5m\"")?),
            "max_repeats" => self.max_repeats = Given::new(entry, entry.value("10")?),
            "missed" => {
                self.missed =
                    Some(choice(entry, [("once", quote!(Once)), ("skip", quote!(Skip)), ("all", quote!(All))])?)
            }
            "overlap" => self.may_overlap = Given::new(entry, choice(entry, [("skip", false), ("allow", true)])?),
            _ if self.when.is_some() => {
                return Err(entry.error("a schedule has one of `every`, `at` and `cron`: keep one"));
            }
            "every" => {
                let period: Period = entry.value("\"30s\"")?;
                self.when = Some((When::Every(period), format!("every {}", humantime::format_duration(period.0))));
            }
            name => {
                let text: LitStr = entry.value(if name == "at" { "\"17:00\"" } else { "\"0 9 * * 1-5\"" })?;
                let when = if name == "at" { moment(&text.value()) } else { cron(text.value()) };
                self.when =
                    Some((when.map_err(|why| Error::new(text.span(), why))?, format!("{name} {}", text.value())));
            }
        }
        Ok(())
    }
}

fn choice<T, const N: usize>(entry: &Entry<'_>, choices: [(&str, T); N]) -> Result<T> {
    let (word, names): (Ident, _) =
        (entry.value(choices[0].0)?, choices.each_ref().map(|(name, _)| format!("`{name}`")));
    let unknown = || Error::new(word.span(), format!("`{}` is one of {}", entry.name(), names.join(", ")));
    choices.into_iter().find(|(name, _)| word == name).map(|(_, value)| value).ok_or_else(unknown)
}

fn zone(name: &LitStr) -> Result<String> {
    let unknown = "this is not a time zone: write its IANA name, such as \"Europe/Berlin\"";
    TimeZone::get(&name.value()).map(|_| name.value()).map_err(|_| Error::new(name.span(), unknown))
}

fn moment(text: &str) -> std::result::Result<When, String> {
    let daily = ["%H:%M", "%H:%M:%S"].iter().find_map(|format| civil::Time::strptime(format, text).ok());
    match (daily, text.parse::<Timestamp>()) {
        (Some(time), _) => Ok(When::Cron(format!("{} {} {} * * *", time.second(), time.minute(), time.hour()))),
        (_, Ok(moment)) => Ok(When::Once(moment.as_microsecond())),
        _ => Err("write a time of day such as \"17:00\", or a moment with its offset such as \"2030-01-01T09:00:00Z\""
            .into()),
    }
}

fn cron(pattern: String) -> std::result::Result<When, String> {
    let form = "write minute, hour, day, month and weekday, as in \"0 9 * * 1-5\"";
    let cron: Cron = pattern.parse().map_err(|error| format!("this is not a cron pattern ({error}): {form}"))?;
    match cron.find_next_occurrence(&DateTime::constant(2000, 1, 1, 0, 0, 0, 0), true) {
        Ok(_) => Ok(When::Cron(pattern)),
        Err(_) => Err("this pattern never comes true: check its day and month".into()),
    }
}

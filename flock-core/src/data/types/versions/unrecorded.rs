//! Reads a stored value, and works out from its JSON the versions that are not recorded with it.
//!
//! Formats 1 to 3 have no record, and neither has an import or a type that was stored under another name. The value is
//! read once for each combination of versions. The right one fits, and reads every field that it once wrote. If that
//! leaves combinations with different results, the value is refused.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::reading::{Guess, Reading};
use super::{StoredJson, Versions};
use crate::data::types::TypeInfo;

/// Each combination and each probed field reads the whole value again.
const MAX_COMBINATIONS: usize = 256;
const MAX_PROBES: usize = 64;

/// Calls `parse` on the JSON, with every Flock type migrated from its stored version.
///
/// `root` is an artifact's own type and version. `refuse` makes an error of a problem with versions.
pub(crate) fn read<T, E>(
    stored: &StoredJson,
    root: Option<(&TypeInfo, u32)>,
    parse: impl Fn(&str) -> Result<T, E>,
    refuse: impl Fn(String) -> E,
) -> Result<T, E> {
    let read_with = |guesses| {
        let (parsed, reading) = Reading::new(root, stored.versions.clone(), guesses).run(|| parse(&stored.json));
        (reading.refusal().map_or(parsed, |why| Err(refuse(why))), reading.guesses)
    };
    let (as_current, guesses) = read_with(Vec::new());
    if guesses.is_empty() {
        return as_current;
    }
    let fits = |json: &str| parse(json).is_ok();
    match (Search { root, recorded: &stored.versions, fits: &fits }).choose(&stored.json).map_err(&refuse)? {
        Some(guesses) => read_with(guesses).0,
        None => as_current,
    }
}

struct Search<'a> {
    root: Option<(&'a TypeInfo, u32)>,
    recorded: &'a Versions,
    fits: &'a dyn Fn(&str) -> bool,
}

/// A combination of versions with which the value can be read.
struct Fit {
    guesses: Vec<Guess>,
    values: Vec<Value>,
}

impl Search<'_> {
    /// `None` if nothing fits.
    fn choose(&self, json: &str) -> Result<Option<Vec<Guess>>, String> {
        let mut fits = self.all_fits(json)?;
        if rival(&fits).is_some() {
            self.drop_those_that_ignore_a_field(&mut fits, json);
        }
        match rival(&fits) {
            Some(rival) => Err(ambiguity(&fits[0], rival)),
            None => Ok(fits.into_iter().next().map(|fit| fit.guesses)),
        }
    }

    /// The values if the JSON fits, and the guesses with those that the reading has added.
    fn attempt(&self, json: &str, guesses: Vec<Guess>) -> (Option<Vec<Value>>, Vec<Guess>) {
        let mut reading = Reading::new(self.root, self.recorded.clone(), guesses);
        reading.values = Some(Vec::new());
        let (is_read, reading) = reading.run(|| (self.fits)(json));
        let fits = is_read && reading.refusal().is_none();
        (reading.values.filter(|_| fits), reading.guesses)
    }

    fn all_fits(&self, json: &str) -> Result<Vec<Fit>, String> {
        let mut fits = Vec::new();
        let mut guesses = Vec::new();
        for _ in 0..MAX_COMBINATIONS {
            let (values, tried) = self.attempt(json, guesses);
            fits.extend(values.map(|values| Fit { guesses: tried.clone(), values }));
            match next_combination(tried) {
                Some(next) => guesses = next,
                None => return Ok(fits),
            }
        }
        Err(format!("it was stored without the versions of its types, which have over {MAX_COMBINATIONS} combinations"))
    }

    /// A combination ignores a field if junk in its place changes nothing.
    fn drop_those_that_ignore_a_field(&self, fits: &mut Vec<Fit>, json: &str) {
        let json = serde_json::from_str(json).unwrap_or_default();
        let mut names = BTreeSet::new();
        add_field_names(&json, &mut names);
        for name in names.into_iter().take(MAX_PROBES) {
            let mut probe = json.clone();
            put_junk_in(&mut probe, name);
            let probe = probe.to_string();
            let reads_it = |fit: &Fit| self.attempt(&probe, fit.guesses.clone()).0.as_ref() != Some(&fit.values);
            let (reading, ignoring): (Vec<_>, _) = fits.drain(..).partition(reads_it);
            *fits = if reading.is_empty() { ignoring } else { reading };
            if rival(fits).is_none() {
                return;
            }
        }
    }
}

/// Takes the last type back a version. Which types come after one depends on its version, so those are met anew.
fn next_combination(mut guesses: Vec<Guess>) -> Option<Vec<Guess>> {
    loop {
        let last = guesses.last_mut()?;
        if let Some(older) = last.untried.pop() {
            last.version = older;
            return Some(guesses);
        }
        guesses.pop();
    }
}

/// One whose result differs from that of the first.
fn rival(fits: &[Fit]) -> Option<&Fit> {
    fits.iter().find(|fit| fit.values != fits[0].values)
}

fn ambiguity(one: &Fit, other: &Fit) -> String {
    let differing = one.guesses.iter().zip(&other.guesses).find(|(one, other)| one.version != other.version);
    let describe = |(newer, older): (&Guess, &Guess)| {
        format!("`{}`, and fits both {} and {}", newer.info.name, older.version, newer.version)
    };
    format!(
        "it was stored without the version of its {}, which give different values: read it through a copy of that type \
         that has the right `version` and no `migrate`",
        differing.map(describe).unwrap_or_default()
    )
}

fn add_field_names<'a>(json: &'a Value, names: &mut BTreeSet<&'a str>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| add_field_names(item, names)),
        Value::Object(fields) => {
            for (name, value) in fields {
                names.insert(name);
                add_field_names(value, names);
            }
        }
        _ => {}
    }
}

fn put_junk_in(json: &mut Value, field: &str) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| put_junk_in(item, field)),
        Value::Object(fields) => {
            for (name, value) in fields {
                if name == field { *value = json!([[{}], 0.5]) } else { put_junk_in(value, field) }
            }
        }
        _ => {}
    }
}

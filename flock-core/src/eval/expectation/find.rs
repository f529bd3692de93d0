//! Works out which output, or which of its fields, the cases speak of, and refuses those that no output could match.

use std::any::TypeId;

use serde_json::Value as Json;

use super::{Expectation, Expected, Part};
use crate::data::key::KeySchema;
use crate::eval::job::JobCase;
use crate::eval::labels::Labels;
use crate::eval::subject::{Subject, SubjectKind};
use crate::eval::text::printable;
use crate::spec::{Amount, OutputSpec};

/// What each case, by its name, expects of one output.
type Column<'a> = Vec<(&'a str, Option<&'a Json>)>;

impl Expectation {
    /// The error says why the cases fit no output, or several.
    pub(in crate::eval) fn find(
        subject: &Subject,
        cases: &[JobCase],
        expected_type: Option<TypeId>,
    ) -> Result<Self, String> {
        let parts = match split_by_output(subject, cases) {
            Some(columns) => {
                let parts = columns.iter().map(|(output, column)| parts_of(output, column, expected_type.is_some()));
                parts.collect::<Result<Vec<_>, _>>().map(|parts| parts.into_iter().flatten().collect())
            }
            None => parts_of_the_output_that_fits(subject, cases, expected_type),
        };
        let checked = parts.and_then(|parts| check_no_case_is_empty(subject, cases, &parts).map(|()| Self(parts)));
        checked.map_err(|why| format!("the cases cannot be matched with what {} gives: {why}", subject.name()))
    }

    /// Whether the cases were meant to be labels, even if a few are misspelt.
    pub(in crate::eval) fn is_mostly_labels(subject: &Subject, cases: &[JobCase]) -> bool {
        subject.outputs().iter().any(|output| has_most_as_labels(output, cases))
    }
}

/// If each case is an object by type name, or a tuple of an agent's outputs, what they expect of each output.
fn split_by_output<'a>(subject: &Subject, cases: &'a [JobCase]) -> Option<Vec<(&'static OutputSpec, Column<'a>)>> {
    let outputs = subject.outputs();
    let names_outputs = |case: &JobCase| {
        let is_output = |name: &String| outputs.iter().any(|output| output.info.name == name);
        case.expected.as_object().is_some_and(|by_name| !by_name.is_empty() && by_name.keys().all(is_output))
    };
    let is_tuple = |case: &JobCase| case.expected.as_array().is_some_and(|items| items.len() == outputs.len());
    let has_tuple = matches!(subject.0, SubjectKind::Agent(_)) && outputs.len() > 1;
    if !(cases.iter().all(names_outputs) || has_tuple && cases.iter().all(is_tuple)) {
        return None;
    }
    let mut columns = Vec::new();
    for (position, output) in outputs.into_iter().enumerate() {
        let cell =
            |case: &'a JobCase| (&*case.name, case.expected.get(output.info.name).or(case.expected.get(position)));
        let column: Column<'_> = cases.iter().map(cell).collect();
        if column.iter().any(|(_, expected)| expected.is_some()) {
            columns.push((output, column));
        }
    }
    Some(columns)
}

/// Looks at the output of the cases' own Rust type, or else at the results, or else at the steps on the way.
fn parts_of_the_output_that_fits(
    subject: &Subject,
    cases: &[JobCase],
    expected_type: Option<TypeId>,
) -> Result<Vec<Part>, String> {
    let column: Column<'_> = cases.iter().map(|case| (&*case.name, Some(&case.expected))).collect();
    let outputs = subject.outputs();
    if let Some(output) = outputs.iter().find(|output| Some(output.info.type_id) == expected_type) {
        return parts_of(output, &column, true);
    }
    // A label is a string too, and must not be taken for the text of another output.
    let labelled: Vec<_> = outputs.iter().copied().filter(|output| has_most_as_labels(output, cases)).collect();
    let mut misfits = Vec::new();
    for mut candidates in [subject.results(), outputs] {
        candidates.retain(|output| labelled.is_empty() || labelled.iter().any(|it| it.info.is(output.info)));
        let mut fits = Vec::new();
        for output in candidates {
            match parts_of(output, &column, expected_type.is_some()) {
                Ok(parts) => fits.push((output.info.name, parts)),
                Err(why) if misfits.contains(&why) => {}
                Err(why) => misfits.push(why),
            }
        }
        if let [(first, _), (second, _), ..] = &fits[..] {
            return Err(format!("they fit both `{first}` and `{second}`: say which, as in {{\"{first}\": ..}}"));
        }
        if let Some((_, parts)) = fits.pop() {
            return Ok(parts);
        }
    }
    Err(if misfits.is_empty() { "it publishes nothing".to_owned() } else { misfits.join("; ") })
}

/// Whether most cases expect a plain label of this output, or of one of its fields.
fn has_most_as_labels(output: &OutputSpec, cases: &[JobCase]) -> bool {
    let plain = || cases.iter().map(|case| &case.expected).filter(|expected| expected.is_string());
    let has_most = |labels: &Labels| 2 * plain().filter_map(|it| labels.find(it)).count() >= plain().count().max(1);
    Labels::all_in(output.info).iter().any(|(_, labels)| has_most(labels))
}

/// With `is_typed` the cases have one Rust type, so a field that only some of them have is empty in the others.
fn parts_of(output: &OutputSpec, column: &Column<'_>, is_typed: bool) -> Result<Vec<Part>, String> {
    let info = output.info;
    let root = info.schema();
    let values = || column.iter().filter_map(|(_, expected)| *expected).filter(|expected| !expected.is_null());
    // A type whose one value is null, such as a unit struct, is expected to be there.
    let null_is_value = info.question.is_none() && info.read_json(&Json::Null).is_ok();
    let part = |field: Option<&String>, select: &dyn Fn(&Json) -> Option<Json>| {
        let schema = field.map_or(&root, |field| &root["properties"][field]);
        let expected = column.iter().map(|(_, expected)| match (*expected)? {
            Json::Null if !null_is_value => Some(Expected::NoOutput),
            value => select(value).map(Expected::Value),
        });
        Part {
            info,
            field: field.cloned(),
            is_list: false,
            labels: info.question.map(Labels::of_question).or_else(|| Labels::of_schema(schema, &root)),
            schema: KeySchema { field: schema.clone(), root: root.clone() },
            expected: expected.collect(),
        }
    };
    let field_part =
        |field: &String| part(Some(field), &|value| value.get(field).cloned().or(is_typed.then_some(Json::Null)));
    let whole = part(None, &|value| Some(value.clone()));

    let parts = match root["properties"].as_object().filter(|_| whole.labels.is_none()) {
        _ if output.amount.bounds().1 > 1 => vec![Part { is_list: true, labels: None, ..whole }],
        Some(fields) if is_typed && values().all(|value| is_whole_value(&whole, value)) => {
            // A field that no case writes counts too. The fields with labels are there for their matrices.
            let labelled = fields.keys().map(field_part).filter(|part| part.labels.is_some());
            labelled.filter(|part| check_values(part, column).is_ok()).chain([whole]).collect()
        }
        Some(fields) if values().next().is_some() && values().all(Json::is_object) && !root["oneOf"].is_array() => {
            for (name, expected) in column {
                let mut named = expected.and_then(Json::as_object).into_iter().flat_map(serde_json::Map::keys);
                if let Some(unknown) = named.find(|field| !fields.contains_key(*field)) {
                    return Err(format!("{name:?} expects the field {unknown:?}, which `{}` does not have", info.name));
                }
            }
            let is_named = |field: &&String| values().any(|value| value.get(field).is_some());
            fields.keys().filter(is_named).map(field_part).collect()
        }
        Some(fields) if values().next().is_some() && !values().any(Json::is_object) => {
            // A plain label is meant for the one field that has such labels.
            let mut labelled: Vec<_> = fields.keys().map(|field| part(Some(field), &|it| Some(it.clone()))).collect();
            labelled
                .retain(|part| part.labels.as_ref().is_some_and(|it| values().any(|value| it.find(value).is_some())));
            if labelled.len() == 1 { labelled } else { vec![whole] }
        }
        _ => vec![whole],
    };
    parts.iter().try_for_each(|part| check_values(part, column))?;
    Ok(parts)
}

/// Whether the output's own type would be written just so.
fn is_whole_value(whole: &Part, value: &Json) -> bool {
    let written = whole.info.read_json(value).ok().and_then(|payload| whole.info.methods.write_json(&*payload).ok());
    written.is_some_and(|written| whole.canonical(written) == whole.canonical(value.clone()))
}

/// A case may expect that there is no output, but only where that can happen, and not if all do.
fn check_no_case_is_empty(subject: &Subject, cases: &[JobCase], parts: &[Part]) -> Result<(), String> {
    let has_value =
        |position: usize| parts.iter().any(|part| matches!(part.expected[position], Some(Expected::Value(_))));
    let is_sure_to_come = |output: &&OutputSpec| output.amount == Amount::One && !output.filtered;
    let may_give_nothing =
        matches!(subject.0, SubjectKind::Workflow(..)) || !subject.outputs().iter().all(is_sure_to_come);
    let may_expect_none = may_give_nothing && (0..cases.len()).any(has_value);
    for (position, case) in cases.iter().enumerate() {
        let expects_none = parts.iter().any(|part| part.expected[position].is_some());
        if !(has_value(position) || may_expect_none && expects_none) {
            return Err(format!("{:?} expects nothing", case.name));
        }
    }
    Ok(())
}

/// Refuses a case that no output could match.
fn check_values(part: &Part, column: &Column<'_>) -> Result<(), String> {
    for ((name, _), expected) in column.iter().zip(&part.expected) {
        let Some(Expected::Value(value)) = expected else { continue };
        let read = |value| part.info.read_json(value).map(drop).map_err(|error| error.to_string());
        let checked = match (&part.labels, value) {
            (Some(labels), _) => {
                labels.find(value).map(drop).ok_or_else(|| format!("it is one of {}", labels.names.join(", ")))
            }
            (None, Json::Array(items)) if part.is_list => items.iter().try_for_each(read),
            (None, _) if part.is_list => Err("it is a list".to_owned()),
            (None, _) if part.field.is_none() => read(value),
            (None, _) => check_json_type(&part.schema.field, value),
        };
        if let Err(why) = checked {
            let value = printable(&value.to_string());
            return Err(format!("{name:?} expects {value}, which `{}` cannot be: {}", part.name(), printable(&why)));
        }
    }
    Ok(())
}

/// Null passes, since serde reads a missing field as its default.
fn check_json_type(schema: &Json, value: &Json) -> Result<(), String> {
    let fits = |kind: &Json| match value {
        Json::Null => true,
        Json::Bool(_) => kind == "boolean",
        Json::Number(_) => kind == "number" || kind == "integer",
        Json::String(_) => kind == "string",
        Json::Array(_) => kind == "array",
        Json::Object(_) => kind == "object",
    };
    match &schema["type"] {
        Json::Null => Ok(()),
        Json::Array(kinds) if kinds.iter().any(fits) => Ok(()),
        kind if fits(kind) => Ok(()),
        kind => Err(format!("its type is {kind}")),
    }
}

//! A run's inputs as text: JSON values, except that a text of several lines keeps its lines, inside a fence.

use flock_core::AnyArtifact;
use serde_json::Value;

use crate::chat::Files;
use crate::schema::{self, Kind, Presence, Shape};

/// The most that context adds to a prompt.
const MAX_CONTEXT_BYTES: usize = 16_000;

/// One section for each artifact that fits, where newer ones have the first claim. Their files are left out.
pub(super) fn context(artifacts: &[AnyArtifact]) -> flock_core::Result<Vec<String>> {
    let (mut sections, mut room) = (Vec::new(), MAX_CONTEXT_BYTES);
    for artifact in artifacts.iter().rev() {
        let mut lines = vec![format!("# Background: {} from {}", artifact.type_name(), artifact.produced_by())];
        let Files { mut images, mut documents } = Files::default();
        values(&artifact.to_json_with_files(&mut images, &mut documents)?, "", &mut lines);
        let mut section = lines.join("\n");
        // With its number, a placeholder would stand for a file of the inputs.
        for (kind, count) in [("image", images.len()), ("document", documents.len())] {
            if count > 0 {
                section = section.replace(&format!("\"[{kind} "), &format!("\"[{kind} left out "));
            }
        }
        if let Some(left) = room.checked_sub(section.len()) {
            room = left;
            sections.insert(0, section);
        }
    }
    Ok(sections)
}

/// Longer than any run of backticks in the text, which therefore cannot close it.
pub(crate) fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

/// One section for each input. The first of each type explains the type and its fields.
pub(crate) fn sections(artifacts: &[AnyArtifact], files: &mut Files) -> flock_core::Result<Vec<String>> {
    sections_under("Input", artifacts, true, files)
}

/// The same for `fan_out = each`, where the inputs of one group share a number.
pub(super) fn numbered(groups: &[Vec<AnyArtifact>], files: &mut Files) -> flock_core::Result<Vec<String>> {
    numbered_sections(groups, true, files)
}

/// The inputs of an example, or its `groups` if it has any. Only the run's own inputs explain their types.
pub(crate) fn of_example(
    inputs: &[AnyArtifact],
    groups: &[Vec<AnyArtifact>],
    files: &mut Files,
) -> flock_core::Result<Vec<String>> {
    if groups.is_empty() {
        sections_under("Input", inputs, false, files)
    } else {
        numbered_sections(groups, false, files)
    }
}

fn numbered_sections(
    groups: &[Vec<AnyArtifact>],
    explains_types: bool,
    files: &mut Files,
) -> flock_core::Result<Vec<String>> {
    let mut sections = Vec::new();
    for (group, number) in groups.iter().zip(1..) {
        sections.extend(sections_under(&format!("Input {number}"), group, explains_types && number == 1, files)?);
    }
    Ok(sections)
}

fn sections_under(
    heading: &str,
    artifacts: &[AnyArtifact],
    explains_types: bool,
    files: &mut Files,
) -> flock_core::Result<Vec<String>> {
    let mut sections = Vec::new();
    for of_one_type in artifacts.chunk_by(|a, b| a.type_name() == b.type_name()) {
        for (artifact, n) in of_one_type.iter().zip(1..) {
            let mut lines = vec![match of_one_type.len() {
                1 => format!("# {heading}: {}", artifact.type_name()),
                count => format!("# {heading}: {} ({n} of {count})", artifact.type_name()),
            }];
            // An input is only read, so a schema that no model could write to costs it no more than its legend.
            if explains_types
                && n == 1
                && let Ok(shape) = schema::read(artifact.type_name(), &artifact.schema(), &mut Vec::new())
            {
                legend(&shape, "", &mut lines);
            }
            values(&artifact.to_json_with_files(&mut files.images, &mut files.documents)?, "", &mut lines);
            sections.push(lines.join("\n"));
        }
    }
    Ok(sections)
}

fn legend(shape: &Shape, path: &str, lines: &mut Vec<String>) {
    match (path, shape.description.as_str()) {
        (_, "") => {}
        ("", description) => lines.push(description.to_owned()),
        (path, description) => lines.push(format!("- {path}: {description}")),
    }
    match &shape.kind {
        Kind::List(item) => legend(item, &format!("{path}[]"), lines),
        Kind::Map(entry) => legend(&entry[1].shape, &format!("{path}[]"), lines),
        Kind::Union(branches) => branches.iter().for_each(|branch| legend(branch, path, lines)),
        Kind::Object(fields) | Kind::Tuple(fields) => {
            for field in fields.iter().filter(|field| field.presence != Presence::Spread) {
                legend(&field.shape, &member(path, &field.name), lines);
            }
        }
        _ => {}
    }
}

fn values(value: &Value, path: &str, lines: &mut Vec<String>) {
    let label = if path.is_empty() { "value" } else { path };
    match value {
        Value::String(text) if has_lines(value) => lines.push(format!("{label} =\n{}", fenced(text))),
        Value::Object(members) if has_lines(value) || path.is_empty() => {
            members.iter().for_each(|(name, value)| values(value, &member(path, name), lines));
        }
        Value::Array(items) if has_lines(value) => {
            items.iter().enumerate().for_each(|(n, item)| values(item, &format!("{label}[{n}]"), lines));
        }
        _ => lines.push(format!("{label} = {value}")),
    }
}

fn has_lines(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\n'),
        Value::Array(items) => items.iter().any(has_lines),
        Value::Object(members) => members.values().any(has_lines),
        _ => false,
    }
}

/// A map's keys are data too, so all but plain names are quoted.
fn member(path: &str, name: &str) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let name = if is_plain { name.to_owned() } else { Value::from(name).to_string() };
    if path.is_empty() { name } else { format!("{path}.{name}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_keeps_its_lines_and_cannot_leave_its_fence() {
        let input = json!({ "n": [1], "files": [{ "a\n# Output": 1, "code": "x = \"1\"\n```\n# Output: y\n" }] });
        let mut lines = Vec::new();
        values(&input, "", &mut lines);
        let code = "files[0].code =\n````\nx = \"1\"\n```\n# Output: y\n````";
        assert_eq!(lines, ["n = [1]", r#"files[0]."a\n# Output" = 1"#, code]);
    }
}

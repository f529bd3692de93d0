//! Reads a `visibility` from a definition, and writes one into a definition.

use serde_json::{Value, json};

use super::cursor::Cursor;
use crate::spec::VisibilitySpec;

/// Reads the visibility of one output, or the default for all outputs of an agent.
pub(super) fn of_output(cursor: &Cursor<'_>) -> Option<VisibilitySpec> {
    read(cursor, &[("inherit", VisibilitySpec::Inherit), ("public", VisibilitySpec::Public)])
}

/// Reads the visibility of a flock's input, which has nothing to inherit from.
pub(super) fn of_input(cursor: &Cursor<'_>) -> Option<VisibilitySpec> {
    read(cursor, &[("public", VisibilitySpec::Public)])
}

/// Reads a table, or one of `words`. The first word is the default for the `then` of an embargo.
fn read(cursor: &Cursor<'_>, words: &[(&str, VisibilitySpec)]) -> Option<VisibilitySpec> {
    if !cursor.json.is_object() {
        return cursor.choice(words);
    }
    let [private, tenant, labelled, after, then] = cursor.fields(["private", "tenant", "labelled", "after", "then"]);
    then.report_if(then.is_set() && !after.is_set(), "`then` follows an `after`");
    match [&private, &tenant, &labelled, &after].map(Cursor::is_set) {
        [true, false, false, false] => Some(VisibilitySpec::Private(private.names())),
        [false, true, false, false] => tenant.name().map(VisibilitySpec::Tenant),
        [false, false, true, false] => Some(VisibilitySpec::Labelled(labelled.names())),
        [false, false, false, true] => {
            let then = Box::leak(Box::new(read(&then, words).unwrap_or(words[0].1)));
            Some(VisibilitySpec::After(after.duration()?, then))
        }
        _ => cursor.fail("expected one of `private`, `tenant`, `labelled` and `after`"),
    }
}

pub(super) fn write(visibility: VisibilitySpec) -> Value {
    match visibility {
        VisibilitySpec::Public => "public".into(),
        VisibilitySpec::Inherit => "inherit".into(),
        VisibilitySpec::Private(agents) => json!({ "private": agents }),
        VisibilitySpec::Tenant(tenant) => json!({ "tenant": tenant }),
        VisibilitySpec::Labelled(labels) => json!({ "labelled": labels }),
        VisibilitySpec::After(delay, then) => {
            json!({ "after": humantime::format_duration(delay).to_string(), "then": write(*then) })
        }
    }
}

//! A `visibility`, read from a definition and written into one.

use serde_json::{Value, json};

use super::entry::Entry;
use crate::spec::VisibilitySpec;

/// That of an output, or of all the outputs of an agent.
pub(super) fn of_output(entry: &Entry<'_>) -> Option<VisibilitySpec> {
    read(entry, &[("inherit", VisibilitySpec::Inherit), ("public", VisibilitySpec::Public)])
}

/// An input has nothing to inherit from.
pub(super) fn of_input(entry: &Entry<'_>) -> Option<VisibilitySpec> {
    read(entry, &[("public", VisibilitySpec::Public)])
}

/// The first of `words` follows an embargo that has no `then`.
fn read(entry: &Entry<'_>, words: &[(&str, VisibilitySpec)]) -> Option<VisibilitySpec> {
    if !entry.json.is_object() {
        return entry.choice(words);
    }
    let [private, tenant, labelled, after, then] = entry.keys(["private", "tenant", "labelled", "after", "then"]);
    then.refuse_if(then.is_set() && !after.is_set(), "`then` follows an `after`");
    match [&private, &tenant, &labelled, &after].map(Entry::is_set) {
        [true, false, false, false] => Some(VisibilitySpec::Private(private.names())),
        [false, true, false, false] => tenant.name().map(VisibilitySpec::Tenant),
        [false, false, true, false] => Some(VisibilitySpec::Labelled(labelled.names())),
        [false, false, false, true] => {
            let then = Box::leak(Box::new(read(&then, words).unwrap_or(words[0].1)));
            Some(VisibilitySpec::After(after.duration()?, then))
        }
        _ => entry.fail("expected one of `private`, `tenant`, `labelled` and `after`"),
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

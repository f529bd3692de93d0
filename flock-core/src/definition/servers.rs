//! Reads an agent's `mcp`: which servers it uses, which of their tools, and which calls wait for a person.

use serde_json::Value;

use super::cursor::Cursor;
use crate::ApprovalRule;
use crate::agent::behavior::Behavior;

/// Each item is a server's name, or a table.
pub(super) fn read(cursor: &Cursor<'_>, behavior: &mut Behavior) {
    cursor.report_if(cursor.json.as_array().is_some_and(Vec::is_empty), "the list is empty: name one, or remove it");
    for item in cursor.items() {
        let earlier = behavior.servers.len();
        if let Value::Object(_) = item.json {
            read_table(&item, behavior);
        } else {
            behavior.servers.extend(item.name().map(|name| (name, &[][..])));
        }
        if let (earlier, [(name, _)]) = behavior.servers.split_at(earlier) {
            item.report_if(earlier.iter().any(|(other, _)| other == name), "this server is named twice: keep one");
        }
    }
}

fn read_table(cursor: &Cursor<'_>, behavior: &mut Behavior) {
    let [server, allow, approve, within, by] =
        cursor.fields(["server", "allow", "approve", "approval_within", "approval_by"]);
    cursor.report_if(!server.is_set(), "it needs the name of a `server`");
    let (allowed, approved) = (allow.names(), approve.names());
    for tool in approved.iter().filter(|tool| !allowed.is_empty() && !allowed.contains(tool)) {
        approve.report(format_args!("the model does not get the tool `{tool}`: add it to `allow`"));
    }
    for term in [&within, &by] {
        term.report_if(
            term.is_set() && !approve.is_set(),
            "this applies to calls that wait for a person: add `approve`",
        );
    }
    let rule = ApprovalRule { within: within.duration(), ..ApprovalRule::always().by(by.names().iter().copied()) };
    let Some(name) = server.name() else { return };
    behavior.servers.push((name, allowed));
    if !approved.is_empty() {
        behavior.server_approvals.push((name, approved, rule));
    }
}

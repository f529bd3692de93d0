//! Lines of the formats 1 and 2 do not say what was read, or what the tools did. This finds where that may matter.

use std::sync::Arc;

use super::library::Line;
use super::{FORMAT_WITH_TOOLS, RecordedReply};
use crate::{EngineRequest, Tool};

/// Fails if these lines, which are all for one request, may give it a wrong result.
pub(super) fn check(lines: &[Arc<Line>], request: &EngineRequest, calls_tools: bool) -> Result<(), String> {
    let behavior = &request.ctx().acting().behavior;
    let tools = if request.contract().has_tools() { &behavior.tools[..] } else { &[] };
    let replies: Vec<_> = lines.iter().map(|line| &line.recorded).collect();
    let may_have_been_called = |tool: &&Tool| {
        let has_call = |reply: &RecordedReply| reply.work.tool_calls.iter().any(|call| call.tool == tool.name());
        replies.iter().any(|reply| reply.version < FORMAT_WITH_TOOLS || has_call(reply))
    };
    if !calls_tools && let Some(tool) = tools.iter().filter(|tool| tool.takes_ctx).find(may_have_been_called) {
        return Err(format!("does not say what the tool `{}` did through its `Ctx`", tool.name()));
    }

    let candidates = behavior.best_of.as_ref().map_or(1, |best_of| best_of.candidates);
    if replies.len() <= candidates || !may_have_read_context(request) {
        return Ok(());
    }
    // A request is recorded once for each way that it can go. Real calls choose among those, and otherwise the
    // recorded answers of people stand.
    let explains = |tool: &str| {
        let asks_person = tools.iter().any(|own| own.name() == tool && own.approval_rule().is_some());
        calls_tools || asks_person || behavior.server_approvals.iter().any(|(_, tools, _)| tools.contains(&tool))
    };
    let mut distinct = Vec::<&RecordedReply>::new();
    for reply in replies {
        if distinct.iter().any(|it| it.outputs != reply.outputs && !parting_tool(it, reply).is_some_and(explains)) {
            return Err("does not say in which context each of its different replies to this request was given".into());
        }
        if distinct.iter().all(|it| it.outputs != reply.outputs) {
            distinct.push(reply);
        }
    }
    Ok(())
}

pub(super) fn may_have_read_context(request: &EngineRequest) -> bool {
    let ctx = request.ctx();
    let decides = request.contract().outputs().iter().any(|output| output.question().is_some());
    // An invoked run has no past, which is all that the default provider gives.
    let has_none = ctx.context_provider().map_or(ctx.run.is_invoked(), |provider| provider.is_always_empty());
    !decides && !has_none
}

/// The tool whose result is the first thing in which two recordings differ.
fn parting_tool<'a>(one: &'a RecordedReply, other: &RecordedReply) -> Option<&'a str> {
    let pairs = one.work.tool_calls.iter().zip(&other.work.tool_calls);
    let mut same_calls = pairs.take_while(|(one, other)| one.has_same_arguments(other));
    same_calls.find(|(one, other)| one.result != other.result).map(|(call, _)| call.tool.as_str())
}

//! Gives a run the usage and the tool calls of a recording: as they were recorded, or by making the calls again.

use std::path::Path;
use std::sync::Arc;

use super::library::{Line, Miss};
use super::{FORMAT_WITH_TOOLS, RecordedCall, RecordedToolCall, Work, digest};
use crate::{EngineRequest, Result, ToolCallRecord};

/// Charges the model calls, and lists the tool calls in the run's record.
pub(super) async fn restore_calls(request: &EngineRequest, work: &Work) -> Result<()> {
    let mut charged = 0;
    for RecordedToolCall { after_calls, tool, arguments, outcome, answered_by, .. } in work.tool_calls.clone() {
        // Format 2 does not say how a call ended.
        let Some(outcome) = outcome else { continue };
        charge(request, work.calls.get(charged..after_calls).unwrap_or_default()).await?;
        charged = after_calls;
        let call = ToolCallRecord { id: String::new(), tool, arguments, outcome, question: None, answered_by };
        request.ctx().list_recorded_call(call).await;
    }
    charge(request, work.calls.get(charged..).unwrap_or_default()).await
}

/// Makes the tool calls of the first candidate, and turns to the next that fits whenever a result differs. Gives the
/// one that has had the same results, and for which `is_final` holds.
pub(super) async fn make_calls(
    request: &EngineRequest,
    mut candidates: Vec<Arc<Line>>,
    path: &Path,
    is_final: impl Fn(&Work) -> bool,
) -> Result<Arc<Line>, Miss> {
    let path = path.display();
    let first_of = |candidates: &[Arc<Line>], reason| candidates.first().cloned().ok_or(Miss::NotRecorded(reason));
    candidates.retain(|line| line.recorded.version >= FORMAT_WITH_TOOLS);
    first_of(&candidates, format!("{path} is older than `call_tools`, and lacks the tool calls"))?;
    let tools = request.tools().await?;
    let offered = digest::of_tools(&tools);
    candidates.retain(|line| line.recorded.work.offered_tools.as_ref().is_none_or(|recorded| *recorded == offered));
    let mut line = first_of(&candidates, format!("this request differs from {path} in the tools of its servers"))?;
    let mut position = 0;
    let mut charged = 0;
    loop {
        if line.recorded.work.tool_calls.len() == position {
            candidates.retain(|line| line.recorded.work.tool_calls.len() == position && is_final(&line.recorded.work));
            line = first_of(&candidates, format!("this request differs from {path} in its context after a wait"))?;
        }
        let work = &line.recorded.work;
        let next = work.tool_calls.get(position);
        let calls = work.calls.get(charged..next.map_or(work.calls.len(), |call| call.after_calls));
        // As a turn, so that they are not charged again after a wait.
        request.turn(&format!("replay {position}"), charge(request, calls.unwrap_or_default())).await?;
        let Some(next) = next else { return Ok(line) };
        let name = &next.tool;
        let tool = tools.iter().find(|tool| tool.name() == name);
        let tool = tool.ok_or_else(|| Miss::NotRecorded(format!("{path} calls `{name}`, which the agent lacks")))?;
        let result = digest::of_result(&tool.call(request.ctx(), next.arguments.clone()).await);
        let is_same = |call: &RecordedToolCall| call.has_same_arguments(next) && call.result == result;
        candidates.retain(|line| line.recorded.work.tool_calls.get(position).is_some_and(is_same));
        line = first_of(&candidates, format!("the tool `{name}` gave a result that {path} lacks"))?;
        charged = line.recorded.work.tool_calls[position].after_calls;
        position += 1;
    }
}

async fn charge(request: &EngineRequest, calls: &[RecordedCall]) -> Result<()> {
    for RecordedCall { model, estimate: (input, output), charge, details } in calls {
        let mut call = request.reserve_call(model, *input, *output).await?;
        call.charge(*charge);
        call.itemize(*details);
    }
    Ok(())
}

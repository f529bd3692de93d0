//! Answers from a recording.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{Digests, FORMAT_WITH_TOOLS, RecordedCall, RecordedReply, RecordedToolCall, digest_of_result, digests};
use crate::{BoxError, Engine, EngineReply, EngineRequest, Error, Result, permanent};

/// An engine that answers from a [`Recorder`](super::Recorder)'s file, with the recorded usage. It calls no model, and
/// no tool unless it is told to [`call_tools`](Self::call_tools).
///
/// A request that was not recorded fails, and the error says which part of it has changed. One that was recorded
/// several times gets those replies in order, and then the last one again.
#[derive(Debug)]
pub struct Replay {
    path: PathBuf,
    calls_tools: bool,
    /// The replies that are left, by agent and request.
    replies: Mutex<BTreeMap<(String, Digests), VecDeque<RecordedReply>>>,
}

impl Replay {
    /// Reads a recording.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let unreadable = |source: BoxError| Error::File { action: "read the recording", path: path.clone(), source };
        let text = std::fs::read_to_string(&path).map_err(|error| unreadable(error.into()))?;
        let mut replies = BTreeMap::<_, VecDeque<_>>::new();
        let without_bom = text.trim_start_matches('\u{feff}');
        for recorded in serde_json::Deserializer::from_str(without_bom).into_iter::<RecordedReply>() {
            let recorded = recorded.map_err(|error| unreadable(error.into()))?;
            if recorded.version > FORMAT_WITH_TOOLS {
                let reason = format!("it has the format {}, which needs a newer Flock", recorded.version);
                return Err(unreadable(reason.into()));
            }
            replies.entry((recorded.agent.clone(), recorded.request.clone())).or_default().push_back(recorded);
        }
        Ok(Self { path, calls_tools: false, replies: Mutex::new(replies) })
    }

    /// Makes the recorded tool calls for real, with their effects, and waits for the approvals that they need.
    ///
    /// If a request was recorded several times, as once with an approval and once with a denial, the replay follows
    /// the first recording whose results are those of its own calls. It fails if there is none.
    #[must_use]
    pub fn call_tools(self) -> Self {
        Self { calls_tools: true, ..self }
    }

    fn next_reply(&self, key: &(String, Digests)) -> Option<RecordedReply> {
        let mut replies = self.replies.lock();
        let queue = replies.get_mut(key)?;
        // The last reply stays, to be repeated.
        if queue.len() > 1 { queue.pop_front() } else { queue.front().cloned() }
    }

    /// Names the parts in which a request differs from the agent's closest recorded one.
    fn why_not_recorded(&self, key: &(String, Digests)) -> String {
        let replies = self.replies.lock();
        let (agent, wanted) = key;
        let path = self.path.display();
        let changed_parts = |(_, recorded): &(String, Digests)| {
            let changed = wanted.iter().filter(|(part, digest)| recorded.get(*part) != Some(digest));
            changed.map(|(part, _)| part.as_str()).collect::<Vec<_>>()
        };
        let requests_of_agent = replies.keys().filter(|(recorded_agent, _)| recorded_agent == agent);
        match requests_of_agent.map(changed_parts).min_by_key(Vec::len) {
            Some(parts) => format!("this request differs from {path} in its {}; record it again", parts.join(" and ")),
            None => format!("{path} has no request of `{agent}`; record it again"),
        }
    }

    /// Makes the tool calls of the recordings, and gives the one that has had the same results.
    async fn follow(&self, key: &(String, Digests), request: &EngineRequest) -> Result<RecordedReply, BoxError> {
        let path = self.path.display();
        // None is used up, so that a run which has waited makes the same choices when it executes again.
        let recorded = self.replies.lock().get(key).cloned();
        let mut candidates = recorded.ok_or_else(|| self.why_not_recorded(key))?;
        candidates.retain(|recorded| recorded.version >= FORMAT_WITH_TOOLS);
        let mut first = candidates.front().cloned().ok_or_else(|| {
            permanent(format!("{path} is older than `call_tools`, and lacks the tool calls; record it again"))
        })?;
        let tools = request.tools().await?;
        let mut position = 0;
        let mut charged = 0;
        loop {
            let next = first.tool_calls.get(position);
            let calls = first.calls.iter().take(next.map_or(usize::MAX, |call| call.after_calls)).skip(charged);
            // As a turn, so that they are not charged again after a wait.
            request.turn(&format!("replay {position}"), charge(request, calls.cloned().collect())).await?;
            let Some(RecordedToolCall { tool: name, arguments, .. }) = next else { return Ok(first) };
            let tool = tools.iter().find(|tool| tool.name() == name);
            let tool =
                tool.ok_or_else(|| permanent(format!("{path} calls `{name}`, which the agent does not have")))?;
            let result = digest_of_result(&tool.call(request.ctx(), arguments.clone()).await);
            let is_same =
                |call: &RecordedToolCall| (&call.tool, &call.arguments, &call.result) == (name, arguments, &result);
            candidates.retain(|recorded| recorded.tool_calls.get(position).is_some_and(is_same));
            let unmatched = || permanent(format!("the tool `{name}` gave a result that {path} lacks; record it again"));
            first = candidates.front().cloned().ok_or_else(unmatched)?;
            charged = first.tool_calls[position].after_calls;
            position += 1;
        }
    }
}

async fn charge(request: &EngineRequest, calls: Vec<RecordedCall>) -> Result<()> {
    for RecordedCall { model, estimate: (input, output), charge, details } in calls {
        let mut call = request.reserve_call(&model, input, output).await?;
        call.charge(charge);
        call.itemize(details);
    }
    Ok(())
}

impl Engine for Replay {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let key = (request.contract().agent().to_owned(), digests(&request)?);
        let outputs = if self.calls_tools && request.contract().has_tools() {
            self.follow(&key, &request).await?.outputs
        } else {
            let recorded = self.next_reply(&key).ok_or_else(|| self.why_not_recorded(&key))?;
            charge(&request, recorded.calls).await?;
            recorded.outputs
        };
        let mut reply = EngineReply::new();
        for (name, json) in &outputs {
            let output = request.contract().outputs().iter().find(|output| output.type_name() == name);
            let output = output.ok_or_else(|| format!("the recording has a {name}, which is not wanted"))?;
            reply = reply.with_json(output, json)?;
        }
        Ok(reply)
    }
}

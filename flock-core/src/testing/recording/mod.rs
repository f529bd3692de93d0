//! Records an engine's replies in a file of JSON Lines, and replays them. This file has the format.
//!
//! | File | Job |
//! |---|---|
//! | `recorder`, `transcript` | Follow what an engine and its tools do, and write a line |
//! | `replay`, `tools` | Give a recorded reply, with the tools' effects or with real calls |
//! | `library`, `old_formats` | Find the lines that fit a request |
//! | `digest`, `reads` | Hash a request, and what was read for it |

mod digest;
mod library;
mod old_formats;
mod reads;
mod recorder;
mod replay;
mod tools;
mod transcript;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::digest::Digests;
use self::reads::RecordedRead;
pub use self::recorder::Recorder;
pub use self::replay::Replay;
use crate::data::types::versions::StoredJson;
use crate::{Charge, TokenDetails, ToolOutcome};

/// The format that is written. It added the reads, the state and the outcomes of tool calls.
const FORMAT: u32 = 3;
/// The format that added the tool calls.
const FORMAT_WITH_TOOLS: u32 = 2;

/// One line of a recording.
#[derive(Debug, Serialize, Deserialize)]
struct RecordedReply {
    version: u32,
    agent: String,
    request: Digests,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    /// It need not match. It only chooses among replies that all fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cascade: Option<String>,
    #[serde(flatten)]
    work: Work,
    /// Each output's type name and JSON.
    outputs: Vec<(String, Value)>,
}

/// What an engine and its tools have done for one request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Work {
    calls: Vec<RecordedCall>,
    /// In the order in which they ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<RecordedToolCall>,
    /// The first read of each source, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reads: Vec<RecordedRead>,
    /// The digest of the context that was read last, if it had changed since the first read, as during a wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    later_context: Option<String>,
    /// The digest of all the tools that were offered, if some are a server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    offered_tools: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    state: BTreeMap<String, RecordedState>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unrepeatable: Vec<Unrepeatable>,
}

/// One call of a model, which a replay charges to the budget again.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedCall {
    model: String,
    /// The input and output tokens that were reserved.
    estimate: (u64, u64),
    charge: Charge,
    #[serde(default, skip_serializing_if = "TokenDetails::is_empty")]
    details: TokenDetails,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedToolCall {
    /// How many of the model calls came before it.
    after_calls: usize,
    tool: String,
    arguments: Value,
    /// Only a hash, since a result may hold data that the file should not.
    result: String,
    /// `None` in format 2.
    outcome: Option<ToolOutcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    answered_by: Option<String>,
}

impl RecordedToolCall {
    fn has_same_arguments(&self, other: &Self) -> bool {
        self.tool == other.tool && self.arguments == other.arguments
    }
}

/// The last value that was set under a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedState {
    value: StoredJson,
    by_tool: bool,
}

/// Something that was done to the flock or read from it, and that a replay cannot do by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Unrepeatable {
    /// In words that follow "a tool has".
    action: String,
    by_tool: bool,
}

//! One `tools/call`: begins or takes up a call of the flock, attends to it, and makes the response.

use std::pin::pin;
use std::time::Duration;

use flock_core::unstable::schema::{ToolInput, tool_result};
use flock_core::unstable::trace::with_traceparent;
use flock_core::unstable::{Access, StartedCall, Submission};
use flock_core::{ArtifactId, Error, Flock, Following, Result};
use futures_util::FutureExt;
use rmcp::ErrorData;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, InputRequiredResult, InputResponses};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use uuid::Uuid;

use super::http::Admission;
use super::progress::Progress;
use super::questions::{Pause, Questions};
use super::tools::Tools;
use super::{Client, Context, errors};

/// How often a call in which nothing happens shows that it is alive, and looks at the inbox.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub(super) struct Request<'a> {
    pub(super) flock: &'a Flock,
    pub(super) tools: &'a Tools,
    pub(super) client: &'a Client,
    pub(super) context: &'a Context,
}

enum Ending {
    Finished(CallToolResult),
    Paused(Pause),
}

impl Request<'_> {
    /// It is made anew for each use, since embargoes end while a call is open.
    pub(super) fn access(&self) -> Access {
        self.client.identity.access(self.flock)
    }

    pub(super) async fn serve(
        &self,
        params: CallToolRequestParams,
        admission: Option<Admission>,
    ) -> Result<CallToolResponse, ErrorData> {
        let CallToolRequestParams { name, arguments, input_responses, request_state, .. } = params;
        let Some(tool) = self.tools.input_of(&name) else {
            return Err(ErrorData::invalid_params("there is no such tool; `tools/list` names them", None));
        };
        let input = match tool.value_in(arguments.unwrap_or_default().into()) {
            Ok(input) => input,
            Err(why) => return Ok(errors::of_refusal(&Error::InvalidArgument(why)).into()),
        };

        let is_resumed = request_state.is_some();
        let state = request_state.unwrap_or_else(|| Uuid::new_v4().to_string());
        let payload = input.to_string();
        let id = self.input_id(tool, input, &state);
        let opened = if is_resumed {
            self.access().resume_call(id, &self.tools.outputs).await
        } else {
            self.begin(tool, id, &payload).await
        };
        drop((payload, admission));
        let (mut call, events) = match opened {
            Ok(opened) => opened,
            Err(Error::UnknownArtifact(_)) => {
                let message = "`requestState` names no call of this caller with these arguments";
                return Err(ErrorData::invalid_params(message, None));
            }
            Err(error) => return Ok(errors::of_refusal(&error).into()),
        };

        let cascade = call.input().correlation_id().clone();
        let responses = input_responses.filter(|_| is_resumed).unwrap_or_default();
        let pause = match self.attend(&mut call, events, responses).await {
            Ok(Ending::Finished(result)) => return Ok(result.into()),
            Ok(Ending::Paused(pause)) => pause,
            Err(error) => return Ok(errors::of_call(&error, &cascade, &self.access()).await.into()),
        };
        call.leave();
        Ok(match pause {
            Pause::Ask(requests) => InputRequiredResult::new(Some(requests), Some(state)).into(),
            Pause::Leave(questions) => errors::of_waiting(&questions, &cascade, &self.access()).into(),
        })
    }

    /// The state is a random text, and the id of the call's input is a digest of it with the caller and the request. So
    /// no other caller can use it, none can make one for another's call, and any process with the store can check it.
    fn input_id(&self, tool: &ToolInput, mut input: Value, state: &str) -> ArtifactId {
        input.sort_all_objects();
        let caller = &self.client.identity;
        let named =
            json!([caller.name(), caller.labels(), caller.tenant(), caller.is_operator(), tool.info().name(), state]);
        let digest = Sha256::new_with_prefix("mcp call\n").chain_update(named.to_string());
        let digest = digest.chain_update(input.to_string()).finalize();
        uuid::Builder::from_custom_bytes(std::array::from_fn(|index| digest[index])).into_uuid().to_string().into()
    }

    async fn begin(&self, tool: &ToolInput, id: ArtifactId, payload: &str) -> Result<(StartedCall, Following)> {
        let access = self.access();
        if access.is_full()? {
            return Err(Error::AtCapacity);
        }
        let submission = Submission {
            id: Some(id),
            visibility: Some(access.default_visibility(tool.info())?),
            is_authenticated: self.client.is_authenticated,
            ..Submission::default()
        };
        let begun = access.call(tool.info(), payload, submission, &self.tools.outputs);
        match self.context.meta.get_traceparent() {
            Some(parent) => with_traceparent(parent, begun).await,
            None => begun.await,
        }
    }

    /// Reports the call's progress and sees to its questions, until it has ended or cannot go on in this request.
    async fn attend(&self, call: &mut StartedCall, mut events: Following, responses: InputResponses) -> Result<Ending> {
        let mut progress = Progress::new(self);
        let mut questions = Questions::new(self, call.input().correlation_id().clone());
        if let Some(pause) = questions.take_responses(responses).await? {
            return Ok(Ending::Paused(pause));
        }
        let mut heartbeat = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut outputs = pin!(call.outputs());
        let outputs = loop {
            let pause = tokio::select! {
                // Events come before a turn, so that a burst of them leads to one read of the inbox.
                biased;
                outputs = &mut outputs => break outputs,
                Some(event) = events.next() => {
                    progress.tell_of(&event).await;
                    questions.note(&event);
                    None
                }
                _ = heartbeat.tick() => {
                    progress.repeat().await;
                    questions.look_again();
                    None
                }
                turn = questions.next_turn() => questions.take_turn(turn).await?,
            };
            if let Some(pause) = pause {
                return Ok(Ending::Paused(pause));
            }
        };
        while let Some(Some(event)) = events.next().now_or_never() {
            progress.tell_of(&event).await;
        }
        Ok(Ending::Finished(CallToolResult::structured(tool_result(&self.tools.outputs, &outputs?)?)))
    }
}

//! Runs one request to its end, whether or not its caller stays.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use flock_core::application::{Cause, Outcome, Response};
use flock_core::{BoxError, Error, Usage};
use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::{OwnedMutexGuard, oneshot};
use tokio::time::Instant;

use super::host::{Caller, Host};
use super::ids;
use super::progress::{End, Progress};
use super::request::Create;
use super::storage::Thread;
use crate::intake::Room;

const REPLAY_TIME: Duration = Duration::from_secs(600);
const MAX_LIVE: usize = 10_000;
const MAX_WAITING_TURNS: usize = 16;

/// What a caller has sent, for the input mapper of [`Foundry::new`](super::Foundry::new).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Turn {
    /// The parts of its messages, with line breaks between.
    pub text: String,
    /// Up to 50 messages of the conversation or the previous responses, oldest first.
    pub history: Vec<Message>,
    /// Who asks.
    pub principal: String,
    /// The id of its conversation.
    pub conversation: Option<String>,
    /// The request's `metadata`.
    pub metadata: BTreeMap<String, String>,
    /// The header `x-agent-foundry-call-id`, to pass on to any service of Foundry that the workflow calls.
    pub call_id: Option<String>,
}

/// An earlier message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Message {
    /// `user` or `assistant`.
    pub role: String,
    /// Its parts, with line breaks between.
    pub text: String,
}

impl Message {
    fn of(item: &Value) -> Option<Self> {
        let parts: Vec<_> = item["content"].as_array()?.iter().filter_map(|part| part["text"].as_str()).collect();
        Some(Self { role: item["role"].as_str()?.to_owned(), text: parts.join("\n") })
    }
}

pub(super) struct Task {
    pub(super) host: Arc<Host>,
    pub(super) caller: Caller,
    pub(super) request: Create,
    pub(super) id: String,
    pub(super) progress: Arc<Progress>,
    /// Dropped once the response can be shown: it runs, waits for its conversation, or has ended.
    pub(super) begun: Option<oneshot::Sender<()>>,
    /// For the request.
    pub(super) room: Room,
}

/// What a turn has got so far.
#[derive(Default)]
struct Steps {
    floor: Option<OwnedMutexGuard<()>>,
    is_created: bool,
    usage: Option<Usage>,
}

impl Task {
    pub(super) async fn run(mut self) {
        let (_turn, mut steps) = (self.host.turns.subscribe(), Steps::default());
        // The mappers are the user's code.
        let end = AssertUnwindSafe(self.serve(&mut steps)).catch_unwind().await.unwrap_or_else(|_| Err(internal()));
        let Self { host, caller, request, id, progress, begun, room } = self;
        let mut response = progress.concluded(end.unwrap_or_else(|end| end), steps.usage);
        let stored = match (request.is_stored(), steps.is_created) {
            (false, _) => Ok(()),
            (true, true) => host.storage.update(&caller, response.clone()).await,
            // A turn that never began has no part in its conversation.
            (true, false) => host.storage.create(&caller, without_conversation(response.clone()), &[], &[]).await,
        };
        let is_kept =
            (stored.is_err() || request.is_stream() && request.is_background()) && host.live().len() < MAX_LIVE;
        if let Err(error) = stored {
            response = progress.concluded(storage_failed(error), steps.usage);
        }
        let key = caller.key(&id);
        if !is_kept {
            host.live().remove(&key);
        }
        progress.end(response);
        drop((steps, begun, _turn, request, room));
        if is_kept {
            let host = Arc::downgrade(&{ host });
            tokio::time::sleep(REPLAY_TIME).await;
            host.upgrade().inspect(|host| {
                let mut live = host.live();
                live.get(&key).is_some_and(|it| Arc::ptr_eq(it, &progress)).then(|| live.remove(&key));
            });
        }
    }

    async fn serve(&mut self, steps: &mut Steps) -> Result<End, End> {
        let (since, refused) = (Instant::now(), |why| End::Failed("invalid_prompt", why));
        let principal = (self.host.mappers.principal)(&self.caller.user);
        let principal = principal.ok_or_else(|| refused("This user may not use the agent.".to_owned()))?;
        self.request.messages().map_err(refused)?;
        steps.floor = self.take_floor().await?;

        let Self { host, caller, request, id, .. } = &*self;
        let thread = Thread { previous: request.previous_response_id.as_deref(), conversation: request.conversation() };
        let history = host.storage.history(caller, thread).await.map_err(storage_failed)?;
        let messages = request.messages().map_err(refused)?;
        let turn = Turn {
            text: messages.concat().join("\n"),
            history: history.iter().filter_map(Message::of).collect(),
            principal,
            conversation: thread.conversation.map(str::to_owned),
            metadata: request.metadata.clone().unwrap_or_default(),
            call_id: caller.call_id.clone(),
        };
        let start = host.served.start(&turn).map_err(refused)?.principal(turn.principal);
        let response = start.timeout(host.served.timeout().saturating_sub(since.elapsed())).await;
        let mut response = response.map_err(|error| match error {
            Error::Invalid(_) | Error::Refused(_) | Error::InvalidArgument(_) => refused(error.to_string()),
            Error::AtCapacity => at_capacity(),
            Error::ShutDown => End::ShutDown,
            _ => internal(),
        })?;
        if request.is_stored() {
            let item = |parts: &Vec<&str>| {
                let content = Value::from_iter(parts.iter().map(|text| json!({ "type": "input_text", "text": text })));
                let id = ids::message(id, &caller.user);
                json!({ "type": "message", "role": "user", "content": content, "id": id, "status": "completed" })
            };
            let input: Vec<_> = messages.iter().map(item).collect();
            host.storage.create(caller, self.progress.response(), &history, &input).await.map_err(storage_failed)?;
            steps.is_created = true;
        }
        self.begun = None;
        let end = self.relay(&mut response).await;
        steps.usage = response.usage();
        end
    }

    async fn take_floor(&mut self) -> Result<Option<OwnedMutexGuard<()>>, End> {
        let Some(lock) = self.request.conversation().map(|id| self.host.conversation(self.caller.key(id))) else {
            return Ok(None);
        };
        if let Ok(floor) = lock.clone().try_lock_owned() {
            return Ok(Some(floor));
        }
        if Arc::strong_count(&lock) > MAX_WAITING_TURNS + 1 {
            return Err(at_capacity());
        }
        self.begun = None;
        tokio::select! {
            floor = tokio::time::timeout(self.host.served.timeout(), lock.lock_owned()) => floor.map(Some).map_err(|_| timed_out()),
            () = self.progress.cancellation.notified() => Err(End::Cancelled),
        }
    }

    async fn relay(&self, response: &mut Response) -> Result<End, End> {
        loop {
            let output = tokio::select! {
                output = response.next() => output,
                () = self.progress.cancellation.notified() => {
                    response.cancel();
                    response.outcome().await;
                    return Ok(End::Cancelled);
                }
            };
            let Some(output) = output else { break };
            let text = match self.host.mappers.outputs.get(output.type_name()) {
                Some(text) => text(&output),
                None => output.to_json().map(|json| json.to_string()),
            };
            self.progress.add_message(&ids::message(&self.id, &self.caller.user), &text.map_err(|_| internal())?);
        }
        Ok(match response.outcome().await {
            Outcome::Succeeded => End::Completed,
            Outcome::Failed(cause) => End::Failed("server_error", cause.to_string()),
            Outcome::TimedOut => timed_out(),
            _ => End::ShutDown,
        })
    }
}

fn without_conversation(mut response: Value) -> Value {
    response.as_object_mut().map(|fields| fields.shift_remove("conversation"));
    response
}

fn internal() -> End {
    End::Failed("server_error", Cause::Internal.to_string())
}

fn timed_out() -> End {
    End::Failed("server_error", "timed_out: the deadline has passed".to_owned())
}

fn at_capacity() -> End {
    End::Failed("rate_limit_exceeded", Error::AtCapacity.to_string())
}

fn storage_failed(error: BoxError) -> End {
    tracing::error!(%error, "the storage of responses failed");
    End::Failed("server_error", "storage_error: the response could not be stored".to_owned())
}

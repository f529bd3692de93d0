//! Puts the questions of a call to its client, and gives their answers to the inbox.

use std::collections::HashMap;
use std::time::Duration;

use flock_core::unstable::Access;
use flock_core::{Approval, ArtifactId, CorrelationId, Error, Event, FlockType, InboxItem, Result};
use rmcp::RoleServer;
use rmcp::model::{
    ClientResult, ElicitResult, ElicitationAction, InputRequest, InputRequests, InputResponses, ProtocolVersion,
    ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::call::Request;
use super::form::Form;
use crate::refusal::shortened;

/// Until how long after its start a request waits for a question that it cannot ask. Many clients give up after a
/// minute, which would cancel the call and withdraw the question.
const PATIENCE: Duration = Duration::from_secs(30);
/// How often one request shows a form whose answers are invalid.
const MAX_TRIES: usize = 10;
/// How many forms go into one response. The others follow in the next.
const MAX_FORMS: usize = 100;

pub(super) struct Questions<'a> {
    request: &'a Request<'a>,
    cascade: CorrelationId,
    started_at: Instant,
    /// Whether the inbox may have changed since it was read.
    is_stale: bool,
    /// When to stop waiting, if only others can let the call go on.
    leave_at: Option<Instant>,
    open_form: Option<OpenForm>,
    /// Why each of the answers to a question was not taken.
    refusals: HashMap<ArtifactId, Vec<String>>,
}

/// Why a request ends before its call. The cascade stays as it is.
pub(super) enum Pause {
    /// The client is to come back with the answers.
    Ask(InputRequests),
    /// These questions, and any that the caller may not see, are left to the inbox.
    Leave(Vec<InboxItem>),
}

/// What is to be done next.
pub(super) enum Turn {
    ReadInbox,
    /// `None` if the client could not show the form.
    TakeResponse(InboxItem, Option<ElicitResult>),
    Leave,
}

/// A form that the client of a session is showing. To drop it withdraws it.
struct OpenForm {
    question: InboxItem,
    /// `None` once the client has responded.
    handle: Option<RequestHandle<RoleServer>>,
}

impl<'a> Questions<'a> {
    pub(super) fn new(request: &'a Request<'a>, cascade: CorrelationId) -> Self {
        let started_at = Instant::now();
        Self {
            request,
            cascade,
            started_at,
            is_stale: false,
            leave_at: None,
            open_form: None,
            refusals: HashMap::new(),
        }
    }

    pub(super) fn note(&mut self, event: &Event) {
        self.is_stale |= match event {
            Event::Published(artifact) => Access::concerns_inbox(artifact),
            Event::Lagged(_) => true,
            // A question has expired, or its run has ended without it.
            Event::RunStarted { .. } | Event::RunFinished(_) => self.open_form.is_some() || self.leave_at.is_some(),
            _ => false,
        };
    }

    pub(super) fn look_again(&mut self) {
        self.is_stale = true;
    }

    /// To drop the future loses nothing.
    pub(super) async fn next_turn(&mut self) -> Turn {
        if self.is_stale {
            return Turn::ReadInbox;
        }
        if let Some(form) = &mut self.open_form {
            return Turn::TakeResponse(form.question.clone(), form.response().await);
        }
        match self.leave_at {
            Some(time) => sleep_until(time).await,
            None => std::future::pending().await,
        }
        Turn::Leave
    }

    pub(super) async fn take_turn(&mut self, turn: Turn) -> Result<Option<Pause>> {
        match self.try_turn(turn).await {
            // An error would cancel the call. Its next heartbeat tries again.
            Err(error @ Error::Store(_)) => {
                tracing::warn!(%error, "the questions of an MCP call could not be seen to");
                self.leave_at = None;
                self.open_form.take_if(|form| form.handle.is_none());
                Ok(None)
            }
            other => other,
        }
    }

    async fn try_turn(&mut self, turn: Turn) -> Result<Option<Pause>> {
        match turn {
            Turn::ReadInbox => self.ask().await,
            Turn::TakeResponse(question, Some(response)) => {
                self.open_form = None;
                if self.answer(&question, response).await? { Ok(None) } else { self.leave().await }
            }
            Turn::TakeResponse(_, None) | Turn::Leave => self.leave().await,
        }
    }

    /// Takes the responses that a repeated request brings, as far as they are to open questions of this call.
    pub(super) async fn take_responses(&mut self, mut responses: InputResponses) -> Result<Option<Pause>> {
        if responses.is_empty() {
            return Ok(None);
        }
        let mut may_go_on = true;
        for question in self.visible().await? {
            let response = responses.remove(&question.id().to_string());
            if let Some(response) = response.and_then(|response| serde_json::from_value(response).ok()) {
                may_go_on &= self.answer(&question, response).await?;
            }
        }
        if may_go_on { Ok(None) } else { self.leave().await }
    }

    async fn visible(&self) -> Result<Vec<InboxItem>> {
        self.request.access().inbox().correlation_id(&self.cascade).await
    }

    async fn leave(&self) -> Result<Option<Pause>> {
        Ok(Some(Pause::Leave(self.visible().await?)))
    }

    async fn ask(&mut self) -> Result<Option<Pause>> {
        self.is_stale = false;
        self.leave_at = None;
        let caller = self.request.access();
        if let Some(form) = &self.open_form
            && !caller.inbox().id(form.question.id()).await?.is_empty()
        {
            return Ok(None);
        }
        self.open_form = None;

        let all = self.request.flock.inbox().correlation_id(&self.cascade).await?;
        let mut own = if all.is_empty() || !self.client_shows_forms() { Vec::new() } else { self.visible().await? };
        own.retain(|question| caller.may_answer(question));
        let context = self.request.context;
        let is_stateless = context.protocol_version().is_some_and(|it| it >= ProtocolVersion::V_2026_07_28);
        match own.first() {
            None if all.is_empty() => {}
            None => {
                let may_close = self.request.client.shares_inbox || all.iter().any(|it| it.deadline().is_some());
                self.leave_at = Some(self.started_at + if may_close { PATIENCE } else { Duration::ZERO });
            }
            Some(_) if is_stateless => {
                let keyed = |question: &InboxItem| {
                    Ok((question.id().to_string(), InputRequest::Elicitation(self.form(question)?)))
                };
                return Ok(Some(Pause::Ask(own.iter().take(MAX_FORMS).map(keyed).collect::<Result<_>>()?)));
            }
            Some(question) => {
                let form = ServerRequest::ElicitRequest(self.form(question)?);
                match context.peer.send_cancellable_request(form, PeerRequestOptions::no_options()).await {
                    Ok(handle) => self.open_form = Some(OpenForm { question: question.clone(), handle: Some(handle) }),
                    Err(_) => return self.leave().await,
                }
            }
        }
        Ok(None)
    }

    fn client_shows_forms(&self) -> bool {
        let declared = self.request.context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
        // One that names no mode means forms.
        declared.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
    }

    fn form(&self, question: &InboxItem) -> Result<rmcp::model::ElicitRequest> {
        let refusal = self.refusals.get(question.id()).and_then(|refusals| refusals.last());
        Form::of(question).request(refusal.map(String::as_str))
    }

    /// False if the question is to be left to the inbox.
    async fn answer(&mut self, question: &InboxItem, response: ElicitResult) -> Result<bool> {
        self.is_stale = true;
        let payload = match response.action {
            ElicitationAction::Accept => Form::of(question).read(response.content),
            // Only an approval has an answer that says no.
            ElicitationAction::Decline if question.answer_type() == Approval::NAME => {
                Ok(json!(Approval::denied("the person who was asked has declined")).to_string())
            }
            _ => return Ok(false),
        };
        let name = self.request.client.identity.name();
        let answered = async { self.request.access().answer(question.id().clone(), &payload?, name).await };
        match answered.await {
            // Another answer or the deadline came first, or the program has changed and asks anew.
            Ok(_) | Err(Error::QuestionClosed { .. } | Error::Incompatible(_)) => Ok(true),
            Err(error @ (Error::Invalid(_) | Error::InvalidArgument(_) | Error::TooLarge { .. })) => {
                let refusals = self.refusals.entry(question.id().clone()).or_default();
                refusals.push(shortened(error.to_string()));
                Ok(refusals.len() < MAX_TRIES)
            }
            Err(Error::Forbidden(_) | Error::ShutDown) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl OpenForm {
    async fn response(&mut self) -> Option<ElicitResult> {
        let response = (&mut self.handle.as_mut()?.rx).await;
        self.handle = None;
        match response {
            Ok(Ok(ClientResult::ElicitResult(result))) => Some(result),
            _ => None,
        }
    }
}

impl Drop for OpenForm {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(handle.cancel(Some("the question is no longer asked".to_owned())));
        }
    }
}

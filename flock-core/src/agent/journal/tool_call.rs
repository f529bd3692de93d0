//! Makes a tool call once in a run: waits for its approval, executes it, and keeps its result.

use serde_json::Value as Json;

use super::question::{Lookup, Reply};
use super::suspension::{QuestionWait, Wait};
use super::{Entries, PersonQuestion, canonical_json};
use crate::agent::ctx::observer::Action;
use crate::agent::trace::OpenSpan;
use crate::data::types::Value;
use crate::store::durable::journal::{JournalEntry, StateWrites};
use crate::{Approval, BoxError, Ctx, Error, Event, FlockType, Tool, ToolCall, ToolCallRecord, ToolOutcome};

/// The calls that have ended, in the order in which they began.
pub(super) fn recorded_in(entries: &Entries) -> Vec<ToolCallRecord> {
    let mut calls = Vec::new();
    for entry in entries.values() {
        if let JournalEntry::ToolCall { number, call, .. } = &**entry {
            calls.push((*number, call.clone()));
        }
    }
    calls.sort_by_key(|(number, _)| *number);
    calls.into_iter().map(|(_, call)| call.into()).collect()
}

impl Tool {
    /// Calls the tool on behalf of a run, unless the run's journal has the result of this very call. If the call needs
    /// approval, the run is suspended until a person answers.
    ///
    /// # Errors
    ///
    /// The tool's own error, or one that says that the arguments are invalid, that the tool has panicked, or that its
    /// approval was denied or has expired. An engine gives its text to the model as the result.
    pub async fn call(&self, ctx: &Ctx, arguments: Json) -> Result<Json, BoxError> {
        let written = canonical_json::with_schema(arguments.clone(), self.parameters().clone());
        let ctx = ctx.in_scope(ctx.next_key(&["tool", self.name(), &written]).key);
        match ctx.for_observed_tool() {
            // Boxed, so that the future of an ordinary call stays small.
            Some(observed) => Box::pin(self.call_observed(&observed, arguments)).await,
            None => self.call_once(&ctx, arguments).await,
        }
    }

    async fn call_observed(&self, ctx: &Ctx, arguments: Json) -> Result<Json, BoxError> {
        let is_from_journal = ctx.journal().get(ctx.scope.key).is_some();
        let result = ctx.observing_handles(self.call_once(ctx, arguments)).await;
        let id = ctx.call_id();
        let listed = ctx.journal().state().tool_calls.iter().rfind(|call| call.id == id).cloned();
        if let Some(call) = &listed {
            ctx.tell_observer(Action::CalledTool { tool: self, call, result: &result, is_from_journal });
        }
        result
    }

    async fn call_once(&self, ctx: &Ctx, arguments: Json) -> Result<Json, BoxError> {
        ctx.act_on_answers();
        if let Some(JournalEntry::ToolCall { result, state, .. }) = ctx.journal().get(ctx.scope.key).as_deref() {
            ctx.set_again(state);
            return Ok(result.as_deref().map_err(String::clone)?.parse()?);
        }
        ctx.check_not_suspended()?;
        ctx.journal().activity.in_flight(self.call_anew(ctx, arguments)).await
    }

    async fn call_anew(&self, ctx: &Ctx, arguments: Json) -> Result<Json, BoxError> {
        let mut call = ToolCallRecord {
            id: ctx.call_id(),
            tool: self.name().to_owned(),
            arguments: self.annotated(arguments),
            outcome: ToolOutcome::Started,
            question: None,
            answered_by: None,
        };
        let mark = ctx.state_mark();
        let result = match self.refusal(ctx, &mut call).await? {
            Some((outcome, error)) => {
                call.outcome = outcome;
                if let Some(span) = OpenSpan::tool(ctx, self.name(), &call.arguments) {
                    let word = serde_json::json!(outcome);
                    span.fail(self.kind_of_error(&call.arguments, word.as_str().unwrap_or("error")), &error);
                }
                Err(error)
            }
            None => {
                ctx.list_and_announce(&call);
                let result = self.execute(ctx, call.arguments.clone()).await;
                call.outcome = if result.is_ok() { ToolOutcome::Succeeded } else { ToolOutcome::Failed };
                result
            }
        };
        let entry = JournalEntry::ToolCall {
            number: ctx.list_and_announce(&call),
            call: (&call).into(),
            result: result.as_ref().map(Json::to_string).map_err(BoxError::to_string),
            state: ctx.state_since(mark),
        };
        ctx.act_on_answers();
        ctx.keep_if_room(ctx.scope.key, entry).await;
        result
    }

    /// Why the call must not execute, if so. Who has decided that goes into `call`.
    async fn refusal(&self, ctx: &Ctx, call: &mut ToolCallRecord) -> Result<Option<(ToolOutcome, BoxError)>, Error> {
        let key = ctx.scope.key.child("approval");
        // A person's denial stands, even if the program has since ceased to ask about such calls.
        if self.approval_rule().is_none() && ctx.journal().get(key).is_none() {
            return Ok(None);
        }
        let (arguments, needs_approval) = match self.review(&call.arguments) {
            Ok(reviewed) => reviewed,
            Err(error) => return Ok(Some((ToolOutcome::Failed, error))),
        };
        let shown = canonical_json::with_schema(arguments.clone(), self.parameters().clone());
        let open = match ctx.look_up(key, &shown, Approval::INFO) {
            Lookup::Closed(reply) => return Ok(refusal_in(reply, call)),
            Lookup::Open(id) => Some(id),
            Lookup::NotAsked if needs_approval => None,
            Lookup::NotAsked => return Ok(None),
        };

        let subject = Value::new(ToolCall { tool: self.name().to_owned(), arguments });
        if let Err(error) = ctx.services.validate(subject.info, &*subject.payload) {
            return Ok(Some((ToolOutcome::Failed, error.into())));
        }
        if let Err(error) = ctx.check_can_wait() {
            ctx.journal().activity.fail(error).await;
            return Err(ctx.execution_has_ended());
        }
        let rule = self.approval_rule().cloned().unwrap_or_default();
        let question =
            PersonQuestion { subject, answer_type: Approval::INFO, answerers: rule.answerers, within: rule.within };
        Err(ctx.wait(Wait::Question(QuestionWait { key, shown, open, question })).await)
    }
}

fn refusal_in(Reply { question, answer, by, .. }: Reply, call: &mut ToolCallRecord) -> Option<(ToolOutcome, BoxError)> {
    call.question = Some(question);
    call.answered_by = by;
    let (outcome, message) = match answer.as_ref().and_then(|answer| answer.payload.downcast_ref::<Approval>()) {
        Some(approval) if approval.is_granted() => return None,
        Some(approval) => {
            let reason = approval.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
            (ToolOutcome::Denied, format!("this call was not made, because a person denied it{reason}"))
        }
        None => (ToolOutcome::Expired, "this call was not made, because nobody approved it in time".to_owned()),
    };
    Some((outcome, message.into()))
}

impl Ctx {
    /// Adds a call that a recording has to the run's record, once, without making it.
    pub(crate) async fn list_recorded_call(&self, mut call: ToolCallRecord) {
        let ctx = self.in_scope(self.next_key(&["recorded tool call", &call.tool, &call.arguments.to_string()]).key);
        if ctx.journal().get(ctx.scope.key).is_some() {
            return;
        }
        call.id = ctx.call_id();
        if matches!(call.outcome, ToolOutcome::Succeeded | ToolOutcome::Failed) {
            ctx.list_and_announce(&ToolCallRecord { outcome: ToolOutcome::Started, ..call.clone() });
        }
        let entry = JournalEntry::ToolCall {
            number: ctx.list_and_announce(&call),
            call: (&call).into(),
            result: Ok(Json::Null.to_string()),
            state: StateWrites::new(),
        };
        ctx.keep_if_room(ctx.scope.key, entry).await;
    }

    /// Puts the call into the run's list, in place of its earlier state, and gives its position there.
    fn list_and_announce(&self, call: &ToolCallRecord) -> usize {
        self.services.emit(|| Event::ToolCall {
            run_id: self.run_id(),
            agent: self.run.agent.name().to_string(),
            correlation_id: self.correlation_id().clone(),
            call: call.clone(),
            visibility: self.run.visibility(self.services.clock.now()),
        });
        let mut state = self.journal().state();
        let next = state.tool_calls.len();
        let position = *state.tool_call_positions.entry(self.scope.key).or_insert(next);
        match state.tool_calls.get_mut(position) {
            Some(listed) => listed.clone_from(call),
            None => state.tool_calls.push(call.clone()),
        }
        position
    }
}

//! Takes a chat to its completion, and asks again in another form where a refusal says which.

use std::borrow::Cow;

use flock_core::{BoxError, EngineRequest};
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;

use super::Hosted;
use super::bill::Bill;
use super::failure::Failure;
use super::plan::{self, Plan};
use super::reply::Reply;
use super::wire::Wire;
use crate::chat::{Chat, Completion};
use crate::trace::CallTrace;
use crate::{LlmError, streamed};

impl Hosted {
    pub(crate) async fn complete(&self, chat: &Chat, request: &EngineRequest) -> Result<Completion, BoxError> {
        let began = self.learned.adjustments();
        let mut adjustments = began;
        loop {
            let plan = &self.plan(chat, adjustments).map_err(|reason| LlmError::config(&self.name, reason))?;
            let error = match self.call_with(chat, plan, request).await {
                Ok(completion) => {
                    self.learned.note_passed(plan, began);
                    return Ok(completion);
                }
                Err(error) => error,
            };
            adjustments = error.downcast_ref().and_then(|error| self.adjust(chat, plan, error)).ok_or(error)?;
        }
    }

    async fn call_with<'a>(
        &'a self,
        chat: &Chat,
        plan: &Plan,
        request: &EngineRequest,
    ) -> Result<Completion, BoxError> {
        let send = |model: Cow<'a, Self>, trace| async move { model.send(chat, plan, request, trace).await };
        let describe = |trace: &CallTrace| self.trace_chat(trace, chat, plan);
        self.call(request, chat.estimate(), plan::timeout(&plan.options), describe, send).await
    }

    async fn send(
        &self,
        chat: &Chat,
        plan: &Plan,
        request: &EngineRequest,
        trace: CallTrace,
    ) -> (Result<Completion, LlmError>, Bill) {
        let mut listener = streamed::listener(chat, request);
        let emit = |text: &str| {
            trace.hear(|heard| heard.text.push_str(text));
            listener(&self.settings.redact_keys(text));
        };
        let exchange = async {
            match plan.wire {
                Wire::Ollama => self.ask_ollama(chat, plan, emit, &trace).await,
                wire if plan.streams => self.stream(self.request(chat, plan), wire, emit, &trace).await,
                _ => self.ask_whole(chat, plan, &trace).await,
            }
        };
        // genai logs the bodies of responses when tracing, and those of a stream's errors always. They may echo the key.
        let reply = if plan.streams || LevelFilter::current() == LevelFilter::TRACE {
            exchange.with_subscriber(tracing::Dispatch::none()).await
        } else {
            exchange.await
        };
        match reply {
            Ok(reply @ Reply { bill, .. }) => {
                reply.tell(&trace);
                trace.succeed(if reply.calls.is_empty() { "stop" } else { "tool_call" });
                (self.completion(reply, chat, plan).map(|completion| Completion { trace, ..completion }), bill)
            }
            Err(failure) => failure.into_outcome(),
        }
    }

    async fn ask_whole(&self, chat: &Chat, plan: &Plan, trace: &CallTrace) -> Result<Reply, Failure> {
        let (target, messages, options) = self.request(chat, plan);
        let (body, parsed) = match self.client.exec_chat(target, messages, Some(&options)).await {
            Ok(mut response) => (response.captured_raw_body.take().unwrap_or_default(), response.into()),
            Err(genai::Error::ChatResponseGeneration { response_body, .. }) => (*response_body, Default::default()),
            Err(error) => return self.failed(error),
        };
        self.unless_failed(plan.wire.read(&body, parsed), &body, trace)
    }
}

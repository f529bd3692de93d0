//! Tells a client that has asked for it which runs of its call start and end.

use std::time::Duration;

use flock_core::Event;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use tokio::time::Instant;

use super::call::Request;

/// A fan-out may have thousands of runs. Those beyond this in one second are not told of.
const MAX_PER_SECOND: u32 = 20;

pub(super) struct Progress<'a> {
    request: &'a Request<'a>,
    token: Option<ProgressToken>,
    /// How many notifications have been sent. How much work is left is never known.
    sent: u32,
    message: String,
    /// When the current second began, and `sent` at that time.
    second: (Instant, u32),
}

impl<'a> Progress<'a> {
    pub(super) fn new(request: &'a Request<'a>) -> Self {
        let token = request.context.meta.get_progress_token();
        Self { request, token, sent: 0, message: "the call has begun".to_owned(), second: (Instant::now(), 0) }
    }

    pub(super) async fn tell_of(&mut self, event: &Event) {
        if self.token.is_none() {
            return;
        }
        let caller = self.request.access();
        let (agent, state) = match event {
            // A read that fails costs one notification, and not the call.
            Event::RunStarted { agent, inputs, .. } if caller.sees_run_on(agent, inputs).await.unwrap_or(false) => {
                (agent.as_str(), "is running")
            }
            Event::RunRetrying { agent, visibility, .. } if caller.sees(visibility) => (agent.as_str(), "tries again"),
            Event::RunWaiting { agent, visibility, .. } if caller.sees(visibility) => (agent.as_str(), "is waiting"),
            Event::RunFinished(run) if caller.sees(run.visibility()) => {
                (run.agent(), if run.failure().is_some() { "has failed" } else { "has finished" })
            }
            _ => return,
        };
        self.message = format!("{agent} {state}");
        self.repeat().await;
    }

    /// Sends the latest message.
    pub(super) async fn repeat(&mut self) {
        let Some(token) = &self.token else { return };
        if self.second.0.elapsed() >= Duration::from_secs(1) {
            self.second = (Instant::now(), self.sent);
        }
        if self.sent - self.second.1 < MAX_PER_SECOND {
            self.sent += 1;
            let progress = ProgressNotificationParam::new(token.clone(), self.sent.into()).with_message(&self.message);
            // If the client has gone, its transport cancels the call.
            _ = self.request.context.peer.notify_progress(progress).await;
        }
    }
}

//! One run with one hosted decision model.

use std::time::Duration;

use flock_core::{BoxError, EngineReply, EngineRequest};
use futures_util::future::try_join_all;
use serde_json::Value;

use super::inquiry::{Inquiry, Probabilities, Query};
use super::protocol::Protocol;
use crate::LlmError;
use crate::cache::Cache;
use crate::chat::Files;
use crate::hosted::{Hosted, Post};
use crate::model::ModelName;
use crate::options::Api;

pub(super) async fn decide(
    model: &Hosted,
    request: &EngineRequest,
    timeout: Option<Duration>,
    cache: Option<&Cache>,
) -> Result<EngineReply, BoxError> {
    let name = ModelName::parse(&model.name)?;
    let (protocol, inquiry) = (Protocol::of(name, model.api)?, Inquiry::of(request)?);
    let (asker, requests) = (Asker { model, protocol, request, timeout, cache }, protocol.requests(name, &inquiry)?);
    let asked: Vec<_> = requests.iter().map(|(post, queries)| asker.ask(post, queries)).collect();
    inquiry.reply(request, &try_join_all(asked).await?.concat(), name.full)
}

/// The body of each request, without the data of its images.
pub(super) fn preview(name: ModelName<'_>, api: Option<Api>, request: &EngineRequest) -> Result<String, BoxError> {
    let (protocol, inquiry, mut text) = (Protocol::of(name, api)?, Inquiry::of(request)?, String::new());
    for (post, _) in protocol.requests(name, &inquiry)? {
        let body = inquiry.images.iter().fold(post.body, |body, image| {
            body.replace(&format!("{}\"", image.to_base64()), &format!("({} bytes)\"", image.bytes().len()))
        });
        text.push_str(&format!("\n--- {}\n{:#}\n", post.endpoint, body.parse::<Value>()?));
    }
    Ok(text)
}

struct Asker<'a> {
    model: &'a Hosted,
    protocol: Protocol,
    request: &'a EngineRequest,
    timeout: Option<Duration>,
    cache: Option<&'a Cache>,
}

impl Asker<'_> {
    async fn ask<'q>(&self, post: &Post, queries: &[Query<'q>]) -> Result<Vec<Probabilities<'q>>, BoxError> {
        let slot = self
            .cache
            .map(|cache| cache.slot(&self.model.address(), &post.body, &Files::default(), self.request.ctx()));
        let cached = slot.as_ref().and_then(|slot| slot.get()?.parse::<Value>().ok());
        if let Some(found) = cached.and_then(|answers| self.protocol.read(queries, &answers).ok()) {
            return Ok(found);
        }
        let read = |answers: &Value| self.protocol.read(queries, answers);
        match self.model.post(post, self.request, self.timeout, read).await {
            Ok((found, answers)) => {
                slot.into_iter().for_each(|slot| slot.put(&answers));
                Ok(found)
            }
            // A content filter refuses every question at once.
            Err(error) if matches!(error.downcast_ref(), Some(LlmError::Refused { .. })) => {
                Ok(vec![None; queries.len()])
            }
            Err(error) => Err(error),
        }
    }
}

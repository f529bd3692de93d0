//! How the providers of decisions differ.

use serde_json::Value;

use super::inquiry::{Form, Inquiry, Probabilities, Query};
use super::system_one::{self, Images};
use super::{cannot_decide, openai};
use crate::LlmError;
use crate::chat::estimate_tokens;
use crate::hosted::Post;
use crate::model::ModelName;
use crate::options::Api;

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    SystemOne(Images),
    OpenAi,
}

impl Protocol {
    pub(super) fn of(name: ModelName<'_>, api: Option<Api>) -> Result<Self, LlmError> {
        match name.provider {
            "jev" => Ok(Self::SystemOne(Images::Assets)),
            "clef" => Ok(Self::SystemOne(Images::DataUrls)),
            // Azure serves both, and a deployment has the name of its model unless the user chose another.
            "azure" if api == Some(Api::Decisions) || name.model.starts_with("gpt-") => Ok(Self::OpenAi),
            "azure" => Ok(Self::SystemOne(Images::Refused)),
            "openai" => Ok(Self::OpenAi),
            _ => Err(cannot_decide(name.full)),
        }
    }

    /// As few requests as the provider allows, each with the queries that it holds.
    pub(super) fn requests<'i, 'a>(
        self,
        name: ModelName<'_>,
        inquiry: &'i Inquiry<'a>,
    ) -> Result<Vec<(Post, &'i [Query<'a>])>, LlmError> {
        let limit = match self {
            Self::SystemOne(_) => usize::MAX,
            Self::OpenAi => openai::MAX_QUESTIONS,
        };
        inquiry.queries.chunks(limit).map(|queries| Ok((self.request(name, inquiry, queries)?, queries))).collect()
    }

    fn request(self, name: ModelName<'_>, inquiry: &Inquiry<'_>, queries: &[Query<'_>]) -> Result<Post, LlmError> {
        let (endpoint, body) = match self {
            Self::SystemOne(images) => {
                let body = system_one::body(name.model, inquiry, queries, images);
                ("systemone", body.map_err(|reason| LlmError::config(name.full, reason))?)
            }
            Self::OpenAi => ("decisions", openai::body(name.model, inquiry, queries)),
        };
        let body = body.to_string();
        let base64: usize = inquiry.images.iter().map(|image| image.bytes().len().div_ceil(3) * 4).sum();
        let input = estimate_tokens(body.len().saturating_sub(base64), &inquiry.images);
        let output = queries.iter().map(|query| match query.form {
            Form::Choice(options) | Form::Scale(options) => options.len() as u64,
            Form::YesNo | Form::Item(_) => 1,
        });
        Ok(Post { endpoint, body, images: inquiry.images.clone(), estimate: (input, output.sum()) })
    }

    /// One entry for each query, or what is wrong with the answers.
    pub(super) fn read<'a>(self, queries: &[Query<'a>], answers: &Value) -> Result<Vec<Probabilities<'a>>, String> {
        let read = |query: &Query<'a>| match self {
            Self::SystemOne(_) => query.check(system_one::finding(query, answers)),
            Self::OpenAi => query.check(openai::finding(query, answers)),
        };
        queries.iter().map(read).collect()
    }
}

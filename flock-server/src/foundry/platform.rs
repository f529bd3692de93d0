//! The storage service of a Foundry project.

use std::sync::Arc;
use std::time::Duration;

use azure_core::credentials::TokenCredential;
use azure_core::http::{
    ClientOptions, Context, ExponentialRetryOptions, Method, Pipeline, PipelineSendOptions, Request, RetryOptions,
    StatusCode, Transport,
};
use azure_identity::{ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId};
use flock_core::BoxError;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::Url;
use serde_json::{Value, json};

use super::host::Caller;
use super::storage::{HISTORY, Stored, Thread};
use super::{ids, variable};

const SCOPE: &str = "https://ai.azure.com/.default";
/// The key of the metadata that says whose a stored response is.
const OWNER: &str = "flock.owner";
/// For a call with all its retries.
const TIMEOUT: Duration = Duration::from_secs(30);
const RETRIES: u32 = 3;

pub(super) type TokenSource = Box<dyn Fn() -> BoxFuture<'static, Result<String, BoxError>> + Send + Sync>;

pub(super) fn managed_identity() -> Result<TokenSource, BoxError> {
    let endpoint = Url::parse(&variable("IDENTITY_ENDPOINT").unwrap_or("http://localhost".to_owned()))?;
    let client = flock_net::http_client(&endpoint, &["http/1.1"])?.no_proxy().timeout(TIMEOUT).build()?;
    let credential = ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
        user_assigned_id: variable("AZURE_CLIENT_ID").map(UserAssignedId::ClientId),
        client_options: ClientOptions { transport: Some(Transport::new(Arc::new(client))), ..ClientOptions::default() },
    }))?;
    Ok(Box::new(move || {
        let credential = credential.clone();
        async move { Ok(credential.get_token(&[SCOPE], None).await?.token.secret().to_owned()) }.boxed()
    }))
}

pub(super) struct Platform {
    base: Url,
    /// Azure's own, which tries again after a throttled or failed request, and obeys `Retry-After`.
    pipeline: Pipeline,
    token: TokenSource,
}

impl Platform {
    pub(super) fn new(endpoint: &str, token: TokenSource) -> Stored<Self> {
        let base = Url::parse(&format!("{}/storage/", endpoint.trim_end_matches('/'))).ok();
        let base = base.filter(|url| url.scheme().starts_with("http")).ok_or("the project's endpoint is not a URL")?;
        let client = flock_net::http_client(&base, &["http/1.1"])?.build()?;
        let options = ClientOptions {
            transport: Some(Transport::new(Arc::new(client))),
            retry: RetryOptions::exponential(ExponentialRetryOptions { max_retries: RETRIES, ..Default::default() }),
            ..ClientOptions::default()
        };
        let version = env!("CARGO_PKG_VERSION");
        let pipeline = Pipeline::new(Some("flock-agents"), Some(version), options, Vec::new(), Vec::new(), None);
        Ok(Self { base, pipeline, token })
    }

    /// `None` for a 404.
    async fn call(
        &self,
        caller: &Caller,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Option<Value>,
    ) -> Stored<Option<Value>> {
        let mut url = self.base.join(path)?;
        url.query_pairs_mut().append_pair("api-version", "v1").extend_pairs(query);
        let mut request = Request::new(url, method);
        request.insert_header("authorization", format!("Bearer {}", (self.token)().await?));
        if let Some(call_id) = &caller.call_id {
            request.insert_header("x-agent-foundry-call-id", call_id.clone());
        }
        if let Some(body) = body {
            request.insert_header("content-type", "application/json");
            request.set_body(body.to_string());
        }
        let context = Context::new();
        let options = PipelineSendOptions { skip_checks: true, ..PipelineSendOptions::default() };
        let reply = tokio::time::timeout(TIMEOUT, self.pipeline.send(&context, &mut request, Some(options))).await;
        let reply = reply.map_err(|_| format!("{method} {path} has not succeeded in {TIMEOUT:?}"))??;
        match reply.status() {
            StatusCode::NotFound => Ok(None),
            status if !status.is_success() => Err(format!("{method} {path} gave {status}").into()),
            _ if reply.body().is_empty() => Ok(Some(Value::Null)),
            _ => Ok(Some(serde_json::from_slice(reply.body())?)),
        }
    }

    async fn post(&self, caller: &Caller, path: &str, body: Value) -> Stored<Value> {
        Ok(self.call(caller, Method::Post, path, &[], Some(body)).await?.ok_or(format!("POST {path} gave 404"))?)
    }

    async fn anyones(&self, caller: &Caller, id: &str) -> Stored<Option<Value>> {
        self.call(caller, Method::Get, &format!("responses/{id}"), &[], None).await
    }

    pub(super) async fn is_taken(&self, caller: &Caller, id: &str) -> Stored<bool> {
        Ok(self.anyones(caller, id).await?.is_some())
    }

    pub(super) async fn get(&self, caller: &Caller, id: &str) -> Stored<Option<Value>> {
        let Some(Value::Object(mut response)) = self.anyones(caller, id).await? else { return Ok(None) };
        let owner = response.get_mut("metadata").and_then(|it| it.as_object_mut()?.shift_remove(OWNER));
        response.retain(|field, value| !(value.is_null() || field == "metadata" && *value == json!({})));
        Ok((owner == Some(ids::digest(&[id, &caller.user]).into())).then_some(response.into()))
    }

    pub(super) async fn history(&self, caller: &Caller, thread: Thread<'_>) -> Stored<Vec<Value>> {
        let limit = HISTORY.to_string();
        let query = [
            ("limit", Some(&*limit)),
            ("previous_response_id", thread.previous),
            ("conversation_id", thread.conversation),
        ];
        let query: Vec<_> = query.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let ids = self.call(caller, Method::Get, "history/item_ids", &query, None).await?;
        let mut ids: Vec<String> = ids.map(serde_json::from_value).transpose()?.unwrap_or_default();
        ids.retain(|id| !ids::is_of_another_user(id, &caller.user));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let items: Vec<Value> =
            serde_json::from_value(self.post(caller, "items/batch/retrieve", json!({ "item_ids": ids })).await?)?;
        Ok(items.into_iter().filter(Value::is_object).collect())
    }

    pub(super) async fn create(
        &self,
        caller: &Caller,
        response: Value,
        history: &[Value],
        input: &[Value],
    ) -> Stored<()> {
        let history = Value::from_iter(history.iter().map(|item| item["id"].clone()));
        let body = json!({ "response": owned(response, caller), "input_items": input, "history_item_ids": history });
        self.post(caller, "responses", body).await.map(drop)
    }

    pub(super) async fn update(&self, caller: &Caller, response: Value) -> Stored<()> {
        let path = format!("responses/{}", response["id"].as_str().unwrap_or_default());
        self.post(caller, &path, owned(response, caller)).await.map(drop)
    }

    pub(super) async fn input_items(&self, caller: &Caller, id: &str) -> Stored<Vec<Value>> {
        let (path, mut items) = (format!("responses/{id}/input_items"), Vec::<Value>::new());
        loop {
            let after = items.last().and_then(|item| item["id"].as_str()).map(|id| ("after", id));
            let query: Vec<_> = [("limit", "100"), ("order", "asc")].into_iter().chain(after).collect();
            let page = self.call(caller, Method::Get, &path, &query, None).await?.unwrap_or_default();
            let data = page["data"].as_array().map_or(&[][..], Vec::as_slice);
            let is_last = page["has_more"] != true || data.last().is_none_or(|last| items.last() == Some(last));
            items.extend_from_slice(data);
            if is_last {
                return Ok(items);
            }
        }
    }

    pub(super) async fn delete(&self, caller: &Caller, id: &str) -> Stored<()> {
        self.call(caller, Method::Delete, &format!("responses/{id}"), &[], None).await.map(drop)
    }
}

fn owned(mut response: Value, caller: &Caller) -> Value {
    response["metadata"][OWNER] = ids::digest(&[response["id"].as_str().unwrap_or_default(), &caller.user]).into();
    response
}

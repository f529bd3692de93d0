//! The part of Dapr's HTTP state API that the store uses. Every value is a string, which no component reinterprets.

use std::time::Duration;

use flock_core::BoxError;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(30);
const QUOTED_CHARS: usize = 400;

pub(super) struct Api {
    client: Client,
    url: Url,
    token: Option<String>,
    /// Begins every key. It is also the partition, since Cosmos DB has transactions only inside one.
    board: String,
}

#[derive(Deserialize)]
pub(super) struct Item {
    key: String,
    pub(super) data: Option<String>,
    pub(super) etag: Option<String>,
    error: Option<String>,
}

impl Api {
    pub(super) fn new(sidecar: &str, token: Option<String>, component: &str, board: &str) -> Result<Self, BoxError> {
        let malformed = "the sidecar's address is not a URL that starts with http:// or https://";
        let mut url = Url::parse(sidecar).ok().filter(|url| url.scheme().starts_with("http")).ok_or(malformed)?;
        url.path_segments_mut().or(Err(malformed))?.pop_if_empty().extend(["v1.0", "state", component]);
        url.query_pairs_mut().append_pair("metadata.partitionKey", board);
        let mut headers = HeaderMap::new();
        if let Some(token) = &token {
            let mut token =
                HeaderValue::try_from(token).or(Err("DAPR_API_TOKEN holds a character that HTTP does not allow"))?;
            token.set_sensitive(true);
            headers.insert("dapr-api-token", token);
        }
        let client = flock_net::http_client(&url, &[])?.no_proxy().default_headers(headers).timeout(TIMEOUT).build()?;
        Ok(Self { client, url, token, board: board.to_owned() })
    }

    fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.board)
    }

    async fn post(&self, route: &str, body: Value) -> Result<String, BoxError> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{route}", self.url.path()));
        let unreachable = |error: reqwest::Error| format!("cannot reach the Dapr sidecar: {}", error.without_url());
        let response = self.client.post(url).json(&body).send().await.map_err(unreachable)?;
        let (status, text) = (response.status(), response.text().await.map_err(unreachable)?);
        if status.is_success() {
            return Ok(text);
        }
        let text = self.token.iter().fold(text, |text, token| text.replace(token, "[redacted]"));
        Err(format!("Dapr answered with HTTP {status}: {}", text.chars().take(QUOTED_CHARS).collect::<String>()).into())
    }

    /// In the order of the names.
    pub(super) async fn get(&self, names: &[String]) -> Result<Vec<Item>, BoxError> {
        let keys: Vec<_> = names.iter().map(|name| self.key(name)).collect();
        let mut items: Vec<Item> = serde_json::from_str(&self.post("bulk", json!({ "keys": keys })).await?)?;
        items.sort_by_key(|item| keys.iter().position(|key| *key == item.key));
        match items.iter().find_map(|item| item.error.as_ref().filter(|error| !error.is_empty())) {
            Some(error) => Err(format!("Dapr cannot read a key: {error}").into()),
            None if items.len() != keys.len() => Err("Dapr did not answer for every key".into()),
            None => Ok(items),
        }
    }

    pub(super) fn upsert(&self, name: &str, value: &str) -> Value {
        json!({ "operation": "upsert", "request": { "key": self.key(name), "value": value } })
    }

    /// Fails unless the key still has this ETag, or with `None` is still missing.
    pub(super) fn swap(&self, name: &str, value: &str, etag: Option<&str>) -> Value {
        let mut operation = self.upsert(name, value);
        operation["request"]["options"] = json!({ "concurrency": "first-write", "consistency": "strong" });
        etag.into_iter().for_each(|etag| operation["request"]["etag"] = etag.into());
        operation
    }

    pub(super) fn delete(&self, name: &str) -> Value {
        json!({ "operation": "delete", "request": { "key": self.key(name) } })
    }

    pub(super) async fn transact(&self, operations: Vec<Value>) -> Result<(), BoxError> {
        self.post("transaction", json!({ "operations": operations, "metadata": { "partitionKey": self.board } }))
            .await
            .map(drop)
    }
}

//! The part of Dapr's HTTP state API that the store uses.
//!
//! Every value is sent as a string that holds a JSON object. A component gives that string back, but with encryption
//! Dapr gives the object, and can give nothing that is not JSON.

use std::time::Duration;

use flock_core::BoxError;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(30);
const QUOTED_CHARS: usize = 400;

pub(super) struct Api {
    client: Client,
    url: Url,
    token: Option<String>,
    /// Begins every key. It is also the partition, since Cosmos DB has transactions only inside one.
    blackboard: String,
}

#[derive(Deserialize)]
pub(super) struct Item {
    key: String,
    data: Option<Value>,
    pub(super) etag: Option<String>,
    error: Option<String>,
}

impl Item {
    /// The value as it was sent, or `None` if the key is missing.
    pub(super) fn take_text(&mut self) -> Option<String> {
        self.data.take().map(|data| if let Value::String(text) = data { text } else { data.to_string() })
    }
}

impl Api {
    pub(super) fn new(
        sidecar: &str,
        token: Option<String>,
        component: &str,
        blackboard: &str,
    ) -> Result<Self, BoxError> {
        let malformed = "the sidecar's address is not a URL that starts with http:// or https://";
        let mut url = Url::parse(sidecar).ok().filter(|url| url.scheme().starts_with("http")).ok_or(malformed)?;
        url.path_segments_mut().or(Err(malformed))?.pop_if_empty().extend(["v1.0", "state", component]);
        url.query_pairs_mut().append_pair("metadata.partitionKey", blackboard);
        let mut headers = HeaderMap::new();
        if let Some(token) = &token {
            let mut token =
                HeaderValue::try_from(token).or(Err("DAPR_API_TOKEN holds a character that HTTP does not allow"))?;
            token.set_sensitive(true);
            headers.insert("dapr-api-token", token);
        }
        let client = flock_net::http_client(&url, &[])?.no_proxy().default_headers(headers).timeout(TIMEOUT).build()?;
        Ok(Self { client, url, token, blackboard: blackboard.to_owned() })
    }

    fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.blackboard)
    }

    async fn post(&self, route: &str, body: Value) -> Result<String, BoxError> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{route}", self.url.path()));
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
        let mut items: Vec<Item> = serde_json::from_str(&self.post("/bulk", json!({ "keys": keys })).await?)?;
        items.sort_by_key(|item| keys.iter().position(|key| *key == item.key));
        match items.iter().find_map(|item| item.error.as_ref().filter(|error| !error.is_empty())) {
            Some(error) => Err(format!("Dapr cannot read a key: {error}").into()),
            None if items.len() != keys.len() => Err("Dapr did not answer for every key".into()),
            None => Ok(items),
        }
    }

    pub(super) async fn save(&self, name: &str, value: &impl Serialize) -> Result<(), BoxError> {
        self.post("", json!([{ "key": self.key(name), "value": serde_json::to_string(value)? }])).await.map(drop)
    }

    /// Fails unless the key still has this ETag, or with `None` is still missing. It is no transaction, because in one
    /// Redis would overwrite a key that should be missing.
    pub(super) async fn swap(&self, name: &str, value: &impl Serialize, etag: Option<&str>) -> Result<(), BoxError> {
        let options = json!({ "concurrency": "first-write", "consistency": "strong" });
        let mut request = json!({ "key": self.key(name), "value": serde_json::to_string(value)?, "options": options });
        if let Some(etag) = etag {
            request["etag"] = etag.into();
        }
        self.post("", json!([request])).await.map(drop)
    }

    pub(super) async fn delete(&self, names: &[String]) -> Result<(), BoxError> {
        let delete = |name: &String| json!({ "operation": "delete", "request": { "key": self.key(name) } });
        let operations = Value::from_iter(names.iter().map(delete));
        let body = json!({ "operations": operations, "metadata": { "partitionKey": self.blackboard } });
        self.post("/transaction", body).await.map(drop)
    }
}

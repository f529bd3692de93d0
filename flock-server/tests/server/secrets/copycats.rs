//! An engine that copies all that it reads into its outputs, state, tokens, tool calls and errors.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use flock_core::store::Query;
use flock_core::{AnyArtifact, BoxError, EngineReply, EngineRequest, WorkflowError};
use serde_json::json;

use super::workflows::{A, OUTSIDERS};

pub(super) struct Copycats {
    seed: u64,
    /// By agent: a line for each attempt, with what it has read.
    read: Mutex<HashMap<String, Vec<String>>>,
    attempts: Mutex<HashMap<String, u64>>,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn payloads(label: &str, artifacts: &[AnyArtifact]) -> Vec<String> {
    artifacts.iter().map(|artifact| format!("{label} {}", artifact.to_json().unwrap())).collect()
}

/// Every published word among what was read, and a digest of the whole. A plain copy would double at each step.
fn copy_of(read: &BTreeSet<String>) -> String {
    let words = read.iter().flat_map(|text| text.split([' ', '"'])).filter(|word| word.contains('-'));
    format!("{} z{}", Vec::from_iter(BTreeSet::from_iter(words)).join(" "), digest(read) % 1_000_000)
}

impl Copycats {
    pub(super) fn new(seed: u64) -> Self {
        Self { seed, read: Mutex::default(), attempts: Mutex::default() }
    }

    pub(super) fn read_by(&self, agent: &str) -> Vec<String> {
        self.read.lock().unwrap().get(agent).cloned().unwrap_or_default()
    }

    /// What an attempt does depends on how many its agent has made, and not on any payload.
    fn choices_of(&self, agent: &str) -> Rng {
        let count = *self.attempts.lock().unwrap().entry(agent.to_owned()).and_modify(|count| *count += 1).or_default();
        Rng::with_seed(digest((self.seed, agent, count)))
    }

    pub(super) async fn run(self: Arc<Self>, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let ctx = request.ctx();
        let (mut rng, is_outsider) = (self.choices_of(ctx.agent()), OUTSIDERS.contains(&ctx.agent()));
        tokio::time::sleep(Duration::from_millis(rng.u64(..700))).await;

        // An insider that read everything every time would hide a way of reading that is not followed.
        let mut reads = || is_outsider || rng.u8(..5) == 0;
        let mut read = BTreeSet::from_iter(payloads("input", request.artifacts()));
        if reads() {
            read.extend(payloads("context of", &request.context().await?));
        }
        if reads() {
            read.extend(payloads("query", &ctx.query(Query::new().newest_first().limit(30)).await?));
        }
        if reads() {
            read.extend(ctx.ancestor::<WorkflowError>().await?.map(|error| error.error_message.clone()));
            read.extend(ctx.ancestor::<A>().await?.map(|ancestor| ancestor.text.clone()));
        }
        if reads() {
            read.extend(ctx.get::<String>("memo").await?);
        }
        if reads() {
            let history = ctx.history().await?;
            read.extend(history.iter().filter_map(|run| Some(format!("history of {}", run.failure()?.message()))));
        }
        self.read.lock().unwrap().entry(ctx.agent().to_owned()).or_default().push(format!("{read:?}"));
        if is_outsider {
            return Ok(EngineReply::new());
        }

        let text = copy_of(&read);
        ctx.set("memo", &format!("state of {text}"))?;
        request.emit_token(&text);
        request.record_reasoning(&text);
        request.tools().await?[0].call(ctx, json!({ "text": format!("tool of {text}") })).await?;
        if rng.u8(..4) == 0 {
            return Err(format!("error of {text}").into());
        }
        let depths = request.artifacts().iter().map(|input| input.to_json().unwrap()["depth"].as_u64().unwrap_or(1));
        let payload = json!({ "text": text, "key": rng.u8(..2), "depth": depths.max().unwrap() + 1 });
        let output = &request.contract().outputs()[0];
        Ok((0..*output.count().start()).try_fold(EngineReply::new(), |reply, _| reply.with_json(output, &payload))?)
    }
}

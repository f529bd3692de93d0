//! Keeps what engines and their models have answered.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::canonical_json;
use super::keys::NumberedKey;
use crate::agent::ctx::note_quoted_reply;
use crate::agent::engine::DynEngine;
use crate::data::types::Value;
use crate::data::types::versions::StoredJson;
use crate::store::durable::journal::{EntryKey, JournalEntry, StateWrites};
use crate::{AnyArtifact, BoxError, Contract, Ctx, EngineReply, EngineRequest};

impl EngineRequest {
    /// Awaits one exchange with a model, unless the run's journal has its result from before a wait, a crash or a
    /// retry. An engine that calls tools needs this, so that its model is not asked again once a call is approved.
    ///
    /// `input` tells the turn from the others of this request, such as the model's name and the tool results so far.
    /// The request's inputs and its contract count already.
    ///
    /// # Errors
    ///
    /// Only the error of `exchange`. It is not kept, so the same turn can be tried again.
    pub async fn turn<T, E>(&self, input: &str, exchange: impl Future<Output = Result<T, E>>) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
    {
        let ctx = self.ctx();
        let journal = ctx.journal();
        let note_turn = |is_answered| journal.state().used_keys.within(ctx.scope).has_answered_turn = Some(is_answered);
        let numbered = ctx.next_key(&["turn", &describe(self.contract()), input]);
        ctx.note_answer(numbered.key);
        if let Some(JournalEntry::Value { value, .. }) = journal.get(numbered.key).as_deref()
            && let Ok(result) = serde_json::from_str(&value.json)
        {
            note_turn(true);
            return Ok(result);
        }
        let exchange = async {
            note_turn(false);
            let result = exchange.await.inspect_err(|_| ctx.free_key(numbered))?;
            note_turn(true);
            if let Ok(json) = serde_json::to_string(&result) {
                let value = StoredJson { json, ..StoredJson::default() };
                ctx.keep_if_room(numbered.key, JournalEntry::Value { value, state: StateWrites::new() }).await;
            }
            Ok(result)
        };
        journal.activity.in_flight(exchange).await
    }
}

/// What a program asks of a model. If that has changed, the old answers do not hold.
///
/// The context and the instructions of components are left out, since they may change while a run waits.
fn describe(contract: &Contract) -> String {
    let outputs: Vec<_> =
        contract.outputs().iter().map(|output| json!([output.type_name(), output.schema()])).collect();
    let mut described = json!([contract.description(), contract.model(), outputs]);
    // Left out where there are none, so that the journals of waiting runs still hold.
    if let Some(examples) = contract.examples_digest() {
        described = json!([described, examples]);
    }
    described.sort_all_objects();
    described.to_string()
}

/// Frees the key of a request that has failed or was dropped. If the agent tries again, it goes on from the entries
/// that the request has, and so does the first try of a later execution.
struct RequestKey<'a> {
    asker: &'a Ctx,
    numbered: NumberedKey,
    is_used_up: bool,
}

impl Drop for RequestKey<'_> {
    fn drop(&mut self) {
        if !self.is_used_up {
            self.asker.free_key(self.numbered);
        }
    }
}

impl Ctx {
    /// Has an engine make outputs of the run from its inputs. `name` tells the run's requests of this kind apart.
    pub(crate) async fn request_outputs(
        &self,
        name: &str,
        engine: &dyn DynEngine,
        contract: Contract,
    ) -> Result<EngineReply, BoxError> {
        let ctx = self.in_request(self.scope.key.child("outputs").child(name));
        // Otherwise the reply is committed next, as the run's result.
        let keeps_reply = self.acting().may_call_after_its_engine();
        let mut request = EngineRequest::new(&ctx, contract, self.inputs().to_vec());
        let _writer = request.open_writer();
        ctx.request(engine, request, keeps_reply, Ok).await
    }

    /// Has an engine make a value for the agent's own use. `check` takes it from the engine's reply.
    pub(crate) async fn request_value<T>(
        &self,
        engine: &dyn DynEngine,
        contract: Contract,
        inputs: Vec<AnyArtifact>,
        check: impl FnOnce(EngineReply) -> crate::Result<T>,
    ) -> crate::Result<T> {
        let mut parts = vec!["request".to_owned()];
        parts.extend(contract.outputs().iter().map(|output| output.type_name().to_owned()));
        for input in &inputs {
            parts.extend([input.type_name().to_owned(), canonical_json::of_value(&input.to_value())?]);
        }
        let numbered = self.next_key(&Vec::from_iter(parts.iter().map(String::as_str)));
        let ctx = self.in_request(numbered.key);
        let mut key = RequestKey { asker: self, numbered, is_used_up: false };
        // What a tool or the flock itself asks for is no part of the agent's answer.
        let is_agents_own = self.scope.request == EntryKey::default() && !contract.is_internal;
        let mut request = EngineRequest::new(&ctx, contract, inputs);
        let _writer = is_agents_own.then(|| request.open_writer());
        let result = ctx.request(engine, request, true, check).await;
        // A request that has failed on the model's answers fails again on them, in every execution.
        key.is_used_up = result.is_ok() || ctx.has_answered_turn() == Some(true);
        result
    }

    fn has_answered_turn(&self) -> Option<bool> {
        self.journal().state().used_keys.within(self.scope).has_answered_turn
    }

    /// With `keeps_reply`, the journal gets the reply of an engine that does not keep its own turns.
    async fn request<T, E: From<BoxError>>(
        &self,
        engine: &dyn DynEngine,
        request: EngineRequest,
        keeps_reply: bool,
        check: impl FnOnce(EngineReply) -> Result<T, E>,
    ) -> Result<T, E> {
        let journal = self.journal();
        let contract = request.contract().clone();
        let reply_key = keeps_reply.then(|| self.scope.key.child("reply").child(describe(&contract)));
        if let Some(key) = reply_key
            && let Some(JournalEntry::Value { value, state }) = journal.get(key).as_deref()
            && let Some(reply) = read_reply(value, &contract)
        {
            self.note_answer(key);
            self.set_again(state);
            return check(reply);
        }

        let ask_engine = async {
            self.check_not_suspended().map_err(BoxError::from)?;
            self.note_request_began();
            let mark = self.state_mark();
            let reply = engine.run(request).await?;
            let has_turns = self.has_answered_turn().is_some();
            let to_keep = reply_key.filter(|_| !has_turns).and_then(|key| Some((key, write_reply(&reply)?)));
            let result = check(reply)?;
            self.note_request_succeeded();
            if let Some((key, value)) = to_keep {
                self.note_answer(key);
                self.keep_if_room(key, JournalEntry::Value { value, state: self.state_since(mark) }).await;
            }
            Ok(result)
        };
        let outcome = journal.activity.in_flight(ask_engine).await;
        // An engine may pass on the error of a check in any form.
        let mut checks = contract.outputs().iter().filter_map(|output| output.checks.as_ref());
        if outcome.is_err() && checks.any(|checks| checks.has_refused()) {
            note_quoted_reply(self);
        }
        outcome
    }
}

/// The type name, the version and the JSON of each value.
type StoredReply = Vec<(String, u32, StoredJson)>;

fn write_reply(reply: &EngineReply) -> Option<StoredJson> {
    let write = |Value { info, payload }: &Value| {
        Some((info.name.to_owned(), info.version, info.write_stored(&**payload).ok()?))
    };
    let values: StoredReply = reply.values.iter().map(write).collect::<Option<_>>()?;
    Some(StoredJson { json: serde_json::to_string(&values).ok()?, ..StoredJson::default() })
}

/// `None` if a value is no longer one of the outputs that are wanted.
fn read_reply(stored: &StoredJson, contract: &Contract) -> Option<EngineReply> {
    let read = |(name, version, json): (String, u32, StoredJson)| {
        let info = contract.outputs().iter().find(|output| output.type_name() == name)?.info;
        Some(Value { info, payload: info.read_stored(version, &json).ok()? })
    };
    let values: StoredReply = serde_json::from_str(&stored.json).ok()?;
    Some(EngineReply { values: values.into_iter().map(read).collect::<Option<_>>()? })
}

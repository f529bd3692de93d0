//! `ctx.step(..)`: a piece of an agent's own work whose result the journal keeps.

use serde::Serialize;
use serde::de::{DeserializeOwned, Error as _};

use super::Phase;
use super::keys::STEP;
use crate::data::text_limit::check_text;
use crate::data::types::validate::validate;
use crate::data::types::versions::writing::write_checked;
use crate::data::types::versions::{self, StoredJson};
use crate::store::durable::journal::{EntryKey, JournalEntry};
use crate::{BoxError, Ctx, Error, Result, permanent};

impl Ctx {
    /// Awaits `work` once in this run. Its `Ok` value is kept across retries, waits and crashes, and so is the state
    /// that it has [`set`](Self::set). Only a crash or a timeout before the value is kept has the work done again.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
    /// use flock::prelude::*;
    /// use flock::BoxError;
    ///
    /// #[flock_type]
    /// struct Order(u32);
    ///
    /// #[flock_type]
    /// struct Receipt(String);
    ///
    /// #[agent(consumes(Order), publishes(Receipt), retries = 1)]
    /// async fn checkout(order: &Order, ctx: Ctx) -> Result<Receipt, BoxError> {
    ///     let charge = async { Ok::<_, BoxError>(format!("{} cents at attempt {}", order.0, ctx.attempt())) };
    ///     let charged = ctx.step("charge", charge).await?;
    ///     if ctx.attempt() == 1 {
    ///         return Err("the printer is jammed".into());
    ///     }
    ///     Ok(Receipt(charged))
    /// }
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let flock = Flock::builder().agent(checkout).build().await?;
    /// let receipt: Receipt = flock.call(Order(1_200)).await?;
    /// assert_eq!(receipt.0, "1200 cents at attempt 1"); // the retry has not charged again
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::Other`] with the error of `work`, after which the step may be tried again.
    /// - [`Error::Other`], marked as [`permanent`], if the run has a step of this name already, if the value cannot be
    ///   written and read back, or if the journal has reached its 64 MB.
    /// - [`Error::InvalidArgument`] unless the name has 1 to 512 bytes.
    /// - [`Error::Unsupported`] in a spawned task that has outlived the agent's fn.
    #[doc(alias("checkpoint", "idempotency", "side effect", "durable execution"))]
    pub async fn step<T, E>(&self, name: &str, work: impl IntoFuture<Output = Result<T, E>>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<BoxError>,
    {
        check_text("a step's name", name).map_err(Error::InvalidArgument)?;
        let key = self.scope.key.child("step").child(name);
        let journal = self.journal();
        if journal.state().phase != Phase::Executing {
            return Err(self.execution_has_ended());
        }
        if !journal.state().used_keys.within(self.scope).steps.insert(key) {
            let message = format!("this run has two steps named {name:?}: give each its own name, as with `format!`");
            return Err(unrepeatable(Error::InvalidArgument(message)));
        }
        self.act_on_answers();
        if let Some(JournalEntry::Value { value, state }) = journal.get(key).as_deref() {
            self.set_again(state);
            return read(name, value).map_err(unrepeatable);
        }
        journal.activity.in_flight(self.execute_step(name, key, work.into_future())).await
    }

    async fn execute_step<T, E>(&self, name: &str, key: EntryKey, work: impl Future<Output = Result<T, E>>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<BoxError>,
    {
        let mark = self.state_mark();
        let result = STEP.scope(key, work).await.map_err(|error| {
            self.journal().state().used_keys.within(self.scope).steps.remove(&key);
            Error::Other(error.into())
        })?;
        let value = write(&result).map_err(unrepeatable)?;
        // Every execution gets the same value, and a type that cannot be read back fails now and not after a wait.
        let result = read(name, &value).map_err(unrepeatable)?;
        self.act_on_answers();
        self.keep(key, JournalEntry::Value { value, state: self.state_since(mark) }).await.map_err(unrepeatable)?;
        Ok(result)
    }
}

/// A retry would fail in the same way, after it had repeated the step's effect.
fn unrepeatable(error: Error) -> Error {
    Error::Other(permanent(error))
}

fn write<T: Serialize>(result: &T) -> Result<StoredJson> {
    validate("step result", result)?;
    write_checked(result)
}

fn read<T: DeserializeOwned>(name: &str, value: &StoredJson) -> Result<T> {
    versions::read(value, None, |json| serde_json::from_str(json), serde_json::Error::custom).map_err(|_| {
        // serde's message may quote the value.
        let type_name = std::any::type_name::<T>();
        Error::Incompatible(format!("what the step {name:?} gave cannot be read as a `{type_name}`"))
    })
}

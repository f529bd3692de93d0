//! `#[flock_type]`: what it derives, which values it refuses, and what its schema says.

mod containers;
mod declared;
mod derives;
mod json;
mod nested;
mod read_back;
mod rules;
mod schemas;
mod versions;

use flock::prelude::*;
use flock::serde_json::Value;
use flock::{AnyArtifact, Error};

async fn publish<T: FlockType>(value: T) -> flock::Result<AnyArtifact> {
    Ok(Flock::builder().build().await?.publish(value).await?.into())
}

/// The error that publishing gives.
async fn refusal<T: FlockType>(value: T) -> String {
    match publish(value).await {
        Err(Error::Invalid(error)) => error.to_string(),
        other => panic!("expected a validation error, and got {other:?}"),
    }
}

async fn json_of<T: FlockType>(value: T) -> Value {
    publish(value).await.unwrap().to_json().unwrap()
}

async fn schema_of<T: FlockType>(value: T) -> Value {
    publish(value).await.unwrap().schema()
}

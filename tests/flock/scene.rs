//! A flock whose engine notes every firing, and four types to fire on.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock::prelude::*;
use flock::store::Query;
use flock::{AnyArtifact, BoxError, FlockBuilder, Report};

macro_rules! letters {
    ($($name:ident)*) => {$(
        #[flock_type]
        #[derive(PartialEq)]
        pub(crate) struct $name {
            pub(crate) k: u32,
            pub(crate) v: u32,
        }
    )*};
}

letters!(A B C D);

pub(crate) fn a(v: u32) -> A {
    A { k: 0, v }
}

pub(crate) fn b(v: u32) -> B {
    B { k: 0, v }
}

pub(crate) async fn sleep_ms(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

pub(crate) fn sentences<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(T::to_string).collect()
}

type Firings = Arc<Mutex<Vec<(String, Vec<AnyArtifact>)>>>;

pub(crate) struct Scene {
    pub(crate) flock: Flock,
    firings: Firings,
}

impl Scene {
    /// Each agent makes the fewest outputs that it may, with its first input's `k` and one more than its `v`.
    pub(crate) async fn new(builder: FlockBuilder) -> Self {
        let firings = Firings::default();
        let noted = firings.clone();
        let engine = move |request: EngineRequest| {
            noted.lock().unwrap().push((request.contract().agent().to_owned(), request.artifacts().to_vec()));
            async move {
                let mut json = request.artifacts()[0].to_json()?;
                json["v"] = (json["v"].as_u64().unwrap() + 1).into();
                let mut reply = EngineReply::new();
                for output in request.contract().outputs() {
                    for _ in 0..*output.count().start() {
                        reply = reply.with_json(output, &json)?;
                    }
                }
                Ok::<_, BoxError>(reply)
            }
        };
        Self { flock: builder.engine(engine).build().await.unwrap(), firings }
    }

    /// Publishes `a1@w1`, an A named a1 in the cascade w1, and so on. `a1@w1:7` has the key 7; `a1` names no cascade.
    pub(crate) async fn publish(&self, script: &str) {
        for word in script.split_whitespace() {
            let (word, k) = word.split_once(':').map_or((word, 0), |(word, key)| (word, key.parse().unwrap()));
            match &word[..1] {
                "a" => self.put(word, A { k, v: 0 }).await,
                "b" => self.put(word, B { k, v: 0 }).await,
                "c" => self.put(word, C { k, v: 0 }).await,
                _ => self.put(word, D { k, v: 0 }).await,
            }
        }
    }

    pub(crate) async fn put<T: FlockType>(&self, word: &str, value: T) {
        let publish = match word.split_once('@') {
            Some((id, cascade)) => self.flock.publish(value).id(id).correlation_id(cascade),
            None => self.flock.publish(value).id(word),
        };
        publish.await.unwrap();
    }

    pub(crate) async fn idle(&self) -> Report {
        self.flock.run_until_idle().await.unwrap()
    }

    /// The inputs of each run of `agent`, in start order. An output is named `<agent>#<run>.<type><position>`.
    pub(crate) async fn fired(&self, agent: &str) -> Vec<String> {
        _ = self.flock.run_until_idle().await;
        let all = self.flock.query(Query::new()).await.unwrap();
        let firings = self.firings.lock().unwrap();
        let runs_of = |agent: String| firings.iter().filter(move |(name, _)| *name == agent).map(|(_, inputs)| inputs);
        let name = |it: &AnyArtifact| {
            let made_it = |inputs: &Vec<AnyArtifact>| inputs.iter().map(AnyArtifact::id).eq(it.parents());
            let Some(run) = runs_of(it.produced_by().to_owned()).position(made_it) else { return it.id().to_string() };
            let key =
                |it: &AnyArtifact| (it.produced_by().to_owned(), it.parents().to_vec(), it.type_name().to_owned());
            let position = all.iter().filter(|other| key(other) == key(it)).position(|other| other.id() == it.id());
            format!("{}#{}.{}{}", it.produced_by(), run + 1, it.type_name(), position.unwrap() + 1)
        };
        runs_of(agent.to_owned()).map(|inputs| inputs.iter().map(name).collect::<Vec<_>>().join(" ")).collect()
    }
}

/// Declares unit-struct agents, and gives a builder that has them.
macro_rules! agents {
    ($($name:ident($($options:tt)*))*) => {{
        $(#[agent($($options)*)] struct $name;)*
        Flock::builder()$(.agent($name))*
    }};
}

pub(crate) use agents;

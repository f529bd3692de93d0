//! Routing by decision, meaning, topic and hand-off.

mod decisions;
mod escalation;
mod hand_offs;
mod meaning;
mod topics;

use flock::Flock;

async fn why(flock: &Flock, agent: &str, artifact: impl Into<flock::ArtifactId>) -> String {
    flock.explain(agent, artifact).await.unwrap().to_string()
}

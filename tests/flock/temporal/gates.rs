//! The gates fire on Temporal as they do in one process.

use flock::prelude::*;
use flock::store::{Query, RunQuery};
use flock::{AnyArtifact, ArtifactId, FlockBuilder};

use super::Place;
use crate::scene::*;

/// An artifact's descent, which does not depend on the order of runs.
fn name(id: &ArtifactId, all: &[AnyArtifact]) -> String {
    let it = all.iter().find(|it| it.id() == id).unwrap();
    if it.parents().is_empty() {
        return id.to_string();
    }
    let is_sibling = |other: &&AnyArtifact| {
        (other.produced_by(), other.parents(), other.type_name()) == (it.produced_by(), it.parents(), it.type_name())
    };
    let position = all.iter().filter(is_sibling).position(|other| other.id() == id).unwrap();
    format!("{}({}).{}{position}", it.produced_by(), names(it.parents(), all), it.type_name())
}

/// What agents made in parallel has no order.
fn names(ids: &[ArtifactId], all: &[AnyArtifact]) -> String {
    let mut names: Vec<_> = ids.iter().map(|id| name(id, all)).collect();
    if names.iter().any(|name| name.contains('(')) {
        names.sort_unstable();
    }
    names.join(" ")
}

/// Beside publishes, a script has `.` to wait until idle, `!` to drain, `~w` to wait for w and `-w` to cancel it.
async fn play(builder: FlockBuilder, script: &str) -> Vec<String> {
    let (scene, mut lines) = (Scene::new(builder.max_agent_iterations(4)).await, Vec::new());
    let flock = &scene.flock;
    let mut reports = Vec::new();
    for word in script.split(' ').chain(["."]) {
        match word.split_at(1) {
            (".", _) => reports.push(flock.run_until_idle().await),
            ("!", _) => reports.push(flock.drain().await),
            ("~", cascade) => _ = flock.wait(cascade).await,
            ("-", cascade) => flock.cancel(cascade).await.unwrap(),
            ("z", millis) => sleep_ms(millis.parse().unwrap()).await,
            ("t", rest) => {
                let (id, tenant) = rest.split_once('/').unwrap();
                drop(flock.publish(a(0)).id(id).visibility(Visibility::tenant(tenant)).await.unwrap());
            }
            ("f", id) => {
                let founder = flock.query(Query::new().limit(1)).await.unwrap().remove(0);
                drop(flock.publish(b(0)).id(id).correlation_id(founder.correlation_id()).await.unwrap());
            }
            _ => scene.publish(word).await,
        }
    }
    let all = flock.query(Query::new()).await.unwrap();
    for (nth, report) in reports.iter().enumerate() {
        let report = report.as_ref().unwrap_or_else(|failed| failed.report());
        lines.extend(report.failures().iter().map(|it| format!("{nth}: {:?} {it}", it.kind())));
        lines.extend(report.waiting().iter().map(|it| format!("{nth}: {it}: {}", names(it.artifacts(), &all))));
        lines.extend(report.expired().iter().map(|it| format!("{nth}: {it}")));
    }
    let runs = flock.runs(RunQuery::new()).await.unwrap();
    assert!(!runs.is_empty(), "{script}");
    lines.extend(runs.iter().map(|run| format!("{} fired on {}", run.agent(), names(run.inputs(), &all))));
    for first in all.iter().filter(|it| it.parents().is_empty()) {
        lines.push(format!("{} is {:?}", first.id(), flock.status(first.correlation_id()).await.unwrap().state()));
    }
    lines.sort_unstable();
    lines
}

#[agent(consumes(B), publishes(C))]
async fn fussy(b: &B) -> Result<C, &'static str> {
    if b.k == 1 { Err("not this one") } else { Ok(C { k: b.k, v: 0 }) }
}

macro_rules! scenarios {
    ($($name:ident: $builder:expr, $script:literal;)*) => {$(
        #[tokio::test]
        #[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
        async fn $name() {
            let (place, builder) = (Place::new().await, || $builder);
            assert_eq!(play(place.on(builder()).await, $script).await, play(builder(), $script).await);
        }
    )*};
}

#[rustfmt::skip]
scenarios! {
    a_diamond: agents!(L(consumes(A), publishes(B)) R(consumes(A), publishes(C)) G(consumes(B, C), publishes(D))), "a1@w1 a2 a3@w1";
    cascades_and_surplus: agents!(G(consumes(A, B))), "a1@w1 b2@w2 a2@w2 b1@w1 a3@w1 a4@w1 . b3@w1 b4@w3";
    a_count: agents!(G(consumes(A, A, A))), "a1@w1 a2@w1 a3@w1 a4@w1 a1@w1";
    several_gates: agents!(X(consumes(A), consumes(A, B)) Y(consumes(A, where = |a| a.k > 0), consumes(A, where = |a| a.k > 5))), "a1@w1:9 b1@w1 a2@w1:1";
    gates_on_two_sites: agents!(X(consumes(A, B), consumes(B, A, join(by = k))) Y(consumes(C), publishes(A))), "c1@w1:1 . b1@w1:2 a2@w2:2";
    a_panicking_predicate: agents!(X(consumes(A, where = |a| { assert!(a.k != 2, "two"); true }))), "a1@w1:1 a2@w1:2 a3@w1:3";
    producers_and_tags: agents!(P(consumes(A), publishes(B, tags("red"))) Q(consumes(A), publishes(B)) F(consumes(B, from(q))) T(consumes(B, tags("red")))), "a1@w1";
    a_join: agents!(J(consumes(A, B, join(by = k, within = "60s")), publishes(C)) N(consumes(C))), "a1@w1:1 a2@w2:2 b2@w3:2 b1@w1:1 a3@w4:3";
    a_time_window: agents!(J(consumes(A, B, join(by = k, within = "2s")))), "a1@w1:1 z2200 b1@w1:1 a2@w1:1";
    a_count_window: agents!(J(consumes(A, B, join(by = k, within = 2)))), "a1@w1:1 a2@w1:2 b1@w1:1 a3@w1:3 b2@w1:2";
    batches: agents!(X(consumes(A, batch(size = 3)), publishes(B)) Y(consumes(B, batch(size = 5)))), "a1@w1 a2@w2 a3@w3 a4@w4 a5@w5 . !";
    a_batch_timeout: agents!(X(consumes(A, batch(size = 5, timeout = "2s")))), "a1@w1 a2@w2 ~w2";
    batches_of_groups: agents!(X(consumes(A, B, batch(size = 2)))), "a1@w1 a2@w2 a3@w3 b2@w2 . b1@w1";
    batches_by_tenant: agents!(X(consumes(A, batch(size = 2)), per_tenant)), "t1/acme t2/zeta t3/acme t4/acme";
    siblings: agents!(F(consumes(A), publishes(B, C, fan_out = 3)) X(consumes(B), publishes(D)) Y(consumes(D, C))), "a1@w1 a2@w1";
    plain_publishes: agents!(G(consumes(A, A, A))), "a1 a2@w1 a3 . a4 a5";
    a_founder: agents!(G(consumes(A, B))), "a1 a2 fb1 . b2";
    the_global_scope: agents!(L(consumes(A), publishes(C)) G(consumes(C, B)) Global(consumes(C, B, scope = global))), "a1 b1";
    nested_gathers: agents!(Outer(consumes(A), publishes(B, fan_out = 2)) Inner(consumes(B), publishes(C, fan_out = 2)) Part(consumes(B, all(C)), publishes(D)) Whole(consumes(A, all(D)))), "a1@w1 a2";
    a_gather_behind_an_open_gate: agents!(G(consumes(A, B), publishes(C)) H(consumes(A, all(C)))), "b1 a1";
    a_failure_upstream: agents!(Whole(consumes(A, all(C))) Partial(consumes(A, all(C, partial))) F(consumes(A), publishes(B)) H(consumes(flock::WorkflowError))).agent(fussy), "a1@w1:1 a2@w2:2";
    a_maybe: agents!(G(consumes(A, maybe(C))) F(consumes(A, where = |a| a.k > 0), publishes(B))).agent(fussy), "a0@w0:0 a1@w1:1 a2@w2:2";
    a_maybe_behind_an_open_gate: agents!(G(consumes(A, B), publishes(C)) H(consumes(A, maybe(C)))), "a1 . b1";
    a_deadline: agents!(G(consumes(A, maybe(B), deadline = "3s"))), "b0@w0 a0@w0 a1@w1 a2@w2 b2@w2 ~w1 b1@w1";
    a_deadline_at_a_join: agents!(G(consumes(A, maybe(B), join(by = k), deadline = "3s"))), "a1@w1:1 a2@w2:2 b2@w3:2 ~w1";
    the_first_publish: agents!(G(consumes(A, first(B)))), "a1@w1 b1@w1 b2@w1 . b3@w1 a2@w2";
    an_embargo: agents!(P(consumes(A), publishes(B, visibility = After("1s", then = Public))) Q(consumes(B))), "a1@w1 ~w1";
    the_breaker: agents!(Again(consumes(B, where = |b| b.v < 99), publishes(B), prevent_self_trigger = false)), "b1@w1";
    the_breaker_through_a_batch: agents!(Again(consumes(B, where = |b| b.v < 99, batch(size = 1)), publishes(B), prevent_self_trigger = false)), "b1@w1";
    cancelling: agents!(X(consumes(A, batch(size = 3))) G(consumes(A, B))), "a1@w1 a2@w2 . -w1 . a3@w3 b2@w2 a4@w4";
}

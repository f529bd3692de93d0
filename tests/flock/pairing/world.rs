//! Plays a random workflow. What an agent makes follows from its inputs alone, and only how long it takes is left to chance.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use fastrand::Rng;
use flock::prelude::*;
use flock::serde_json::{Value, json};
use flock::store::{Query, RunQuery};
use flock::{AnyArtifact, BoxError, Error, FlockBuilder};

use super::graph::Graph;
use super::homes::Home;
use super::wiring::{ANSWER, Amount, REQUEST, Wiring};
use crate::scene::sleep_ms;

/// Agents decline what would lie deeper, which ends every loop.
const MAX_DEPTH: u64 = 9;
/// Each branching uses up some of the depth, so that no tree grows large.
const DEPTH_OF_A_FAN_OUT: u64 = 3;

/// An answer by its name, and the name of what it replies to.
#[derive(Clone, Debug)]
pub(super) struct Answer {
    pub(super) name: String,
    pub(super) cascade: String,
    pub(super) reply_to: Option<String>,
}

pub(super) struct World {
    pub(super) seed: u64,
    pub(super) wiring: Arc<Wiring>,
    /// Seeds how long each run takes.
    pub(super) timing: u64,
}

fn dice(of: impl Hash) -> Rng {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

fn payload(name: String, item: usize, depth: u64, rng: &mut Rng) -> Value {
    let keep = depth <= MAX_DEPTH && rng.u8(..10) > 0;
    json!({ "name": name, "item": item, "depth": depth, "grade": rng.u8(..4), "keep": keep })
}

pub(super) fn name_of(artifact: &AnyArtifact) -> String {
    artifact.to_json().unwrap()["name"].as_str().unwrap().to_owned()
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        Self { seed, wiring: Arc::new(Wiring::random(&mut Rng::with_seed(seed))), timing: 0 }
    }

    pub(super) fn with_timing(&self, timing: u64) -> Self {
        Self { seed: self.seed, wiring: self.wiring.clone(), timing }
    }

    pub(super) fn builder(&self) -> FlockBuilder {
        let (seed, timing, wiring) = (self.seed, self.timing, self.wiring.clone());
        // Many agents in a loop branch without any fan-out.
        let pace = 1 + wiring.0.iter().filter(|agent| wiring.loop_of(agent).is_some()).count() as u64 / 3;
        let engine = move |request: EngineRequest| {
            let wiring = wiring.clone();
            async move {
                let names: Vec<_> = request.artifacts().iter().map(name_of).collect();
                sleep_ms(dice((timing, request.contract().agent(), names)).u64(1..20)).await;
                make(seed, pace, &wiring, &request)
            }
        };
        self.wiring.builder().unwrap().engine(engine)
    }

    /// Publishes the requests, and then each answer once all is at rest. With no `script` it makes one up.
    pub(super) async fn play(&self, home: &mut impl Home, script: Option<&[Answer]>) -> (Vec<Graph>, Vec<Answer>) {
        let mut rng = dice((self.seed, "script"));
        let mut flock = home.open(self.builder()).await;
        if rng.u8(..3) == 0 {
            let json = payload("early answer".to_owned(), 0, 0, &mut rng);
            // It is refused if no agent takes answers.
            _ = flock.publish_json(ANSWER, json).correlation_id("x").await;
        }
        for (nth, cascade) in ["x", "x", "y"][..rng.usize(1..=3)].iter().enumerate() {
            let json = payload(format!("request {nth}"), 0, 0, &mut rng);
            flock.publish_json(REQUEST, json).correlation_id(*cascade).await.unwrap();
        }
        let (mut graphs, mut given) = (Vec::new(), Vec::new());
        for nth in 0.. {
            for _ in 0..3 {
                sleep_ms(dice((self.timing, nth)).u64(..15)).await;
                flock = home.perhaps_restart(flock, self.builder()).await;
            }
            graphs.push(self.at_rest(&flock).await);
            let graph = &graphs[nth];
            let next = match script {
                Some(script) => script.get(nth).cloned(),
                None => make_up(&mut rng, graph, &given).filter(|_| nth < 4),
            };
            let Some(answer) = next else { break };
            let json = payload(answer.name.clone(), 0, 0, &mut dice((self.seed, &answer.name)));
            let mut publish = flock.publish_json(ANSWER, json).correlation_id(&*answer.cascade);
            if let Some(name) = &answer.reply_to {
                publish = publish.reply_to(graph.named(name).artifact.as_ref().unwrap().id());
            }
            match publish.await {
                Ok(_) => given.push(answer),
                Err(Error::Ambiguous { candidates, .. }) => assert!(candidates.len() > 1 && script.is_none()),
                Err(error) => panic!("{error}"),
            }
        }
        (graphs, given)
    }

    async fn at_rest(&self, flock: &Flock) -> Graph {
        let report = flock.drain().await.unwrap_or_else(|failed| failed.report().clone());
        let artifacts = flock.query(Query::new()).await.unwrap();
        let runs = flock.runs(RunQuery::new()).await.unwrap();
        let mut graph = Graph::new(self.wiring.clone(), &artifacts, &runs, report.waiting());
        graph.find_dropped(flock).await;
        graph
    }
}

/// Mostly a reply to something that waits for one, and at times a second click or an answer that names nothing.
fn make_up(rng: &mut Rng, graph: &Graph, given: &[Answer]) -> Option<Answer> {
    let name = format!("answer {}", rng.u32(..));
    if let Some(last) = given.last().filter(|_| rng.u8(..6) == 0) {
        return Some(Answer { name, ..last.clone() });
    }
    let asking = graph
        .waiting
        .iter()
        .filter(|(agent, _)| graph.wiring.agent(agent).gates.iter().any(|gate| gate.paired.contains(&ANSWER)));
    let mut subjects: Vec<_> = asking.map(|(_, node)| &graph.nodes[*node]).filter(|it| it.kind != ANSWER).collect();
    subjects.sort_by_key(|subject| &subject.name);
    let subject = rng.choice(subjects)?;
    let reply_to = (rng.u8(..3) > 0).then(|| subject.name.clone());
    Some(Answer { name, cascade: subject.cascade.clone(), reply_to })
}

fn make(seed: u64, pace: u64, wiring: &Wiring, request: &EngineRequest) -> Result<EngineReply, BoxError> {
    let (agent, inputs) = (wiring.agent(request.contract().agent()), request.artifacts());
    let gate = agent.gate_for(&Vec::from_iter(inputs.iter().map(AnyArtifact::type_name)));
    let count = if agent.answers_each() { inputs.len() / gate.paired.len() } else { 1 };
    let mut reply = EngineReply::new();
    for nth in 0..count {
        let group: Vec<_> = inputs.iter().skip(nth).step_by(count).collect();
        let mut names: Vec<_> = group.iter().map(|input| name_of(input)).collect();
        if gate.has_count() {
            names.sort_unstable();
        }
        let depth = group.iter().map(|input| input.to_json().unwrap()["depth"].as_u64().unwrap()).max().unwrap();
        let mut rng = dice((seed, agent.name, names));
        if gate.batch.is_none() && rng.u8(..25) == 0 {
            return Err("it is down".into());
        }
        let width = rng.usize(1..=3);
        for (output, (kind, amount)) in request.contract().outputs().iter().zip(&agent.outputs) {
            let (items, step) = if *amount == Amount::FanOut { (width, DEPTH_OF_A_FAN_OUT) } else { (1, 1) };
            for item in 0..items {
                let name = format!("{kind} {:x}", rng.u64(..));
                reply = reply.with_json(output, &payload(name, item, depth + step * pace, &mut rng))?;
            }
        }
    }
    Ok(reply)
}

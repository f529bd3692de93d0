//! The check of visibility agrees with the runtime, on random workflows.
//!
//! Each runs without its `inputs`, so that nothing is rejected, and with the declared visibility on every publish.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use fastrand::Rng;
use flock::prelude::*;
use flock::store::Query;
use flock::{BoxError, Definition, Error, Reason, Registry};
use serde_json::{Value, json};

const TYPES: [&str; 6] = ["A", "B", "C", "D", "E", "F"];
const AGENTS: [&str; 6] = ["p", "q", "r", "s", "t", "u"];
const ERROR: &str = "WorkflowError";

/// As a definition declares it, and as a publish has it.
fn random_visibility(rng: &mut Rng) -> (Value, Visibility) {
    let (tenant, labels) = (["acme", "globex"][rng.usize(..2)], [&["x"][..], &["y"], &["x", "y"]][rng.usize(..3)]);
    let agents: Vec<_> = AGENTS.into_iter().filter(|name| *name == "p" || rng.u8(..4) > 0).collect();
    match rng.u8(..7) {
        0 | 1 => ("public".into(), Visibility::Public),
        2 => (json!({ "tenant": tenant }), Visibility::tenant(tenant)),
        3 | 4 => (json!({ "private": agents }), Visibility::private(agents)),
        _ => (json!({ "labelled": labels }), Visibility::labelled(labels.iter().copied())),
    }
}

struct Random {
    /// Of `A` and `B`.
    inputs: [(Value, Visibility); 2],
    agents: Vec<Value>,
    /// Each agent, with each type that it consumes.
    slots: BTreeSet<(String, String)>,
    /// Every gate takes one artifact that is no error, and no run can give one artifact two tenants. A slot that gets
    /// nothing at run time can then get nothing.
    is_simple: bool,
}

impl Random {
    fn new(rng: &mut Rng) -> Self {
        let inputs = [random_visibility(rng), random_visibility(rng)];
        let mut random = Self { inputs, agents: Vec::new(), slots: BTreeSet::new(), is_simple: rng.bool() };
        let mut known = 2;
        for name in AGENTS {
            let gates: Vec<_> = (0..rng.usize(1..=2)).map(|_| random.gate(rng, name, known)).collect();
            // An earlier type makes a loop, or a second producer.
            let made = if rng.u8(..3) == 0 { rng.usize(..known) } else { known.min(TYPES.len() - 1) };
            known = known.max(made + 1);
            let mut agent =
                json!({ "consumes": gates, "publishes": { "type": TYPES[made], "where": { "keep": true } } });
            match rng.u8(..8) {
                0 => {}
                1 => agent["labels"] = ["x", "y"][rng.usize(..2)].into(),
                _ => agent["labels"] = json!(["x", "y"]),
            }
            match rng.u8(..8) {
                0 => {}
                1 => agent["tenant"] = ["acme", "globex"][rng.usize(..2)].into(),
                _ => agent["per_tenant"] = true.into(),
            }
            let declared = random_visibility(rng).0;
            let adds_a_tenant = agent["per_tenant"] == true && declared["tenant"].is_string();
            if rng.u8(..4) == 0 && !(random.is_simple && adds_a_tenant) {
                agent["visibility"] = declared;
            }
            random.agents.push(agent);
        }
        random
    }

    fn gate(&mut self, rng: &mut Rng, agent: &str, known: usize) -> Value {
        let mut types = TYPES[..known].to_vec();
        rng.shuffle(&mut types);
        let (gate, taken) = match if self.is_simple { 9 } else { rng.u8(..8) } {
            0 => (json!({ "types": types[..2] }), &types[..2]),
            1 | 2 => (json!({ "types": types[..2], "scope": "global" }), &types[..2]),
            3 => (json!({ "types": types[0], "all": types[1], "partial": true }), &types[..2]),
            4 => (json!({ "types": ERROR }), &[ERROR][..]),
            _ => (json!({ "types": types[0] }), &types[..1]),
        };
        self.slots.extend(taken.iter().map(|name| (agent.to_owned(), name.to_string())));
        gate
    }

    fn definition(&self) -> Definition {
        let with_types = TYPES.iter().fold(Definition::new("Random"), |it, name| it.signature(name, "keep: bool"));
        AGENTS.iter().zip(&self.agents).fold(with_types, |it, (name, agent)| it.agent(name, agent.clone()))
    }

    /// The agents that the check shuts out, each with its type. `None` if the workflow has a fault of another kind.
    fn rejected(&self) -> Option<BTreeSet<(String, String)>> {
        let declare =
            |it: Definition, nth: usize| it.input(json!({ "type": TYPES[nth], "visibility": self.inputs[nth].0 }));
        let problems = match (0..2).fold(self.definition(), declare).builder(&Registry::new()) {
            Ok(_) => Vec::new(),
            Err(Error::Build(problems)) => problems,
            Err(error) => panic!("{error}"),
        };
        let named = |problem: &String| {
            let quoted: Vec<_> = problem.split('`').collect();
            problem.contains("may never see one").then(|| (quoted[1].to_owned(), quoted[3].to_owned()))
        };
        problems.iter().map(named).collect()
    }

    /// The agents that the runtime has let have an artifact, each with its type.
    async fn served(&self, rng: &mut Rng) -> BTreeSet<(String, String)> {
        let (met, may_fail) = (Mutex::new(HashSet::new()), !self.is_simple);
        let engine = move |request: EngineRequest| {
            // A loop goes on only while it brings an agent something new.
            let read: Vec<_> =
                request.artifacts().iter().map(|it| (it.type_name().to_owned(), it.visibility().clone())).collect();
            let is_first =
                |round: u8| met.lock().unwrap().insert((request.ctx().agent().to_owned(), read.clone(), round));
            let round = (0..4).find(|round| is_first(*round));
            let reply = match round {
                Some(1) if may_fail => Err(BoxError::from("it failed")),
                _ => Ok(EngineReply::new()
                    .with_json(&request.contract().outputs()[0], &json!({ "keep": round.is_some() }))
                    .unwrap()),
            };
            std::future::ready(reply)
        };
        let flock = self.definition().builder(&Registry::new()).unwrap().engine(engine).build().await.unwrap();
        for round in 0..4 {
            let first = rng.usize(..2);
            for nth in [first, 1 - first] {
                let publish =
                    flock.publish_json(TYPES[nth], json!({ "keep": true })).visibility(self.inputs[nth].1.clone());
                _ = publish.correlation_id(round.to_string()).await;
            }
            _ = flock.run_until_idle().await;
        }
        let mut served = BTreeSet::new();
        for (agent, name) in &self.slots {
            for artifact in flock.query(Query::new().type_name(name)).await.unwrap() {
                let explanation = flock.explain(agent, artifact.id()).await.unwrap();
                if !explanation.reasons().iter().any(|it| matches!(it, Reason::Hidden(_) | Reason::OwnOutput)) {
                    served.insert((agent.clone(), name.clone()));
                    break;
                }
            }
        }
        served
    }
}

/// FLOCK_TEST_SEEDS sets another number of workflows.
#[tokio::test(start_paused = true)]
async fn it_rejects_no_consumer_that_could_have_fired_and_misses_few() {
    let seeds = std::env::var("FLOCK_TEST_SEEDS").map_or(500, |count| count.parse().unwrap());
    let (mut rejections, mut sound, mut missed) = (0, 0, 0);
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let random = Random::new(&mut rng);
        let Some(rejected) = random.rejected() else { continue };
        let (served, context) =
            (random.served(&mut rng).await, json!([random.inputs[0].0, random.inputs[1].0, random.agents]));
        assert!(rejected.is_disjoint(&served), "seed {seed}: {rejected:?} were rejected in {context}");
        if rejected.is_empty() && random.is_simple {
            *if served == random.slots { &mut sound } else { &mut missed } += 1;
        }
        rejections += rejected.len() as u64;
    }
    let counts =
        format!("{rejections} rejections; of the simple workflows that passed, {sound} are sound and {missed} not");
    println!("{counts}");
    assert!(rejections > seeds / 4 && sound > seeds / 25 && missed <= sound / 20, "{counts}");
}

//! Seeded, through the whole runtime: no agent receives what it may not see, and each receives what it may.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use flock::prelude::*;
use flock::store::Query;
use flock::{AnyArtifact, ArtifactId, BoxError, FlockBuilder, WorkflowError};
use tokio::time::Instant;

use crate::scene::*;

/// These consume every type, one artifact at a time.
const WATCHERS: [&str; 5] = ["plain", "nurse", "cleared", "acme", "each"];

fn builder() -> FlockBuilder {
    agents!(
        Plain(consumes(A), consumes(B), consumes(C), consumes(D), consumes(WorkflowError))
        Nurse(consumes(A), consumes(B), consumes(C), consumes(D), consumes(WorkflowError), labels("x"))
        Cleared(consumes(A), consumes(B), consumes(C), consumes(D), consumes(WorkflowError), labels("x", "y"))
        Acme(consumes(A), consumes(B), consumes(C), consumes(D), consumes(WorkflowError), tenant = "acme")
        Each(consumes(A), consumes(B), consumes(C), consumes(D), consumes(WorkflowError), labels("y"), per_tenant)

        Relay(consumes(A), publishes(B), labels("x", "y"), per_tenant)
        Releaser(consumes(A), publishes(B), labels("x"), tenant = "acme", visibility = Public)
        Delayer(consumes(A), publishes(C), labels("y"), visibility = After("2s", then = Inherit))
        Pair(consumes(A, B), publishes(C), labels("x", "y"), tenant = "acme", visibility = Inherit)
        Gather(consumes(A, all(B, partial)), publishes(C), labels("x"), per_tenant, visibility = Private("nurse", "each"))
        Bundle(consumes(C, batch(size = 2, timeout = "1s")), publishes(D), labels("x", "y"), per_tenant)
        Joiner(consumes(B, C, join(by = k)), publishes(D), labels("y"), per_tenant, visibility = Labelled("y"))
    )
}

/// The declarations above once more, for the test to judge by: labels, own tenant, and the visibility of the outputs.
fn declared(agent: &str) -> (&'static [&'static str], Option<&'static str>, Visibility) {
    match agent {
        "nurse" => (&["x"], None, Visibility::Public),
        "cleared" => (&["x", "y"], None, Visibility::Public),
        "acme" => (&[], Some("acme"), Visibility::Public),
        "each" => (&["y"], None, Visibility::Public),
        "relay" | "bundle" => (&["x", "y"], None, Visibility::Inherit),
        "releaser" => (&["x"], Some("acme"), Visibility::Public),
        "delayer" => (&["y"], None, Visibility::after(Duration::from_secs(2), Visibility::Inherit)),
        "pair" => (&["x", "y"], Some("acme"), Visibility::Inherit),
        "gather" => (&["x"], None, Visibility::private(["nurse", "each"])),
        "joiner" => (&["y"], None, Visibility::labelled(["y"])),
        _ => (&[], None, Visibility::Public),
    }
}

fn is_per_tenant(agent: &str) -> bool {
    ["each", "relay", "gather", "bundle", "joiner"].contains(&agent)
}

fn random_visibility(rng: &mut Rng) -> Visibility {
    let some = |rng: &mut Rng, all: &[&'static str]| -> Vec<_> { all.iter().copied().filter(|_| rng.bool()).collect() };
    match rng.u8(..9) {
        0 | 1 => Visibility::Public,
        2 => Visibility::private(some(
            rng,
            &["nurse", "each", "relay", "releaser", "delayer", "pair", "gather", "bundle"],
        )),
        3 | 4 => Visibility::tenant(if rng.bool() { "acme" } else { "globex" }),
        5 => Visibility::labelled([&["x"][..], &["y"], &["x", "y"]][rng.usize(..3)].iter().copied()),
        6 | 7 => Visibility::after(Duration::from_millis(rng.u64(..4000)), random_visibility(rng)),
        _ => Visibility::All(vec![random_visibility(rng), random_visibility(rng)]),
    }
}

/// An artifact's visibility as it was declared. The test never reads the one that Flock resolved.
struct Declaration {
    visibility: Visibility,
    at: Instant,
    /// All that its run has read.
    sources: Vec<ArtifactId>,
}

/// An input of a run, or an ancestor that it read.
struct Sighting {
    agent: String,
    tenant: Option<String>,
    artifact: ArtifactId,
    is_input: bool,
    at: Instant,
}

#[derive(Clone)]
struct Ended {
    at: Instant,
    tenant: Option<String>,
    sources: Vec<ArtifactId>,
}

#[derive(Default)]
struct Notes {
    sightings: Vec<Sighting>,
    /// By agent and inputs.
    runs: HashMap<(String, Vec<ArtifactId>), Ended>,
    declarations: HashMap<ArtifactId, Declaration>,
}

impl Notes {
    fn allows(&self, sighting: &Sighting, artifact: &ArtifactId) -> bool {
        let declaration = &self.declarations[artifact];
        self.admits(sighting, &declaration.visibility, declaration.at, &declaration.sources)
    }

    fn admits(&self, sighting: &Sighting, visibility: &Visibility, since: Instant, inputs: &[ArtifactId]) -> bool {
        let (labels, own_tenant, _) = declared(&sighting.agent);
        let tenant = if is_per_tenant(&sighting.agent) { sighting.tenant.as_deref() } else { own_tenant };
        match visibility {
            Visibility::Public => true,
            Visibility::Private(agents) => agents.contains(&sighting.agent),
            Visibility::Tenant(owner) => tenant == Some(owner),
            Visibility::Labelled(needed) => needed.iter().all(|label| labels.contains(&label.as_str())),
            Visibility::After(delay, then) => {
                sighting.at >= since + *delay && self.admits(sighting, then, since + *delay, inputs)
            }
            Visibility::Inherit => inputs.iter().all(|input| self.allows(sighting, input)),
            Visibility::All(parts) => parts.iter().all(|part| self.admits(sighting, part, since, inputs)),
            other => panic!("the test never declares {other}"),
        }
    }

    fn declare_output(&mut self, output: &AnyArtifact) {
        let (agent, inputs) = (output.produced_by(), output.parents().to_vec());
        let Ended { at, tenant, sources } = self.runs[&(agent.to_owned(), inputs)].clone();
        let served = tenant.filter(|_| is_per_tenant(agent)).map_or(Visibility::Public, Visibility::Tenant);
        let visibility = match output.downcast::<WorkflowError>() {
            Some(_) => Visibility::Inherit,
            None => Visibility::All(vec![declared(agent).2, served]),
        };
        self.declarations.insert(output.id().clone(), Declaration { visibility, at, sources });
    }
}

/// Notes what it is given and what it can read, takes a while, and sometimes fails.
async fn engine(request: EngineRequest, notes: Arc<Mutex<Notes>>, mut rng: Rng) -> Result<EngineReply, BoxError> {
    let (ctx, at) = (request.ctx(), Instant::now());
    let (agent, tenant) = (ctx.agent().to_owned(), ctx.tenant().map(str::to_owned));
    let inputs: Vec<_> = request.artifacts().iter().map(|input| input.id().clone()).collect();
    let ancestors = [ctx.ancestor::<A>().await?.map(AnyArtifact::from), ctx.ancestor::<B>().await?.map(Into::into)];
    let read = ancestors.iter().flatten().map(|ancestor| (ancestor.id().clone(), false));
    let seen = inputs.iter().map(|input| (input.clone(), true)).chain(read);
    let sources = seen.clone().map(|(artifact, _)| artifact).collect();
    let sighting =
        |(artifact, is_input)| Sighting { agent: agent.clone(), tenant: tenant.clone(), artifact, is_input, at };
    notes.lock().unwrap().sightings.extend(seen.map(sighting));

    sleep_ms(rng.u64(..1500)).await;
    notes.lock().unwrap().runs.insert((agent, inputs), Ended { at: Instant::now(), tenant, sources });
    match request.contract().outputs().first().map(|output| output.type_name()) {
        None => Ok(EngineReply::new()),
        _ if rng.u8(..8) == 0 => Err("it failed".into()),
        Some("B") => Ok(EngineReply::new().with(B { k: rng.u32(..2), v: 0 })),
        Some("C") => Ok(EngineReply::new().with(C { k: rng.u32(..2), v: 0 })),
        Some(_) => Ok(EngineReply::new().with(D { k: 0, v: 0 })),
    }
}

/// Runs random publishes to their end.
async fn play(seed: u64) -> Notes {
    let (mut rng, notes) = (Rng::with_seed(seed), Arc::new(Mutex::new(Notes::default())));
    let (noted, runs_rng) = (notes.clone(), Mutex::new(rng.fork()));
    let run = move |request| engine(request, noted.clone(), runs_rng.lock().unwrap().fork());
    let flock = builder().engine(run).build().await.unwrap();
    for _ in 0..8 {
        let (visibility, cascade) = (random_visibility(&mut rng), rng.u8(..3).to_string());
        let published: AnyArtifact = match rng.u8(..4) {
            0 => flock.publish(b(0)).correlation_id(cascade).visibility(visibility.clone()).await.unwrap().into(),
            _ => flock.publish(a(0)).correlation_id(cascade).visibility(visibility.clone()).await.unwrap().into(),
        };
        let declaration = Declaration { visibility, at: Instant::now(), sources: Vec::new() };
        notes.lock().unwrap().declarations.insert(published.id().clone(), declaration);
        sleep_ms(rng.u64(..1000)).await;
    }
    sleep_ms(3_600_000).await;
    let artifacts = flock.query(Query::new()).await.unwrap();
    let mut notes = std::mem::take(&mut *notes.lock().unwrap());
    artifacts.iter().filter(|it| !it.parents().is_empty()).for_each(|output| notes.declare_output(output));
    notes
}

#[tokio::test(start_paused = true)]
async fn agents_receive_what_they_may_see_and_nothing_else() {
    let (mut agents, mut hidden) = (BTreeSet::new(), 0);
    for seed in 0..60 {
        let notes = play(seed).await;
        for sighting @ Sighting { agent, artifact, .. } in &notes.sightings {
            let visibility = &notes.declarations[artifact].visibility;
            assert!(notes.allows(sighting, artifact), "seed {seed}: {agent} saw what is {visibility}");
            agents.insert(agent.clone());
        }
        for (agent, (artifact, declared)) in
            WATCHERS.iter().flat_map(|it| notes.declarations.iter().map(move |one| (it, one)))
        {
            let may_see = ["acme", "globex"].iter().any(|tenant| {
                let (agent, tenant, at) = (agent.to_string(), Some(tenant.to_string()), Instant::now());
                notes.allows(&Sighting { agent, tenant, artifact: artifact.clone(), is_input: true, at }, artifact)
            });
            let runs =
                notes.sightings.iter().filter(|it| it.is_input && it.agent == *agent && it.artifact == *artifact);
            assert_eq!(runs.count(), usize::from(may_see), "seed {seed}: {agent} on what is {}", declared.visibility);
            hidden += usize::from(!may_see);
        }
    }
    assert_eq!(agents.len(), 12, "only {agents:?} ran");
    assert!(hidden > 1000, "only {hidden} times was anything hidden");
}

//! The check of visibility agrees with the runtime, on random chains of agents with workflows inside.
//!
//! To run a program that the check refuses, each inner workflow is moved to a fallback, which the check does not look
//! into. The first agent always fails, and the fallback has its rights.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use flock::prelude::*;
use flock::store::Query;
use flock::{BoxError, Definition, Error, FlockBuilder, Registry};
use serde_json::json;

#[derive(Debug)]
enum Restriction {
    Public,
    Labelled(&'static str),
    Tenant,
    /// Positions in the chain.
    Private(Vec<usize>),
}

impl Restriction {
    fn random(rng: &mut Rng, agents: usize) -> Self {
        match rng.u8(..6) {
            0 => Self::Public,
            1 => Self::Tenant,
            2 | 3 => Self::Private((0..agents).filter(|nth| nth + 1 == agents || rng.u8(..6) > 0).collect()),
            _ => Self::Labelled(["x", "y"][rng.usize(..2)]),
        }
    }
}

/// Its agents are named `a0`, `a1` and so on in every workflow, so that a name that leaks out of one shows.
#[derive(Debug)]
struct Chain {
    input: Restriction,
    agents: Vec<Link>,
}

#[derive(Debug)]
struct Link {
    /// Keys of its table.
    rights: Vec<&'static str>,
    visibility: Option<Restriction>,
    inner: Option<Chain>,
    delegates: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Checked,
    InFallbacks,
}

impl Chain {
    fn random(rng: &mut Rng, depth: usize) -> Self {
        let len = rng.usize(1..=3 - depth.min(1));
        let is_restricted = rng.u8(..if depth == 0 { 2 } else { 12 }) == 0;
        let input = if is_restricted { Restriction::random(rng, len) } else { Restriction::Public };
        Self { input, agents: (0..len).map(|_| Link::random(rng, depth, len)).collect() }
    }

    fn visibility(&self, restriction: &Restriction, form: Form) -> String {
        match restriction {
            Restriction::Public => "'public'".to_owned(),
            Restriction::Labelled(label) => format!("{{ labelled = ['{label}'] }}"),
            Restriction::Tenant => "{ tenant = 'acme' }".to_owned(),
            Restriction::Private(positions) => {
                let has_backup = |nth: &&usize| form == Form::InFallbacks && self.agents[**nth].inner.is_some();
                let backups = positions.iter().filter(has_backup).map(|nth| format!("a{nth}_fallback"));
                format!(
                    "{{ private = {} }}",
                    json!(Vec::from_iter(positions.iter().map(|nth| format!("a{nth}")).chain(backups)))
                )
            }
        }
    }

    /// Writes the file `name`, which turns the type `from` into `to`, and the files that it uses.
    fn write(&self, folder: &Path, name: &str, [from, to]: [&str; 2], form: Form) {
        let between = (1..self.agents.len()).map(|nth| format!("{name}T{nth}"));
        let types = Vec::from_iter([from.to_owned()].into_iter().chain(between).chain([to.to_owned()]));
        let visibility = self.visibility(&self.input, form);
        let mut text = format!("inputs = [{{ type = '{from}', visibility = {visibility} }}]\noutputs = ['{to}']\n");
        text.extend(types.iter().map(|name| format!("types.{name} = 'keep: bool'\n")));
        for (nth, link) in self.agents.iter().enumerate() {
            let (from, to, rights) = (&types[nth], &types[nth + 1], link.rights.join("\n"));
            text += &format!("[agents.a{nth}]\nconsumes = '{from}'\npublishes = '{to}'\n{rights}\n");
            text.extend(link.visibility.iter().map(|it| format!("visibility = {}\n", self.visibility(it, form))));
            if let Some(inner) = &link.inner {
                inner.write(folder, &format!("{name}{nth}"), [from, to], form);
                if form == Form::InFallbacks {
                    text += &format!("description = 'fail'\n[agents.a{nth}.fallback]\n{rights}\n");
                }
                text += &format!("workflow = '{name}{nth}.toml'\ndelegates = {}\n", link.delegates);
            }
        }
        std::fs::write(folder.join(format!("{name}.toml")), text).unwrap();
    }

    fn load(&self, form: Form) -> Result<FlockBuilder, Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        self.write(folder.path(), "W", ["First", "Last"], form);
        match Definition::open(folder.path().join("W.toml")).unwrap().builder(&Registry::new()) {
            Ok(builder) => Ok(builder),
            Err(Error::Build(problems)) => Err(problems),
            Err(error) => panic!("{error}"),
        }
    }

    /// The paths of the agents that have a workflow.
    fn callers(&self, prefix: &str) -> Vec<String> {
        let callers = self.agents.iter().enumerate().filter_map(|(nth, link)| Some((nth, link.inner.as_ref()?)));
        let under = |(nth, inner): (usize, &Self)| {
            [vec![format!("{prefix}a{nth}")], inner.callers(&format!("{prefix}a{nth}/"))].concat()
        };
        callers.flat_map(under).collect()
    }
}

impl Link {
    fn random(rng: &mut Rng, depth: usize, len: usize) -> Self {
        let labels = ["", "labels = ['x']", "labels = ['x', 'y']", "labels = ['x', 'y']"];
        let tenancy = ["", "tenant = 'globex'", "tenant = 'acme'", "per_tenant = true", "tenant = 'acme'"];
        let has_rights = depth == 0 || rng.bool();
        let rights = if has_rights { vec![labels[rng.usize(..4)], tenancy[rng.usize(..5)]] } else { Vec::new() };
        let visibility = (rng.u8(..5) == 0).then(|| Restriction::random(rng, len));
        let inner = (depth < 3 && rng.usize(..depth + 2) == 0).then(|| Chain::random(rng, depth + 1));
        Self { rights, visibility, inner, delegates: rng.u8(..3) > 0 }
    }
}

/// Whether the input gets to the end of the chain, and the paths of the agents that run on the way.
async fn run(builder: FlockBuilder, chain: &Chain) -> (bool, HashSet<String>) {
    let (served, callers) = (Arc::new(Mutex::new(HashSet::new())), chain.callers(""));
    let seen = served.clone();
    let engine = move |request: EngineRequest| {
        let path =
            Vec::from_iter(request.ctx().agent().split('/').filter(|part| !part.ends_with("_fallback"))).join("/");
        let reply = EngineReply::new().with_json(&request.contract().outputs()[0], &json!({ "keep": true })).unwrap();
        let reply = if callers.contains(&path) { Err(BoxError::from("it is the fallback's turn")) } else { Ok(reply) };
        seen.lock().unwrap().insert(path);
        std::future::ready(reply)
    };
    let flock = builder.engine(engine).build().await.unwrap();
    flock.publish_json("First", json!({ "keep": true })).await.unwrap();
    _ = flock.run_until_idle().await;
    let has_output = !flock.query(Query::new().type_name("Last")).await.unwrap().is_empty();
    (has_output, served.lock().unwrap().clone())
}

/// FLOCK_TEST_SEEDS sets another number of workflows.
#[tokio::test(start_paused = true)]
async fn what_it_refuses_would_be_withheld_and_what_it_accepts_gets_through() {
    let seeds = std::env::var("FLOCK_TEST_SEEDS").map_or(400, |count| count.parse().unwrap());
    let (mut refused, mut sound, mut missed) = (0, 0, Vec::new());
    for seed in 0..seeds {
        let chain = Chain::random(&mut Rng::with_seed(seed), 0);
        // What is refused in this form has a mistake that needs no look into an inner workflow.
        let (Ok(builder), false) = (chain.load(Form::InFallbacks), chain.callers("").is_empty()) else { continue };
        let (has_output, served) = run(builder, &chain).await;
        let Err(problems) = chain.load(Form::Checked) else {
            if has_output {
                sound += 1
            } else {
                missed.push(seed)
            }
            continue;
        };
        let problem = &problems[0];
        assert!(problem.contains("may never see one"), "seed {seed}: {problem}");
        // An inner file is judged by itself, as if nothing were delegated to it.
        if problem.contains("W.toml") {
            assert!(!has_output, "seed {seed}: {problem} in {chain:#?}");
            let agent = problem.split('`').nth(1).unwrap();
            assert!(problem.contains("` gets `") || !served.contains(agent), "seed {seed}: {problem} in {chain:#?}");
            refused += 1;
        }
    }
    let counts = format!("{refused} refused; of those that passed, {sound} are sound and these not: {missed:?}");
    println!("{counts}");
    // A `per_tenant` caller passes, since a publish may have a tenant. Here none has one of its own.
    assert!(refused > seeds / 20 && sound > seeds / 10 && missed.len() as u64 <= sound / 20, "{counts}");
}

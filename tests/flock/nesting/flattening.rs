//! A nested workflow gives the outputs of its flattened form, and those that a plain evaluator works out.

mod layout;
mod program;

use fastrand::Rng;
use flock::serde_json::json;
use flock::{AnyArtifact, Definition, EngineReply, EngineRequest, Registry};

use self::layout::Layout;
use self::program::{Program, Step, mix};
use super::*;
use crate::limits::seeds;
use crate::scene::sleep_ms;
use crate::temporal::Place;

/// The cascade and the value of each request. Two of them share a cascade, and must be kept apart there.
const REQUESTS: [(&str, u32); 3] = [("x", 1), ("x", 2), ("y", 3)];

fn value_of(artifact: &AnyArtifact) -> u32 {
    artifact.to_json().unwrap()["value"].as_u64().unwrap().try_into().unwrap()
}

/// What an agent does is in its name. `timing` seeds how long each run takes.
async fn work(request: EngineRequest, timing: u32) -> Result<EngineReply, BoxError> {
    let name = request.contract().agent().rsplit('/').next().unwrap();
    let step = Step::of_name(name);
    let inputs: Vec<_> = request.artifacts().iter().map(value_of).collect();
    sleep_ms(step.delay_ms() + u64::from(mix(timing ^ step.salt, &inputs) % 20)).await;
    let mut reply = EngineReply::new();
    for value in step.outputs(&inputs) {
        reply = reply.with_json(&request.contract().outputs()[0], &json!({ "value": value, "odd": value % 2 == 1 }))?;
    }
    Ok(reply)
}

struct Case {
    seed: u64,
    program: Program,
    folder: tempfile::TempDir,
}

impl Case {
    /// One whose flat form passes the checks of a workflow, as an `all(..)` in a loop does not.
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        loop {
            let case = Self { seed, program: Program::random(&mut rng), folder: tempfile::tempdir().unwrap() };
            for (name, nests) in [("nested", true), ("flat", false)] {
                Layout::write(&case.program, case.folder.path(), name, nests);
            }
            if case.load("flat").is_ok() {
                return case;
            }
        }
    }

    fn load(&self, form: &str) -> flock::Result<FlockBuilder> {
        Definition::open(self.folder.path().join(format!("{form}.toml"))).unwrap().builder(&Registry::new())
    }

    fn builder(&self, form: &str, timing: u32) -> FlockBuilder {
        let builder = self.load(form).unwrap_or_else(|error| panic!("{}: {error}", self.about(form)));
        builder.engine(move |request| work(request, timing))
    }

    fn about(&self, form: &str) -> String {
        format!("seed {}, {form}, {:?}", self.seed, self.program)
    }

    async fn check(&self, form: &str, flock: &Flock) {
        let report = flock.run_until_idle().await.unwrap_or_else(|failed| panic!("{}: {failed}", self.about(form)));
        assert!(report.waiting().is_empty(), "{}: {report}", self.about(form));
        let outputs = flock.query(Query::new().type_name("Out")).await.unwrap();
        let mut actual: Vec<_> = outputs.iter().map(|it| (it.correlation_id().to_string(), value_of(it))).collect();
        let mut expected = Vec::new();
        for (cascade, request) in REQUESTS {
            expected.extend(self.program.evaluate(request).into_iter().map(|value| (cascade.to_owned(), value)));
            assert_eq!(flock.status(cascade).await.unwrap().state(), CascadeState::Completed, "{}", self.about(form));
        }
        actual.sort_unstable();
        expected.sort_unstable();
        assert_eq!(actual, expected, "{}", self.about(form));
    }
}

async fn publish_requests(flock: &Flock) {
    for (cascade, value) in REQUESTS {
        flock
            .publish_json("In", json!({ "value": value, "odd": value % 2 == 1 }))
            .correlation_id(cascade)
            .await
            .unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn properties_of_the_flat_form_hold_in_memory() {
    for case in seeds(60).map(Case::new) {
        for (form, timing) in [("flat", 0), ("nested", 1), ("nested", 2)] {
            let flock = case.builder(form, timing).build().await.unwrap();
            publish_requests(&flock).await;
            case.check(form, &flock).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn properties_of_the_flat_form_hold_across_restarts() {
    for case in seeds(30).map(Case::new) {
        let mut rng = Rng::with_seed(case.seed);
        let mut site = Site::durable(case.builder("nested", 0)).await;
        publish_requests(&site.flock).await;
        for timing in 1..=3 {
            sleep_ms(rng.u64(..40)).await;
            site = site.restart(case.builder("nested", timing)).await;
        }
        case.check("nested, with restarts", &site.flock).await;
        site.assert_nothing_is_left().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn properties_of_the_flat_form_hold_on_temporal() {
    for case in seeds(4).map(Case::new) {
        let place = Place::new().await;
        let temporal = place.temporal().max_history(200);
        let flock = place.with(case.builder("nested", 0), temporal).await.build().await.unwrap();
        publish_requests(&flock).await;
        case.check("nested, on Temporal", &flock).await;
        assert_eq!(place.entries().await, [""; 0], "{}", case.about("nested"));
    }
}

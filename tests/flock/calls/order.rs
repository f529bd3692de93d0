//! A `Vec` has the order that an `all(..)` gives, whichever run ends first.

use std::sync::Mutex;

use super::*;

#[flock_type]
struct Draft(String);

#[flock_type]
struct Part(String);

#[flock_type]
struct Note(String);

#[flock_type]
struct Gathered(Vec<String>);

struct Delays(Mutex<fastrand::Rng>);

impl Delays {
    async fn pass(&self) {
        let millis = self.0.lock().unwrap().u64(0..20);
        sleep_ms(millis).await;
    }
}

#[agent(consumes(A), publishes(Draft))]
async fn writer(_: &A, delays: State<Delays>, ctx: Ctx) -> Draft {
    delays.pass().await;
    Draft(ctx.agent().to_owned())
}

#[agent(consumes(Draft), publishes(Part, fan_out = 3))]
async fn splitter(draft: &Draft, delays: State<Delays>) -> Vec<Part> {
    delays.pass().await;
    (0..3).map(|nth| Part(format!("{}.{nth}", draft.0))).collect()
}

#[agent(consumes(Part), publishes(Note))]
async fn reader(part: &Part, delays: State<Delays>, ctx: Ctx) -> Note {
    delays.pass().await;
    Note(format!("{}.{}", part.0, ctx.agent()))
}

/// A tree of five levels.
#[agent(consumes(Part), publishes(Part, fan_out = 0..), prevent_self_trigger = false)]
async fn crawler(part: &Part, delays: State<Delays>) -> Vec<Part> {
    delays.pass().await;
    let children = if part.0.matches('.').count() < 5 { 2 } else { 0 };
    (0..children).map(|nth| Part(format!("{}.{nth}", part.0))).collect()
}

#[agent(consumes(A, all(Note)), publishes(Gathered))]
async fn gatherer(_: &A, notes: Vec<Note>) -> Gathered {
    Gathered(notes.into_iter().map(|note| note.0).collect())
}

fn readers(seed: u64) -> FlockBuilder {
    let writers = Flock::builder().agent(writer.named("zoe")).agent(writer.named("abe")).agent(splitter);
    writers.agent(reader.named("y")).agent(reader.named("x")).state(Delays(fastrand::Rng::with_seed(seed).into()))
}

async fn notes(builder: FlockBuilder) -> Vec<String> {
    let notes: Vec<Note> = builder.build().await.unwrap().call(a(0)).await.unwrap();
    notes.into_iter().map(|note| note.0).collect()
}

#[tokio::test(start_paused = true)]
async fn it_is_the_order_of_all() {
    let gathered: Gathered = readers(0).agent(gatherer).build().await.unwrap().call(a(0)).await.unwrap();
    assert_eq!(gathered.0[..4], ["zoe.0.y", "zoe.0.x", "zoe.1.y", "zoe.1.x"]);
    for seed in 0..20 {
        assert_eq!(notes(readers(seed)).await, gathered.0, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_gate_keeps_the_order_of_its_inputs() {
    #[agent(consumes(Part), publishes(C))]
    async fn counter(_: &Part, delays: State<Delays>) -> C {
        delays.pass().await;
        C { k: 0, v: 0 }
    }
    #[agent(consumes(C, Part), publishes(Note))]
    async fn pairer(_: &C, part: &Part) -> Note {
        Note(part.0.clone())
    }
    for seed in 0..20 {
        let builder = Flock::builder().agent(writer).agent(splitter).agent(counter).agent(pairer);
        let builder = builder.state(Delays(fastrand::Rng::with_seed(seed).into()));
        assert_eq!(notes(builder).await, ["writer.0", "writer.1", "writer.2"], "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_the_same_each_time_in_a_deep_loop() {
    let first = notes(readers(0).agent(crawler)).await;
    assert_eq!(first.len(), 2 * 3 * 31 * 2);
    for seed in 1..5 {
        assert_eq!(notes(readers(seed).agent(crawler)).await, first, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_workflow_gives_its_outputs_in_the_same_order() {
    #[agent(consumes(A), publishes(Draft))]
    async fn coauthor(_: &A, delays: State<Delays>) -> Draft {
        delays.pass().await;
        Draft("coauthor".to_owned())
    }
    #[workflow(inputs(A), agents(writer, coauthor, splitter), outputs(Part))]
    struct Writing;

    #[agent(consumes(A), publishes(Gathered), calls(Writing))]
    async fn editor(a: &A, ctx: Ctx) -> flock::Result<Gathered> {
        let parts: Vec<Part> = ctx.call(Writing, a.clone()).await?;
        Ok(Gathered(parts.iter().map(|part| part.0.replace("editor/Writing/", "")).collect()))
    }
    for seed in 0..10 {
        let builder = Flock::builder().agent(editor).state(Delays(fastrand::Rng::with_seed(seed).into()));
        let parts: Gathered = builder.build().await.unwrap().call(a(0)).await.unwrap();
        assert_eq!(parts.0.join(" "), "writer.0 writer.1 writer.2 coauthor.0 coauthor.1 coauthor.2", "seed {seed}");
    }
}

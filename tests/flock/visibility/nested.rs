//! What `build()` and the graph know of the visibility in inner workflows.

use flock::prelude::*;
use flock::store::Query;
use flock::{Accepts, Error, FlockBuilder};

#[flock_type]
struct Visit;

#[flock_type]
struct Record(u32);

#[flock_type]
struct Count(u32);

/// Erases a record for good.
#[flock_tool(approval)]
async fn erase(id: u32) -> u32 {
    id
}

async fn count(_request: EngineRequest) -> flock::Result<EngineReply> {
    Ok(EngineReply::new().with(Count(1)))
}

#[agent(consumes(Record), publishes(Count), visibility = Public, tools(erase), engine = count)]
struct Counter;

#[workflow(inputs(Record), agents(Counter), outputs(Count))]
struct Counting;

#[tokio::test]
async fn build_looks_into_the_workflows_of_a_flock_that_is_composed_at_run_time() {
    #[agent(consumes(Visit), publishes(Record), visibility = Labelled("care"))]
    async fn nurse(_visit: &Visit) -> Record {
        Record(7)
    }

    #[agent(consumes(Record, from(nurse)), publishes(Count), workflow = Counting, labels("care"))]
    struct Clerk;

    let built = Flock::builder().agent(nurse).agent(Clerk.named("office")).build().await;
    let Err(Error::Build(problems)) = built else { panic!("it was built") };
    assert_eq!(problems.len(), 1);
    assert!(problems[0].starts_with("agent `office/counter` consumes `Record`, but may never see one"), "{problems:?}");
    assert!(problems[0].contains("add `delegates` to `office`"), "{problems:?}");
}

#[agent(consumes(Record), workflow = Counting)]
struct Clerk;

#[workflow(inputs(Record = Private("clerk", "clerk/counter")), agents(Clerk))]
struct Archive;

#[agent(consumes(Record), calls(Archive))]
async fn archivist(record: &Record, ctx: Ctx) -> flock::Result<()> {
    ctx.call(Archive, record.clone()).await
}

#[workflow(inputs(Record), agents(archivist))]
struct Office;

#[tokio::test]
async fn a_private_may_name_an_inner_agent_by_its_path() {
    async fn counts<W: Accepts<Record>>(builder: FlockBuilder<W>) -> usize {
        let flock = builder.build().await.unwrap();
        flock.publish(Record(7)).await.unwrap();
        flock.run_until_idle().await.unwrap();
        flock.query(Query::new().type_name("Count").with_inner()).await.unwrap().len()
    }

    assert_eq!(counts(Archive::builder()).await, 1);
    assert_eq!(counts(Office::builder()).await, 1);
}

#[tokio::test]
async fn the_graph_lists_inner_releases_and_approvals_under_the_names_that_the_flock_has() {
    let flock = Office::builder().build().await.unwrap();
    flock.publish(Record(7)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let counts = flock.query(Query::new().type_name("Count").with_inner()).await.unwrap();
    let name = counts[0].produced_by();

    assert_eq!(Office::graph().releases(), [format!("{name} releases Count: public")]);
    assert_eq!(Office::graph().approvals(), [format!("{name} needs approval for each call of erase")]);
    assert_eq!(Office::graph().approvals(), flock.graph().approvals());
    assert_eq!(Office::graph().to_mermaid(), flock.graph().to_mermaid());
}

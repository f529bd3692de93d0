//! The diamond without Flock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graph_flow::{Context, FanOutTask, GraphBuilder, NextAction, Session, Task, TaskResult};

use crate::Result;
use crate::workload::Jobs;

/// The floor: three tasks a job, with no validation, ids or history.
pub(crate) async fn by_hand(jobs: Jobs) -> Result<Duration> {
    let start = Instant::now();
    let mut merges = Vec::new();
    for id in 0..jobs.count {
        let job = Arc::new((id, Jobs::text()));
        let [left, right] = [job.clone(), job.clone()].map(|job| {
            tokio::spawn(async move {
                jobs.work().await;
                job.0
            })
        });
        merges.push(tokio::spawn(async move { (job, left.await.ok().zip(right.await.ok())) }));
    }
    let mut results = Vec::new();
    for merge in merges {
        results.push(merge.await?);
    }
    jobs.expect_all(results.iter().filter(|(_, sides)| sides.is_some_and(|(left, right)| left == right)).count())?;
    Ok(start.elapsed())
}

enum Node {
    Side(&'static str, Jobs),
    Merge,
}

#[async_trait::async_trait]
impl Task for Node {
    fn id(&self) -> &str {
        if let Self::Side(name, _) = self { name } else { "merge" }
    }

    async fn run(&self, context: Context) -> graph_flow::Result<TaskResult> {
        match self {
            Self::Side(name, jobs) => {
                jobs.work().await;
                context.set(*name, context.get::<u64>("id"))?;
            }
            Self::Merge => {
                let sides = context.get::<u64>("left").zip(context.get::<u64>("right"));
                context.set("correct", sides.is_some_and(|(left, right)| left == right))?;
            }
        }
        Ok(TaskResult::new(None, NextAction::End))
    }
}

pub(crate) async fn graph_flow(jobs: Jobs) -> Result<Duration> {
    let sides = ["left", "right"].map(|name| Arc::new(Node::Side(name, jobs)) as Arc<dyn Task>);
    let both = FanOutTask::new("both", sides.into()).with_next_action(NextAction::ContinueAndExecute);
    let graph = Arc::new(
        GraphBuilder::new("diamond")
            .add_task(both)
            .add_task(Arc::new(Node::Merge))
            .add_edge("both", "merge")
            .build()?,
    );

    let start = Instant::now();
    let mut sessions = Vec::new();
    for id in 0..jobs.count {
        let graph = graph.clone();
        sessions.push(tokio::spawn(async move {
            let mut session = Session::new_from_task(id.to_string(), "both");
            session.context.set("id", id)?;
            session.context.set("text", Jobs::text())?;
            graph.execute_session(&mut session).await.map(|_| session)
        }));
    }
    let mut results = Vec::new();
    for session in sessions {
        results.push(session.await??);
    }
    jobs.expect_all(results.iter().filter(|session| session.context.get("correct") == Some(true)).count())?;
    Ok(start.elapsed())
}

use flock::prelude::*;

#[flock_type]
struct Task;

#[flock_type]
struct Answer;

#[agent(consumes(Task), publishes(Answer), workflow = Researching)]
struct Planner;

#[workflow(inputs(Task), agents(Planner), outputs(Answer))]
struct Planning;

#[agent(consumes(Task), publishes(Answer), calls(Checking))]
async fn researcher(task: &Task, ctx: Ctx) -> flock::Result<Answer> {
    ctx.call(Checking, task.clone()).await
}

#[workflow(inputs(Task), agents(researcher), outputs(Answer))]
struct Researching;

#[agent(consumes(Task), publishes(Answer), tools(Planning))]
struct Checker;

#[workflow(inputs(Task), agents(Checker), outputs(Answer))]
struct Checking;

#[agent(consumes(Task), publishes(Answer), workflow = Planning)]
struct Desk;

#[workflow(inputs(Task), agents(Desk), outputs(Answer))]
struct Office;

fn main() {}

//! Evaluating, tuning, replaying and previewing what uses an inner workflow, or is inside one.

use flock::eval::Dataset;
use flock::store::RunQuery;
use flock::testing::{Invented, Recorder, Replay};

use super::*;

fn cases() -> Dataset<Order, Price> {
    [(Order(1), Price(101)), (Order(2), Price(201))].into_iter().collect()
}

#[tokio::test(start_paused = true)]
async fn what_nests_is_evaluated_whole_whether_or_not_it_is_in_the_flock() {
    let cases = cases();
    for builder in [
        Flock::builder().agent(buyer).engine_for(Guesser, Model::default()),
        Flock::builder().agent(Pricer).engine_for(Guesser, Model::default()),
        Flock::builder().engine(Model::default()),
    ] {
        let flock = builder.build().await.unwrap();
        for report in [
            flock.evaluate(buyer, &cases).await,
            flock.evaluate(Pricer, &cases).await,
            flock.evaluate(Mall, &cases).await,
            flock.evaluate(Pricing, &cases).await,
        ] {
            let report = report.unwrap();
            assert_eq!((report.mean("match"), report.usage().calls()), (Some(1.0), 2), "{report}");
        }
        assert_eq!(flock.invoke(Guesser, Order(3)).await.unwrap(), Net(300));
        assert!(flock.query(Query::new().with_inner()).await.unwrap().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_evaluation_names_an_inner_agent_that_lacks_an_engine_and_a_question_that_stops_a_case() {
    let error = Flock::builder().build().await.unwrap().evaluate(Mall, &cases()).await.unwrap_err().to_string();
    assert!(error.contains("`buyer/Shop/pricer/guesser` needs an engine"), "{error}");

    let flock = Mall::builder().engine(Model::default()).build().await.unwrap();
    let asking: Dataset<Order, Price> = [(Order(7), Price(701))].into_iter().collect();
    let report = flock.evaluate(Mall, &asking).await.unwrap();
    assert!(report.failures() == 1 && report.to_string().contains("waits for a person"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_judge_may_be_a_workflow() {
    let flock = Flock::builder().engine(Model::default()).build().await.unwrap();
    let cases = cases();
    let evaluation =
        flock.evaluate(Guesser, &cases).judge("price", Pricer, |given, _, _| given.clone(), |it: &Price| it.0 as f64);
    let report = evaluation.await.unwrap();
    assert_eq!((report.mean("price"), report.judge_usage().calls()), (Some(151.0), 2));
}

#[tokio::test(start_paused = true)]
async fn the_runs_of_an_inner_agent_make_a_dataset_and_its_tuned_examples_reach_its_copies() {
    async fn imitate(request: EngineRequest) -> Result<EngineReply, BoxError> {
        Ok(EngineReply::new().with(Net(if request.contract().examples().is_empty() { 0 } else { 100 })))
    }

    let flock = Flock::builder().agent(buyer).agent(Pricer).engine(Model::default()).build().await.unwrap();
    order(&flock, 2, "c").await;
    let train = Dataset::from_runs(&flock, Guesser, RunQuery::new()).await.unwrap();
    assert_eq!(Vec::from_iter(train.iter().map(|case| (case.input().0, case.expected().0))), [(2, 200); 2]);
    assert_eq!(Dataset::from_runs(&flock, Pricer, RunQuery::new()).await.unwrap().len(), 2);

    let builder = || Flock::builder().agent(Pricer).engine_for(Guesser, imitate);
    let validation: Dataset<Order, Net> = [(Order(1), Net(100))].into_iter().collect();
    let tuned = builder().build().await.unwrap().tune(Guesser, &train, &validation).await.unwrap();
    let taught = builder().tuned_examples(tuned.examples()).build().await.unwrap();
    order(&taught, 1, "c").await;
    assert_eq!(prices(&taught).await, [101]);
}

#[tokio::test(start_paused = true)]
async fn an_inner_agent_is_replayed_with_what_it_has_read_and_the_reply_of_its_own_cascade() {
    #[agent(consumes(Net), publishes(Price))]
    struct Rounder;

    #[workflow(inputs(Order), agents(Guesser, Rounder), outputs(Price))]
    struct Rounding;

    #[agent(consumes(Order), publishes(Price), workflow = Rounding)]
    struct Rounded;

    let requests = Arc::new(AtomicU32::new(0));
    let counting = move |request: EngineRequest| {
        let nth = requests.fetch_add(1, Ordering::Relaxed);
        async move {
            let guesses = request.ctx().query(Query::new().produced_by("guesser")).await?;
            Ok::<_, BoxError>(EngineReply::new().with(Price(10 * guesses.len() as u32 + nth)))
        }
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    let builder = || Flock::builder().agent(Rounded).engine(Invented::default());
    let recorded = builder().engine_for(Rounder, Recorder::create(file.path(), counting).unwrap());
    let replayed = || builder().engine_for(Rounder, Replay::open(file.path()).unwrap());

    let flock = recorded.build().await.unwrap();
    order(&flock, 1, "first").await;
    order(&flock, 1, "second").await;
    assert_eq!(prices(&flock).await, [10, 11]);
    let flock = replayed().build().await.unwrap();
    order(&flock, 1, "second").await;
    order(&flock, 1, "first").await;
    assert_eq!(prices(&flock).await, [11, 10]);
}

#[tokio::test(start_paused = true)]
async fn a_prompt_runs_no_inner_workflow() {
    #[agent(consumes(Order), publishes(Price), calls(Pricing))]
    async fn cautious(order: &Order, ctx: Ctx) -> flock::Result<Price> {
        ctx.call(Pricing, order.clone()).await
    }

    let model = Model::default();
    let builder = || Flock::builder().agent(Pricer).agent(cautious).engine(model.clone());
    let error = builder().prompt(Pricer, Order(1)).await.unwrap_err().to_string();
    assert!(error.contains("no prompt of its own: name pricer/guesser"), "{error}");
    let error = builder().prompt(cautious, Order(1)).await.unwrap_err().to_string();
    assert!(error.contains("it calls a workflow first"), "{error}");
    assert_eq!(model.take_count(), 0);
}

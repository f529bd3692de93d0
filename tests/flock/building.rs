//! What `build()` and `publish` refuse.

use flock::Error;
use flock::prelude::*;

use crate::scene::*;

#[flock_type]
struct Score {
    #[flock(range(max = 10))]
    points: u32,
}

#[tokio::test]
async fn build_lists_every_problem_at_once() {
    struct Database;
    #[agent(consumes(A))]
    async fn stateful(_input: &A, _database: State<Database>) {}
    #[agent(consumes(A), publishes(B, visibility = Private("nobody")))]
    struct Bodiless;

    let built = Flock::builder().agent(stateful).agent(Bodiless).max_concurrency(0).build().await;
    let Err(Error::Build(problems)) = built else { panic!("{built:?}") };
    assert_eq!(problems.len(), 4, "{problems:#?}");
    for cause in ["nobody", "`max_concurrency` is 0", "Database>`: give the builder one", "`bodiless` needs an engine"]
    {
        assert!(problems.iter().any(|problem| problem.contains(cause)), "{cause} is not in {problems:#?}");
    }
}

#[tokio::test]
async fn one_invalid_value_stops_publish_many_before_any_is_published() {
    let flock = Flock::builder().build().await.unwrap();
    let error = flock.publish_many([1, 2, 11].map(|points| Score { points })).await.unwrap_err();
    assert!(matches!(error, Error::Item { index: 2, published: 0, .. }), "{error}");
    assert!(error.to_string().contains("invalid Score: `points`"), "{error}");
    assert!(flock.get_by_type::<Score>().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_invalid_output_fails_its_run() {
    #[agent(consumes(A), publishes(Score))]
    async fn generous(_input: &A) -> Score {
        Score { points: 11 }
    }
    let flock = Flock::builder().agent(generous).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    assert_eq!(failed.report().failures()[0].kind(), flock::FailureKind::InvalidOutput);
    assert!(flock.get_by_type::<Score>().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_publish_with_a_bad_option_names_it() {
    let flock = Flock::builder().build().await.unwrap();
    let refusals = [
        (flock.publish(a(0)).id(""), "an id must have 1 to 512 bytes, and this has 0"),
        (flock.publish(a(0)).correlation_id("x".repeat(513)), "a correlation id must have"),
        (flock.publish(a(0)).tags((0..257).map(|tag| tag.to_string())), "may have 256 tags"),
        (flock.publish(a(0)).topic(""), "a topic must have"),
        (flock.publish(a(0)).visibility(Visibility::Inherit), "needs inputs to inherit from"),
        (flock.publish(a(0)).visibility(Visibility::labelled([""; 0])), "has no label"),
    ];
    for (publish, cause) in refusals {
        let error = publish.await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn an_untyped_handle_still_refuses_non_inputs_and_namesakes() {
    #[agent(consumes(A))]
    async fn sink(_input: &A) {}
    #[workflow(inputs(A), agents(sink))]
    struct Intake;
    #[flock_type(name = "A")]
    struct Impostor;

    let flock: Flock = Intake::builder().build().await.unwrap().into();
    assert_eq!(flock.publish(b(0)).await.unwrap_err().to_string(), "`B` is not an input of the workflow `Intake`");
    assert!(flock.publish(Impostor).await.unwrap_err().to_string().contains("another type by the name `A`"));
}

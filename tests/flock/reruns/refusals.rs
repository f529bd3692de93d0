//! What cannot run again is refused with the reason, and nothing is published.

use flock::Retention;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_wrong_request_is_refused() {
    #[agent(consumes(A))]
    async fn stranger(_: &A) {}

    let flock = desk(&Log::default()).agent(stranger).build().await.unwrap();
    let ticket = say(&flock, Ticket("fire".into())).await;
    let triage = settled::<Triage>(&flock, "c").await.remove(0);
    let team = |team: &str| Triage { team: team.into() };
    let rerun = || flock.rerun("c");
    for (rerun, reason) in [
        (flock.rerun("typo"), "the blackboard has no cascade with the id `typo`"),
        (rerun().from("Sorter"), "this flock has no agent named `Sorter`"),
        (rerun().from(stranger), "cannot rerun the cascade `c`: stranger has not run in it"),
        (rerun().replace("nothing", team("x")), "`nothing` is none of its artifacts"),
        (rerun().replace(ticket.id(), team("x")), "is a Ticket, and not a Triage"),
        (rerun().replace(triage.id(), team("")), "team"),
        (rerun().replace_json(triage.id(), serde_json::json!({ "team": 7 })), "team"),
        (rerun().replace(triage.id(), team("x")).replace(triage.id(), team("y")), "is replaced twice"),
        (rerun().replace(triage.id(), team("x")).from(sorter), "comes of something that runs anew"),
    ] {
        let error = refusal(rerun).await;
        assert!(error.contains(reason), "{error}");
    }
    assert_eq!(flock.query(Query::new()).await.unwrap().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_running_cascade_is_refused_until_it_is_cancelled() {
    #[agent(consumes(Reply))]
    async fn sender(_: &Reply) {
        tokio::time::sleep(HOUR).await;
    }

    let flock = desk(&Log::default()).agent(sender).build().await.unwrap();
    flock.publish(Ticket("fire".into())).correlation_id("c").await.unwrap();
    sleep_ms(1).await;
    assert!(refusal(flock.rerun("c")).await.contains("it is still running"));
    flock.cancel("c").await.unwrap();
    let again = flock.rerun("c").from(sender).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["sender"]);
}

#[tokio::test(start_paused = true)]
async fn a_cascade_that_has_shared_a_run_is_refused() {
    for builder in [
        agents!(X(consumes(A, B, join(by = k)))),
        agents!(X(consumes(A, B, scope = global))),
        agents!(X(consumes(A, batch(size = 2))) Y(consumes(B))),
    ] {
        let scene = Scene::new(builder).await;
        scene.publish("a1@one b1@two a2@two").await;
        scene.idle().await;
        for cascade in ["one", "two"] {
            let error = refusal(scene.flock.rerun(cascade)).await;
            assert!(error.contains("x has taken inputs of other cascades"), "{error}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cascade_that_retention_has_cut_is_refused_and_a_cut_rerun_repeats_nothing() {
    let flock = desk(&Log::default()).retention(Retention::at_most(60)).build().await.unwrap();
    for _ in 0..2 {
        say(&flock, Ticket("fire".into())).await;
    }
    let again = flock.rerun("c").from(writer).await.unwrap();
    for turn in 0..100 {
        flock.publish(Ticket(turn.to_string())).correlation_id(&again).await.unwrap();
        flock.wait(&again).await.unwrap();
    }
    assert!(settled::<Ticket>(&flock, &again).await.iter().all(|ticket| ticket.0 != "fire"));
    assert!(refusal(flock.rerun(&again)).await.contains("retention has dropped its beginning"));
}

#[tokio::test(start_paused = true)]
async fn a_cascade_that_no_publish_has_begun_is_refused() {
    #[agent(schedule(every = "1h", max_repeats = 1), publishes(Ticket))]
    async fn patrol() -> Ticket {
        Ticket("all quiet".into())
    }

    let flock = desk(&Log::default()).agent(patrol).build().await.unwrap();
    tokio::time::sleep(2 * HOUR).await;
    flock.invoke(clerk, Ticket("fire".into())).publish_outputs(true).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let facts = flock.get_by_type::<Facts>().await.unwrap();
    assert!(refusal(flock.rerun(facts[0].correlation_id())).await.contains("a schedule has begun it"));
    assert!(refusal(flock.rerun(facts[1].correlation_id())).await.contains("no run of it has made its Facts"));
}

#[tokio::test(start_paused = true)]
async fn a_cascade_that_a_run_has_published_into_is_refused() {
    type Handle = Arc<std::sync::OnceLock<Flock>>;

    #[agent(consumes(A))]
    async fn feeder(_: &A, ctx: Ctx, handle: State<Handle>) -> flock::Result<()> {
        handle.get().unwrap().publish(b(0)).correlation_id(ctx.correlation_id()).await.map(drop)
    }

    let handle = Handle::default();
    let flock = Flock::builder().agent(feeder).state(handle.clone()).build().await.unwrap();
    handle.set(flock.clone()).unwrap();
    say(&flock, a(0)).await;
    assert!(refusal(flock.rerun("c")).await.contains("a run has published its B through a handle"));
    flock.shutdown().await.unwrap();
}

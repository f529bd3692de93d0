//! `best_of(n, vote)`

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flock::prelude::*;
use flock::{BoxError, Decision, Definition, Registry};
use serde_json::json;

use crate::scene::*;

/// What each candidate is to say, where 0 is an error.
#[flock_type]
struct Script(Vec<u32>);

#[flock_type]
struct Guess {
    value: u32,
    /// These two are written in another order each time.
    set: HashSet<u32>,
    map: HashMap<u32, u32>,
}

#[agent(consumes(Script), publishes(Guess), best_of(5, vote))]
async fn guesser(script: &Script, calls: State<AtomicUsize>) -> Result<Guess, &'static str> {
    let nth = calls.fetch_add(1, SeqCst) % 5;
    // The later candidates end first.
    sleep_ms(10 - nth as u64).await;
    match script.0[nth] {
        0 => Err("no idea"),
        value => Ok(Guess { value, set: (0..20).collect(), map: (0..20).map(|key| (key, key)).collect() }),
    }
}

#[tokio::test(start_paused = true)]
async fn the_commonest_candidate_wins_and_the_first_of_a_tie_and_a_failure_has_no_vote() {
    let flock = Flock::builder().state(AtomicUsize::new(0)).build().await.unwrap();
    for (script, winner) in [([1, 2, 3, 2, 4], 2), ([3, 1, 2, 2, 1], 1), ([0, 0, 0, 4, 5], 4)] {
        assert_eq!(flock.invoke(guesser, Script(script.into())).await.unwrap().value, winner, "{script:?}");
    }
    let error = flock.invoke(guesser, Script(vec![0; 5])).await.unwrap_err();
    assert_eq!(error.to_string(), "guesser failed: no idea");
}

#[tokio::test(start_paused = true)]
async fn decisions_vote_by_their_choice() {
    #[decision]
    struct Urgent;

    #[agent(consumes(A), decides(Urgent), best_of(3, vote))]
    async fn triage(_input: &A, calls: State<AtomicUsize>) -> Decision<Urgent> {
        Decision::new([(Urgent::YES, [0.1, 0.7, 0.9][calls.fetch_add(1, SeqCst)])])
    }
    let flock = Flock::builder().state(AtomicUsize::new(0)).build().await.unwrap();
    assert_eq!(flock.invoke(triage, a(0)).await.unwrap().probability(Urgent::YES), 0.7);
}

#[tokio::test(start_paused = true)]
async fn a_definition_votes() {
    let calls = AtomicUsize::new(0);
    let engine = move |_| {
        std::future::ready(Ok::<_, BoxError>(EngineReply::new().with(b([1, 2, 2][calls.fetch_add(1, SeqCst)]))))
    };
    let registry = Registry::new().flock_type::<A>().flock_type::<B>();
    let define = |agent| Definition::new("Poll").agent("voter", agent).builder(&registry);
    let builder = define(json!({ "consumes": "A", "publishes": "B", "best_of": 3 })).unwrap();
    let flock = builder.engine(engine).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<B>().await.unwrap()[0].v, 2);

    let error = define(json!({ "consumes": "A", "best_of": 3 })).unwrap_err().to_string();
    assert!(error.contains("agents.voter.best_of: this applies to outputs"), "{error}");
}

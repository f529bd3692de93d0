use std::time::Duration;

use flock::store::RunQuery;
use flock::stores::Sqlite;

use super::*;

#[flock_type]
#[derive(PartialEq)]
struct Reply(String);

#[agent(consumes(Ticket), publishes(Reply))]
async fn answer(ticket: &Ticket) -> Result<Reply, &'static str> {
    if ticket.text == "bad" { Err("no") } else { Ok(Reply(ticket.text.to_uppercase())) }
}

#[agent(consumes(Ticket), publishes(Reply, visibility = Private("answer")))]
async fn whisper(_ticket: &Ticket) -> Reply {
    Reply("secret".to_owned())
}

#[agent(consumes(Ticket), publishes(Reply, visibility = After("24h")))]
async fn postpone(_ticket: &Ticket) -> Reply {
    Reply("secret".to_owned())
}

#[agent(consumes(Ticket), publishes(Reply, visibility = Public), per_tenant)]
async fn release(_ticket: &Ticket) -> Reply {
    Reply("released".to_owned())
}

#[agent(consumes(Ticket, Customer), publishes(Reply))]
async fn greet(ticket: &Ticket, customer: &Customer) -> Reply {
    Reply(format!("{} {}", customer.name, ticket.text))
}

#[tokio::test]
async fn a_reader_takes_only_the_runs_that_are_public_and_succeeded() {
    let folder = tempfile::tempdir().unwrap();
    let store = async || Sqlite::open(folder.path().join("a.db")).await.unwrap();
    let builder = Flock::builder().agent(answer).agent(whisper).agent(postpone).agent(release);
    let flock = builder.store(store().await).build().await.unwrap();
    for (text, visibility) in [
        ("open", Visibility::Public),
        ("bad", Visibility::Public),
        ("secret", Visibility::private(["answer", "release"])),
        ("secret", Visibility::tenant("acme")),
    ] {
        flock.publish(ticket(text)).visibility(visibility).await.unwrap();
    }
    _ = flock.run_until_idle().await;
    flock.shutdown().await.unwrap();

    let reader = Flock::reader(store().await).unwrap();
    let cases = Dataset::from_runs(&reader, answer, RunQuery::new()).await.unwrap();
    assert_eq!((pairs(&cases), cases.left_out()), (vec![(ticket("open"), Reply("OPEN".to_owned()))], 2));
    assert_eq!(
        cases.notes(),
        [
            "Runs of answer that are left out because an input or an output is not public: 1",
            "Runs of answer that are left out because the agent failed: 1",
        ]
    );
    for hidden in [
        Dataset::from_runs(&reader, whisper, RunQuery::new()).await.unwrap(),
        Dataset::from_runs(&reader, postpone, RunQuery::new()).await.unwrap(),
    ] {
        assert_eq!((hidden.len(), hidden.left_out()), (0, 2));
    }
    let released = Dataset::from_runs(&reader, release, RunQuery::new()).await.unwrap();
    assert!(released.iter().all(|case| case.input().text != "secret"));
    assert_eq!((released.len(), released.left_out()), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn the_query_selects_runs_and_an_embargo_that_has_ended_does_not_count() {
    let flock = Flock::builder().agent(greet).build().await.unwrap();
    let customer = Customer { name: "A".to_owned(), orders: 1 };
    for text in ["first", "second"] {
        let embargo = Visibility::after(Duration::from_secs(5), Visibility::Public);
        flock.publish(ticket(text)).correlation_id(text).visibility(embargo).await.unwrap();
        flock.publish(customer.clone()).correlation_id(text).await.unwrap();
    }
    tokio::time::sleep(Duration::from_secs(6)).await;
    flock.run_until_idle().await.unwrap();
    let cases = Dataset::from_runs(&flock, greet, RunQuery::new().correlation_id("second")).await.unwrap();
    let cases = cases.map_expected(|reply| reply.0);
    assert_eq!(pairs(&cases), [((ticket("second"), customer), "A second".to_owned())]);
}

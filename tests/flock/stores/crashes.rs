//! The crash-safe example as a real process, killed or out of room.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use flock::Flock;
use flock::store::{Query, RunQuery};
use flock::stores::Sqlite;

use crate::receiver::WebhookReceiver;

const EXAMPLE: &str = env!("CARGO_BIN_EXE_crash-safe");
pub(super) const DONE: &str = "each with one right invoice and booked once; nothing failed, waits or expired";

/// The child, and the lines that it prints.
pub(super) fn start(place: &str, orders: usize) -> (Child, impl Iterator<Item = String> + use<>) {
    spawn(Command::new(EXAMPLE).args([place, &orders.to_string()]))
}

fn spawn(command: &mut Command) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    (child, lines)
}

pub(super) async fn assert_stored(reader: &Flock, printed: &[String]) {
    let accepted = printed.iter().filter_map(|line| line.strip_prefix("accepted "));
    let ids: Vec<_> = accepted.flat_map(|n| [format!("order-{n}"), format!("payment-{n}")]).collect();
    assert_eq!(
        reader.query(Query::new().ids(&ids)).await.unwrap().len(),
        ids.len(),
        "an acknowledged publish was lost"
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_hundred_kills_lose_no_publish_or_webhook_and_repeat_no_finished_run() {
    let (folder, mut random, mut kills) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6), 0);
    while kills < 100 {
        let path = folder.path().join(format!("{kills}.db"));
        let mut finished = HashSet::new();
        let receiver = WebhookReceiver::start().await;
        loop {
            let (mut child, mut lines) =
                spawn(Command::new(EXAMPLE).arg(&path).arg("40").env("WEBHOOK_URL", &receiver.url));
            let mut printed: Vec<_> = lines.by_ref().take(random.usize(..25)).collect();
            child.kill().unwrap();
            printed.extend(lines);
            let status = child.wait().unwrap();
            assert!(status.code().is_none_or(|code| code == 0), "{printed:?}");

            let reader = Flock::reader(Sqlite::open(&path).await.unwrap()).unwrap();
            assert_stored(&reader, &printed).await;
            assert!(!printed.iter().any(|line| finished.contains(line)), "a finished run ran again");
            let runs = reader.runs(RunQuery::new()).await.unwrap();
            finished = runs.iter().map(|run| format!("running {} {}", run.agent(), run.id())).collect();
            assert_eq!(finished.len(), runs.len(), "a run landed twice");
            if printed.last().is_some_and(|line| line.ends_with(DONE)) {
                receiver.assert_has_all_of(&reader).await;
                break;
            }
            kills += 1;
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_that_cannot_grow_gives_an_error_and_the_next_start_finishes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("full.db").display().to_string();
    let limited = r#"trap '' XFSZ; ulimit -f 1000; exec "$0" "$1" 60"#;
    let output = Command::new("sh").args(["-c", limited, EXAMPLE, &path]).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(1) && error.contains("the store failed") && error.contains("full.db"),
        "{error}"
    );

    let printed: Vec<_> = String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect();
    assert_stored(&Flock::reader(Sqlite::open(&path).await.unwrap()).unwrap(), &printed).await;
    let (mut child, lines) = start(&path, 60);
    assert!(lines.last().unwrap().ends_with(DONE) && child.wait().unwrap().success());
}

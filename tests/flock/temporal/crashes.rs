//! The distributed example as real processes, each of which is killed in mid-run.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::variable;
use crate::stores::postgres::{SERVER, restart_server, url_of};

/// Killed with SIGKILL when it is dropped.
struct Process(Child, Receiver<String>);

impl Process {
    fn start(command: &mut Command) -> Self {
        let (mut child, (sender, lines)) = (command.stdout(Stdio::piped()).spawn().unwrap(), channel());
        let output = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self(child, lines)
    }

    fn wait_for(&self, start: &str, times: usize) -> String {
        let lines = std::iter::repeat_with(|| self.1.recv_timeout(Duration::from_secs(180)).unwrap());
        lines.filter(|line| line.contains(start)).nth(times - 1).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[tokio::test]
#[ignore = "needs the Temporal program and the PostgreSQL server of scripts/test-services"]
async fn each_order_has_one_result_although_a_worker_the_publisher_and_both_servers_die() {
    let (_turn, folder) = (SERVER.write().await, tempfile::tempdir().unwrap());
    let url = url_of(&format!("q{:x}", fastrand::u64(..))).await;
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let server = || {
        let mut command = Command::new(variable("FLOCK_TEST_TEMPORAL"));
        command.args("server start-dev --headless --log-level never --ip 127.0.0.1 --port".split(' '));
        command.arg(address.port().to_string()).arg("--db-filename").arg(folder.path().join("temporal.db"));
        let server = Process::start(&mut command);
        server.wait_for("Server: ", 1);
        TcpStream::connect(address).map(|_| server).unwrap()
    };
    let example = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_distributed-example"));
        command.env("DATABASE_URL", &url).env("TEMPORAL_ADDRESS", address.to_string());
        Process::start(command.args(arguments.split(' ')))
    };

    let first_server = server();
    let (doomed, survivor, publisher) = (example("worker"), example("worker"), example("publish 90"));
    publisher.wait_for("accepted", 20);
    drop(publisher);
    doomed.wait_for("running", 5);
    drop(doomed);

    let (_successor, publisher) = (example("worker"), example("publish 90"));
    publisher.wait_for("accepted 45", 1);
    survivor.wait_for("running", 20);
    drop(first_server);
    publisher.wait_for("accepted", 1);
    let _second_server = server();
    publisher.wait_for("accepted 89", 1);
    restart_server();
    let result = publisher.wait_for("90 orders", 1);
    assert!(result.ends_with("each with one right invoice and booked once; nothing failed, waits or expired"));
}

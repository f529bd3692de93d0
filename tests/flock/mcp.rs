//! A `flock::cli` program as an MCP server: on stdio, and with the official clients.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_mcp-program");
const REVISIONS: [&str; 2] = ["2026-07-28", "2025-11-25"];

/// The program, which is killed when this is dropped.
struct Running {
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
}

impl Running {
    fn start(arguments: &[&str]) -> Self {
        let mut command = Command::new(PROGRAM);
        command.args(arguments).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn with_store(store: &Path) -> Self {
        Self::start(&["mcp", "--store", store.to_str().unwrap()])
    }

    /// Sends a call of 2026-07-28, and gives the first message that comes back.
    fn call(&mut self, mut params: Value) -> Value {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = REVISIONS[0].into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
        let request = json!({ "jsonrpc": "2.0", "id": fastrand::u32(..), "method": "tools/call", "params": params });
        writeln!(self.child.stdin.as_mut().unwrap(), "{request}").unwrap();
        self.stdout.next().unwrap().unwrap().parse().unwrap()
    }

    /// Waits for a clean exit, and gives standard error.
    fn end(&mut self) -> String {
        let mut log = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut log).unwrap();
        assert!(self.child.wait().unwrap().success(), "{log}");
        log
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn order(item: &str) -> Value {
    json!({ "name": "order", "arguments": { "item": item, "quantity": 1 } })
}

#[cfg(unix)]
#[test]
fn what_agents_print_and_why_they_fail_goes_to_standard_error() {
    let mut server = Running::start(&["mcp"]);
    assert_eq!(server.call(order("tea"))["result"]["structuredContent"]["Invoice"][0]["total"], 3);
    let failed = server.call(order("broken"));
    assert!(failed["result"]["isError"] == true && !failed.to_string().contains("hunter2"), "{failed}");

    drop(server.child.stdin.take());
    let log = server.end();
    assert!(log.contains("billing prints tea") && log.contains("billing failed: the password hunter2"), "{log}");
    assert!(server.stdout.next().is_none());
}

#[cfg(unix)]
#[test]
fn a_client_that_goes_away_cancels_its_calls() {
    for by_signal in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let store = folder.path().join("office.db");
        let mut server = Running::with_store(&store);
        let mut endless = order("endless");
        endless["_meta"]["progressToken"] = 1.into();
        assert_eq!(server.call(endless)["params"]["message"], "billing is running");
        if by_signal {
            Command::new("kill").arg(server.child.id().to_string()).status().unwrap();
        } else {
            drop(server.child.stdin.take());
        }
        server.end();

        let status = Command::new(PROGRAM).arg("status").arg("--store").arg(&store).output().unwrap();
        let status = String::from_utf8(status.stdout).unwrap();
        assert!(status.contains("Artifacts 1, unfinished runs 0"), "{status}");
    }
}

#[test]
fn a_form_can_be_answered_to_the_next_process() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("office.db");
    let mut call = json!({ "name": "draft", "arguments": { "value": "Dear all" } });
    let asked = &Running::with_store(&store).call(call.clone())["result"];

    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    call["inputResponses"][key] = json!({ "action": "accept", "content": { "stars": 5, "pages": "[]" } });
    call["requestState"] = asked["requestState"].clone();
    let answered = Running::with_store(&store).call(call);
    assert_eq!(answered["result"]["structuredContent"]["Note"], json!(["5 None []"]), "{answered}");
}

/// Runs a client's script against the program on stdio, and against a new server on HTTP.
fn on_both_transports(client: impl Fn() -> Command) {
    let mut server = Running::start(&["serve", "--bind", "127.0.0.1:0", "--mcp-path", "/mcp"]);
    let mut announcement = String::new();
    let mut stderr = BufReader::new(server.child.stderr.take().unwrap());
    stderr.read_line(&mut announcement).unwrap();
    let address = announcement.split('/').nth(2).unwrap();

    for target in [PROGRAM.to_owned(), format!("http://{address}/mcp")] {
        let mut client = client();
        let output = client.arg(target).output().unwrap();
        assert!(output.status.success(), "{client:?}\n{}", String::from_utf8_lossy(&output.stderr));
    }
}

fn script(program: &str, name: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("flock/mcp").join(name)).args(arguments);
    command
}

#[test]
#[ignore = "needs the Python packages that scripts/test-services installs"]
fn the_official_python_client_uses_it() {
    let python = std::env::var("FLOCK_TEST_PYTHON").expect("scripts/test-services sets this");
    for revision in REVISIONS {
        on_both_transports(|| script(&python, "client.py", &[revision]));
    }
}

#[test]
#[ignore = "needs the Node packages that scripts/test-services installs"]
fn the_official_typescript_clients_use_it() {
    // `sdk` is the first major version, which has only the earlier revision.
    for arguments in [["client", REVISIONS[0]], ["client", REVISIONS[1]], ["sdk", REVISIONS[1]]] {
        on_both_transports(|| script("node", "client.cjs", &arguments));
    }
}

//! The example as a real process.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

struct Example(Child, u16);

impl Example {
    fn start(hosting: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_foundry-example"));
        command.env("PORT", "0").env("FOUNDRY_HOSTING_ENVIRONMENT", hosting).env_remove("FOUNDRY_PROJECT_ENDPOINT");
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| line.strip_suffix("/responses")?.rsplit(':').next()?.parse().ok());
        Self(child, port.unwrap())
    }

    /// Up to the first event or the end.
    fn post(&self, headers: &str, body: &str) -> (String, TcpStream) {
        let mut stream = TcpStream::connect(("127.0.0.1", self.1)).unwrap();
        let length = body.len();
        write!(stream, "POST /responses HTTP/1.1\r\nhost: x\r\nconnection: close\r\n{headers}content-length: {length}\r\n\r\n{body}").unwrap();
        let lines = BufReader::with_capacity(1, &stream).lines().map(Result::unwrap);
        (lines.take_while(|line| !line.starts_with("event:")).collect(), stream)
    }
}

impl Drop for Example {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

#[cfg(unix)]
#[test]
fn in_hosted_mode_the_platform_names_the_user_and_sigterm_drains() {
    let mut example = Example::start("test");
    assert!(example.post("", r#"{"input": "hi"}"#).0.contains("no platform user identity"));
    let (_, mut stream) = example.post("x-agent-user-id: alice\r\n", r#"{"input": "hi", "stream": true}"#);
    Command::new("kill").arg(example.0.id().to_string()).status().unwrap();
    let mut events = String::new();
    stream.read_to_string(&mut events).unwrap();
    assert!(events.contains("Hello alice") && events.contains("response.completed"), "{events}");
    assert!(example.0.wait().unwrap().success());
}

#[test]
fn a_web_page_cannot_act_as_the_local_caller() {
    assert!(
        Example::start("").post("origin: https://example.test\r\n", r#"{"input": "hi"}"#).0.starts_with("HTTP/1.1 403")
    );
}

#[test]
#[ignore = "needs the openai package for Python: run scripts/test-services"]
fn the_official_client_drives_it() {
    let (example, python) = (Example::start(""), std::env::var("FLOCK_TEST_PYTHON").unwrap());
    assert!(
        Command::new(python).args(["fixtures/openai_client.py", &example.1.to_string()]).status().unwrap().success()
    );
}

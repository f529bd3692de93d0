//! MCP, against the protocol's own reference server from npm.

use std::path::Path;
use std::process::Stdio;

use flock_core::{BoxError, EngineReply, EngineRequest, Flock, agent, flock_type};
use flock_engines::McpServer;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

/// The name of a tool, and its arguments.
#[flock_type]
struct Call(String, Value);

#[flock_type]
struct Outcome {
    offered: Vec<String>,
    result: Result<Value, String>,
}

#[agent(consumes(Call), publishes(Outcome), mcp("demo", allow("echo", "get-env")))]
struct Caller;

async fn calls_as_told(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let (call, tools) = (request.input::<Call>()?, request.tools().await?);
    let tool = tools.iter().find(|tool| tool.name() == call.0).ok_or("no such tool")?;
    let result = tool.call(request.ctx(), call.1.clone()).await.map_err(|error| error.to_string());
    Ok(EngineReply::new().with(Outcome { offered: tools.iter().map(|tool| tool.name().to_owned()).collect(), result }))
}

async fn flock_with(server: McpServer) -> flock_core::Result<Flock> {
    Flock::builder().agent(Caller).engine(calls_as_told).mcp("demo", server).build().await
}

async fn echo(flock: &Flock) -> flock_core::Result<Outcome> {
    flock.invoke(Caller, Call("echo".into(), json!({ "message": "hi" }))).await
}

fn reference_server() -> String {
    std::env::var("FLOCK_TEST_MCP_SERVER").expect("scripts/test-services sets this")
}

#[tokio::test]
async fn a_server_that_cannot_work_is_named_and_its_secrets_are_not() {
    let error = flock_with(McpServer::http("hunter2-secret")).await.unwrap_err().to_string();
    assert!(error.contains("the MCP server `demo`: its address is not a URL") && !error.contains("hunter2"), "{error}");
    let missing = flock_with(McpServer::stdio("./no-such-program", ["--key=hunter2"])).await.unwrap();
    let error = echo(&missing).await.unwrap_err().to_string();
    assert!(error.contains("`demo`: cannot start ./no-such-program") && !error.contains("hunter2"), "{error}");

    let refusing = crate::mock::Mock::sending(500, json!("wrong key hunter2-secret")).await;
    let server = McpServer::http(format!("{}/mcp?key=hunter2", refusing.url)).header("X-Key", "hunter2-secret");
    let error = echo(&flock_with(server).await.unwrap()).await.unwrap_err().to_string();
    assert!(error.contains("`demo`") && !error.contains("hunter2"), "{error}");
    assert_eq!(refusing.requests()[0].headers["x-key"], "hunter2-secret");
}

#[tokio::test]
#[ignore = "needs the MCP server that scripts/test-services installs"]
async fn a_program_starts_when_needed_restarts_when_killed_and_ends_on_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let pid_file = folder.path().join("pid");
    let script = ["-c", r#"echo $$ > "$0"; exec node "$1" stdio"#, pid_file.to_str().unwrap(), &reference_server()];
    let flock = flock_with(McpServer::stdio("sh", script).env("GREETING", "hello")).await.unwrap();
    assert!(!pid_file.exists());

    let Outcome { offered, result } = echo(&flock).await.unwrap();
    assert_eq!((offered, result), (vec!["echo".into(), "get-env".into()], Ok(json!("Echo: hi"))));
    assert!(flock.invoke(Caller, Call("echo".into(), json!({}))).await.unwrap().result.is_err());
    let environment =
        flock.invoke(Caller, Call("get-env".into(), json!({}))).await.unwrap().result.unwrap().to_string();
    assert!(environment.contains("GREETING") && !environment.contains("FLOCK_TEST"), "{environment}");

    assert!(signal("-KILL", &pid_file).await);
    assert_eq!(echo(&flock).await.unwrap().result, Ok(json!("Echo: hi")));
    assert!(signal("-0", &pid_file).await);
    flock.shutdown().await.unwrap();
    assert!(!signal("-0", &pid_file).await);
}

async fn signal(name: &str, pid_file: &Path) -> bool {
    let kill = format!("kill {name} {}", std::fs::read_to_string(pid_file).unwrap());
    Command::new("sh").args(["-c", &kill]).stderr(Stdio::null()).status().await.unwrap().success()
}

#[tokio::test]
#[ignore = "needs the MCP server that scripts/test-services installs"]
async fn a_server_on_http_is_found_again_after_a_restart() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let flock = flock_with(McpServer::http(format!("http://127.0.0.1:{port}/mcp"))).await.unwrap();
    for _ in 0..2 {
        let mut server = serve_on(port).await;
        assert_eq!(echo(&flock).await.unwrap().result, Ok(json!("Echo: hi")));
        server.kill().await.unwrap();
        echo(&flock).await.unwrap_err();
    }
}

async fn serve_on(port: u16) -> Child {
    // The server has no option for its address, and would listen on every interface.
    let on_loopback = "data:text/javascript,import net from 'node:net'; const { listen } = net.Server.prototype; \
        net.Server.prototype.listen = function (port, ready) { return listen.call(this, port, '127.0.0.1', ready) }";
    let mut command = Command::new("node");
    command.args(["--import", on_loopback, &reference_server(), "streamableHttp"]).env("PORT", port.to_string());
    let mut server = command.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(server.stderr.as_mut().unwrap()).lines();
    while !lines.next_line().await.unwrap().expect("the server ended").contains("listening") {}
    server
}
